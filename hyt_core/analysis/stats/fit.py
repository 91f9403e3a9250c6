"""`fit_decay`: how fast a curve falls, how sure that is, and whether one power law describes it."""

import itertools
import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from hyt_core.analysis.stats.power_law import HIGHEST, PowerLaw
from hyt_core.analysis.stats.sample import NO_CONTEXT, Context, Sample, complete_sample, listed_columns, mean_interval
from hyt_core.analysis.stats.shape import local_exponents, turning_point
from hyt_core.analysis.stats.verdicts import FLAT, Fit, Verdict, explained

_MOST_ENDS = 12  # token counts at which a range may start or stop


def fit_decay(tokens: ArrayLike, rmse: ArrayLike) -> Fit:
    """Fit `rmse`, shaped [seeds, len(tokens)], with NaN for a missing run.

    The exponent needs two token counts, α needs four, and intervals need two seeds that differ.
    """
    return fit_sample(complete_sample(tokens, rmse))[0]


@np.errstate(all="ignore")
def fit_sample(sample: Sample, context: Context = NO_CONTEXT) -> tuple[Fit, PowerLaw | None]:
    """Fit a complete sample. Returns the law too, where there are four token counts, whether or not it holds."""
    seeds, points = sample.values.shape
    fit = Fit(n_seeds=seeds if points else 0, n_points=points, notes=sample.notes)
    if points < 2 or not seeds:
        summary = f"An exponent needs results at two {sample.unit.sizes}."
        return replace(fit, summary=summary, advice=f"Use at least 4 {sample.unit.sizes} and 3 seeds."), None
    law = PowerLaw(sample.x, sample.values) if points >= 4 and np.ptp(sample.values.mean(0)) else None
    exponent, low, high = mean_interval(sample.slopes())
    alpha = law.alpha if law and not law.alpha_is_at_an_end else None
    listed = sample.columns(listed_columns(sample.tokens, context.most_listed))
    fit = replace(fit, exponent=exponent, alpha=alpha, local_exponents=local_exponents(listed))
    if low is not None and high is not None and high - low >= 1e-12:
        low, high = min(low, exponent - context.least_half_width), max(high, exponent + context.least_half_width)
        fit = _judged(replace(fit, exponent_low=low, exponent_high=high), sample, law)
    return explained(fit, sample, context), law


def _judged(fit: Fit, sample: Sample, law: PowerLaw | None) -> Fit:
    """Add α's interval, the verdict, the floor and the range where a law holds."""
    low, high = law.interval() if law else (math.nan, math.nan)
    if law:
        fit = replace(fit, alpha_low=low, alpha_high=high, alpha_bounded=math.isfinite(high - low))
    verdict = _verdict(fit, sample, law, low, high)
    if law and verdict == "identified":
        floor_low, floor_high = law.floor_interval(np.linspace(low, high, 9))
        if floor_low > 0:
            floor = float(law.floor(law.alpha))
            lowest = sample.values[:, sample.values.mean(0).argmin()]  # no floor lies above any point of its curve
            floor_high = min(floor_high, max(mean_interval(lowest)[2] or math.inf, floor))
            fit = replace(fit, floor=floor, floor_low=floor_low, floor_high=floor_high)
    if verdict in ("identified", "not_identifiable"):
        return replace(fit, verdict=verdict, power_law_range=sample.tokens[[0, -1]].tolist())
    return replace(fit, verdict=verdict, power_law_range=_widest_law(sample) if verdict == "poor_fit" else None)


def _verdict(fit: Fit, sample: Sample, law: PowerLaw | None, alpha_low: float, alpha_high: float) -> Verdict:
    low, high = fit.exponent_low, fit.exponent_high
    assert low is not None and high is not None
    if turning_point(sample) is not None:
        return "poor_fit"
    rejected = law is not None and low > 0 and (alpha_high < 0 or law.misses())
    if low > 0 and not rejected and alpha_low > 0 and alpha_high < HIGHEST and alpha_high <= 3 * alpha_low:
        return "identified"
    if low > -FLAT and high < FLAT:
        return "flat"
    if high < 0:
        return "rising"
    if low <= 0:
        return "no_decay_detected"
    return "exponent_only" if law is None else "poor_fit" if rejected else "not_identifiable"


def _widest_law(sample: Sample) -> list[float] | None:
    """Find the widest run of at least four token counts, short of the whole, in which a falling law is not rejected."""
    points = len(sample.tokens)
    ends = np.unique(np.linspace(0, points - 1, _MOST_ENDS).round().astype(int)).tolist()
    runs = [(first, last) for first, last in itertools.combinations(ends, 2) if 3 <= last - first < points - 1]
    runs.sort(key=lambda run: (round(sample.x[run[1]] - sample.x[run[0]], 6), run[1]), reverse=True)
    for first, last in runs:
        part = sample.columns(slice(first, last + 1))
        if (mean_interval(part.slopes())[1] or 0) <= 0 or turning_point(part) is not None:
            continue
        law = PowerLaw(part.x, part.values)
        if not law.misses() and law.interval()[1] >= 0:
            return [float(part.tokens[0]), float(part.tokens[-1])]
    return None
