"""Read what a `trials.parquet` of ours tells beyond its curves, when it is fitted as a table."""

import numpy as np

from hyt_core.analysis.stats.sample import Floats
from hyt_core.readers.numbers import loosely
from hyt_core.results.imported.cells import Cells, combined
from hyt_core.settings import InputError
from hyt_core.settings.trial import SIZE_SETTINGS, declared

_SETTING_COLUMNS = sorted(name.replace(".", "_") for name in declared())


def is_ours(cells: Cells) -> bool:
    return {"trial_id", "curvature", "tokens"} <= cells.columns.keys()


def default_metric(cells: Cells) -> str | None:
    if not is_ours(cells):
        return None
    return cells.find("test_loss" if np.isfinite(numbers(cells, "baseline_loss")).any() else "test_rmse")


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
    return [name for name in settings if np.ptp(cells[name].codes)]


def numbers(cells: Cells, name: str | None) -> Floats:
    """Return a column of ours as numbers, which are NaN if the table lacks it."""
    if name is None or name not in cells.columns:
        return np.full(len(cells), np.nan)
    return np.asarray(np.array([loosely(cell) for cell in cells[name].cells], float)[cells[name].codes])
