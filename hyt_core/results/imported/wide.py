"""Make a wide table long: one with a column for each t, for each seed, or as W&B exports it, for each run."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hyt_core.analysis.formatting import listed
from hyt_core.readers.columns import match_columns, plain_name, says
from hyt_core.readers.numbers import loosely
from hyt_core.results.imported import names
from hyt_core.results.imported.cells import MAX_ROWS, Cells, Column
from hyt_core.results.imported.columns import has_an_amount, is_measurement
from hyt_core.results.imported.options import TableOptions, flag
from hyt_core.settings import InputError

HEADER = "the header"  # a column that is made here, as is the next
ROW = "row"

_MAX_VALUES = 4 * MAX_ROWS


def filled_down(cells: Cells, options: TableOptions, notes: list[str]) -> Cells:
    """Repeat a label that stands only on the first row of its block, as merged cells are saved."""
    given = {cells.find(name) for name in (*options.group, *filter(None, [options.size]))}
    for name, column in cells.columns.items():
        if name in given or says(name, names.KIND_OF_RUN, names.SIZE):
            starts = np.flatnonzero(~column.where(lambda cell: cell == ""))
            if 0 < 2 * len(starts) <= len(cells) and starts[0] == 0 and np.diff(starts).min(initial=2) > 1:
                cells = cells.with_columns(column.take(np.repeat(starts, np.diff([*starts, len(cells)]))))
                notes.append(f"An empty {name!r} is taken to be the one above it.")
    return cells


def made_long(cells: Cells, options: TableOptions, notes: list[str]) -> tuple[Cells, TableOptions]:
    """Return a long table, and the options with the columns that were made filled in."""
    given = {cells.find(name) for name in options.named_columns}
    free = [name for name in cells.columns if name not in given]
    if cells.find(ROW) is None:
        cells = cells.with_columns(Column(ROW, np.arange(len(cells)), [place.split()[-1] for place in cells.places]))
    if options.value and cells.find(options.value):
        return cells, options
    by_metric = _exported_runs(free)
    if by_metric:
        return _by_run(cells, options, by_metric, notes)
    if options.value or list(cells.columns)[:2] in (["0", "1"], ["1", "2"]):
        return cells, options
    if not (options.tokens or options.compute or has_an_amount(free)):
        sizes = [name for name in free if (loosely(name) or 0) > 0]
        return _by_tokens(cells, options, sizes, notes) if len(sizes) > 1 else (cells, options)
    runs = match_columns(free, names.NUMBERED_RUN)
    others = [name for name in free if name not in runs]
    is_long = any(is_measurement(name) and not says(name, names.STATISTIC, names.SUMMARY) for name in others)
    if is_long or not runs or runs == ["r2"]:
        return cells, options
    odd = [name for name in others if loosely(name) is not None]
    if odd:
        raise InputError(f"a column for each seed would not be named {odd[0]!r}; make the table long", "value")
    notes.append(f"Each of the columns {_some(runs)} is a seed.")
    seeds = options.seed or match_columns(free, names.SEED)
    return _melted(cells, runs, runs, HEADER, "rmse"), replace(options, value="rmse", seed=[*seeds, HEADER])


def _by_tokens(cells: Cells, options: TableOptions, sizes: list[str], notes: list[str]) -> tuple[Cells, TableOptions]:
    notes.append(f"Each of the columns {_some(sizes)} is an amount of data.")
    has_seeds = options.seed or any(names.SEED(name) or name.lower() == "run" for name in cells.columns)
    long = _melted(cells, sizes, sizes, HEADER, "rmse")
    return long, replace(options, tokens=HEADER, value="rmse", seed=options.seed if has_seeds else [ROW])


def _exported_runs(columns: Sequence[str]) -> dict[str, dict[str, str]]:
    """Find the columns named `run - metric`, by metric and run."""
    found: dict[str, dict[str, str]] = {}
    for name in columns:
        run, _, metric = name.rpartition(" - ")
        if run and not re.search(r"__(MIN|MAX)$|^_", metric):
            found.setdefault(metric, {})[run] = name
    has_extremes = any(name.endswith("__MIN") for name in columns)
    return found if has_extremes or any(len(runs) > 1 for runs in found.values()) else {}


def _by_run(
    cells: Cells, options: TableOptions, by_metric: dict[str, dict[str, str]], notes: list[str]
) -> tuple[Cells, TableOptions]:
    chosen = [metric for metric in by_metric if not options.value or plain_name(metric) == plain_name(options.value)]
    if len(chosen) != 1:
        flags = listed([flag("value", metric) for metric in by_metric], 12, "or")
        raise InputError(f"the table has a column for each run and metric. Add {flags}", "value")
    metric = chosen[0]
    runs = by_metric[chosen[0]]
    axes = {name: column for name, column in cells.columns.items() if " - " not in name}
    cells = Cells(axes | {name: cells[name] for name in runs.values()}, cells.places)
    is_placed = "run" in map(plain_name, options.named_columns)
    note = f"Each of the columns {_some(list(runs.values()))} is a run."
    if len(runs) > 1 and not is_placed:
        note += f" If they are seeds of one curve, add {flag('seed', 'run')}."
    notes.append(note)
    options = replace(options, value=metric, group=options.group if is_placed else [*options.group, "run"])
    amounts = [name for name in axes if name != ROW]
    if not options.tokens and len(amounts) == 1:
        options = replace(options, tokens=amounts[0])
    return _melted(cells, list(runs.values()), list(runs), "run", metric), options


def _melted(cells: Cells, wide: Sequence[str], labels: Sequence[str], label_name: str, value_name: str) -> Cells:
    if len(cells) * len(wide) > _MAX_VALUES:
        raise InputError(f"a wide table may have {_MAX_VALUES:,} values, and this has {len(cells) * len(wide):,}")
    rest = cells.only(cells.columns.keys() - set(wide))
    starts = np.cumsum([0, *(len(cells[name].cells) for name in wide)])
    codes = np.stack([cells[name].codes + start for name, start in zip(wide, starts, strict=False)], axis=1)
    values = Column(value_name, codes.ravel(), [cell for name in wide for cell in cells[name].cells])
    label = Column(label_name, np.tile(np.arange(len(wide)), len(cells)), labels)
    return rest.take(np.repeat(np.arange(len(cells)), len(wide))).with_columns(label, values)


def _some(columns: list[str]) -> str:
    return listed(list(map(repr, columns)), 4)
