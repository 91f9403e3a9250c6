"""Find the study's specs, and read the tables that they gave."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

ROOT = Path(__file__).parent.parent
TABLES = ROOT / "study" / "tables"

_EXAMPLES = ("paper_figure2", "paper_figure1_tweetqa", "paper_figure1_boolq", "paper_figure1_squad")
SPECS = {path.stem: path for path in sorted((ROOT / "study" / "specs").glob("*.yaml"))}
SPECS |= {name: ROOT / "examples" / f"{name}.yaml" for name in _EXAMPLES}

# Each size of these has a spec of its own, since the steps and the range of decays differ. They are read as one sweep.
BY_SIZE = {"novels": ("novels_100k", "novels_300k", "novels_1m", "novels_3m")}

_METRICS = {"teacher": "excess_rmse", "links": "test_map", "classify": "test_accuracy", "next_token": "test_loss"}


def has_run(name: str) -> bool:
    """Tell whether a sweep has its table, with every part: each arm at each size."""
    if not (TABLES / f"{name}.parquet").exists():
        return False
    spec = read_spec(name)
    if "arms" not in spec:
        return True
    parts = read_trials(name).groupby(["arm", "tokens"]).ngroups
    return bool(parts == len(spec["arms"]) * len(spec[sizes_key(spec)]))


def read_spec(name: str) -> dict[str, Any]:
    spec: dict[str, Any] = yaml.safe_load(SPECS[name].read_text(encoding="utf-8"))
    return spec


def sizes_key(spec: dict[str, Any]) -> str:
    return "train_sizes" if "train_sizes" in spec else "token_counts"


def read_arm(name: str, arm: str) -> dict[str, Any]:
    """Return the part of a spec that has an arm's `curvatures`, `vary` and `tune`. Without arms, that is all of it."""
    spec = read_spec(name)
    own: dict[str, Any] = spec["arms"][arm] if arm else spec
    return own


@cache
def read_trials(name: str) -> pd.DataFrame:
    """Return every trial of a sweep, with the pilots and the losers of its tuning.

    `width` is the model's, or a function's `dim`, or else 0. `spec` names the spec that a row came from.
    """
    if name in BY_SIZE:
        return _joined(BY_SIZE[name])
    trials = pd.read_parquet(TABLES / f"{name}.parquet").assign(spec=name)
    trials["selected"] = trials.get("selected", True)  # the first release did not tune
    trials["arm"] = trials.arm.fillna("") if "arm" in trials else ""
    trials["width"] = trials.model_dim
    is_a_function = trials.model_kind == "function"
    if is_a_function.any():
        trials["width"] = trials.width.where(~is_a_function, trials.model_options_dim).fillna(0).astype(int)
    return trials


def _joined(names: Sequence[str]) -> pd.DataFrame:
    """Join sweeps so that each kind of model is one arm. Twins that train with different settings have an arm each."""
    trials = pd.concat(map(read_trials, names), ignore_index=True)
    return trials.assign(arm=trials.model_kind, variant=pd.factorize(trials.model_kind)[0])


def read_reported(name: str) -> pd.DataFrame:
    trials = read_trials(name)
    return trials[trials.selected]


def read_history(name: str) -> pd.DataFrame:
    return pd.read_parquet(TABLES / f"{name}.history.parquet")


def metric_of(name: str) -> str:
    """Return the column by which a sweep is judged."""
    return _METRICS.get(read_trials(name).task_kind.iloc[0], "test_rmse")


def column_of(setting: str) -> str:
    return setting.replace(".", "_")
