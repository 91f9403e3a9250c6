"""Build the documents that the REST API and `--json` both return."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from hyt_core.analysis.comparisons import UNTUNED, Comparison, compare, left_out
from hyt_core.analysis.curves import Curve, CurveFit, Reference, Series, finite, reference_lines, reference_note
from hyt_core.analysis.laws.documents import LawReport
from hyt_core.analysis.laws.widths import WidthTrend, width_trends
from hyt_core.analysis.stats.forecasting import forecast_sample
from hyt_core.analysis.stats.tokens_needed import TokensNeeded, tokens_needed
from hyt_core.analysis.tuning import Choice
from hyt_core.results.answer import answer
from hyt_core.results.imported.columns import Parts
from hyt_core.settings import InputError


@dataclass(frozen=True)
class Curves:
    curves: list[Curve]
    reference: list[Reference]


@dataclass(frozen=True)
class Fits:
    answer: list[str]  # a few plain sentences
    fits: list[CurveFit]
    comparisons: list[Comparison]
    comparison_notes: list[str]  # on curves that could not be compared, and on a lack of tuning
    reference_note: str | None
    by_width: list[WidthTrend]  # where a sweep varies model.dim


@dataclass(frozen=True)
class Tuning:
    choices: list[Choice]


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
    points: list[ForecastPoint]
    tokens_needed: TokensNeeded | None
    note: str | None  # why there is no forecast
    warnings: list[str]  # why it may mislead


@dataclass(frozen=True)
class Forecasts:
    forecasts: list[CurveForecast]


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
    return Curves(curves, reference_lines(curves))


def fits_document(
    series: Sequence[Series], compare_by: str = "curvature", with_baseline: Sequence[Series] = ()
) -> Fits:
    """Fit and compare. `with_baseline` are the same curves on a metric that has a baseline, if this one has none."""
    fits = [one.curve.fit for one in series]
    comparisons = compare(series, compare_by)
    notes = left_out(series, compare_by)
    if any(comparison.tuned is False for comparison in comparisons):
        notes.append(UNTUNED)
    return Fits(
        answer(series, comparisons, with_baseline), fits, comparisons, notes, reference_note(fits), width_trends(series)
    )


def forecasts_document(series: Sequence[Series], at: Sequence[float] = (), rmse: float | None = None) -> Forecasts:
    """Forecast every curve, by default at 2, 4 and 8 times each curve's largest t."""
    return Forecasts([_forecast(one, tuple(at), rmse) for one in series])


@lru_cache(256)
def _forecast(one: Series, at: tuple[float, ...], rmse: float | None) -> CurveForecast:
    points = []
    warnings = []
    needed = None
    note = None
    ahead = at or [t * factor for t in one.sample.tokens[-1:] for factor in (2, 4, 8)]
    try:
        band = forecast_sample(one.sample, ahead, one.context)
        warnings = band.warnings
        for t, *numbers in zip(band.at, band.value, band.low, band.high, strict=True):
            value, low, high = map(finite, numbers)
            points.append(ForecastPoint(tokens=float(t), value=value, low=low, high=high))
        needed = None if rmse is None else tokens_needed(one.sample, rmse, one.context, at)
    except InputError as error:
        if error.field:
            raise
        note = "Every run diverged." if one.diverged_throughout else error.reason
    return CurveForecast(
        curvature=one.curvature,
        vary=one.vary,
        metric=one.metric.name,
        label=one.label,
        points=points,
        tokens_needed=needed,
        note=note,
        warnings=warnings,
    )
