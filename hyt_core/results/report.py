"""Write a view's report: one HTML page, with everything embedded."""

import base64
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jinja2

from hyt_core.results.charts.chart import Look
from hyt_core.results.charts.drawing import render
from hyt_core.results.charts.figures import FigureKind, figure
from hyt_core.results.text.latex import latex_table
from hyt_core.results.text.methods import methods_paragraph
from hyt_core.results.text.sections import Block, errors, optional_sections, section
from hyt_core.results.view import View

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hyt_core.results", "."),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_HEADINGS = {
    "comparisons": "Comparisons",
    "forecast": "Forecast",
    "tuning": "Winners of the tuning",
    "law": "Joint law",
}
_CAPTIONS = {
    "tokens": "{metric} against {unit}",
    "epochs": "{metric} against epochs",
    "local": "Local exponents",
    "exponents": "Exponent against curvature",
    "differences": "Paired differences",
    "residuals": "Residuals of the fits",
    "widths": "Exponent against width",
    "law": "The curves by size, with the law",
    "isoflop": "IsoFLOP profiles",
    "law_residuals": "Residuals of the law",
}
_USUAL_FIGURES: Sequence[FigureKind] = ("tokens", "epochs", "exponents", "differences", "residuals")


def html_report(view: View, look: Look, figures: Sequence[FigureKind] | None = None) -> str:
    """Return the answer, the figures, the tables, the methods, the spec and the provenance."""
    sweeps = view.sweeps
    warnings = [view.about(one, text) for one in sweeps for text in (one.status.error, *view.warnings(one)) if text]
    if figures is None:
        has_a_history = any(metric.per_epoch for metric in (view.metric, view.metrics.named(None)))
        figures = [kind for kind in _USUAL_FIGURES if kind != "epochs" or has_a_history]
    sections = {"Fits": section("exponents", view), "Figures": [Block(figures=list(figures))]}
    sections |= {_HEADINGS[name]: section(name, view) for name in optional_sections(view)}
    specs = sweeps[0].spec if len(sweeps) == 1 else {view.name(sweep): sweep.spec for sweep in sweeps}
    methods = [view.about(sweep, methods_paragraph(sweep, view.metric.name)) for sweep in sweeps]
    is_unnamed = len(sweeps) == 1 and not sweeps[0].status.name
    return _TEMPLATES.get_template("report.html.jinja").render(
        title=f"Sweep {sweeps[0].id}" if is_unnamed else view.title,
        answer=view.answer,
        warnings=warnings,
        errors=errors(view),
        sections=sections,
        draw=lambda kind: _embedded(view, kind, look),
        methods=view.table.reading if view.table else methods,
        latex=latex_table(view.series, view.document.comparisons),
        spec=json.dumps(specs, indent=2, ensure_ascii=False) if specs else None,
        provenance=_provenance(view),
    )


def _embedded(view: View, kind: Any, look: Look) -> tuple[str, str]:
    """Return a figure's caption, and its SVG in base 64."""
    metric = view.metric
    if kind == "epochs" and not metric.per_epoch:
        metric = view.metrics.named(None)
    view = replace(view, selection=replace(view.selection, metric=metric.name))
    svg = render(figure(view, kind, look), "svg")
    return _CAPTIONS[kind].format(metric=metric.label, unit=view.unit.plural), base64.b64encode(svg).decode()


def _provenance(view: View) -> list[str]:
    lines = [view.about(one, f"{name}: {value}") for one in view.sweeps for name, value in one.provenance().items()]
    lines += [f"{name}: {value}" for name, value in vars(view.resolved).items() if value]
    return lines + [f"Hidden: {one.label}" for one in view.all_series if one not in view.series]
