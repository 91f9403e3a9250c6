"""Read a user's table of results as curves and as the runs of joint laws, with an account of how."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hyt_core.analysis.curves import Series
from hyt_core.analysis.formatting import counted, listed
from hyt_core.analysis.laws.documents import LawRuns
from hyt_core.analysis.stats.sample import MOST_LISTED
from hyt_core.data.classes import spelling_warnings
from hyt_core.results.imported import names, own_tables, pooling
from hyt_core.results.imported.best import best_runs
from hyt_core.results.imported.cells import Cells, Codes, load_cells
from hyt_core.results.imported.columns import Parts, choose_parts, given_parts
from hyt_core.results.imported.options import TableOptions
from hyt_core.results.imported.runs import Reading, Runs, matching, read_runs
from hyt_core.results.imported.series import one_series, unit_of
from hyt_core.results.imported.wide import HEADER, ROW, filled_down, made_long
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted
from hyt_core.tasks.metrics import RMSE, Metric
from hyt_core.tasks.registry import all_metrics

MAX_CURVES = 1000

_FEWEST_PARAMETERS = 20_000  # in the largest model, below which a unit has probably been left out
_PARTS = {"tokens": "the amount of data", "compute": "compute, so the tokens are C/6N", "size": "the model's size"}
_PARTS |= {"value": "the value", "seed": "the seed", "group": "the group", "curvature": "the curvature"}
_PARTS |= {"spread": "the spread", "runs": "the number of runs", "state": "the run's state"}


@dataclass(frozen=True, kw_only=True)
class ImportedTable:
    series: list[Series]
    laws: list[LawRuns]  # only with a size
    columns: Parts
    skipped: dict[str, int]  # rows, by reason
    reading: list[str]  # sentences on how the file was read
    is_complement: bool = False
    name: str = ""  # of its file

    def law_of_curves(self, runs: LawRuns, curves: Sequence[Series]) -> LawRuns:
        """Keep those of a law's runs that belong to some curves. Each of its sizes is a curve."""
        own = (one for one in curves if one.curvature == runs.curvature and runs.vary.items() <= one.vary.items())
        kept = np.isin(runs.sizes, [one.vary[self.columns.size or ""] for one in own])
        seeds = None if runs.seeds is None else runs.seeds[kept]
        return replace(runs, sizes=runs.sizes[kept], tokens=runs.tokens[kept], values=runs.values[kept], seeds=seeds)

    def as_fitted(self, value: float) -> float:
        """Convert a value of the file's column, which with `complement` is a share or a percentage."""
        if not self.is_complement:
            return value
        share = value / 100 if value > 2 else value
        if share >= 1:
            raise InputError("must be below a perfect score, which is 1, or 100 as a percentage", "target")
        return 1 - share


def read_curves(path: Path, options: TableOptions) -> ImportedTable:
    try:
        cells, notes = load_cells(path, options)
    except InputError as error:
        raise InputError(error.reason, error.field and error.field.removeprefix("data.")) from error
    in_the_file = list(cells.columns)
    reading = Reading(notes)
    tuned = own_tables.tuned_columns(cells)
    cells = filled_down(own_tables.winners(cells), options, notes)
    cells, options = made_long(cells, options, notes)
    cells = matching(cells, options.where, reading)
    given = given_parts(cells, options)
    made = {ROW, HEADER, "run"} - {*in_the_file, *map(cells.find, options.named_columns)}
    eligible = cells.only(cells.columns.keys() - made)
    parts = choose_parts(eligible, given, notes, is_a_score=options.complement)
    runs = read_runs(cells, parts, options, reading)

    pooled = [cells.named(name, "pool") for name in options.pool]
    settings = [] if own_tables.is_ours(cells) else pooling.settings_in(runs, parts)
    if own_tables.is_ours(cells) and not parts.group:
        varied = own_tables.varied_columns(runs.cells, tuned, for_a_law=parts.size is not None)
        parts = replace(parts, group=[name for name in parts.unused(varied) if name not in pooled])
    elif not parts.group:
        parts = pooling.with_groups(runs, parts, [name for name in settings if name not in pooled], reading)
    if parts.best_over:
        runs = best_runs(runs, parts, options, reading)
    runs, parts = pooling.told_apart(runs, parts, reading)
    for name in parts.group:
        notes += spelling_warnings([str(label) for label in runs.cells[name].labels()[1]], "group")

    metric = _metric(runs.cells, parts, options)
    series, laws = _curves_and_laws(runs, parts, metric, parts.unused(dict.fromkeys([*settings, *pooled])), tuned)
    unused = parts.unused(name for name in in_the_file if name in cells.columns)
    sentences = [
        _account(parts, len(set(runs.cells.places)), unused, is_wide=parts.value not in in_the_file),
        *_skips(reading),
        *notes,
    ]
    most_listed = max(MOST_LISTED // len(series), 50)
    score_name = metric.name.removeprefix("1 − ") if options.complement else None
    return ImportedTable(
        series=[replace(one, most_listed=most_listed, score_name=score_name) for one in series],
        laws=laws,
        columns=parts,
        skipped=dict(reading.skipped),
        reading=sentences,
        is_complement=options.complement,
        name=path.name,
    )


def _curves_and_laws(
    runs: Runs, parts: Parts, metric: Metric, settings: list[str], tuned: list[str]
) -> tuple[list[Series], list[LawRuns]]:
    series: list[Series] = []
    laws: list[LawRuns] = []
    for curvature, vary, group in _groups(runs, parts):
        notes = pooling.pooled_notes(group, parts, settings)
        if not parts.size:
            series.append(one_series(group, parts, metric, curvature, vary, notes, tuned))
            continue
        seeds = group.cells.keys(parts.seed) if parts.seed else None
        if group["size"].max() < _FEWEST_PARAMETERS and not own_tables.is_ours(group.cells):
            notes.append(
                f"The sizes are taken as they stand. If they are in millions, name the column `{parts.size} (M)`."
            )
        errors, unit = metric.flipped(group["value"]), unit_of(group.cells, parts)
        laws.append(LawRuns(curvature, vary, metric.as_error, group["size"], group["t"], errors, seeds, notes, unit))
        sizes, codes = np.unique(group["size"], return_inverse=True)
        for size, rows in zip(sizes.tolist(), _split(codes, len(series)), strict=True):
            place = vary | {parts.size: int(size) if size.is_integer() else size}
            series.append(one_series(group.take(rows), parts, metric, curvature, place, [], tuned))
    return series, laws


def _groups(runs: Runs, parts: Parts) -> list[tuple[float | None, dict[str, Any], Runs]]:
    """Split the runs by group and curvature: in numerical order where the labels are numbers, else in the file's."""
    labels = {name: runs.cells[name].labels() for name in parts.curve_columns}
    groups = [
        ({name: texts[codes[rows[0]]] for name, (codes, texts) in labels.items()}, runs.take(rows))
        for rows in _split(runs.cells.keys(parts.curve_columns))
    ]
    named = [group for group in groups if parts.curvature and isinstance(group[0][parts.curvature], str)]
    if 0 < len(named) < len(groups):
        vary, group = named[0]
        label = quoted(vary[parts.curvature or ""])
        raise InputError(f"{group.cells.places[0]}: the curvature {label} is not a number like the others")
    curvature = None if named else parts.curvature
    if not any(isinstance(label, str) for vary, _ in groups for label in vary.values()):
        groups.sort(key=lambda group: list(group[0].values()))
    elif curvature:
        groups.sort(key=lambda group: group[0][curvature])
    return [(float(vary.pop(curvature)) if curvature else None, vary, group) for vary, group in groups]


def _split(keys: Codes, so_far: int = 0) -> list[Codes]:
    """List the rows of each key."""
    curves = so_far + keys.max() + 1
    if curves > MAX_CURVES:
        raise InputError(f"the rows make at least {curves:,} curves, over the limit of {MAX_CURVES:,}", "group")
    return np.split(np.argsort(keys, kind="stable"), np.cumsum(np.bincount(keys))[:-1])


def _metric(cells: Cells, parts: Parts, options: TableOptions) -> Metric:
    """Describe the column of values. Its unit is known only in a table that a sweep wrote."""
    column = parts.value or ""
    if own_tables.is_named_score(cells, column) and not options.complement:
        return own_tables.named_score(cells, column)
    name = "error" if column.isdecimal() else column
    if names.base_of(column):
        name = names.stem(column)
    if options.complement:
        name = f"1 − {name}"
    elif not names.base_of(column) and cells[column].sample().min(initial=0) < 0:
        name = f"−{name}"
    ours = all_metrics().get(name)
    if ours and (own_tables.is_ours(cells) or ours.noun == RMSE.noun):
        return ours
    return Metric(name=name, label=name, noun=RMSE.noun if name.lower() == RMSE.name else name)


def _account(parts: Parts, rows: int, unused: list[str], *, is_wide: bool) -> str:
    played = []
    for part, meaning in _PARTS.items():
        columns = getattr(parts, part)
        if columns and not (is_wide and part == "value"):
            shown = [{HEADER: HEADER, ROW: "the row"}.get(name, repr(name)) for name in np.atleast_1d(columns).tolist()]
            played.append(f"{' with '.join(shown)} is {meaning}")
    rest = f" Not used: {listed(list(map(repr, unused)), 8)}." if unused else ""
    return f"Read {counted(rows, 'row')}: {'; '.join(played)}.{rest}"


def _skips(reading: Reading) -> list[str]:
    return [
        f"Left out 1 row {reason}: {reading.first[reason]}."
        if count == 1
        else f"Left out {count:,} rows {reason}; the first is {reading.first[reason]}."
        for reason, count in reading.skipped.items()
    ]
