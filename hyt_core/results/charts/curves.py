"""Charts of a view's curves. A fit that the data reject is never drawn as one, and its exponent is never given."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hyt_core.analysis.comparisons import Comparison
from hyt_core.analysis.curves import Point, Series, curve_label, reference_lines
from hyt_core.analysis.formatting import as_count, axis_label, counted, listed, with_interval
from hyt_core.analysis.stats.sample import quantile
from hyt_core.analysis.units import TOKENS
from hyt_core.models.registry import model_kind
from hyt_core.results.charts.chart import Chart, Look, Mark, Panel, Style, Trace
from hyt_core.results.charts.encoding import GREY, PAPER, Encoding, OnePanel
from hyt_core.results.view import View

Placed = tuple[Series, Trace]  # a trace, and the curve in whose panel it goes

_BANDS = {"sd": "Bands: ±1 s.d. over seeds.", "interval": "Bands: 95% intervals of the mean."}


class CurveCharts:
    def __init__(self, view: View, look: Look) -> None:
        self._view, self._look = view, look
        self._series = view.series
        self._encoding: Encoding | OnePanel = OnePanel(view.series)
        if look.has_panels:
            self._encoding = Encoding(view.all_series, look.colour, look.line)

    @property
    def _has_a_log_y(self) -> bool:
        """A score that rises is plotted as it is, and so is a function's own that goes below 0."""
        has_negative_values = any((one.values < 0).any() for one in self._series)
        return not (self._view.metric.rises or has_negative_values or "log_y" in self._look.off)

    def against_tokens(self) -> Chart:
        traces = [(one, self._fitted(number)) for number, one in enumerate(self._series)]
        notes = []
        if any(not trace.is_faint for _, trace in traces):
            notes.append("Thick lines: fitted laws.")
        if any(trace.is_faint for _, trace in traces):
            notes.append("Thin lines only join the means.")
        if self._view.at and self._view.forecasts:
            notes.append("Bars: forecasts.")
            for one, found in zip(self._series, self._view.forecasts, strict=True):
                marks = [self._mark(p.tokens, p.value, p.low, p.high) for p in found.points if p.value]
                style = self._encoding.style(one)
                traces.append((one, Trace(label=f"{one.label}, forecast", style=style, role="forecast", marks=marks)))
        traces += [*self._guides(), *self._target_lines()]
        chart = self._chart(traces, self._view.metric.label, _BANDS[self._look.band], notes)
        return replace(chart, log_y=self._has_a_log_y)

    def against_epochs(self) -> Chart:
        traces = []
        for number, rows in self._view.histories().items():
            epochs = rows.groupby("epoch")[self._view.metric.name].agg(["mean", "std", "sem", "count"])
            marks = []
            for epoch, mean, sd, error, runs in epochs[epochs["count"] > 0].itertuples():
                if runs == 1:
                    marks.append(self._mark(epoch, mean, None, None))
                else:
                    half = sd if self._look.band == "sd" else error * quantile(runs)
                    low = max(mean - half, 0) if mean >= 0 else mean - half
                    marks.append(self._mark(epoch, mean, low, mean + half))
            label = f"{self._series[number].label}, t = {self._view.unit.of(rows.tokens.max())}"
            traces.append((self._series[number], replace(self._joined(number, marks), label=label, curve=None)))
        chart = self._chart(
            traces, self._view.metric.label, _BANDS[self._look.band], ["Each curve is at its largest t."]
        )
        log_y = self._look.has_panels and self._has_a_log_y
        is_reported = all(one.settings and model_kind(one.settings).is_opaque for one in self._series)
        return replace(
            chart,
            x_label="Call of report" if is_reported else "Epoch",
            x_name="Epoch",
            x_unit="",
            log_x=False,
            log_y=log_y,
        )

    def residuals(self) -> Chart:
        traces = []
        for number, one in enumerate(self._series):
            marks = []
            for point in one.curve.points:
                error = one.metric.flipped(point.mean)
                if point.residual is not None and error:
                    law = error / (1 + point.residual)
                    ends = one.metric.flipped_interval(point.low, point.high)
                    low, high = (None if end is None else 100 * (end / law - 1) for end in ends)
                    marks.append(self._mark(point.tokens, 100 * point.residual, low, high, point))
            label = f"{one.label}: rejected" if one.curve.fit.verdict == "poor_fit" else one.label
            traces.append((one, replace(self._joined(number, marks), label=label)))
        label = f"Residual of {self._view.metric.as_error.noun} (%)"
        notes = ["The mean over the closest law, minus 1."]
        return self._chart(traces + self._level_lines(0.0), label, _BANDS["interval"], notes)

    def local_exponents(self) -> Chart:
        traces = []
        for number, one in enumerate(self._series):
            marks = []
            for local in one.curve.fit.local_exponents:
                mark = self._mark(math.sqrt(local.tokens_from * local.tokens_to), local.estimate, local.low, local.high)
                span = f"from t = {as_count(local.tokens_from)} to {one.unit.of(local.tokens_to)}"
                marks.append(replace(mark, text=f"{mark.text} {span}"))
            traces.append((one, replace(self._joined(number, marks), curve=None)))
        label = f"Local exponent of {self._view.metric.as_error.noun}"
        notes = ["A pure power law would be level."]
        chart = self._chart(traces + self._level_lines(0.0), label, "Bands: 95% intervals over seeds.", notes)
        return replace(chart, x_name="")

    def differences(self) -> Chart:
        document, metric = self._view.document, self._view.metric
        places = {curve_label(one.curvature, one.vary): number for number, one in enumerate(self._series)}
        traces = []
        for found in document.comparisons:
            number = places[curve_label(found.curvature, found.vary)]
            marks = [self._mark(p.tokens, p.rmse.estimate, p.rmse.low, p.rmse.high) for p in found.points]
            traces.append((self._series[number], replace(self._joined(number, marks), label=found.label)))
        side = "above" if metric.rises else "below"
        notes = [f"Each curve minus {_reference(document.comparisons)}, paired by seed; {side} 0 is better."]
        untuned = [found.tuned is False for found in document.comparisons]
        if any(untuned):
            notes.append("Untuned." if all(untuned) else "Some are untuned.")
        if any(found.verdict == "different_data" for found in document.comparisons):
            notes.append("The data or the test sets differ.")
        label = f"Difference in {metric.noun} ({metric.unit})" if metric.unit else f"Difference in {metric.noun}"
        bands = "Bands: 95% intervals of each difference by itself."
        chart = self._chart(traces + self._level_lines(0.0), label, bands, notes)
        return replace(chart, why_empty=" ".join(document.comparison_notes[:3]))

    def _fitted(self, number: int) -> Trace:
        """Return a curve's means, with its law if that holds."""
        one = self._series[number]
        points = [point for point in one.curve.points if point.n or point.diverged]
        trace = self._joined(
            number, [self._mark(point.tokens, point.mean, *self._band(point), point) for point in points]
        )
        if not self._look.has_panels:
            trace = replace(trace, label=_with_finding(one))
        fitted = [(point.tokens, point.fitted) for point in points if point.fitted and "fit" not in self._look.off]
        return replace(trace, line=fitted, is_faint=False) if fitted else trace

    def _band(self, point: Point) -> tuple[float | None, float | None]:
        if self._look.band == "sd" and point.mean is not None and point.sd is not None:
            return point.mean - point.sd, point.mean + point.sd
        return point.low, point.high

    def _mark(self, x: float, y: float | None, low: float | None, high: float | None, of: Point | None = None) -> Mark:
        words = [with_interval(y, low, high)]
        if of:
            lost = {"diverged": of.diverged, "missing": of.missing}
            words += [counted(of.n, "seed"), *(f"{count} {fate}" for fate, count in lost.items() if count)]
        if "band" in self._look.off:
            low = high = None
        text = "every run diverged" if y is None else ", ".join(words)
        return Mark(x=x, y=y, low=low, high=high, text=text, is_hollow=bool(of and of.diverged))

    def _joined(self, number: int, marks: list[Mark]) -> Trace:
        one = self._series[number]
        line = [(mark.x, mark.y) for mark in marks if mark.y is not None]
        style = self._encoding.style(one)
        return Trace(label=one.label, style=style, curve=number, marks=marks, line=line, is_faint=True)

    def _guides(self) -> Iterator[Placed]:
        """Give each panel its distinct baselines, and the paper's line for each of its variants."""
        panels = defaultdict(list)
        for one in self._series:
            panels[self._encoding.panel(one)].append(one)
        for curves in panels.values():
            if "baseline" not in self._look.off:
                label = f"Baseline: {curves[0].metric.baseline}"
                lines = (tuple((p.tokens, p.baseline) for p in one.curve.points if p.baseline) for one in curves)
                for line in dict.fromkeys(filter(None, lines)):
                    yield curves[0], Trace(label=label, style=Style(GREY, (2, 3)), role="guide", line=list(line))
            if "reference" not in self._look.off:
                label = "The HyT paper's t^(−1/(2d+1))"
                for found in reference_lines([one.curve for one in curves]):
                    points = list(zip(found.tokens, found.values, strict=True))
                    yield curves[0], Trace(label=label, style=PAPER, role="guide", line=points)

    def _target_lines(self) -> list[Placed]:
        target = self._view.target
        return [] if target is None else self._level_lines(target, f"Target: {target:g}")

    def _level_lines(self, level: float, label: str = "") -> list[Placed]:
        measured = [one for one in self._series if len(one.tokens)]
        ends = [float(tokens) for one in measured for tokens in one.tokens[[0, -1]]]
        line = Trace(label=label, style=Style(GREY), role="guide", line=[(x, level) for x in sorted(set(ends))])
        return [(one, line) for one in {self._encoding.panel(one): one for one in measured}.values()]

    def _chart(self, traces: list[Placed], y_label: str, bands: str, notes: list[str]) -> Chart:
        panels = defaultdict(list)
        for one, trace in traces:
            panels[self._encoding.panel(one)].append(trace)
        marks = [mark for _, trace in traces for mark in trace.marks]
        if any(mark.low is not None for mark in marks):
            notes.insert(0, bands)
        if any(mark.is_hollow and mark.y is not None for mark in marks):
            notes.append("Hollow: some runs diverged, and are left out, which flatters the point.")
        if any(mark.y is None for mark in marks):
            notes.append("✕: every run diverged.")
        unit = self._view.unit
        return Chart(
            x_label=unit.axis("t"),
            x_unit=unit.plural if unit.is_ours and unit != TOKENS else "",
            y_label=y_label,
            log_x="log_x" not in self._look.off,
            log_y=False,
            panels=[Panel(title, found) for title, found in panels.items() if any(trace.marks for trace in found)],
            key=self._encoding.key(self._series),
            notes=notes,
        )


def _reference(comparisons: Sequence[Comparison]) -> str:
    """Name what the curves are compared with."""
    labels = list(dict.fromkeys(found.reference_label for found in comparisons))
    if len(labels) == 1:
        return labels[0]
    values = list(dict.fromkeys(axis_label(found.axis, found.reference) for found in comparisons))
    return f"its like at {listed(values, joiner='or')}" if values else "its reference"


def _with_finding(one: Series) -> str:
    """Return a curve's label with its exponent, for a figure that must stand alone."""
    fit = one.curve.fit
    if one.diverged_throughout:
        return f"{one.label}: every run diverged"
    if fit.exponent is None:
        finding = ": no values" if one.is_blank else ""
    elif not any(point.fitted for point in one.curve.points):
        finding = ": not a power law"
    else:
        finding = f": exponent {with_interval(fit.exponent, fit.exponent_low, fit.exponent_high)}".replace("-", "−")
    return one.label + finding + (f", {fit.n_diverged} diverged (hollow)" if fit.n_diverged else "")
