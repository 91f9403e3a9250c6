"""Figures of a joint law, and of the exponent against the model's width."""

from collections.abc import Sequence
from typing import Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hyt_core.analysis.charts.encoding import GREY
from hyt_core.analysis.curves import Series
from hyt_core.analysis.formatting import as_amount
from hyt_core.analysis.laws.documents import LawRuns
from hyt_core.analysis.laws.widths import width_trends
from hyt_core.analysis.reports.canvas import (
    Look,
    Style,
    columns_of,
    draw_error_bars,
    draw_series,
    finish,
    new_axes,
    styles,
)
from hyt_core.analysis.stats.sample import Floats
from hyt_core.settings import InputError

LawKind = Literal["law", "isoflop", "law_residuals"]

_MOST_LEVELS = 10  # sizes or budgets with a colour of their own; more are binned
MOST_LAWS_DRAWN = 4  # in one figure
_MARKERS, _LINES = "os^D", ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
_SAME_BUDGET = 0.05  # in ln C


def law_figure(kind: LawKind, laws: Sequence[LawRuns], look: Look) -> Figure:
    """Draw the curves by size, the IsoFLOP profiles or the residuals. Several laws differ in marker and line."""
    if len(laws) > MOST_LAWS_DRAWN:
        raise InputError(
            f"a figure holds {MOST_LAWS_DRAWN} laws, and there are {len(laws)}; choose some of the runs", "kind"
        )
    metric, amount = laws[0].metric, "Training tokens D" if laws[0].amount == "tokens" else laws[0].amount
    y_label = f"Residual of {metric.noun} (%)" if kind == "law_residuals" else metric.label
    axes, notes = new_axes(look, "Model size N" if kind == "isoflop" else amount, y_label), []
    drawn = [runs for runs in laws if runs.law._model or (kind == "law" and len(runs.design.loss))]
    for runs, marker, line in zip(drawn, _MARKERS, _LINES, strict=False):
        shape = {"marker": marker, "markersize": 0.45 * look.font_size, "linestyle": line}
        prefix = f"{runs.label}, " if len(laws) > 1 else ""
        draw = {"law": _by_size, "isoflop": _isoflop, "law_residuals": _residuals}[kind]
        notes.append(draw(axes, runs, prefix, shape))
    if not drawn:
        return finish(axes, look, False, laws[0].law.summary)
    axes.set(xscale="log", yscale="linear" if kind == "law_residuals" else "log")
    return finish(axes, look, True, " ".join(dict.fromkeys(notes)))


def widths_figure(series: Sequence[Series], look: Look) -> Figure:
    axes, trends = new_axes(look, "Width d", f"Decay exponent of {series[0].metric.noun}"), width_trends(series)
    if not trends:
        return finish(axes, look, False, "It needs HyT curves that differ in model.dim.")
    for trend, style in zip(trends, styles([(trend.curvature, trend.vary) for trend in trends], look), strict=True):
        dims, *ends = columns_of(trend.points, "dim", "exponent", "low", "high")
        draw_error_bars(axes, dims, ends, trend.label, style)
        bent = np.array([point.verdict == "poor_fit" for point in trend.points])
        axes.plot(dims[bent], ends[0][bent], linestyle="none", markerfacecolor="white", **style)
    points = [point for trend in trends for point in trend.points]
    between = np.geomspace(min(point.dim for point in points), max(point.dim for point in points))
    draw_series(
        axes, between, 1 / (2 * between), "The HyT paper's 1/(2d), for squared error", linestyle="--", color=GREY
    )
    axes.set_xscale("log")
    hollow = " Hollow: the average slope of a curve that is not a power law."
    return finish(axes, look, True, "Bars: 95% intervals." + hollow * any(one.verdict == "poor_fit" for one in points))


def _by_size(axes: Axes, runs: LawRuns, prefix: str, shape: Style) -> str:
    design, model = runs.design, runs.law._model if runs.law.verdict != "not_separable" else None
    for points, name, colour in _levels(design.sizes):
        tokens = design.tokens[points]
        draw_series(
            axes, tokens, design.loss[points], f"{prefix}N = {name}", **shape | {"color": colour, "linestyle": "none"}
        )
        between = np.geomspace(tokens.min(), tokens.max())
        if model:
            size = np.exp(np.log(design.sizes[points]).mean())
            axes.plot(between, model.fitted(np.full(len(between), size), between), **_line(runs, shape, colour))
    return _about_the_lines(runs) if model else runs.law.summary


def _isoflop(axes: Axes, runs: LawRuns, prefix: str, shape: Style) -> str:
    """Draw the law's profile at the runs' own budgets, where they have a few. Otherwise they are binned by compute."""
    design, model = runs.design, runs.law._model
    assert model
    flops = 6 * design.sizes * design.tokens
    for points, _, colour in _levels(flops, _SAME_BUDGET):
        budget, is_shared = (
            float(np.exp(np.log(flops[points]).mean())),
            np.ptp(np.log(flops[points])) < 2 * _SAME_BUDGET,
        )
        label = f"{prefix}C {'=' if is_shared else '≈'} {budget:.2g}"
        draw_series(
            axes, design.sizes[points], design.loss[points], label, **shape | {"color": colour, "linestyle": "none"}
        )
        if runs.law.allocation_exponent is not None:
            sizes = np.geomspace(design.sizes.min() / 1.5, design.sizes.max() * 1.5, 200)
            sizes = sizes[
                (budget / 6 / sizes >= design.tokens.min() / 2) & (budget / 6 / sizes <= design.tokens.max() * 2)
            ]
            profile = model.fitted(sizes, budget / 6 / sizes)
            axes.plot(sizes, profile, **_line(runs, shape, colour))
            if len(sizes) and 0 < (best := profile.argmin()) < len(sizes) - 1:
                axes.plot(sizes[best], profile[best], "k+", markersize=7)
    if runs.law.allocation_exponent is None:
        return runs.law.summary
    return f"{_about_the_lines(runs)} Crosses: the best size at C = 6ND FLOPs."


def _residuals(axes: Axes, runs: LawRuns, prefix: str, shape: Style) -> str:
    design, model = runs.design, runs.law._model
    assert model
    axes.axhline(0, color=GREY, linewidth=1)
    for points, name, colour in _levels(design.sizes):
        residuals, style = 100 * np.expm1(model.residuals[points]), shape | {"color": colour, "linestyle": "none"}
        draw_series(axes, design.tokens[points], residuals, f"{prefix}N = {name}", **style)
    return "The mean over the closest law, minus 1."


def _line(runs: LawRuns, shape: Style, colour: object) -> Style:
    is_rejected = runs.law.verdict == "poor_fit"
    return {
        "color": colour,
        "linewidth": 0.8 if is_rejected else 1.2,
        "linestyle": ":" if is_rejected else shape["linestyle"],
    }


def _about_the_lines(runs: LawRuns) -> str:
    return "Dotted: the closest law, which the runs reject." if runs.law.verdict == "poor_fit" else "Lines: the law."


def _levels(values: Floats, tolerance: float = 1e-9) -> list[tuple[NDArray[np.intp], str, object]]:
    """Split the points by a value, or by ranges of it if it has many. Returns their places, a name and a colour."""
    order = np.argsort(values, kind="stable")
    logs = np.log(values[order])
    starts = np.flatnonzero(np.diff(logs) > tolerance) + 1
    if len(starts) >= _MOST_LEVELS:
        starts = np.unique(np.searchsorted(logs, np.linspace(logs[0], logs[-1], _MOST_LEVELS // 2 + 2)[1:-1]))
    parts = np.split(order, starts)
    colours = matplotlib.colormaps["viridis"](np.linspace(0, 0.85, len(parts)))
    names = [" to ".join(dict.fromkeys(map(as_amount, values[part][[0, -1]]))) for part in parts]
    return list(zip(parts, names, map(tuple, colours), strict=True))
