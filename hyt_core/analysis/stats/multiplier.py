"""The data multiplier: how many times more data the reference needs to reach the same error.

It is the horizontal distance between two curves on a log scale of t. Each mean curve is made monotone and inverted at
levels that both reach. The interval is a jackknife over paired seeds, at fixed levels.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import interpolate, optimize

from hyt_core.analysis.stats.differences import Difference, jackknife, paired
from hyt_core.analysis.stats.sample import Floats, Sample
from hyt_core.analysis.stats.shape import blown_up
from hyt_core.analysis.stats.verdicts import FLAT

_LEVELS = np.linspace(0.9, 0.1, 21)  # as shares of the range of ln y that both curves reach
_SMALLEST_FALL = 1e-9


@dataclass(frozen=True, kw_only=True)
class Multiplier:
    """Above 1, the other curve saves data. Where the curves share no level, only a bound is given."""

    estimate: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, kw_only=True)
class LevelMultiplier(Multiplier):
    level: float  # the value of the metric at which it is measured


@dataclass(frozen=True, kw_only=True)
class DataSaved:
    overall: Multiplier | None = None
    by_level: list[LevelMultiplier] = field(default_factory=list)  # from the highest error to the lowest
    log_ratio: Difference | None = None  # of the overall multiplier, for its test
    why_none: str | None = None


def data_multiplier(reference: Sample, other: Sample) -> DataSaved:
    """Compare two samples that have the same token counts, and are paired by row."""
    if len(reference.tokens) < 2:
        return DataSaved(why_none=f"it takes two {reference.unit.sizes}")
    if blown_up(reference).any() or blown_up(other).any():
        return DataSaved(why_none="a run blew up")
    means = sorted((sample.values.mean(0) for sample in (reference, other)), key=np.min)
    if means[0].max() < means[1].min() and not (_rises(reference) or _rises(other)):
        return _bound(reference, other)
    heights = [_monotone(sample.x, sample.values.mean(0))[1] for sample in (reference, other)]
    top, bottom = min(height[0] for height in heights), max(height[-1] for height in heights)
    if not (_falls(reference) and _falls(other)):
        return DataSaved(why_none="the curves do not both clearly fall")
    if top - bottom < _SMALLEST_FALL:
        return DataSaved(why_none="the curves share no range of levels once they are made monotone")
    levels = bottom + _LEVELS * (top - bottom)

    def log_ratios(without: Any) -> Floats:
        needed = [_log_tokens_at(levels, s.x, np.delete(s.values, without, 0).mean(0)) for s in (reference, other)]
        return np.append(np.mean(needed[0] - needed[1]), needed[0] - needed[1])

    overall, *each = jackknife(log_ratios, len(reference.values))
    by_level = [LevelMultiplier(level=math.exp(level), **_ratio(d)) for level, d in zip(levels, each, strict=True)]
    return DataSaved(overall=Multiplier(**_ratio(overall)), by_level=by_level, log_ratio=overall)


def _falls(sample: Sample) -> bool:
    return _is_positive(paired(sample.slopes()))


def _rises(sample: Sample) -> bool:
    """Tell whether the exponent is clearly negative, and by more than what counts as flat."""
    return _is_positive(paired(-sample.slopes() - FLAT))


def _is_positive(difference: Difference) -> bool:
    """Tell whether the interval is above 0, or without one the estimate."""
    return (difference.estimate if difference.low is None else difference.low) > 0


def _monotone(x: Floats, mean: Floats) -> tuple[Floats, Floats]:
    """Return the nearest strictly falling curve in ln y. Points that it pools become one, at their mean x."""
    fitted = optimize.isotonic_regression(np.log(mean), increasing=False).x
    heights, block = np.unique(-fitted, return_inverse=True)
    return np.bincount(block, x) / np.bincount(block), -heights


def _log_tokens_at(levels: Floats, x: Floats, mean: Floats) -> Floats:
    """Invert a curve at levels of ln y. Without one seed it may not reach them all, and goes on at its mean slope."""
    x, height = _monotone(x, mean)
    if len(x) < 2:
        return np.full(len(levels), np.nan)
    inside = levels.clip(height[-1], height[0])
    inverse = interpolate.PchipInterpolator(-height, x)
    return np.asarray(inverse(-inside) + (inside - levels) * (x[-1] - x[0]) / (height[0] - height[-1]))


def _bound(reference: Sample, other: Sample) -> DataSaved:
    """Bound the multiplier from the first t at which the better curve is clearly below the other's best."""
    other_is_better = other.values.mean() < reference.values.mean()
    better, worse = (other, reference) if other_is_better else (reference, other)
    best_of_worse = worse.values[:, worse.values.mean(0).argmin()]
    for tokens, values in zip(better.tokens[:-1], better.values.T, strict=False):
        if _is_positive(paired(np.log(best_of_worse / values))):
            factor = float(worse.tokens[-1] / tokens)
            return DataSaved(overall=Multiplier(low=factor) if other_is_better else Multiplier(high=1 / factor))
    return DataSaved(why_none="the curves share no level, and their gap is within the noise")


def _ratio(log_ratio: Difference) -> dict[str, Any]:
    ends = {name: getattr(log_ratio, name) for name in ("estimate", "low", "high")}
    return {name: None if end is None else math.exp(np.clip(end, -60, 60)) for name, end in ends.items()}
