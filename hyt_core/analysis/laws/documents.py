"""A joint law with all that is reported of it, as REST and `--json` give it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyt_core.analysis.curves import curve_label, finite
from hyt_core.analysis.laws.design import Design, design_of
from hyt_core.analysis.laws.law import Allocation, BackTest, Law, LawFit, fit_design
from hyt_core.analysis.stats.sample import Floats
from hyt_core.analysis.units import TOKENS, Unit
from hyt_core.settings import InputError
from hyt_core.tasks.metrics import Metric

MAX_LAWS = 100


@dataclass(frozen=True, eq=False)
class LawRuns:
    """The raw numbers of a law, with one entry a run."""

    curvature: float | None
    vary: dict[str, Any]
    metric: Metric
    sizes: Floats
    tokens: Floats
    values: Floats
    seeds: NDArray[Any] | None
    notes: Sequence[str] = ()
    unit: Unit = TOKENS  # of D

    @property
    def label(self) -> str:
        return curve_label(self.curvature, self.vary) or self.metric.name

    @cached_property
    def design(self) -> Design:
        return design_of(self.sizes, self.tokens, self.values, self.seeds)

    @cached_property
    def law(self) -> Law:
        law = fit_design(self.design, self.metric.noun)
        notes = [*self.notes, *law.notes]
        if self.unit != TOKENS:
            why = f"D counts {self.unit.plural}" if self.unit.is_ours else f"{self.unit.name!r} is not named as tokens"
            notes.append(f"{why}, so C = 6ND does not apply and no budget is allocated.")
        return replace(law, notes=notes)


@dataclass(frozen=True, kw_only=True)
class LawQuestions:
    sizes: Sequence[float] = ()  # forecast each of these
    tokens: Sequence[float] = ()  # at each of these
    flops: Sequence[float] = ()  # by default 1, 10 and 100 times the largest run's


@dataclass(frozen=True, kw_only=True)
class LawPoint:
    parameters: float
    tokens: float
    mean: float
    fitted: float | None  # by the closest law, whether or not it holds
    residual: float | None  # the mean over that, minus 1


@dataclass(frozen=True, kw_only=True)
class LawForecast:
    parameters: float
    tokens: float
    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True, kw_only=True)
class LawReport(LawFit):
    curvature: float | None
    vary: dict[str, Any]
    metric: str
    label: str
    unit: str
    points: list[LawPoint]
    back_test: list[BackTest]
    back_test_error: float | None  # the mean of its absolute relative errors
    forecast_shares: dict[str, float]  # of each form of law in the forecasts
    predictions: list[LawForecast]  # only when asked for
    allocations: list[Allocation]


@dataclass(frozen=True, kw_only=True)
class Laws:
    law: LawReport | None  # the only one, or None if there are several
    laws: list[LawReport]  # one for each curvature and group
    unit: str  # what D counts


def laws_document(every: Sequence[LawRuns], asked: LawQuestions, unit: Unit) -> Laws:
    if len(every) > MAX_LAWS:
        raise InputError(f"the runs make {len(every):,} laws, over the limit of {MAX_LAWS}", "group")
    reports = [_report(runs, asked) for runs in every]
    return Laws(law=reports[0] if len(reports) == 1 else None, laws=reports, unit=unit.name)


def law_answer(laws: Sequence[LawReport]) -> list[str]:
    return [f"{law.label}: {law.summary}" if len(laws) > 1 else law.summary for law in laws]


def _report(runs: LawRuns, asked: LawQuestions) -> LawReport:
    law, design = runs.law, runs.design
    errors = [abs(run.value / run.measured - 1) for run in law.back_test]
    fitted = law._model.fitted(design.sizes, design.tokens) if law._model else np.full(law.n_points, np.nan)
    return LawReport(
        **{item.name: getattr(law, item.name) for item in fields(LawFit)},
        curvature=runs.curvature,
        vary=runs.vary,
        metric=runs.metric.name,
        label=runs.label,
        unit=runs.unit.name,
        points=[
            LawPoint(parameters=size, tokens=tokens, mean=mean, fitted=finite(best), residual=finite(mean / best - 1))
            for size, tokens, mean, best in np.column_stack([design.sizes, design.tokens, design.loss, fitted]).tolist()
        ],
        back_test=law.back_test,
        back_test_error=float(np.mean(errors)) if errors else None,
        forecast_shares=law.forecast_shares,
        predictions=_predictions(law, design, asked),
        allocations=_allocations(law, design, asked) if runs.unit == TOKENS else [],
    )


def _predictions(law: Law, design: Design, asked: LawQuestions) -> list[LawForecast]:
    """Forecast each size at each amount of data. Where only one of the two is asked, the other is the largest run's."""
    if law._model is None or not (asked.sizes or asked.tokens):
        return []
    grid = np.meshgrid(asked.sizes or [design.sizes.max()], asked.tokens or [design.tokens.max()], indexing="ij")
    sizes, tokens = (axis.ravel() for axis in grid)
    band = law.predict(sizes, tokens)
    return [
        LawForecast(parameters=size, tokens=amount, value=finite(value), low=finite(low), high=finite(high))
        for size, amount, value, low, high in np.column_stack([sizes, tokens, band.value, band.low, band.high]).tolist()
    ]


def _allocations(law: Law, design: Design, asked: LawQuestions) -> list[Allocation]:
    if law.allocation_exponent is None:
        return []
    largest = float(f"{6 * (design.sizes * design.tokens).max():.2g}")
    return [law.allocate(flops) for flops in asked.flops or (largest, 10 * largest, 100 * largest)]
