"""Build each kind of chart from curves. A fit that the data reject is never drawn as one."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from hyt_core.analysis.charts.chart import Chart, Mark, Panel, Style, Trace
from hyt_core.analysis.charts.encoding import GREY, Encoding
from hyt_core.analysis.comparisons import Comparison
from hyt_core.analysis.curves import Point, Series, curve_label, reference_lines
from hyt_core.analysis.documents import CurveForecast
from hyt_core.analysis.formatting import as_count, counted, with_interval
from hyt_core.analysis.stats.sample import quantile

ChartKind = Literal["tokens", "epochs", "residuals", "local", "differences"]
Layer = Literal["band", "fit", "baseline", "reference", "log_x", "log_y"]

_HOLLOW = "Hollow: some runs diverged, and are left out, which flatters the point."
_CROSSED = "✕: every run diverged."


@dataclass(frozen=True)
class Charts:
    series: Sequence[Series]
    encoding: Encoding
    off: Collection[Layer]

    def against_tokens(self, forecasts: Sequence[CurveForecast]) -> Chart:
        traces = []
        for number, one in enumerate(self.series):
            points = [point for point in one.curve.points if point.n or point.diverged]
            marks = [self._mark(p.tokens, p.mean, p.low, p.high, p) for p in points]
            fitted = [(point.tokens, point.fitted) for point in points if point.fitted and "fit" not in self.off]
            trace = self._joined(number, marks)
            traces.append((one, replace(trace, line=fitted, is_faint=False) if fitted else trace))
        notes = ["Thick lines: fitted laws."] * any(not trace.is_faint for _, trace in traces)
        notes += ["Thin lines only join the means."] * any(trace.is_faint for _, trace in traces)
        for one, found in zip(self.series, forecasts, strict=False):
            marks = [self._mark(p.tokens, p.value, p.low, p.high) for p in found.points if p.value]
            style = self.encoding.style(one)
            traces.append((one, Trace(label=f"{one.label}, forecast", style=style, role="forecast", marks=marks)))
        notes += ["Bars: forecasts."] * bool(forecasts)
        label = self.series[0].metric.label
        return self._chart([*traces, *self._guides()], label, "of the mean", notes, log_y="log_y" not in self.off)

    def against_epochs(self, histories: Mapping[int, pd.DataFrame]) -> Chart:
        """`histories` has the rows of each curve's largest t, by the curve's place."""
        traces, metric = [], self.series[0].metric
        for number, rows in histories.items():
            marks = []
            for epoch, mean, error, runs in (
                rows.groupby("epoch")[metric.name].agg(["mean", "sem", "count"]).itertuples()
            ):
                half = error * quantile(runs) if runs > 1 else None
                ends = (None, None) if half is None else (max(mean - half, 0), mean + half)
                marks += [self._mark(epoch, mean, *ends)] * bool(runs)
            label = f"{self.series[number].label}, t = {as_count(rows.tokens.max())}"
            traces.append((self.series[number], replace(self._joined(number, marks), label=label, curve=None)))
        chart = self._chart(
            traces, metric.label, "of the mean", ["Each curve is at its largest t."], log_y="log_y" not in self.off
        )
        return replace(chart, x_label="Epoch", x_name="Epoch", log_x=False)

    def residuals(self) -> Chart:
        traces = []
        for number, one in enumerate(self.series):
            marks = []
            for point in one.curve.points:
                if point.residual is not None and (mean := point.mean):
                    ends = (
                        None if end is None else 100 * (end / mean * (1 + point.residual) - 1)
                        for end in (mean, point.low, point.high)
                    )
                    marks.append(self._mark(point.tokens, next(ends), next(ends), next(ends), point))
            traces.append((one, self._joined(number, marks)))
        label, note = f"Residual of {self.series[0].metric.noun} (%)", "The mean over the closest law, minus 1."
        return self._chart(traces + self._zero_lines(), label, "of the mean", [note])

    def local_exponents(self) -> Chart:
        traces = []
        for number, one in enumerate(self.series):
            marks = []
            for local in one.curve.fit.local_exponents:
                mark = self._mark(math.sqrt(local.tokens_from * local.tokens_to), local.estimate, local.low, local.high)
                span = f"from t = {as_count(local.tokens_from)} to {as_count(local.tokens_to)}"
                marks.append(replace(mark, text=f"{mark.text} {span}"))
            traces.append((one, replace(self._joined(number, marks), curve=None)))
        label, note = f"Local exponent of {self.series[0].metric.noun}", "A pure power law would be level."
        return replace(self._chart(traces + self._zero_lines(), label, "over seeds", [note]), x_name="")

    def differences(self, comparisons: Sequence[Comparison]) -> Chart:
        traces, places = [], {one.label: number for number, one in enumerate(self.series)}
        for found in comparisons:
            number = places[curve_label(found.curvature, found.vary)]
            marks = [self._mark(p.tokens, p.rmse.estimate, p.rmse.low, p.rmse.high) for p in found.points]
            traces.append((self.series[number], replace(self._joined(number, marks), label=found.label)))
        notes = ["Paired by seed; below 0 is better than the reference."]
        notes += ["Untuned."] * any(found.tuned is False for found in comparisons)
        label = f"Difference in {self.series[0].metric.noun}"
        return self._chart(traces + self._zero_lines(), label, "of each difference by itself", notes)

    def _mark(self, x: float, y: float | None, low: float | None, high: float | None, of: Point | None = None) -> Mark:
        runs = (
            [
                counted(of.n, "seed"),
                *[f"{of.diverged} diverged"] * bool(of.diverged),
                *[f"{of.missing} missing"] * bool(of.missing),
            ]
            if of
            else []
        )
        text = "every run diverged" if y is None else ", ".join([with_interval(y, low, high), *runs])
        low, high = (None, None) if "band" in self.off else (low, high)
        return Mark(x=x, y=y, low=low, high=high, text=text, is_thinned=bool(of and of.diverged))

    def _joined(self, number: int, marks: list[Mark]) -> Trace:
        one, line = self.series[number], [(mark.x, mark.y) for mark in marks if mark.y is not None]
        return Trace(
            label=one.label, style=self.encoding.style(one), curve=number, marks=marks, line=line, is_faint=True
        )

    def _guides(self) -> Iterable[tuple[Series, Trace]]:
        """Give each panel its distinct baselines, and the paper's line for each of its variants."""
        panels: dict[str, list[Series]] = {}
        for one in self.series:
            panels.setdefault(self.encoding.panel(one), []).append(one)
        for curves in panels.values():
            label, style = f"Baseline: {curves[0].metric.baseline}", Style(GREY, (2, 3))
            lines = {tuple((p.tokens, p.baseline) for p in one.curve.points if p.baseline): None for one in curves}
            for line in filter(None, lines) if "baseline" not in self.off else ():
                yield curves[0], Trace(label=label, style=style, role="guide", line=list(line))
            for found in reference_lines([one.curve for one in curves]) if "reference" not in self.off else ():
                points, style = list(zip(found.tokens, found.values, strict=True)), Style(GREY, (8, 4))
                yield curves[0], Trace(label="The HyT paper's t^(−1/(2d+1))", style=style, role="guide", line=points)

    def _zero_lines(self) -> list[tuple[Series, Trace]]:
        drawn = {self.encoding.panel(one): one for one in self.series if len(one.tokens)}
        ends = [(float(one.tokens[0]), float(one.tokens[-1])) for one in drawn.values()]
        lines = ([(first, 0.0), (last, 0.0)] for first, last in ends)
        return [
            (one, Trace(label="", style=Style(GREY), role="guide", line=line))
            for one, line in zip(drawn.values(), lines, strict=True)
        ]

    def _chart(
        self, traces: list[tuple[Series, Trace]], y_label: str, of_what: str, notes: list[str], *, log_y: bool = False
    ) -> Chart:
        panels: dict[str, list[Trace]] = {}
        for one, trace in traces:
            panels.setdefault(self.encoding.panel(one), []).append(trace)
        marks = [mark for _, trace in traces for mark in trace.marks]
        notes = [*[f"Bands: 95% intervals {of_what}."] * any(mark.low is not None for mark in marks), *notes]
        notes += [_HOLLOW] * any(mark.is_thinned and mark.y is not None for mark in marks)
        notes += [_CROSSED] * any(mark.y is None for mark in marks)
        shown = [Panel(title, found) for title, found in panels.items() if any(trace.marks for trace in found)]
        log_x = "log_x" not in self.off
        return Chart(x_label="Training tokens t", y_label=y_label, log_x=log_x, log_y=log_y, panels=shown, notes=notes)
