"""Turn a sweep's tables into series: which metrics it has, and each curve's numbers for one of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hyt_core.analysis.curves import Selection, Series
from hyt_core.analysis.stats.sample import Floats
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest
from hyt_core.settings.sweep import Precision
from hyt_core.settings.variant import Variant
from hyt_core.tasks.metrics import Metric
from hyt_core.tasks.registry import all_metrics, task_kind


@dataclass(frozen=True, kw_only=True)
class SweepMetrics:
    """The metrics that a sweep's trials report."""

    metrics: list[Metric]
    default: str  # for JSON and `fits.parquet`: the loss on the test set
    headline: str  # for figures and printed tables: the excess error, on the tasks that exist to measure it

    @property
    def reported(self) -> list[str]:
        """The metrics that are shown without being asked for."""
        return list(dict.fromkeys([self.default, self.headline]))

    def named(self, name: str | None) -> Metric:
        """Return a metric, or without a name the default. Raises `InputError` if the sweep does not have it."""
        found = {metric.name: metric for metric in self.metrics}
        name = name or self.default
        if name in found:
            return found[name]
        if name in all_metrics():
            raise InputError(f"this sweep does not measure {name}; it has {', '.join(found)}", "metric")
        raise InputError(f"{quoted(name)} is not known; {suggest(name, found)}", "metric")


def sweep_metrics(variants: Sequence[Variant]) -> SweepMetrics:
    """Collect the metrics of a sweep's tasks. Where it has several tasks, the default is one that they share."""
    kinds = [task_kind(name) for name in dict.fromkeys(variant.settings.task.kind for variant in variants)]
    metrics = list(dict.fromkeys(metric for kind in kinds for metric in kind.metrics()))
    if not any(variant.settings.train.has_validation for variant in variants):
        metrics = [metric for metric in metrics if not metric.name.startswith("validation_")]
    shared = [metric for metric in metrics if all(metric in kind.metrics() for kind in kinds)]
    default = (shared or metrics)[0].name
    headlines = {kind.objective.measures[0].column(kind.headline) for kind in kinds}
    return SweepMetrics(metrics=metrics, default=default, headline=headlines.pop() if len(headlines) == 1 else default)


def sweep_series(
    trials: pd.DataFrame,
    variants: Sequence[Variant],
    seeds: Sequence[int],
    selection: Selection,
    history: pd.DataFrame | None = None,
    precision: Precision | None = None,
) -> list[Series]:
    """Return the selected rows as one series for each variant and curvature, so that unlike trials never mix.

    A token count appears once any of its trials has finished. `history` is needed only to select an epoch.
    """
    metrics = sweep_metrics(variants)
    metric = metrics.named(selection.metric)
    decided_the_seeds = metric.name in metrics.reported and selection == Selection(metric=selection.metric)
    if not any(selection.in_range(np.array(variant.token_counts)).any() for variant in variants):
        raise InputError("the range holds none of the sweep's token counts", "min_tokens")
    trials = trials[trials.selected]
    seeds = sorted({*seeds, *trials.seed.tolist()})  # with those that `precision` has added
    column = trials[metric.name]
    if selection.epoch is not None and history is not None:
        column = trials.trial_id.map(_at_epoch(history, metric, selection.epoch))
        metric = replace(metric, label=f"Epoch {selection.epoch}'s {metric.label[0].lower()}{metric.label[1:]}")

    values = column.to_numpy(np.float64)
    tokens = trials.tokens.to_numpy(np.float64)
    seed_index = np.searchsorted(seeds, trials.seed)
    baselines = trials[metric.baseline_column].to_numpy(np.float64) if metric.baseline_column else None
    diverged = (trials.status == "diverged").to_numpy() & np.isnan(values)
    groups = trials.groupby(["variant", "curvature"]).indices
    wanted = selection.in_range(tokens)

    def one_series(number: int, variant: Variant, curvature: float) -> Series:
        rows = groups.get((number, curvature), np.empty(0, int))
        rows = rows[wanted[rows]]
        counts, count_index = np.unique(tokens[rows], return_inverse=True)

        def as_grid(numbers: Floats) -> Floats:
            grid = np.full((len(seeds), len(counts)), np.nan)
            grid[seed_index[rows], count_index] = numbers[rows]
            return grid

        return Series(
            curvature=curvature,
            vary=variant.vary,
            metric=metric,
            tokens=counts,
            seeds=list(seeds),
            values=as_grid(values),
            diverged=np.bincount(count_index, diverged[rows]).astype(np.float64),
            baselines=None if baselines is None else as_grid(baselines),
            settings=variant.settings,
            tuned=list(variant.candidates[0]) if variant.candidates else [],
            token_range=variant.token_range if variant.fingerprint else (variant.settings.task.n, math.inf),
            noise=variant.settings.task.noise or 0.0,
            least_half_width=precision.half_width if precision and decided_the_seeds else 0.0,
        )

    return [one_series(number, variant, c) for number, variant in enumerate(variants) for c in variant.curvatures]


def _at_epoch(history: pd.DataFrame, metric: Metric, epoch: int) -> pd.Series:
    """Return each trial's score at an epoch, by trial id."""
    if not metric.per_epoch:
        raise InputError(f"{metric.name} is measured only at the end of a trial", "epoch")
    if len(history) and not (history.epoch == epoch).any():
        raise InputError(f"no trial was evaluated at epoch {epoch}; the last is {history.epoch.max()}", "epoch")
    return history[history.epoch == epoch].set_index("trial_id")[metric.name]
