"""The loop of one trial: its batches, its evaluations, when it stops and what it reports."""

import json
import math
from dataclasses import replace

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray

from hyt_core.data.random_streams import stream
from hyt_core.models.hyt import HyT
from hyt_core.settings import Cell
from hyt_core.tasks.splits import Rows, tokens_of
from hyt_core.tasks.task import Task
from hyt_core.training.engines.interface import Engine
from hyt_core.training.result import Epoch, Result

_MOST_EVALUATIONS = 50  # with fixed steps, a small subset has thousands of epochs
_RADIUS_ROWS = 64


class TrainingLoop:
    """Call `next_epoch`, train on what it gives, pass the errors to `record`, and repeat until it gives nothing."""

    def __init__(self, cell: Cell, task: Task) -> None:
        self._cell, self._task, self._train = cell, task, cell.settings.train
        self._order = stream("batches", cell.seed)
        per_epoch = math.ceil(len(task.train) / self._train.batch_size)
        self._last_step = self._train.steps or self._train.epochs * per_epoch
        spaced = self._train.steps and not self._train.patience
        self._evaluate_every = math.ceil(self._last_step / per_epoch / _MOST_EVALUATIONS) if spaced else 1
        self._epoch = self._step = 0
        self._batches: list[Rows] = []
        self._history: list[Epoch] = []
        self._best, self._stopped = math.inf, False
        self._outcome = Result(status="ok")

    def next_epoch(self) -> list[Rows]:
        if self._stopped:
            return []
        rows, size = self._order.permutation(self._task.train), self._train.batch_size
        self._batches = [rows[i : i + size] for i in range(0, len(rows), size)[: self._last_step - self._step]]
        self._epoch += 1
        return self._batches

    def record(self, errors: NDArray[np.float64], engine: Engine) -> None:
        task, patience = self._task, self._train.patience
        self._step += len(errors)
        self._stopped = self._step == self._last_step
        train_rmse = self._rmse(errors.sum(), np.concatenate(self._batches))
        if not math.isfinite(train_rmse):
            return self._diverge("training loss")
        if self._epoch % self._evaluate_every and not self._stopped:
            return None
        test_rmse = self._rmse(engine.squared_error(task.test), task.test)
        validation_rmse = self._rmse(engine.squared_error(task.validation), task.validation) if patience else None
        if not math.isfinite(test_rmse + (validation_rmse or 0)):
            return self._diverge("held-out error")
        self._history.append(Epoch(self._epoch, self._step, train_rmse, test_rmse, validation_rmse))
        if validation_rmse is None:
            self._outcome = self._measure(engine) if self._stopped else self._outcome
        elif validation_rmse < self._best:
            self._best, self._outcome = validation_rmse, replace(self._measure(engine), best_epoch=self._epoch)
        elif self._epoch - (self._outcome.best_epoch or 0) == patience:
            self._stopped = True
        return None

    def result(self) -> Result:
        return replace(self._outcome, steps=self._step, history=self._history)

    def _rmse(self, squared_error: float, rows: Rows) -> float:
        return self._task.unit * math.sqrt(squared_error / self._task.count_targets(rows))

    def _diverge(self, what: str) -> None:
        self._stopped = True
        self._outcome = Result(status="diverged", error=f"the {what} is not finite at step {self._step}")

    @torch.no_grad()
    def _measure(self, engine: Engine) -> Result:
        """The result if the trial were to end with the current weights."""
        task, now, sample = self._task, self._history[-1], self._task.test[:_RADIUS_ROWS]
        result = Result(status="ok", test_rmse=now.test_rmse, train_rmse=now.train_rmse)
        if task.truth_known:
            error = engine.squared_error(task.test, clean=True) if task.targets.noise else None
            result.excess_rmse = now.test_rmse if error is None else self._rmse(error, task.test)
        model = engine.model(None if self._train.keep_weights else sample)
        if isinstance(model.body, HyT):
            inputs, mask = (torch.from_numpy(array).to(model.body.positions.device) for array in task.padded(sample))
            result.radius = math.sqrt(self._cell.curvature) * model.body.embed(inputs)[mask].norm(dim=-1).mean().item()
        if self._train.keep_weights:
            ids = np.unique(task.inputs[tokens_of(task.train, task.offsets)]) if task.vocab_size else np.zeros(0)
            state = model.portable_state(task.center, task.unit) | {"trained_ids": torch.from_numpy(ids).long()}
            result.weights = safetensors.torch.save(state, {"shape": json.dumps(vars(model.shape))})
        return result
