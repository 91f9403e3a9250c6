"""Describe a curve without assuming a law: its local exponents, and where it turns, bends, steepens or blows up."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from hyt_core.analysis.stats.sample import Floats, Sample, mean_interval

_BLOW_UP = 5  # times the typical value
_STEEPER = 1.25  # ratio of the last slope to an earlier one
_SMALLEST_TURN = 0.01  # in ln y


@dataclass(frozen=True, kw_only=True)
class LocalExponent:
    tokens_from: float
    tokens_to: float
    estimate: float
    low: float | None
    high: float | None


def local_exponents(sample: Sample) -> list[LocalExponent]:
    """Return −Δ ln y / Δ ln t between neighbouring token counts: each seed's, with Student's interval."""
    by_seed = -np.diff(np.log(sample.values)) / np.diff(sample.x)  # [S, T − 1]
    found = []
    for start, stop, slopes in zip(sample.tokens[:-1].tolist(), sample.tokens[1:].tolist(), by_seed.T, strict=True):
        estimate, low, high = mean_interval(slopes if np.ptp(slopes) > 1e-12 else slopes[:1])
        found.append(LocalExponent(tokens_from=start, tokens_to=stop, estimate=estimate, low=low, high=high))
    return found


def clearly_higher(sample: Sample, column: int, than: int) -> bool:
    """Tell whether the curve is over 1% higher at one t than at another, allowing for the choice of the two."""
    gaps, seeds = np.log(sample.values[:, column] / sample.values[:, than]), len(sample.values)
    if seeds == 1:
        return bool(gaps[0] > 5 * _SMALLEST_TURN)
    margin = special.stdtrit(seeds - 1, 1 - 0.025 / len(sample.tokens)) * gaps.std(ddof=1) / math.sqrt(seeds)
    return bool(gaps.mean() > max(margin, _SMALLEST_TURN))


def turning_point(sample: Sample) -> int | None:
    """Return the column of a clear minimum inside the range, or else of a maximum that is sizeable beside the fall."""
    mean, last = np.log(sample.values).mean(0), len(sample.tokens) - 1
    lowest, highest = int(mean.argmin()), int(mean.argmax())
    if clearly_higher(sample, 0, lowest) and clearly_higher(sample, last, lowest):
        return lowest
    sizeable = mean[highest] - max(mean[0], mean[last]) > 0.1 * np.ptp(mean)
    return (
        highest if sizeable and clearly_higher(sample, highest, 0) and clearly_higher(sample, highest, last) else None
    )


def bend(sample: Sample) -> tuple[float, float, float]:
    """Fit two joined lines to ln y against ln t. Returns the t where they join, and the exponents before and after."""
    x, y, fits = sample.x, np.log(sample.values).mean(0), []
    for column in np.unique(np.linspace(1, len(x) - 2, 50).round().astype(int)):
        design = np.stack([np.ones(len(x)), np.minimum(x - x[column], 0), np.maximum(x - x[column], 0)], axis=1)
        coefficients = np.linalg.lstsq(design, y)[0]
        fits.append((np.square(design @ coefficients - y).sum(), sample.tokens[column], *-coefficients[1:]))
    _, tokens, before, after = min(fits)
    return float(tokens), float(before), float(after)


def steepening(sample: Sample) -> Floats | None:
    """If the curve's last half clearly gets steeper, return its parabola in ln(t/t_last), highest power first."""
    tail = sample.columns(slice(-max(len(sample.tokens) // 2, 4), None))
    x, (seeds, points) = tail.x - tail.x[-1], tail.values.shape
    design = np.vander(x, 3)
    by_seed, squares = np.linalg.lstsq(design, np.log(tail.values).T)[:2]
    parabola = by_seed.mean(1)
    first, last = -np.polyval(np.polyder(parabola), x[[0, -1]])
    if seeds > 1:
        freedom, error = seeds - 1, by_seed[0].std(ddof=1) / math.sqrt(seeds)
    else:
        freedom = max(points - 3, 1)
        error = math.sqrt(squares.sum() / freedom * np.linalg.pinv(design.T @ design)[0, 0])
    clear = parabola[0] + special.stdtrit(freedom, 0.95) * error < 0
    return np.asarray(parabola) if clear and last > max(_STEEPER * first, 0.01) else None


def blown_up(sample: Sample) -> NDArray[np.bool_]:
    """Mark the runs [S, T] that are far above both the other seeds and the rest of the curve."""
    typical = np.quantile(sample.values, 0.5, axis=0, method="lower")
    if len(sample.values) > 1:
        return np.asarray((sample.values > _BLOW_UP * typical) & (sample.values > 2 * typical.max()))
    spike = typical > _BLOW_UP * np.sort(typical)[-2:][0]
    spike[0] = False  # a curve may start with a steep fall
    return np.asarray(spike[None])
