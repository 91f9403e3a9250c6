"""A cohort's weights, optimiser and step; and each member, seen as an engine."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyt_core.geometry.tangent import tangent_add_each
from hyt_core.models.predictor import Predictor
from hyt_core.settings import Settings
from hyt_core.tasks.metrics import RMSE
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.task import Task
from hyt_core.training.engines.cohort.acceleration import GraphedStep, fused_add
from hyt_core.training.engines.cohort.data import EMPTY, Batch, DeviceData
from hyt_core.training.engines.cohort.model import squared_errors
from hyt_core.training.engines.interface import steps_until_diverged
from hyt_core.training.numerics import BETAS, EPSILON

_BUCKET = 16  # lengths are rounded up to a multiple of this, so that a few graphs serve every batch
_TABLE, _POSITIONS = "body.embedding.weight", "body.positions"


class Cohort:
    """All members take every step, each on a batch of its own, so one Adam serves them all."""

    def __init__(self, models: Sequence[Predictor], tasks: Sequence[Task], settings: Settings, device: str) -> None:
        self._models, self._tasks, self._settings, self._device = models, tasks, settings, device
        train, on_gpu = settings.train, device == "cuda"
        self._data = DeviceData(tasks, device, every_id=train.keep_weights)  # an id that never occurs affects nothing
        self._curvatures = torch.tensor([model.body.curvature for model in models], dtype=torch.float64, device=device)
        learned = dict(models[0].named_parameters())
        self._weights = {
            name: torch.stack([self._part(model, name) for model in models]).to(device).requires_grad_(name in learned)
            for name in dict.fromkeys([*learned, _POSITIONS])
        }
        optimizer = torch.optim.Adam if train.optimizer == "adam" else torch.optim.AdamW
        self._optimizer = optimizer(
            [self._weights[name] for name in learned],
            train.lr,
            BETAS,
            EPSILON,
            train.weight_decay,
            fused=True,
            capturable=on_gpu,
        )
        self._fused = fused_add(device, settings.model.dim) if on_gpu else None
        self._numbers = torch.zeros(len(models), train.batch_size, dtype=torch.int64, device=device)
        self._errors = torch.zeros(len(models), device=device)
        self._graphed = GraphedStep(self._step, enabled=on_gpu)

    @property
    def note(self) -> str | None:
        return " ".join(filter(None, [self._fused.note if self._fused else None, self._graphed.note])) or None

    def train(self, batches: Sequence[Sequence[Rows]]) -> NDArray[np.float64]:
        """Errors [members, steps] for each member's batches; one that has ended gives none. Waits only at the end."""
        numbers = np.full((max(map(len, batches)), *self._numbers.shape), EMPTY)
        for member, (task, own) in enumerate(zip(self._tasks, batches, strict=True)):
            for step, rows in enumerate(own):
                numbers[step, member, : len(rows)] = self._data.numbers(task, rows)
        placed, errors = torch.from_numpy(numbers).to(self._device), self._errors.new_empty(numbers.shape[:2])
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
            for step, longest in enumerate(self._data.lengths[numbers].max((1, 2)).tolist()):
                self._numbers.copy_(placed[step])
                self._graphed(min(math.ceil(longest / _BUCKET) * _BUCKET, self._weights[_POSITIONS].shape[1]))
                errors[step].copy_(self._errors)
        return errors.T.cpu().double().numpy()

    @torch.no_grad()
    def squared_error(self, member: int, rows: Rows, clean: bool) -> float:
        numbers = self._data.numbers(self._tasks[member], rows)
        numbers = numbers[np.argsort(-self._data.lengths[numbers], kind="stable")]
        placed, own = torch.from_numpy(numbers).to(self._device), slice(member, member + 1)
        budget, start, total = (2**25 if self._device == "cuda" else 2**18) // max(self._settings.model.dim, 32), 0, []
        while start < len(numbers):
            length = int(self._data.lengths[numbers[start]])
            stop = start + min(max(budget // length, 1), 2**15)  # fused attention takes under 2^16 rows
            total.append(self._run(self._data.batch(placed[None, start:stop], length, clean=clean), own)[0])
            start = stop
        return torch.cat(total).double().sum().item()

    @torch.no_grad()
    def model(self, member: int) -> Predictor:
        model = self._models[member]
        for name, parameter in model.named_parameters():
            parameter[self._kept(model, name)] = self._weights[name][member].cpu()
        return model

    def _step(self, length: int) -> None:
        self._optimizer.zero_grad()
        errors, counts = self._run(self._data.batch(self._numbers, length), slice(None))
        (errors / counts.clamp_min(1)).sum().backward()
        self._optimizer.step()
        self._optimizer.zero_grad()
        self._errors.copy_(errors.detach())

    def _run(self, batch: Batch, members: slice) -> tuple[Tensor, Tensor]:
        weights = self._weights if members == slice(None) else {name: w[members] for name, w in self._weights.items()}
        add, pooled = self._fused or tangent_add_each, self._tasks[0].pooled
        return squared_errors(weights, self._curvatures[members], batch, self._settings.model, add, pooled=pooled)

    def _part(self, model: Predictor, name: str) -> Tensor:
        tensors = dict(model.named_buffers()) | dict(model.named_parameters())
        return tensors[name].detach()[self._kept(model, name)]

    def _kept(self, model: Predictor, name: str) -> Tensor | slice:
        return (
            torch.from_numpy(self._data.vocabulary).long() if name == _TABLE and model.shape.vocab_size else slice(None)
        )


@dataclass(frozen=True)
class Member:
    cohort: Cohort
    number: int

    def train(self, batches: Sequence[Rows]) -> NDArray[np.float64]:
        """For a cohort of one."""
        return steps_until_diverged(self.cohort.train([batches])[0])

    def evaluate(self, rows: Rows, *, clean: bool = False) -> dict[str, float]:
        return {RMSE.name: self.cohort.squared_error(self.number, rows, clean)}

    def model(self, rows: Rows | None = None) -> Predictor:
        return self.cohort.model(self.number)
