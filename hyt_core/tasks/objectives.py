"""Objectives: the loss that a task trains on, the measures that it reports, and their baselines.

They use tensor methods only and never import torch, so that reading results does not need it.
"""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from hyt_core.tasks.metrics import RMSE, Measure, Part
from hyt_core.tasks.task import Task

if TYPE_CHECKING:
    from torch import Tensor


class Objective(ABC):
    """Scores outputs [targets, width] against targets. Every sum is over targets, and the loop takes the mean."""

    measures: tuple[Measure, ...]  # the first is the loss

    @abstractmethod
    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """Return the summed loss, which training differentiates."""

    def sums(self, outputs: "Tensor", targets: "Tensor") -> dict[str, "Tensor"]:
        """Return the sum for every measure, by its name. Used for evaluation."""
        return {self.measures[0].name: self.loss(outputs, targets)}

    @abstractmethod
    def baseline_means(self, task: Task) -> dict[str, float]:
        """Return each measure's mean on the test set, for a predictor that ignores its input."""

    def scores(self, part: Part, means: dict[str, float], task: Task) -> dict[str, float]:
        """Turn means over targets, by measure, into the numbers that are reported, by column."""
        return {
            f"{part}_{name}": task.unit * math.sqrt(mean) if name == RMSE.name else float(mean)
            for name, mean in means.items()
        }


class SquaredError(Objective):
    """Regression: the loss is |f − y|², and it is reported as RMSE in the target's own units."""

    measures = (RMSE,)

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        return (outputs - targets).square().sum()

    def baseline_means(self, task: Task) -> dict[str, float]:
        sums = [targets.sum(0) for targets in task.targets_in_chunks(task.train)]
        mean = (np.sum(sums, 0, np.float64) / task.count_targets(task.train)).astype(np.float32)
        error = sum(float(np.square(targets - mean).sum()) for targets in task.targets_in_chunks(task.test))
        return {RMSE.name: error / task.count_targets(task.test)}
