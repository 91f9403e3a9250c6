"""Decide which column of an imported table plays which part. Where the evidence is poor, ask."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import numpy as np

from hyt_core.analysis.formatting import listed
from hyt_core.readers.columns import match_columns, says
from hyt_core.readers.numbers import split_spread
from hyt_core.results.imported import names, own_tables
from hyt_core.results.imported.cells import Cells
from hyt_core.results.imported.options import TableOptions, flag
from hyt_core.settings import InputError

_LARGEST_CURVATURE = 1e6


@dataclass(frozen=True, kw_only=True)
class Parts:
    """The column that played each part."""

    tokens: str | None = None  # None where t comes from `compute`, or from a wide table's header
    value: str | None = None
    size: str | None = None
    compute: str | None = None
    curvature: str | None = None
    spread: str | None = None  # of a mean: a standard deviation, or a standard error
    runs: str | None = None  # behind a mean
    state: str | None = None
    seed: list[str] = field(default_factory=list)
    group: list[str] = field(default_factory=list)
    best_over: list[str] = field(default_factory=list)

    @property
    def curve_columns(self) -> list[str]:
        """List the columns that together name a curve, or with a size a law."""
        return [*self.group, self.curvature] if self.curvature else self.group

    def unused(self, columns: Iterable[str]) -> list[str]:
        parts = [getattr(self, item.name) for item in fields(self)]
        used = {name for part in parts for name in (part if isinstance(part, list) else [part])}
        return [name for name in columns if name not in used]


def given_parts(cells: Cells, options: TableOptions) -> Parts:
    """Return the parts that the options name."""
    if options.compute and (options.tokens or not options.size):
        advice = f"To fit against compute itself, use {flag('tokens', options.compute)}"
        raise InputError(f"takes the place of --tokens, as C/6N, and needs --size. {advice}", "compute")
    given: dict[str, Any] = {}
    for part in ("tokens", "value", "size", "compute"):
        if getattr(options, part):
            given[part] = cells.named(getattr(options, part), part)
    is_ambiguous = len(set(given.values())) < len(given)
    for part in ("seed", "group", "best_over"):
        given[part] = [cells.named(name, part) for name in dict.fromkeys(getattr(options, part))]
    if is_ambiguous:
        raise InputError("one column cannot play two of the parts --tokens, --value, --size and --compute", "value")
    return Parts(**given)


def choose_parts(cells: Cells, given: Parts, notes: list[str], *, is_a_score: bool) -> Parts:
    """Fill in the parts that were not given, and add to `notes` where a choice could be doubted."""
    parts = replace(given, seed=given.seed or match_columns(given.unused(cells.columns), names.SEED, names.RUN))
    curvature = _curvature(cells, parts)
    parts = replace(parts, curvature=curvature, group=[name for name in parts.group if name != curvature])
    if all(name.isdecimal() for name in cells.columns) and not (parts.tokens or parts.value or parts.compute):
        parts = _by_position(cells, parts)
    if parts.value is None:
        parts = replace(parts, value=own_tables.default_metric(cells) or _value(cells, parts, notes, is_a_score))
    if parts.tokens is None and parts.compute is None:
        parts = _with_amount(cells, parts, notes)
    state = next(filter(names.STATE, parts.unused(cells.columns)), None)
    return _with_spread(cells, replace(parts, state=state))


def has_an_amount(columns: Iterable[str]) -> bool:
    return any(says(name, names.AMOUNT, names.SHORT_AMOUNT, names.AMBIGUOUS_AMOUNT, names.STEP) for name in columns)


def is_measurement(name: str) -> bool:
    return says(name, names.ERROR, names.SCORE, names.VAGUE_VALUE, names.STATISTIC)


def _curvature(cells: Cells, parts: Parts) -> str | None:
    free = replace(parts, group=[]).unused(cells.columns)
    found = [name for name in free if names.CURVATURE(name) and not _is_compute(cells, name)]
    return max(found, key=len, default=None)


def _is_compute(cells: Cells, name: str) -> bool:
    """Tell FLOPs, which the scaling literature calls C, from a curvature."""
    if names.stem(name) != "c":
        return names.COMPUTE(name)
    is_beside_n_and_d = name != "c" and {"N", "D"} <= cells.columns.keys()
    return is_beside_n_and_d or bool(cells[name].sample().max(initial=0) > _LARGEST_CURVATURE)


def _by_position(cells: Cells, parts: Parts) -> Parts:
    """Take two unnamed columns as t and the error, if the first spans the wider range."""
    free = parts.unused(cells.columns)
    samples = (cells[name].sample() for name in free)
    spans = [np.ptp(np.log(found[found > 0])) if (found > 0).any() else 0 for found in samples]
    if len(free) == 2 and spans[0] > spans[1]:
        return replace(parts, tokens=free[0], value=free[1])
    shown = ", ".join(f"{name} ({cells[name].cells[cells[name].codes[0]]}, …)" for name in free[:12])
    raise InputError(f"the columns have no names: {shown}. Give their numbers to --tokens and --value", "tokens")


def _value(cells: Cells, parts: Parts, notes: list[str], is_a_score: bool) -> str:
    """Choose the column to fit: by its name, then by its split, and among equals the RMSE."""

    def varies(name: str) -> bool:  # unlike a single test at the end of a log
        return len(cells[name].sample()) > 1

    def is_not_of_training(name: str) -> bool:
        return not names.TRAINING(name)

    free = [name for name in parts.unused(cells.columns) if not names.STATISTIC(name)]
    measured = match_columns(free, names.SCORE, names.ERROR) if is_a_score else match_columns(free, names.ERROR)
    errors = match_columns(measured, varies) or measured or match_columns(free, names.VAGUE_VALUE)
    of_one_split = match_columns(errors, names.TEST, names.VALIDATION, is_not_of_training, names.TRAINING)
    best = match_columns(of_one_split, names.RMSE) or of_one_split
    if len(best) == 1:
        others = [flag("value", name) for name in errors if name != best[0]]
        if others:
            notes.append(f"To fit another column, add {_one_of(others)}.")
        return best[0]
    unknown = [name for name in free if len(cells[name].sample()) and not has_an_amount([name])]
    candidates = best or match_columns(unknown, names.SCORE) or unknown or free
    flags = [flag("value", name, complement=_is_a_share(cells, name)) for name in candidates]
    raise InputError(f"cannot tell which column holds the error. Add {_one_of(flags)}", "value")


def _is_a_share(cells: Cells, name: str) -> bool:
    found = cells[name].sample()
    return bool(names.SCORE(name) and len(found) > 0 and found[0] >= 0 and found[-1] <= 100)


def _with_amount(cells: Cells, parts: Parts, notes: list[str]) -> Parts:
    """Choose the column of t. The first rule that accepts any column must accept just one, or the user is asked."""
    free = [name for name in parts.unused(cells.columns) if not is_measurement(name)]
    amounts = _named_amounts(cells, free)
    compute = [name for name in free if _is_compute(cells, name)]
    counts = [name for name in free if name not in compute and _could_be_an_amount(cells, parts, name)]
    vague = match_columns(free, names.AMBIGUOUS_AMOUNT)

    def is_named_as_an_amount(name: str) -> bool:
        return name in amounts

    def is_the_compute_of_a_law(name: str) -> bool:
        return bool(parts.size) and compute == [name]

    rules = [is_named_as_an_amount, names.AMBIGUOUS_AMOUNT, is_the_compute_of_a_law, names.STEP, names.EPOCH]
    found = match_columns(free, *rules)
    if len(found) == 1 and found == compute:
        return replace(parts, compute=found[0])
    if len(found) == 1 and found != vague:
        return replace(parts, tokens=found[0])
    if len(found) == 1 and (set(counts) <= set(vague) or (parts.size and vague == ["D"])):
        notes.append(f"{found[0]!r} is taken as the amount of data, since no other column could be.")
        return replace(parts, tokens=found[0])

    possible = list(dict.fromkeys(vague + counts + match_columns(free, names.STEP, names.EPOCH) + compute))
    candidates = amounts or possible or [name for name in free if not names.RATIO(name)]
    advice = _one_of([flag("compute" if parts.size and name in compute else "tokens", name) for name in candidates])
    sizes = match_columns(free, names.SIZE)
    if sizes and len(candidates) > 1 and not parts.size:
        advice += f". If {sizes[0]!r} is the model's size, {flag('size', sizes[0])} fits a joint law"
    raise InputError(f"cannot tell which column holds the amount of data. Add {advice}", "tokens")


def _named_amounts(cells: Cells, free: list[str]) -> list[str]:
    """List the columns that are named as an amount of data. Those that hardly change give way to steps that do."""
    spans_a_range = partial(_spans_a_range, cells)
    amounts = match_columns(free, names.TOKENS, names.AMOUNT, names.SHORT_AMOUNT)
    totals = match_columns(amounts, spans_a_range)
    can_count_steps = any(map(spans_a_range, match_columns(free, names.STEP)))
    return totals if totals or can_count_steps else amounts


def _spans_a_range(cells: Cells, name: str) -> bool:
    """Tell a running total from, say, the tokens of each batch."""
    found = cells[name].sample()
    return len(found) > 1 and bool(found[-1] > 1.1 * found[0])


def _could_be_an_amount(cells: Cells, parts: Parts, name: str) -> bool:
    found = cells[name].sample()
    is_another_size = parts.size and names.SIZE(name)
    if len(found) < 2 or is_another_size or says(name, names.INCIDENTAL, names.HYPERPARAMETER, names.RATIO):
        return False
    is_a_growing_count = found[0] > 0 and found[-1] >= max(4 * found[0], 100) and (found % 1 == 0).all()
    return has_an_amount([name]) or bool(is_a_growing_count)


def _with_spread(cells: Cells, parts: Parts) -> Parts:
    """Find the spread and the count that go with a column of means."""
    free = parts.unused(cells.columns)
    of = names.quantity(parts.value or "")
    spreads = [name for name in free if says(name, names.SD, names.SEM) and names.quantity(name) in (of, "")]
    spreads.sort(key=lambda name: (names.quantity(name) != of, names.SEM(name)))
    has_spread = bool(spreads) or any(split_spread(cell)[1] for cell in cells[parts.value or ""].cells[:20])
    if parts.seed or not has_spread:
        return parts
    counts = match_columns(free, names.RUN_COUNT)
    return replace(parts, spread=next(iter(spreads), None), runs=counts[0] if len(counts) == 1 else None)


def _one_of(flags: list[str]) -> str:
    return listed(flags, 12, "or") if flags else "one to the table: no other could serve"
