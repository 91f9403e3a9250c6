"""`answer`: mark the tokens of a passage that answer its question, or predict a yes/no label."""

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


class Answer(TaskKind):
    name = "answer"
    own_settings = ("data.columns.answer", "data.answers")
    description = "marking each question's answer"
    objective = SquaredError()
    engines = ALL_ENGINES
    has_random_targets = False

    def build(self, settings: Settings, corpus: Corpus | None, tokens: int, seed: int) -> Task:
        assert corpus is not None
        task = replace(self.corpus_task(settings, corpus, tokens, seed), outputs=1)
        if corpus.report.answers == "yes_no":
            return replace(task, targets=replace(task.targets, table=corpus.labels[:, None]), pooled=True)
        return replace(task, targets=replace(task.targets, table=np.array([[0], [1]], np.float32), index=corpus.marks))

    def table(self, task: Task, corpus: Corpus | None, rows: Rows) -> dict[str, Any]:
        assert corpus is not None
        if corpus.report.answers == "yes_no":
            return super().table(task, corpus, rows) | {"label": corpus.labels[rows].astype(np.int64)}
        return super().table(task, corpus, rows) | {"answer": corpus.texts("answer", rows)}

    def check(self, settings: Settings, corpus: Corpus | None) -> None:
        if corpus is None or not corpus.report.labelled:
            raise InputError("answer needs labelled rows, and the source has none; try denoise", "task.kind")
        if corpus.report.answers == "text" and corpus.has_tokens and not corpus.marks.any():
            raise InputError(
                "no answer occurs in its passage, so every target would be 0. Write labels as yes/no or 1/0, or use "
                "the denoise or regress task",
                "data.columns.answer",
            )

    def usable_rows(self, corpus: Corpus) -> NDArray[np.bool_]:
        return np.isfinite(corpus.labels)

    def notices(self, settings: Settings, corpus: Corpus) -> list[str]:
        report = corpus.report
        return [
            *report.rows_that(len(corpus.passages) - report.labelled, "have no label and are not used"),
            *report.rows_that(report.unmatched, "have no token of the answer in the passage, so targets of 0"),
        ]
