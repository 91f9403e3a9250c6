"""Forecast the error at a larger t.

A forecast wants the tail of a curve where an estimate of α wants all of it, so this is not the fit of `fit_decay`. It
averages the small models of `forecast_models`. Those that steepen get a share only if the curve has earned it.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from hyt_core.analysis.stats.forecast_models import ensemble, last_slope, steepening_models
from hyt_core.analysis.stats.sample import NO_CONTEXT, Context, Floats, Sample, complete_sample, quantile
from hyt_core.analysis.stats.shape import blown_up, clearly_higher, steepening
from hyt_core.analysis.stats.verdicts import describe_blow_up
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

FEWEST_ALONE = 5  # token counts from which one run's noise can be estimated

_MOST_POINTS = 2000  # a longer curve is averaged in blocks
_BACK_TESTED = 0.15  # of the range of ln t
_CLEAR_BEND = 2, 4  # t statistics of the bend, between which it goes from counting for nothing to counting in full
_ROUGH = 0.003  # slope × noise, at which the steepening models lose half of their share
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
    sample = sample.in_blocks(_MOST_POINTS)
    seeds, points = sample.values.shape
    if points < 3 or not seeds:
        raise InputError(f"a forecast needs results at 3 {sample.unit.sizes}, and there are {points if seeds else 0}")
    x, target = np.log(sample.tokens / sample.tokens[-1]), np.log(ahead / sample.tokens[-1])
    mean = sample.values.mean(0)
    share = steepening_share(x, mean)
    centre, spread, misfit = ensemble(x, mean, target, share)

    # The models' disagreement and misfit, and a quarter of the change that they predict, which all of them may share.
    change = np.where(target > 0, centre - ensemble(x, mean, np.zeros(1), share)[0], 0)
    of_models = 1.96**2 * (spread**2 + misfit**2 * (1 + np.abs(target)) ** 2 + (change / 4) ** 2)
    half_width = np.sqrt(of_models + _noise_half_width(sample, x, target, share) ** 2)
    low, high = centre - half_width, centre + half_width

    if np.isnan(half_width).all():
        warnings.append(f"There is no band: it takes two seeds that differ, or {FEWEST_ALONE} {sample.unit.sizes}.")
    parabola = steepening(sample)
    if parabola is not None:
        low = np.where(target > 0, np.minimum(low, np.polyval(parabola, target) - half_width), low)
        side = "low" if context.score else "high"
        doubt = f"assumes that it levels off: it may be too {side}"
        if share > 0.5:
            doubt = "carries that on. It will level off at some point, which these data cannot show"
        warnings.append(f"The curve is still steepening, and the forecast {doubt}.")
    lowest = int(mean.argmin())
    if clearly_higher(sample, points - 1, lowest):
        warnings.append(
            f"The {context.noun} rises after t = {sample.unit.of(sample.tokens[lowest])}, so do not rely on this."
        )
    floor = min(context.lowest, mean.min())  # a finite test set may score a little under its noise
    value, low, high = np.exp([centre, low, high]).clip(floor, context.highest)
    return Forecast(ahead, value, low, high, warnings)


def steepening_share(x: Floats, y: Floats) -> float:
    """Return the share of the models that do not level off. It is high if three things hold.

    The curve clearly bends downwards; those models forecast its own last points better, by more than its noise; and
    it is not both steep and noisy, like a classifier that has just left chance and will soon meet its floor.
    """
    if len(x) < FEWEST_ALONE:
        return 0.0
    least, most = _CLEAR_BEND
    bend = float(np.clip((_downward_bend(x, np.log(y)) - least) / (most - least), 0, 1))
    if not bend > 0:
        return 0.0
    noise = scatter(x, np.log(y))
    known = max(int((x <= _BACK_TESTED * x[0]).sum()), 3)
    before = x[:known] - x[known - 1], y[:known], x[known:] - x[known - 1]
    levelling_error = np.mean((ensemble(*before)[0] - np.log(y[known:])) ** 2)
    steepening_error = np.mean((steepening_models(*before).mean(0) - np.log(y[known:])) ** 2) + (3 * noise) ** 2
    back_test = levelling_error**2 / (levelling_error**2 + steepening_error**2 + 1e-40)
    return float(bend * back_test / (1 + (last_slope(x, y) * noise / _ROUGH) ** 2))


def _downward_bend(x: Floats, log_y: Floats) -> float:
    """Return the t statistic for minus the leading coefficient of a parabola through the whole curve."""
    design = np.vander(x, 3)
    parabola = np.linalg.lstsq(design, log_y)[0]
    variance = np.square(design @ parabola - log_y).sum() / (len(x) - 3) + 1e-18
    return float(-parabola[0] / np.sqrt(variance * np.linalg.pinv(design.T @ design)[0, 0]))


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


def _noise_half_width(sample: Sample, x: Floats, target: Floats, share: float) -> Floats:
    """Return the 95% half-width in ln y that noise causes: by the jackknife over seeds, or from one run's scatter."""
    seeds, points = sample.values.shape
    if np.ptp(sample.values, axis=0).any():
        groups = np.array_split(np.arange(seeds), min(seeds, _JACKKNIFE_GROUPS))
        without = [ensemble(x, np.delete(sample.values, group, 0).mean(0), target, share)[0] for group in groups]
        return np.asarray(quantile(len(groups)) * np.sqrt((len(groups) - 1) * np.var(without, axis=0)))
    if points < FEWEST_ALONE:
        return np.full(len(target), np.nan)
    y = sample.values[0]
    draws = np.random.RandomState(0).standard_normal((_PERTURBATIONS // 2, points))
    draws *= scatter(x, np.log(y)) / np.sqrt(np.mean(draws**2, axis=0))
    perturbed = [ensemble(x, y * np.exp(draw), target, share)[0] for draw in (*draws, *-draws)]
    return np.asarray(quantile(points - 2) * np.std(perturbed, axis=0))


def scatter(x: Floats, log_y: Floats) -> float:
    """Estimate one run's noise from third differences, which a smooth curve's slope and bend do not reach."""
    windows = np.lib.stride_tricks.sliding_window_view(np.stack([x, log_y]), 4, axis=1)  # [2, T − 3, 4]
    weights = 1 / (windows[0][:, :, None] - windows[0][:, None, :] + np.eye(4)).prod(2)
    return float(np.sqrt(np.mean((weights * windows[1]).sum(1) ** 2 / (weights**2).sum(1))))
