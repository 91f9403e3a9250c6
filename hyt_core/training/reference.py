"""The reference engine: the torch model, autograd and torch's optimiser, on any device."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyt_core.settings import Settings
from hyt_core.tasks.objectives import Sums
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.splits import Rows, lengths_of
from hyt_core.tasks.task import Task
from hyt_core.training.checkpoints import State, with_leaves
from hyt_core.training.engine import steps_until_diverged
from hyt_core.training.numerics import BETAS, EPSILON
from hyt_core.training.predictor import Body, Predictor
from hyt_core.training.schedule import learning_rate, total_steps

_OUTPUTS_AT_ONCE = {"cpu": 2**21, "cuda": 2**26}  # so a large vocabulary's logits are never held for a whole batch


class ReferenceEngine:
    name: ClassVar[str] = "reference"
    note: str | None = None

    def __init__(self, model: Predictor, task: Task, settings: Settings, device: str = "cpu") -> None:
        self._model = model.to(device)
        self._task = task
        self._device = device
        self._train = settings.train
        self._objective = task_kind(settings.task.kind).objective
        self._dtype = torch.bfloat16 if settings.train.dtype == "bfloat16" else torch.float32  # of matrix products
        self._steps_taken = 0
        self._steps = total_steps(settings.train, len(task.train))
        self._chunk_rows = max(_OUTPUTS_AT_ONCE[device] // task.outputs, 1) if task.outputs else 2**62
        train = settings.train
        optimizer = torch.optim.Adam if train.optimizer == "adam" else torch.optim.AdamW
        self._optimizer = optimizer(_parameter_groups(model), train.lr, BETAS, EPSILON, train.weight_decay, fused=True)
        self._check_causal()

    def train(self, batches: Sequence[Rows]) -> NDArray[np.float64]:
        self._model.train()
        return steps_until_diverged(map(self._step, batches))

    @torch.no_grad()
    def evaluate(self, rows: Rows, *, clean: bool = False) -> Sums:
        self._model.eval()
        self._check_causal()
        by_length = rows[np.argsort(lengths_of(rows, self._task.offsets), kind="stable")]
        totals = Sums()
        for chunk in self._task.in_chunks(by_length, 2048 if self._device == "cpu" else 32768):
            self._add_scores(totals, *self._features(chunk, step=0, clean=clean))
        totals.means = self._objective.means_of_the_whole(self._task, rows, self._model)
        return totals

    def model(self, rows: Rows | None = None) -> Predictor:
        return self._model

    def state_dict(self) -> State:
        state = {
            "steps": self._steps_taken,
            "model": self._model.state_dict(),
            "optimizer": self._optimizer.state_dict()["state"],
            "random": torch.get_rng_state(),  # for dropout
            "random on the GPU": torch.cuda.get_rng_state() if self._device == "cuda" else None,
        }
        as_arrays: State = with_leaves(state, Tensor, _as_array)
        return as_arrays

    def load_state_dict(self, state: State) -> None:
        state = with_leaves(state, np.ndarray, torch.from_numpy)
        self._steps_taken = state["steps"]
        self._model.load_state_dict(state["model"])
        moments = {int(number): own for number, own in state["optimizer"].items()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
        torch.set_rng_state(state["random"])
        if self._device == "cuda" and state["random on the GPU"] is not None:
            torch.cuda.set_rng_state(state["random on the GPU"])

    def _step(self, rows: Rows) -> float:
        self._steps_taken += 1
        self._optimizer.zero_grad()
        loss = self._backward(*self._features(rows, step=self._steps_taken, clean=False))
        self._clip()
        self._update()
        return loss

    def _clip(self) -> None:
        if self._train.clip:
            torch.nn.utils.clip_grad_norm_(self._model.parameters(), self._train.clip)

    def _update(self) -> None:
        for group in self._optimizer.param_groups:
            group["lr"] = float(learning_rate(self._train, self._steps_taken, self._steps))
        self._optimizer.step()

    def _backward(self, features: Tensor, targets: Tensor) -> float:
        """Compute the gradient of the mean loss: through the read-out a chunk at a time, then through the body."""
        detached = features.detach().requires_grad_()
        total = 0.0
        for outputs, some_targets in self._read_out(detached, targets):
            loss = self._objective.loss(outputs, some_targets)
            (loss / len(targets)).backward()
            total += loss.item()
        if features.requires_grad:
            features.backward(detached.grad)
        return total

    def _add_scores(self, totals: Sums, features: Tensor, targets: Tensor) -> None:
        for outputs, some_targets in self._read_out(features, targets):
            totals.add(self._objective.sums(outputs, some_targets))
            totals.add_classes(self._task, outputs, some_targets)

    def _precision(self) -> AbstractContextManager[object]:
        """With bfloat16, the weights, the residual stream, the loss and the optimiser stay in float32."""
        return torch.autocast(self._device, self._dtype) if self._dtype == torch.bfloat16 else nullcontext()

    def _features(self, rows: Rows, *, step: int, clean: bool) -> tuple[Tensor, Tensor]:
        """Return the read-out's input for each target of `rows`, and the targets."""
        batch = self._task.batch(rows, step, clean=clean)
        with self._precision():
            features = self._model.features(self._tensor(batch.inputs), self._tensor(batch.mask))
        return features if batch.scored is None else features[self._tensor(batch.scored)], self._tensor(batch.targets)

    def _read_out(self, features: Tensor, targets: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        for start in range(0, len(targets), self._chunk_rows):
            chunk = slice(start, start + self._chunk_rows)
            with self._precision() if self._task.prior is not None else nullcontext():  # a regression needs its digits
                outputs = self._model.readout(_at_least_single(features[chunk]))
            yield _at_least_single(outputs), targets[chunk]

    def _check_causal(self) -> None:
        """Probe the model at each evaluation too, since weights that start at zero can hide a leak."""
        task = self._task
        if task.causal:
            longest = task.train[[lengths_of(task.train, task.offsets).argmax()]]
            self._model.eval().check_causal(self._tensor(task.padded(longest)[0][0]))

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._device)


def _at_least_single(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype == torch.bfloat16 else tensor


def _as_array(tensor: Tensor) -> NDArray[Any]:
    """numpy has no bfloat16, but float32 holds it exactly, and loading turns it back."""
    return _at_least_single(tensor).numpy(force=True)


def _parameter_groups(model: Predictor) -> list[dict[str, Any]]:
    """Exempt a learned curvature from weight decay, which would pull it back to where it started."""
    curvature = model.body.log_curvature_ratio if isinstance(model.body, Body) else None
    decayed = {"params": [weight for weight in model.parameters() if weight is not curvature]}
    return [decayed] if curvature is None else [decayed, {"params": [curvature], "weight_decay": 0.0}]
