"""Load a directed graph as a corpus. A row is a node and one of its ancestors: a pair of the transitive closure."""

import graphlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hyt_core.data.classes import name_warnings
from hyt_core.data.corpus import Corpus
from hyt_core.data.graphs.edge_files import Edge, read_edges
from hyt_core.data.graphs.pairs import MAX_PAIRS, check_source, pair_corpus, ternary_tree
from hyt_core.data.loading import cached_corpus, source_files
from hyt_core.data.reading import Reading
from hyt_core.data.sources import SYNTHETIC_PLANE, SYNTHETIC_TREE, SourceAccess
from hyt_core.readers.columns import plain_name
from hyt_core.settings import Columns, DataSettings, InputError
from hyt_core.settings.errors import quoted

_CHILD = {"child", "hyponym", "descendant", "subclass"}
_PARENT = {"parent", "hypernym", "ancestor", "superclass"}

Links = set[tuple[str, str]]  # each is a child and its parent


def load_closure(data: DataSettings, access: SourceAccess) -> Corpus:
    check_source(data)
    if data.source == SYNTHETIC_PLANE:
        raise InputError(f"{SYNTHETIC_PLANE} is no hierarchy, and serves only the distance task", "data.source")
    if data.source == SYNTHETIC_TREE:
        return _closure({(str(child), str(parent)) for parent, child in ternary_tree().edges.tolist()}, Reading())

    def read(files: Sequence[Path], _: Sequence[Path]) -> Corpus:
        reading = Reading()
        links: Links = set()
        for path in files:  # each may have its columns the other way round
            reading.columns = {}
            links |= _upwards(read_edges([path], data, reading, lengths=False), path, data.columns, reading)
            _check_count(len(links))
        return _closure(links, reading)

    return cached_corpus("closure", data, source_files(data, access), read)


def _upwards(edges: list[Edge], path: Path, chosen: Columns, reading: Reading) -> Links:
    """Point a file's edges from child to parent, and say which column was taken as the child."""
    columns = [reading.columns["from_node"], reading.columns["to_node"]]
    first, second = map(_role, columns)
    more_nodes = len({edge.first for edge in edges}) - len({edge.second for edge in edges})
    rules = [  # whether each applies, whether it makes the first column the child, and why
        (chosen.from_node or chosen.to_node, True, "as data.columns says"),
        (first == "child" or second == "parent", True, "by the names"),
        (first == "parent" or second == "child", False, "by the names"),
        (True, more_nodes >= 0, "since a hierarchy has no fewer children than parents"),
    ]
    is_child_first, why = next((answer, why) for applies, answer, why in rules if applies)
    child, parent = columns if is_child_first else reversed(columns)
    reading.columns = {"from_node": child, "to_node": parent}
    has_fewer_nodes = more_nodes < 0 if is_child_first else more_nodes > 0
    doubt = ", although it has fewer distinct nodes" if has_fewer_nodes else ""
    reading.notes.append(
        f"Column {child!r} of {path.name} is taken as the child{doubt}, and {parent!r} as its ancestor, {why}. "
        f"To turn them round, set data.columns.from_node to {parent!r}."
    )
    return {(edge.first, edge.second) if is_child_first else (edge.second, edge.first) for edge in edges}


def _role(column: str) -> str | None:
    """Tell what a column's name says that it holds. That of `subclass_of` is the parent."""
    words = set(plain_name(column).split("_"))
    below, above = ("parent", "child") if "of" in words else ("child", "parent")
    return below if words & _CHILD else above if words & _PARENT else None


def _closure(links: Links, reading: Reading) -> Corpus:
    """Return every pair of a node and an ancestor. The corpus' edges are the links that no path implies."""
    if len(links) < 2:
        raise InputError("a graph needs at least two edges that are not loops")
    names = sorted({name for link in links for name in link})
    number = {name: index for index, name in enumerate(names)}
    parents = defaultdict(list)
    for child, parent in sorted(links):
        parents[number[child]].append(number[parent])

    ancestors: dict[int, set[int]] = {}
    edges = []
    count = 0
    for node in _roots_first(parents, names):
        found = ancestors[node] = set()
        for nearest in sorted(parents[node], key=lambda one: -len(ancestors[one])):
            if nearest not in found:
                found |= {nearest, *ancestors[nearest]}
                edges.append((node, nearest))
        count += len(found)
        _check_count(count)

    if reading.columns:
        closed = "are a transitive closure already" if count == len(links) else f"have a closure of {count:,} pairs"
        reading.notes += [f"The {len(links):,} edges {closed}.", *name_warnings(names, "node")]
    children = np.repeat(np.arange(len(names)), [len(ancestors[node]) for node in range(len(names))])
    above = np.fromiter((one for node in range(len(names)) for one in sorted(ancestors[node])), np.int64)
    return pair_corpus(names, np.array(sorted(edges)), children, above, reading)


def _roots_first(parents: dict[int, list[int]], names: list[str]) -> list[int]:
    try:
        return list(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError as error:
        cycle = quoted(" → ".join(names[node] for node in reversed(error.args[1])), 200)
        raise InputError(
            f"a hierarchy has no cycle, and this graph has {cycle}. Remove one of those edges, or for a graph "
            "without a direction use the distance task"
        ) from None


def _check_count(pairs: int) -> None:
    if pairs > MAX_PAIRS:
        raise InputError(f"the hierarchy's closure is over the limit of {MAX_PAIRS:,} pairs")
