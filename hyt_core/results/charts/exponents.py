"""Charts of the decay exponent: against the curvature, and against the model's width."""

import numpy as np

from hyt_core.analysis.curves import curve_label
from hyt_core.analysis.laws.widths import width_trends
from hyt_core.results.charts.chart import Chart, Mark, Panel, Style, Trace
from hyt_core.results.charts.encoding import GREY, distinct_style
from hyt_core.results.view import View

_BARS = "Bars: 95% intervals."


def against_curvature(view: View) -> Chart:
    fits = [one.curve.fit for one in view.series]
    curvatures = sorted({fit.curvature or 0 for fit in fits})
    variants = list(dict.fromkeys(curve_label(None, fit.vary) for fit in fits))
    traces = []
    notes = set()
    for number, label in enumerate(variants):
        marks, local_marks = [], []
        for fit in fits:
            if curve_label(None, fit.vary) != label or fit.exponent is None:
                continue
            x = curvatures.index(fit.curvature or 0) + 0.5 * ((number + 0.5) / len(variants) - 0.5)
            if fit.verdict == "poor_fit":
                local_marks += [Mark(x=x, y=local.estimate) for local in fit.local_exponents]
                notes.add("Dashes: the local exponents of a curve that is not a power law.")
            else:
                marks.append(Mark(x=x, y=fit.exponent, low=fit.exponent_low, high=fit.exponent_high))
                notes.add(_BARS)
        style = distinct_style(number)
        traces.append(Trace(label=label, style=style, role="points", marks=marks))
        traces.append(Trace(style=Style(style.colour, marker="dash"), role="points", marks=local_marks))
    for label, dash, levels in (
        ("The HyT paper's 1/(2d+1)", (8, 4), {fit.reference_exponent for fit in fits}),
        ("Minimax β/(2β + dn)", (2, 3), {fit.minimax_exponent for fit in fits}),
    ):
        for level in sorted(filter(None, levels)):
            line = [(-0.5, level), (len(curvatures) - 0.5, level)]
            traces.append(Trace(label=label, style=Style(GREY, dash), role="guide", line=line))
    has_curvatures = any(one.curvature is not None and one.has_curvature for one in view.series)
    return Chart(
        x_label="Curvature c" if has_curvatures else "",
        y_label=f"Decay exponent of {view.metric.as_error.noun}",
        log_x=False,
        log_y=False,
        panels=[Panel("", traces)],
        x_names=[f"{c:g}" if has_curvatures else "" for c in curvatures],
        notes=sorted(notes),
    )


def against_width(view: View) -> Chart:
    traces = []
    for number, trend in enumerate(width_trends(view.series)):
        marks = [
            Mark(x=point.dim, y=point.exponent, low=point.low, high=point.high, is_hollow=point.verdict == "poor_fit")
            for point in trend.points
            if point.exponent is not None
        ]
        traces.append(Trace(label=trend.label, style=distinct_style(number), role="points", marks=marks))
    marks = [mark for trace in traces for mark in trace.marks]
    notes = [_BARS]
    if any(mark.is_hollow for mark in marks):
        notes.append("Hollow: the average slope of a curve that is not a power law.")
    if marks:
        widths = np.geomspace(min(mark.x for mark in marks), max(mark.x for mark in marks)).tolist()
        label = "The HyT paper's 1/(2d), for squared error"
        traces.append(Trace(label=label, style=Style(GREY, (8, 4)), role="guide", line=[(d, 0.5 / d) for d in widths]))
    return Chart(
        x_label="Width d",
        y_label=f"Decay exponent of {view.metric.as_error.noun}",
        log_x=True,
        log_y=False,
        panels=[Panel("", traces)],
        notes=notes,
        why_empty="It needs curves that differ in model.dim, of a model whose theory gives a rate.",
    )
