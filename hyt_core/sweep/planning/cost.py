"""Estimate how long trials take: a rough model of the work, scaled by what this store's sweeps have really taken."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from hyt_core.data.corpus import Corpus
from hyt_core.settings import Cell, ModelSettings
from hyt_core.store import Store, StoreError
from hyt_core.sweep.planning.grid import Trial
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.vocabulary import largest_vocabulary
from hyt_core.training.engines.interface import choose_engine


def steps(cell: Cell, corpus: Corpus | None) -> int:
    train = cell.settings.train
    if cell.settings.model.kind == "kst":
        return 0
    return train.steps or train.epochs * math.ceil(cell.tokens / _row_length(cell, corpus) / train.batch_size)


def work(cell: Cell, corpus: Corpus | None) -> float:
    """Estimate the seconds that a trial takes on one core of the machine in docs/performance.md."""
    settings, length, taken = cell.settings, _row_length(cell, corpus), steps(cell, corpus)
    in_torch = choose_engine(settings, "cpu") in ("reference", "cohort")
    per_step, per_token = (_torch_seconds if in_torch else _compiled_seconds)(cell, corpus)
    trained_tokens = taken * min(settings.train.batch_size * length, cell.tokens)
    evaluations = min(trained_tokens / cell.tokens, 50 if settings.train.steps else math.inf)
    evaluated_tokens = evaluations * task_kind(settings.task.kind).test_tokens(settings, corpus)
    generating = 0 if corpus else 1e-7 * cell.tokens
    return float(0.2 + generating + taken * per_step + (trained_tokens + 0.7 * evaluated_tokens) * per_token)


def _compiled_seconds(cell: Cell, corpus: Corpus | None) -> tuple[float, float]:
    """Return the fixed cost of a step, and the cost of each token in it."""
    model = cell.settings.model
    attention = model.depth * model.heads * (3 + model.head_dim) * _row_length(cell, corpus)
    logits = task_kind(cell.settings.task.kind).logits_per_token(cell.settings, corpus) * (1.5 + 0.09 * model.dim)
    per_token = 1e-9 * (300 + 2 * model.dim + 0.2 * model.dim * _weight_vectors(model) + 0.4 * attention + logits)
    rows_in_use = min(largest_vocabulary(cell.settings.data, corpus), 18 * cell.tokens**0.52)  # Heaps' law
    return 1.5e-4 + 4e-10 * rows_in_use * max(model.dim, 64), per_token


def _torch_seconds(cell: Cell, corpus: Corpus | None) -> tuple[float, float]:
    """Return the same for plain torch, which updates every weight at each step, and is slow at a curved addition."""
    settings, model = cell.settings, cell.settings.model
    logits = task_kind(settings.task.kind).logits_per_token(settings, corpus)
    additions = 1 + 3 * model.depth if cell.curvature else 0
    weights = model.dim * (_weight_vectors(model) + largest_vocabulary(settings.data, corpus) + logits)
    attention = model.depth * model.heads * (3 + model.head_dim) * _row_length(cell, corpus)
    body = 1000 + model.dim * (20 + 0.2 * _weight_vectors(model)) + attention + additions * (1000 + 25 * model.dim)
    per_step = 1e-3 * (2 + model.depth + 4.5 * additions) + 5e-9 * weights
    return per_step, 1e-9 * (body + logits * (5 + 0.1 * model.dim))


def _weight_vectors(model: ModelSettings) -> int:
    return model.depth * (4 * model.heads * model.head_dim + 2 * model.hidden + 1)


class Clock:
    """Estimates the time remaining, from the pace of the trials that have finished so far."""

    def __init__(self, store: Store, corpora: Sequence[Corpus | None], device: str) -> None:
        self._store, self._corpora, self._device, self._pace = store, corpora, device, store.read_pace(device)
        self._left: dict[str, float] = {}
        self._work_left, self._work_done, self._seconds = 0.0, 0.0, 0.0

    def expect(self, trials: Sequence[Trial]) -> None:
        """Set the trials that are still to come."""
        self._left = {trial.id: work(trial.cell, self._corpora[trial.variant]) for trial in trials}
        self._work_left = sum(self._left.values())

    def estimate(self, trial: Trial) -> float:
        """Return the seconds that an unfinished trial would take on a core."""
        return self._left[trial.id]

    def finished(self, trial: Trial, seconds: float | None) -> None:
        self._work_left -= (done := self._left.pop(trial.id, 0.0))
        if seconds is not None and done:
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
