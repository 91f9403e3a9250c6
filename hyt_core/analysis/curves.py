"""Curves: a metric against tokens for one curvature and one choice of the `vary` axes, with its fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from hyt_core.analysis.stats.fit import Fit, fit_sample
from hyt_core.analysis.stats.sample import Floats, Sample, complete_sample, mean_interval
from hyt_core.settings import InputError, Settings
from hyt_core.settings.errors import suggest

Metric = Literal["test_rmse", "train_rmse", "excess_rmse"]
METRICS = ("test_rmse", "train_rmse", "excess_rmse")


@dataclass(frozen=True, kw_only=True)
class Variant:
    """One choice of a value on every `vary` axis."""

    vary: dict[str, Any]
    settings: Settings
    curvatures: list[float]
    token_counts: list[int]
    fingerprint: str | None  # of the corpus
    factory_digest: str | None  # of a custom model's source


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which numbers to fit."""

    metric: Metric = "test_rmse"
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
    baseline: float | None  # the score of predicting the training mean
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
    metric: str
    tokens: Floats  # [T]
    seeds: list[Any]
    values: Floats  # [S, T], NaN where there is none
    diverged: Floats | None = None  # [T], counts
    baseline: Floats | None = None  # [T]
    settings: Settings | None = None
    notes: Sequence[str] = ()

    @property
    def label(self) -> str:
        return curve_label(self.curvature, self.vary) or self.metric

    @cached_property
    def sample(self) -> Sample:
        return complete_sample(self.tokens, np.where(self.values == 0, np.nan, self.values), self.seeds)

    @cached_property
    def curve(self) -> Curve:
        fit, law = fit_sample(self.sample)
        fitted = np.full(len(self.tokens), np.nan)
        if fit.exponent is not None:
            x = np.log(self.tokens / self.sample.tokens[0])
            line = np.exp(np.log(self.sample.values).mean() - fit.exponent * (x - self.sample.x.mean()))
            fitted = law.predict(x) if law and fit.verdict == "identified" else line
            fitted[(x < 0) | (self.tokens > self.sample.tokens[-1])] = np.nan
        notes = [*self.notes, *fit.notes]
        if diverged := 0 if self.diverged is None else int(self.diverged.sum()):
            notes.append(f"{diverged} diverged runs are left out, which flatters this curve.")
        model = self.settings.model if self.settings and self.settings.model.kind == "hyt" else None
        task = self.settings.task if self.settings and self.settings.task.kind == "holder" else None
        place: dict[str, Any] = {"curvature": self.curvature, "vary": self.vary, "metric": self.metric}
        return Curve(
            **place,
            label=self.label,
            points=[self._point(j, fitted[j]) for j in range(len(self.tokens))],
            fit=CurveFit(
                **vars(replace(fit, notes=notes)),
                **place,
                n_diverged=diverged,
                reference_exponent=1 / (2 * model.dim + 1) if model else None,
                minimax_exponent=task.beta / (2 * task.beta + task.d * task.n) if task else None,
            ),
        )

    def _point(self, j: int, fitted: float) -> Point:
        values, tokens = self.values[np.isfinite(self.values[:, j]), j], float(self.tokens[j])
        mean, low, high = mean_interval(values) if len(values) else (None, None, None)
        diverged = 0 if self.diverged is None else int(self.diverged[j])
        return Point(
            tokens=int(tokens) if tokens.is_integer() and tokens < 2**53 else tokens,
            n=len(values),
            mean=mean,
            sd=float(values.std(ddof=1)) if len(values) > 1 else None,
            low=low,
            high=high,
            diverged=diverged,
            missing=len(self.seeds) - len(values) - diverged,
            baseline=None if self.baseline is None else finite(self.baseline[j]),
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


def sweep_series(
    trials: pd.DataFrame,
    variants: Sequence[Variant],
    seeds: Sequence[int],
    selection: Selection,
    history: pd.DataFrame | None = None,
) -> list[Series]:
    """One series for each variant and curvature, so that unlike trials never mix. A token count appears once any of
    its trials has finished. `history` is needed only to select an epoch."""
    metric = selection.metric
    if metric not in METRICS:
        raise InputError(f"is not known; {suggest(metric, METRICS)}", "metric")
    if metric == "excess_rmse" and all(variant.settings.task.kind in ("answer", "regress") for variant in variants):
        raise InputError("excess_rmse exists only where the true function is known: denoise, teacher, holder", "metric")
    if not any(_in_range(np.array(variant.token_counts), selection).any() for variant in variants):
        raise InputError("the range holds none of the sweep's token counts", "min_tokens")
    values = trials[metric]
    if selection.epoch is not None and history is not None:
        if metric == "excess_rmse":
            raise InputError("excess_rmse is measured only at the end of a trial", "epoch")
        if len(history) and not (history.epoch == selection.epoch).any():
            raise InputError(
                f"no trial was evaluated at epoch {selection.epoch}; the last is {history.epoch.max()}", "epoch"
            )
        values = trials.trial_id.map(history[history.epoch == selection.epoch].set_index("trial_id")[metric])

    tokens, seed, baseline = (trials[name].to_numpy(np.float64) for name in ("tokens", "seed", "baseline_rmse"))
    value, groups = values.to_numpy(np.float64), trials.groupby(["variant", "curvature"]).indices
    diverged, wanted = (trials.status == "diverged").to_numpy() & np.isnan(value), _in_range(tokens, selection)

    def series() -> Iterator[Series]:
        for number, variant in enumerate(variants):
            for curvature in variant.curvatures:
                rows = groups.get((number, curvature), np.empty(0, int))
                rows = rows[wanted[rows]]
                counts, column = np.unique(tokens[rows], return_inverse=True)
                grid = np.full((len(seeds), len(counts)), np.nan)
                grid[np.searchsorted(seeds, seed[rows]), column] = value[rows]
                scored = np.isfinite(baseline[rows])
                with np.errstate(invalid="ignore"):
                    baselines = np.bincount(column, np.where(scored, baseline[rows], 0)) / np.bincount(column, scored)
                yield Series(
                    curvature=curvature,
                    vary=variant.vary,
                    metric=metric,
                    tokens=counts,
                    seeds=list(seeds),
                    values=grid,
                    diverged=np.bincount(column, diverged[rows]).astype(np.float64),
                    baseline=baselines if metric == "test_rmse" else None,
                    settings=variant.settings,
                )

    return list(series())


def reference_lines(curves: Sequence[Curve]) -> list[Reference]:
    """One for each variant. Curves come in order of curvature."""
    lines: list[Reference] = []
    for curve in curves:
        start, exponent = next((point for point in curve.points if point.mean), None), curve.fit.reference_exponent
        if start and start.mean and exponent and not any(line.vary == curve.vary for line in lines[-1:]):
            tokens = [point.tokens for point in curve.points]
            values = [start.mean * (t / start.tokens) ** -exponent for t in tokens]
            lines.append(Reference(vary=curve.vary, exponent=exponent, tokens=tokens, values=values))
    return lines


def _in_range(tokens: Floats, selection: Selection) -> Any:
    return (tokens >= (selection.min_tokens or 0)) & (tokens <= (selection.max_tokens or np.inf))
