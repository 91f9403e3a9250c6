"""The stopping rule of `precision`: when do the seeds so far pin every exponent down?

Stopping at the first narrow interval favours runs whose spread is low by luck, and such intervals cover too rarely.
So the width must hold at two seed counts in a row, and the interval is then reported no narrower than was asked for.
"""

from collections.abc import Sequence

import numpy as np

from hyt_core.analysis.stats.sample import Sample, mean_interval


def seeds_to_add(curves: Sequence[Sample], newest_seed: int, half_width: float) -> int:
    """Return the fewest further seeds after which the rule could stop; 0 means stop now.

    A curve that has no interval, as when its runs diverge, does not hold the others up.
    """
    if any((half_width_of(curve) or 0) > half_width for curve in curves):
        return 2
    return int(any((half_width_of(curve, without=newest_seed) or 0) > half_width for curve in curves))


def half_width_of(curve: Sample, without: int | None = None) -> float | None:
    """Return the half-width of the exponent's Student interval, if it has one. One seed may be left out."""
    kept = np.array([seed != without for seed in curve.seeds], bool)
    if len(curve.tokens) < 2 or kept.sum() < 2:
        return None
    mean, low, _ = mean_interval(curve.slopes()[kept])
    return None if low is None else mean - low
