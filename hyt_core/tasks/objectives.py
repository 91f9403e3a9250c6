"""Objectives: the loss that a task trains on, the measures that it reports, and their baselines.

They use tensor methods only and never import torch, so that reading results does not need it.
"""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.mapped import Computed
from hyt_core.settings import InputError
from hyt_core.tasks.confusions import macro_f1, worst_classes
from hyt_core.tasks.metrics import ERROR, LOSS, MACRO_F1, RMSE, Measure, Part
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.task import Task

if TYPE_CHECKING:
    from torch import Tensor

    from hyt_core.training.predictor import Predictor


class Sums(dict[str, float]):
    """Each measure's sum over some targets, by its name. A classifier's also has each row's predicted class."""

    def __init__(self, totals: Mapping[str, float] | None = None) -> None:
        super().__init__(totals or {})
        self.means: dict[str, float] = {}  # of the measures that are no sums over targets
        self._true: list[int] = []
        self._predicted: list[int] = []

    def add(self, totals: Mapping[str, Any]) -> None:
        for name, total in totals.items():
            self[name] = self.get(name, 0.0) + float(total)

    def add_classes(self, task: Task, logits: Any, targets: Any) -> None:
        """Note the predictions of arrays or tensors, if the task has a class for each row."""
        if task.class_names:
            self._true += targets[:, 0].tolist()
            self._predicted += logits.argmax(-1).tolist()

    def macro_f1(self) -> dict[str, float]:
        return {MACRO_F1.name: macro_f1(np.array(self._true), np.array(self._predicted))} if self._true else {}

    def worst_classes(self, task: Task) -> str | None:
        """Return the classes that are wrong most often, as JSON."""
        if not task.class_names:
            return None
        found = worst_classes(np.array(self._true), np.array(self._predicted), task.class_names)
        return json.dumps(list(map(vars, found)), ensure_ascii=False)


class Objective(ABC):
    """Scores outputs [targets, width] against targets. Every sum is over targets, and the loop takes the mean."""

    measures: tuple[Measure, ...]  # the first is the loss

    @property
    def main(self) -> Measure:
        """The measure that is reported by default, and that tuning and early stopping decide by."""
        return self.measures[0]

    @abstractmethod
    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """Return the summed loss, which training differentiates."""

    def sums(self, outputs: "Tensor", targets: "Tensor") -> dict[str, "Tensor"]:
        """Return the sum for every measure, by its name. Used for evaluation."""
        return {self.measures[0].name: self.loss(outputs, targets)}

    def means_of_the_whole(self, task: Task, rows: Rows, model: "Predictor") -> dict[str, float]:
        """Return the measures that cannot be summed a batch at a time. Only the reference engine asks for them."""
        return {}

    def array_sums(self, outputs: NDArray[Any], targets: NDArray[Any]) -> dict[str, float]:
        """Return what `sums` does for numpy arrays, which a model without torch needs."""
        raise InputError("this task can score only a model in torch", "model.kind")

    @abstractmethod
    def baseline_means(self, task: Task) -> dict[str, float]:
        """Return each measure's mean on the test set, for a predictor that ignores its input."""

    def scores(self, part: Part, means: dict[str, float], task: Task) -> dict[str, float]:
        """Turn means over targets, by measure, into the numbers that are reported, by column."""
        return {
            f"{part}_{name}": task.unit * math.sqrt(mean) if name == RMSE.name else float(mean)
            for name, mean in means.items()
        }

    def scores_from_sums(self, part: Part, sums: Sums, task: Task, rows: Rows) -> dict[str, float]:
        count = task.count_targets(rows)
        means = {name: total / count for name, total in sums.items()}
        return self.scores(part, means | sums.means | sums.macro_f1(), task)


class SquaredError(Objective):
    """Regression: the loss is |f − y|², and it is reported as RMSE in the target's own units."""

    measures = (RMSE,)

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        return (outputs - targets).square().sum()

    def array_sums(self, outputs: NDArray[Any], targets: NDArray[Any]) -> dict[str, float]:
        return {RMSE.name: float(np.square(outputs - targets).sum())}

    def baseline_means(self, task: Task) -> dict[str, float]:
        sums = [targets.sum(0) for targets in task.targets_in_chunks(task.train)]
        mean = (np.sum(sums, 0, np.float64) / task.count_targets(task.train)).astype(np.float32)
        error = sum(float(np.square(targets - mean).sum()) for targets in task.targets_in_chunks(task.test))
        return {RMSE.name: error / task.count_targets(task.test)}


class CrossEntropy(Objective):
    """Classification of tokens or of rows. Outputs are logits, and targets [targets, 1] are class numbers.

    Its RMSE is the root of the mean of |p − one-hot|², which is the HyT paper's L² risk.
    """

    measures = (LOSS, ERROR, RMSE)

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        return -outputs.log_softmax(-1).gather(-1, targets.long()).sum()

    def sums(self, outputs: "Tensor", targets: "Tensor") -> dict[str, "Tensor"]:
        classes = targets.long()
        log_p = outputs.log_softmax(-1)
        loss = -log_p.gather(-1, classes).sum()
        misses = (outputs.argmax(-1, keepdim=True) != classes).sum()
        p = log_p.exp_()
        residuals = p.scatter_(-1, classes, p.gather(-1, classes) - 1)
        return {LOSS.name: loss, ERROR.name: misses, RMSE.name: residuals.square_().sum()}

    def array_sums(self, outputs: NDArray[Any], targets: NDArray[Any]) -> dict[str, float]:
        log_p = outputs - np.logaddexp.reduce(outputs, axis=-1, keepdims=True)
        of_the_target = np.take_along_axis(log_p, targets, axis=-1)
        return {
            LOSS.name: float(-of_the_target.sum()),
            ERROR.name: float((outputs.argmax(-1) != targets[:, 0]).sum()),
            RMSE.name: float(np.exp(2 * log_p).sum() - 2 * np.exp(of_the_target).sum() + len(targets)),
        }

    def baseline_means(self, task: Task) -> dict[str, float]:
        assert task.prior is not None
        counts = class_counts(task, task.test)
        tested = counts / counts.sum()
        prior = task.prior
        means = {
            LOSS.name: float(-tested @ np.log(prior)),
            ERROR.name: float(1 - tested[prior.argmax()]),
            RMSE.name: max(float(prior @ prior - 2 * tested @ prior + 1), 0.0),
        }
        if task.class_names:
            true = np.repeat(np.arange(len(counts)), counts)
            means[MACRO_F1.name] = macro_f1(true, np.full_like(true, prior.argmax()))
        return means


def with_classes(task: Task, classes: NDArray[np.int32] | Computed, count: int) -> Task:
    """Complete a task for `CrossEntropy`, given the class of each of its tokens or rows, from 0 to `count` − 1."""
    targets = replace(task.targets, table=np.arange(count, dtype=np.int32)[:, None], index=classes)
    task = replace(task, targets=targets, outputs=count)
    return replace(task, prior=smoothed_frequencies(class_counts(task, task.train)))


def class_counts(task: Task, rows: Rows) -> NDArray[np.int64]:
    counts = np.zeros(task.outputs, np.int64)
    for chunk in task.in_chunks(rows, 2**18):
        counts += np.bincount(task.targets.values(task.targets_at(chunk))[:, 0], minlength=task.outputs)
    return counts


def smoothed_frequencies(counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return the frequencies, with a share kept for the unseen classes, if any, so that no loss is infinite.

    The share is Witten and Bell's. Adding one to each count would swamp a small sample of a large vocabulary.
    """
    seen, unseen = int((counts > 0).sum()), int((counts == 0).sum())
    weights = np.where(counts > 0, counts, seen / max(unseen, 1))
    return np.asarray(weights / weights.sum())
