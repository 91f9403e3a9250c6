"""`fit_decay`: how fast a curve falls, how sure that is, and what it means in a sentence."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from hyt_core.analysis.stats.power_law import HIGHEST, PowerLaw
from hyt_core.analysis.stats.sample import Sample, complete_sample, mean_interval, quantile
from hyt_core.tasks.metrics import RMSE, Metric

Verdict = Literal[
    "insufficient_data",
    "rising",
    "exponent_only",
    "poor_fit",
    "identified",
    "flat",
    "no_decay_detected",
    "not_identifiable",
]

_FLAT = 0.01  # an exponent this small counts as no change
_MOST_SEEDS = 200  # advice stops here


@dataclass(frozen=True, kw_only=True)
class Fit:
    """Intervals are 95%. What cannot be estimated is None, and an unbounded end of α's interval is ±inf."""

    exponent: float | None = None  # minus the log-log slope
    exponent_low: float | None = None
    exponent_high: float | None = None
    alpha: float | None = None  # of E + A·t^(−α)
    alpha_low: float | None = None
    alpha_high: float | None = None
    alpha_bounded: bool = False
    floor: float | None = None  # E, only where the data show that it is above zero
    verdict: Verdict = "insufficient_data"
    summary: str = ""
    advice: str | None = None
    n_seeds: int = 0
    n_points: int = 0
    notes: list[str] = field(default_factory=list)


def fit_decay(tokens: ArrayLike, rmse: ArrayLike) -> Fit:
    """Fit `rmse`, shaped [seeds, len(tokens)], with NaN for a missing run.

    The exponent needs two token counts, α needs four, and intervals need two seeds that differ.
    """
    return fit_sample(complete_sample(tokens, rmse))[0]


@np.errstate(all="ignore")
def fit_sample(sample: Sample, metric: Metric | None = None) -> tuple[Fit, PowerLaw | None]:
    """Fit a complete sample. `metric` gives the noun and the unit for its sentences."""
    seeds, points = sample.values.shape
    fit = Fit(n_seeds=seeds if points else 0, n_points=points, notes=sample.notes)
    if points < 2 or not seeds:
        summary = "An exponent needs results at two token counts."
        return replace(fit, summary=summary, advice="Use at least 4 token counts and 3 seeds."), None
    law = PowerLaw(sample.x, sample.values) if points >= 4 and np.ptp(sample.values.mean(0)) else None
    exponent, low, high = mean_interval(sample.slopes())
    fit = replace(fit, exponent=exponent, alpha=law.alpha if law else None)
    if low is None or high is None or high - low < 1e-12:
        why = "there is one seed" if seeds == 1 else "the seeds do not differ"
        summary = f"The exponent is {exponent:.3g}, with no interval because {why}."
        return replace(fit, summary=summary, advice="Use at least 3 independent seeds."), law

    fit = replace(fit, exponent_low=low, exponent_high=high)
    verdict: Verdict = "exponent_only" if low > 0 else "no_decay_detected"
    if law:
        alpha_low, alpha_high = law.interval()
        fit = replace(
            fit, alpha_low=alpha_low, alpha_high=alpha_high, alpha_bounded=math.isfinite(alpha_high - alpha_low)
        )
        p_value, residual = law.lack_of_fit()
        if low > 0 and (alpha_high < 0 or (p_value < 0.05 and residual > 0.005)):
            verdict = "poor_fit"
        elif low > 0 and alpha_low > 0 and alpha_high < HIGHEST and alpha_high <= 3 * alpha_low:
            verdict = "identified"
            if (law.floor(np.linspace(alpha_low, alpha_high, 9)) > 0).all():
                fit = replace(fit, floor=float(law.floor(law.alpha)))
        elif low > 0:
            verdict = "not_identifiable"
    if high < -_FLAT:
        verdict = "rising"
    elif verdict in ("no_decay_detected", "not_identifiable") and low > -_FLAT and high < _FLAT:
        verdict = "flat"
    fit = replace(fit, verdict=verdict)
    return replace(fit, summary=_summary(fit, metric), advice=_advice(fit, sample)), law


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    """Format a value such as `0.196 [0.191, 0.200]`, with enough digits to show the interval's width."""
    if value is None:
        return "–"
    if low is None or high is None:
        return f"{value:.3g}"
    digits = min(max(3, 1 - math.floor(math.log10(high - low))), 8) if 0 < high - low < math.inf else 3
    return f"{value:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]"


def _summary(fit: Fit, metric: Metric | None) -> str:
    noun = metric.noun if metric and metric.noun != RMSE.noun else "error"
    unit = f" {metric.unit}" if metric and metric.unit else ""
    exponent = f"exponent {with_interval(fit.exponent, fit.exponent_low, fit.exponent_high)}"
    alpha = f"α = {with_interval(fit.alpha, fit.alpha_low, fit.alpha_high)}"
    floor = f"towards a floor of {fit.floor:.4g}{unit}" if fit.floor else "and no floor is established"
    return {
        "rising": f"The {noun} grows with more data ({exponent}).",
        "exponent_only": f"The {noun} falls with {exponent}; there are too few token counts to look for a floor.",
        "poor_fit": f"The {noun} falls with {exponent} on average, but not as a power law plus a floor, so ignore α.",
        "identified": f"The {noun} falls with {exponent} over this range; it fits a power law with {alpha}, {floor}.",
        "flat": f"The {noun} barely changes with more data ({exponent}).",
        "no_decay_detected": f"These seeds do not show that the {noun} falls ({exponent}).",
        "not_identifiable": f"The {noun} falls with {exponent}, but these data cannot separate its rate from a floor.",
    }[fit.verdict]


def _advice(fit: Fit, sample: Sample) -> str | None:
    first, last = sample.tokens[0], sample.tokens[-1]
    digits = max(0, 1 - math.floor(math.log10(first / 3)))
    wider = f"log-spaced t from {first / 3:,.{digits}f} to {last * 3:,.{digits}f}"
    if fit.verdict == "exponent_only":
        return "Use at least 4 token counts."
    if fit.verdict == "poor_fit":
        return "Look at the residuals, and fit a range of t on one side of the bend."
    if fit.verdict == "no_decay_detected":
        seeds = _seeds_needed(fit.n_seeds, fit.exponent_low, fit.exponent_high, max(abs(fit.exponent or 0), _FLAT) / 2)
    elif fit.verdict == "not_identifiable":
        seeds = _seeds_needed(fit.n_seeds, fit.alpha_low, fit.alpha_high, (fit.alpha or 0) / 2)
    else:
        return None
    if seeds:
        return f"If the estimate holds, about {seeds} seeds would settle it; {wider} would also help."
    return f"Try {wider}, with {max(2 * fit.n_seeds, 5)} seeds: more seeds alone may not settle it."


def _seeds_needed(seeds: int, low: float | None, high: float | None, half_width: float) -> int | None:
    """Count the seeds that would shrink the interval to that half-width, at the present spread."""
    if low is None or high is None:
        return None
    spread = (high - low) / 2 * math.sqrt(seeds) / quantile(seeds)
    return next((n for n in range(seeds + 1, _MOST_SEEDS) if quantile(n) * spread / math.sqrt(n) <= half_width), None)
