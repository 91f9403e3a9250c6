"""Curves: a metric against the amount of data, for one curvature and one choice of the other axes, with its fit.

A score that rises is fitted as its error, 1 − score. So a `Series` and a fit hold errors, and a `Point` the score.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hyt_core.analysis.formatting import as_setting, axis_label, counted
from hyt_core.analysis.stats.fit import fit_sample
from hyt_core.analysis.stats.power_law import PowerLaw
from hyt_core.analysis.stats.sample import (
    MOST_LISTED,
    Context,
    Floats,
    Sample,
    complete_sample,
    listed_columns,
    mean_interval,
    on_a_log_scale,
)
from hyt_core.analysis.stats.spread import Spread, with_spread
from hyt_core.analysis.stats.verdicts import Fit
from hyt_core.analysis.units import TOKENS, Unit
from hyt_core.models.registry import model_kind
from hyt_core.settings import Settings
from hyt_core.settings.variant import ARM, Variant
from hyt_core.tasks.metrics import RMSE, Metric
from hyt_core.tasks.registry import task_kind

NOT_ON_THIS_AXIS = "–"  # the place of an arm that lacks another arm's axis
_UNTESTED_MISS = 0.03  # share of the curve's fall


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which numbers to fit."""

    metric: str | None = None  # by default, the task's own
    epoch: int | None = None  # by default, what each trial reported at its end
    min_tokens: float | None = None
    max_tokens: float | None = None

    def in_range(self, tokens: Any) -> Any:
        """Tell whether a token count, or each of an array's, lies in the chosen range."""
        return (tokens >= (self.min_tokens or 0)) & (tokens <= (self.max_tokens or math.inf))


@dataclass(frozen=True, kw_only=True)
class Point:
    tokens: int | float
    n: int  # seeds with a value
    mean: float | None
    sd: float | None
    low: float | None  # the mean's 95% interval, within the values that the metric can have
    high: float | None
    diverged: int
    missing: int  # pending, failed, or without this metric
    baseline: float | None  # the score of a predictor that ignores its input
    fitted: float | None  # None where the fit is rejected
    residual: float | None  # the mean error over the best law, minus 1, whether or not the law holds


@dataclass(frozen=True, kw_only=True)
class CurveFit(Fit):
    curvature: float | None
    vary: dict[str, Any]
    metric: str
    n_diverged: int  # runs, which the fit leaves out
    reference_exponent: float | None  # the HyT paper's 1/(2d+1)
    minimax_exponent: float | None  # β/(2β + dn), on the holder task
    label: str
    unit: str  # what t counts


@dataclass(frozen=True, kw_only=True)
class Curve:
    curvature: float | None
    vary: dict[str, Any]
    metric: str
    label: str
    unit: str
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
    values: Floats  # [S, T], as errors; NaN where there is none
    diverged: Floats | None = None  # [T], counts
    baselines: Floats | None = None  # [S, T], as errors
    spread: Spread | None = None  # where the one row of values is of means
    settings: Settings | None = None
    notes: Sequence[str] = ()
    tuned: Sequence[str] | None = None  # the settings that were tuned; None if that is not known
    pilots: int = 0  # seeds that chose those settings for all the others
    at_range_ends: Sequence[str] = ()  # the tuned settings whose winners mostly have the lowest or highest value
    fingerprint: str | None = None  # of its corpus
    token_range: Sequence[float] | None = None  # the smallest and the largest t that the data allow, if known
    noise: float = 0.0  # σ of the task's targets
    unit: Unit = TOKENS
    has_curvature: bool = True  # if not, its curvature of 0 is left out of its label
    axes: Sequence[str] = ()  # of the curves beside it, where they may be more than its own
    is_measured: bool = True  # false if its finished trials do not have this metric
    most_listed: int = MOST_LISTED  # of its points
    score_name: str | None = None  # of a table's column, if its values are 1 minus that
    least_half_width: float = 0.0  # of the exponent's interval: what `precision` asked for
    spent: Mapping[str, float] = field(default_factory=dict)  # by column: a trial's costs at the largest t

    @property
    def label(self) -> str:
        return curve_label(self.curvature if self.has_curvature else None, self.vary) or self.metric.name

    @property
    def place(self) -> dict[str, str]:
        """Its value on each axis, as text. The arm comes first."""
        values = {"curvature": self.curvature, **dict.fromkeys(self.axes, NOT_ON_THIS_AXIS), **self.vary}
        return {name: as_setting(values[name]) for name in sorted(values, key=lambda name: name != ARM)}

    @property
    def context(self) -> Context:
        metric = self.metric
        held_out = self.metric.name in (RMSE.column("test"), RMSE.column("validation"))
        return Context(
            noun="error" if metric.noun == RMSE.noun else metric.as_error.noun,
            unit=metric.unit,
            score=metric if metric.rises else None,
            lowest=self.noise if held_out else metric.lowest,
            highest=metric.highest or math.inf,
            token_range=self.token_range,
            most_listed=self.most_listed,
            least_half_width=self.least_half_width,
        )

    @property
    def n_diverged(self) -> int:
        return 0 if self.diverged is None else int(self.diverged.sum())

    @property
    def diverged_throughout(self) -> bool:
        return self.n_diverged > 0 and not np.isfinite(self.values).any()

    @property
    def is_blank(self) -> bool:
        """Whether it has no value, and will get none. A sweep's curve may still be running."""
        is_final = self.settings is None or not self.is_measured
        return is_final and not self.n_diverged and not np.isfinite(self.values).any()

    @cached_property
    def sample(self) -> Sample:
        fitted = np.where(on_a_log_scale(self.values), self.values, np.nan)
        return complete_sample(self.tokens, fitted, self.seeds, self.unit)

    @cached_property
    def last_point(self) -> Point | None:
        """The largest t that has a value. It needs no fit, and has none."""
        measured = np.flatnonzero(np.isfinite(self.values).any(0))
        return self._point(measured[-1], math.nan, False) if len(measured) else None

    @cached_property
    def curve(self) -> Curve:
        settings = self.settings
        fit, law = fit_sample(self.sample, self.context)
        fit = self._with_missing_runs_explained(replace(fit, notes=[*self.notes, *fit.notes]))
        best, holds = self._best_law(fit, law)
        if self.spread:
            used = np.isin(self.tokens, self.sample.tokens)
            fit = with_spread(fit, self.sample, Spread(self.spread.sd[used], self.spread.runs[used]), self.context)
        listed = listed_columns(self.tokens, self.most_listed)
        if len(listed) < len(self.tokens):
            note = f"All {len(self.tokens):,} points are fitted, and {len(listed):,} are listed, evenly spaced in ln t."
            fit = replace(fit, notes=[*fit.notes, note])
        place: dict[str, Any] = {"curvature": self.curvature, "vary": self.vary, "metric": self.metric.name}
        place |= {"label": self.label, "unit": self.unit.name}
        return Curve(
            **place,
            points=[self._point(j, best[j], holds) for j in listed],
            fit=CurveFit(
                **vars(fit),
                **place,
                n_diverged=self.n_diverged,
                reference_exponent=self._reference_exponent(),
                minimax_exponent=task_kind(settings.task.kind).minimax_exponent(settings) if settings else None,
            ),
        )

    def _with_missing_runs_explained(self, fit: Fit) -> Fit:
        """Say which runs the fit leaves out, and where too few are left, give that as the cause."""
        fit = replace(fit, notes=[*fit.notes, *self._off_the_log_scale()])
        if self.is_blank:
            return replace(fit, summary="It has no finite value.", advice=None, notes=list(self.notes))
        if fit.verdict == "exponent_only" and len(self.tokens) > 3:
            fit = replace(fit, advice=f"Fewer than 4 {self.unit.sizes} have all their runs.")
        if not self.n_diverged:
            return fit
        advice = "Lower the learning rate, or clip the gradient; more seeds would diverge too."
        if self.diverged_throughout:
            all_of = (
                f"All {self.n_diverged} finished runs diverged." if self.n_diverged > 1 else "Its one run diverged."
            )
            return replace(fit, summary=all_of, advice=advice, notes=[])
        fit = replace(fit, notes=[*fit.notes, f"{left_out_runs(self.n_diverged)}, which flatters this curve."])
        planned_enough = len(self.seeds) > 1 and len(self.tokens) > 1
        return replace(fit, advice=advice) if fit.verdict == "insufficient_data" and planned_enough else fit

    def _off_the_log_scale(self) -> list[str]:
        perfect = int((self.values == 0).sum())
        others = int((np.isfinite(self.values) & ~on_a_log_scale(self.values)).sum()) - perfect
        notes = []
        if perfect:
            score = self.metric.flipped(0)
            notes.append(f"{counted(perfect, 'run')} scored exactly {score:g}, which a log scale leaves out.")
        if others:
            where = "below 0, or beyond 1e-30 to 1e30"
            notes.append(f"{counted(others, 'run')} had a {self.context.noun} {where}, which a log scale leaves out.")
        return notes

    def _best_law(self, fit: Fit, law: PowerLaw | None) -> tuple[Floats, bool]:
        """Return the best law at each t, or a straight line if that serves, and whether it may be drawn as a fit."""
        if fit.exponent is None:
            return np.full(len(self.tokens), np.nan), False
        sample = self.sample
        x = np.log(self.tokens / self.sample.tokens[0])
        log_mean = np.log(sample.values.mean(0))

        def describes(curve: Floats) -> bool:
            """Without seeds there is no test, so this goes by the size of the residuals alone."""
            residuals = log_mean - np.log(curve[np.isin(self.tokens, sample.tokens)])
            return bool(np.sqrt(np.mean(residuals**2)) <= _UNTESTED_MISS * np.ptp(log_mean) + 1e-9)

        best = np.exp(np.log(sample.values).mean() - fit.exponent * (x - sample.x.mean()))
        untested = fit.verdict == "insufficient_data"
        bends = (
            not describes(best)
            if untested
            else fit.verdict == "not_identifiable" and (fit.alpha_low or 0) > fit.exponent
        )
        if law and (bends or fit.verdict in ("identified", "poor_fit")):
            best = law.predict(x)
        best[(x < 0) | (self.tokens > sample.tokens[-1]) | (best <= 0)] = np.nan
        return best, describes(best) if untested else fit.verdict != "poor_fit"

    def _reference_exponent(self) -> float | None:
        """Return the exponent of the model's own theory, which is about squared error at one width."""
        if not self.settings or self.metric.noun != RMSE.noun or "model.dim" in (self.tuned or ()):
            return None
        return model_kind(self.settings).reference_exponent(self.settings)

    def _point(self, j: int, best: float, holds: bool) -> Point:
        values = self.values[np.isfinite(self.values[:, j]), j]
        tokens = float(self.tokens[j])
        mean, low, high = mean_interval(values) if len(values) else (None, None, None)
        runs = len(values)
        sd = float(values.std(ddof=1)) if len(values) > 1 else None
        half = self.spread.half_width(np.arange(len(self.tokens)) == j) if self.spread and mean else None
        if self.spread and mean and half:
            runs = int(self.spread.runs[j])
            sd = float(self.spread.sd[j])
            low = mean - half
            high = mean + half
        diverged = 0 if self.diverged is None else int(self.diverged[j])
        baselines = np.zeros(0) if self.baselines is None else self.baselines[np.isfinite(self.baselines[:, j]), j]
        metric = self.metric
        if low is not None and high is not None:
            low = max(low, 0.0) if values.min() >= 0 else low
            high = min(high, metric.highest or math.inf)
        low, high = metric.flipped_interval(low, high)
        return Point(
            tokens=int(tokens) if tokens.is_integer() and tokens < 2**53 else tokens,
            n=runs,
            mean=metric.flipped(mean),
            sd=sd,
            low=low,
            high=high,
            diverged=diverged,
            missing=len(self.seeds) - len(values) - diverged,
            baseline=metric.flipped(float(baselines.mean())) if len(baselines) else None,
            fitted=metric.flipped(finite(best)) if holds else None,
            residual=None if mean is None else finite(mean / best - 1),
        )


@dataclass(frozen=True, kw_only=True)
class Reference:
    """The HyT paper's t^(−1/(2d+1)), through the smallest curvature's mean at the smallest t."""

    vary: dict[str, Any]
    exponent: float
    tokens: list[int | float]
    values: list[float]


def curve_label(curvature: float | None, vary: dict[str, Any]) -> str:
    parts = [axis_label(name, value) for name, value in vary.items()]
    return ", ".join(parts if curvature is None else [*parts, axis_label("curvature", curvature)])


def variant_label(variant: Variant, curvature: float | None) -> str:
    """Name one of a variant's curves. The name is empty if nothing sets it apart."""
    return curve_label(curvature if variant.has_curvature else None, variant.vary)


def left_out_runs(diverged: int) -> str:
    return f"{counted(diverged, 'diverged run is', 'diverged runs are')} left out"


def finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def reference_lines(curves: Sequence[Curve]) -> list[Reference]:
    """Return the paper's reference line for each variant. Curves come in order of curvature."""
    lines: list[Reference] = []
    for curve in curves:
        start = next((point for point in curve.points if point.mean), None)
        exponent = curve.fit.reference_exponent
        if start and start.mean and exponent and not any(line.vary == curve.vary for line in lines[-1:]):
            tokens = [point.tokens for point in curve.points]
            values = [start.mean * (t / start.tokens) ** -exponent for t in tokens]
            lines.append(Reference(vary=curve.vary, exponent=exponent, tokens=tokens, values=values))
    return lines


def reference_note(fits: Sequence[CurveFit]) -> str | None:
    exponents = sorted({fit.reference_exponent for fit in fits if fit.reference_exponent})
    if not exponents:
        return None
    return (
        f"The HyT paper's reference exponent 1/(2d+1) is {', '.join(f'{value:.3g}' for value in exponents)} here, just "
        f"under its limit 1/(2d). It asks for at most a {1 - 10 ** -exponents[-1]:.1%} fall in error for ten times the "
        "data, and it is argued for a gap in squared error, not for RMSE. A curve that falls faster is no proof of it."
    )
