"""Read files of edges as one graph: with or without a header, and with or without lengths."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csgraph

from hyt_core.data.classes import label_text, name_warnings
from hyt_core.data.graphs.closure import implied_edges
from hyt_core.data.graphs.graph import Graph
from hyt_core.data.reading import Reading
from hyt_core.readers.columns import KnownNames, match_columns, named, plain_name, require_column
from hyt_core.readers.numbers import is_numeral, parse_column
from hyt_core.readers.records import TITLE_ROWS, Record
from hyt_core.settings import Columns, DataSettings, InputError
from hyt_core.settings.errors import quoted

CLOSURE_KEPT = "The edges are a transitive closure, and are all used: a node is one step from each of its ancestors."
MAX_EDGES = 2_000_000

_ENDS = (
    *(("source", "target"), ("from", "to"), ("src", "dst"), ("parent", "child"), ("head", "tail"), ("u", "v")),
    *(("id1", "id2"), ("node1", "node2"), ("node_1", "node_2"), ("from_node", "to_node"), ("hypernym", "hyponym")),
    *(("ancestor", "descendant"), ("ancestor", "child"), ("superclass", "subclass")),
)
_LENGTH = "weight|length|distance|cost"
_USUAL = named("|".join([*itertools.chain(*_ENDS), _LENGTH]))
_NETWORKX_WEIGHT = re.compile(r"""['"]weight['"]: *(?:np\.\w+\()?([^,})]+)""")

Rows = list[tuple[str, Record]]


class Edge(NamedTuple):
    first: str
    second: str
    length: float


def edge_names(chosen: Columns) -> KnownNames:
    named_by_the_user = [name for name in vars(chosen).values() if name and not name.isdigit()]
    return KnownNames("edges", _USUAL, named_by_the_user, most_rows=MAX_EDGES)


def read_edges(files: Sequence[Path], data: DataSettings, reading: Reading, *, lengths: bool = True) -> list[Edge]:
    """Read the edges as they are written. Loops are left out, with a note. Without `lengths`, each has length 1."""
    every = (edge for path in files for edge in _edges(path, data, reading, lengths))
    edges = list(itertools.islice(every, MAX_EDGES + 1))
    if len(edges) > MAX_EDGES:
        raise InputError(f"the graph is over the limit of {MAX_EDGES:,} edges")
    loops = [edge for edge in edges if edge.first == edge.second]
    if loops:
        reading.notes.append(f"Loops are ignored: {len(loops):,} in all, the first at {quoted(loops[0].first)}.")
    return [edge for edge in edges if edge.first != edge.second]


def read_graph(files: Sequence[Path], data: DataSettings, reading: Reading) -> Graph:
    """Read the edges as undirected. Repeats and small separate components are left out, with a note."""
    shortest: dict[tuple[str, str], float] = {}
    repeated = []
    edges = read_edges(files, data, reading)
    for first, second, length in _of_a_closure(edges, data, reading):
        ends = min(first, second), max(first, second)
        if ends in shortest:
            repeated.append(ends)
        shortest[ends] = min(length, shortest.get(ends, math.inf))
    if repeated:
        first_repeat = " to ".join(map(quoted, repeated[0]))
        reading.notes.append(
            f"Edges are repeated, in either direction: {len(repeated):,} in all, the first from {first_repeat}. "
            "Each counts once, at its shortest length."
        )
    if len(shortest) < 2:
        raise InputError("a graph needs at least two edges that are not loops")
    return _largest_component(shortest, reading)


def _of_a_closure(edges: list[Edge], data: DataSettings, reading: Reading) -> list[Edge]:
    """Reduce a transitive closure to the hierarchy's own edges, if asked. One whose lengths differ is left as it is."""
    if len({edge.length for edge in edges}) != 1:
        return edges
    ends = [edge.first for edge in edges], [edge.second for edge in edges]
    number = {name: index for index, name in enumerate(sorted({*ends[0], *ends[1]}))}
    is_implied = implied_edges(*(np.array([number[name] for name in end]) for end in ends))
    if not is_implied.any():
        return edges
    if data.closure == "keep":
        reading.notes.append(CLOSURE_KEPT)
        return edges
    kept = list(dict.fromkeys(itertools.compress(edges, ~is_implied)))
    reading.notes.append(
        f"The {len(edges):,} edges are a transitive closure, in which a node is one step from all its ancestors. So "
        f"they are reduced to the {len(kept):,} that no path implies. To use them all, set data.closure to keep."
    )
    return kept


def _graph(lengths: dict[tuple[str, str], float]) -> Graph:
    """Number the nodes and edges by name, so that the order of a file's lines does not matter."""
    names = sorted({name for pair in lengths for name in pair})
    ends = sorted(lengths)
    number = {name: index for index, name in enumerate(names)}
    return Graph(names, np.array([(number[a], number[b]) for a, b in ends]), np.array([lengths[end] for end in ends]))


def _largest_component(lengths: dict[tuple[str, str], float], reading: Reading) -> Graph:
    graph = _graph(lengths)
    reading.notes += name_warnings(graph.names, "node")
    count, component = csgraph.connected_components(graph.adjacency(), directed=False)
    if count == 1:
        return graph
    kept = component == np.bincount(component).argmax()
    outside = [name for name, inside in zip(graph.names, kept, strict=True) if not inside]
    finding = f"The graph is disconnected: {len(outside):,} of {len(kept):,} nodes, such as {quoted(outside[0])},"
    if 2 * len(outside) >= len(kept):
        raise InputError(
            f"{finding} have no path to the largest of its {count:,} components, so most pairs have no distance. "
            "Keep one component, or join them under a root"
        )
    reading.notes.append(f"{finding} have no path to the rest and are left out.")
    dropped = set(outside)
    return _graph({ends: length for ends, length in lengths.items() if ends[0] not in dropped})


def _edges(path: Path, data: DataSettings, reading: Reading, with_lengths: bool) -> Iterator[Edge]:
    most = MAX_EDGES + TITLE_ROWS + 1  # enough to tell that a graph is over the limit
    rows = list(itertools.islice(reading.open(path, data, edge_names(data.columns), sample=most).records, most))
    if not rows:
        raise InputError(f"{path.name} has no edges")
    columns = _assign(rows, path, data.columns, reading if with_lengths else Reading())  # its notes are on lengths
    unused = [
        name for name in rows[0][1] if name not in (columns["from_node"], columns["to_node"]) and rows[0][1][name]
    ]
    if unused and not with_lengths:
        reading.notes.append(f"Every row of {path.name} counts as an edge, whatever it has in {quoted(unused)}.")
    if reading.columns and ("weight" in columns) != ("weight" in reading.columns):
        raise InputError(f"{path.name} and the files before it differ: only some have edge lengths")
    reading.columns = columns | reading.columns
    lengths = _lengths(rows, columns.get("weight") if with_lengths else None, data)
    for (where, record), length in zip(rows, lengths, strict=True):
        first, second = (label_text(record.get(columns[end])) for end in ("from_node", "to_node"))
        if first is None or second is None:
            reading.skip("a missing node", where)
        else:
            yield Edge(first, second, length)


def _assign(rows: Rows, path: Path, chosen: Columns, reading: Reading) -> dict[str, str]:
    """Choose the columns of the two nodes, and of the length if there is one."""
    free = {plain_name(name): name for _, row in rows for name, cell in row.items() if cell != "" or not name.isdigit()}
    found: dict[str, str] = {}
    for part in ("from_node", "to_node", "weight"):
        name = getattr(chosen, part)
        if name is not None:
            found[part] = require_column(name, free.values(), path.name, f"data.columns.{part}")
            del free[plain_name(name)]

    def is_an_unnamed_length(name: str) -> bool:
        return name == "3" and not found and list(free) == ["1", "2", "3"] and _third_is_a_length(rows)

    lengths = match_columns(free, named(_LENGTH), is_an_unnamed_length)
    if "weight" not in found and len(lengths) == 1:
        found["weight"] = free.pop(lengths[0])
        if any(_length_cell(row.get(found["weight"])) != 1 for _, row in rows[:99]):
            reading.notes.append(f"Column {found['weight']!r} of {path.name} is read as each edge's length.")
    missing = [part for part in ("from_node", "to_node") if part not in found]
    if missing:
        pairs = [pair for pair in _ENDS if set(pair) <= free.keys()]
        ends = pairs[0] if len(pairs) == 1 else list(free)
        if len(ends) != len(missing):
            raise InputError(
                f"cannot tell which columns of {path.name} are the two nodes of an edge. Set data.columns.from_node "
                f"and data.columns.to_node (among {', '.join(map(repr, list(free.values())[:12]))}), or if its "
                "first line is a title, delete that",
                f"data.columns.{missing[0]}",
            )
        found |= {part: free.pop(name) for part, name in zip(missing, ends, strict=True)}
    if free and "weight" not in found:
        reading.notes.append(f"Every edge has length 1; {quoted(list(free.values()))} of {path.name} is not used.")
    return found


def _third_is_a_length(rows: Rows) -> bool:
    """Tell (node, node, length) from a knowledge graph's (node, relation, node), whose nodes may be numbers."""
    numeric = [all(is_numeral(_length_cell(row.get(column))) for _, row in rows[:99]) for column in "123"]
    return numeric[2] and (numeric[1] or not numeric[0])


def _lengths(rows: Rows, column: str | None, data: DataSettings) -> list[float]:
    if column is None:
        return [1.0] * len(rows)
    cells = [(where, _length_cell(record.get(column))) for where, record in rows]
    lengths = parse_column(cells, column, data.decimal, "data.decimal")
    for (where, cell), length in zip(cells, lengths, strict=True):
        if not 0 < length < 1e30:
            raise InputError(f"{where}: an edge's length must be a positive number, got {quoted(cell)}")
    return lengths


def _length_cell(cell: Any) -> Any:
    """Take the weight out of the attributes that networkx writes, such as `{'weight': 2}`. Without one it is 1."""
    if isinstance(cell, str) and cell.startswith("{") and cell.endswith("}"):
        weight = _NETWORKX_WEIGHT.search(cell)
        return weight[1] if weight else 1
    return cell
