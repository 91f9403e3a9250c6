"""Flat rivals on `links`. Both learn from the training pairs alone.

- `simple`: the transitive closure of the training pairs, and then a vote of each node's known ancestors.
- `embedding`: inner products with a term for each ancestor, fitted to those beliefs.

`source` repeats the spec's `data.source`. It gives the list of nodes, and the true pairs that scoring filters out.
"""

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import sparse

from hyt_core.data.graphs.hierarchy import load_closure
from hyt_core.data.sources import LOCAL
from hyt_core.settings import DataSettings

Matrix = NDArray[np.float64]  # [child, ancestor]

STEPS = 120
LR = 0.3


def simple(
    train: pd.DataFrame, validation: pd.DataFrame, test: pd.DataFrame, source: str, share: float = 0.3
) -> dict[str, float]:
    """Rank first the pairs that the training pairs imply, then those that they suggest, and the rest by a vote."""
    graph = Graph(source)
    implied, suggested, votes = _beliefs(graph.links(train), share)
    return graph.scores(implied + suggested + votes, validation, test)


def embedding(
    train: pd.DataFrame,
    validation: pd.DataFrame,
    test: pd.DataFrame,
    seed: int,
    dim: int,
    source: str,
    share: float = 0.3,
    decay: float = 0.1,
) -> dict[str, float]:
    """Rank the ancestors v of u by x(u)·x(v) + b(v), with dim − 1 numbers in x and one in b.

    That is a logit, and its target is what `simple` believes. A node that is no ancestor in training has b = −∞.
    """
    graph = Graph(source)
    links = graph.links(train)
    ancestors = np.flatnonzero(links.sum(0))
    implied, suggested, votes = (part[:, ancestors] for part in _beliefs(links, share))
    targets = torch.tensor((implied + suggested + votes).clip(0, 1), dtype=torch.float32)
    weights = torch.ones_like(targets)
    weights[ancestors, np.arange(len(ancestors))] = 0  # no node competes to be its own ancestor

    points = 0.1 * torch.randn(len(targets), dim - 1, generator=torch.Generator().manual_seed(seed))
    terms = targets.mean(0).logit(1e-6)
    optimiser = torch.optim.Adam([points], betas=(0.9, 0.95), weight_decay=decay)
    optimiser.add_param_group({"params": [terms], "weight_decay": 0.0})
    for step in range(STEPS):
        errors = torch.addmm(terms, points, points[ancestors].T).clamp_(min=-30).sigmoid_().sub_(targets).mul_(weights)
        points.grad = (errors @ points[ancestors]).index_add(0, torch.tensor(ancestors), errors.T @ points)
        terms.grad = errors.sum(0)  # both are of the summed cross-entropy
        for group in optimiser.param_groups:
            group["lr"] = LR * (1 - step / STEPS)
        optimiser.step()

    logits = np.full(links.shape, -np.inf)
    logits[:, ancestors] = torch.addmm(terms, points, points[ancestors].T).numpy()
    return graph.scores(logits, validation, test)


def _beliefs(links: sparse.csr_array, share: float) -> tuple[Matrix, Matrix, Matrix]:
    """Return the pairs that are implied (1, and −2 for their reverses), those suggested (1), and a vote on each.

    In a tree, two ancestors of one node lie on one path. So v is suggested as an ancestor of u if it has more known
    descendants than u, and among them at least `share` of u's. Each ancestor of u then votes for v by the share of its
    descendants that are under v, and has the more weight the fewer descendants it has.
    """
    implied = suggested = _closed(links)
    for _ in range(2):
        sizes = suggested.sum(0)
        both = (suggested.T @ suggested).tocoo()
        both.data *= (sizes[both.col] > sizes[both.row]) & (both.data >= share * sizes[both.row])
        suggested = _closed(suggested + both)
    sizes = suggested.sum(0)
    lineage = suggested + sparse.eye_array(len(sizes))
    opinions = sparse.diags_array(1 / (sizes + 1)) @ lineage.T @ suggested  # [voter, ancestor]
    voters = lineage @ sparse.diags_array((sizes > 0) / (sizes + 1))  # [child, voter]
    votes = (sparse.diags_array(1 / (voters.sum(1) + 1e-9)) @ voters @ opinions).toarray() + 0.01 * sizes / len(sizes)
    return (implied - 2 * implied.T).toarray(), suggested.toarray(), votes


def _closed(links: sparse.csr_array) -> sparse.csr_array:
    """Return the transitive closure, as zeros and ones."""
    links = (links > 0).astype(float)
    longer = ((links + links @ links) > 0).astype(float)
    return links if longer.nnz == links.nnz else _closed(longer)


class Graph:
    """Numbers a source's nodes, and scores a ranking of them. Only `scores` reads the true pairs."""

    def __init__(self, source: str) -> None:
        corpus = load_closure(DataSettings(source=source), LOCAL)
        self._names = pd.Index(corpus.names)
        self._competes = ~np.eye(len(self._names), dtype=bool)
        self._competes[corpus.ids[::2], corpus.ids[1::2]] = False

    def links(self, rows: pd.DataFrame) -> sparse.csr_array:
        """Return the rows as a matrix [child, ancestor] of zeros and ones."""
        pairs = self._names.get_indexer(rows.from_node), self._names.get_indexer(rows.to_node)
        if min(pairs[0].min(), pairs[1].min()) < 0 or self._competes[pairs].any():
            raise ValueError("the rows are not pairs of the option source, which must repeat data.source")
        return sparse.csr_array((np.ones(len(rows)), pairs), self._competes.shape)

    def scores(self, merits: Matrix, validation: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
        """Return the MAP of each split that has rows. A higher merit ranks first, and a tie counts against it."""
        splits = {"test_map": test, "validation_map": validation}
        return {name: self._map(merits, self.links(rows)) for name, rows in splits.items() if len(rows)}

    def _map(self, merits: Matrix, held_out: sparse.csr_array) -> float:
        precisions = []
        for child, ancestors in enumerate(np.split(held_out.indices, held_out.indptr[1:-1])):
            if len(ancestors):
                true = merits[child, ancestors]
                hits = (true >= true[:, None]).sum(1)
                misses = (merits[child, self._competes[child]] >= true[:, None]).sum(1)
                precisions.append((hits / (hits + misses)).mean())
        return float(np.mean(precisions))
