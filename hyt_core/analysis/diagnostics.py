"""Warn of signs that a sweep's curves do not measure what its author hoped."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hyt_core.analysis.costs import unequal_costs
from hyt_core.analysis.curves import Point, Selection, Series
from hyt_core.analysis.stats.sample import mean_interval
from hyt_core.analysis.sweep_metrics import maximized, names_its_scores, score_names
from hyt_core.analysis.tuning import blind_choices, range_warnings
from hyt_core.settings.errors import quoted, suggest
from hyt_core.settings.variant import Variant
from hyt_core.tasks.metrics import Metric

CLEAR_GAIN = 0.03  # share of the baseline
_SWITCHED_OFF = 0.05  # share of a sideways update that survives


def curve_warnings(
    series: Sequence[Series], trials: pd.DataFrame, variants: Sequence[Variant], selection: Selection
) -> list[str]:
    """Return the warnings for a sweep, given the series of its default metric in the selected range of t."""
    found: list[str | None] = list(trials.note.dropna().unique())
    radii = trials[trials.selected].groupby(["variant", "curvature"]).radius.mean().to_dict()
    places = ((number, variant) for number, variant in enumerate(variants) for _ in variant.curvatures)
    for one, (number, variant) in zip(series, places, strict=True):
        found.append(_against_baseline(one, max(filter(selection.in_range, variant.token_counts), default=0)))
        if names_its_scores(variant):
            found.append(_about_an_own_score(one))
        found.append(_branches_switched_off(one, radii.get((number, one.curvature), 0)))
    found += [_unequal_scales(series), unequal_costs(series)]
    found += [*_never_returned(trials, variants), *blind_choices(trials, variants)]
    return [warning for warning in found if warning] + range_warnings(trials, variants, selection)


def gain_over_baseline(metric: Metric, point: Point) -> float | None:
    """Return the share of the baseline's error that a model has removed."""
    if point.mean is None or not metric.flipped(point.baseline):
        return None
    return float(1 - metric.flipped(point.mean) / metric.flipped(point.baseline))


def better_by(metric: Metric, gain: float) -> str:
    return f"{gain:.1%} {'less error' if metric.rises else 'better'} than"


def _against_baseline(one: Series, largest_tokens: int) -> str | None:
    metric = one.metric
    last = one.curve.points[-1] if one.curve.points else None
    gain = gain_over_baseline(metric, last) if last else None
    if last is None or last.tokens != largest_tokens or gain is None:
        return None
    score, baseline = (metric.with_unit(f"{number:.4g}") for number in (last.mean, last.baseline))
    if gain <= 0:
        return (
            f"{one.label}: at the largest t the {metric.noun} ({score}) is no better than {metric.baseline} "
            f"({baseline}), so the exponent does not describe learning."
        )
    if clearly_beats_baseline(one):
        return None
    doubt = "" if gain < CLEAR_GAIN else ", which is within the noise between seeds"
    return (
        f"{one.label}: the {metric.noun} never clearly beats its baseline. At the largest t it is {score}, "
        f"{better_by(metric, gain)} {metric.baseline} ({baseline}){doubt}. So the exponent says little about learning."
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


def is_barely_learned(one: Series) -> bool:
    """Tell whether a curve has a baseline, and never clearly beats it."""
    has_a_baseline = one.baselines is not None and np.isfinite(one.baselines + one.values).any()
    return bool(has_a_baseline) and not clearly_beats_baseline(one)


def _about_an_own_score(one: Series) -> str | None:
    """Warn if a function lacks the sweep's metric, or if what is taken for an error looks like a score."""
    metric, fit = one.metric, one.curve.fit
    whose = "" if one.label == metric.name else f"{one.label}: "
    if one.is_blank:
        return f"{whose}the function does not return {metric.name}, the default metric, so its curve is empty there."
    if metric.rises:
        return None
    if (one.values < 0).any():
        return f"{whose}{metric.name} is below 0, which no error is. Return an error, or a score that rises towards 1."
    if (fit.exponent or 0) < 0 and (fit.exponent_high is None or fit.exponent_high < 0):
        return (
            f"{whose}{metric.name} rises with data, and is taken for an error, which should fall. If higher is better, "
            'name it so, as in {"test_accuracy": 0.9}, or list its name in model.maximize.'
        )
    return None


def _unequal_scales(series: Sequence[Series]) -> str | None:
    """Warn if a score that rises looks like a share in one curve, and like a percentage in another."""
    metric = series[0].metric
    measured = [one for one in series if metric.rises and np.isfinite(one.values).any()]
    passes_one = {bool(np.nanmax(metric.flipped(one.values)) > 1 + 1e-6): one.label for one in measured}
    if len(passes_one) < 2:
        return None
    return (
        f"{metric.name} is on two scales, it seems: {passes_one[True]} passes 1, and {passes_one[False]} does not. If "
        "one is a percentage, their fits and comparisons are wrong. Return shares."
    )


def _never_returned(trials: pd.DataFrame, variants: Sequence[Variant]) -> list[str]:
    columns = score_names(trials)
    returned = {*columns, *(column.partition("_")[2] for column in columns)}
    unknown = [name for name in maximized(variants) if columns and name not in returned]
    return [
        f"The function does not return {quoted(name)} of model.maximize; {suggest(name, sorted(returned))}"
        for name in unknown
    ]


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
