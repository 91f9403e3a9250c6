"""Anyone's table of learning curves, long or wide, as series."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hyt_core.analysis.curves import Series
from hyt_core.analysis.sample import Floats
from hyt_core.data.numbers import parse_column, parse_number
from hyt_core.data.tables import Record, plain_name, read_records
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest
from hyt_core.settings.trial import declared

MAX_ROWS = 500_000
MAX_CURVES = 1000
MAX_GRID = 1_000_000  # seeds × token counts of one curve

_TOKENS = (
    "tokens",
    "token_count",
    "token_counts",
    "n_tokens",
    "num_tokens",
    "t",
    "seen_examples",
    "size_train",
    "train_size",
    "samples",
    "examples",
    "size",
    "n",
    "x",
)
_VALUES = ("test_rmse", "rmse", "test_error", "error", "test_loss", "val_loss", "loss", "y")
_SEEDS = ("seed", "outer_seed", "inner_seed", "random_seed", "run", "repeat", "replicate", "fold")
_CURVATURES = ("curvature", "c")
_USUAL = frozenset({*_TOKENS, *_VALUES, *_SEEDS, *_CURVATURES})
_OUR_AXES = frozenset(name.replace(".", "_") for name in declared())


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to read a table. Columns with the usual names need no option."""

    tokens: str | None = None
    value: str | None = None
    seed: list[str] = field(default_factory=list)  # columns that together name a seed
    group: list[str] = field(default_factory=list)  # columns that together name a curve
    where: list[str] = field(default_factory=list)  # COLUMN=VALUE: keep only such rows
    complement: bool = False  # fit 1 − value, for an accuracy
    decimal: Literal[".", ","] | None = None
    separator: str | None = None
    encoding: str | None = None
    min_tokens: float | None = None
    max_tokens: float | None = None


@dataclass(frozen=True)
class _Entry:
    where: str
    group: tuple[Any, ...]
    seed: tuple[Any, ...]
    tokens: object
    value: object


def read_series(path: Path, options: TableOptions) -> list[Series]:
    named = {plain_name(name) for name in (options.tokens, options.value, *options.seed, *options.group) if name}
    try:
        records = read_records(
            path,
            lambda cell: plain_name(cell[:200]) in _USUAL | named,
            encoding=options.encoding,
            separator=options.separator,
        )
        return _series(list(islice((row for row in records if row[1]), MAX_ROWS + 1)), options)
    except InputError as error:
        raise InputError(error.reason, error.field and error.field.removeprefix("data.")) from error


def _series(rows: list[tuple[str, Record]], options: TableOptions) -> list[Series]:
    if not 0 < len(rows) <= MAX_ROWS:
        raise InputError(f"the table must have from 1 to {MAX_ROWS:,} rows")
    columns = _Columns(rows, options)
    for condition in options.where:
        name, equals, wanted = condition.partition("=")
        if not equals:
            raise InputError(f"must look like COLUMN=VALUE, got {quoted(condition)}", "where")
        column = columns.named(name, "where")
        if not (rows := [row for row in rows if _label(row[1].get(column)) == _label(wanted)]):
            raise InputError(f"no row has {quoted(condition)}", "where")

    entries = [entry for where, record in rows for entry in columns.entries(where, record)]
    tokens = parse_column(
        [(e.where, e.tokens) for e in entries], columns.tokens or "header", options.decimal, "decimal", whole=True
    )
    values = parse_column([(e.where, e.value) for e in entries], columns.metric, options.decimal, "decimal")
    curves: dict[tuple[Any, ...], list[tuple[_Entry, float, float]]] = defaultdict(list)
    for entry, t, y in zip(entries, tokens, values, strict=True):
        y = 1 - y if options.complement else y
        if not 0 < t < 1e30 or y <= 0:
            raise InputError(f"{entry.where}: t and the error must be positive, and are {t:g} and {y:g}")
        if (options.min_tokens or 0) <= t <= (options.max_tokens or math.inf):
            curves[entry.group].append((entry, t, y if math.isfinite(y) else math.nan))
    if not 0 < len(curves) <= MAX_CURVES:
        raise InputError(
            f"the chosen rows make {len(curves):,} curves; there must be from 1 to {MAX_CURVES:,}", "group"
        )
    numeric = all(isinstance(label, int | float) for group in curves for label in group)
    by_curvature = columns.curvature is not None and all(isinstance(group[-1], int | float) for group in curves)
    order = sorted(curves) if numeric else sorted(curves, key=lambda group: group[-1]) if by_curvature else list(curves)
    return [
        _one_series(curves[group], dict(zip(columns.groups, group, strict=True)), columns, by_curvature)
        for group in order
    ]


def _one_series(
    points: list[tuple[_Entry, float, float]], vary: dict[str, Any], columns: "_Columns", by_curvature: bool
) -> Series:
    seeds = {seed: i for i, seed in enumerate(dict.fromkeys(entry.seed for entry, _, _ in points))}
    merged = _merge_close([(t, entry.seed) for entry, t, _ in points])
    tokens = np.unique(list(merged.values()))
    if len(seeds) * len(tokens) > MAX_GRID:
        raise InputError(
            f"a curve has {len(seeds):,} seeds × {len(tokens):,} sizes, over the limit of {MAX_GRID:,}", "seed"
        )
    grid: Floats = np.full((len(seeds), len(tokens)), np.nan)
    first: dict[tuple[int, int], str] = {}
    repeats = 0
    for entry, t, y in points:
        place = seeds[entry.seed], int(np.searchsorted(tokens, merged[t]))
        if math.isnan(y):
            continue
        if place in first and grid[place] != y:
            raise InputError(
                f"{first[place]} and {entry.where} give two values for one seed at t = {t:.10g}. Use group or seed to "
                f"name the columns that tell them apart{columns.unused()}",
                "group",
            )
        repeats += place in first
        grid[place], first[place] = y, entry.where
    notes = [f"{repeats} repeated rows were merged."] if repeats else []
    if len(merged) > len(tokens):
        notes.append("Values of t within 1% of each other in different seeds were merged.")
    curvature = float(vary.pop(columns.curvature)) if by_curvature and columns.curvature else None
    names = ["/".join(map(str, seed)) for seed in seeds]
    return Series(
        curvature=curvature, vary=vary, metric=columns.metric, tokens=tokens, seeds=names, values=grid, notes=notes
    )


def _merge_close(points: Sequence[tuple[float, Any]]) -> dict[float, float]:
    """Maps each t to the mean of its cluster: values within 1%, no two of which belong to one seed."""
    seeds_at: dict[float, set[Any]] = defaultdict(set)
    for t, seed in points:
        seeds_at[t].add(seed)
    clusters: list[tuple[list[float], set[Any]]] = []
    for t in sorted(seeds_at):
        if not clusters or t > clusters[-1][0][0] * 1.01 or clusters[-1][1] & seeds_at[t]:
            clusters.append(([], set()))
        clusters[-1][0].append(t)
        clusters[-1][1].update(seeds_at[t])
    return {t: sum(members) / len(members) for members, _ in clusters for t in members}


class _Columns:
    """A long table has a column of t and one of values. A wide one has a column for each seed, or for each t."""

    def __init__(self, rows: list[tuple[str, Record]], options: TableOptions) -> None:
        self._names = {
            plain_name(name): name for _, record in rows for name in record if not name.startswith("Unnamed:")
        }
        self.tokens = self._choose(options.tokens, _TOKENS, "tokens")
        self._value = self._choose(options.value, _VALUES, "value")
        self._seeds = [self.named(name, "seed") for name in options.seed] or self._usual(_SEEDS)
        self.curvature = next(iter(self._usual(_CURVATURES)), None)
        ours = [name for name in self._usual(sorted(_OUR_AXES)) if len({str(row.get(name)) for _, row in rows}) > 1]
        groups = [self.named(name, "group") for name in options.group] or (ours if "trial_id" in self._names else [])
        self.groups = list(dict.fromkeys(name for name in groups if name != self.curvature))
        self.groups += [self.curvature] if self.curvature else []
        self.metric = self._value or "rmse"
        self._wide: list[str] = []
        if self.tokens is None:
            self._wide = [name for name in self._free() if parse_number(name) or parse_number(name, ",")]
            if len(self._wide) < 2:
                raise InputError(f"cannot tell which column holds the amount of data{self.unused()}", "tokens")
        elif self._value is None:
            numbered = rf"(({'|'.join(_VALUES)})_)?(seed|run|rep|repeat|trial|fold|s|r)?_?\d+(_({'|'.join(_VALUES)}))?"
            self._wide = [name for name in self._free() if re.fullmatch(numbered, plain_name(name))]
            if not self._wide:
                raise InputError(f"cannot tell which column holds the error{self.unused()}", "value")

    def named(self, name: str, option: str) -> str:
        if plain_name(name) not in self._names:
            raise InputError(f"the table has no column {quoted(name)}; {suggest(name, self._names.values())}", option)
        return self._names[plain_name(name)]

    def unused(self) -> str:
        return f", among {', '.join(map(repr, free[:15]))}" if (free := self._free()) else ""

    def entries(self, where: str, record: Record) -> list[_Entry]:
        group, seed = (tuple(_label(record.get(name)) for name in names) for names in (self.groups, self._seeds))
        if self.tokens is None:
            return [_Entry(where, group, seed or (where.split()[-1],), name, record.get(name)) for name in self._wide]
        if self._value is None:
            return [
                _Entry(where, group, (*seed, name), record.get(self.tokens), record.get(name)) for name in self._wide
            ]
        return [_Entry(where, group, seed, record.get(self.tokens), record.get(self._value))]

    def _usual(self, names: Sequence[str]) -> list[str]:
        return [self._names[name] for name in names if name in self._names]

    def _choose(self, name: str | None, usual: Sequence[str], option: str) -> str | None:
        return self.named(name, option) if name else next(iter(self._usual(usual)), None)

    def _free(self) -> list[str]:
        used = {self.tokens, self._value, *self._seeds, *self.groups}
        return [name for name in self._names.values() if name not in used]


def _label(cell: object) -> object:
    """A group's or seed's name, so that 1, 1.0 and " 1" agree."""
    text = "" if cell is None else str(cell).strip()
    number = (
        parse_number(text)
        if re.fullmatch(r"[\d.eE+-]+", text)
        else parse_number(text, ",")
        if re.fullmatch(r"\d+,[\deE+-]+", text)
        else None
    )
    return (
        text
        if number is None or not math.isfinite(number)
        else int(number)
        if number.is_integer() and abs(number) < 2**53
        else number
    )
