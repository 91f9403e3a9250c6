"""Estimate how long trials take: a rough model of the work, scaled by what this store's sweeps have really taken."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from hyt_core.data.corpus import Corpus
from hyt_core.settings import Cell
from hyt_core.store import Store, StoreError
from hyt_core.sweep.planning.grid import Trial
from hyt_core.tasks.samples import held_out_samples
from hyt_core.training.engines.interface import choose_engine

_REFERENCE_SLOWER = 25  # than the compiled engine, on a CPU


def steps(cell: Cell, corpus: Corpus | None) -> int:
    train = cell.settings.train
    if cell.settings.model.kind == "kst":
        return 0
    return train.steps or train.epochs * math.ceil(cell.tokens / _row_length(cell, corpus) / train.batch_size)


def work(cell: Cell, corpus: Corpus | None) -> float:
    """Estimate the seconds that a trial takes on one core of the machine in docs/performance.md."""
    settings, length, taken = cell.settings, _row_length(cell, corpus), steps(cell, corpus)
    model, train = settings.model, settings.train
    basis = model.depth * (4 * model.heads * model.head_dim + 2 * model.hidden + 1)
    attention = model.depth * model.heads * (3 + model.head_dim) * length
    per_token = 1e-9 * (300 + 2 * model.dim + 0.2 * model.dim * basis + 0.4 * attention)
    table_rows = min(corpus.vocab_size, 18 * cell.tokens**0.52) if corpus else 0  # Heaps' law
    per_step = 1.5e-4 + train.batch_size * length * per_token + 4e-10 * table_rows * model.dim
    test_tokens = len(corpus.ids) * settings.data.test_fraction if corpus else held_out_samples(settings) * length
    evaluations = min(taken * train.batch_size * length / cell.tokens, 50 if train.steps else math.inf)
    seconds = taken * per_step + evaluations * test_tokens * 0.7 * per_token
    seconds += 0 if corpus else 1e-7 * cell.tokens
    return 0.2 + float(seconds) * (
        _REFERENCE_SLOWER if choose_engine(settings, "cpu") in ("reference", "cohort") else 1
    )


class Clock:
    """Estimates the time remaining, from the pace of the trials that have finished so far."""

    def __init__(self, store: Store, trials: Sequence[Trial], corpora: Sequence[Corpus | None], device: str) -> None:
        self._store, self._device, self._pace = store, device, store.read_pace(device)
        self._left = {trial.id: work(trial.cell, corpora[trial.variant]) for trial in trials}
        self._work_left, self._work_done, self._seconds = sum(self._left.values()), 0.0, 0.0

    def finished(self, trial: Trial, seconds: float | None) -> None:
        self._work_left -= (done := self._left.pop(trial.id))
        if seconds is not None:
            self._work_done, self._seconds = self._work_done + done, self._seconds + seconds
            self._pace = self._seconds / self._work_done

    def seconds_left(self, workers: int) -> float:
        return round(max(self._work_left, 0) * self._pace / float(np.clip(len(self._left), 1, max(workers, 1))), 1)

    def remember(self) -> None:
        if self._work_done > 10:
            with suppress(StoreError):
                self._store.write_pace(self._device, self._pace)


def _row_length(cell: Cell, corpus: Corpus | None) -> float:
    return len(corpus.ids) / len(corpus.passages) if corpus else cell.settings.task.n
