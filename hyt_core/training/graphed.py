"""The graphed engine: the reference engine, with its forward and backward pass replayed as one CUDA graph.

A graph fixes every shape, and cannot wait for a value. So batches are padded to a few sizes, targets are gathered by
their places and not by a mask, and losses stay on the card until a run of steps has ended.
"""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hyt_core.settings import Settings
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.task import Task
from hyt_core.training.cuda_graphs import GraphedStep
from hyt_core.training.engine import steps_until_diverged
from hyt_core.training.predictor import Predictor
from hyt_core.training.reference import ReferenceEngine

_NO_TARGET = -1


class PaddedBatch(NamedTuple):
    inputs: Tensor  # [rows, length]
    mask: Tensor  # [rows, length]
    places: Tensor  # [slots]: of a language model's targets, among the rows × length outputs
    targets: Tensor  # [slots, width]
    target_count: Tensor  # one number: the slots that are not padding


class GraphedEngine(ReferenceEngine):
    name: ClassVar[str] = "graphed"

    def __init__(self, model: Predictor, task: Task, settings: Settings, device: str = "cpu") -> None:
        super().__init__(model, task, settings, device)
        self._graphed: GraphedStep[PaddedBatch] = GraphedStep(enabled=device == "cuda")
        self._loss = torch.zeros((), device=device)

    def train(self, batches: Sequence[Rows]) -> NDArray[np.float64]:
        self._model.train()
        losses = torch.empty(len(batches), device=self._device)
        for loss, rows in zip(losses, batches, strict=True):
            self._steps_taken += 1
            self._graphed(self._find_gradients, self._padded(rows))
            loss.copy_(self._loss)
            self._update()
        self.note = self._graphed.note
        return steps_until_diverged(losses.tolist())

    def _padded(self, rows: Rows) -> PaddedBatch:
        shape = self._model.shape
        inputs, mask, scored, targets = self._task.batch(rows, self._steps_taken)
        target_count = len(targets)
        if not shape.pairwise:
            spare = min(_rounded_up(mask.shape[1]), shape.max_length) - mask.shape[1]
            inputs, mask = (np.pad(array, [(0, 0), (0, spare)]) for array in (inputs, mask))
        places = np.zeros(0, np.int64)
        if shape.predicts_tokens:
            spare = _rounded_up(target_count) - target_count
            places = np.pad(np.flatnonzero(mask)[scored], (0, spare))
            targets = np.pad(targets.astype(np.int64), [(0, spare), (0, 0)], constant_values=_NO_TARGET)
        return PaddedBatch(*map(self._tensor, (inputs, mask, places, targets, np.array(target_count))))

    def _find_gradients(self, batch: PaddedBatch) -> None:
        """Compute the summed loss, and the clipped gradient of its mean, in tensors that stay in place."""
        self._optimizer.zero_grad(set_to_none=False)
        self._loss.zero_()
        with self._precision():
            features = self._model.features_of_fixed_shape(batch.inputs, batch.mask, batch.places)
        detached = features.detach().requires_grad_()
        for outputs, targets in self._read_out(detached, batch.targets):
            if self._model.shape.predicts_tokens:
                loss = nn.functional.cross_entropy(outputs, targets[:, 0], ignore_index=_NO_TARGET, reduction="sum")
            else:
                loss = self._objective.loss(outputs, targets)
            (loss / batch.target_count).backward()
            self._loss += loss.detach()
        features.backward(detached.grad)
        self._clip()


def _rounded_up(count: int) -> int:
    """Round up to one of four sizes in each doubling, and to a multiple of 8. Each size is a graph of its own."""
    unit = max(2 ** (count.bit_length() - 3), 8)
    return int(-(-count // unit) * unit)
