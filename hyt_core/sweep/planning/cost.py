"""Estimate how long trials take: each model's own estimate, scaled by what this store's sweeps have really taken."""

from collections.abc import Sequence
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
    """Estimates the time remaining, from the pace of the trials that have finished so far."""

    def __init__(self, store: Store, corpora: Sequence[Corpus | None], device: str) -> None:
        self._store, self._corpora, self._device = store, corpora, device
        self._pace = store.read_pace(device)
        self._left: dict[str, float] = {}
        self._work_left = self._work_done = self._seconds = 0.0

    def expect(self, trials: Sequence[Trial]) -> None:
        """Set the trials that are still to come."""
        self._left = {trial.id: work(trial.cell, self._corpora[trial.variant]) for trial in trials}
        self._work_left = sum(self._left.values())

    def estimate(self, trial: Trial) -> float:
        """Return the seconds that an unfinished trial would take on a core."""
        return self._left[trial.id]

    def finished(self, trial: Trial, seconds: float | None) -> None:
        done = self._left.pop(trial.id, 0.0)
        self._work_left -= done
        if seconds is not None and done:
            self._work_done += done
            self._seconds += seconds
            self._pace = self._seconds / self._work_done

    def seconds_left(self, workers: int) -> float:
        return round(max(self._work_left, 0) * self._pace / float(np.clip(len(self._left), 1, max(workers, 1))), 1)

    def remember(self) -> None:
        if self._work_done > 10:
            with suppress(StoreError):
                self._store.write_pace(self._device, self._pace)
