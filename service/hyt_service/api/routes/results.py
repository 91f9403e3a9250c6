"""Routes that read a sweep's results. All of them work while it runs."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import HTMLResponse, PlainTextResponse

from hyt_core.analysis.curves import Selection
from hyt_core.analysis.laws.documents import Laws
from hyt_core.analysis.laws.of_sweeps import SizeColumn
from hyt_core.analysis.sweep_metrics import SweepMetrics
from hyt_core.results import documents
from hyt_core.results.charts.chart import Band, Look, Width
from hyt_core.results.charts.drawing import Format, default_width, render
from hyt_core.results.charts.figures import FigureKind, figure
from hyt_core.results.mistakes import Mistakes, mistakes
from hyt_core.results.report import html_report
from hyt_core.results.text.latex import latex_table
from hyt_core.results.text.methods import methods_paragraph
from hyt_core.results.view import View
from hyt_service.api import lanes
from hyt_service.api.context import Positive, Results, json_response

router = APIRouter(prefix="/sweeps/{sweep_id}", tags=["Results"])

IMAGES = {"png": "image/png", "svg": "image/svg+xml", "pdf": "application/pdf"}

MetricName = Annotated[str | None, Query(description="One of the sweep's /metrics; by default, its task's own.")]


async def _view(
    sweep: Results,
    metric: MetricName = None,
    epoch: Annotated[int | None, Query(ge=1, le=10**9, description="By default, each trial's last.")] = None,
    min_tokens: Positive | None = None,
    max_tokens: Positive | None = None,
) -> View:
    return View((sweep,), Selection(metric=metric, epoch=epoch, min_tokens=min_tokens, max_tokens=max_tokens))


Selected = Annotated[View, Depends(_view)]
CompareBy = Annotated[str | None, Query(description="arm, curvature or a vary axis. By default the first of these.")]
Against = Annotated[str | None, Query(description="A curve's label or an arm's name: compare every curve with it.")]
At = Annotated[list[Positive] | None, Query(max_length=100, description="Amounts of data to forecast; repeat it.")]
AtSize = Annotated[list[Positive] | None, Query(max_length=100, description="Sizes at which a law forecasts.")]
Flops = Annotated[list[Positive] | None, Query(max_length=100, description="Budgets for a law to allocate.")]
Target = Annotated[Positive | None, Query(description="A value of the metric: how much data would reach it?")]
Rmse = Annotated[Positive | None, Query(description="Another name for target.")]


@router.get("/metrics", response_model=SweepMetrics)
def get_sweep_metrics(sweep: Results) -> Response:
    """What `metric` may be for this sweep, with each one's label, unit and baseline."""
    return json_response(sweep.metrics)


@router.get("/curves", response_model=documents.Curves)
@lanes.analyses
def get_curves(view: Selected) -> Response:
    """The metric against the amount of data, with 95% intervals, baselines, fits and the paper's reference."""
    return json_response(documents.curves_document(view.series))


@router.get("/fits", response_model=documents.Fits)
@lanes.analyses
def get_fits(view: Selected, compare_by: CompareBy = None, reference: Against = None) -> Response:
    """The answer in words; exponents with verdicts; and data multipliers and differences, paired by seed."""
    return json_response(replace(view, compare_by=compare_by, reference=reference).document)


@router.get("/law", response_model=Laws)
@lanes.analyses
def get_law(
    view: Selected,
    size: SizeColumn = "parameters",
    at_size: AtSize = None,
    at: At = None,
    flops: Flops = None,
) -> Response:
    """The joint law in size and data of a sweep that varies the model's size, for each curvature."""
    return json_response(replace(view, size=size, at_size=at_size or (), at=at or (), flops=flops or ()).laws)


@router.get("/fits.tex", response_class=PlainTextResponse)
@lanes.analyses
def get_fits_as_latex(view: Selected, compare_by: CompareBy = None, reference: Against = None) -> str:
    return latex_table(view.series, replace(view, compare_by=compare_by, reference=reference).document.comparisons)


@router.get("/methods", response_class=PlainTextResponse)
@lanes.analyses
def get_methods(sweep: Results, metric: MetricName = None) -> str:
    """A paragraph for a paper, which states what was run."""
    return methods_paragraph(sweep, metric)


@router.get("/tuning", response_model=documents.Tuning)
@lanes.analyses
def get_tuning(sweep: Results) -> Response:
    """For each curve and t, the candidates of `tune` with their wins and validation scores. Empty if untuned."""
    return json_response(documents.Tuning(View((sweep,)).choices(), sweep.definition.unit))


@router.get("/worst-classes", response_model=Mistakes)
@lanes.analyses
def get_worst_classes(sweep: Results, trial_id: str | None = None) -> Response:
    """The classes that one trial gets wrong most. By default, a trial of the best curve at the largest t."""
    return json_response(mistakes(sweep, trial_id))


@router.get("/forecast", response_model=documents.Forecasts)
@lanes.analyses
def get_forecast(view: Selected, at: At = None, target: Target = None, rmse: Rmse = None) -> Response:
    """The metric at larger t: by default at 2, 4 and 8 times the largest."""
    return json_response(documents.forecasts_document(view.series, at or (), target or rmse))


@router.get(
    "/plot.{extension}", response_class=Response, responses={200: {"content": {m: {} for m in IMAGES.values()}}}
)
@lanes.figures
def get_plot(
    view: Selected,
    extension: Format,
    kind: FigureKind | None = None,
    band: Band = "interval",
    compare_by: CompareBy = None,
    reference: Against = None,
    trial_id: Annotated[str | None, Query(description="For embeddings: a trial with kept weights.")] = None,
    width: Annotated[Width | None, Query(description="By default, column for SVG and PDF, and page for PNG.")] = None,
) -> Response:
    """By default against tokens, or against epochs if the sweep has a single token count."""
    view = replace(view, is_for_reading=True, compare_by=compare_by, reference=reference)
    look = Look(band=band, width=width or default_width(extension))
    return Response(render(figure(view, kind, look, trial_id), extension), media_type=IMAGES[extension])


@router.get("/report", response_class=HTMLResponse)
@lanes.figures
def get_report(view: Selected, band: Band = "interval", compare_by: CompareBy = None, reference: Against = None) -> str:
    """One HTML file with the answer, figures, tables, methods, spec and provenance."""
    return html_report(replace(view, is_for_reading=True, compare_by=compare_by, reference=reference), Look(band=band))
