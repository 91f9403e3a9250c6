"""`links`: given a node of a hierarchy, rank its ancestors above the other nodes, by their distance from it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.data.graphs.hierarchy import load_closure
from hyt_core.data.random_streams import stream
from hyt_core.data.sources import LOCAL, SourceAccess
from hyt_core.settings import DataSettings, InputError, Settings
from hyt_core.tasks.kind import GraphKind
from hyt_core.tasks.ranking import Ranking, RankingTask, Relatives
from hyt_core.tasks.splits import Rows, Split
from hyt_core.tasks.task import Task

MAX_SCORED_CHILDREN = 5000  # each is ranked against every node
MAX_BATCH_NUMBERS = 2**27

_OF_A_SPLIT = ("data.test_fraction", "data.split_seed", "data.resplit", "train.validation_fraction")


class Links(GraphKind):
    name = "links"
    description = "ranking a node's ancestors above the other nodes, with a pair counted as two tokens"
    objective = Ranking()
    engines = ("reference", "compiled")
    own_settings = ("task.negatives", "task.reconstruct", "data.columns.from_node", "data.columns.to_node")

    def load(self, data: DataSettings, access: SourceAccess = LOCAL) -> Corpus:
        return load_closure(data, access)

    def build(self, settings: Settings, corpus: Corpus | None, tokens: int, seed: int) -> Task:
        assert corpus is not None
        task = self.corpus_task(settings, corpus, tokens, seed)
        if settings.task.reconstruct:
            task = replace(task, test=task.train, validation=task.train if settings.train.has_validation else task.test)
        pairs = corpus.ids.reshape(-1, 2).astype(np.int64)
        task = replace(
            task,
            test=_of_some_children(task.test, pairs),
            validation=_of_some_children(task.validation, pairs),
            pooled=True,
            pairwise=True,
            negatives=settings.task.negatives,
            most_evaluations=self.most_evaluations(corpus),
        )
        trained, known = (Relatives(some, corpus.vocab_size) for some in (pairs[task.train], pairs))
        return RankingTask(**vars(task), seed=seed, pairs=pairs, trained=trained, known=known)

    def split(self, settings: Settings, corpus: Corpus) -> Split:
        if not settings.task.reconstruct:
            return super().split(settings, corpus)
        pool = np.flatnonzero(self.usable_rows(corpus))
        return Split(pool, pool[:0], pool[:0], leaked=0)

    def usable_rows(self, corpus: Corpus) -> NDArray[np.bool_]:
        """Leave out a node that has all the others as ancestors, since it has no negative."""
        children = corpus.ids[::2]
        return np.asarray(np.bincount(children)[children] < corpus.vocab_size - 1)

    def check(self, settings: Settings, corpus: Corpus | None) -> None:
        super().check(settings, corpus)
        if settings.task.noise:
            raise InputError("is Gaussian noise on numbers, and the targets of links are nodes", "task.noise")

    def check_size(self, settings: Settings, corpus: Corpus | None, tokens: int) -> None:
        if settings.train.batch_size * settings.task.negatives * settings.model.dim > MAX_BATCH_NUMBERS:
            raise InputError(f"a batch's negatives would hold over {MAX_BATCH_NUMBERS:,} numbers", "task.negatives")

    def notices(self, settings: Settings, corpus: Corpus) -> list[str]:
        if not settings.task.reconstruct:
            return []
        return [
            "With task.reconstruct, the test scores are of the training pairs. They measure capacity, not learning."
        ]

    def unused_settings(self, settings: Settings, corpus: Corpus | None) -> dict[str, str]:
        unused = super().unused_settings(settings, corpus)
        if settings.task.reconstruct:
            unused |= dict.fromkeys(_OF_A_SPLIT, "task.reconstruct holds nothing out")
        return unused

    def test_tokens(self, settings: Settings, corpus: Corpus | None) -> float:
        assert corpus is not None
        held_out = len(corpus.ids) if settings.task.reconstruct else super().test_tokens(settings, corpus)
        return held_out * min(MAX_SCORED_CHILDREN / corpus.vocab_size, 1)

    def most_evaluations(self, corpus: Corpus | None) -> float:
        return int(np.clip(2e7 / _distances_to_rank(corpus), 1, 10))

    def own_seconds(self, settings: Settings, corpus: Corpus | None, trained_tokens: float, engine: str) -> float:
        dim = settings.model.dim
        nanoseconds = 35 + 0.6 * dim if engine == "compiled" else 200 + 15 * dim  # for each negative
        sampling = 1e-9 * nanoseconds * settings.task.negatives * trained_tokens / 2
        return sampling + 4e-8 * _distances_to_rank(corpus) * self.most_evaluations(corpus)

    def own_bytes(self, corpus: Corpus | None) -> float:
        assert corpus is not None
        return 300 * len(corpus.passages) + 3000 * corpus.vocab_size  # the relatives, and a few rows of distances


def _distances_to_rank(corpus: Corpus | None) -> int:
    assert corpus is not None
    return corpus.vocab_size * min(corpus.vocab_size, MAX_SCORED_CHILDREN)


def _of_some_children(rows: Rows, pairs: Rows) -> Rows:
    """Keep the rows of a fixed sample of the children, if there are too many to score."""
    children = pairs[rows, 0]
    sample = stream("scored children").permutation(np.unique(children))[:MAX_SCORED_CHILDREN]
    return rows[np.isin(children, sample)]
