"""`next_token`: causal language modelling. Each token predicts the one after it in its passage."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.data.loading import load_passages
from hyt_core.data.mapped import Computed
from hyt_core.data.sources import LOCAL, SourceAccess
from hyt_core.settings import DataSettings, InputError, Settings
from hyt_core.tasks.kind import CategoricalKind
from hyt_core.tasks.objectives import with_classes
from hyt_core.tasks.task import Task
from hyt_core.tasks.vocabulary import largest_vocabulary


class NextToken(CategoricalKind):
    name = "next_token"
    has_windows = True
    description = "next-token prediction"
    has_random_targets = False

    def load(self, data: DataSettings, access: SourceAccess = LOCAL) -> Corpus:
        return load_passages(data, access)

    def build(self, settings: Settings, corpus: Corpus | None, tokens: int, seed: int) -> Task:
        assert corpus is not None
        task = self.corpus_task(settings, corpus, tokens, seed)
        ids = task.inputs
        ends = corpus.offsets[1:]
        continued = _continued(corpus)

        def has_target(at: NDArray[np.int64]) -> NDArray[np.bool_]:
            row = np.searchsorted(ends, at, side="right")
            return np.asarray(continued[row] | (at + 1 < ends[row]))

        following = Computed(lambda at: ids[(at + 1) % len(ids)], ids.shape)
        task = replace(task, has_target=Computed(has_target, ids.shape), causal=True)
        return with_classes(task, following, task.vocab_size)

    def check(self, settings: Settings, corpus: Corpus | None) -> None:
        super().check(settings, corpus)
        if corpus is None or not self.usable_rows(corpus).any():
            raise InputError("every passage is a single token, so there is no next one to predict", "data.source")

    def usable_rows(self, corpus: Corpus) -> NDArray[np.bool_]:
        return np.diff(corpus.offsets) > 1

    def logits_per_token(self, settings: Settings, corpus: Corpus | None) -> float:
        return largest_vocabulary(settings.data, corpus)


def _continued(corpus: Corpus) -> NDArray[np.bool_]:
    """Tell for each window whether the following row goes on with its passage."""
    same = (corpus.passages[:-1] == corpus.passages[1:]) & (corpus.held_out[:-1] == corpus.held_out[1:])
    return np.append(same, False)
