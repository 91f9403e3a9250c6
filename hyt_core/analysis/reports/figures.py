"""Figures fit for a paper. Series differ in marker as well as colour, from a palette safe for colour-blind readers."""

import io
import threading
from collections.abc import Sequence
from typing import Any, Literal

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from hyt_core.analysis.comparisons import Comparison
from hyt_core.analysis.curves import Curve, curve_label, reference_lines
from hyt_core.analysis.stats.fit import with_interval
from hyt_core.analysis.stats.sample import quantile
from hyt_core.tasks.metrics import Metric

Band = Literal["interval", "sd"]
Format = Literal["png", "svg", "pdf"]

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
_MARKERS = "os^DvP"
_GREY = "#666666"
_MOST_IN_LEGEND = 24
_BANDS = {"sd": "Bands: ±1 s.d. over seeds.", "interval": "Bands: 95% intervals of the mean."}

drawing = threading.RLock()  # matplotlib is not thread-safe


def render(figure: Figure, kind: Format) -> bytes:
    """Encode a figure with fonts that publishers accept, and no date, so the same results give the same bytes."""
    metadata: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
    with drawing, matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "hyt"}):
        figure.savefig(file := io.BytesIO(), format=kind, dpi=160, metadata=metadata[kind])
    return file.getvalue()


def tokens_figure(curves: Sequence[Curve], metric: Metric, title: str | None = None, band: Band = "interval") -> Figure:
    axes = _axes(title, "Training tokens t", metric.label)
    for i, curve in enumerate(curves):
        t, mean, sd, low, high, fitted = _columns(curve.points, "tokens", "mean", "sd", "low", "high", "fitted")
        low, high = (mean - sd, mean + sd) if band == "sd" else (low, high)
        fit, style = curve.fit, _style(i)
        label = f"{curve.label}: exponent {with_interval(fit.exponent, fit.exponent_low, fit.exponent_high)}"
        label += f", {fit.n_diverged} diverged (hollow)" if fit.n_diverged else ""
        thinned = np.array([point.diverged > 0 for point in curve.points], bool)
        axes.fill_between(t, np.maximum(low, mean / 2), high, color=style["color"], alpha=0.18, linewidth=0)
        axes.plot(t, fitted, color=style["color"], linewidth=1.2)
        axes.plot(t, mean, linestyle="none", label=label if len(t) else None, **style)
        axes.plot(t[thinned], mean[thinned], linestyle="none", markerfacecolor="white", **style)
    firsts = {repr(curve.vary): curve for curve in reversed(curves) if any(point.baseline for point in curve.points)}
    for i, curve in enumerate(firsts.values()):
        named = None if i else f"Baseline: {metric.baseline}"
        axes.plot(*_columns(curve.points, "tokens", "baseline"), ":", color=_GREY, label=named)
    lines = reference_lines(curves)
    for i, line in enumerate(lines):
        rate = f"1/{round(1 / line.exponent)}" if len({line.exponent for line in lines}) == 1 else "1/(2d+1)"
        axes.plot(
            line.tokens, line.values, "--", color=_GREY, linewidth=1, label=None if i else f"Reference t^(−{rate})"
        )
    drawn = any(point.mean for curve in curves for point in curve.points)
    return _finish(axes, drawn, f"{_BANDS[band]} Lines: fits.", log_x=True, log_y=True)


def epochs_figure(
    histories: Sequence[tuple[str, pd.DataFrame]], metric: Metric, title: str | None, band: Band
) -> Figure:
    """Plot a metric against epochs. Each history is a label and the rows of one curvature at one token count."""
    axes, seeds = _axes(title, "Epoch", metric.label), 0
    for i, (label, rows) in enumerate(histories):
        epochs, style = rows.groupby("epoch")[metric.name].agg(["mean", "std", "sem", "count"]), _style(i)
        half = epochs["std"] if band == "sd" else epochs["sem"] * epochs["count"].map(quantile)
        axes.fill_between(
            epochs.index, epochs["mean"] - half, epochs["mean"] + half, color=style["color"], alpha=0.18, linewidth=0
        )
        axes.plot(
            epochs.index, epochs["mean"], linewidth=1.2, markevery=max(len(epochs) // 10, 1), label=label, **style
        )
        seeds = max(seeds, rows.seed.nunique())
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _finish(axes, seeds > 0, _BANDS[band] if seeds > 1 else "One run each.")


def exponents_figure(curves: Sequence[Curve], title: str | None = None) -> Figure:
    axes = _axes(title, "Curvature c", "Decay exponent")
    curvatures = sorted({curve.curvature or 0 for curve in curves})
    variants = list(dict.fromkeys(repr(curve.vary) for curve in curves))
    for i, variant in enumerate(variants):
        fits = [curve.fit for curve in curves if repr(curve.vary) == variant]
        x = np.array([curvatures.index(fit.curvature or 0) for fit in fits]) + 0.5 * ((i + 0.5) / len(variants) - 0.5)
        label = curve_label(None, fits[0].vary)
        value, low, high = _columns(fits, "exponent", "exponent_low", "exponent_high")
        _error_bars(axes, x, value, low, high, label, i)
    for name, field in (("Reference 1/(2d+1)", "reference_exponent"), ("Minimax β/(2β + dn)", "minimax_exponent")):
        for i, level in enumerate({getattr(curve.fit, field) for curve in curves} - {None}):
            axes.axhline(
                level, linestyle="--" if "Ref" in name else ":", color=_GREY, linewidth=1, label=None if i else name
            )
    axes.set_xticks(range(len(curvatures)), [f"{c:g}" for c in curvatures])
    return _finish(axes, any(curve.fit.exponent is not None for curve in curves), "Bars: 95% intervals.")


def differences_figure(comparisons: Sequence[Comparison], metric: Metric, title: str | None = None) -> Figure:
    unit = f" ({metric.unit})" if metric.unit else ""
    axes = _axes(title, "Training tokens t", f"Difference in {metric.noun}{unit}, paired by seed")
    axes.axhline(0, color=_GREY, linewidth=1)
    for i, comparison in enumerate(comparisons):
        value, low, high = _columns([point.rmse for point in comparison.points], "estimate", "low", "high")
        _error_bars(axes, [point.tokens for point in comparison.points], value, low, high, comparison.label, i + 1)
    return _finish(axes, bool(comparisons), "Bars: 95% intervals, each for one difference alone.", log_x=True)


def residuals_figure(curves: Sequence[Curve], title: str | None = None) -> Figure:
    axes = _axes(title, "Training tokens t", "Mean over fit, minus 1 (%)")
    axes.axhline(0, color=_GREY, linewidth=1)
    for i, curve in enumerate(curves):
        t, fitted, *observed = _columns(curve.points, "tokens", "fitted", "mean", "low", "high")
        value, low, high = (100 * (values / fitted - 1) for values in observed)
        _error_bars(axes, t, value, low, high, curve.label, i)
    drawn = any(point.fitted for curve in curves for point in curve.points)
    return _finish(axes, drawn, "Bars: 95% intervals of the mean.", log_x=True)


def _columns(items: Sequence[object], *names: str) -> list[Any]:
    return [np.array([getattr(item, name) for item in items], float) for name in names]


def _style(i: int) -> dict[str, Any]:
    return {"color": COLOURS[i % len(COLOURS)], "marker": _MARKERS[i % len(_MARKERS)], "markersize": 4.5}


def _error_bars(axes: Axes, x: Any, value: Any, low: Any, high: Any, label: str, i: int) -> None:
    axes.vlines(x, low, high, color=_style(i)["color"], linewidth=1)
    axes.plot(x, value, linestyle="none", label=label or None, **_style(i))


def _axes(title: str | None, x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(6.8, 4.8), layout="constrained").add_subplot()
    axes.set_title(title or "", loc="left", fontsize=11, parse_math=False)
    axes.set_xlabel(x_label)
    axes.set_ylabel(y_label, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#eeeeee", linewidth=0.8)
    axes.set_axisbelow(True)
    return axes


def _finish(axes: Axes, drawn: bool, note: str, *, log_x: bool = False, log_y: bool = False) -> Figure:
    figure = axes.get_figure(root=True)
    assert figure is not None
    if not drawn:
        axes.clear()
        axes.set_axis_off()
        axes.text(0.5, 0.5, "Nothing to draw yet", ha="center", color=_GREY)
        return figure
    if log_x:
        axes.set_xscale("log")
        _label_log_axis(axes.xaxis, EngFormatter(sep=""))
    if log_y:
        axes.set_yscale("log")
        _label_log_axis(axes.yaxis, FuncFormatter(lambda value, _: f"{value:.4g}"))
    handles, labels = axes.get_legend_handles_labels()
    handles, labels = handles[:_MOST_IN_LEGEND], labels[:_MOST_IN_LEGEND]
    columns = 2 if max(map(len, labels), default=0) < 52 else 1
    legend = figure.legend(
        handles,
        labels,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=8,
        title=note,
        title_fontsize=8,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.set_figheight(4.4 + 0.17 * len(labels) / columns)
    return figure


def _label_log_axis(axis: Any, formatter: Any) -> None:
    low, high = axis.get_view_interval()
    wide = LogLocator(subs=(1, 2, 5) if high / low < 1000 else (1,))
    axis.set_major_locator(MaxNLocator(6) if high / low < 6 else wide)
    axis.set_major_formatter(formatter)
    axis.set_minor_formatter(NullFormatter())
