"""Draw a chart with matplotlib."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hyt_core.analysis.charts.chart import Chart, Style, Trace
from hyt_core.analysis.reports.canvas import (
    Look,
    add_legend,
    columns_of,
    draw_band,
    finish,
    label_log_axes,
    new_axes,
    tidy,
)

_MARKERS = {"circle": "o", "square": "s", "triangle": "^", "diamond": "d", "star": "*", "cross": "P", "hexagon": "h"}
_MOST_MARKED = 40  # points of a trace


def chart_figure(chart: Chart, key: list[tuple[str, Style]], look: Look) -> Figure:
    """`key` names the styles, for the legend."""
    if chart.x_range is None or chart.y_range is None:
        return finish(new_axes(look, "", ""), look, False, "")
    columns = min(len(chart.panels), 2 if len(chart.panels) == 4 else 3)
    rows = math.ceil(len(chart.panels) / columns)
    figure = Figure(
        figsize=(look.inches, 0.8 + rows * look.inches * (0.5, 0.38, 0.27)[columns - 1]), layout="constrained"
    )
    for number, panel in enumerate(chart.panels):
        axes = figure.add_subplot(rows, columns, number + 1)
        axes.set(xscale="log" if chart.log_x else "linear", yscale="log" if chart.log_y else "linear")
        axes.set(xlim=chart.x_range, ylim=chart.y_range)
        axes.set_title(panel.title.replace(", ", ",\n"), fontsize=8, loc="left", parse_math=False)
        tidy(axes, look.font_size if columns == 1 else 8)
        label_log_axes(axes, 6 if columns == 1 else 3)
        for trace in panel.traces:
            _draw(axes, trace, *chart.y_range)
    if look.title:
        figure.suptitle(textwrap.fill(look.title, 70), fontsize=11, parse_math=False)
    for axes in figure.axes[::columns]:
        axes.set_ylabel(textwrap.fill(chart.y_label, 50 // columns), fontsize=look.font_size - 1, parse_math=False)
    for axes in figure.axes[-columns:]:
        axes.set_xlabel(chart.x_label, fontsize=look.font_size - 1)
    guides = {t.label: t.style for panel in chart.panels for t in panel.traces if t.role == "guide" and t.label}
    handles = [Line2D([], [], label=label, marker=_MARKERS[style.marker], **_pen(style)) for label, style in key]
    handles += [Line2D([], [], label=label, **_pen(style)) for label, style in guides.items()]
    return add_legend(figure, handles, look, " ".join(chart.notes))


def _draw(axes: Axes, trace: Trace, bottom: float, top: float) -> None:
    x, y, low, high, thinned = columns_of(trace.marks, "x", "y", "low", "high", "is_thinned")
    colour, width = trace.style.colour, 0.6 if trace.is_faint or trace.role == "guide" else 1.4
    floor = bottom / 2 if axes.get_yscale() == "log" else -np.inf
    if trace.role == "forecast" or len(x) == 1:
        axes.vlines(x, np.maximum(low, floor), high, color=colour, linewidth=1)
    elif np.isfinite(low).any():
        draw_band(axes, x, np.maximum(low, floor), high, {"color": colour})
    axes.plot(*np.reshape(trace.line, (-1, 2)).T, linewidth=width, **_pen(trace.style))
    shape: dict[str, Any] = {"color": colour, "linestyle": "none", "markersize": 4}
    if len(x) <= _MOST_MARKED:
        marker = "_" if trace.role == "forecast" else _MARKERS[trace.style.marker]
        axes.plot(x, y, marker=marker, **shape)
    axes.plot(x[thinned > 0], y[thinned > 0], marker=_MARKERS[trace.style.marker], markerfacecolor="white", **shape)
    for places, level, marker in ((x[np.isnan(y)], top, "x"), (x[low < bottom], bottom, "v")):
        axes.plot(places, np.full(len(places), level), marker=marker, clip_on=False, in_layout=False, **shape)


def _pen(style: Style) -> dict[str, Any]:
    return {"color": style.colour, "linestyle": (0, tuple(0.6 * part for part in style.dash)) if style.dash else "-"}
