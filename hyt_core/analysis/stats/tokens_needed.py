"""How much data brings the error down to a target: interpolated within the measured range, and forecast beyond it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyt_core.analysis.formatting import as_amount, as_count, with_interval, with_range
from hyt_core.analysis.stats.crossings import Band, error_band, is_at_most, size_at
from hyt_core.analysis.stats.fit import fit_sample
from hyt_core.analysis.stats.forecasting import Forecast, forecast_sample, without_blow_ups
from hyt_core.analysis.stats.sample import (
    MOST_LISTED,
    NO_CONTEXT,
    Context,
    Sample,
    checked_arrays,
    complete_sample,
    on_a_log_scale,
)
from hyt_core.analysis.stats.verdicts import Fit
from hyt_core.analysis.units import Unit
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

HORIZON = 10_000  # tokens are searched for up to this multiple of the largest t, and at any t that was asked about

Outcome = Literal["reached", "forecast", "never", "unknown"]


@dataclass(frozen=True, kw_only=True)
class DataNeeded:
    """The training size that reaches a target, with its 95% interval. Each is None where it is unbounded."""

    estimate: float | None
    low: float | None
    high: float | None
    outcome: Outcome  # "reached" is within the measured range, and "forecast" beyond it
    summary: str


@dataclass(frozen=True, kw_only=True)
class TokensNeeded:
    rmse: float  # the target, in the metric's own unit
    outcome: Outcome
    tokens: float | None = None
    low: float | None = None  # None if even the smallest t may reach it
    high: float | None = None  # None if the band's upper edge stays above the target
    reached_at: float | None = None  # the first measured t that reaches it
    available: float | None = None  # the largest t that the data allow, if that is known
    more: float | None = None  # how far `tokens` is above that, or 0
    summary: str


def data_needed(train_sizes: ArrayLike, errors: ArrayLike, target: float) -> DataNeeded:
    """Find the training size at which the mean error falls to `target`.

    `errors` is [seeds, len(train_sizes)], with NaN for a missing run. For an accuracy, pass 1 − it and 1 − the target.
    """
    if not (isinstance(target, Real) and 0 < target < math.inf):
        raise InputError(f"must be a positive, finite error, got {quoted(target)}", "target")
    checked = checked_arrays(train_sizes, errors, "errors", sizes_name="train_sizes", allows_zero=True)
    found = tokens_needed(complete_sample(*checked, unit=Unit("examples"), allows_zero=True), float(target))
    return DataNeeded(
        estimate=found.tokens, low=found.low, high=found.high, outcome=found.outcome, summary=found.summary
    )


def tokens_needed(
    sample: Sample, target: float, context: Context = NO_CONTEXT, at: Sequence[float] = ()
) -> TokensNeeded:
    """Find the t at which the mean reaches `target`. The answer agrees with the forecast's band, also at `at`.

    The sample may hold perfect runs, whose error is 0.
    """
    if not 0 < target < math.inf:
        raise InputError("must be positive and finite", "rmse")
    if not sample.values.size:
        raise InputError("no seed has a result at every size yet")
    sample = without_blow_ups(sample)[0].in_blocks(MOST_LISTED)
    mean = sample.values.mean(0)
    zero = min([target, *mean[mean > 0]]) / 2
    measured = error_band(sample, zero)
    fitted = np.where(on_a_log_scale(sample.values), sample.values, np.nan)
    positive = complete_sample(sample.tokens, fitted, sample.seeds, sample.unit)
    can_forecast = bool(len(positive.values)) and len(positive.tokens) > 2
    largest = sample.tokens[-1]
    ahead = np.geomspace(largest, max([largest * HORIZON, *at]), 1200)
    band = forecast_sample(positive, ahead, context) if can_forecast else None
    low, high = _interval(measured, band, target)

    if is_at_most(mean, target).any():
        found = _reached(sample, target, size_at(measured, target), low, high, context)
    elif target <= context.lowest:
        summary = f"Never: the noise of the task's targets keeps the {context.noun} above {context.lowest:g}."
        found = TokensNeeded(rmse=target, outcome="never", summary=summary)
    elif band:
        found = _forecast(positive, band, target, low, high, context)
    else:
        summary = f"It is not reached by t = {sample.unit.of(largest)}, and a forecast needs 3 {sample.unit.sizes}."
        found = TokensNeeded(rmse=target, outcome="unknown", low=low, summary=summary)
    return _beside_the_pool(found, context)


def _interval(measured: Band, band: Forecast | None, target: float) -> tuple[float | None, float | None]:
    """Return the first t at which the band's lower edge reaches the target, and the t from which its upper one has."""
    level = math.log(target)
    may_be_reached = measured.centre - measured.half_width <= level
    may_be_missed = measured.centre + measured.half_width > level
    if np.isnan(measured.half_width).any():
        return None, None

    if may_be_reached.any():
        low = float(measured.tokens[may_be_reached.argmax() - 1]) if not may_be_reached[0] else None
    else:
        low = _first(band, band.low <= target) if band else float(measured.tokens[-1])
    if may_be_missed[-1]:
        return low, _first(band, band.high <= target) if band else None
    last_missed = np.flatnonzero(may_be_missed).max(initial=-1)
    return low, float(measured.tokens[last_missed + 1])


def _first(band: Forecast, holds: NDArray[np.bool_]) -> float | None:
    return float(band.at[holds.argmax()]) if holds.any() else None


def _reached(
    sample: Sample, target: float, size: float | None, low: float | None, high: float | None, context: Context
) -> TokensNeeded:
    mean = sample.values.mean(0)
    is_reached = is_at_most(mean, target)
    first = int(is_reached.argmax())
    unit = sample.unit
    size = size or float(sample.tokens[first])  # where only a dip reaches it
    low = low and min(low, size)
    high = high and max(high, size)
    summary = f"About {with_range(size, low, high, unit.plural)}, within the measured range."
    if size == sample.tokens[0]:
        summary = f"Already reached at the smallest t, {unit.of(size)}, so less may do."
        if high != size and np.ptp(sample.values, axis=0).any():
            summary += f" The seeds allow {f'up to {as_amount(high)}' if high else 'that it takes more'}."
    lost_again = sample.tokens[first:][~is_reached[first:]]
    if lost_again.size:
        turn = f"{context.score.noun} falls below" if context.score else f"{context.noun} rises above"
        summary += (
            f" It is reached at t = {unit.of(sample.tokens[first])}, but the {turn} it again at "
            f"t = {unit.of(lost_again[0])}. At the largest t it is {context.as_shown(mean[-1])}."
        )
    reached_at = float(sample.tokens[first])
    return TokensNeeded(
        rmse=target, outcome="reached", tokens=size, low=low, high=high, reached_at=reached_at, summary=summary
    )


def _forecast(
    sample: Sample, band: Forecast, target: float, low: float | None, high: float | None, context: Context
) -> TokensNeeded:
    value = _first(band, band.value <= target)
    fit = fit_sample(sample)[0]
    is_past_the_limit = target < (fit.floor_low or 0)
    level = _limit(fit, context)
    limit, worse, better = ("ceiling", "below", "above") if context.score else ("floor", "above", "below")
    if value is not None:
        summary = f"About {with_range(value, low, high, sample.unit.plural, digits=2)}, by forecast."
        if is_past_the_limit:
            summary += f" But the power law has its {limit} {worse} the target, at {level}."
        return TokensNeeded(rmse=target, outcome="forecast", tokens=value, low=low, high=high, summary=summary)
    if is_past_the_limit and not (low or (band.low <= target).any()):
        summary = f"Never, if the law holds: it is {better} the {limit} of {level}, and {better} the forecast's band."
        return TokensNeeded(rmse=target, outcome="never", summary=summary)

    summary = f"The forecast does not reach it within {band.at[-1] / band.at[0]:,.0f} times the largest t"
    if low:
        summary += f", but its band does from {as_amount(low, 2)} {sample.unit.plural}."
    else:
        summary += f", though no {limit} {worse} it is proven."
    if fit.floor:
        summary += f" The power law's {limit} is {level}."
    return TokensNeeded(rmse=target, outcome="unknown", low=low, summary=summary)


def _limit(fit: Fit, context: Context) -> str:
    """Write the level that the power law tends to."""
    if context.score:
        return with_interval(
            context.score.flipped(fit.floor), *context.score.flipped_interval(fit.floor_low, fit.floor_high)
        )
    return f"{with_interval(fit.floor, fit.floor_low, fit.floor_high)} {context.unit}".rstrip()


def _beside_the_pool(found: TokensNeeded, context: Context) -> TokensNeeded:
    """Say how much more that is than the data can give for training."""
    available = context.token_range[1] if context.token_range else math.inf
    if available == math.inf:
        return found
    if found.tokens is None:
        return replace(found, available=available)
    more = max(found.tokens - available, 0)
    pool = f"the {as_count(available)} in the training pool"
    said = f"That is {as_amount(math.ceil(more), 2)} more than {pool}." if more else f"That is within {pool}."
    return replace(found, available=available, more=more, summary=f"{found.summary} {said}")
