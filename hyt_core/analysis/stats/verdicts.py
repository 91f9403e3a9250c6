"""What a fit found, and how to say it: a summary that the verdict makes true, and advice that can be followed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from hyt_core.analysis.formatting import as_count, with_interval
from hyt_core.analysis.stats.sample import Context, Sample, quantile
from hyt_core.analysis.stats.shape import LocalExponent, bend, blown_up, turning_point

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

FLAT = 0.01  # an exponent this small counts as no change
IN_WORDS: dict[Verdict, str] = {
    "insufficient_data": "too few runs",
    "rising": "rises",
    "exponent_only": "falls",
    "poor_fit": "not a power law",
    "identified": "power law",
    "flat": "flat",
    "no_decay_detected": "no clear fall",
    "not_identifiable": "falls; floor unclear",
}

_MOST_SEEDS = 200  # advice stops here


@dataclass(frozen=True, kw_only=True)
class Fit:
    """Intervals are 95%. What cannot be estimated is None, and an unbounded end of α's interval is ±inf."""

    exponent: float | None = None  # minus the log-log slope. Under `poor_fit` it is only an average, and no law
    exponent_low: float | None = None
    exponent_high: float | None = None
    alpha: float | None = None  # of E + A·t^(−α); a result only under `identified`
    alpha_low: float | None = None
    alpha_high: float | None = None
    alpha_bounded: bool = False
    floor: float | None = None  # E, only where the data show that it is above zero
    floor_low: float | None = None
    floor_high: float | None = None
    verdict: Verdict = "insufficient_data"
    summary: str = ""
    advice: str | None = None
    n_seeds: int = 0
    n_points: int = 0
    local_exponents: list[LocalExponent] = field(default_factory=list)
    power_law_range: list[float] | None = None  # the first and last t of the widest run in which a law is not rejected
    notes: list[str] = field(default_factory=list)


def explained(fit: Fit, sample: Sample, context: Context) -> Fit:
    """Add the summary and the advice."""
    fit = replace(fit, summary=_summary(fit, sample, context), advice=_advice(fit, sample, context))
    blow_up = describe_blow_up(sample)
    if blow_up:
        note = f"{blow_up} It is part of this fit and of the means."
        return replace(fit, notes=[*fit.notes, note], advice="Find out why a run blew up before using this fit.")
    return fit


def describe_blow_up(sample: Sample) -> str | None:
    places = np.argwhere(blown_up(sample))
    if not len(places):
        return None
    seed, column = places[0]
    which = "One run blew up" if len(places) == 1 else f"{len(places)} runs blew up, such as this one"
    size = sample.unit.of(sample.tokens[column])
    return f"{which}: {sample.values[seed, column]:.4g} at t = {size}, far above the rest."


def local_span(fits: Sequence[Fit]) -> str:
    """Return the smallest and the largest local exponent, as "0.01 to 0.3"."""
    estimates = [local.estimate for fit in fits for local in fit.local_exponents]
    return f"{min(estimates):.2g} to {max(estimates):.2g}"


def _summary(fit: Fit, sample: Sample, context: Context) -> str:
    noun = context.noun
    exponent = f"exponent {with_interval(fit.exponent, fit.exponent_low, fit.exponent_high)}"
    if fit.verdict == "insufficient_data":
        why = "there is one seed" if fit.n_seeds == 1 else "the seeds do not differ"
        local = f" Local exponents run from {local_span([fit])}." if fit.n_points > 2 else ""
        return f"The exponent is {fit.exponent:.3g} on average, with no interval or test of a law, since {why}.{local}"
    if fit.verdict == "poor_fit":
        return f"{_shape(sample, noun)}, so no one exponent describes it. Local exponents run from {local_span([fit])}."
    alpha = f"α = {with_interval(fit.alpha, fit.alpha_low, fit.alpha_high)}"
    floor = f"towards a floor of {with_interval(fit.floor, fit.floor_low, fit.floor_high)} {context.unit}".rstrip()
    floor = floor if fit.floor else "and no floor is established"
    return {
        "rising": f"The {noun} grows with more data ({exponent}).",
        "exponent_only": f"The {noun} falls with {exponent}; there are too few {sample.unit.sizes} to test a law.",
        "identified": f"The {noun} falls with {exponent} over this range; it fits a power law with {alpha}, {floor}.",
        "flat": f"The {noun} barely changes with more data ({exponent}).",
        "no_decay_detected": f"These seeds do not show that the {noun} falls ({exponent}).",
        "not_identifiable": f"The {noun} falls with {exponent}, but these data cannot separate its rate from a floor.",
    }[fit.verdict]


def _shape(sample: Sample, noun: str) -> str:
    turn = turning_point(sample)
    if turn is None:
        return f"The {noun} falls, but not as a power law plus a floor"
    mean = np.log(sample.values).mean(0)
    first, then = ("falls", "rises") if mean[turn] < mean[0] else ("rises", "falls")
    return f"The {noun} {first} until t = {sample.unit.of(sample.tokens[turn])} and then {then}"


def _advice(fit: Fit, sample: Sample, context: Context) -> str | None:
    if fit.verdict == "insufficient_data":
        return "Use at least 3 independent seeds."
    if fit.verdict == "exponent_only":
        return f"Use at least 4 {sample.unit.sizes}."
    if fit.verdict == "poor_fit":
        return _advice_on_the_bend(fit, sample)
    if fit.verdict == "no_decay_detected":
        seeds = _seeds_needed(fit.n_seeds, fit.exponent_low, fit.exponent_high, max(abs(fit.exponent or 0), FLAT) / 2)
    elif fit.verdict == "not_identifiable":
        seeds = _seeds_needed(fit.n_seeds, fit.alpha_low, fit.alpha_high, (fit.alpha or 0) / 2)
    else:
        return None
    wider = _wider_range(sample, context)
    if seeds:
        also = f"; {wider} would also help" if wider else ""
        return f"If the estimate holds, about {seeds} seeds would settle it{also}."
    if wider:
        return f"Try {wider}, with {max(2 * fit.n_seeds, 5)} seeds: more seeds alone may not settle it."
    return f"The {sample.unit.sizes} already span what the data allow, and more seeds alone may not settle it."


def _advice_on_the_bend(fit: Fit, sample: Sample) -> str:
    tokens, before, after = bend(sample)
    where = f"It bends near t = {sample.unit.of(tokens)}, from a slope of about {before:.2g} to {after:.2g}."
    if fit.power_law_range is None:
        return f"{where} No four {sample.unit.sizes} in a row follow a law, so report the local exponents."
    first, last = fit.power_law_range
    span = f"from t = {as_count(first)} to {sample.unit.of(last)}"
    return f"{where} A law is not rejected {span}: fit that range, or report the local exponents."


def _wider_range(sample: Sample, context: Context) -> str | None:
    """Propose a wider range of t, inside what the data allow. Returns None if there is no room for one."""
    if context.token_range is None:
        return "a wider, log-spaced range of t (if the data allow it)"
    first, last = sample.tokens[[0, -1]]
    start, stop = max(math.ceil(first / 3), context.token_range[0]), min(last * 3, context.token_range[1])
    return (
        f"log-spaced t from {as_count(start)} to {sample.unit.of(stop)}" if stop / start > 1.2 * last / first else None
    )


def _seeds_needed(seeds: int, low: float | None, high: float | None, half_width: float) -> int | None:
    """Count the seeds that would shrink the interval to that half-width, at the present spread."""
    if low is None or high is None:
        return None
    spread = (high - low) / 2 * math.sqrt(seeds) / quantile(seeds)
    return next((n for n in range(seeds + 1, _MOST_SEEDS) if quantile(n) * spread / math.sqrt(n) <= half_width), None)
