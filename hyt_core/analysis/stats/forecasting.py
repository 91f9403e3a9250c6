"""Forecast the error at a larger t.

A forecast wants the tail of a curve where an estimate of α wants all of it, so this is not the fit of `fit_decay`. It
is an average in ln y over nine small models: a power law with a floor, and two whose log-log slope fades at a fixed
rate, each fitted with weights t, t² and t³. Models that fit the tail better count for more.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from hyt_core.analysis.stats.sample import NO_CONTEXT, Context, Floats, Sample, complete_sample, quantile
from hyt_core.analysis.stats.shape import blown_up, clearly_higher, steepening
from hyt_core.analysis.stats.verdicts import describe_blow_up
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

TAILS = (1.0, 2.0, 3.0)  # powers of t in the weights
FADES = (0.2, 0.5)  # the slope shrinks as t to minus these powers
FEWEST_ALONE = 5  # token counts from which one run's noise can be estimated

_ALPHAS = np.geomspace(0.002, 3, 400)[:, None]
_JACKKNIFE_GROUPS = 10
_PERTURBATIONS = 12


@dataclass(frozen=True)
class Forecast:
    """Arrays over `at`. The 95% band is for the mean over seeds, and allows for the models being wrong.

    It is NaN where the noise cannot be estimated. `warnings` then says so, as it does of a curve that is hard to trust.
    """

    at: Floats
    value: Floats
    low: Floats
    high: Floats
    warnings: list[str] = field(default_factory=list)


def forecast(tokens: ArrayLike, rmse: ArrayLike, at: ArrayLike) -> Forecast:
    """Forecast the error at `at`, beyond the data. `rmse` is [seeds, len(tokens)] or one row, with 3 or more t."""
    return forecast_sample(complete_sample(tokens, rmse), at)


@np.errstate(all="ignore")
def forecast_sample(sample: Sample, at: ArrayLike, context: Context = NO_CONTEXT) -> Forecast:
    ahead, (sample, warnings) = _checked(at), without_blow_ups(sample)
    seeds, points = sample.values.shape
    if points < 3 or not seeds:
        raise InputError(f"a forecast needs results at 3 {sample.unit.sizes}, and there are {points if seeds else 0}")
    x, target = np.log(sample.tokens / sample.tokens[-1]), np.log(ahead / sample.tokens[-1])
    mean = sample.values.mean(0)
    centre, spread, misfit = ensemble(x, mean, target)

    # The models' disagreement and misfit, and a quarter of the change that they predict, which all of them may share.
    change = np.where(target > 0, centre - ensemble(x, mean, np.zeros(1))[0], 0)
    of_models = 1.96**2 * (spread**2 + misfit**2 * (1 + np.abs(target)) ** 2 + (change / 4) ** 2)
    half_width = np.sqrt(of_models + _noise_half_width(sample, x, target) ** 2)
    low, high = centre - half_width, centre + half_width

    if np.isnan(half_width).all():
        warnings.append(f"There is no band: it takes two seeds that differ, or {FEWEST_ALONE} {sample.unit.sizes}.")
    parabola = steepening(sample)
    if parabola is not None:
        low = np.where(target > 0, np.minimum(low, np.polyval(parabola, target) - half_width), low)
        side = "low" if context.score else "high"
        warnings.append(
            f"The curve is still steepening, and the forecast assumes that it levels off: it may be too {side}."
        )
    lowest = int(mean.argmin())
    if clearly_higher(sample, points - 1, lowest):
        warnings.append(
            f"The {context.noun} rises after t = {sample.unit.of(sample.tokens[lowest])}, so do not rely on this."
        )
    floor = min(context.lowest, mean.min())  # a finite test set may score a little under its noise
    value, low, high = np.exp([centre, low, high]).clip(floor, context.highest)
    return Forecast(ahead, value, low, high, warnings)


def without_blow_ups(sample: Sample) -> tuple[Sample, list[str]]:
    """Put the other seeds' median in place of a run that blew up, or with one seed drop it. Also returns a warning."""
    if not sample.values.size or not blown_up(sample).any():
        return sample, []
    blown = blown_up(sample)
    kept = np.asarray(~blown.all(0))
    rest = np.where(blown, np.nan, sample.values)[:, kept]
    values = np.where(np.isnan(rest), np.nanmedian(rest, axis=0), rest)
    repaired = replace(sample, tokens=sample.tokens[kept], values=values)
    return repaired, [f"{describe_blow_up(sample)} The forecast leaves such runs out."]


def _checked(at: ArrayLike) -> Floats:
    try:
        ahead = np.atleast_1d(np.asarray(at, np.float64))
    except (TypeError, ValueError):
        raise InputError(f"must be numbers, got {quoted(at)}", "at") from None
    if ahead.ndim != 1 or not (np.isfinite(ahead) & (ahead > 0)).all():
        raise InputError("must be positive, finite amounts of data", "at")
    return ahead


def _noise_half_width(sample: Sample, x: Floats, target: Floats) -> Floats:
    """Return the 95% half-width in ln y that noise causes: by the jackknife over seeds, or from one run's scatter."""
    seeds, points = sample.values.shape
    if np.ptp(sample.values, axis=0).any():
        groups = np.array_split(np.arange(seeds), min(seeds, _JACKKNIFE_GROUPS))
        without = [ensemble(x, np.delete(sample.values, group, 0).mean(0), target)[0] for group in groups]
        return np.asarray(quantile(len(groups)) * np.sqrt((len(groups) - 1) * np.var(without, axis=0)))
    if points < FEWEST_ALONE:
        return np.full(len(target), np.nan)
    y = sample.values[0]
    draws = np.random.RandomState(0).standard_normal((_PERTURBATIONS // 2, points))
    draws *= scatter(x, np.log(y)) / np.sqrt(np.mean(draws**2, axis=0))
    perturbed = [ensemble(x, y * np.exp(draw), target)[0] for draw in (*draws, *-draws)]
    return np.asarray(quantile(points - 2) * np.std(perturbed, axis=0))


def scatter(x: Floats, log_y: Floats) -> float:
    """Estimate one run's noise from third differences, which a smooth curve's slope and bend do not reach."""
    windows = np.lib.stride_tricks.sliding_window_view(np.stack([x, log_y]), 4, axis=1)  # [2, T − 3, 4]
    weights = 1 / (windows[0][:, :, None] - windows[0][:, None, :] + np.eye(4)).prod(2)
    return float(np.sqrt(np.mean((weights * windows[1]).sum(1) ** 2 / (weights**2).sum(1))))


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
