"""The registry of task kinds, through which all other code learns of tasks and their metrics.

It holds every module of `hyt_core.tasks.kinds`, and the modules that `$HYT_TASKS` lists.
"""

from collections.abc import Collection

from hyt_core.settings import InputError
from hyt_core.settings.registry import Registry
from hyt_core.tasks import kinds
from hyt_core.tasks.kind import NoTask, TaskKind
from hyt_core.tasks.metrics import Metric


def _check_measures(found: Collection[TaskKind]) -> None:
    measures = {measure for kind in found for measure in kind.objective.measures}
    if len({measure.name for measure in measures}) < len(measures):
        raise InputError("two different measures have one name, and would share a column", "HYT_TASKS")


TASKS = Registry(TaskKind, kinds, "HYT_TASKS", "task.kind", _check_measures)
_NO_TASK = NoTask()


def task_kind(name: str | None) -> TaskKind:
    return _NO_TASK if name is None else TASKS.named(name)


def all_metrics() -> dict[str, Metric]:
    """Return the metrics of every kind, by column."""
    return {metric.name: metric for kind in TASKS.all().values() for metric in kind.metrics()}
