"""Read a user's table of learning curves, long or wide, as series."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np

from hyt_core.analysis.curves import Series
from hyt_core.analysis.imported import own_tables
from hyt_core.analysis.imported.columns import USUAL, Entry, TableColumns, TableOptions, label_of
from hyt_core.analysis.stats.sample import Floats
from hyt_core.readers.numbers import parse_column
from hyt_core.readers.records import Record, plain_name, read_table
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

MAX_ROWS = 500_000
MAX_CURVES = 1000
MAX_GRID = 1_000_000  # seeds × token counts of one curve

Points = list[tuple[Entry, float, float]]  # with t and the error as numbers


def read_series(path: Path, options: TableOptions) -> list[Series]:
    named = (options.tokens, options.value, *options.seed, *options.group)
    known = USUAL | {plain_name(name) for name in named if name}
    try:
        table = read_table(
            path, lambda cell: plain_name(cell[:200]) in known, encoding=options.encoding, separator=options.separator
        )
        rows = list(islice((row for row in table.records if row[1]), MAX_ROWS + 1))
        return _series(rows, options, [table.encoding_notice] if table.encoding_notice else [])
    except InputError as error:
        raise InputError(error.reason, error.field and error.field.removeprefix("data.")) from error


def _series(rows: list[tuple[str, Record]], options: TableOptions, notes: list[str]) -> list[Series]:
    if not 0 < len(rows) <= MAX_ROWS:
        raise InputError(f"the table must have from 1 to {MAX_ROWS:,} rows")
    columns = TableColumns(rows, options)
    if not (rows := own_tables.selected_rows(rows)):
        raise InputError("no cell of this tuned sweep has a winner yet")
    for condition in options.where:
        name, equals, wanted = condition.partition("=")
        if not equals:
            raise InputError(f"must look like COLUMN=VALUE, got {quoted(condition)}", "where")
        column = columns.named(name, "where")
        if not (rows := [row for row in rows if label_of(row[1].get(column)) == label_of(wanted)]):
            raise InputError(f"no row has {quoted(condition)}", "where")

    runs = [row for row in rows if not columns.is_summary(row[1])]
    if len(runs) < len(rows):
        notes = [*notes, f"{len(rows) - len(runs)} rows of means or deviations were left out."]
    entries = [entry for where, record in runs for entry in columns.entries(where, record)]
    tokens = parse_column(
        [(e.where, e.tokens) for e in entries], columns.tokens or "header", options.decimal, "decimal", whole=True
    )
    values = parse_column([(e.where, e.value) for e in entries], columns.value_name, options.decimal, "decimal")
    curves: dict[tuple[Any, ...], Points] = defaultdict(list)
    for entry, t, y in zip(entries, tokens, values, strict=True):
        if t < (options.min_tokens or -math.inf) or t > (options.max_tokens or math.inf):
            continue
        if options.complement and y >= 1:
            raise InputError(f"{entry.where}: needs values below 1, and {y:g} is not; write 45% or 0.45", "complement")
        if not 0 < t < 1e30 or (y := 1 - y if options.complement else y) <= 0:
            raise InputError(
                f"{entry.where}: t and the error must be positive for a log scale, and are {t:g} and {y:g}. "
                "Fit a range of t without such rows"
            )
        curves[entry.group].append((entry, t, y))
    if not curves:
        raise InputError("no run lies in the chosen range of t", "min_tokens")
    if len(curves) > MAX_CURVES:
        raise InputError(f"the rows make {len(curves):,} curves, over the limit of {MAX_CURVES:,}", "group")
    numeric = all(isinstance(label, int | float) for group in curves for label in group)
    named = [points[0][0] for group, points in curves.items() if columns.curvature and isinstance(group[-1], str)]
    if 0 < len(named) < len(curves):
        raise InputError(
            f"{named[0].where}: the curvature {quoted(named[0].group[-1])} is not a number like the others"
        )
    by_curvature = columns.curvature is not None and not named
    order = sorted(curves) if numeric else sorted(curves, key=lambda group: group[-1]) if by_curvature else list(curves)
    return [
        _one_series(curves[group], dict(zip(columns.groups, group, strict=True)), columns, by_curvature, notes)
        for group in order
    ]


def _one_series(
    points: Points, vary: dict[str, Any], columns: TableColumns, by_curvature: bool, notes: list[str]
) -> Series:
    n_seeds = len({entry.seed for entry, _, _ in points})
    notes = [*notes, *_pooled_columns(points, n_seeds, columns)]
    merged = _merge_close([(t, entry.seed) for entry, t, _ in points])
    if n_seeds == len(points) and len(set(merged.values())) > 1:
        ranks: dict[float, Iterator[int]] = defaultdict(count)
        points = [(replace(entry, seed=(next(ranks[merged[t]]),)), t, y) for entry, t, y in points]
        notes.append("No seed occurs twice, so the runs at each t are taken as independent and matched in order.")
    seeds = {seed: i for i, seed in enumerate(dict.fromkeys(entry.seed for entry, _, _ in points))}
    tokens = np.unique(list(merged.values()))
    if len(seeds) * len(tokens) > MAX_GRID:
        raise InputError(
            f"a curve has {len(seeds):,} seeds × {len(tokens):,} sizes, over the limit of {MAX_GRID:,}", "seed"
        )
    grid: Floats = np.full((len(seeds), len(tokens)), np.nan)
    metric, baselines = columns.metric(), np.full(grid.shape, np.nan)
    first: dict[tuple[int, int], str] = {}
    repeats, diverged = 0, np.zeros(grid.shape, bool)
    for entry, t, y in points:
        place = seeds[entry.seed], int(np.searchsorted(tokens, merged[t]))
        if metric.baseline_column:
            baselines[place] = own_tables.number_in(entry.record, metric.baseline_column) or np.nan
        if not math.isfinite(y):
            diverged[place] |= math.isinf(y) or entry.record.get("status") == "diverged"
            continue
        if place in first and grid[place] != y:
            raise InputError(
                f"{first[place]} and {entry.where} give two values for one seed at t = {t:.10g}. Use group or seed to "
                f"name the columns that tell them apart{columns.unused()}",
                "group",
            )
        repeats += place in first
        grid[place], first[place] = y, entry.where
    if blank := sum(math.isnan(y) and entry.record.get("status") != "diverged" for entry, _, y in points):
        notes.append(
            f"{blank} of {len(points)} values are empty or NaN, and are left out. "
            "If those runs diverged, that flatters this curve."
        )
    if repeats:
        notes.append(f"{repeats} repeated rows were merged.")
    if len(merged) > len(tokens):
        notes.append("Values of t within 1% of each other in different seeds were merged.")
    curvature = float(vary.pop(columns.curvature)) if by_curvature and columns.curvature else None
    names = ["/".join(map(str, seed)) for seed in seeds]
    records = [entry.record for entry, _, _ in points]
    return Series(
        curvature=curvature,
        vary=vary,
        metric=metric,
        tokens=tokens,
        seeds=names,
        values=grid,
        diverged=(diverged & np.isnan(grid)).sum(0, np.float64),
        baselines=baselines,
        notes=notes,
        tuned=(columns.tuned if own_tables.is_candidate(records[0]) else [])
        if own_tables.is_ours(records[0])
        else None,
        noise=own_tables.task_noise(records),
        amount=columns.amount(),
    )


def _pooled_columns(points: Points, seeds: int, columns: TableColumns) -> Iterator[str]:
    """Warn of a column that is fixed within each seed and differs between them: it may tell curves apart."""
    for name in columns.free() if 1 < seeds < len(points) else ():
        pairs = {(entry.seed, str(entry.record.get(name))) for entry, _, _ in points}
        if len(pairs) == seeds and len({value for _, value in pairs}) > 1:
            yield f"Seeds that differ in {quoted(name)} are pooled; if it tells curves apart, name it as a group."


def _merge_close(points: Sequence[tuple[float, Any]]) -> dict[float, float]:
    """Map each t to the mean of its cluster: values within 1%, no two of which belong to one seed."""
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
