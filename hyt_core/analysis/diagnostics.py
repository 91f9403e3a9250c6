"""Warn of signs that a sweep's curves do not measure what its author hoped."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hyt_core.analysis.curves import Series
from hyt_core.analysis.stats.sample import mean_interval
from hyt_core.analysis.tuning import range_warnings
from hyt_core.settings.variant import Variant

CLEAR_GAIN = 0.03  # share of the baseline
_SWITCHED_OFF = 0.05  # share of a sideways update that survives


def curve_warnings(series: Sequence[Series], trials: pd.DataFrame, variants: Sequence[Variant]) -> list[str]:
    """Return the warnings for a sweep, given the series of its default metric."""
    found: list[str | None] = list(trials.note.dropna().unique())
    radii = trials[trials.selected].groupby(["variant", "curvature"]).radius.mean().to_dict()
    places = ((number, variant) for number, variant in enumerate(variants) for _ in variant.curvatures)
    for one, (number, variant) in zip(series, places, strict=True):
        found.append(_against_baseline(one, variant.token_counts[-1]))
        found.append(_branches_switched_off(one, radii.get((number, one.curvature), 0)))
    return [warning for warning in found if warning] + range_warnings(trials, variants)


def _against_baseline(one: Series, largest_tokens: int) -> str | None:
    metric = one.metric
    last = one.curve.points[-1] if one.curve.points else None
    if last is None or last.tokens != largest_tokens or last.mean is None or not last.baseline:
        return None
    score, baseline = (metric.with_unit(f"{number:.4g}") for number in (last.mean, last.baseline))
    if last.mean >= last.baseline:
        return (
            f"{one.label}: at the largest t the {metric.noun} ({score}) is no better than {metric.baseline} "
            f"({baseline}), so the exponent does not describe learning."
        )
    if clearly_beats_baseline(one):
        return None
    gain = 1 - last.mean / last.baseline
    doubt = "" if gain < CLEAR_GAIN else ", which is within the noise between seeds"
    return (
        f"{one.label}: the {metric.noun} never clearly beats its baseline. At the largest t it is {score}, "
        f"{gain:.1%} better than {metric.baseline} ({baseline}){doubt}. So the exponent says little about learning."
    )


def clearly_beats_baseline(one: Series) -> bool:
    """Tell whether at some t the gain is at least 3% of the baseline, with an interval above 0 if there are seeds."""
    if one.baselines is None:
        return False
    for values, baselines in zip(one.values.T, one.baselines.T, strict=True):
        present = np.isfinite(values + baselines)
        if present.any():
            gain, low, _ = mean_interval((baselines - values)[present])
            if gain >= CLEAR_GAIN * baselines[present].mean() and (low is None or low > 0):
                return True
    return False


def _branches_switched_off(one: Series, radius: float) -> str | None:
    if not radius > 0.5:
        return None
    surviving = 2 * radius / math.sinh(min(2 * radius, 700))
    if surviving >= _SWITCHED_OFF:
        return None
    return (
        f"{one.label}: the radius √c·|x| is {radius:.3g}, which scales sideways updates by {surviving:.1g} and "
        "all but switches the residual branches off. Lower c or model.init_scale to test the geometry itself."
    )
