"""The base of the kinds that are fitted in one call, as scikit-learn's estimators are. It needs no torch."""

import math
import time
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.models.kind import ModelKind, Runtime
from hyt_core.settings import Cell
from hyt_core.tasks.metrics import Part
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.task import Task
from hyt_core.training.result import Epoch, Result, Scores, TaskFacts

Predict = Callable[[Rows], NDArray[Any]]

_OUTPUTS_AT_ONCE = 2**24


class OnePassKind(ModelKind):
    """A subclass needs a `name` and `fit`."""

    @abstractmethod
    def fit(self, cell: Cell, task: Task) -> Predict:
        """Learn from the rows `task.train`.

        Returns a function from rows to outputs [targets, width], one for each of `task.targets_at(rows)`. They are
        logits where the targets are classes.
        """

    def train(self, cell: Cell, corpus: Corpus | None, runtime: Runtime) -> Result:
        started = time.perf_counter()
        task = build_task(cell.settings, corpus, cell.tokens, cell.seed)
        before = time.perf_counter()
        predict = self.fit(cell, task)
        train_seconds = time.perf_counter() - before
        result = TaskFacts(task, cell.settings).added_to(_scored(predict, cell, task))
        return replace(
            result,
            steps=0,
            parameters=self.parameters(cell.settings, corpus),
            train_seconds=train_seconds,
            trial_seconds=time.perf_counter() - started,
            device=runtime.device,
            engine=self.engine(cell.settings, runtime.device),
        )


def _scored(predict: Predict, cell: Cell, task: Task) -> Result:
    """Score every split, as a history of one epoch."""
    kind = task_kind(cell.settings.task.kind)
    loss = kind.objective.measures[0]

    def score(part: Part, rows: Rows) -> Scores:
        sums: dict[str, float] = defaultdict(float)
        for chunk in task.in_chunks(rows, _OUTPUTS_AT_ONCE // max(task.outputs, task.targets.width)):
            targets = task.targets.values(task.targets_at(chunk), clean=part == "excess")
            outputs = predict(chunk).reshape(len(targets), task.outputs or task.targets.width)
            for name, total in kind.objective.array_sums(outputs, targets).items():
                sums[name] += total
        reported = sums if part in ("test", "validation") else {loss.name: sums[loss.name]}
        return kind.objective.scores_from_sums(part, reported, task, rows)

    scores = score("train", task.train) | score("test", task.test)
    if len(task.validation):
        scores |= score("validation", task.validation)
    if not all(map(math.isfinite, scores.values())):
        return Result(status="diverged", error="its predictions are not finite")
    excess = score("excess", task.test) if kind.truth_known else {}
    return Result(status="ok", scores=scores | excess, history=[Epoch(1, 0, scores)])
