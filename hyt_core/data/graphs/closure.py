"""Recognise a transitive closure, the usual file of hyperbolic embedding, and find the edges that it implies."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from hyt_core.data.graphs.graph import Nodes
from hyt_core.data.random_streams import stream

_NEARLY_ALL = 0.9  # a published closure may lack a few pairs, which were held out


def implied_edges(first: Nodes, second: Nodes) -> NDArray[np.bool_]:
    """Mark each edge a → c that stands beside a path a → b → c, if the edges are a closure. Otherwise mark none."""
    size = int(max(first.max(), second.max())) + 1
    edges = sparse.csr_array(
        (np.ones(len(first), bool), (first.astype(np.int32), second.astype(np.int32))), (size, size)
    )
    has_a_cycle = csgraph.connected_components(edges, connection="strong", return_labels=False) < size
    if has_a_cycle or not _is_closed(edges):
        return np.zeros(len(first), bool)
    return np.asarray((edges @ edges)[first, second], bool)


def _is_closed(edges: sparse.csr_array) -> bool:
    """Follow each edge by a random next one, and tell whether nearly all those paths have their shortcut."""
    start, middle = edges.nonzero()
    onward = np.diff(edges.indptr)[middle]
    start, middle, onward = (array[onward > 0] for array in (start, middle, onward))
    if not len(start):
        return False
    end = edges.indices[edges.indptr[middle] + stream("closure").randint(0, onward)]
    return bool(edges[start, end].mean() >= _NEARLY_ALL)
