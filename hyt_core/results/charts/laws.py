"""Charts of joint laws: the curves by size, the IsoFLOP profiles, and the residuals."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hyt_core.analysis.formatting import as_amount
from hyt_core.analysis.laws.documents import LawRuns
from hyt_core.analysis.stats.sample import Floats
from hyt_core.results.charts.chart import Chart, Mark, Panel, Style, Trace
from hyt_core.results.charts.encoding import GREY, ramp_colour
from hyt_core.results.view import View
from hyt_core.settings import InputError

LawKind = Literal["law", "isoflop", "law_residuals"]

_SHAPES = (((), "circle"), ((7, 3), "square"), ((10, 3, 2, 3), "triangle"), ((10, 3, 2, 3, 2, 3), "diamond"))
MOST_LAWS_DRAWN = len(_SHAPES)  # in one figure

_MOST_LEVELS = 10  # sizes or budgets with a colour of their own; more are binned
_SAME_BUDGET = 0.05  # in ln C


def law_chart(view: View, kind: LawKind) -> Chart:
    """Chart each of a view's laws, with a line and a marker of its own."""
    laws = view.law_runs
    if not laws:
        raise InputError("these curves have no joint law", "kind")
    if len(laws) > MOST_LAWS_DRAWN:
        reason = f"a figure holds {MOST_LAWS_DRAWN} laws, and there are {len(laws)}; choose some of the runs"
        raise InputError(reason, "kind")
    drawn = [runs for runs in laws if runs.law._model or (kind == "law" and len(runs.design.loss))]
    traces = []
    for runs, shape in zip(drawn, _SHAPES, strict=False):
        for trace in {"law": _by_size, "isoflop": _isoflop, "law_residuals": _residuals}[kind](runs, Style("", *shape)):
            is_one_of_several = len(laws) > 1 and trace.label
            traces.append(replace(trace, label=f"{runs.label}, {trace.label}") if is_one_of_several else trace)
    metric = laws[0].metric
    return Chart(
        x_label="Model size N" if kind == "isoflop" else laws[0].unit.axis("D"),
        y_label=f"Residual of {metric.noun} (%)" if kind == "law_residuals" else metric.label,
        log_x=True,
        log_y=kind != "law_residuals",
        panels=[Panel("", traces)],
        notes=list(dict.fromkeys(_note(runs, kind) for runs in drawn)),
        why_empty=laws[0].law.summary,
    )


def _by_size(runs: LawRuns, shape: Style) -> Iterator[Trace]:
    design, model = runs.design, runs.law._model
    for points, name, style in _levels(design.sizes, shape):
        tokens = design.tokens[points]
        yield _points(f"N = {name}", style, tokens, design.loss[points])
        if model and runs.law.verdict != "not_separable":
            between = np.geomspace(tokens.min(), tokens.max())
            size = np.exp(np.log(design.sizes[points]).mean())
            yield _line(runs, style, between, model.fitted(np.full(len(between), size), between))


def _isoflop(runs: LawRuns, shape: Style) -> Iterator[Trace]:
    """Give the law's profile at the runs' own budgets, where they have a few. Otherwise they are binned by compute."""
    design, model = runs.design, runs.law._model
    flops = 6 * design.sizes * design.tokens
    for points, _, style in _levels(flops, shape, _SAME_BUDGET):
        budget = float(np.exp(np.log(flops[points]).mean()))
        is_shared = np.ptp(np.log(flops[points])) < 2 * _SAME_BUDGET
        yield _points(f"C {'=' if is_shared else '≈'} {budget:.2g}", style, design.sizes[points], design.loss[points])
        if model is None or runs.law.allocation_exponent is None:
            continue
        sizes = np.geomspace(design.sizes.min() / 1.5, design.sizes.max() * 1.5, 200)
        tokens = budget / 6 / sizes
        is_near = (tokens >= design.tokens.min() / 2) & (tokens <= design.tokens.max() * 2)
        sizes, profile = sizes[is_near], model.fitted(sizes[is_near], tokens[is_near])
        yield _line(runs, style, sizes, profile)
        best = int(profile.argmin()) if len(sizes) else 0
        if 0 < best < len(sizes) - 1:
            yield _points("", Style("#000000", marker="plus"), sizes[[best]], profile[[best]])


def _residuals(runs: LawRuns, shape: Style) -> Iterator[Trace]:
    design, model = runs.design, runs.law._model
    assert model
    yield Trace(style=Style(GREY), role="guide", line=[(design.tokens.min(), 0), (design.tokens.max(), 0)])
    for points, name, style in _levels(design.sizes, shape):
        yield _points(f"N = {name}", style, design.tokens[points], 100 * np.expm1(model.residuals[points]))


def _note(runs: LawRuns, kind: LawKind) -> str:
    law = runs.law
    lines = "Dotted: the closest law, which the runs reject." if law.verdict == "poor_fit" else "Lines: the law."
    if kind == "law":
        return lines if law._model and law.verdict != "not_separable" else law.summary
    if kind == "isoflop":
        return law.summary if law.allocation_exponent is None else f"{lines} Crosses: the best size at C = 6ND FLOPs."
    return "The mean over the closest law, minus 1."


def _points(label: str, style: Style, xs: Floats, ys: Floats) -> Trace:
    return Trace(label=label, style=style, role="points", marks=[Mark(x=x, y=y) for x, y in zip(xs, ys, strict=True)])


def _line(runs: LawRuns, style: Style, xs: Floats, ys: Floats) -> Trace:
    is_rejected = runs.law.verdict == "poor_fit"
    style = replace(style, dash=(2, 3)) if is_rejected else style
    return Trace(style=style, line=list(zip(xs, ys, strict=True)), is_faint=is_rejected)


def _levels(values: Floats, shape: Style, tolerance: float = 1e-9) -> Iterator[tuple[NDArray[np.intp], str, Style]]:
    """Split the points by a value, or by ranges of it if it has many. Yields their places, a name and a style."""
    order = np.argsort(values, kind="stable")
    logs = np.log(values[order])
    starts = np.flatnonzero(np.diff(logs) > tolerance) + 1
    if len(starts) >= _MOST_LEVELS:
        starts = np.unique(np.searchsorted(logs, np.linspace(logs[0], logs[-1], _MOST_LEVELS // 2 + 2)[1:-1]))
    for number, part in enumerate(np.split(order, starts)):
        name = " to ".join(dict.fromkeys(map(as_amount, values[part][[0, -1]])))
        yield part, name, replace(shape, colour=ramp_colour(number / max(len(starts), 1)))
