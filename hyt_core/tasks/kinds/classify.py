"""`classify`: predict a row's label, of any type, from the mean over its tokens."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.classes import UNLABELLED, name_warnings
from hyt_core.data.corpus import Corpus
from hyt_core.data.loading import load_classes
from hyt_core.data.sources import LOCAL, SourceAccess
from hyt_core.settings import DataSettings, InputError, Settings
from hyt_core.settings.errors import quoted
from hyt_core.tasks.kind import CategoricalKind
from hyt_core.tasks.metrics import ACCURACY_PARTS, MACRO_F1, Metric
from hyt_core.tasks.objectives import with_classes
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.task import Task


class Classify(CategoricalKind):
    name = "classify"
    own_settings = ("data.columns.label",)
    description = "classification"
    has_random_targets = False

    def load(self, data: DataSettings, access: SourceAccess = LOCAL) -> Corpus:
        return load_classes(data, access)

    def build(self, settings: Settings, corpus: Corpus | None, tokens: int, seed: int) -> Task:
        assert corpus is not None and corpus.classes is not None
        task = replace(self.corpus_task(settings, corpus, tokens, seed), pooled=True, class_names=corpus.names)
        return with_classes(task, corpus.classes, len(corpus.report.classes))

    def table(self, task: Task, corpus: Corpus | None, rows: Rows) -> dict[str, Any]:
        """Labels are given as they were written, or as integers if they all are."""
        assert corpus is not None and corpus.classes is not None and corpus.names is not None
        are_integers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in corpus.names)
        labels = np.array(list(map(int, corpus.names))) if are_integers else np.array(corpus.names, object)
        return super().table(task, corpus, rows) | {"label": labels[corpus.classes[rows]]}

    def check(self, settings: Settings, corpus: Corpus | None) -> None:
        super().check(settings, corpus)
        if corpus is None or corpus.classes is None:
            raise InputError("classify needs a column of labels, and the synthetic source has none", "task.kind")
        counts, column = corpus.report.classes, corpus.report.columns["label"]
        if len(counts) < 2:
            found = f"only {quoted(next(iter(counts)))}" if counts else "none"
            raise InputError(f"classify needs at least two classes, and {column!r} has {found}", "data.columns.label")
        if max(counts.values()) == 1:
            reason = f"every row has its own value of {column!r}, so no test label could be learned"
            raise InputError(reason, "data.columns.label")

    def metrics(self) -> list[Metric]:
        return [*super().metrics(), *map(MACRO_F1.metric, ACCURACY_PARTS)]

    def usable_rows(self, corpus: Corpus) -> NDArray[np.bool_]:
        return np.asarray(corpus.classes != UNLABELLED)

    def notices(self, settings: Settings, corpus: Corpus) -> list[str]:
        report = corpus.report
        unlabelled = report.rows_that(len(corpus.passages) - report.labelled, "have no label and are not used")
        return [*unlabelled, *name_warnings(list(report.classes), "class"), *self._never_trained(settings, corpus)]

    def _never_trained(self, settings: Settings, corpus: Corpus) -> list[str]:
        assert corpus.classes is not None and corpus.names is not None
        split = self.split(settings, corpus)
        tested = corpus.classes[split.test]
        unseen = tested[~np.isin(tested, corpus.classes[split.pool])]
        if not len(unseen):
            return []
        return [
            f"{len(unseen):,} of {len(tested):,} test rows have a class that the training pool lacks, such as "
            f"{quoted(corpus.names[unseen[0]])}. No model can get those right."
        ]
