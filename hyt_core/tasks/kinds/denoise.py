"""`denoise`: predict a fixed random code for each token. There is no read-out: this is the model as printed."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.data.random_streams import stream
from hyt_core.settings import Settings
from hyt_core.tasks.kind import ALL_ENGINES, TaskKind
from hyt_core.tasks.objectives import SquaredError
from hyt_core.tasks.task import Task


class Denoise(TaskKind):
    name = "denoise"
    description = "predicting a fixed random code for each token"
    objective = SquaredError()
    engines = ALL_ENGINES
    default_noise = 0.1
    truth_known = True
    target_settings = ("model.dim",)

    def build(self, settings: Settings, corpus: Corpus | None, tokens: int, seed: int) -> Task:
        assert corpus is not None
        task = self.corpus_task(settings, corpus, tokens, seed)
        codes = _codes(task.vocab_size, settings.model.dim, settings.task.seed)
        return replace(task, targets=replace(task.targets, table=codes, index=task.inputs))

    def notices(self, settings: Settings, corpus: Corpus) -> list[str]:
        columns = {} if corpus.report.labelled else corpus.report.columns
        if columns.get("label"):
            return [f"The denoise task ignores the column {columns['label']!r}. The classify task predicts it."]
        if columns.get("target"):
            target = columns["target"]
            return [f"The denoise task ignores the column {target!r}. If it holds numbers, regress predicts them."]
        return []


@lru_cache(maxsize=1)
def _codes(vocab_size: int, dim: int, seed: int) -> NDArray[np.float32]:
    """Draw one vector of norm about 1 for each token id."""
    return np.asarray(stream("codes", seed).standard_normal((vocab_size, dim)) / np.sqrt(dim), np.float32)
