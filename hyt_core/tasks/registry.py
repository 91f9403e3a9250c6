"""The registry of task kinds, through which all other code learns of tasks and their metrics.

It holds every module of `hyt_core.tasks.kinds`, and the modules that `$HYT_TASKS` lists.
"""

import inspect
import os
import pkgutil
from functools import cache
from importlib import import_module
from types import ModuleType

from hyt_core.settings import InputError
from hyt_core.settings.digest import digest
from hyt_core.settings.errors import quoted, suggest
from hyt_core.tasks import kinds
from hyt_core.tasks.kind import TaskKind
from hyt_core.tasks.metrics import Metric


def task_kinds() -> dict[str, TaskKind]:
    """Return every kind, by name."""
    return _discover(os.environ.get("HYT_TASKS", ""))


def task_kind(name: str | None) -> TaskKind:
    known = task_kinds()
    if name not in known:
        raise InputError(f"{quoted(name)} is not known; {suggest(name, known)}", "task.kind")
    return known[name]


def all_metrics() -> dict[str, Metric]:
    """Return the metrics of every kind, by column."""
    return {metric.name: metric for kind in task_kinds().values() for metric in kind.metrics()}


def source_digest(kind: TaskKind) -> str | None:
    """Hash the module of a kind from `$HYT_TASKS`, so that editing it gives new trial ids. None for a built-in one."""
    module = import_module(type(kind).__module__)
    return None if module.__package__ == kinds.__name__ else digest(inspect.getsource(module))


@cache
def _discover(extra_modules: str) -> dict[str, TaskKind]:
    modules = [import_module(f"{kinds.__name__}.{found.name}") for found in pkgutil.iter_modules(kinds.__path__)]
    modules += [_import_extra(name) for name in extra_modules.replace(",", " ").split()]
    found: dict[str, TaskKind] = {}
    for kind in (kind for module in dict.fromkeys(modules) for kind in _kinds_in(module)):
        if found.setdefault(kind.name, kind) is not kind:
            raise InputError(f"two tasks are named {quoted(kind.name)}", "HYT_TASKS")
    measures = {measure for kind in found.values() for measure in kind.objective.measures}
    if len({measure.name for measure in measures}) < len(measures):
        raise InputError("two different measures have one name, and would share a column", "HYT_TASKS")
    return found


def _import_extra(name: str) -> ModuleType:
    try:
        module = import_module(name)
    except ImportError as error:
        raise InputError(f"cannot import {quoted(name)}: {error}", "HYT_TASKS") from error
    if not _kinds_in(module):
        raise InputError(f"{quoted(name)} defines no TaskKind with a name", "HYT_TASKS")
    return module


def _kinds_in(module: ModuleType) -> list[TaskKind]:
    defined = (cls for _, cls in inspect.getmembers(module, inspect.isclass) if cls.__module__ == module.__name__)
    return [cls() for cls in defined if issubclass(cls, TaskKind) and "name" in vars(cls)]
