"""Intervals for a curve that is given as means, each with its standard deviation and its number of runs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from hyt_core.analysis.formatting import with_interval
from hyt_core.analysis.stats.sample import Context, Floats, Sample
from hyt_core.analysis.stats.verdicts import FLAT, Fit, Verdict, local_span


@dataclass(frozen=True)
class Spread:
    sd: Floats  # [T]
    runs: Floats  # [T]

    def half_width(self, weights: NDArray[Any]) -> float | None:
        """Return the 95% half-width of a weighted sum of the means, by Welch's method."""
        used = weights != 0
        sd, runs = self.sd[used], self.runs[used]
        if not ((sd >= 0) & (runs >= 2)).all() or not sd.any():
            return None
        parts = (weights[used] * sd) ** 2 / runs
        freedom = parts.sum() ** 2 / (parts**2 / (runs - 1)).sum()
        return float(special.stdtrit(freedom, 0.975) * np.sqrt(parts.sum()))


def with_spread(fit: Fit, sample: Sample, spread: Spread, context: Context) -> Fit:
    """Give the exponent of a one-row sample an interval. It takes the points as independent."""
    if fit.exponent is None:
        return fit
    centred = sample.x - sample.x.mean()
    half = spread.half_width(centred / (centred @ centred) / sample.values[0])
    if half is None:
        return replace(fit, advice="For an interval, every mean needs a spread and at least 2 runs.")
    low, high = fit.exponent - half, fit.exponent + half
    verdict: Verdict = "rising" if high < 0 else "no_decay_detected" if low <= 0 else "exponent_only"
    local = f" Local exponents run from {local_span([fit])}." if fit.n_points > 2 else ""
    return replace(
        fit,
        exponent_low=low,
        exponent_high=high,
        verdict="flat" if low > -FLAT and high < FLAT else verdict,
        n_seeds=int(spread.runs.min()),
        summary=f"The {context.noun} has exponent {with_interval(fit.exponent, low, high)} on average.{local}",
        advice="To test a law, give the runs themselves.",
        notes=[*fit.notes, "The interval comes from each mean's spread, and takes the points as independent."],
    )
