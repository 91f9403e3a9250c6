"""E + A·t^(−α) by variable projection, with an interval for α by inverting a score test.

For a fixed a the model is linear, m ≈ c + b·g(a) with g(a) = (1 − e^(−ax))/a and x = ln(t/t₁), so α needs only a
one-dimensional search and no starting values. The basis stays regular through a = 0.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from hyt_core.analysis.stats.sample import Floats, in_pieces, quantile

LOWEST, HIGHEST = -1.0, 3.0
_SCAN = np.linspace(LOWEST, HIGHEST, 401)
_AT_THE_END = 1e-3
_SIGNIFICANCE, _OF_THE_FALL, _OF_THE_LEVEL = 0.05, 0.01, 0.005


def basis(a: ArrayLike, x: Floats) -> tuple[Floats, Floats]:
    """g and dg/da, shaped [..., len(x)]."""
    a = np.asarray(a, np.float64)[..., None]
    tiny = np.abs(a) < 1e-6
    safe = np.where(tiny, 1.0, a)
    g = -np.expm1(-safe * x) / safe
    return np.where(tiny, x, g), np.where(tiny, -(x**2) / 2, (x * np.exp(-safe * x) - g) / safe)


class PowerLaw:
    """The fit to the mean over seeds, with weights 1/mean². `values` is [seeds, len(x)]."""

    def __init__(self, x: Floats, values: Floats) -> None:
        self._x, self._values, self._mean = x, values, values.mean(0)
        self._weights = self._mean**-2 / (self._mean**-2).sum()
        best = int(np.concatenate([self._misfit(piece) for piece in in_pieces(_SCAN, len(x))]).argmin())
        bounds = _SCAN[max(best - 1, 0)], _SCAN[min(best + 1, len(_SCAN) - 1)]
        self.alpha = float(optimize.minimize_scalar(self._misfit, bounds=bounds, options={"xatol": 1e-9}).x)

    @property
    def alpha_is_at_an_end(self) -> bool:
        """Whether the best α lies at or beyond an end of the scan, and so is no estimate."""
        return not LOWEST + _AT_THE_END <= self.alpha <= HIGHEST - _AT_THE_END

    def predict(self, x: Floats) -> Floats:
        level, slope = self._coefficients(self.alpha)
        return np.asarray(level + slope * basis(self.alpha, x)[0])

    def floor(self, a: ArrayLike) -> Floats:
        level, slope = self._coefficients(a)
        return np.asarray(level + slope / np.asarray(a))

    def floor_interval(self, alphas: Floats) -> tuple[float, float]:
        """The hull, over `alphas`, of Student's interval for the floor at that α. It errs on the wide side."""
        g = basis(alphas, self._x)[0]  # [alphas, T]
        slopes = (self._centred(g) * self._weights) @ self._values.T / (self._centred(g) ** 2 @ self._weights)[:, None]
        floors = self._values @ self._weights + slopes * (1 / alphas - g @ self._weights)[:, None]  # [alphas, seeds]
        seeds = len(self._values)
        half = quantile(seeds) * floors.std(1, ddof=1) / math.sqrt(seeds)
        return float((floors.mean(1) - half).min()), float((floors.mean(1) + half).max())

    def misses(self) -> bool:
        """Whether the law misses the means by more than noise, and by enough to matter beside their fall or level."""
        p_value, residual = self.lack_of_fit()
        fall = float(np.ptp(np.log(self._mean)))
        return p_value < _SIGNIFICANCE and residual > min(_OF_THE_FALL * fall, _OF_THE_LEVEL)

    def interval(self) -> tuple[float, float]:
        """The hull of every a that the score test accepts; a side that reaches the end of the scan is infinite."""
        edges = np.concatenate([self._edges(piece) for piece in in_pieces(_SCAN, len(self._x))], axis=1)
        found = [self.alpha]
        for side, edge in enumerate(edges):
            for i in np.flatnonzero(np.sign(edge[:-1]) * np.sign(edge[1:]) <= 0):
                try:
                    found.append(
                        optimize.brentq(lambda a, side=side: self._edges(a)[side], *_SCAN[i : i + 2], xtol=1e-9)
                    )
                except ValueError:  # the sign change was within rounding
                    found.append(_SCAN[i])
        accepted = (edges[0] <= 0) & (edges[1] >= 0)
        return (
            -math.inf if accepted[0] or self.alpha < LOWEST + _AT_THE_END else float(min(found)),
            math.inf if accepted[-1] or self.alpha > HIGHEST - _AT_THE_END else float(max(found)),
        )

    def lack_of_fit(self) -> tuple[float, float]:
        """The p-value of the mean residual against the spread between seeds, and the RMS relative residual."""
        (seeds, points), root = self._values.shape, 1 / self._mean
        design = np.stack([np.ones(points), *basis(self.alpha, self._x)], axis=1) * root[:, None]
        span = np.linalg.qr(design)[0]
        residuals = self._values * root - (self._values * root) @ span @ span.T
        mean, spread, n = residuals.mean(0), residuals - residuals.mean(0), seeds - 1
        gram = spread.T @ spread if points < seeds else spread @ spread.T
        size = math.sqrt(np.mean((self.predict(self._x) / self._mean - 1) ** 2))
        trace = float(np.trace(gram))
        if not trace > 1e-28:
            return 0.0, size
        rank = trace**2 / (gram**2).sum()
        freedom = np.clip((seeds * rank - 2) / max(n - rank, 1e-9), 1, points - 3)
        return float(special.fdtrc(freedom, freedom * n, seeds * (mean @ mean) / (trace / n))), size

    def _centred(self, y: Floats) -> Floats:
        return np.asarray(y - (y @ self._weights)[..., None])

    def _residual(self, y: Floats, g: Floats) -> Floats:
        """Of the weighted regression of y on [1, g]."""
        y, g = self._centred(y), self._centred(g)
        return np.asarray(y - g * (((y * g) @ self._weights) / ((g * g) @ self._weights))[..., None])

    def _coefficients(self, a: ArrayLike) -> tuple[Floats, Floats]:
        g = basis(a, self._x)[0]
        slope = (self._centred(g) * self._mean) @ self._weights / (self._centred(g) ** 2 @ self._weights)
        return self._mean @ self._weights - slope * (g @ self._weights), slope

    def _misfit(self, a: ArrayLike) -> Floats:
        return np.asarray(self._residual(self._mean, basis(a, self._x)[0]) ** 2 @ self._weights)

    def _edges(self, a: ArrayLike) -> tuple[Floats, Floats]:
        """The ends of the 95% interval of the mean score. At the true a the direction is orthogonal to the curve,
        whatever E and A are, so seeds' scores are independent with mean zero under any correlation along t."""
        g, derivative = basis(a, self._x)
        scores = (self._residual(derivative, g) * self._weights) @ self._values.T
        seeds = len(self._values)
        mean, half = scores.mean(-1), quantile(seeds) * scores.std(-1, ddof=1) / math.sqrt(seeds)
        return mean - half, mean + half
