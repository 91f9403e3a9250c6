"""The base of the kinds that are fitted in one call, as scikit-learn's estimators are. It needs no torch."""

import math
import time
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.models.kind import ModelKind, Runtime
from hyt_core.settings import Cell
from hyt_core.tasks.objectives import Objective, Sums
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.task import Task
from hyt_core.training.result import Epoch, Result, TaskFacts

_OUTPUTS_AT_ONCE = 2**24


@dataclass(frozen=True)
class Fitted:
    """A model that has learned from a task's training rows."""

    # From rows to outputs [targets, width], one for each of `task.targets_at(rows)`. For classes they are logits.
    predict: Callable[[Rows], NDArray[Any]]
    parameters: int | None = None
    weights: bytes | None = None  # with `train.keep_weights`
    sums: Callable[[Rows], Sums] | None = None  # a quicker way to score rows than through all their outputs
    shared_seconds: float = 0.0  # spent on what other trials reuse, which no trial's time counts
    note: str | None = None


class OnePassKind(ModelKind):
    """A subclass needs a `name` and `fit`."""

    @abstractmethod
    def fit(self, cell: Cell, task: Task, corpus: Corpus | None, runtime: Runtime) -> Fitted:
        """Learn from the rows `task.train`."""

    def train(self, cell: Cell, corpus: Corpus | None, runtime: Runtime) -> Result:
        started = time.perf_counter()
        task = build_task(cell.settings, corpus, cell.tokens, cell.seed)
        before = time.perf_counter()
        fitted = self.fit(cell, task, corpus, runtime)
        train_seconds = time.perf_counter() - before
        result = TaskFacts(task, cell.settings).added_to(_scored(fitted, cell, task), self.packages)
        return replace(
            result,
            steps=0,
            parameters=fitted.parameters,
            train_seconds=train_seconds - fitted.shared_seconds,
            trial_seconds=time.perf_counter() - started - fitted.shared_seconds,
            device=runtime.device,
            engine=self.engine(cell.settings, runtime.device),
            note=fitted.note,
        )


def _scored(fitted: Fitted, cell: Cell, task: Task) -> Result:
    """Score every split, as a history of one epoch."""
    kind = task_kind(cell.settings.task.kind)
    objective = kind.objective
    loss = objective.measures[0].name

    trained = _sums(fitted, objective, task, task.train)
    tested = _sums(fitted, objective, task, task.test)
    scores = objective.scores_from_sums("train", Sums({loss: trained[loss]}), task, task.train)
    scores |= objective.scores_from_sums("test", tested, task, task.test)
    if len(task.validation):
        validated = _sums(fitted, objective, task, task.validation)
        scores |= objective.scores_from_sums("validation", validated, task, task.validation)
    if not all(map(math.isfinite, scores.values())):
        return Result(status="diverged", error="its predictions are not finite")

    excess = {}
    if kind.truth_known:
        clean = _sums(fitted, objective, task, task.test, clean=True)
        excess = objective.scores_from_sums("excess", Sums({loss: clean[loss]}), task, task.test)
    return Result(
        status="ok",
        scores=scores | excess,
        history=[Epoch(1, 0, scores)],
        worst_classes=tested.worst_classes(task),
        weights=fitted.weights,
    )


def _sums(fitted: Fitted, objective: Objective, task: Task, rows: Rows, *, clean: bool = False) -> Sums:
    if fitted.sums:
        return fitted.sums(rows)
    sums = Sums()
    for chunk in task.in_chunks(rows, _OUTPUTS_AT_ONCE // max(task.outputs, task.targets.width)):
        targets = task.targets.values(task.targets_at(chunk), clean=clean)
        outputs = fitted.predict(chunk).reshape(len(targets), task.outputs or task.targets.width)
        sums.add(objective.array_sums(outputs, targets))
        sums.add_classes(task, outputs, targets)
    return sums
