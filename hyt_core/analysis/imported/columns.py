"""Decide which column of an imported table plays which part. Where the evidence is poor, ask."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np

from hyt_core.analysis.formatting import listed
from hyt_core.analysis.imported import names, own_tables
from hyt_core.analysis.imported.cells import Cells
from hyt_core.analysis.imported.names import says
from hyt_core.analysis.imported.options import TableOptions, flag
from hyt_core.readers.numbers import split_spread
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

    def unused(self, columns: Iterable[str]) -> list[str]:
        parts = [getattr(self, item.name) for item in fields(self)]
        used = {name for part in parts for name in (part if isinstance(part, list) else [part])}
        return [name for name in columns if name not in used]


def given_parts(cells: Cells, options: TableOptions) -> Parts:
    """Return the parts that the options name."""
    if options.compute and (options.tokens or not options.size):
        advice = f"To fit against compute itself, use {flag('tokens', options.compute)}"
        raise InputError(f"takes the place of --tokens, as C/6N, and needs --size. {advice}", "compute")
    one = {part: getattr(options, part) for part in ("tokens", "value", "size", "compute")}
    several = {part: list(dict.fromkeys(getattr(options, part))) for part in ("seed", "group", "best_over")}
    parts = Parts(
        **{part: cells.named(name, part) for part, name in one.items() if name},  # type: ignore[arg-type]
        **{part: [cells.named(name, part) for name in given] for part, given in several.items()},  # type: ignore[arg-type]
    )
    if len(single := [name for name in (parts.tokens, parts.value, parts.size, parts.compute) if name]) > len(
        set(single)
    ):
        raise InputError("one column cannot play two of the parts --tokens, --value, --size and --compute", "value")
    return parts


def choose_parts(cells: Cells, given: Parts, notes: list[str], *, is_a_score: bool) -> Parts:
    """Fill in the parts that were not given, and add to `notes` where a choice could be doubted."""
    parts = given if given.seed else replace(given, seed=_seeds(given.unused(cells.columns)))
    parts = replace(parts, curvature=_curvature(cells, parts))
    parts = replace(parts, group=[name for name in parts.group if name != parts.curvature])
    if all(name.isdecimal() for name in cells.columns) and not (parts.tokens or parts.value or parts.compute):
        parts = _by_position(cells, parts)
    if parts.value is None:
        parts = replace(parts, value=_value(cells, parts, notes, is_a_score))
    if parts.tokens is None and parts.compute is None:
        parts = _with_amount(cells, parts, notes)
    state = next((name for name in parts.unused(cells.columns) if says(name, names.STATE)), None)
    return _with_spread(cells, replace(parts, state=state))


def has_an_amount(columns: Iterable[str]) -> bool:
    return any(says(name, names.AMOUNT, names.SHORT_AMOUNT, names.AMBIGUOUS_AMOUNT, names.STEP) for name in columns)


def is_measurement(name: str) -> bool:
    return says(name, names.ERROR, names.SCORE, names.VAGUE_VALUE, names.STATISTIC)


def _seeds(free: list[str]) -> list[str]:
    return [name for name in free if says(name, names.SEED)] or [name for name in free if names.stem(name) == "run"]


def _curvature(cells: Cells, parts: Parts) -> str | None:
    free = replace(parts, group=[]).unused(cells.columns)
    found = [name for name in free if says(name, names.CURVATURE) and not _is_compute(cells, name)]
    return max(found, key=len, default=None)


def _is_compute(cells: Cells, name: str) -> bool:
    """Tell FLOPs, which the scaling literature calls C, from a curvature."""
    if names.stem(name) != "c":
        return says(name, names.COMPUTE)
    return bool(cells[name].sample().max(initial=0) > _LARGEST_CURVATURE) or {
        name,
        "N",
        "D",
    } <= cells.columns.keys() - {"c"}


def _by_position(cells: Cells, parts: Parts) -> Parts:
    """Take two unnamed columns as t and the error, if the first spans the wider range."""
    free = parts.unused(cells.columns)
    spans = [
        np.ptp(np.log(found[found > 0])) if (found := cells[name].sample()).max(initial=0) > 0 else 0 for name in free
    ]
    if len(free) == 2 and spans[0] > spans[1]:
        return replace(parts, tokens=free[0], value=free[1])
    shown = ", ".join(f"{name} ({cells[name].cells[cells[name].codes[0]]}, …)" for name in free[:12])
    raise InputError(f"the columns have no names: {shown}. Give their numbers to --tokens and --value", "tokens")


def _value(cells: Cells, parts: Parts, notes: list[str], is_a_score: bool) -> str:
    if own := own_tables.default_metric(cells):
        return own
    free = [name for name in parts.unused(cells.columns) if not says(name, names.STATISTIC)]
    scores = [name for name in free if is_a_score and says(name, names.SCORE)]
    errors = scores or [name for name in free if says(name, names.ERROR)]
    errors = [name for name in errors if len(cells[name].sample()) > 1] or errors  # not a single test at the end
    errors = errors or [name for name in free if says(name, names.VAGUE_VALUE)]
    best = [name for name in errors if names.held_out_rank(name) == min(map(names.held_out_rank, errors))]
    best = [name for name in best if names.stem(name) in ("rmse", "test_rmse")] or best
    if len(best) == 1:
        if others := [name for name in errors if name != best[0]]:
            notes.append(f"To fit another column, add {_one_of([flag('value', name) for name in others])}.")
        return best[0]
    unknown = [name for name in free if len(cells[name].sample()) and not has_an_amount([name])]
    candidates = best or [name for name in unknown if says(name, names.SCORE)] or unknown or free
    flags = [flag("value", name, complement=bool(_is_a_share(cells, name))) for name in candidates]
    raise InputError(f"cannot tell which column holds the error. Add {_one_of(flags)}", "value")


def _is_a_share(cells: Cells, name: str) -> bool:
    found = cells[name].sample()
    return says(name, names.SCORE) and len(found) > 0 and found[0] >= 0 and found[-1] <= 100


def _with_amount(cells: Cells, parts: Parts, notes: list[str]) -> Parts:
    free = [name for name in parts.unused(cells.columns) if not is_measurement(name)]
    sure = [name for name in free if says(name, names.AMOUNT)] or [n for n in free if says(n, names.SHORT_AMOUNT)]
    sure = [name for name in sure if names.stem(name) == "tokens"] or sure
    can_count_steps = any(says(name, names.STEP) and _spans_a_range(cells, name) for name in free)
    sure = [name for name in sure if _spans_a_range(cells, name)] or ([] if can_count_steps else sure)
    if len(sure) == 1:
        return replace(parts, tokens=sure[0])
    compute = [name for name in free if _is_compute(cells, name)]
    counts = [name for name in free if name not in compute and _could_be_an_amount(cells, name)]
    counts = [name for name in counts if not (parts.size and says(name, names.SIZE))]
    vague = [name for name in free if says(name, names.AMBIGUOUS_AMOUNT)]
    if not sure and len(vague) == 1 and (set(counts) <= set(vague) or (parts.size and vague == ["D"])):
        notes.append(f"{vague[0]!r} is taken as the amount of data, since no other column could be.")
        return replace(parts, tokens=vague[0])
    if not sure and not vague and parts.size and len(compute) == 1:
        return replace(parts, compute=compute[0])
    steps = [name for name in free if says(name, names.STEP)] or [name for name in free if says(name, names.EPOCH)]
    if not sure and not vague and len(steps) == 1:
        return replace(parts, tokens=steps[0])
    candidates = (
        sure or list(dict.fromkeys(vague + counts + steps + compute)) or [n for n in free if not says(n, names.RATIO)]
    )
    flags = [flag("compute" if parts.size and name in compute else "tokens", name) for name in candidates]
    sizes = [name for name in free if says(name, names.SIZE) and len(candidates) > 1 and not parts.size]
    law = f". If {sizes[0]!r} is the model's size, {flag('size', sizes[0])} fits a joint law" if sizes else ""
    raise InputError(f"cannot tell which column holds the amount of data. Add {_one_of(flags)}{law}", "tokens")


def _spans_a_range(cells: Cells, name: str) -> bool:
    """Tell a running total from, say, the tokens of each batch."""
    return len(found := cells[name].sample()) > 1 and bool(found[-1] > 1.1 * found[0])


def _could_be_an_amount(cells: Cells, name: str) -> bool:
    found = cells[name].sample()
    if len(found) < 2 or says(name, names.INCIDENTAL, names.HYPERPARAMETER, names.RATIO):
        return False
    return has_an_amount([name]) or bool(
        found[0] > 0 and found[-1] >= max(4 * found[0], 100) and (found % 1 == 0).all()
    )


def _with_spread(cells: Cells, parts: Parts) -> Parts:
    """Find the spread and the count that go with a column of means."""
    free, of = parts.unused(cells.columns), names.quantity(parts.value or "")
    spreads = [name for name in free if says(name, names.SD, names.SEM) and names.quantity(name) in (of, "")]
    spreads.sort(key=lambda name: (names.quantity(name) != of, says(name, names.SEM)))
    has_spread = bool(spreads) or any(split_spread(cell)[1] for cell in cells[parts.value or ""].cells[:20])
    if parts.seed or not has_spread:
        return parts
    counts = [name for name in free if says(name, names.RUN_COUNT)]
    return replace(parts, spread=next(iter(spreads), None), runs=counts[0] if len(counts) == 1 else None)


def _one_of(flags: Sequence[str]) -> str:
    return listed(list(flags), 12, "or") if flags else "one to the table: no other could serve"
