"""Figures fit for a paper. A fit that the data reject is never drawn, and its exponent is never given."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hyt_core.analysis.charts.encoding import GREY
from hyt_core.analysis.comparisons import compare, left_out
from hyt_core.analysis.curves import Curve, Series, curve_label, reference_lines
from hyt_core.analysis.formatting import with_interval
from hyt_core.analysis.reports.canvas import (
    Look,
    Style,
    columns_of,
    draw_band,
    draw_error_bars,
    draw_series,
    finish,
    new_axes,
    styles,
)
from hyt_core.analysis.stats.sample import quantile
from hyt_core.tasks.metrics import Metric

CurvesKind = Literal["tokens", "exponents", "differences", "residuals"]

_BANDS = {"sd": "Bands: ±1 s.d. over seeds.", "interval": "Bands: 95% intervals of the mean."}
_DEEPEST_BAND = 4  # a log axis makes room for a band down to the mean over this


def curves_figure(kind: CurvesKind, series: Sequence[Series], look: Look, compare_by: str = "curvature") -> Figure:
    if kind == "differences":
        return _differences_figure(series, look, compare_by)
    return {"tokens": _tokens_figure, "exponents": _exponents_figure, "residuals": _residuals_figure}[kind](
        series, look
    )


def epochs_figure(histories: Sequence[tuple[str, pd.DataFrame]], metric: Metric, look: Look) -> Figure:
    """Plot a metric against epochs. Each history is a label and the rows of one curvature at one token count."""
    axes, seeds = new_axes(look, "Epoch", metric.label), 0
    places = [(rows.curvature.iloc[0], rows.variant.iloc[0]) for _, rows in histories]
    for (label, rows), style in zip(histories, styles(places, look), strict=True):
        epochs = rows.groupby("epoch")[metric.name].agg(["mean", "std", "sem", "count"])
        mean, half = (
            epochs["mean"],
            epochs["std"] if look.band == "sd" else epochs["sem"] * epochs["count"].map(quantile),
        )
        draw_band(axes, epochs.index, (mean - half).clip(lower=0), mean + half, style)
        draw_series(axes, epochs.index, mean, label, linewidth=1.2, markevery=max(len(epochs) // 10, 1), **style)
        seeds = max(seeds, rows.seed.nunique())
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return finish(axes, look, seeds > 0, _BANDS[look.band] if seeds > 1 else "One run each." * seeds)


def _tokens_figure(series: Sequence[Series], look: Look) -> Figure:
    axes, bands = _against_tokens(series, look, series[0].metric.label), []
    for one, style in zip(series, _styles(series, look), strict=True):
        t, mean, sd, low, high, fitted = columns_of(one.curve.points, "tokens", "mean", "sd", "low", "high", "fitted")
        bands.append((t, mean, *((mean - sd, mean + sd) if look.band == "sd" else (low, high)), style))
        if np.isfinite(fitted).any():
            axes.plot(t, fitted, color=style["color"], linewidth=1.2)
        else:
            axes.plot(t, mean, color=style["color"], linewidth=0.7, linestyle=(0, (1, 1)))
        draw_series(axes, t, mean, _with_finding(one), linestyle="none", **style)
        thinned = np.array([point.diverged > 0 for point in one.curve.points], bool)
        axes.plot(t[thinned], mean[thinned], linestyle="none", markerfacecolor="white", **style)
    curves = [one.curve for one in series]
    _baselines_and_references(axes, curves, series[0].metric)
    if not any(point.mean for curve in curves for point in curve.points):
        return finish(axes, look, False, "")
    axes.set(xscale="log", yscale="log")
    notes = _bands_on_a_log_axis(axes, bands, look)
    notes += ["Solid lines: fits."] * any(point.fitted for curve in curves for point in curve.points)
    return finish(axes, look, True, " ".join(notes))


def _with_finding(one: Series) -> str:
    fit = one.curve.fit
    if one.diverged_throughout:
        return f"{one.label}: every run diverged"
    if fit.exponent is None:
        finding = ": no values" * one.is_blank
    elif not any(point.fitted for point in one.curve.points):
        finding = ": not a power law"
    else:
        finding = f": exponent {with_interval(fit.exponent, fit.exponent_low, fit.exponent_high)}".replace("-", "−")
    return one.label + finding + (f", {fit.n_diverged} diverged (hollow)" if fit.n_diverged else "")


def _baselines_and_references(axes: Axes, curves: Sequence[Curve], metric: Metric) -> None:
    firsts = {repr(curve.vary): curve for curve in reversed(curves) if any(point.baseline for point in curve.points)}
    for i, curve in enumerate(firsts.values()):
        label = None if i else f"Baseline: {metric.baseline}"
        t, baseline = columns_of(curve.points, "tokens", "baseline")
        draw_series(axes, t, baseline, label, linestyle="-.", color=GREY, linewidth=1)
    lines = reference_lines(curves)
    for i, line in enumerate(lines):
        rate = f"1/{round(1 / line.exponent)}" if len({line.exponent for line in lines}) == 1 else "1/(2d+1)"
        label = None if i else f"The HyT paper's exponent, {rate}"
        draw_series(axes, line.tokens, line.values, label, linestyle="--", color=GREY, linewidth=1)


def _bands_on_a_log_axis(axes: Axes, bands: list[tuple[Any, ...]], look: Look) -> list[str]:
    """Draw each (t, mean, low, high, style) whole. One that nears 0 runs off the plot, and the notes say so."""
    bands = [band for band in bands if np.isfinite(band[3]).any()]
    for t, mean, low, high, _ in bands:
        axes.update_datalim(np.column_stack([[*t, *t], [*np.maximum(low, mean / _DEEPEST_BAND), *high]]))
    axes.autoscale_view()
    bottom, _ = axes.set_ylim(axes.get_ylim())
    for t, _, low, high, style in bands:
        draw_band(axes, t, np.maximum(low, bottom / 100), high, style)
    runs_off = any((low < bottom).any() for _, _, low, _, _ in bands)
    return [_BANDS[look.band]] * bool(bands) + ["Some reach below the plot, perhaps to 0."] * runs_off


def _exponents_figure(series: Sequence[Series], look: Look) -> Figure:
    curves = [one.curve for one in series]
    curvatures = sorted({curve.curvature or 0 for curve in curves})
    by_curvature = any(curve.curvature is not None for curve in curves)
    axes = new_axes(look, "Curvature c" if by_curvature else "", f"Decay exponent of {series[0].metric.noun}")
    variants = list(dict.fromkeys(repr(curve.vary) for curve in curves))
    for i, style in enumerate(styles([(None, variant) for variant in variants], look)):
        fits = [curve.fit for curve in curves if repr(curve.vary) == variants[i]]
        x = np.array([curvatures.index(fit.curvature or 0) for fit in fits]) + 0.5 * ((i + 0.5) / len(variants) - 0.5)
        rejected = np.array([fit.verdict == "poor_fit" for fit in fits])
        ends = [
            np.where(rejected, np.nan, end) for end in columns_of(fits, "exponent", "exponent_low", "exponent_high")
        ]
        draw_error_bars(axes, x, ends, curve_label(None, fits[0].vary) or None, style)
        for place in np.flatnonzero(rejected):
            local = [found.estimate for found in fits[place].local_exponents]
            axes.plot([x[place]] * len(local), local, "_", color=style["color"], markersize=6)
    for name, field in (
        ("The HyT paper's 1/(2d+1)", "reference_exponent"),
        ("Minimax β/(2β + dn)", "minimax_exponent"),
    ):
        for i, level in enumerate({getattr(curve.fit, field) for curve in curves} - {None}):
            line = axes.axhline(level, linestyle="--" if "HyT" in name else ":", color=GREY, linewidth=1, label=name)
            line.set_gid(None if i else f"series-{field}")
    axes.set_xticks(range(len(curvatures)), [f"{c:g}" if by_curvature else "" for c in curvatures])
    axes.set_xlim(-0.5, len(curvatures) - 0.5)
    verdicts = {curve.fit.verdict == "poor_fit" for curve in curves if curve.fit.exponent is not None}
    notes = {False: "Bars: 95% intervals.", True: "Dashes: the local exponents of a curve that is not a power law."}
    return finish(axes, look, bool(verdicts), " ".join(notes[rejected] for rejected in sorted(verdicts)))


def _differences_figure(series: Sequence[Series], look: Look, compare_by: str) -> Figure:
    metric, comparisons = series[0].metric, compare(series, compare_by)
    axes = _against_tokens(series, look, f"Difference in {metric.noun}" + (f" ({metric.unit})" if metric.unit else ""))
    axes.axhline(0, color=GREY, linewidth=1)
    style_of = {one.label: style for one, style in zip(series, _styles(series, look), strict=True)}
    for comparison in comparisons:
        ends = columns_of([point.rmse for point in comparison.points], "estimate", "low", "high")
        style = style_of[curve_label(comparison.curvature, comparison.vary)]
        draw_error_bars(axes, [point.tokens for point in comparison.points], ends, comparison.label, style)
    if comparisons:
        axes.set_xscale("log")
    else:
        return finish(axes, look, False, " ".join(left_out(series, compare_by)[:3]))
    untuned = " Untuned." if any(comparison.tuned is False for comparison in comparisons) else ""
    return finish(axes, look, True, f"Paired by seed. Bars: 95% intervals, each for itself alone.{untuned}")


def _residuals_figure(series: Sequence[Series], look: Look) -> Figure:
    axes = _against_tokens(series, look, f"Residual of {series[0].metric.noun} (%)")
    axes.axhline(0, color=GREY, linewidth=1)
    for one, style in zip(series, _styles(series, look), strict=True):
        t, residual, mean, low, high = columns_of(one.curve.points, "tokens", "residual", "mean", "low", "high")
        ends = [100 * (values / mean * (1 + residual) - 1) for values in (mean, low, high)]
        draw_error_bars(axes, t, ends, one.label + ": rejected" * (one.curve.fit.verdict == "poor_fit"), style)
    if drawn := any(point.residual is not None for one in series for point in one.curve.points):
        axes.set_xscale("log")
    return finish(axes, look, drawn, "The mean over the best law, minus 1. Bars: 95% intervals of the mean." * drawn)


def _against_tokens(series: Sequence[Series], look: Look, y_label: str) -> Axes:
    return new_axes(look, "Training tokens t" if series[0].amount == "tokens" else series[0].amount, y_label)


def _styles(series: Sequence[Series], look: Look) -> list[Style]:
    return styles([(one.curvature, one.vary) for one in series], look)
