"""Turn a sweep's tables into series: each curve's numbers for one metric."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hyt_core.analysis.costs import spent_at_the_largest_size
from hyt_core.analysis.curves import Selection, Series
from hyt_core.analysis.stats.sample import Floats
from hyt_core.analysis.sweep_metrics import sweep_metrics
from hyt_core.analysis.tuning import ends_reached
from hyt_core.analysis.units import TOKENS, Unit
from hyt_core.settings import InputError
from hyt_core.settings.sweep import Precision
from hyt_core.settings.variant import Variant
from hyt_core.tasks.metrics import Metric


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
    metrics = sweep_metrics(variants, trials)
    metric = metrics.named(selection.metric)
    unit = Unit(variants[0].settings.data.unit)
    axes = list(dict.fromkeys(name for variant in variants for name in variant.vary))
    decided_the_seeds = metric.name in metrics.reported and selection == Selection(metric=selection.metric)
    if not any(selection.in_range(np.array(variant.token_counts)).any() for variant in variants):
        raise InputError(f"the range holds none of the sweep's {unit.sizes}", "min_tokens")
    trials = trials[trials.selected]
    seeds = sorted({*seeds, *trials.seed.tolist()})  # with those that `precision` has added
    column = trials[metric.name]
    if selection.epoch is not None and history is not None:
        column = trials.trial_id.map(_at_epoch(history, metric, selection.epoch))
        metric = replace(metric, label=f"Epoch {selection.epoch}'s {metric.label[0].lower()}{metric.label[1:]}")

    values = metric.flipped(column.to_numpy(np.float64))
    tokens = trials.tokens.to_numpy(np.float64)
    seed_index = np.searchsorted(seeds, trials.seed)
    baselines = metric.flipped(trials[metric.baseline_column].to_numpy(np.float64)) if metric.baseline_column else None
    diverged = (trials.status == "diverged").to_numpy() & np.isnan(values)
    lacks_the_metric = (trials.status == "ok").to_numpy() & trials[metric.name].isna().to_numpy()
    groups = trials.groupby(["variant", "curvature"]).indices
    has_methods = len({(variant.arm, variant.settings.model.kind) for variant in variants}) > 1
    wanted = selection.in_range(tokens)

    def one_series(number: int, variant: Variant, curvature: float) -> Series:
        rows = groups.get((number, curvature), np.empty(0, int))
        rows = rows[wanted[rows]]
        counts, count_index = np.unique(tokens[rows], return_inverse=True)
        smallest = variant.settings.task.n if variant.settings.task.kind and unit == TOKENS else 1
        ends = ends_reached(trials.iloc[rows], variant, selection) if variant.candidates else []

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
            pilots=len(variant.pilot_seeds),
            at_range_ends=list(dict.fromkeys(name for name, _, _ in ends)),
            fingerprint=variant.fingerprint,
            token_range=variant.token_range if variant.fingerprint else (smallest, math.inf),
            unit=unit,
            has_curvature=variant.has_curvature,
            axes=axes,
            is_measured=not lacks_the_metric[rows].any(),
            noise=variant.settings.task.noise or 0.0,
            least_half_width=precision.half_width if precision and decided_the_seeds else 0.0,
            spent=spent_at_the_largest_size(trials.iloc[rows]) if has_methods else {},
        )

    return [one_series(number, variant, c) for number, variant in enumerate(variants) for c in variant.curvatures]


def _at_epoch(history: pd.DataFrame, metric: Metric, epoch: int) -> pd.Series:
    """Return each trial's score at an epoch, by trial id."""
    if not metric.per_epoch:
        raise InputError(f"{metric.name} is measured only at the end of a trial", "epoch")
    if len(history) and not (history.epoch == epoch).any():
        raise InputError(f"no trial was evaluated at epoch {epoch}; the last is {history.epoch.max()}", "epoch")
    return history[history.epoch == epoch].drop_duplicates("trial_id").set_index("trial_id")[metric.name]
