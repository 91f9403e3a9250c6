"""Draw the figures of the findings."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FormatStrFormatter, LogLocator, MaxNLocator, NullLocator
from scipy import stats

from study.contrasts import SWEEPS, TEXTS, Contrast, contrasts, simple_baseline
from study.curves import Curve, best_of, curve, curves_of
from study.tables import read_history, read_reported
from study.words import NAMES, model

_COLOURS = {0: "#0072b2", 1e-4: "#56b4e9", 1: "#e69f00", 10: "#d55e00"}
_GREY = "#666666"
_FLAT, _CURVED, _SCEPTIC = _COLOURS[0], _COLOURS[10], "#009e73"
_ARM_COLOURS = {
    "ngrams": _GREY,
    "frozen": _COLOURS[0],
    "lorentz": _COLOURS[0],
    "hyt": _COLOURS[10],
    "transformer": _COLOURS[1],
    "sceptic": _SCEPTIC,
    "finetune": "#cc79a7",
}
_METRICS = {
    "test_rmse": "Test RMSE",
    "test_map": "Test MAP",
    "test_accuracy": "Test accuracy",
    "test_loss": "Test loss",
    "excess_rmse": "Excess RMSE",
}


def overview() -> Figure:
    """The mammals' distances, beside every data multiplier."""
    figure = Figure(figsize=(11, 5.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    _draw_methods(left, "mammals_distance")
    _draw_multipliers(right)
    return figure


def all_curves() -> Figure:
    rows = math.ceil(len(SWEEPS) / 3)
    figure = Figure(figsize=(11, 3.3 * rows), layout="constrained")
    for place, sweep in enumerate(SWEEPS, 1):
        axes = figure.add_subplot(rows, 3, place)
        if sweep in TEXTS:
            _draw_arms(axes, sweep)
        else:
            _draw_methods(axes, sweep)
            if place > 1:  # the graphs share the first legend
                axes.legend().remove()
    return figure


def teacher() -> Figure:
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    dims = sorted({one.width for one in curves_of("teacher")})
    for axes, dim in zip(figure.subplots(1, len(dims)), dims, strict=True):
        flat, matched = (curve("teacher", width=dim, curvature=c) for c in (0, 1))
        claimed = matched.means[0] * (matched.tokens / matched.tokens[0]) ** (-1 / (4 * dim))
        axes.plot(matched.tokens, claimed, "--", color=_GREY, label="Squared error ∝ t^(−1/(2d))")
        _draw_curvatures(axes, [flat, matched], f"Teacher, d = {dim}")
    return figure


def paper_figure2() -> Figure:
    """The paper's bands are ±1 standard deviation, and its reference line is t^(−1/257)."""
    figure, curves = Figure(figsize=(6.5, 4), layout="constrained"), curves_of("paper_figure2")
    axes, first = figure.add_subplot(), curves[0]
    reference = first.means[0] * (first.tokens / first.tokens[0]) ** (-1 / 257)
    axes.plot(first.tokens, reference, "--", color=_GREY, label="t^(−1/257)")
    axes.axhline(first.baseline, linestyle="-.", color=_GREY, label="The training mean")
    _draw_curvatures(axes, curves, "TweetQA, untuned; bands of ±1 s.d.", with_sd=True)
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


def _draw_methods(axes: Axes, sweep: str) -> None:
    """Draw each method of a sweep on a graph, at the width that is best for it at each t."""

    def best(arm: str, *, curved: bool = False) -> Curve:
        return best_of([one for one in curves_of(sweep) if one.arm == arm and bool(one.curvature) == curved])

    _draw_curve(axes, best("table"), "Flat table", _FLAT)
    _draw_curve(axes, best("table", curved=True), "Curved table", _CURVED)
    _draw_curve(axes, best("sceptic"), "The sceptic's flat embedding", _SCEPTIC)
    _draw_curve(axes, simple_baseline(sweep), "The simple baseline", _GREY)
    _finish_curves(axes, simple_baseline(sweep), NAMES[sweep])


def _draw_arms(axes: Axes, sweep: str) -> None:
    """Draw each curve of a sweep on text. A curved model is dashed, in the colour of its flat twin."""
    for one in curves_of(sweep):
        label = f"{one.arm}, c = {one.curvature:g}" if one.curvature else one.arm
        _draw_curve(axes, one, label, _ARM_COLOURS[one.arm])
        axes.lines[-1].set_linestyle("--" if one.curvature else "-")
    _finish_curves(axes, simple_baseline(sweep), NAMES[sweep])


def _draw_curvatures(axes: Axes, curves: Sequence[Curve], title: str, *, with_sd: bool = False) -> None:
    for one in curves:
        label = f"c = {one.curvature:g}" if one.curvature else "Flat"
        _draw_curve(axes, one, label, _COLOURS[one.curvature], with_sd=with_sd)
    _finish_curves(axes, curves[0], title)


def _draw_curve(axes: Axes, one: Curve, label: str, colour: str, *, with_sd: bool = False) -> None:
    """Draw the means over seeds, with a 95% band."""
    runs = one.by_seed
    half = runs.std() if with_sd else runs.sem() * stats.t.ppf(0.975, runs.count() - 1)
    axes.plot(one.tokens, one.means, marker="o", markersize=3.5, color=colour, label=label)
    axes.fill_between(one.tokens, one.means - half, one.means + half, color=colour, alpha=0.18, linewidth=0)


def _finish_curves(axes: Axes, like: Curve, title: str) -> None:
    axes.set(xscale="log", yscale="log")
    low, high = axes.get_ylim()
    axes.set_xticks(like.tokens if len(like.tokens) < 6 else like.tokens[[0, 1, 4, 9, -1]])
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_locator=NullLocator())
    ticks = MaxNLocator(5) if high / low < 6 else LogLocator(subs=(1, 2, 5) if high / low < 100 else (1,))
    axes.yaxis.set(major_locator=ticks, major_formatter=FormatStrFormatter("%g"), minor_locator=NullLocator())
    size = "Examples for each class" if like.sweep == "labels" else "Training tokens t"
    _finish(axes, title, size, _METRICS[like.metric])


def _draw_multipliers(axes: Axes) -> None:
    """Draw each sweep's headline, with its twins above it."""
    found = contrasts()
    for row, sweep in enumerate(SWEEPS):
        twins = [twin for twin in found.twins if twin.flat.sweep == sweep]
        for above, twin in zip((0.28, 0.03), twins, strict=True):
            _draw_multiplier(axes, twin, row - above, _FLAT, model(twin.flat))
        _draw_multiplier(axes, found.headlines[sweep], row + 0.22, "black")
    axes.axvline(1, color=_GREY, linewidth=1)
    axes.set_xscale("log")
    axes.set_yticks(range(len(SWEEPS)), [NAMES[sweep] for sweep in SWEEPS])
    axes.invert_yaxis()
    ticks = LogLocator(2, subs=(1, 1.5))
    axes.xaxis.set(major_locator=ticks, major_formatter=FormatStrFormatter("%.2g×"), minor_locator=NullLocator())
    title = "Data that the flat model needs for the same score"
    _finish(axes, title, "95% intervals; hollow: not clear after adjustment", "")
    labels = {"black": "The best curved against the best flat", _FLAT: "Against its flat twin"}
    keys = [Line2D([], [], color=colour, marker="o", markersize=5, label=label) for colour, label in labels.items()]
    axes.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.45, -0.11), ncols=2, frameon=False, fontsize=8)


def _draw_multiplier(axes: Axes, contrast: Contrast, height: float, colour: str, name: str = "") -> None:
    """A comparison that has no estimate is left out."""
    found, test = contrast.comparison.data_multiplier, contrast.tests[0]
    if found and found.estimate and test:
        axes.plot(np.array([found.low, found.high]), [height, height], color=colour)
        face = colour if test.sign else "white"
        axes.plot(found.estimate, height, "o", markersize=5, color=colour, markerfacecolor=face)
        axes.annotate(name, (found.high, height), (4, -2), textcoords="offset points", color=colour, fontsize=7)


def _finish(axes: Axes, title: str, x_label: str, y_label: str) -> None:
    axes.set_title(title, loc="left", fontsize=10.5)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.tick_params(labelsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#eeeeee")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False, fontsize=8)
