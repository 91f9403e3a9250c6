"""Estimates of a difference between paired runs, and Holm's adjustment for making many."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from hyt_core.analysis.stats.sample import Floats, quantile

_JACKKNIFE_GROUPS = 20
_ROUNDING = 1e-12  # relative


@dataclass(kw_only=True)
class Difference:
    """This curve minus its reference. The 95% interval is for this difference alone."""

    estimate: float
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None  # by Holm's method, over all the comparisons of this quantity

    @property
    def sign(self) -> int:
        """1 or −1 if the difference is significant once the number of comparisons is allowed for, and else 0."""
        return int(np.sign(self.estimate)) if self.p_adjusted is not None and self.p_adjusted < 0.05 else 0


def paired(gaps: Floats, scale: float = 1.0) -> Difference:
    """Apply Student's test to each seed's difference. `scale` is the size of what was subtracted."""
    error = float(gaps.std(ddof=1)) / math.sqrt(len(gaps)) if len(gaps) > 1 else 0
    return _difference(float(gaps.mean()), error, len(gaps), scale)


def jackknife(statistic: Callable[[Any], Floats], seeds: int) -> list[Difference]:
    """Estimate each entry of `statistic(seeds to leave out)`, with an interval from leaving out each seed in turn."""
    estimates, groups = statistic([]), np.array_split(np.arange(seeds), min(seeds, _JACKKNIFE_GROUPS))
    variances = np.var([statistic(group) for group in groups], axis=0) if seeds > 1 else np.zeros(len(estimates))
    errors = np.sqrt((len(groups) - 1) * variances)
    return [_difference(*pair, len(groups)) for pair in zip(estimates.tolist(), errors.tolist(), strict=True)]


def adjust(differences: Sequence[Difference | None]) -> None:
    """Fill in `p_adjusted` by Holm's method."""
    tested = sorted(((d.p_value, d) for d in differences if d and d.p_value is not None), key=lambda pair: pair[0])
    running = 0.0
    for rank, (p_value, difference) in enumerate(tested):
        difference.p_adjusted = running = min(max(running, (len(tested) - rank) * p_value), 1.0)


def _difference(estimate: float, error: float, count: int, scale: float = 1.0) -> Difference:
    if not error > _ROUNDING * scale:  # the seeds do not differ
        return Difference(estimate=estimate)
    half, p_value = quantile(count) * error, float(2 * special.stdtr(count - 1, -abs(estimate) / error))
    return Difference(estimate=estimate, low=estimate - half, high=estimate + half, p_value=p_value)
