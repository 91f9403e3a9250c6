"""95% intervals for any smooth function of a fitted law's parameters, and a test of the law's form."""

import math

import numpy as np
from scipy import special

from hyt_core.analysis.stats.sample import Floats, quantile


class Uncertainty:
    """To first order, a function with gradient g moves by g·J⁺ times the change in each point's ln L.

    With seeds, its variance is the spread of that between them. Without, it is the sandwich estimate HC2 from the
    residuals, with Bell and McCaffrey's degrees of freedom. Neither assumes that the points are equally noisy.
    """

    def __init__(self, jacobian: Floats, residuals: Floats, by_seed: Floats | None) -> None:
        """`by_seed` is each seed's relative deviation from each point's mean, as [seeds, points]."""
        lengths = np.maximum(np.linalg.norm(jacobian, axis=0), 1e-300)
        span, values, directions = np.linalg.svd(jacobian / lengths, full_matrices=False)
        kept = values > 1e-10 * values[0]
        self._span, self._residuals, self._by_seed = span[:, kept], residuals, by_seed
        self._inverse = (directions[kept].T / values[kept] / lengths[:, None]) @ self._span.T  # [parameters, points]
        self._leverage = np.minimum(np.square(self._span).sum(1), 1 - 1e-9)

    def half_width(self, gradient: Floats) -> float:
        influence = gradient @ self._inverse
        if self._by_seed is not None:
            seeds = len(self._by_seed)
            return quantile(seeds) * float((self._by_seed @ influence).std(ddof=1)) / math.sqrt(seeds)
        weights = influence**2 / (1 - self._leverage)
        overlap = self._span.T * weights @ self._span
        squares = weights**2 @ (1 - 2 * self._leverage) + np.square(overlap).sum()
        freedom = (influence @ influence) ** 2 / squares if squares > 0 else 1
        return float(special.stdtrit(max(freedom, 1), 0.975) * np.sqrt(weights @ self._residuals**2))

    def pattern_in_residuals(self, x: Floats, y: Floats) -> float:
        """Return the p-value of an F test for a smooth pattern that the law has missed, such as an interaction."""
        x = x - x.mean()
        y = y - y.mean()
        extra = np.stack([x * y, x**2 * y, x * y**2, x**3, y**3], axis=1)
        extra /= np.linalg.norm(extra, axis=0)
        span, values, _ = np.linalg.svd(extra - self._span @ (self._span.T @ extra), full_matrices=False)
        span = span[:, values > 1e-6][:, : max((len(x) - self._span.shape[1]) // 2, 0)]
        added = span.shape[1]
        left = len(x) - self._span.shape[1] - span.shape[1]
        explained = float(np.square(span.T @ self._residuals).sum())
        rest = max(float(self._residuals @ self._residuals) - explained, 1e-30)
        return float(special.fdtrc(added, left, explained / added / (rest / left))) if added else 1.0
