"""Invert a forecast: how much data would bring the error down to a target?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hyt_core.analysis.formatting import as_amount, with_interval
from hyt_core.analysis.stats.fit import fit_sample
from hyt_core.analysis.stats.forecasting import Forecast, forecast_sample, without_blow_ups
from hyt_core.analysis.stats.sample import NO_CONTEXT, Context, Floats, Sample
from hyt_core.analysis.stats.verdicts import Fit
from hyt_core.analysis.units import Unit
from hyt_core.settings import InputError

HORIZON = 10_000  # tokens are searched for up to this multiple of the largest t, and at any t that was asked about


@dataclass(frozen=True, kw_only=True)
class TokensNeeded:
    rmse: float  # the target, in the metric's own unit
    outcome: Literal["reached", "forecast", "never", "unknown"]
    tokens: float | None = None
    low: float | None = None
    high: float | None = None  # None if the band's upper edge stays above the target
    summary: str


def tokens_needed(
    sample: Sample, target: float, context: Context = NO_CONTEXT, at: Sequence[float] = ()
) -> TokensNeeded:
    """Forecast the t at which the mean reaches `target`. The answer agrees with the forecast's band, also at `at`."""
    if not 0 < target < math.inf:
        raise InputError("must be positive and finite", "rmse")
    reached = already_reached(sample, target, context)
    if reached:
        return reached
    if target <= context.lowest:
        summary = f"Never: the noise of the task's targets keeps the {context.noun} above {context.lowest:g}."
        return TokensNeeded(rmse=target, outcome="never", summary=summary)

    sample = without_blow_ups(sample)[0]
    largest = sample.tokens.max(initial=1e-30)
    band = forecast_sample(sample, np.geomspace(largest, max([largest * HORIZON, *at]), 1200), context)
    low, value, high = (_first_at_or_below(band, edge, target) for edge in (band.low, band.value, band.high))
    fit = fit_sample(sample)[0]
    is_past_the_limit = target < (fit.floor_low or 0)
    level = _limit(fit, context)
    limit, worse, better = ("ceiling", "below", "above") if context.score else ("floor", "above", "below")
    if value is not None:
        summary = _forecast_summary(value, low, high, sample.unit, context)
        if is_past_the_limit:
            summary += f" But the power law has its {limit} {worse} the target, at {level}."
        return TokensNeeded(rmse=target, outcome="forecast", tokens=value, low=low, high=high, summary=summary)
    if is_past_the_limit and low is None:
        summary = f"Never, if the law holds: it is {better} the {limit} of {level}, and {better} the forecast's band."
        return TokensNeeded(rmse=target, outcome="never", summary=summary)

    summary = f"The forecast does not reach it within {band.at[-1] / largest:,.0f} times the largest t"
    if low:
        summary += f", but its band does from {_about(low)} {sample.unit.plural}."
    else:
        summary += f", though no {limit} {worse} it is proven."
    if fit.floor:
        summary += f" The power law's {limit} is {level}."
    return TokensNeeded(rmse=target, outcome="unknown", low=low, summary=summary)


def already_reached(sample: Sample, target: float, context: Context) -> TokensNeeded | None:
    """Return the first measured t at which the mean is at the target or below it, if there is one."""
    sample = without_blow_ups(sample)[0]
    mean = sample.values.mean(0) if sample.values.size else np.zeros(0)
    is_reached = mean <= target * (1 + 1e-12)  # 1 − 0.9 is under 0.1
    if not is_reached.any():
        return None
    first = int(is_reached.argmax())
    place = f"at t = {sample.unit.of(sample.tokens[first])}"
    summary = f"Already reached {place}."
    lost_again = sample.tokens[first:][~is_reached[first:]]
    if lost_again.size:
        turn = f"{context.score.noun} falls below" if context.score else f"{context.noun} rises above"
        summary = (
            f"Reached {place}, but the {turn} it again at t = {sample.unit.of(lost_again[0])}. "
            f"At the largest t it is {context.as_shown(mean[-1])}."
        )
    return TokensNeeded(rmse=target, outcome="reached", tokens=float(sample.tokens[first]), summary=summary)


def _limit(fit: Fit, context: Context) -> str:
    """Write the level that the power law tends to."""
    if context.score:
        return with_interval(
            context.score.flipped(fit.floor), *context.score.flipped_interval(fit.floor_low, fit.floor_high)
        )
    return f"{with_interval(fit.floor, fit.floor_low, fit.floor_high)} {context.unit}".rstrip()


def _first_at_or_below(band: Forecast, edge: Floats, target: float) -> float | None:
    return float(band.at[(edge <= target).argmax()]) if (edge <= target).any() else None


def _forecast_summary(value: float, low: float | None, high: float | None, unit: Unit, context: Context) -> str:
    upper = f"at most {_about(high)}" if high else "with no upper bound"
    interval = f"at least {_about(low)}, {upper}" if low else "with no interval"
    summary = f"About {_about(value)} {unit.plural} ({interval})."
    if context.token_range and value > context.token_range[1]:
        summary += f" The training pool has only {unit.of(context.token_range[1])}."
    return summary


def _about(tokens: float) -> str:
    return as_amount(float(f"{tokens:.2g}"))
