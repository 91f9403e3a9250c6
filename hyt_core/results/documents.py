"""Build the documents that the REST API and `--json` both return."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from hyt_core.analysis.comparisons import UNTUNED, Comparison, compare, left_out
from hyt_core.analysis.costs import Cost, costs
from hyt_core.analysis.curves import Curve, CurveFit, Reference, Series, finite, reference_lines, reference_note
from hyt_core.analysis.formatting import listed
from hyt_core.analysis.laws.documents import LawReport
from hyt_core.analysis.laws.widths import WidthTrend, width_trends
from hyt_core.analysis.stats.forecasting import forecast_sample
from hyt_core.analysis.stats.sample import complete_sample, on_a_log_scale
from hyt_core.analysis.stats.tokens_needed import TokensNeeded, tokens_needed
from hyt_core.analysis.tuning import Choice
from hyt_core.models.registry import model_kind
from hyt_core.results.answer import answer
from hyt_core.results.imported.columns import Parts
from hyt_core.results.ranking import least_data
from hyt_core.settings import InputError
from hyt_core.tasks.metrics import Metric


@dataclass(frozen=True)
class Curves:
    curves: list[Curve]
    reference: list[Reference]
    unit: str  # what t counts


@dataclass(frozen=True)
class Fits:
    answer: list[str]  # a few plain sentences
    fits: list[CurveFit]
    comparisons: list[Comparison]
    comparison_notes: list[str]  # on curves that could not be compared, and on a lack of tuning
    reference_note: str | None
    by_width: list[WidthTrend]  # where a sweep varies model.dim
    costs: list[Cost]  # where the curves are of several methods
    unit: str


@dataclass(frozen=True)
class Tuning:
    choices: list[Choice]
    unit: str


@dataclass(frozen=True, kw_only=True)
class ForecastPoint:
    tokens: float
    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True, kw_only=True)
class CurveForecast:
    curvature: float | None
    vary: dict[str, Any]
    metric: str
    label: str
    unit: str
    points: list[ForecastPoint]
    tokens_needed: TokensNeeded | None
    note: str | None  # why there is no forecast
    warnings: list[str]  # why it may mislead


@dataclass(frozen=True)
class Forecasts:
    forecasts: list[CurveForecast]
    unit: str
    answer: list[str]  # with a target: which curve needs the least data


@dataclass(frozen=True)
class TableFits(Fits):
    """The fits, curves and forecasts of an imported table."""

    curves: list[Curve]
    forecasts: list[CurveForecast]  # only when asked for
    columns: Parts
    skipped: dict[str, int]  # rows, by reason
    reading: list[str]  # sentences on how the file was read
    law: LawReport | None  # with a size: the only law, or None if there are several
    laws: list[LawReport]


def curves_document(series: Sequence[Series]) -> Curves:
    curves = [one.curve for one in series]
    return Curves(curves, reference_lines(curves), series[0].unit.name)


def fits_document(
    series: Sequence[Series],
    compare_by: str = "curvature",
    with_baseline: Sequence[Series] = (),
    reference: str | None = None,
) -> Fits:
    """Fit and compare. `with_baseline` are the same curves on a metric that has a baseline, if this one has none."""
    fits = [one.curve.fit for one in series]
    comparisons = compare(series, compare_by, reference, with_baseline)
    notes = left_out(series, compare_by, reference)
    untuned = [comparison.label for comparison in comparisons if comparison.tuned is False]
    if untuned:
        which = "This comparison is"
        if len(untuned) < len(comparisons):
            which = f"Of these, {listed(untuned, 3)} {'is' if len(untuned) == 1 else 'are'}"
        has_heads = any(one.settings and model_kind(one.settings).reads("model.regularisation") for one in series)
        notes.append(f"{which} {UNTUNED}" + (" For a linear head, tune model.regularisation." if has_heads else ""))
    return Fits(
        answer=answer(series, comparisons, with_baseline),
        fits=fits,
        comparisons=comparisons,
        comparison_notes=notes,
        reference_note=reference_note(fits),
        by_width=width_trends(series),
        costs=costs(series),
        unit=series[0].unit.name,
    )


def forecasts_document(series: Sequence[Series], at: Sequence[float] = (), target: float | None = None) -> Forecasts:
    """Forecast every curve, by default at 2, 4 and 8 times each curve's largest t."""
    check_target(series[0].metric, target)
    forecasts = [_forecast(one, tuple(at), target) for one in series]
    needed = {one: found.tokens_needed for one, found in zip(series, forecasts, strict=True) if found.tokens_needed}
    return Forecasts(forecasts, series[0].unit.name, [] if target is None else least_data(needed, target))


def check_target(metric: Metric, target: float | None) -> None:
    """Refuse a target that is on another scale than the score."""
    if metric.ceiling and target is not None and target >= metric.ceiling:
        advice = f"; for {target:g}%, write {target / 100:g}" if metric.ceiling < target < 100 else ""
        raise InputError(f"must be below {metric.ceiling:g}, the highest {metric.noun}{advice}", "target")
    if metric.lowest and target is not None and target < metric.lowest:
        raise InputError(f"must be at least {metric.lowest:g}, the best {metric.noun}", "target")
    if metric.ceiling == 100 and target is not None and target <= 1:
        raise InputError(f"{metric.name} is a percentage here; for {target:.0%}, write {100 * target:g}", "target")


@lru_cache(256)
def _forecast(one: Series, at: tuple[float, ...], target: float | None) -> CurveForecast:
    points = []
    warnings = []
    needed = None
    note = None
    ahead = at or [t * factor for t in one.sample.tokens[-1:] for factor in (2, 4, 8)]
    try:
        needed = None if target is None else _needed(one, target, at)
        band = forecast_sample(one.sample, ahead, one.context)
        warnings = band.warnings
        lows, highs = one.metric.flipped_interval(band.low, band.high)
        for t, *numbers in zip(band.at, one.metric.flipped(band.value), lows, highs, strict=True):
            value, low, high = map(finite, numbers)
            points.append(ForecastPoint(tokens=float(t), value=value, low=low, high=high))
    except InputError as error:
        if error.field:
            raise
        note = "Every run diverged." if one.diverged_throughout else error.reason
    return CurveForecast(
        curvature=one.curvature,
        vary=one.vary,
        metric=one.metric.name,
        label=one.label,
        unit=one.unit.name,
        points=points,
        tokens_needed=needed,
        note=note,
        warnings=warnings,
    )


def _needed(one: Series, target: float, at: Sequence[float]) -> TokensNeeded:
    """Find the data that reaches a value of the metric. Perfect runs, which no fit has a place for, count too."""
    if one.metric.ceiling == 0:
        raise InputError(f"{one.metric.name} has no known ceiling, so it has no error to forecast")
    usable = np.where(on_a_log_scale(one.values) | (one.values == 0), one.values, np.nan)
    sample = complete_sample(one.tokens, usable, one.seeds, one.unit, allows_zero=True)
    found = replace(tokens_needed(sample, one.metric.flipped(target), one.context, at), rmse=target)
    if one.score_name:
        meaning = f"An error of {target:.4g} stands for {one.score_name} = {100 * (1 - target):.4g}%."
        return replace(found, summary=f"{found.summary} {meaning}")
    return found
