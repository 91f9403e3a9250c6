"""torch's Adam and AdamW, with each row's idle steps replayed just before the row is next read.

A batch touches a few hundred of the embedding's rows, yet momentum and weight decay move all of them at every step.
Replaying those steps while a row sits in the cache does the same arithmetic without streaming the table through
memory, and rows that are never read cost nothing.
"""

from typing import Any

import numpy as np

from hyt_core.settings import TrainSettings
from hyt_core.training.engines.compiled.lanes import (
    WIDTH,
    aligned_zeros,
    inlined,
    inverse_sqrt,
    kernel,
    load,
    padded,
    pick,
    prefetch,
    store,
)
from hyt_core.training.engines.compiled.residual import Matrix
from hyt_core.training.engines.compiled.tokens import Index
from hyt_core.training.numerics import BETAS, EPSILON

_SETTLED = 20_000  # from this step on, the bias corrections are 1 in single precision
_NOT_ZERO = 1e-36  # keeps the second moment in the domain of `inverse_sqrt`, and is lost beside ε²
_BETA1, _BETA2 = BETAS


class AdamRows:
    """A trained matrix. Its rows are padded with zeros, which stay zero."""

    def __init__(self, initial: Matrix, train: TrainSettings) -> None:
        self.width, self.steps = initial.shape[1], 0
        self._padded = padded(self.width)
        # A row holds its weights, then Adam's two moments, divided by 1 − β₁ and 1 − β₂ to save multiplications.
        self._state = aligned_zeros(len(initial), 3 * self._padded)
        self._state[:, : self.width] = initial
        self._done = np.zeros(len(initial), np.int64)
        self._all = np.arange(len(initial))
        # lr·m̂/(√v̂ + ε), rearranged so that a step needs one rate and one ε.
        step = np.arange(1, _SETTLED + 1)
        root = np.sqrt((1 - _BETA2**step) / (1 - _BETA2))
        rates = train.lr * root * (1 - _BETA1) / (1 - _BETA1**step)
        with np.errstate(over="ignore"):
            self._schedule = np.stack([rates, EPSILON * root], axis=1).astype(np.float32)
        coupled = train.optimizer == "adam"
        decay = float(train.weight_decay)
        self._decay = (decay, 1.0) if coupled else (0.0, 1 - train.lr * decay)

    def read(self, rows: Index | None = None, out: Matrix | None = None) -> Matrix:
        """The current value of distinct `rows`, by default all."""
        rows = self._all if rows is None else rows
        out = np.empty((len(rows), self._padded), np.float32) if out is None else out
        _catch_up(self._state, self._done, rows, self.steps, self._schedule, *self._decay, out)
        return out

    def step(self, gradient: Matrix, rows: Index | None = None) -> None:
        """One step of the whole matrix, whose gradient is zero outside `rows`. They must just have been read."""
        rows = self._all if rows is None else rows
        _apply(self._state, self._done, rows, self.steps, self._schedule, *self._decay, gradient)
        self.steps += 1


@inlined
def _update(
    state: Matrix, row: int, i: int, width: int, gradient: Any, rate: float, epsilon: float, shrink: float
) -> None:
    mean = _BETA1 * load(state, row, width + i) + gradient
    square = _BETA2 * load(state, row, 2 * width + i) + (gradient * gradient + _NOT_ZERO)
    store(state, row, i, shrink * load(state, row, i) - rate * mean / (square * inverse_sqrt(square) + epsilon))
    store(state, row, width + i, mean)
    store(state, row, 2 * width + i, square)


@inlined
def _fetch_next(state: Matrix, rows: Index, slot: int) -> None:
    following = rows[min(slot + 1, len(rows) - 1)]
    for i in range(0, state.shape[1], WIDTH):
        prefetch(state, following, i)


@kernel
def _catch_up(
    state: Matrix, done: Index, rows: Index, steps: int, schedule: Matrix, coupled: float, shrink: float, out: Matrix
) -> None:
    width = out.shape[1]
    for slot in range(len(rows)):
        row = rows[slot]
        _fetch_next(state, rows, slot)
        for step in range(done[row], steps):
            rate, epsilon = pick(schedule, min(step, _SETTLED - 1), 0), pick(schedule, min(step, _SETTLED - 1), 1)
            for i in range(0, width, WIDTH):
                _update(state, row, i, width, coupled * load(state, row, i), rate, epsilon, shrink)
        done[row] = steps
        for i in range(0, width, WIDTH):
            store(out, slot, i, load(state, row, i))


@kernel
def _apply(
    state: Matrix,
    done: Index,
    rows: Index,
    step: int,
    schedule: Matrix,
    coupled: float,
    shrink: float,
    gradient: Matrix,
) -> None:
    width, (rate, epsilon) = gradient.shape[1], schedule[min(step, _SETTLED - 1)]
    for slot in range(len(rows)):
        row = rows[slot]
        _fetch_next(state, rows, slot)
        for i in range(0, width, WIDTH):
            _update(
                state, row, i, width, load(gradient, slot, i) + coupled * load(state, row, i), rate, epsilon, shrink
            )
        done[row] = step + 1
