"""Invert a forecast: how much data would bring the error down to a target?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hyt_core.analysis.formatting import as_amount, as_count, with_interval
from hyt_core.analysis.stats.fit import fit_sample
from hyt_core.analysis.stats.forecasting import Forecast, forecast_sample, without_blow_ups
from hyt_core.analysis.stats.sample import NO_CONTEXT, Context, Floats, Sample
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
    sample = without_blow_ups(sample)[0]
    if sample.values.size and (sample.values.mean(0) <= target).any():
        return _reached(sample, target, context)
    if target <= context.lowest:
        summary = f"Never: the noise of the task's targets keeps the {context.noun} above {context.lowest:g}."
        return TokensNeeded(rmse=target, outcome="never", summary=summary)
    largest = sample.tokens.max(initial=1e-30)
    band = forecast_sample(sample, np.geomspace(largest, max([largest * HORIZON, *at]), 1200), context)
    fit = fit_sample(sample)[0]
    floor = f"{with_interval(fit.floor, fit.floor_low, fit.floor_high)} {context.unit}".rstrip()
    below_floor = target < (fit.floor_low or 0)

    low, value, high = (_first_at_or_below(band, edge, target) for edge in (band.low, band.value, band.high))
    if value is not None:
        summary = _forecast_summary(value, low, high, context)
        summary += f" But the power law has its floor above the target, at {floor}." if below_floor else ""
        return TokensNeeded(rmse=target, outcome="forecast", tokens=value, low=low, high=high, summary=summary)
    if below_floor and low is None:
        summary = f"Never, if the law holds: it is below the floor of {floor}, and below the forecast's band."
        return TokensNeeded(rmse=target, outcome="never", summary=summary)
    summary = f"The forecast does not reach it within {band.at[-1] / largest:,.0f} times the largest t"
    summary += (
        f", but its band does from {_about(low)} {context.amount}." if low else ", though no floor above it is proven."
    )
    summary += f" The power law's floor is {floor}." if fit.floor else ""
    return TokensNeeded(rmse=target, outcome="unknown", low=low, summary=summary)


def _reached(sample: Sample, target: float, context: Context) -> TokensNeeded:
    mean = sample.values.mean(0)
    first = int((mean <= target).argmax())
    summary = f"Already reached at t = {as_count(sample.tokens[first])}."
    above_again = sample.tokens[first:][mean[first:] > target]
    if above_again.size:
        summary = (
            f"Reached at t = {as_count(sample.tokens[first])}, but the {context.noun} rises above it again at "
            f"t = {as_count(above_again[0])}. At the largest t it is {context.with_unit(mean[-1])}."
        )
    return TokensNeeded(rmse=target, outcome="reached", tokens=float(sample.tokens[first]), summary=summary)


def _first_at_or_below(band: Forecast, edge: Floats, target: float) -> float | None:
    return float(band.at[(edge <= target).argmax()]) if (edge <= target).any() else None


def _forecast_summary(value: float, low: float | None, high: float | None, context: Context) -> str:
    upper = f"at most {_about(high)}" if high else "with no upper bound"
    interval = f"at least {_about(low)}, {upper}" if low else "with no interval"
    summary = f"About {_about(value)} {context.amount} ({interval})."
    if context.token_range and value > context.token_range[1]:
        summary += f" The training pool has only {as_count(context.token_range[1])}."
    return summary


def _about(tokens: float) -> str:
    return as_amount(float(f"{tokens:.2g}"))
