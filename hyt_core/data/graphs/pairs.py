"""Load a graph or a set of points as a corpus. A row is two node ids, and its target is their distance."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hyt_core.data.corpus import Corpus
from hyt_core.data.graphs.edge_files import read_graph
from hyt_core.data.graphs.graph import Graph, Lengths, Nodes
from hyt_core.data.loading import cached_corpus, source_files
from hyt_core.data.random_streams import stream
from hyt_core.data.reading import Reading
from hyt_core.data.sources import SYNTHETIC_PLANE, SYNTHETIC_TREE, SourceAccess
from hyt_core.settings import DataSettings, InputError

MAX_PAIRS = 2_000_000  # a larger graph gives a uniform sample of its pairs

_SYNTHETIC_NODES = 121  # a full tree with three children each has 1 + 3 + 9 + 27 + 81


def check_source(data: DataSettings) -> None:
    if data.source in (None, "synthetic"):
        raise InputError(f"must be a file of edges, {SYNTHETIC_TREE} or {SYNTHETIC_PLANE}", "data.source")
    if data.test_source is not None:
        raise InputError("cannot be used with a graph, whose test pairs are drawn from the graph", "data.test_source")


def load_pairs(data: DataSettings, access: SourceAccess) -> Corpus:
    check_source(data)
    if data.source == SYNTHETIC_TREE:
        return _graph_corpus(ternary_tree(), Reading())
    if data.source == SYNTHETIC_PLANE:
        return _plane_corpus()

    def read(files: Sequence[Path], _: Sequence[Path]) -> Corpus:
        reading = Reading()
        return _graph_corpus(read_graph(files, data, reading), reading)

    return cached_corpus("pairs", data, source_files(data, access), read)


def sample_pairs(nodes: int) -> tuple[Nodes, Nodes]:
    """Return every unordered pair of distinct nodes, or a fixed uniform sample of `MAX_PAIRS` of them."""
    if nodes * (nodes - 1) // 2 <= MAX_PAIRS:
        first, second = np.triu_indices(nodes, 1)
        return first, second
    random = stream("pairs")
    codes = np.zeros(0, np.int64)
    while len(codes) < MAX_PAIRS:
        low, high = np.sort(random.randint(0, nodes, (2, MAX_PAIRS), np.int64), axis=0)
        codes = np.union1d(codes, (low * nodes + high)[low < high])
    return np.divmod(np.sort(random.permutation(codes)[:MAX_PAIRS]), nodes)


def ternary_tree() -> Graph:
    children = np.arange(1, _SYNTHETIC_NODES)
    edges = np.stack([(children - 1) // 3, children], axis=1)
    return Graph([str(node) for node in range(_SYNTHETIC_NODES)], edges, np.ones(len(edges)))


def _plane_corpus() -> Corpus:
    """Return the Euclidean distances of uniform points in the unit square. There is no graph, so there are no edges."""
    points = stream("plane").uniform(size=(_SYNTHETIC_NODES, 2))
    names = [str(node) for node in range(_SYNTHETIC_NODES)]
    return _corpus(names, np.zeros((0, 2), np.int64), lambda a, b: np.hypot(*(points[a] - points[b]).T), Reading())


def _graph_corpus(graph: Graph, reading: Reading) -> Corpus:
    return _corpus(graph.names, graph.edges, graph.distances, reading)


def _corpus(names: list[str], edges: Nodes, distances: Callable[[Nodes, Nodes], Lengths], reading: Reading) -> Corpus:
    first, second = sample_pairs(len(names))
    corpus = pair_corpus(names, edges, first, second, reading)
    return replace(corpus, targets=distances(first, second), report=replace(corpus.report, with_target=len(first)))


def pair_corpus(names: list[str], edges: Nodes, first: Nodes, second: Nodes, reading: Reading) -> Corpus:
    """Return a corpus with a row of two node ids for each pair, and no targets."""
    pairs = len(first)
    counts = {"tokens": 2 * pairs, "text_tokens": 2 * pairs, "passages": pairs}
    return Corpus.from_tokens(
        np.stack([first, second], axis=1).astype(np.int32).ravel(),
        np.arange(pairs + 1) * 2,
        vocab_size=len(names),
        edges=edges.astype(np.int32),
        names=names,
        report=reading.report(rows=len(edges) or len(names), nodes=len(names), edges=len(edges), **counts),
    )
