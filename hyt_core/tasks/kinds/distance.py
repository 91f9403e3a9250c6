"""`distance`: predict the distance of two nodes, as a learned scale times the distance of their encodings."""

from dataclasses import replace
from typing import Any

import numpy as np

from hyt_core.data.corpus import Corpus
from hyt_core.data.graphs.edge_files import CLOSURE_KEPT
from hyt_core.data.graphs.pairs import load_pairs
from hyt_core.data.random_streams import stream
from hyt_core.data.sources import LOCAL, SourceAccess
from hyt_core.settings import DataSettings, Settings
from hyt_core.tasks.kind import ALL_ENGINES, GraphKind
from hyt_core.tasks.objectives import SquaredError
from hyt_core.tasks.splits import Rows, Split
from hyt_core.tasks.task import Task

MAX_HELD_OUT_PAIRS = 20_000  # in the test set, and in the validation set


class Distance(GraphKind):
    name = "distance"
    description = "predicting the distance of two nodes, with a pair counted as two tokens"
    objective = SquaredError()
    engines = ALL_ENGINES
    has_random_targets = False
    own_settings = (
        "data.columns.from_node",
        "data.columns.to_node",
        "data.columns.weight",
        "data.decimal",
        "data.closure",
    )

    def load(self, data: DataSettings, access: SourceAccess = LOCAL) -> Corpus:
        return load_pairs(data, access)

    def build(self, settings: Settings, corpus: Corpus | None, tokens: int, seed: int) -> Task:
        assert corpus is not None
        task = self.corpus_task(settings, corpus, tokens, seed)
        unit = float(corpus.targets[task.train].max())  # so that training sees distances of at most 1
        scaled = (corpus.targets / unit).astype(np.float32)[:, None]
        targets = replace(task.targets, table=scaled, noise=task.targets.noise / unit)
        return replace(task, targets=targets, pooled=True, pairwise=True, unit=unit)

    def table(self, task: Task, corpus: Corpus | None, rows: Rows) -> dict[str, Any]:
        assert corpus is not None
        return super().table(task, corpus, rows) | {"target": corpus.targets[rows] + task.noise_of(rows)}

    def unused_settings(self, settings: Settings, corpus: Corpus | None) -> dict[str, str]:
        unused = super().unused_settings(settings, corpus)
        if corpus and settings.data.closure == "keep" and CLOSURE_KEPT not in corpus.report.notes:
            unused["data.closure"] = "the edges are no transitive closure"
        return unused

    def test_tokens(self, settings: Settings, corpus: Corpus | None) -> float:
        return min(super().test_tokens(settings, corpus), 2 * MAX_HELD_OUT_PAIRS)

    def split(self, settings: Settings, corpus: Corpus) -> Split:
        split = super().split(settings, corpus)
        random = stream("held-out pairs", settings.data.split_seed)

        def capped(rows: Rows) -> Rows:
            return np.sort(random.permutation(rows)[:MAX_HELD_OUT_PAIRS])

        return replace(split, test=capped(split.test), validation=capped(split.validation))
