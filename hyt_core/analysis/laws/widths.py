"""The decay exponent against the model's width d, beside the HyT paper's limit 1/(2d)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hyt_core.analysis.curves import Series, curve_label
from hyt_core.analysis.formatting import with_interval
from hyt_core.analysis.stats.differences import jackknife
from hyt_core.analysis.stats.sample import Floats
from hyt_core.analysis.stats.verdicts import Verdict
from hyt_core.models.registry import model_kind
from hyt_core.tasks.metrics import RMSE

_AXIS = "model.dim"


@dataclass(frozen=True, kw_only=True)
class WidthPoint:
    dim: int
    exponent: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    paper: float  # 1/(2d)


@dataclass(frozen=True, kw_only=True)
class WidthTrend:
    curvature: float | None
    vary: dict[str, Any]  # the other axes
    label: str
    points: list[WidthPoint]
    power: float | None  # p in exponent ∝ d^p; the paper's is −1
    power_low: float | None
    power_high: float | None
    summary: str


def width_trends(series: Sequence[Series]) -> list[WidthTrend]:
    """Return a trend for each set of curves that differ in `model.dim` alone, if their model has a theory."""
    groups: dict[str, list[Series]] = {}
    for one in series:
        has_a_theory = one.settings and model_kind(one.settings).reference_exponent(one.settings)
        if _AXIS in one.vary and has_a_theory and len(one.tokens) > 1:
            groups.setdefault(curve_label(one.curvature, _others(one)), []).append(one)
    return [_trend(label, sorted(curves, key=_dim)) for label, curves in groups.items() if len(curves) > 1]


def _trend(label: str, curves: list[Series]) -> WidthTrend:
    points = [
        WidthPoint(
            dim=_dim(one),
            exponent=one.curve.fit.exponent,
            low=one.curve.fit.exponent_low,
            high=one.curve.fit.exponent_high,
            verdict=one.curve.fit.verdict,
            paper=1 / (2 * _dim(one)),
        )
        for one in curves
    ]
    power, low, high = _power(curves) if all((point.low or 0) > 0 for point in points) else (None, None, None)
    if power is None or low is None or high is None:
        summary = (
            "How the exponent changes with d cannot be told until every curve clearly falls, in three shared seeds."
        )
    else:
        against = "which agrees with" if low <= -1 <= high else "unlike"
        summary = f"The exponent changes as d to the power {with_interval(power, low, high)}, {against} the paper's −1."
    if any(point.verdict == "poor_fit" for point in points):
        summary += " Some curves are not power laws, and enter with their average slope."
    relation = "whose exponent is twice these" if curves[0].metric.noun == RMSE.noun else "not for this metric"
    summary += f" The paper's rate is for squared error, {relation}."
    place: dict[str, Any] = {"curvature": curves[0].curvature, "vary": _others(curves[0]), "label": label}
    return WidthTrend(**place, points=points, power=power, power_low=low, power_high=high, summary=summary)


@np.errstate(all="ignore")
def _power(curves: list[Series]) -> tuple[float | None, float | None, float | None]:
    """Fit ln exponent to ln d, with a jackknife over the seeds that every curve has."""
    seeds = [seed for seed in curves[0].sample.seeds if all(seed in one.sample.seeds for one in curves)]
    if len(seeds) < 3:
        return None, None, None
    slopes = np.array([one.sample.slopes()[[one.sample.seeds.index(seed) for seed in seeds]] for one in curves])
    x = np.log([_dim(one) for one in curves])
    x -= x.mean()

    def power(without: Any) -> Floats:
        return np.array([x @ np.log(np.delete(slopes, without, 1).mean(1)) / (x @ x)])

    found = jackknife(power, len(seeds))[0]
    is_finite = found.low is not None and np.isfinite(found.low)
    return (found.estimate, found.low, found.high) if is_finite else (None, None, None)


def _dim(one: Series) -> int:
    return int(one.vary[_AXIS])


def _others(one: Series) -> dict[str, Any]:
    return {name: value for name, value in one.vary.items() if name != _AXIS}
