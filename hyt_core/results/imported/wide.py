"""Make a wide table long: one with a column for each t, for each seed, or as W&B exports it, for each run."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hyt_core.analysis.formatting import listed
from hyt_core.readers.columns import LONGEST_NAME, match_columns, plain_name, says
from hyt_core.readers.numbers import loosely, split_spread
from hyt_core.results.imported import names, own_tables
from hyt_core.results.imported.cells import MAX_ROWS, Cells, Column
from hyt_core.results.imported.columns import has_an_amount, is_measurement
from hyt_core.results.imported.options import TableOptions, flag
from hyt_core.settings import InputError

HEADER = "the header"  # a column that is made here, as is the next
ROW = "row"
UNNAMED = "rmse"  # the values of a wide table that does not say what they are

_MAX_VALUES = 4 * MAX_ROWS
_AMOUNT_AND_WORDS = re.compile(
    r"(?P<before>(?:.*[^\w.]|.*_|[nkN])?)(?P<amount>\d[\d.,]*(?:[kKMB]|%)?)(?P<after>(?:[^\w.].*|_.*|shots?.*)?)"
)
_COUNTED = re.compile(r"(?<![a-z])(?:shots?|samples?|examples?|tokens?|size|n|k|t)(?![a-z])")
_COUNTS_SOMETHING_ELSE = re.compile(r"(?<![a-z])(?:seed|run|rep|repeat|trial|fold|split|top|log)(?![a-z])")

Family = dict[str, str]  # columns, by the amount of data in their names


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
        numbers = [int(place.split()[-1]) for place in cells.places]  # of the lines
        cells = cells.with_columns(Column(ROW, np.array(numbers), range(max(numbers) + 1)))
    if options.value and cells.find(options.value):
        return cells, options
    by_metric = _exported_runs(free)
    if by_metric:
        return _by_run(cells, options, by_metric, notes)
    if list(cells.columns)[:2] in (["0", "1"], ["1", "2"]):
        return cells, options
    families = {} if options.tokens or options.compute else _amounts_in_the_header(free)
    is_plainly_long = has_an_amount(name for name in free if not names.AMBIGUOUS_AMOUNT(name))
    if has_an_amount(free):
        families = {what: found for what, found in families.items() if _follows_the_header(cells, found)}
    if families and not is_plainly_long:
        return _by_tokens(cells, options, families, notes)
    if options.value or not (options.tokens or options.compute or has_an_amount(free)):
        return cells, options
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
    return _melted(cells, runs, runs, HEADER, UNNAMED), replace(options, value=UNNAMED, seed=[*seeds, HEADER])


def _amounts_in_the_header(columns: Sequence[str]) -> dict[str, Family]:
    """Find columns such as `250`, `10-shot` or `8_avg`, by what they say beside the amount: nothing, or `avg`."""
    families: dict[str, Family] = {}
    for name in columns:
        found = _AMOUNT_AND_WORDS.fullmatch(name[:LONGEST_NAME])
        if loosely(name) is not None:
            amount, words = name, ""
        elif found and not _COUNTS_SOMETHING_ELSE.search(plain_name(name)):
            amount = found["amount"]
            words = _COUNTED.sub("", plain_name(f"{found['before']} {found['after']}")).strip("_")
        else:
            continue
        if (loosely(amount) or 0) > 0:
            families.setdefault(words, {})[amount] = name
    return {words: found for words, found in families.items() if len(found) > 1}


def _follows_the_header(cells: Cells, family: Family) -> bool:
    """Tell amounts of data from the numbers of seeds: they are far apart, and the values move one way along them."""
    amounts = sorted(family, key=lambda amount: loosely(amount) or 0)
    numbers = np.array([loosely(amount) for amount in amounts], float)
    means = cells.with_columns(*(cells[name].mapped(lambda cell: split_spread(cell)[0]) for name in family.values()))
    steps = np.diff([own_tables.numbers(means, family[amount]) for amount in amounts], axis=0)
    steps = steps[:, ~cells[next(iter(cells.columns))].where(names.is_a_summary)]
    are_round = all(number % 5 == 0 or np.log2(number) % 1 == 0 for number in numbers)
    are_spread_out = np.diff(numbers).max() > 1 and len(numbers) > (2 if are_round else 4)
    return bool(are_spread_out and max((steps < 0).sum(), (steps > 0).sum()) >= 0.8 * np.isfinite(steps).sum())


def _by_tokens(
    cells: Cells, options: TableOptions, families: dict[str, Family], notes: list[str]
) -> tuple[Cells, TableOptions]:
    measured = [what for what in families if not names.STATISTIC(what)]
    chosen = [what for what in measured if not options.value or what == plain_name(options.value)]
    if len(chosen) != 1 and not measured[1:]:
        return cells, options
    if len(chosen) != 1:
        flags = listed([flag("value", what) for what in measured if what], 12, "or")
        raise InputError(f"the table has a column for each amount of data and each metric. Add {flags}", "value")
    family = families[chosen[0]]
    value = names.quantity(chosen[0]) or ("score" if options.complement else UNNAMED)
    notes.append(f"Each of the columns {_some(list(family.values()))} is an amount of data.")
    every = {name for found in families.values() for name in found.values()}
    rest = cells.only({name for name in cells.columns if name not in every and loosely(name) != 0})

    def melted(found: Family, name: str) -> Cells:
        columns = [found[amount] for amount in family]
        return _melted(rest.with_columns(*(cells[column] for column in columns)), columns, list(family), HEADER, name)

    long = melted(family, value)
    for what, found in families.items():
        is_its_spread = says(what, names.SD, names.SEM) and names.quantity(what) == names.quantity(chosen[0])
        if is_its_spread and found.keys() >= family.keys():
            long = long.with_columns(melted(found, what)[what])
    return long, _with_rows_placed(rest, replace(options, tokens=HEADER, value=value), notes)


def _with_rows_placed(cells: Cells, options: TableOptions, notes: list[str]) -> TableOptions:
    """Say what a row of a wide table is: a seed, unless it has a name of its own. Then it is a curve."""
    if options.seed or any(names.SEED(name) or name.lower() == "run" for name in cells.columns):
        return options

    def names_things(name: str) -> bool:
        is_text = (
            not len(cells[name].sample()) and not cells[name].where(lambda cell: names.NUMBERED_RUN(str(cell))).any()
        )
        return is_text and not names.INCIDENTAL(name) and len(cells[name].labels()[1]) > 1

    given = [cells.named(name, "group") for name in options.group]
    labels = given or [name for name in cells.columns if names_things(name)]
    enough = [
        labels[:count] for count in range(1, len(labels) + 1) if cells.keys(labels[:count]).max() + 1 == len(cells)
    ]
    if options.size or options.pool or options.best_over or not (enough or len(cells) == 1):
        return options if options.best_over else replace(options, seed=[ROW])
    if enough and not given:
        notes.append(f"Each row has a curve of its own. If the rows are seeds, add {flag('seed', ROW)}.")
    return replace(options, group=given or (enough[0] if enough else []))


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
