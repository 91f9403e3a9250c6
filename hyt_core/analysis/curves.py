"""Curves: a metric against tokens for one curvature and one choice of the `vary` axes, with its fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hyt_core.analysis.stats.fit import Fit, fit_sample
from hyt_core.analysis.stats.sample import Floats, Sample, complete_sample, mean_interval
from hyt_core.settings import Settings
from hyt_core.tasks.metrics import RMSE, Metric
from hyt_core.tasks.registry import task_kind


@dataclass(frozen=True, kw_only=True)
class Variant:
    """One choice of a value on every `vary` axis."""

    vary: dict[str, Any]
    settings: Settings
    curvatures: list[float]
    token_counts: list[int]
    fingerprint: str | None  # of the corpus
    factory_digest: str | None  # of a custom model's source
    task_digest: str | None = None  # of the module of a task from $HYT_TASKS


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which numbers to fit."""

    metric: str | None = None  # by default, the task's own
    epoch: int | None = None  # by default, what each trial reported at its end
    min_tokens: float | None = None
    max_tokens: float | None = None


@dataclass(frozen=True, kw_only=True)
class Point:
    tokens: int | float
    n: int  # seeds with a value
    mean: float | None
    sd: float | None
    low: float | None  # the mean's 95% interval
    high: float | None
    diverged: int
    missing: int  # pending, failed, or without this metric
    baseline: float | None  # the score of a predictor that ignores its input
    fitted: float | None


@dataclass(frozen=True, kw_only=True)
class CurveFit(Fit):
    curvature: float | None
    vary: dict[str, Any]
    metric: str
    n_diverged: int  # runs, which the fit leaves out
    reference_exponent: float | None  # the HyT paper's 1/(2d+1)
    minimax_exponent: float | None  # β/(2β + dn), on the holder task


@dataclass(frozen=True, kw_only=True)
class Curve:
    curvature: float | None
    vary: dict[str, Any]
    metric: str
    label: str
    points: list[Point]
    fit: CurveFit


@dataclass(frozen=True, kw_only=True, eq=False)
class Series:
    """The raw numbers of a curve."""

    curvature: float | None
    vary: dict[str, Any]
    metric: Metric
    tokens: Floats  # [T]
    seeds: list[Any]
    values: Floats  # [S, T], NaN where there is none
    diverged: Floats | None = None  # [T], counts
    baselines: Floats | None = None  # [S, T]
    settings: Settings | None = None
    notes: Sequence[str] = ()

    @property
    def label(self) -> str:
        return curve_label(self.curvature, self.vary) or self.metric.name

    @cached_property
    def sample(self) -> Sample:
        return complete_sample(self.tokens, np.where(self.values == 0, np.nan, self.values), self.seeds)

    @cached_property
    def curve(self) -> Curve:
        settings = self.settings
        fit, law = fit_sample(self.sample, self.metric)
        fitted = np.full(len(self.tokens), np.nan)
        if fit.exponent is not None:
            x = np.log(self.tokens / self.sample.tokens[0])
            line = np.exp(np.log(self.sample.values).mean() - fit.exponent * (x - self.sample.x.mean()))
            fitted = law.predict(x) if law and fit.verdict == "identified" else line
            fitted[(x < 0) | (self.tokens > self.sample.tokens[-1])] = np.nan
        notes = [*self.notes, *fit.notes]
        if diverged := 0 if self.diverged is None else int(self.diverged.sum()):
            notes.append(f"{diverged} diverged runs are left out, which flatters this curve.")
        place: dict[str, Any] = {"curvature": self.curvature, "vary": self.vary, "metric": self.metric.name}
        return Curve(
            **place,
            label=self.label,
            points=[self._point(j, fitted[j]) for j in range(len(self.tokens))],
            fit=CurveFit(
                **vars(replace(fit, notes=notes)),
                **place,
                n_diverged=diverged,
                reference_exponent=self._reference_exponent(),
                minimax_exponent=task_kind(settings.task.kind).minimax_exponent(settings) if settings else None,
            ),
        )

    def _reference_exponent(self) -> float | None:
        """Return the HyT paper's exponent, where it applies: the theorem is about HyT's squared error."""
        if self.settings and self.settings.model.kind == "hyt" and self.metric.noun == RMSE.noun:
            return 1 / (2 * self.settings.model.dim + 1)
        return None

    def _point(self, j: int, fitted: float) -> Point:
        values, tokens = self.values[np.isfinite(self.values[:, j]), j], float(self.tokens[j])
        mean, low, high = mean_interval(values) if len(values) else (None, None, None)
        diverged = 0 if self.diverged is None else int(self.diverged[j])
        baselines = np.zeros(0) if self.baselines is None else self.baselines[np.isfinite(self.baselines[:, j]), j]
        return Point(
            tokens=int(tokens) if tokens.is_integer() and tokens < 2**53 else tokens,
            n=len(values),
            mean=mean,
            sd=float(values.std(ddof=1)) if len(values) > 1 else None,
            low=low,
            high=high,
            diverged=diverged,
            missing=len(self.seeds) - len(values) - diverged,
            baseline=float(baselines.mean()) if len(baselines) else None,
            fitted=finite(fitted),
        )


@dataclass(frozen=True, kw_only=True)
class Reference:
    """The HyT paper's t^(−1/(2d+1)), through the smallest curvature's mean at the smallest t."""

    vary: dict[str, Any]
    exponent: float
    tokens: list[int | float]
    values: list[float]


def curve_label(curvature: float | None, vary: dict[str, Any]) -> str:
    parts = [f"{name} = {value}" for name, value in vary.items()]
    return ", ".join(parts if curvature is None else [*parts, f"c = {curvature:g}"])


def finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def reference_lines(curves: Sequence[Curve]) -> list[Reference]:
    """Return the paper's reference line for each variant. Curves come in order of curvature."""
    lines: list[Reference] = []
    for curve in curves:
        start, exponent = next((point for point in curve.points if point.mean), None), curve.fit.reference_exponent
        if start and start.mean and exponent and not any(line.vary == curve.vary for line in lines[-1:]):
            tokens = [point.tokens for point in curve.points]
            values = [start.mean * (t / start.tokens) ** -exponent for t in tokens]
            lines.append(Reference(vary=curve.vary, exponent=exponent, tokens=tokens, values=values))
    return lines
