"""Find the study's specs, and read the tables that they gave."""

from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

ROOT = Path(__file__).parent.parent
TABLES = ROOT / "study" / "tables"

_EXAMPLES = ("paper_figure2", "paper_figure1_tweetqa", "paper_figure1_boolq", "paper_figure1_squad", "tuned_denoise")
SPECS = {path.stem: path for path in sorted((ROOT / "study" / "specs").glob("*.yaml"))}
SPECS |= {name: ROOT / "examples" / f"{name}.yaml" for name in _EXAMPLES}


def read_spec(name: str) -> dict[str, Any]:
    spec: dict[str, Any] = yaml.safe_load(SPECS[name].read_text(encoding="utf-8"))
    return spec


@cache
def read_trials(name: str) -> pd.DataFrame:
    """Return every trial of a sweep, with the pilots and the losers of its tuning."""
    trials = pd.read_parquet(TABLES / f"{name}.parquet")
    return trials if "selected" in trials else trials.assign(selected=True)  # the first release did not tune


def read_reported(name: str) -> pd.DataFrame:
    trials = read_trials(name)
    return trials[trials.selected]


def read_history(name: str) -> pd.DataFrame:
    return pd.read_parquet(TABLES / f"{name}.history.parquet")


def metric_of(name: str) -> str:
    """Return the column by which a sweep is judged."""
    trials = read_trials(name)
    if trials.task_kind.iloc[0] == "teacher":
        return "excess_rmse"
    return "test_loss" if "test_loss" in trials and trials.test_loss.notna().any() else "test_rmse"


def column_of(setting: str) -> str:
    return setting.replace(".", "_")
