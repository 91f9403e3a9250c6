"""Find the size at which a measured curve crosses a target, or another curve.

The interval is the set of sizes at which the seeds cannot tell the two apart. Between two measured sizes the seeds'
deviations are interpolated, and the band widens by as much as a cubic and a straight line disagree there.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import interpolate, optimize

from hyt_core.analysis.stats.forecasting import FEWEST_ALONE, scatter
from hyt_core.analysis.stats.sample import Floats, Sample, quantile

_STEPS = 200  # from one measured size to the next
_MOST_STEPS = 200_000  # along a whole curve


@dataclass(frozen=True, kw_only=True)
class Crossing:
    """The size at which two curves change places. An end of its 95% interval is None past the measured range."""

    tokens: float
    low: float | None
    high: float | None
    leads_after: bool  # whether this curve, and not its reference, is the better one above that size
    is_clear: bool  # whether each is clearly the better one on its own side


@dataclass(frozen=True)
class Band:
    """A curve in ln y, finely interpolated, with the half-width of its 95% band. That is NaN if noise is unknown."""

    tokens: Floats
    centre: Floats
    half_width: Floats


def error_band(sample: Sample, zero: float) -> Band:
    """Interpolate a mean curve, made monotone. A mean of 0 has no logarithm, and counts as `zero`."""
    mean = np.where(sample.values.any(0), sample.values.mean(0), zero)
    fine = _fine(sample.x)
    centre = _cubic(fine, sample.x, optimize.isotonic_regression(np.log(mean), increasing=False).x)
    noise = _noise(fine, sample.x, (sample.values - sample.values.mean(0)) / mean)
    if not np.ptp(sample.values, axis=0).any():
        points = len(mean)
        noise[:] = quantile(points - 2) * scatter(sample.x, np.log(mean)) if points >= FEWEST_ALONE else np.nan
    doubt = np.abs(centre - np.interp(fine, sample.x, np.log(mean)))
    return Band(sample.tokens[0] * np.exp(fine), centre, noise + doubt)


def size_at(band: Band, target: float) -> float | None:
    """Return the first size at which a curve has fallen to `target`, if it does."""
    is_reached = is_at_most(np.exp(band.centre), target)
    if not is_reached.any():
        return None
    first = int(is_reached.argmax())
    around = [first, max(first - 1, 0)]
    size = np.interp(math.log(target), band.centre[around], band.tokens[around])
    return float(f"{size:.10g}")  # so that a measured size comes back as it was


def is_at_most(errors: Floats, target: float) -> NDArray[np.bool_]:
    return errors <= target * (1 + 1e-12)  # 1 − 0.9 is under 0.1


def crossings(ours: Sample, theirs: Sample, signs: list[int]) -> list[Crossing]:
    """Find where paired curves cross. `signs` is 1 at a size where our error is clearly higher, and −1 clearly lower.

    A crossing lies between two clear and opposite signs, or between a clear one and an end where the means are the
    other way round.
    """
    if not any(signs):
        return []
    gap = np.log(ours.values.mean(0) / theirs.values.mean(0))
    fine = _fine(ours.x)
    centre = _cubic(fine, ours.x, gap)
    noise = _noise(fine, ours.x, ours.values / ours.values.mean(0) - theirs.values / theirs.values.mean(0))
    may_be_equal = np.abs(centre) <= noise + np.abs(centre - np.interp(fine, ours.x, gap))
    sizes = ours.tokens[0] * np.exp(fine)

    found = []
    known = sorted({0, len(signs) - 1, *np.flatnonzero(signs)})
    for before, after in itertools.pairwise(known):
        if gap[before] * gap[after] >= 0:
            continue
        between = np.arange(before * _steps(ours.x), after * _steps(ours.x) + 1)
        place = between[np.count_nonzero(centre[between] * gap[before] > 0)]  # so several roots count as one
        plausible = [place, *between[may_be_equal[between]]]
        crossing = Crossing(
            tokens=float(sizes[place]),
            low=float(sizes[min(plausible)]) if min(plausible) > 0 else None,
            high=float(sizes[max(plausible)]) if max(plausible) < len(sizes) - 1 else None,
            leads_after=bool(gap[after] < 0),
            is_clear=bool(signs[before] and signs[after]),
        )
        found.append(crossing)
    return found


def _steps(x: Floats) -> int:
    return min(_STEPS, max(_MOST_STEPS // len(x), 1))


def _fine(x: Floats) -> Floats:
    return np.interp(np.arange((len(x) - 1) * _steps(x) + 1), np.arange(len(x)) * _steps(x), x)


def _cubic(fine: Floats, x: Floats, y: Floats) -> Floats:
    if len(x) == 1:
        return np.full(len(fine), y[0])
    return np.asarray(interpolate.PchipInterpolator(x, y)(fine.clip(x[0], x[-1])))


def _noise(fine: Floats, x: Floats, deviations: Floats) -> Floats:
    """Return Student's half-width for the mean of `deviations` [seeds, len(x)], at each of `fine`."""
    seeds = len(deviations)
    if seeds < 2:
        return np.full(len(fine), np.nan)
    between = np.array([np.interp(fine, x, row) for row in deviations])
    return np.asarray(quantile(seeds) * between.std(0, ddof=1) / math.sqrt(seeds))
