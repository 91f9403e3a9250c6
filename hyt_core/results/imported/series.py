"""Arrange the runs of one imported curve as a grid of seeds by token counts."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from hyt_core.analysis.curves import Series
from hyt_core.analysis.formatting import counted
from hyt_core.analysis.stats.sample import Floats
from hyt_core.analysis.stats.spread import Spread
from hyt_core.analysis.units import TOKENS, Unit
from hyt_core.readers.columns import plain_name
from hyt_core.results.imported import names, own_tables
from hyt_core.results.imported.cells import Cells, Codes
from hyt_core.results.imported.columns import Parts
from hyt_core.results.imported.runs import Runs
from hyt_core.results.imported.wide import HEADER
from hyt_core.settings import InputError
from hyt_core.tasks.metrics import Metric

MAX_GRID = 1_000_000  # seeds × token counts of one curve


def one_series(
    runs: Runs,
    parts: Parts,
    metric: Metric,
    curvature: float | None,
    vary: dict[str, Any],
    notes: list[str],
    tuned: list[str],
) -> Series:
    notes = [*notes, *_logarithm_warning(runs["t"], parts)]
    seeds = runs.cells.keys(parts.seed)
    merged = _aligned(runs, seeds)
    tokens, columns = np.unique(merged, return_inverse=True)
    seed_names = _seed_names(runs, parts, seeds)
    if len(seed_names) == len(runs) and len(tokens) > 1:
        seeds = pd.Series(columns).groupby(columns).cumcount().to_numpy()
        seed_names = list(map(str, range(seeds.max() + 1)))
        if seeds.any():
            notes.append("No seed occurs twice, so the runs at each t are taken as independent and matched in order.")
    if len(seed_names) * len(tokens) > MAX_GRID:
        reason = f"a curve has {len(seed_names):,} seeds × {len(tokens):,} sizes, over the limit of {MAX_GRID:,}"
        raise InputError(reason, "seed")
    has_value = np.isfinite(runs["value"])

    def as_grid(numbers: Floats, rows: Any = has_value) -> Floats:
        grid = np.full((len(seed_names), len(tokens)), np.nan)
        grid[seeds[rows], columns[rows]] = numbers[rows]
        return grid

    values = metric.flipped(as_grid(runs["value"]))
    has_diverged = np.isinf(runs["value"])
    if parts.state:
        has_diverged |= runs.cells[parts.state].where(lambda cell: cell == "diverged")
    diverged = np.isfinite(as_grid(np.ones(len(runs)), has_diverged)) & np.isnan(values)
    blank = int((~has_value & ~has_diverged & ~runs.numbers.is_unfinished).sum())
    if blank:
        notes.append(
            f"{blank} of {len(runs)} values are empty or NaN, and are left out. "
            "If those runs diverged, that flatters this curve."
        )
    if runs.numbers.is_unfinished.any():
        unfinished = counted(int(runs.numbers.is_unfinished.sum()), "unfinished run is", "unfinished runs are")
        notes.append(f"{unfinished} left out, which may flatter it.")
    repeats = int(has_value.sum() - np.isfinite(values).sum())
    if repeats:
        notes.append(f"{counted(repeats, 'repeated row was', 'repeated rows were')} merged.")
    shift = np.abs(runs["t"] / merged - 1).max()
    if shift > 0.01:
        notes.append(f"The seeds differ in t by up to {shift:.1%}, and each point stands at their mean.")
    elif shift > 1e-12:
        notes.append("Values of t within 1% of each other in different seeds were merged.")
    is_ours = own_tables.is_ours(runs.cells)
    is_tuned = np.isfinite(own_tables.numbers(runs.cells, "candidate")[0])
    return Series(
        curvature=curvature,
        vary=vary,
        metric=metric,
        tokens=tokens,
        seeds=seed_names,
        values=values,
        diverged=diverged.sum(0, np.float64),
        baselines=metric.flipped(as_grid(own_tables.numbers(runs.cells, metric.baseline_column), slice(None))),
        spread=Spread(as_grid(runs["sd"])[0], as_grid(runs["runs"])[0]) if "sd" in runs.numbers else None,
        notes=notes,
        tuned=(tuned if is_tuned else []) if is_ours else None,
        noise=float(np.nan_to_num(own_tables.numbers(runs.cells, "task_noise" if is_ours else None)).min()),
        unit=unit_of(runs.cells, parts),
    )


def unit_of(cells: Cells, parts: Parts) -> Unit:
    """Say what t counts: tokens, the unit of a sweep of ours, or whatever its column is named."""
    column = parts.tokens
    if column == HEADER:
        return Unit("amount of data")
    if column in ("tokens", "train_size") and own_tables.texts(cells, "unit"):
        return Unit(own_tables.texts(cells, "unit")[0])
    if column is None or "token" in plain_name(column) or names.stem(column) in ("t", "d"):
        return TOKENS
    return Unit(names.stem(column) if names.base_of(column) or names.unit_of(column) > 1 else column)


def _seed_names(runs: Runs, parts: Parts, seeds: Codes) -> list[str]:
    first = np.unique(seeds, return_index=True)[1]
    labels = [runs.cells[name].take(first).labels() for name in parts.seed]
    return ["/".join(str(texts[codes[seed]]) for codes, texts in labels) for seed in range(len(first))]


def _logarithm_warning(t: Floats, parts: Parts) -> list[str]:
    is_named = "log" in plain_name(parts.tokens or "").split("_")
    looks_it = len(np.unique(t)) > 2 and t.min() > 1 and t.max() < min(30, 4 * t.min()) and (t % 1 > 0).any()
    if t.max() < 100 and (is_named or looks_it):
        advice = "If it is, name its column log10_…, log2_… or ln_…, or the exponent is wrong"
        return [f"t runs from {t.min():.3g} to {t.max():.3g}, and looks like a logarithm. {advice}."]
    return []


def _aligned(runs: Runs, seeds: Codes) -> Floats:
    """Give one t to the runs that different seeds made for one size, whose exact amounts of data may differ."""
    t = runs["t"]
    if not seeds.any():
        return t
    sizes = own_tables.numbers(runs.cells, "tokens" if own_tables.is_ours(runs.cells) else None)
    if np.isfinite(sizes).all():
        return _means_by(np.unique(sizes, return_inverse=True)[1], t)
    merged = _merge_close(t, seeds)
    ranks = pd.Series(t).groupby(seeds).rank(method="dense").to_numpy(int) - 1
    spans = pd.Series(np.log(t)).groupby(ranks).agg(["min", "max"]).to_numpy()
    has_every_rank = np.ptp(np.bincount(ranks)) == 0 and 1 < len(spans) < len(np.unique(merged))
    widths = spans[:, 1] - spans[:, 0]
    are_far_apart = has_every_rank and (spans[1:, 0] - spans[:-1, 1] > np.maximum(widths[1:], widths[:-1])).all()
    return _means_by(ranks, t) if are_far_apart else merged


def _means_by(clusters: Codes, t: Floats) -> Floats:
    first = t[np.unique(clusters, return_index=True)[1]][clusters]  # so that equal values stay exactly as they are
    return np.asarray(first + (np.bincount(clusters, t - first) / np.bincount(clusters))[clusters])


def _merge_close(t: Floats, seeds: Codes) -> Floats:
    """Replace each t by the mean of its cluster: values within 1%, no two of which belong to one seed."""
    distinct, places = np.unique(t, return_inverse=True)
    in_order = seeds[np.argsort(places, kind="stable")]
    ends = np.cumsum(np.bincount(places))
    seeds_at = (in_order[start:stop] for start, stop in itertools.pairwise([0, *ends]))
    clusters = np.zeros(len(distinct), int)
    start = -np.inf
    members = set[int]()
    for number, (value, found) in enumerate(zip(distinct, seeds_at, strict=True)):
        if value > start * 1.01 or not members.isdisjoint(found.tolist()):
            clusters[number] = 1
            start = value
            members = set()
        members.update(found.tolist())
    clusters = np.cumsum(clusters) - 1
    return np.asarray((np.bincount(clusters, distinct) / np.bincount(clusters))[clusters][places])
