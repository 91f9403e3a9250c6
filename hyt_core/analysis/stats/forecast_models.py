"""The small models that a forecast averages in ln y. Throughout, x is ln t, and 0 at the last measured point.

- Nine level off: a power law with a floor, and two whose log-log slope fades, each fitted with weights t, t² and t³.
- Three do not, as a fine-tuning curve has yet to: Lin et al.'s rectified law, twice, and a straight line.
"""

import math

import numpy as np

from hyt_core.analysis.stats.sample import Floats

TAILS = (1.0, 2.0, 3.0)  # powers of t in the weights
FADES = (0.2, 0.5)  # the slope shrinks as t to minus these powers

_ALPHAS = np.geomspace(0.002, 3, 400)[:, None]
_SHARPNESS = np.array([0.3, 0.5, 0.75, 1.0])[:, None]  # β of the rectified law
_KNEES = 25  # places that are tried for its bend


def _levelling(x: Floats, y: Floats, target: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the models' ln y at `target`, their shares, and their mean squared residuals.

    Each weighting has an equal share, within which a model counts as 1 over its RMS residual.
    """
    both = np.concatenate([x, target])
    predictions = []
    shares = []
    misfits = []
    for tail in TAILS:
        weights = _weights(x, tail)
        fits = np.array([_floored(x, y, weights, both), *(_fading(x, y, weights, both, fade) for fade in FADES)])
        misfit = (fits[:, : len(x)] - np.log(y)) ** 2 @ weights + 1e-12
        predictions.append(fits[:, len(x) :])
        shares.append(misfit**-0.5 / (misfit**-0.5).sum() / len(TAILS))
        misfits.append(misfit)
    return np.concatenate(predictions), np.concatenate(shares), np.concatenate(misfits)


def steepening_models(x: Floats, y: Floats, target: Floats) -> Floats:
    """Return ln y at `target` by each of the three models that do not level off. They have equal shares."""
    rectified = [_rectified(x, y, _weights(x, tail), target) for tail in (1, 2)]
    return np.array([*rectified, np.polyval(_line(x, y, 3), target)])


def ensemble(x: Floats, y: Floats, target: Floats, steepening: float = 0) -> tuple[Floats, Floats, float]:
    """Return ln y at `target`, the models' s.d. there, and their RMS residual. `steepening` is that kind's share."""
    members, shares, misfits = _levelling(x, y, target)
    misfit = math.sqrt(shares @ misfits)
    if steepening:
        others = steepening_models(x, y, target)
        members = np.concatenate([members, others])
        shares = np.concatenate([(1 - steepening) * shares, np.full(len(others), steepening / len(others))])
    centre = shares @ members
    return centre, np.sqrt(shares @ (members - centre) ** 2), misfit


def last_slope(x: Floats, y: Floats) -> float:
    return float(-_line(x, y, 2)[0])


def _weights(x: Floats, tail: float) -> Floats:
    weights = np.exp(tail * x) + 1e-9
    return np.asarray(weights / weights.sum())


def _line(x: Floats, y: Floats, tail: float) -> Floats:
    return np.polyfit(x, np.log(y), 1, w=np.sqrt(_weights(x, tail)))


def _rectified(x: Floats, y: Floats, weights: Floats, at: Floats) -> Floats:
    """Fit ln y = a − g·ln(D^β + t^β): flat below t = D, and a power law above. D lies within the measured range."""
    knees = np.linspace(x[0], 0, _KNEES)[:, None, None]
    shapes, ahead = (np.logaddexp(0, _SHARPNESS * (z - knees)).reshape(-1, len(z)) for z in (x, at))
    means = shapes @ weights
    centred = shapes - means[:, None]
    log_y = np.log(y) - np.log(y) @ weights
    slopes = centred * log_y @ weights / (centred**2 @ weights)
    best = np.argmin((slopes[:, None] * centred - log_y) ** 2 @ weights)
    return np.asarray(np.log(y) @ weights + slopes[best] * (ahead[best] - means[best]))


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
