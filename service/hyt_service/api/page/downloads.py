"""Routes that give a view as a file. Each has the view's metric, range and curves, and no others."""

from typing import Literal

import pandas as pd
from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, PlainTextResponse, StreamingResponse

from hyt_core.results.charts.chart import Look
from hyt_core.results.charts.drawing import Format, render
from hyt_core.results.charts.figures import chart, figure
from hyt_core.results.report import html_report
from hyt_core.results.text.latex import latex_table
from hyt_core.settings import InputError
from hyt_service.api import lanes
from hyt_service.api.page.query import Viewed
from hyt_service.api.routes.results import IMAGES
from hyt_service.api.routes.tables import FILES, csv_chunks, parquet_chunks
from hyt_service.serialise import csv_bytes

router = APIRouter()

Figure = Literal["chart", "widths", "law", "isoflop", "law_residuals"]


@router.get("/figures/{name}.{extension}")
@lanes.figures
def get_figure(name: Figure, extension: Format, asked: Viewed) -> Response:
    drawn = figure(asked.visible, asked.kind, asked.look) if name == "chart" else figure(asked.visible, name, Look())
    return Response(render(drawn, extension), media_type=IMAGES[extension])


@router.get("/points.csv")
@lanes.analyses
def get_points(asked: Viewed) -> Response:
    """The numbers that the chart draws."""
    drawn = chart(asked.visible, asked.kind, asked.look)
    rows = [
        (panel.title, trace.label, mark.x, mark.y, mark.low, mark.high)
        for panel in drawn.panels
        for trace in panel.traces
        for mark in trace.marks
    ]
    table = pd.DataFrame(rows, columns=["Panel", "Curve", drawn.x_label, drawn.y_label, "Low", "High"])
    return Response(csv_bytes(table), media_type=FILES["csv"])


@router.get("/rows/{name}.{extension}")
@lanes.analyses
def get_rows(name: Literal["trials", "history"], extension: Literal["csv", "parquet"], asked: Viewed) -> Response:
    if asked.table:
        raise InputError("has no trials", "table")
    chunks = (csv_chunks if extension == "csv" else parquet_chunks)(asked.view.rows(name), asked.view.schema(name))
    return StreamingResponse(lanes.tables.stream(chunks), media_type=FILES[extension])


@router.get("/fits.tex", response_class=PlainTextResponse)
@lanes.analyses
def get_latex(asked: Viewed) -> str:
    return latex_table(asked.view.series, asked.visible.document.comparisons)


@router.get("/report.html", response_class=HTMLResponse)
@lanes.figures
def get_report(asked: Viewed) -> str:
    return html_report(asked.visible, asked.look, [asked.kind])
