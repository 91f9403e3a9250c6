"""torch's Adam and AdamW, with each row's idle steps replayed just before the row is next read.

A batch touches a few hundred of the embedding's rows, yet momentum and weight decay move all of them at every step.
Replaying those steps while a row sits in the cache does the same arithmetic without streaming the table through
memory, and rows that are never read cost nothing.
"""

from typing import Any

import numpy as np

from hyt_core.models.hyt.compiled.lanes import (
    WIDTH,
    aligned_zeros,
    inlined,
    inverse_sqrt,
    kernel,
    load,
    padded,
    pick,
    prefetch,
    splat,
    store,
)
from hyt_core.models.hyt.compiled.residual import Matrix
from hyt_core.models.hyt.compiled.tokens import Index
from hyt_core.settings import TrainSettings
from hyt_core.training.numerics import BETAS
from hyt_core.training.schedule import adam_table, coupled_decay

_NOT_ZERO = 1e-36  # keeps the second moment in the domain of `inverse_sqrt`, and is lost beside ε²
_BETA1, _BETA2 = BETAS


class Schedule:
    """A trial's `adam_table`, computed only as far as it is needed."""

    def __init__(self, train: TrainSettings, steps: int) -> None:
        self._train, self._steps, self._table = train, steps, np.zeros((0, 3), np.float32)
        self.coupled_decay = coupled_decay(train)

    def through(self, step: int) -> Matrix:
        """Return a table that has the row of `step`, counting from 0."""
        if step >= len(self._table):
            self._table = adam_table(self._train, self._steps, max(2 * step, 1024))
        return self._table


class AdamRows:
    """A trained matrix. Its rows are padded with zeros, which stay zero."""

    def __init__(self, initial: Matrix, schedule: Schedule) -> None:
        self.width, self.steps, self._schedule = initial.shape[1], 0, schedule
        self._padded = padded(self.width)
        # A row holds its weights, then Adam's two moments, divided by 1 − β₁ and 1 − β₂ to save multiplications.
        self._state = aligned_zeros(len(initial), 3 * self._padded)
        self._state[:, : self.width] = initial
        self._done = np.zeros(len(initial), np.int64)
        self._all = np.arange(len(initial))

    def read(self, rows: Index | None = None, out: Matrix | None = None) -> Matrix:
        """Return the current value of distinct `rows`, by default all."""
        rows, schedule = self._all if rows is None else rows, self._schedule
        out = np.empty((len(rows), self._padded), np.float32) if out is None else out
        _catch_up(self._state, self._done, rows, self.steps, schedule.through(self.steps), schedule.coupled_decay, out)
        return out

    def step(self, gradient: Matrix, rows: Index | None = None) -> None:
        """Take one step of the whole matrix, whose gradient is zero outside `rows`. They must just have been read."""
        rows, schedule = self._all if rows is None else rows, self._schedule
        _apply(
            self._state, self._done, rows, self.steps, schedule.through(self.steps), schedule.coupled_decay, gradient
        )
        self.steps += 1

    def state_dict(self) -> dict[str, Any]:
        """Rows that lag stay as they are."""
        return {"rows": self._state, "done": self._done, "steps": self.steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._state[...] = state["rows"]
        self._done[...] = state["done"]
        self.steps = state["steps"]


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
    state: Matrix, done: Index, rows: Index, steps: int, schedule: Matrix, coupled: float, out: Matrix
) -> None:
    width = out.shape[1]
    for slot in range(len(rows)):
        row = rows[slot]
        _fetch_next(state, rows, slot)
        for step in range(done[row], steps):
            rate, epsilon, shrink = pick(schedule, step, 0), pick(schedule, step, 1), pick(schedule, step, 2)
            for i in range(0, width, WIDTH):
                # Without coupled decay a step need not wait for the last one's weight, which narrow rows would.
                gradient = coupled * load(state, row, i) if coupled else splat(0)
                _update(state, row, i, width, gradient, rate, epsilon, shrink)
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
    gradient: Matrix,
) -> None:
    width, (rate, epsilon, shrink) = gradient.shape[1], schedule[step]
    for slot in range(len(rows)):
        row = rows[slot]
        _fetch_next(state, rows, slot)
        for i in range(0, width, WIDTH):
            _update(
                state, row, i, width, load(gradient, slot, i) + coupled * load(state, row, i), rate, epsilon, shrink
            )
        done[row] = step + 1
