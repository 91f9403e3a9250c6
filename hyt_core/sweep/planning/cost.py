"""Estimate how long trials take: each model's own estimate, scaled by what this store's sweeps have really taken."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from hyt_core.data.corpus import Corpus
from hyt_core.models.registry import model_kind
from hyt_core.settings import Cell
from hyt_core.store import Store, StoreError
from hyt_core.sweep.planning.grid import Trial


def work(cell: Cell, corpus: Corpus | None) -> float:
    """Estimate a trial's seconds on one core of the machine in docs/performance.md."""
    return model_kind(cell.settings).seconds(cell, corpus)


class Clock:
    """Estimates the time remaining, from the pace of the trials that have finished so far.

    Built-in models share one pace, which the store remembers. Each variant of a user's function has its own.
    """

    def __init__(self, store: Store, corpora: Sequence[Corpus | None], device: str) -> None:
        self._store, self._corpora, self._device = store, corpora, device
        self._paces: dict[int | None, float] = {None: store.read_pace(device)}
        self._left: dict[str, tuple[int | None, float]] = {}  # by trial id: whose pace it has, and its work
        self._work_left: defaultdict[int | None, float] = defaultdict(float)
        self._work_done: defaultdict[int | None, float] = defaultdict(float)
        self._seconds: defaultdict[int | None, float] = defaultdict(float)

    def expect(self, trials: Sequence[Trial]) -> None:
        """Set the trials that are still to come."""
        self._left = {}
        self._work_left.clear()
        for trial in {trial.id: trial for trial in trials}.values():
            whose = trial.variant if model_kind(trial.cell.settings).is_opaque else None
            self._left[trial.id] = (whose, work(trial.cell, self._corpora[trial.variant]))
            self._work_left[whose] += self.estimate(trial)

    def estimate(self, trial: Trial) -> float:
        """Return the seconds that an unfinished trial would take on a core."""
        return self._left.get(trial.id, (None, 0.0))[1]

    def finished(self, trial: Trial, seconds: float | None) -> None:
        whose, done = self._left.pop(trial.id, (None, 0.0))
        self._work_left[whose] -= done
        if seconds is not None and done:
            self._work_done[whose] += done
            self._seconds[whose] += seconds
            self._paces[whose] = self._seconds[whose] / self._work_done[whose]

    def seconds_left_of(self, trial: Trial, seconds: float) -> float | None:
        """Estimate the rest of a trial that has run for so long. None if its pace is unknown, or it is overdue."""
        whose, work = self._left.get(trial.id, (None, 0.0))
        left = work * self._paces.get(whose, 0) - seconds
        return round(left) if left > 0 else None

    def seconds_left(self, workers: int, running: Mapping[str, float] | None = None) -> float | None:
        """Return None until a trial of each function has shown its pace. `running` has some trials' own time left."""
        running = {trial_id: seconds for trial_id, seconds in (running or {}).items() if trial_id in self._left}
        work_left = self._work_left.copy()
        for whose, work in map(self._left.__getitem__, running):
            work_left[whose] -= work
        left = {whose: amount for whose, amount in work_left.items() if amount > 1e-6}
        if not left.keys() <= self._paces.keys():
            return None
        seconds = sum(amount * self._paces[whose] for whose, amount in left.items())
        shared_out = (seconds + sum(running.values())) / float(np.clip(len(self._left), 1, max(workers, 1)))
        return round(max([shared_out, *running.values()]), 1)

    def remember(self) -> None:
        if self._work_done[None] > 10:
            with suppress(StoreError):
                self._store.write_pace(self._device, self._paces[None])
