"""What all figures share: their size, their series' styles, their legend, and how they are encoded."""

import io
import textwrap
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from hyt_core.analysis.charts.encoding import COLOURS, GREY
from hyt_core.analysis.stats.sample import Floats

Band = Literal["interval", "sd"]
Format = Literal["png", "svg", "pdf"]
Width = Literal["column", "page"]
Style = dict[str, Any]

_MARKERS = "os^DvPX<>p*hd"  # 13 and 7 are coprime, so 91 series differ in colour or marker
_FILLS = ("full", "left", "top")
_MOST_SERIES = len(COLOURS) * len(_MARKERS) * len(_FILLS)

drawing = threading.RLock()  # matplotlib is not thread-safe


@dataclass(frozen=True, kw_only=True)
class Look:
    title: str | None = None  # left out at a column's width, where a caption takes its place
    band: Band = "interval"
    width: Width = "page"

    @property
    def inches(self) -> float:
        return 3.25 if self.width == "column" else 6.75

    @property
    def font_size(self) -> float:
        return 8 if self.width == "column" else 10


def default_width(kind: str) -> Width:
    """Vector figures are for a paper's column, and bitmaps for a screen."""
    return "page" if kind == "png" else "column"


def render(figure: Figure, kind: Format) -> bytes:
    """Encode a figure with fonts that publishers accept, and no date, so the same results give the same bytes."""
    metadata: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
    with drawing, matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "hyt"}):
        figure.savefig(file := io.BytesIO(), format=kind, dpi=160, metadata=metadata[kind])
    return file.getvalue()


def styles(places: Sequence[tuple[Any, Any]], look: Look) -> list[Style]:
    """Give each (curvature, variant) its own style. Where they fit, colour follows the first and marker the second."""
    curvatures, variants = (
        (list(dict.fromkeys(map(repr, axis))) for axis in zip(*places, strict=True)) if places else ([], [])
    )
    by_axes = 1 < len(curvatures) <= len(COLOURS) and 1 < len(variants) <= len(_MARKERS)
    found = []
    for i, (curvature, variant) in enumerate(places):
        colour, marker = (curvatures.index(repr(curvature)), variants.index(repr(variant))) if by_axes else (i, i)
        fill = _FILLS[i // (len(COLOURS) * len(_MARKERS)) % len(_FILLS)]
        shape = {"marker": _MARKERS[marker % len(_MARKERS)], "fillstyle": fill, "markersize": 0.45 * look.font_size}
        found.append({"color": COLOURS[colour % len(COLOURS)], **shape})
    return found


def new_axes(look: Look, x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(look.inches, 0.8 + 0.5 * look.inches), layout="constrained").add_subplot()
    if look.title and look.width == "page":
        axes.set_title(textwrap.fill(look.title, 70), loc="left", fontsize=11, parse_math=False)
    axes.set_xlabel(x_label, fontsize=look.font_size, parse_math=False)
    axes.set_ylabel(
        textwrap.fill(y_label, 32 if look.width == "column" else 50), fontsize=look.font_size, parse_math=False
    )
    tidy(axes, look.font_size)
    return axes


def tidy(axes: Axes, font_size: float) -> None:
    axes.tick_params(labelsize=font_size - 1)
    axes.yaxis.get_offset_text().set_fontsize(font_size - 1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#eeeeee", linewidth=0.8)
    axes.set_axisbelow(True)


def finish(axes: Axes, look: Look, drawn: bool, note: str) -> Figure:
    """Label the log axes, and add a legend of every series below the plot, which keeps its height."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    if not drawn:
        axes.clear()
        axes.set_axis_off()
        axes.text(0.5, 0.5, textwrap.fill(f"Nothing to draw. {note}", 45), ha="center", color=GREY, parse_math=False)
        return figure
    label_log_axes(axes, 4 if look.width == "column" else 6)
    handles = [line for line in axes.get_lines() if (line.get_gid() or "").startswith("series")]
    return add_legend(figure, handles, look, note)


def label_log_axes(axes: Axes, most_x_ticks: int) -> None:
    if axes.get_xscale() == "log":
        _label_log_axis(axes.xaxis, FuncFormatter(_amount), most_x_ticks)
    if axes.get_yscale() == "log":
        _label_log_axis(axes.yaxis, FuncFormatter(lambda value, _: f"{value:.4g}"), 6)


def add_legend(figure: Figure, handles: Sequence[Line2D], look: Look, note: str) -> Figure:
    if len(handles) > _MOST_SERIES:
        note += f" Only the first {_MOST_SERIES} of {len(handles)} series are listed, since styles then repeat."
    size = 7 if look.width == "column" else 8
    letters = int(look.inches * 72 / (0.56 * size))  # that fit on a line
    labels = [textwrap.fill(str(line.get_label()), letters - 7) for line in handles[:_MOST_SERIES]]
    legend = figure.legend(
        handles[:_MOST_SERIES],
        [""] * len(labels),  # set below, since matplotlib would drop a label that starts with an underscore
        loc="outside lower center",
        ncols=max(letters // (max(map(len, labels), default=0) + 9), 1),
        frameon=False,
        fontsize=size,
        title=textwrap.fill(note, letters),
        title_fontsize=size,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)
    return figure


def _amount(value: float, _: object) -> str:
    return EngFormatter(sep="")(value).replace("G", "B")


def _label_log_axis(axis: Any, formatter: Any, most_ticks: int) -> None:
    low, high = axis.get_view_interval()
    wide = LogLocator(subs=(1, 2, 5) if high / low < 10 ** (most_ticks / 2) else (1,))
    axis.set_major_locator(MaxNLocator(most_ticks) if high / low < 6 else wide)
    axis.set_major_formatter(formatter)
    axis.set_minor_formatter(NullFormatter())


def columns_of(items: Sequence[object], *names: str) -> list[Any]:
    return [np.array([getattr(item, name) for item in items], float) for name in names]


def draw_series(axes: Axes, x: Any, y: Any, label: str | None, **style: Any) -> None:
    """Plot points or a line, and with a label list it in the legend."""
    axes.plot(x, y, label=label, gid=None if label is None else f"series-{len(axes.lines)}", **style)


def draw_band(axes: Axes, x: Any, low: Any, high: Any, style: Style) -> None:
    axes.fill_between(x, low, high, color=style["color"], alpha=0.18, linewidth=0)


def draw_error_bars(axes: Axes, x: Any, ends: Sequence[Floats], label: str | None, style: Style) -> None:
    value, low, high = ends
    axes.vlines(x, low, high, color=style["color"], linewidth=1)
    draw_series(axes, x, value, label, linestyle="none", **style)
