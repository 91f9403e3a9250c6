"""A view as the page's address states it, and the chart that follows from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, get_args

from fastapi import Depends, Query

from hyt_core.analysis.charts.chart import Chart, Style
from hyt_core.analysis.charts.encoding import Encoding, place_of
from hyt_core.analysis.charts.kinds import ChartKind, Charts, Layer
from hyt_core.analysis.curves import Selection
from hyt_core.analysis.documents import CurveForecast, Fits, requested_forecasts
from hyt_core.analysis.formatting import axis_label
from hyt_core.models.registry import model_kind
from hyt_core.settings import InputError
from hyt_core.sweep.view import View
from hyt_service.api.context import Positive, Service
from hyt_service.api.routes.results import At, Target

MAX_SWEEPS = 8


@dataclass
class Asked:
    service: Service
    sweep: Annotated[list[str], Query(min_length=1, max_length=MAX_SWEEPS)]
    metric: str | None = None
    min_tokens: Positive | None = None
    max_tokens: Positive | None = None
    hide: Annotated[list[str] | None, Query(max_length=2000)] = None
    off: Annotated[list[Layer] | None, Query()] = None
    chart: ChartKind | None = None
    colour: str | None = None
    line: str | None = None
    compare_by: str | None = None
    at: At = None
    target: Target = None

    @cached_property
    def view(self) -> View:
        selection = Selection(metric=self.metric, min_tokens=self.min_tokens, max_tokens=self.max_tokens)
        return View([self.service.sweep(one) for one in dict.fromkeys(self.sweep)], selection, self.hide or ())

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding([member.series for member in self.view.every], self.colour, self.line)

    @property
    def compared_axis(self) -> str:
        """The one asked for while the shown curves differ in it, and otherwise the first in which they do."""
        axes = self.view.varying_axes
        return self.compare_by if self.compare_by in axes else next(iter(axes), "curvature")

    @cached_property
    def document(self) -> Fits:
        self.check_not_empty()
        return self.view.document(self.compared_axis)

    @cached_property
    def forecasts(self) -> list[CurveForecast]:
        return requested_forecasts(self.view.series, self.at or (), self.target)

    @cached_property
    def kinds(self) -> list[ChartKind]:
        """The charts that can be drawn, with the default first."""
        view = self.view
        counts = max((sum(map(view.selection.in_range, member.token_counts)) for member in view.shown), default=0)
        is_trained = any(one.settings and model_kind(one.settings).has_epochs for one in view.series)
        can_draw = {"tokens": True, "epochs": view.metric.per_epoch and is_trained, "local": counts > 1}
        can_draw |= {"residuals": counts > 2, "differences": bool(view.varying_axes)}
        kinds = [kind for kind in get_args(ChartKind) if can_draw[kind]]
        return sorted(kinds, key=lambda kind: kind != "epochs") if counts == 1 else kinds

    @property
    def kind(self) -> ChartKind:
        return self.chart if self.chart in self.kinds else self.kinds[0]

    def drawn(self) -> Chart:
        self.check_not_empty()
        charts = Charts(self.view.series, self.encoding, self.off or ())
        match self.kind:
            case "tokens":
                chart = charts.against_tokens(self.forecasts if self.at else ())
            case "epochs":
                chart = charts.against_epochs(self.view.histories())
            case "residuals":
                chart = charts.residuals()
            case "local":
                chart = charts.local_exponents()
            case "differences":
                chart = charts.differences(self.document.comparisons)
        return chart.framed()

    def key(self) -> list[tuple[str, Style]]:
        """Name the colours and lines in use, for a figure's legend."""
        shown = {item for one in self.view.series for item in place_of(one).items()}
        axes = (axis for axis in self.encoding.axes() if axis.role != "panel")
        every = ((axis.name, *pair) for axis in axes for pair in zip(axis.values, axis.styles, strict=True))
        named = [(axis_label(name, value), style) for name, value, style in every if (name, value) in shown]
        return named or [(self.view.series[0].label, self.encoding.style(self.view.series[0]))] * (
            len(self.view.series) == 1
        )

    def check_not_empty(self) -> None:
        if not self.view.shown:
            raise InputError("Every curve is hidden.")


Viewed = Annotated[Asked, Depends()]
