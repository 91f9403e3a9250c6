"""A view and its chart, as the page's address states them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from fastapi import Depends, Query

from hyt_core.analysis.curves import Selection
from hyt_core.analysis.stats.sample import listed_columns
from hyt_core.results.charts.chart import Layer, Look
from hyt_core.results.charts.figures import has_epochs
from hyt_core.results.view import View
from hyt_core.settings import InputError
from hyt_service.api.context import Service
from hyt_service.api.page.tables import uploaded_table
from hyt_service.api.routes.results import At, AtSize, Flops, Target
from hyt_service.api.routes.tools import HowToRead

ChartKind = Literal["tokens", "epochs", "residuals", "local", "differences"]

MAX_SWEEPS = 8

_MOST_SIZES_OFFERED = 60


@dataclass
class Asked:
    service: Service
    options: HowToRead  # the range of t, and how to read a table
    sweep: Annotated[list[str] | None, Query(max_length=MAX_SWEEPS)] = None
    table: str | None = None  # an upload, in place of sweeps
    metric: str | None = None
    hide: Annotated[list[str] | None, Query(max_length=2000)] = None
    off: Annotated[list[Layer] | None, Query()] = None
    chart: ChartKind | None = None
    colour: str | None = None
    line: str | None = None
    compare_by: str | None = None
    reference: str | None = None
    at: At = None
    target: Target = None
    at_size: AtSize = None
    flops: Flops = None

    @cached_property
    def view(self) -> View:
        """It compares along the axis asked for while the shown curves differ in it, and else the first that they do."""
        if bool(self.sweep) == bool(self.table):
            raise InputError("name either sweeps or a table", "sweep")
        table = uploaded_table(self.service.store, self.table, self.options) if self.table else None
        view = View(
            tuple(map(self.service.sweep, dict.fromkeys(self.sweep or ()))),
            Selection(metric=self.metric, min_tokens=self.options.min_tokens, max_tokens=self.options.max_tokens),
            table=table,
            is_for_reading=True,
            hidden=self.hide or (),
            at=self.at or (),
            target=table.as_fitted(self.target) if table and self.target else self.target,
            at_size=self.at_size or (),
            flops=self.flops or (),
        )
        axes = view.varying_axes
        compare_by = self.compare_by if self.compare_by in axes else next(iter(axes), "curvature")
        is_shown = any(one.label == self.reference for one in view.series)
        return replace(view, compare_by=compare_by, reference=self.reference if is_shown else None)

    @property
    def visible(self) -> View:
        """The view, for what needs at least one curve."""
        if not self.view.series:
            raise InputError("Every curve is hidden.")
        return self.view

    @property
    def sizes(self) -> list[float]:
        """The values of t from which a range can be chosen."""
        if not self.table:
            return sorted({tokens for member in self.view.every for tokens in member.token_counts})
        whole = uploaded_table(self.service.store, self.table, replace(self.options, min_tokens=None, max_tokens=None))
        every = np.unique(np.concatenate([one.tokens for one in whole.series]))
        return list(every[listed_columns(every, _MOST_SIZES_OFFERED)].tolist())

    @property
    def look(self) -> Look:
        return Look(has_panels=True, off=self.off or (), colour=self.colour, line=self.line)

    @property
    def kinds(self) -> list[ChartKind]:
        """The charts that can be drawn, with the default first."""
        view = self.view
        counts = view.most_sizes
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
