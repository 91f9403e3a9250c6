"""`masked`: masked language modelling. 15% of a window's tokens are hidden, and the model predicts them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.data.loading import load_passages
from hyt_core.data.random_streams import hashed_uniform
from hyt_core.data.sources import LOCAL, SourceAccess
from hyt_core.settings import DataSettings, Settings
from hyt_core.tasks.kind import CategoricalKind
from hyt_core.tasks.objectives import with_classes
from hyt_core.tasks.splits import Rows, lengths_of, tokens_of
from hyt_core.tasks.task import Task
from hyt_core.tasks.vocabulary import largest_vocabulary

HIDDEN_SHARE = 0.15


@dataclass(frozen=True, kw_only=True, eq=False)
class MaskedTask(Task):
    """A task whose masks are hashes, and no generator's draws.

    Those of evaluation depend on `task.seed` alone. Those of training are
    new at each step, and the same for every curvature.
    """

    seed: int

    def scored(self, rows: Rows, step: int) -> NDArray[np.bool_]:
        lengths = lengths_of(rows, self.offsets)
        salts = (self.targets.seed, self.seed, step) if step else (self.targets.seed,)
        real = np.arange(lengths.max()) < lengths[:, None]
        draws = np.full(real.shape, np.inf)
        draws[real] = hashed_uniform(tokens_of(rows, self.offsets), *salts)
        ranks = draws.argsort(axis=1).argsort(axis=1)
        return np.asarray((ranks < self._hidden_counts(rows)[:, None])[real])

    def count_targets(self, rows: Rows) -> int:
        return int(self._hidden_counts(rows).sum())

    def _hidden_counts(self, rows: Rows) -> Rows:
        """Round 15% of each window up or down at random, once for all steps, and to at least one token."""
        share = HIDDEN_SHARE * lengths_of(rows, self.offsets)
        return np.maximum((share + hashed_uniform(rows, -1)).astype(np.int64), 1)


class Masked(CategoricalKind):
    name = "masked"
    has_windows = True
    description = "masked language modelling with 15% of the tokens hidden"

    def load(self, data: DataSettings, access: SourceAccess = LOCAL) -> Corpus:
        return load_passages(data, access)

    def build(self, settings: Settings, corpus: Corpus | None, tokens: int, seed: int) -> Task:
        assert corpus is not None
        task = self.corpus_task(settings, corpus, tokens, seed)
        task = with_classes(task, task.inputs, task.vocab_size)  # before masking, so that its prior counts every token
        return replace(MaskedTask(**vars(task), seed=seed), vocab_size=task.vocab_size + 1, hidden_id=task.vocab_size)

    def logits_per_token(self, settings: Settings, corpus: Corpus | None) -> float:
        return HIDDEN_SHARE * largest_vocabulary(settings.data, corpus)
