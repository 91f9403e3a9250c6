"""torch's Adam and AdamW, with each row's idle steps replayed just before the row is next read.

A batch touches a few hundred of the embedding's rows, yet momentum and weight decay move all of them at every step.
Replaying those steps while a row sits in the cache does the same arithmetic without streaming the table through
memory, and rows that are never read cost nothing.
"""

from typing import Any

import numpy as np

from hyt_core.settings import TrainSettings
from hyt_core.training.compiled.lanes import WIDTH, kernel, load, padded, splat, sqrt, store
from hyt_core.training.compiled.residual import Matrix
from hyt_core.training.compiled.tokens import Index
from hyt_core.training.engine import BETAS, EPSILON

_SETTLED = 20_000  # from this step on, the bias corrections are 1 in single precision
_BETA1, _BETA2 = BETAS


class AdamRows:
    """A trained matrix. Its rows are padded with zeros, which stay zero."""

    def __init__(self, initial: Matrix, train: TrainSettings) -> None:
        self.width, self.steps = initial.shape[1], 0
        self._state = np.zeros((len(initial), 3, padded(self.width)), np.float32)  # weight, mean, mean square
        self._state[:, 0, : self.width] = initial
        self._done = np.zeros(len(initial), np.int64)
        self._all = np.arange(len(initial))
        # lr·m̂/(√v̂ + ε), rearranged so that a step needs one rate and one ε.
        root = np.sqrt(1 - _BETA2 ** np.arange(1, _SETTLED + 1))
        rates = train.lr * root / (1 - _BETA1 ** np.arange(1, _SETTLED + 1))
        with np.errstate(over="ignore"):
            self._schedule = np.stack([rates, EPSILON * root], axis=1).astype(np.float32)
        coupled = train.optimizer == "adam"
        self._decay = (train.weight_decay, 1.0) if coupled else (0.0, 1 - train.lr * train.weight_decay)

    def read(self, rows: Index | None = None, out: Matrix | None = None) -> Matrix:
        """The current value of distinct `rows`, by default all."""
        rows = self._all if rows is None else rows
        out = np.empty((len(rows), self._state.shape[2]), np.float32) if out is None else out
        _catch_up(self._state, self._done, rows, self.steps, self._schedule, *map(float, self._decay), out)
        return out

    def step(self, gradient: Matrix, rows: Index | None = None) -> None:
        """One step of the whole matrix, whose gradient is zero outside `rows`. They must just have been read."""
        rows = self._all if rows is None else rows
        _apply(self._state, self._done, rows, self.steps, self._schedule, *map(float, self._decay), gradient)
        self.steps += 1


@kernel
def _update(row: Matrix, i: int, gradient: Any, rate: float, epsilon: float, coupled: float, shrink: float) -> None:
    weight = load(row, 0, i)
    gradient = gradient + coupled * weight
    mean = _BETA1 * load(row, 1, i) + (1 - _BETA1) * gradient
    square = _BETA2 * load(row, 2, i) + (1 - _BETA2) * gradient * gradient
    store(row, 0, i, shrink * weight - rate * mean / (sqrt(square) + epsilon))
    store(row, 1, i, mean)
    store(row, 2, i, square)


@kernel
def _catch_up(
    state: Matrix, done: Index, rows: Index, steps: int, schedule: Matrix, coupled: float, shrink: float, out: Matrix
) -> None:
    for slot in range(len(rows)):
        row = state[rows[slot]]
        for step in range(done[rows[slot]], steps):
            rate, epsilon = schedule[min(step, _SETTLED - 1), 0], schedule[min(step, _SETTLED - 1), 1]
            for i in range(0, row.shape[1], WIDTH):
                _update(row, i, splat(0), rate, epsilon, coupled, shrink)
        done[rows[slot]] = steps
        for i in range(0, row.shape[1], WIDTH):
            store(out, slot, i, load(row, 0, i))


@kernel
def _apply(
    state: Matrix, done: Index, rows: Index, step: int, schedule: Matrix, coupled: float, shrink: float, gradient: Matrix
) -> None:
    rate, epsilon = schedule[min(step, _SETTLED - 1), 0], schedule[min(step, _SETTLED - 1), 1]
    for slot in range(len(rows)):
        row = state[rows[slot]]
        for i in range(0, row.shape[1], WIDTH):
            _update(row, i, load(gradient, slot, i), rate, epsilon, coupled, shrink)
        done[rows[slot]] = step + 1
