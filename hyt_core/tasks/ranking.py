"""Rank a node's ancestors above the other nodes: the negatives, the loss, MAP and the mean rank."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.graphs.graph import Nodes
from hyt_core.data.random_streams import hashed_uniform
from hyt_core.tasks.metrics import LOSS, Measure
from hyt_core.tasks.objectives import Objective, smoothed_frequencies
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.task import Batch, Task

if TYPE_CHECKING:
    from torch import Tensor

    from hyt_core.training.predictor import Predictor

_BY_FREQUENCY = "ranking the nodes by how often they are an ancestor in training"
MAP = Measure(name="map", noun="MAP", baseline=_BY_FREQUENCY, highest=1.0, ceiling=1.0)
MEAN_RANK = Measure(name="mean_rank", noun="mean rank", baseline=_BY_FREQUENCY, lowest=1)


class Relatives:
    """For each node, itself and its ancestors among some pairs [pairs, 2]. Any other node is a negative for it."""

    def __init__(self, pairs: Nodes, nodes: int) -> None:
        self._nodes = nodes
        codes = np.union1d(pairs[:, 0] * nodes + pairs[:, 1], np.arange(nodes) * (nodes + 1))
        owners, self.members = np.divmod(codes, nodes)
        self.starts = np.searchsorted(owners, np.arange(nodes + 1))
        relatives_below = np.arange(len(codes)) - self.starts[owners]
        self._negatives_below = codes - relatives_below  # for each member, plus owner × nodes, which keeps it sorted

    def of(self, node: int) -> Nodes:
        return self.members[self.starts[node] : self.starts[node + 1]]

    def negatives(self, children: Nodes, draws: NDArray[np.float64]) -> Nodes:
        """Turn draws [children, K] in [0, 1) into negatives: each picks a place among them, and skips relatives."""
        first = self.starts[children, None]
        places = (draws * (self._nodes - (self.starts[children + 1, None] - first))).astype(np.int64)
        skipped = np.searchsorted(self._negatives_below, children[:, None] * self._nodes + places, side="right") - first
        return np.asarray(places + skipped)


@dataclass(frozen=True, kw_only=True, eq=False)
class RankingTask(Task):
    """A row is a child and an ancestor, and a batch adds negatives.

    Those of training are new at each step, and avoid the training pairs alone, so held-out pairs have no say in it.
    Those of evaluation are fixed by `task.seed`, and avoid all pairs.
    """

    seed: int
    pairs: Nodes  # [rows, 2]
    trained: Relatives
    known: Relatives

    def batch(self, rows: Rows, step: int = 0, *, clean: bool = False) -> Batch:
        relatives, salts = self.to_draw(step)
        draws = hashed_uniform(rows[:, None] * self.negatives + np.arange(self.negatives), *salts)
        pairs = self.pairs[rows]
        nodes = np.concatenate([pairs, relatives.negatives(pairs[:, 0], draws)], axis=1)
        return Batch(nodes, np.ones(nodes.shape, bool), None, np.zeros((len(rows), 1), np.int64))

    def to_draw(self, step: int) -> tuple[Relatives, tuple[int, ...]]:
        """Return what a step's negatives must avoid, and the salts of their draws."""
        return (self.trained, (self.targets.seed, self.seed, step)) if step else (self.known, (self.targets.seed,))

    def children(self, rows: Rows) -> Nodes:
        return np.unique(self.pairs[rows, 0])

    def ranking_means(self, rows: Rows, distances: Iterable[NDArray[np.float64]]) -> dict[str, float]:
        """Return MAP over the children of `rows`, and the mean rank over its pairs, given each child's distances.

        An ancestor's rank is 1 plus the negatives that are no farther from the child, so a tie counts against a model.
        """
        pairs = self.pairs[np.sort(rows)]  # which are sorted by child
        children, starts = np.unique(pairs[:, 0], return_index=True)
        precision_sum = miss_sum = 0.0
        for child, ancestors, distance in zip(children, np.split(pairs[:, 1], starts[1:]), distances, strict=True):
            true = np.sort(distance[ancestors])
            competes = distance <= true[-1]
            competes[self.known.of(child)] = False
            misses = np.searchsorted(np.sort(distance[competes]), true, side="right")
            hits = np.searchsorted(true, true, side="right")
            precision_sum += float((hits / (hits + misses)).mean())
            miss_sum += float(misses.sum())
        return {MAP.name: precision_sum / len(children), MEAN_RANK.name: 1 + miss_sum / len(pairs)}


class Ranking(Objective):
    """Outputs [pairs, 1 + negatives] are distances, the true one first. The loss is the softmax of their negatives."""

    measures = (LOSS, MAP, MEAN_RANK)
    main = MAP

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        return -(-outputs).log_softmax(-1)[:, 0].sum()

    def means_of_the_whole(self, task: Task, rows: Rows, model: "Predictor") -> dict[str, float]:
        assert isinstance(task, RankingTask)
        return task.ranking_means(rows, model.distances_from(task.children(rows)))

    def baseline_means(self, task: Task) -> dict[str, float]:
        assert isinstance(task, RankingTask)
        frequencies = smoothed_frequencies(np.bincount(task.pairs[task.train, 1], minlength=task.vocab_size))
        odds = (frequencies[task.batch(rows).inputs[:, 1:]] for rows in task.in_chunks(task.test, 2**12))
        loss = sum(float(np.log(some.sum(1) / some[:, 0]).sum()) for some in odds) / len(task.test)
        return {LOSS.name: loss} | task.ranking_means(task.test, [-frequencies] * len(task.children(task.test)))
