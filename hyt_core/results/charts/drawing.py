"""Draw a chart with matplotlib, at the size of a paper's column or page, and encode the figure."""

import io
import math
import textwrap
import threading
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import offset_copy

from hyt_core.results.charts.chart import Chart, Style, Trace, Width
from hyt_core.results.charts.encoding import COLOURS, FILLS, GREY, MARKERS
from hyt_core.results.charts.fonts import without_glyph_warnings

Format = Literal["png", "svg", "pdf"]

INCHES = {"column": 3.25, "page": 6.75}
FONT_SIZES = {"column": 8, "page": 10}

_MARKERS = MARKERS | {"dash": "_", "plus": "+"}
_MOST_IN_A_LEGEND = len(COLOURS) * len(MARKERS) * len(FILLS)
_MOST_MARKED = 40  # points of a curve

drawing = threading.RLock()  # matplotlib is not thread-safe


def default_width(kind: str) -> Width:
    """Vector figures are for a paper's column, and bitmaps for a screen."""
    return "page" if kind == "png" else "column"


def render(figure: Figure, kind: Format) -> bytes:
    """Encode a figure with fonts that publishers accept, and no date, so the same results give the same bytes."""
    metadata: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
    file = io.BytesIO()
    with drawing, without_glyph_warnings(), matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "hyt"}):
        figure.savefig(file, format=kind, dpi=160, metadata=metadata[kind])
    return file.getvalue()


def draw_chart(chart: Chart, title: str | None, width: Width) -> Figure:
    """Draw a framed chart. At a column's width it has no title, since a caption takes its place."""
    count = len(chart.panels) or 1
    columns = min(count, 2 if count == 4 else 3)
    height = 0.8 + math.ceil(count / columns) * INCHES[width] * (0.5, 0.38, 0.27)[columns - 1]
    figure = Figure(figsize=(INCHES[width], height), layout="constrained")
    if chart.y_range is None:
        axes = figure.add_subplot()
        axes.set_axis_off()
        why = textwrap.fill(f"Nothing to draw. {chart.why_empty}", 45)
        axes.text(0.5, 0.5, why, ha="center", color=GREY, parse_math=False)
        return figure
    font_size = FONT_SIZES[width] if columns == 1 else 8
    is_wide = width == "page" and columns == 1
    for number, panel in enumerate(chart.panels):
        axes = figure.add_subplot(math.ceil(count / columns), columns, number + 1)
        _frame(axes, chart, font_size, most_x_ticks=6 if is_wide else 4)
        axes.set_title(panel.title.replace(", ", ",\n"), fontsize=8, loc="left", parse_math=False)
        for trace in panel.traces:
            _draw_trace(axes, trace, *chart.y_range, marker_size=0.45 * font_size)
    if title and width == "page":
        figure.suptitle(textwrap.fill(title, 70), fontsize=11, parse_math=False)
    y_label = textwrap.fill(chart.y_label, (50 if width == "page" else 32) // columns)
    for axes in figure.axes[::columns]:
        axes.set_ylabel(y_label, fontsize=font_size, parse_math=False)
    for axes in figure.axes[-columns:]:
        axes.set_xlabel(chart.x_label, fontsize=font_size, parse_math=False)
    _add_legend(figure, chart, width)
    return figure


def _frame(axes: Axes, chart: Chart, font_size: float, most_x_ticks: int) -> None:
    axes.set(xscale="log" if chart.log_x else "linear", yscale="log" if chart.log_y else "linear")
    axes.set(xlim=chart.x_range, ylim=chart.y_range, axisbelow=True)
    axes.tick_params(labelsize=font_size - 1)
    axes.yaxis.get_offset_text().set_fontsize(font_size - 1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#eeeeee", linewidth=0.8)
    if chart.x_names:
        axes.set_xticks(range(len(chart.x_names)), chart.x_names)
    elif chart.log_x:
        amount = FuncFormatter(lambda value, _: EngFormatter(sep="")(value).replace("G", "B"))
        _label_log_axis(axes.xaxis, amount, most_x_ticks)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(most_x_ticks, integer=True))
    if chart.log_y:
        _label_log_axis(axes.yaxis, FuncFormatter(lambda value, _: f"{value:.4g}"), 6)


def _label_log_axis(axis: Any, formatter: FuncFormatter, most_ticks: int) -> None:
    low, high = axis.get_view_interval()
    wide = LogLocator(subs=(1, 2, 5) if high / low < 10 ** (most_ticks / 2) else (1,))
    axis.set_major_locator(MaxNLocator(most_ticks) if high / low < 6 else wide)
    axis.set_major_formatter(formatter)
    axis.set_minor_formatter(NullFormatter())


def _draw_trace(axes: Axes, trace: Trace, bottom: float, top: float, marker_size: float) -> None:
    x, y, low, high = np.array([(mark.x, mark.y, mark.low, mark.high) for mark in trace.marks], float).reshape(-1, 4).T
    is_hollow = np.array([mark.is_hollow for mark in trace.marks], bool)
    colour = trace.style.colour
    is_log = axes.get_yscale() == "log"
    drawn_low = np.maximum(low, bottom / 2) if is_log else low
    if np.isfinite(low).any() and trace.role == "curve" and len(x) > 1:
        axes.fill_between(x, drawn_low, high, color=colour, alpha=0.18, linewidth=0)
    elif np.isfinite(low).any():
        axes.vlines(x, drawn_low, high, color=colour, linewidth=1)
    line = np.reshape([point for point in trace.line if point[1] > 0 or not is_log], (-1, 2))
    axes.plot(*line.T, linewidth=0.7 if trace.is_faint or trace.role == "guide" else 1.4, **_pen(trace.style))

    dots: dict[str, Any] = {"color": colour, "linestyle": "none", "markersize": marker_size}
    shape = {"marker": "_"} if trace.role == "forecast" else _shape(trace.style)
    is_long = trace.role == "curve" and len(x) > _MOST_MARKED
    axes.plot(x, y, markevery=len(x) // 10 if is_long else None, **shape, **dots)
    axes.plot(x[is_hollow], y[is_hollow], markerfacecolor="white", **shape, **dots)
    dots |= {"clip_on": False, "in_layout": False}
    axes.plot(x[low < bottom], np.full((low < bottom).sum(), bottom), marker="v", **dots)
    for mark in (mark for mark in trace.marks if mark.y is None):
        lowered = offset_copy(axes.transData, axes.figure.figure, y=-1.4 * marker_size * mark.stacked, units="points")
        axes.plot(mark.x, top, marker="x", transform=lowered, **dots)


def _add_legend(figure: Figure, chart: Chart, width: Width) -> None:
    """Add the legend and the notes below the plot, which keeps its height."""
    traces = [trace for panel in chart.panels for trace in panel.traces if trace.label]
    of_curves = [(trace.label, trace.style) for trace in traces if trace.role in ("curve", "points")]
    entries = [(label, _pen(style) | _shape(style)) for label, style in (of_curves if chart.key is None else chart.key)]
    entries += {trace.label: _pen(trace.style) for trace in traces if trace.role == "guide"}.items()
    notes = list(chart.notes)
    if len(entries) > _MOST_IN_A_LEGEND:
        notes.append(
            f"Only the first {_MOST_IN_A_LEGEND} of {len(entries)} series are listed, since styles then repeat."
        )
        del entries[_MOST_IN_A_LEGEND:]
    size = 7 if width == "column" else 8
    letters = int(INCHES[width] * 72 / (0.56 * size))  # that fit on a line
    labels = [textwrap.fill(label, letters - 7) for label, _ in entries]
    legend = figure.legend(
        [Line2D([], [], linewidth=1, markersize=4, **style) for _, style in entries],
        [""] * len(labels),  # set below, since matplotlib would drop a label that starts with an underscore
        loc="outside lower center",
        ncols=max(letters // (max(map(len, labels), default=0) + 9), 1),
        frameon=False,
        fontsize=size,
        title=textwrap.fill(" ".join(notes), letters),
        title_fontsize=size,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def _pen(style: Style) -> dict[str, Any]:
    return {"color": style.colour, "linestyle": (0, tuple(0.6 * part for part in style.dash)) if style.dash else "-"}


def _shape(style: Style) -> dict[str, Any]:
    return {"marker": _MARKERS[style.marker], "fillstyle": style.fill}
