"""Draw the figures of the findings."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FormatStrFormatter, LogLocator, MaxNLocator, NullLocator
from scipy import stats

from study.curves import CONTROLS, MAIN, Contrast, Curve, curves_of
from study.tables import read_history, read_reported
from study.words import NAMES

_COLOURS = {0: "#0072b2", 1e-4: "#56b4e9", 0.1: "#009e73", 1: "#e69f00", 10: "#d55e00"}
_GREY = "#666666"
_METRICS = {"test_rmse": "Test RMSE", "test_loss": "Test loss (nats)", "excess_rmse": "Excess RMSE"}


def overview(contrasts: Sequence[Contrast]) -> Figure:
    """WordNet's curves, at the larger width, beside the data multipliers."""
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(1, 1.05))
    _draw_curves(left, [curve for curve in curves_of("wordnet") if curve.dim == 32], f"{NAMES['wordnet']}, d = 32")
    _draw_multipliers(right, contrasts)
    return figure


def all_curves() -> Figure:
    sweeps = (*MAIN, *CONTROLS)
    figure = Figure(figsize=(11, 12), layout="constrained")
    for place, sweep in enumerate(sweeps, 1):
        _draw_curves(figure.add_subplot(4, 3, place), curves_of(sweep), NAMES[sweep])
    return figure


def teacher() -> Figure:
    figure, curves = Figure(figsize=(11, 3.4), layout="constrained"), curves_of("teacher")
    dims = sorted({curve.dim for curve in curves})
    for axes, dim in zip(figure.subplots(1, len(dims)), dims, strict=True):
        flat, matched = (curve for curve in curves if curve.dim == dim)
        claimed = matched.means[0] * (matched.tokens / matched.tokens[0]) ** (-1 / (4 * dim))
        axes.plot(matched.tokens, claimed, "--", color=_GREY, label="Squared error ∝ t^(−1/(2d))")
        _draw_curves(axes, [flat, matched], f"Teacher, d = {dim}")
    return figure


def paper_figure2() -> Figure:
    """The paper's bands are ±1 standard deviation, and its reference line is t^(−1/257)."""
    figure, curves = Figure(figsize=(6.5, 4), layout="constrained"), curves_of("paper_figure2")
    axes, first = figure.add_subplot(), curves[0]
    reference = first.means[0] * (first.tokens / first.tokens[0]) ** (-1 / 257)
    axes.plot(first.tokens, reference, "--", color=_GREY, label="t^(−1/257)")
    axes.axhline(first.baseline, linestyle="-.", color=_GREY, label="The training mean")
    _draw_curves(axes, curves, "TweetQA, untuned; bands of ±1 s.d.", with_sd=True)
    return figure


def paper_figure1() -> Figure:
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    for axes, name in zip(figure.subplots(1, 3), ("TweetQA", "BoolQ", "SQuAD"), strict=True):
        sweep = f"paper_figure1_{name.lower()}"
        for curvature, rows in read_history(sweep).groupby("curvature"):
            axes.plot(rows.epoch, rows.test_rmse, color=_COLOURS[curvature], label=f"c = {curvature:g}")
        axes.axhline(read_reported(sweep).baseline_rmse.mean(), linestyle="-.", color=_GREY, label="The training mean")
        _finish(axes, f"{name}, untuned", "Epoch", _METRICS["test_rmse"])
    for axes in figure.axes[1:]:
        axes.legend().remove()
    return figure


def _draw_curves(axes: Axes, curves: Sequence[Curve], title: str, *, with_sd: bool = False) -> None:
    """Draw means over seeds on log scales, with 95% bands. Of two widths, the smaller is dashed."""
    widest = max(curve.dim for curve in curves)
    has_widths = any(curve.dim != widest for curve in curves)
    for curve in curves:
        runs, colour = curve.by_seed, _COLOURS[curve.curvature]
        half = runs.std() if with_sd else runs.sem() * stats.t.ppf(0.975, runs.count() - 1)
        label = (f"c = {curve.curvature:g}" if curve.curvature else "Flat") + (
            f", d = {curve.dim}" if has_widths else ""
        )
        line = "-" if curve.dim == widest else "--"
        axes.plot(curve.tokens, curve.means, line, marker="o", markersize=3.5, color=colour, label=label)
        axes.fill_between(curve.tokens, curve.means - half, curve.means + half, color=colour, alpha=0.18, linewidth=0)
    axes.set(xscale="log", yscale="log")
    low, high = axes.get_ylim()
    axes.set_xticks(curves[0].tokens if len(curves[0].tokens) < 6 else curves[0].tokens[[0, 1, 4, 9, -1]])
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_locator=NullLocator())
    ticks = MaxNLocator(5) if high / low < 6 else LogLocator(subs=(1, 2, 5))
    axes.yaxis.set(major_locator=ticks, major_formatter=FormatStrFormatter("%g"), minor_locator=NullLocator())
    _finish(axes, title, "Training tokens t", _METRICS[curves[0].metric])


def _draw_multipliers(axes: Axes, contrasts: Sequence[Contrast]) -> None:
    """A filled point is clear after Holm's adjustment. A comparison that has no estimate is left out."""
    labels: list[str] = []
    for contrast in contrasts:
        found, test, curve = contrast.comparison.data_multiplier, contrast.tests[0], contrast.curved
        if found is None or found.estimate is None or test is None:
            continue
        colour, row = _COLOURS[curve.curvature], len(labels)
        axes.plot(np.array([found.low, found.high]), [row, row], color=colour)
        axes.plot(found.estimate, row, "o", color=colour, markerfacecolor=colour if test.sign else "white")
        labels.append(f"{NAMES[curve.sweep]}, d = {curve.dim}, c = {curve.curvature:g}")
    axes.axvline(1, color=_GREY, linewidth=1)
    axes.set_xscale("log")
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()
    axes.xaxis.set(major_locator=LogLocator(2), major_formatter=FormatStrFormatter("%g×"), minor_locator=NullLocator())
    _finish(
        axes, "Data that the flat model needs for the same error", "95% intervals; hollow: not clearly different", ""
    )


def _finish(axes: Axes, title: str, x_label: str, y_label: str) -> None:
    axes.set_title(title, loc="left", fontsize=10.5)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.tick_params(labelsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#eeeeee")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False, fontsize=8)
