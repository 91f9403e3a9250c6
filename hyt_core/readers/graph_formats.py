"""Read the formats of graphs and trees as tables of edges. A library parses each."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from hyt_core.readers.files import TextFile, too_many_rows
from hyt_core.readers.records import Record, Table
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

MAX_BYTES = 2**28  # they are parsed whole

_ZERO_LENGTH = 1e-9  # stands for a branch of length 0

Edges = tuple[Iterable[Record], str | None]  # and what there is to say about them


def _matrix_market(text: str, most: int) -> Edges:
    """Take each entry of an adjacency matrix as an edge between its row and its column."""
    from scipy import io as scipy_io
    from scipy import sparse

    content = ("%%" + text.lstrip().lstrip("%")).encode()  # some collections write one sign
    rows, columns, entries, _, field, symmetry = scipy_io.mminfo(io.BytesIO(content))
    if rows != columns:
        raise InputError(f"it has {rows:,} rows and {columns:,} columns, and an adjacency matrix is square")
    if entries > most:
        raise too_many_rows("it", most)
    matrix = sparse.coo_array(scipy_io.mmread(io.BytesIO(content)))
    if symmetry != "general":
        matrix = sparse.tril(matrix)
    ends = zip((matrix.row + 1).tolist(), (matrix.col + 1).tolist(), strict=True)
    if field == "pattern":
        return ({"from": row, "to": column} for row, column in ends), None
    weighted = zip(ends, matrix.data.tolist(), strict=True)
    return ({"from": row, "to": column, "length": length} for (row, column), length in weighted), None


def _obo(text: str, most: int) -> Edges:
    import obonet

    relations = obonet.read_obo(io.StringIO(text)).edges(keys=True)
    edges = [{"child": child, "parent": parent} for child, parent, relation in relations if relation == "is_a"]
    others = sorted({relation for _, _, relation in relations} - {"is_a"})
    return edges, f"Its edges are is_a alone, and not {quoted(others, 200)}." if others else None


def _newick(text: str, most: int) -> Edges:
    """Take each branch as an edge. Nodes without a name of their own, as under support values, are numbered."""
    import newick

    trees = [tree for tree in newick.loads(text, strip_comments=True) if tree.descendants]
    if len(trees) != 1:
        raise InputError(f"it holds {len(trees):,} trees, and one is needed. Save that one by itself")
    nodes = list(trees[0].walk())
    below = nodes[1:]
    uses = Counter(node.unquoted_name for node in nodes)
    names = {node: node.unquoted_name for node in nodes}
    for number, node in enumerate(nodes, 1):
        if not node.name or uses[node.unquoted_name] > 1:
            names[node] = f"{node.unquoted_name or ''}#{number}"

    edges: list[Record] = [{"child": names[node], "parent": names[node.ancestor]} for node in below]
    zeros = sum(not node.length for node in below)
    if zeros == len(below):
        return edges, None
    for edge, node in zip(edges, below, strict=True):
        edge["length"] = node.length or _ZERO_LENGTH
    return edges, f"Branches with no length, or with 0, count as {_ZERO_LENGTH:g}: {zeros:,} in all." if zeros else None


def _by_networkx(parser: str, text: str, most: int, **options: Any) -> Edges:
    import networkx

    graph = getattr(networkx, parser)(io.BytesIO(text.encode()), **options)
    has_weights = any(weight is not None for _, _, weight in graph.edges(data="weight"))
    edges = graph.edges(data="weight", default=1)
    return ({"from": a, "to": b} | ({"weight": weight} if has_weights else {}) for a, b, weight in edges), None


def _nexus(text: str, most: int) -> Edges:
    raise InputError("that format is not read. Export the tree as Newick")


@dataclass(frozen=True)
class GraphFormat:
    name: str
    suffixes: tuple[str, ...]
    start: str  # a regular expression for the start of such a file, which tells it under any name
    parse: Callable[[str, int], Edges]

    def read(self, file: TextFile, most_edges: int) -> Table:
        if len(file.content) > MAX_BYTES:
            raise InputError(f"{file.name} is over the limit of {MAX_BYTES:,} bytes for {self.name}")
        with file.open() as opened:
            text = opened.read()
        try:
            edges, note = self.parse(text, most_edges)
        except RecursionError:
            raise InputError(f"{file.name} is nested too deeply. Save it as a list of edges") from None
        except Exception as error:  # each parser has error types of its own
            cause = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())[:300]
            raise InputError(f"{file.name} cannot be read as {self.name}: {cause}") from error
        records = ((f"{file.name} edge {number}", edge) for number, edge in enumerate(edges, 1))
        return Table(records, notice=note and f"{file.name} is read as {self.name}. {note}")


_XML = r"(<[?!][^>]*>\s*)*<"
_FORMATS = (
    GraphFormat("Matrix Market", (), r"(?i)%%?MatrixMarket", _matrix_market),
    GraphFormat("OBO", (".obo",), r"(!.*\s+)*(format-version:|\[Term\]\s)", _obo),
    GraphFormat("Newick", (".nwk", ".newick", ".nhx"), r"(?s)(\[&.\]\s*)?\((?=.*,)(.*;\s*\Z|\S{9999})", _newick),
    GraphFormat("NEXUS", (), r"#NEXUS", _nexus),
    GraphFormat("GraphML", (".graphml",), _XML + "graphml", partial(_by_networkx, "read_graphml")),
    GraphFormat("GEXF", (".gexf",), _XML + "gexf", partial(_by_networkx, "read_gexf")),
    GraphFormat("GML", (".gml",), r"(Creator .*\s+)?graph\s*\[", partial(_by_networkx, "read_gml", label="id")),
    GraphFormat("Pajek", (), r"(?i)(\*network.*\s+)?\*vertices\s+\d", partial(_by_networkx, "read_pajek")),
)


def graph_format(start: str, suffix: str) -> GraphFormat | None:
    """Tell a file's format from the start of its text or its suffix, unless it is none of these."""
    return next((one for one in _FORMATS if suffix in one.suffixes or re.match(one.start, start)), None)
