"""`regress`: predict a numeric column, standardised for training and reported in its own units."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.settings import InputError, Settings
from hyt_core.tasks.kind import ALL_ENGINES, TaskKind
from hyt_core.tasks.objectives import SquaredError
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.task import Task


class Regress(TaskKind):
    name = "regress"
    own_settings = ("data.columns.target", "data.decimal")
    description = "regression on a numeric column"
    objective = SquaredError()
    engines = ALL_ENGINES
    has_random_targets = False

    def build(self, settings: Settings, corpus: Corpus | None, tokens: int, seed: int) -> Task:
        assert corpus is not None
        task = self.corpus_task(settings, corpus, tokens, seed)
        seen = corpus.targets[task.train]
        center = float(seen.mean())
        unit = float(seen.std()) if np.ptp(seen) else 1.0  # rounding gives equal targets a tiny deviation
        standardised = ((corpus.targets - center) / unit).astype(np.float32)[:, None]
        targets = replace(task.targets, table=standardised, noise=task.targets.noise / unit)
        return replace(task, targets=targets, outputs=1, pooled=True, center=center, unit=unit)

    def table(self, task: Task, corpus: Corpus | None, rows: Rows) -> dict[str, Any]:
        assert corpus is not None
        return super().table(task, corpus, rows) | {"target": corpus.targets[rows] + task.noise_of(rows)}

    def check(self, settings: Settings, corpus: Corpus | None) -> None:
        if corpus is not None and not corpus.report.with_target:
            setting = corpus.report.target_setting
            problem = corpus.report.target_problem or "the column is empty"
            raise InputError(problem.removeprefix(f"{setting}: "), setting)

    def usable_rows(self, corpus: Corpus) -> NDArray[np.bool_]:
        return np.isfinite(corpus.targets)

    def notices(self, settings: Settings, corpus: Corpus) -> list[str]:
        missing = len(corpus.passages) - corpus.report.with_target
        return corpus.report.rows_that(missing, "have no target and are not used")
