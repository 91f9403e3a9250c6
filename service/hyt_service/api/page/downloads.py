"""Routes that give a view as a file. Each has the view's metric, range and curves, and no others."""

from typing import Literal

import pandas as pd
from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, PlainTextResponse, StreamingResponse

from hyt_core.analysis.reports.canvas import Format, Look, drawing, render
from hyt_core.analysis.reports.chart_figure import chart_figure
from hyt_core.analysis.reports.latex import latex_table
from hyt_core.analysis.reports.law_figures import law_figure, widths_figure
from hyt_core.analysis.reports.page import html_report
from hyt_core.settings import InputError
from hyt_core.sweep.view import sweep_names
from hyt_service.api import lanes
from hyt_service.api.page.overview import grouped_warnings
from hyt_service.api.page.query import Asked, Viewed
from hyt_service.api.page.sections import section
from hyt_service.api.routes.results import IMAGES
from hyt_service.api.routes.tables import FILES, csv_chunks, parquet_chunks
from hyt_service.serialise import csv_bytes

router = APIRouter()

Figure = Literal["chart", "widths", "law", "isoflop", "law_residuals"]


@router.get("/figures/{name}.{extension}")
@lanes.figures
def get_figure(name: Figure, extension: Format, asked: Viewed) -> Response:
    return Response(_figure(name, extension, asked), media_type=IMAGES[extension])


@router.get("/points.csv")
@lanes.analyses
def get_points(asked: Viewed) -> Response:
    """The numbers that the chart draws."""
    chart = asked.drawn()
    rows = [
        (panel.title, trace.label, mark.x, mark.y, mark.low, mark.high)
        for panel in chart.panels
        for trace in panel.traces
        for mark in trace.marks
    ]
    table = pd.DataFrame(rows, columns=["Panel", "Curve", chart.x_label, chart.y_label, "Low", "High"])
    return Response(csv_bytes(table), media_type=FILES["csv"])


@router.get("/rows/{name}.{extension}")
@lanes.analyses
def get_rows(name: Literal["trials", "history"], extension: Literal["csv", "parquet"], asked: Viewed) -> Response:
    chunks = (csv_chunks if extension == "csv" else parquet_chunks)(asked.view.rows(name), asked.view.schema(name))
    return StreamingResponse(lanes.tables.stream(chunks), media_type=FILES[extension])


@router.get("/fits.tex", response_class=PlainTextResponse)
@lanes.analyses
def get_latex(asked: Viewed) -> str:
    return latex_table(asked.view.series, asked.document.comparisons)


@router.get("/report.html", response_class=HTMLResponse)
@lanes.figures
def get_report(asked: Viewed) -> str:
    view, document = asked.view, asked.document
    named = list(zip(sweep_names(view.sweeps), view.sweeps, strict=True))
    hidden = [member.series.label for member in view.every if member not in view.shown]
    chosen = {name: value for name, value in vars(view.selection).items() if value} | {
        "Hidden": "; ".join(hidden) or "none"
    }
    more = ["forecast"] * bool(asked.forecasts) + ["law"] * bool(view.law_runs())
    return html_report(
        title=view.title,
        warnings=[
            *(sweep.status.error for sweep in view.sweeps if sweep.status.error),
            *(one for group in grouped_warnings(view).values() for one in group),
        ],
        series=view.series,
        document=document,
        choices=view.choices(),
        figures={asked.drawn().y_label: _figure("chart", "svg", asked)},
        more=[(block.heading, block.sentences, block.rows) for name in more for block in section(name, asked)],
        methods=" ".join(f"{name}: " * (len(named) > 1) + sweep.methods(view.metric.name) for name, sweep in named),
        spec={name: sweep.spec for name, sweep in named} if len(named) > 1 else view.sweeps[0].spec,
        provenance={
            f"{name}, " * (len(named) > 1) + key: value
            for name, sweep in named
            for key, value in sweep.provenance().items()
        }
        | chosen,
    )


def _figure(name: Figure, extension: Format, asked: Asked) -> bytes:
    asked.check_not_empty()
    if name == "chart":
        chart = asked.drawn()
        with drawing:
            return render(chart_figure(chart, asked.key(), Look(title=asked.view.title)), extension)
    laws = [] if name == "widths" else asked.view.law_runs()
    if name != "widths" and not laws:
        raise InputError("these curves have no joint law")
    with drawing:
        return render(
            widths_figure(asked.view.series, Look()) if name == "widths" else law_figure(name, laws, Look()), extension
        )
