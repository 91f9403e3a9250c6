"""Decide when to give up on a sweep in which nothing works."""

import re
from collections import Counter
from collections.abc import Sequence

from hyt_core.sweep.planning.grid import Trial
from hyt_core.training.result import Result

_ALIKE = 5  # failures of one kind


class FailureBudget:
    """Spent when every variant with cells to train keeps failing in one way, and this run has finished no trial.

    Where part of the sweep is already stored, the first cells may be just those that failed last time. Then a quarter
    of the missing cells may fail, so that a resume gets past them.
    """

    def __init__(self, missing: Sequence[Trial], total: int) -> None:
        share = 4 if len(missing) < total else len(missing)
        cells = Counter(trial.variant for trial in missing)
        self._allowed = {variant: min(max(_ALIKE, count // share), count) for variant, count in cells.items()}
        self._failures = Counter[tuple[int, str]]()
        self._hopeless: set[int] = set()
        self._any_finished = False

    def is_spent_by(self, trial: Trial, result: Result) -> bool:
        self._any_finished |= result.status != "failed"
        if self._any_finished:
            return False
        kind = trial.variant, re.sub(r"\d+", "", result.error or "")
        self._failures[kind] += 1
        if self._failures[kind] >= self._allowed[trial.variant]:
            self._hopeless.add(trial.variant)
        return len(self._hopeless) == len(self._allowed)
