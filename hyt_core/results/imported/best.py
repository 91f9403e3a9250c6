"""`--best-over`: at each point of a curve, keep the runs of the best setting."""

import numpy as np
import pandas as pd

from hyt_core.analysis.formatting import listed
from hyt_core.analysis.stats.sample import Floats
from hyt_core.readers.columns import match_columns, says
from hyt_core.readers.numbers import split_spread
from hyt_core.results.imported import names, own_tables
from hyt_core.results.imported.columns import Parts
from hyt_core.results.imported.options import TableOptions
from hyt_core.results.imported.pooling import points_of
from hyt_core.results.imported.runs import Reading, Runs


def best_runs(runs: Runs, parts: Parts, options: TableOptions, reading: Reading) -> Runs:
    """Keep the setting with the best mean over seeds, on validation if there is one. Divergence in a seed loses."""
    what = listed(list(map(repr, parts.best_over)))
    errors = runs["value"]
    if own_tables.is_named_score(runs.cells, parts.value or "") and not options.complement:
        errors = own_tables.named_score(runs.cells, parts.value or "").flipped(errors)
    how = "the fitted values, which flatters them a little"
    validation = _validation_column(runs, parts)
    if validation:
        on_validation = _as_errors(runs, validation, parts, options)
        errors = np.where(np.isfinite(errors), on_validation, np.nan)
        how = f"{validation!r}, so that {parts.value!r} has no say"
    reading.notes.append(f"Each point takes the best {what}, chosen on {how}.")

    points = points_of(runs, parts)
    settings = runs.cells.keys(parts.best_over)
    frame = pd.DataFrame({"point": points, "setting": settings, "value": errors})
    scores = frame.groupby(["point", "setting"]).value.agg(["mean", "count"]).fillna(np.inf).reset_index()
    winners = scores.sort_values(["count", "mean"], ascending=[False, True]).drop_duplicates("point")
    is_best = settings == winners.set_index("point").setting.loc[points].to_numpy()
    for name in parts.best_over:
        tried, won = runs.cells[name].sample(), runs.cells[name].take(is_best).sample()
        if len(tried) > 2 and len(won) and (won[0] == tried[0] or won[-1] == tried[-1]):
            reading.notes.append(f"Some winners are at an end of the range of {name!r}, so better may lie beyond it.")
    return runs.without(~is_best, f"with a worse {what}", reading)


def _validation_column(runs: Runs, parts: Parts) -> str | None:
    """Find the fitted column's twin on the validation set, or else the one thing that was measured there."""
    value = parts.value or ""
    if says(value, names.VALIDATION, names.TRAINING):
        return None
    columns = [
        name for name in parts.unused(runs.cells.columns) if names.VALIDATION(name) and not names.STATISTIC(name)
    ]
    filled = [name for name in columns if len(runs.cells[name].sample()) > 1]
    found = match_columns(filled, lambda name: _are_twins(name, value), names.ERROR, names.SCORE)
    return found[0] if found else None


def _are_twins(name: str, other: str) -> bool:
    return names.without_split(name) == names.without_split(other)


def _as_errors(runs: Runs, name: str, parts: Parts, options: TableOptions) -> Floats:
    """Read a column so that lower is better."""
    numbers = runs.cells[name].mapped(lambda cell: split_spread(cell)[0]).numbers(runs.cells.places, options.decimal)
    rises = names.SCORE(name) and not names.ERROR(name)
    if own_tables.is_named_score(runs.cells, name):
        rises = own_tables.named_score(runs.cells, name).rises
    elif _are_twins(name, parts.value or ""):
        rises = options.complement or not (numbers > 0).any() or (rises and own_tables.is_ours(runs.cells))
    return -numbers if rises else numbers
