"""Paired comparisons of curves along one axis. Seeds pair the runs, which roughly halves the intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from hyt_core.analysis.curves import Series
from hyt_core.analysis.stats.power_law import PowerLaw
from hyt_core.analysis.stats.sample import Floats, Sample, complete_sample, quantile
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest
from hyt_core.tasks.metrics import Metric

_JACKKNIFE_GROUPS = 20


@dataclass(kw_only=True)
class Difference:
    """This curve minus its reference. The 95% interval is for this difference alone."""

    estimate: float
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None  # by Holm's method, over all the comparisons of this quantity


@dataclass(frozen=True, kw_only=True)
class PairedPoint:
    tokens: float
    rmse: Difference


@dataclass(kw_only=True)
class Comparison:
    axis: str
    value: Any
    reference: Any  # the axis' smallest value, or for text its first
    curvature: float | None
    vary: dict[str, Any]
    metric: str
    label: str
    n_seeds: int
    rmse: Difference  # of the metric, whichever it is, averaged over the token counts
    exponent: Difference | None
    alpha: Difference | None  # only where both α have bounded intervals
    points: list[PairedPoint]
    summary: str = ""
    notes: list[str]


def compare(series: Sequence[Series], axis: str = "curvature") -> list[Comparison]:
    """Compare each series with the first value of `axis`, among those that agree on every other axis."""
    axes = ["curvature", *(series[0].vary if series else ())]
    if axis not in axes:
        raise InputError(f"{quoted(axis)} is not an axis of these curves; {suggest(axis, axes)}", "compare_by")
    references: dict[str, Series] = {}
    comparisons = []
    for one in series:
        others = repr([value for name, value in _place(one).items() if name != axis])
        if (reference := references.setdefault(others, one)) is not one and (found := _pair(one, reference, axis)):
            comparisons.append(found)
    _adjust([comparison.rmse for comparison in comparisons])
    _adjust([comparison.exponent for comparison in comparisons])
    _adjust([comparison.alpha for comparison in comparisons])
    _adjust([point.rmse for comparison in comparisons for point in comparison.points])
    for comparison in comparisons:
        comparison.summary = _summary(comparison, series[0].metric)
    return comparisons


def _place(one: Series) -> dict[str, Any]:
    return {"curvature": one.curvature, **one.vary}


@np.errstate(all="ignore")
def _pair(one: Series, reference: Series, axis: str) -> Comparison | None:
    tokens = np.intersect1d(one.tokens, reference.tokens)
    seeds = [seed for seed in one.seeds if seed in reference.seeds]

    def shared(which: Series, tokens: Floats, seeds: list[Any]) -> Floats:
        return which.values[[which.seeds.index(seed) for seed in seeds]][:, np.searchsorted(which.tokens, tokens)]

    if not (len(tokens) and seeds):
        return None
    present = (shared(one, tokens, seeds) > 0) & (shared(reference, tokens, seeds) > 0)
    grid = complete_sample(tokens, np.where(present, 1.0, np.nan), seeds)
    if not grid.values.size:
        return None
    ours, theirs = (Sample(grid.tokens, shared(s, grid.tokens, grid.seeds), grid.seeds, []) for s in (one, reference))
    gaps, bounded = ours.values - theirs.values, one.curve.fit.alpha_bounded and reference.curve.fit.alpha_bounded
    name = "c" if axis == "curvature" else axis
    against = _place(reference)[axis]
    return Comparison(
        axis=axis,
        value=_place(one)[axis],
        reference=against,
        curvature=one.curvature,
        vary=one.vary,
        metric=one.metric.name,
        label=f"{one.label} against {name} = {f'{against:g}' if isinstance(against, float) else against}",
        n_seeds=len(gaps),
        rmse=_paired(gaps.mean(1)),
        exponent=_paired(ours.slopes() - theirs.slopes()) if len(grid.tokens) > 1 else None,
        alpha=_alpha_gap(ours, theirs) if bounded and len(grid.tokens) > 3 and len(gaps) > 1 else None,
        points=[PairedPoint(tokens=float(t), rmse=_paired(gap)) for t, gap in zip(grid.tokens, gaps.T, strict=True)],
        notes=grid.notes,
    )


def _paired(gaps: Floats) -> Difference:
    error = float(gaps.std(ddof=1)) / math.sqrt(len(gaps)) if len(gaps) > 1 else 0
    return _difference(float(gaps.mean()), error, len(gaps))


def _alpha_gap(ours: Sample, theirs: Sample) -> Difference:
    """Estimate the difference in α by the jackknife, leaving the same seeds out of both."""

    def gap(without: Any) -> float:
        first, second = (PowerLaw(s.x, np.delete(s.values, without, 0)).alpha for s in (ours, theirs))
        return first - second

    groups = np.array_split(np.arange(len(ours.values)), min(len(ours.values), _JACKKNIFE_GROUPS))
    return _difference(gap([]), math.sqrt((len(groups) - 1) * np.var([gap(group) for group in groups])), len(groups))


def _difference(estimate: float, error: float, count: int) -> Difference:
    if not error > 0:
        return Difference(estimate=estimate)
    half, p_value = quantile(count) * error, float(2 * special.stdtr(count - 1, -abs(estimate) / error))
    return Difference(estimate=estimate, low=estimate - half, high=estimate + half, p_value=p_value)


def _adjust(differences: Sequence[Difference | None]) -> None:
    tested = sorted(((d.p_value, d) for d in differences if d and d.p_value is not None), key=lambda pair: pair[0])
    running = 0.0
    for rank, (p_value, difference) in enumerate(tested):
        difference.p_adjusted = running = min(max(running, (len(tested) - rank) * p_value), 1.0)


def _summary(comparison: Comparison, metric: Metric) -> str:
    def finding(name: str, difference: Difference, unit: str) -> str:
        if difference.p_adjusted is None:
            return f"{name} differs by {difference.estimate:+.2g}{unit}, with no interval"
        size = f"{difference.estimate:+.2g} [{difference.low:+.2g}, {difference.high:+.2g}]{unit}"
        if difference.p_adjusted < 0.05:
            return f"{name} is {'higher' if difference.estimate > 0 else 'lower'}, {size}"
        by_holm = " once the number of comparisons is allowed for" if (difference.p_value or 1) < 0.05 else ""
        return f"{name} is not clearly different{by_holm}, {size}"

    named = ((metric.noun, comparison.rmse, f" {metric.unit}".rstrip()), ("the exponent", comparison.exponent, ""))
    return f"{comparison.label}: {'; '.join(finding(name, found, unit) for name, found, unit in named if found)}."
