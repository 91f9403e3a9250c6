"""Read what a `trials.parquet` of ours tells beyond its curves, when it is fitted as a table."""

import re

import numpy as np
import pandas as pd

from hyt_core.analysis.stats.sample import Floats
from hyt_core.readers.numbers import loosely
from hyt_core.results.imported.cells import Cells, combined
from hyt_core.settings import InputError
from hyt_core.settings.trial import SIZE_SETTINGS, declared
from hyt_core.settings.variant import ARM
from hyt_core.tasks.metrics import Metric, own_metric
from hyt_core.training.result import main_score

_SETTING_COLUMNS = sorted(name.replace(".", "_") for name in declared())


def is_ours(cells: Cells) -> bool:
    return {"trial_id", "curvature", "tokens"} <= cells.columns.keys()


def default_metric(cells: Cells) -> str | None:
    if not is_ours(cells):
        return None
    own = texts(cells, "score_names")
    if own:
        return cells.find(main_score(own[0].split()))
    return cells.find("test_loss" if np.isfinite(numbers(cells, "baseline_loss")).any() else "test_rmse")


def is_named_score(cells: Cells, name: str) -> bool:
    return any(name in names.split() for names in texts(cells, "score_names"))


def named_score(cells: Cells, name: str) -> Metric:
    """Describe a column that a user's function has named."""
    maximize = [score for listed in texts(cells, "model_maximize") for score in re.findall(r"\w+", listed)]
    return own_metric(name, maximize, float(np.nan_to_num(numbers(cells, name), nan=-np.inf).max()))


def winners(cells: Cells) -> Cells:
    """Leave out the losers of `tune`."""
    if not is_ours(cells) or "selected" not in cells.columns:
        return cells
    selected = cells["selected"].where(lambda cell: str(cell).lower() != "false")
    if not selected.any():
        raise InputError("no cell of this tuned sweep has a winner yet")
    return cells.take(selected)


def tuned_columns(cells: Cells) -> list[str]:
    """List the settings that differ among the candidates of one variant."""
    is_candidate = np.isfinite(numbers(cells, "candidate" if is_ours(cells) else None))
    if not is_candidate.any():
        return []
    cells = cells.take(is_candidate)
    variants = cells.keys(["variant"] if "variant" in cells.columns else [])
    settings = (name for name in _SETTING_COLUMNS if name in cells.columns)
    return [name for name in settings if combined(len(cells), variants, cells[name].codes).max() > variants.max()]


def varied_columns(cells: Cells, tuned: list[str], *, for_a_law: bool) -> list[str]:
    """List the settings that tell the curves apart, or the laws."""
    left_out = {*tuned, *(name.replace(".", "_") for name in SIZE_SETTINGS if for_a_law)}
    settings = (name for name in _SETTING_COLUMNS if name in cells.columns and name not in left_out)
    by_arm = [ARM] if texts(cells, ARM) else []
    arms = cells.keys(by_arm)
    return by_arm + [name for name in settings if combined(len(cells), arms, cells[name].codes).max() > arms.max()]


def texts(cells: Cells, name: str) -> list[str]:
    """List the distinct texts in a column of ours."""
    if not is_ours(cells) or name not in cells.columns:
        return []
    column = cells[name]
    return [cell for cell in (column.cells[code] for code in pd.unique(column.codes)) if cell and isinstance(cell, str)]


def numbers(cells: Cells, name: str | None) -> Floats:
    """Return a column of ours as numbers, which are NaN if the table lacks it."""
    if name is None or name not in cells.columns:
        return np.full(len(cells), np.nan)
    return np.asarray(np.array(list(map(loosely, cells[name].cells)), float)[cells[name].codes])
