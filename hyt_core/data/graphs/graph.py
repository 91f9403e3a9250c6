"""An undirected, connected graph with positive edge lengths, and its shortest distances."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from hyt_core.settings import InputError

MAX_CORE_WORK = 10**10  # nodes × edges of the core, since Dijkstra's algorithm runs from each of its nodes

_DISTANCES_AT_ONCE = 2**22

Nodes = NDArray[np.int64]
Lengths = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Graph:
    names: list[str]
    edges: Nodes  # [edges, 2], without loops or repeats
    lengths: Lengths  # [edges]

    def adjacency(self) -> sparse.csr_array:
        size = len(self.names)
        return sparse.csr_array((self.lengths, tuple(self.edges.T.astype(np.int32))), shape=(size, size))

    def distances(self, first: Nodes, second: Nodes) -> Lengths:
        """Return the length of the shortest path for each pair, without ever holding all n² of them.

        A hierarchy is mostly trees that hang from a small core with cycles. Paths inside a tree are found from
        depths, so only the core needs a search.
        """
        forest = _HangingTrees(self)
        roots = forest.root[first], forest.root[second]
        total = forest.depth[first] + forest.depth[second]
        together = roots[0] == roots[1]
        total[together] -= 2 * forest.depth[forest.common_ancestor(first[together], second[together])]
        total[~together] += self._core_distances(np.unique(forest.root), roots[0][~together], roots[1][~together])
        return total

    def _core_distances(self, core: Nodes, first: Nodes, second: Nodes) -> Lengths:
        adjacency = self.adjacency()[core][:, core]
        if len(core) * adjacency.nnz > MAX_CORE_WORK:
            raise InputError(
                f"{len(core):,} nodes and {adjacency.nnz:,} edges lie on or between cycles, and the limit for their "
                f"product is {MAX_CORE_WORK:,}"
            )
        adjacency = (adjacency + adjacency.T).tocsr()
        order = np.argsort(first, kind="stable")
        sources, targets = np.searchsorted(core, first[order]), np.searchsorted(core, second[order])
        found = np.empty(len(first))
        step = max(_DISTANCES_AT_ONCE // len(core), 1)
        for start in range(0, len(core), step):
            rows = csgraph.dijkstra(adjacency, indices=np.arange(start, min(start + step, len(core))))
            pairs = slice(*np.searchsorted(sources, [start, start + step]))
            found[order[pairs]] = rows[sources[pairs] - start, targets[pairs]]
        return found


class _HangingTrees:
    """The trees that are found by removing leaves until none is left. A node that remains is a root of the core."""

    def __init__(self, graph: Graph) -> None:
        size = len(graph.names)
        self.parent, self.root = np.arange(size), np.arange(size)
        self.level, self.depth = np.zeros(size, np.int64), np.zeros(size)  # from the root, in edges and in length
        for node, parent, edge in reversed(_remove_leaves(graph)):
            self.parent[node], self.root[node] = parent, self.root[parent]
            self.level[node], self.depth[node] = self.level[parent] + 1, self.depth[parent] + graph.lengths[edge]

    def common_ancestor(self, first: Nodes, second: Nodes) -> Nodes:
        """Return the lowest common ancestor of each pair of nodes of one tree, by binary lifting."""
        jumps = [self.parent]  # jumps[k] goes up 2^k levels
        while 2 ** len(jumps) <= self.level.max():
            jumps.append(jumps[-1][jumps[-1]])
        gap = self.level[first] - self.level[second]
        lower, upper = np.where(gap > 0, first, second), np.where(gap > 0, second, first)
        for power, jump in enumerate(jumps):
            lower = np.where(np.abs(gap) >> power & 1, jump[lower], lower)
        for jump in reversed(jumps):
            apart = jump[lower] != jump[upper]
            lower, upper = np.where(apart, jump[lower], lower), np.where(apart, jump[upper], upper)
        return np.where(lower == upper, lower, self.parent[lower])


def _remove_leaves(graph: Graph) -> list[tuple[int, int, int]]:
    """List (leaf, its neighbour, their edge) in the order of removal."""
    size = len(graph.names)
    ends = graph.edges.tolist()
    degree = np.bincount(graph.edges.ravel(), minlength=size).tolist()
    sums = np.bincount(graph.edges.ravel(), np.arange(len(ends)).repeat(2), size)
    edge_sum = sums.astype(np.int64).tolist()  # of a node's remaining edges' numbers; for a leaf, its one edge
    leaves = [node for node in range(size) if degree[node] == 1]
    removed = []
    while leaves:
        leaf = leaves.pop()
        if degree[leaf] == 0:  # the last node of a graph that is a tree
            continue
        edge = edge_sum[leaf]
        neighbour = sum(ends[edge]) - leaf
        removed.append((leaf, neighbour, edge))
        degree[neighbour] -= 1
        edge_sum[neighbour] -= edge
        if degree[neighbour] == 1:
            leaves.append(neighbour)
    return removed
