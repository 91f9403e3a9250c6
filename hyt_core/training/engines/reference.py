"""The reference engine: the torch model, autograd and torch's optimiser, on any device."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyt_core.models.predictor import Predictor
from hyt_core.settings import Settings
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.splits import Rows, lengths_of
from hyt_core.tasks.task import Task
from hyt_core.training.engines.interface import steps_until_diverged
from hyt_core.training.numerics import BETAS, EPSILON


class ReferenceEngine:
    def __init__(self, model: Predictor, task: Task, settings: Settings, device: str = "cpu") -> None:
        self._model, self._task, self._device = model.to(device), task, device
        self._objective = task_kind(settings.task.kind).objective
        train = settings.train
        optimizer = torch.optim.Adam if train.optimizer == "adam" else torch.optim.AdamW
        self._optimizer = optimizer(model.parameters(), train.lr, BETAS, EPSILON, train.weight_decay, fused=True)

    def train(self, batches: Sequence[Rows]) -> NDArray[np.float64]:
        self._model.train()
        return steps_until_diverged(map(self._step, batches))

    @torch.no_grad()
    def evaluate(self, rows: Rows, *, clean: bool = False) -> dict[str, float]:
        self._model.eval()
        by_length = rows[np.argsort(lengths_of(rows, self._task.offsets), kind="stable")]
        totals: dict[str, float] = defaultdict(float)
        for chunk in self._task.in_chunks(by_length, 2048 if self._device == "cpu" else 32768):
            for name, total in self._objective.sums(*self._forward(chunk, clean)).items():
                totals[name] += total.item()
        return totals

    def model(self, rows: Rows | None = None) -> Predictor:
        return self._model

    def _step(self, rows: Rows) -> float:
        loss = self._objective.loss(*self._forward(rows, clean=False))
        self._optimizer.zero_grad()
        (loss / self._task.count_targets(rows)).backward()
        self._optimizer.step()
        return loss.item()

    def _forward(self, rows: Rows, clean: bool) -> tuple[Tensor, Tensor]:
        """Return the model's outputs for `rows`, and their targets."""
        arrays = (*self._task.padded(rows), self._task.targets.values(self._task.targets_at(rows), clean=clean))
        inputs, mask, targets = (torch.from_numpy(array).to(self._device) for array in arrays)
        return self._model(inputs, mask), targets
