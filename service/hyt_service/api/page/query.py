"""A view and its chart, as the page's address states them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

from fastapi import Depends, Query

from hyt_core.analysis.curves import Selection
from hyt_core.results.charts.chart import Layer, Look
from hyt_core.results.charts.figures import has_epochs
from hyt_core.results.view import View
from hyt_core.settings import InputError
from hyt_service.api.context import Positive, Service
from hyt_service.api.routes.results import At, Target

ChartKind = Literal["tokens", "epochs", "residuals", "local", "differences"]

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
    reference: str | None = None
    at: At = None
    target: Target = None

    @cached_property
    def view(self) -> View:
        """It compares along the axis asked for while the shown curves differ in it, and else the first that they do."""
        view = View(
            tuple(map(self.service.sweep, dict.fromkeys(self.sweep))),
            Selection(metric=self.metric, min_tokens=self.min_tokens, max_tokens=self.max_tokens),
            is_for_reading=True,
            hidden=self.hide or (),
            at=self.at or (),
            target=self.target,
        )
        axes = view.varying_axes
        compare_by = self.compare_by if self.compare_by in axes else next(iter(axes), "curvature")
        is_shown = any(one.label == self.reference for one in view.series)
        return replace(view, compare_by=compare_by, reference=self.reference if is_shown else None)

    @property
    def visible(self) -> View:
        """The view, for what needs at least one curve."""
        if not self.view.shown:
            raise InputError("Every curve is hidden.")
        return self.view

    @property
    def look(self) -> Look:
        return Look(has_panels=True, off=self.off or (), colour=self.colour, line=self.line)

    @property
    def kinds(self) -> list[ChartKind]:
        """The charts that can be drawn, with the default first."""
        view = self.view
        counts = max((sum(map(view.selection.in_range, member.token_counts)) for member in view.shown), default=0)
        can_draw: dict[ChartKind, bool] = {
            "tokens": True,
            "epochs": has_epochs(view),
            "residuals": counts > 2,
            "local": counts > 1,
            "differences": bool(view.varying_axes),
        }
        kinds = [kind for kind, is_possible in can_draw.items() if is_possible]
        return sorted(kinds, key=lambda kind: kind != "epochs") if counts == 1 else kinds

    @property
    def kind(self) -> ChartKind:
        return self.chart if self.chart in self.kinds else self.kinds[0]


Viewed = Annotated[Asked, Depends()]
