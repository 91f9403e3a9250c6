"""Forecasts: the error at a larger t, and the tokens needed for a given error.

A forecast wants the tail of a curve where an estimate of α wants all of it, so this is not the fit of `fit_decay`. It
is an average in ln y over nine small models: a power law with a floor, and two whose log-log slope fades at a fixed
rate, each fitted with weights t, t² and t³. Models that fit the tail better count for more.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from hyt_core.analysis.stats.fit import fit_sample
from hyt_core.analysis.stats.sample import Floats, Sample, complete_sample, quantile
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

TAILS = (1.0, 2.0, 3.0)  # powers of t in the weights
FADES = (0.2, 0.5)  # the slope shrinks as t to minus these powers
HORIZON = 10_000  # tokens are searched for up to this multiple of the largest t

_ALPHAS = np.geomspace(0.002, 3, 400)[:, None]
_JACKKNIFE_GROUPS = 10


@dataclass(frozen=True)
class Forecast:
    """Arrays over `at`. The 95% band is for the mean over seeds, and allows for the models being wrong."""

    at: Floats
    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, kw_only=True)
class TokensNeeded:
    rmse: float
    outcome: Literal["reached", "forecast", "never", "unknown"]
    tokens: float | None = None
    low: float | None = None
    high: float | None = None  # None if the band's upper edge stays above the target
    summary: str


def forecast(tokens: ArrayLike, rmse: ArrayLike, at: ArrayLike) -> Forecast:
    """Forecast the error at `at`, beyond the data. `rmse` is [seeds, len(tokens)] or one row, with 3 or more t."""
    return forecast_sample(complete_sample(tokens, rmse), at)


@np.errstate(all="ignore")
def forecast_sample(sample: Sample, at: ArrayLike) -> Forecast:
    try:
        ahead = np.atleast_1d(np.asarray(at, np.float64))
    except (TypeError, ValueError):
        raise InputError(f"must be numbers, got {quoted(at)}", "at") from None
    if ahead.ndim != 1 or not (np.isfinite(ahead) & (ahead > 0)).all():
        raise InputError("must be positive, finite token counts", "at")
    seeds, points = sample.values.shape
    if points < 3 or not seeds:
        raise InputError(f"a forecast needs results at 3 token counts, and there are {points if seeds else 0}")
    x, target = np.log(sample.tokens / sample.tokens[-1]), np.log(ahead / sample.tokens[-1])
    mean = sample.values.mean(0)
    centre, spread, misfit = ensemble(x, mean, target)

    # The models' disagreement and misfit, and a quarter of the change that they predict, which all of them may share.
    change = (centre - ensemble(x, mean, np.zeros(1))[0]) * (target > 0)
    variance = 1.96**2 * (spread**2 + misfit**2 * (1 + np.abs(target)) ** 2 + (change / 4) ** 2)
    if seeds > 1:
        groups = np.array_split(np.arange(seeds), min(seeds, _JACKKNIFE_GROUPS))
        without = [ensemble(x, np.delete(sample.values, group, 0).mean(0), target)[0] for group in groups]
        variance += quantile(len(groups)) ** 2 * (len(groups) - 1) * np.var(without, axis=0)
    return Forecast(ahead, *np.exp([centre, centre - np.sqrt(variance), centre + np.sqrt(variance)]))


def tokens_needed(sample: Sample, rmse: float, unit: str = "") -> TokensNeeded:
    """Forecast the token count at which the curve reaches `rmse`, which is in `unit`."""
    if not 0 < rmse < math.inf:
        raise InputError("must be positive and finite", "rmse")
    mean, largest = sample.values.mean(0) if sample.values.size else np.ones(0), sample.tokens[-1:]
    if (mean <= rmse).any():
        first = float(sample.tokens[(mean <= rmse).argmax()])
        return TokensNeeded(
            rmse=rmse, outcome="reached", tokens=first, summary=f"Already reached at t = {first:,.10g}."
        )
    band = forecast_sample(sample, largest * np.geomspace(1, HORIZON, 1200) if len(largest) else 1)
    fit, law = fit_sample(sample)
    if (
        law
        and fit.floor
        and fit.alpha_low
        and fit.alpha_high
        and rmse < law.floor([fit.alpha_low, fit.alpha_high]).min()
    ):
        floor = f"{fit.floor:.4g} {unit}".rstrip()
        return TokensNeeded(rmse=rmse, outcome="never", summary=f"Never: it is below the floor of {floor}.")
    low, value, high = (
        float(band.at[(edge <= rmse).argmax()]) if (edge <= rmse).any() else None
        for edge in (band.low, band.value, band.high)
    )
    if value is None or low is None:
        summary = f"Not within {HORIZON:,} times the largest t, although the data do not prove a floor above it."
        return TokensNeeded(rmse=rmse, outcome="unknown", low=low, summary=summary)
    summary = f"About {value:.2g} tokens (at least {low:.2g}, " + (
        f"at most {high:.2g})." if high else "with no upper bound)."
    )
    return TokensNeeded(rmse=rmse, outcome="forecast", tokens=value, low=low, high=high, summary=summary)


def ensemble(
    x: Floats, y: Floats, target: Floats, tails: tuple[float, ...] = TAILS, fades: tuple[float, ...] = FADES
) -> tuple[Floats, Floats, float]:
    """Return ln y at `target`, the models' s.d. there, and their RMS residual. x is ln t, and 0 at the end."""
    both, predictions, shares, misfits = np.concatenate([x, target]), [], [], []
    for tail in tails:
        weights = np.exp(tail * x) + 1e-9
        weights /= weights.sum()
        fits = np.array([_floored(x, y, weights, both), *(_fading(x, y, weights, both, fade) for fade in fades)])
        misfit = (fits[:, : len(x)] - np.log(y)) ** 2 @ weights + 1e-12
        predictions.append(fits[:, len(x) :])
        shares.append(misfit**-0.5 / (misfit**-0.5).sum() / len(tails))
        misfits.append(misfit)
    members, share = np.concatenate(predictions), np.concatenate(shares)
    centre = share @ members
    return centre, np.sqrt(share @ (members - centre) ** 2), math.sqrt(share @ np.concatenate(misfits))


def _floored(x: Floats, y: Floats, weights: Floats, at: Floats) -> Floats:
    """Fit ln(E + A·t^(−α)) with E and A at least 0, by relative least squares."""
    weights = weights / y**2 / (weights / y**2).sum()
    decay = np.exp(-_ALPHAS * x)
    centred = decay - (decay @ weights)[:, None]
    scale = np.maximum(centred * y @ weights / (centred**2 @ weights), 0)
    floor = y @ weights - scale * (decay @ weights)
    scale, floor = np.where(floor < 0, decay * y @ weights / (decay**2 @ weights), scale), np.maximum(floor, 0)
    best = np.nanargmin((floor[:, None] + scale[:, None] * decay - y) ** 2 @ weights)
    return np.asarray(np.log(floor[best] + scale[best] * np.exp(-_ALPHAS[best] * at)))


def _fading(x: Floats, y: Floats, weights: Floats, at: Floats, fade: float) -> Floats:
    """Fit ln y = a + b·t^(−fade)."""
    decay, log_y = np.exp(-fade * x), np.log(y)
    centred = decay - decay @ weights
    return np.asarray(
        log_y @ weights + (centred * log_y @ weights) / (centred**2 @ weights) * (np.exp(-fade * at) - decay @ weights)
    )
