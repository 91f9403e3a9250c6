"""Find the metrics of a sweep: those of its tasks, and those that its users' functions have named."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from hyt_core.models.registry import model_kind
from hyt_core.settings.errors import InputError, quoted, suggest
from hyt_core.settings.variant import Variant
from hyt_core.tasks.metrics import ACCURACY, LOSS, Metric, own_metric
from hyt_core.tasks.registry import all_metrics, task_kind

_ACCURACY = ACCURACY.column("test")


@dataclass(frozen=True, kw_only=True)
class SweepMetrics:
    """The metrics that a sweep's trials report."""

    metrics: list[Metric]
    default: str  # for JSON and `fits.parquet`: the test loss, an accuracy on text, or a function's first score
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


def names_its_scores(variant: Variant) -> bool:
    return model_kind(variant.settings).is_opaque


def maximized(variants: Sequence[Variant]) -> list[str]:
    """List the names in `model.maximize`. A score has one direction in a sweep, so any arm speaks for all."""
    return list(dict.fromkeys(name for variant in variants for name in variant.settings.model.maximize))


def score_names(trials: pd.DataFrame) -> list[str]:
    """List the scores that some trials have named themselves, in their order."""
    return list(dict.fromkeys(name for names in trials.score_names.dropna().unique() for name in names.split()))


def sweep_metrics(variants: Sequence[Variant], trials: pd.DataFrame | None = None) -> SweepMetrics:
    """Collect a sweep's metrics. The default is one that all its variants have, if there is one.

    A function's scores are known only from `trials`. Until it has any, it counts as giving test_loss.
    """
    kinds = [task_kind(variant.settings.task.kind) for variant in variants if not names_its_scores(variant)]
    of_variants = [kind.metrics() for kind in dict.fromkeys(kinds)]
    if not any(variant.settings.train.has_validation for variant in variants):
        of_variants = [[one for one in found if not one.name.startswith("validation_")] for found in of_variants]
    built_in = {metric.name: metric for found in of_variants for metric in found}
    if trials is not None:
        of_variants = [*_of_functions(variants, trials, built_in), *of_variants]
    of_variants = of_variants or [[replace(own_metric("test_loss", (), 0), per_epoch=False)]]

    metrics = {metric.name: metric for found in of_variants for metric in found}
    tested = [name for name in metrics if name.startswith("test_")]
    shared = [name for name in tested if all(name in {one.name for one in found} for found in of_variants)]
    default = (shared or tested)[0]
    if _ACCURACY in shared and any(map(_classifies_text, variants)):
        default = _ACCURACY
    headlines = {kind.objective.main.column(kind.headline) for kind in kinds}
    has_a_headline = len(headlines) == 1 and len(kinds) == len(variants) and default != _ACCURACY
    return SweepMetrics(
        metrics=list(metrics.values()), default=default, headline=headlines.pop() if has_a_headline else default
    )


def _classifies_text(variant: Variant) -> bool:
    """Tell whether it is one of the built-in classifiers of text, which are not calibrated to compete in loss."""
    task = variant.settings.task.kind
    return task == "classify" and model_kind(variant.settings).reads_text(task) and not names_its_scores(variant)


def _of_functions(variants: Sequence[Variant], trials: pd.DataFrame, built_in: dict[str, Metric]) -> list[list[Metric]]:
    """List the metrics of each function that has a result. A name means the same in all of them."""
    functions = [variant for variant in variants if names_its_scores(variant)]
    if not functions:
        return []
    # An accuracy or an RMSE is the task's own, with its baseline. A loss could be any loss.
    of_tasks = [metric for variant in functions for metric in task_kind(variant.settings.task.kind).metrics()]
    known = {metric.name: metric for metric in of_tasks if metric.noun != LOSS.noun} | built_in
    has_history = bool(trials.steps.notna().any())

    def described(name: str) -> Metric:
        largest = float(trials[name].astype(float).fillna(-math.inf).max())
        metric = own_metric(name, maximized(variants), largest)
        if name in known and known[name].ceiling == metric.ceiling and largest <= (known[name].highest or math.inf):
            metric = known[name]
        return replace(metric, per_epoch=has_history)

    metrics = {name: described(name) for name in score_names(trials)}
    names = (score_names(rows) for _, rows in trials[["variant", "score_names"]].groupby("variant"))
    return [[metrics[name] for name in found] for found in names if found]
