"""Lay embeddings out in the Poincaré disk.

They are moved, by an isometry, until their centre is at the origin. Each point then keeps its true distance from that
centre, and takes its angle from the two principal components. Nothing is fitted, so the picture adds no structure.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph
from torch import Tensor

from hyt_core.geometry import tangent_add

MAX_DRAWN = 1500
MAX_NAMED = 30

_CENTRING_STEPS = 200


@dataclass(frozen=True, kw_only=True, eq=False)
class Disk:
    points: NDArray[np.complex128]  # in the unit disk; at c = 0, in the plane
    curvature: float
    edges: NDArray[np.int64]  # [edges, 2], as places in `points`
    names: dict[int, str]  # of the few points to label
    description: str  # which points these are
    variance_shown: float  # share of the variance that lies in the two components


def token_disk(vectors: Tensor, curvature: float, names: list[str]) -> Disk:
    """Lay out the first tokens of a list that has the most frequent first."""
    points, shown = _project(_centred(vectors[:MAX_DRAWN], curvature), curvature)
    which = "All" if len(points) == len(names) else f"The {len(points):,} most frequent of the"
    return Disk(
        points=points,
        curvature=curvature,
        edges=np.zeros((0, 2), np.int64),
        names=dict(enumerate(names[:MAX_NAMED])),
        description=f"{which} {len(names):,} tokens seen in training",
        variance_shown=shown,
    )


def graph_disk(vectors: Tensor, curvature: float, names: list[str], edges: NDArray[np.int32]) -> Disk:
    """Lay out a graph's nodes: all, or those fewest edges away from the node nearest the centre."""
    size = len(names)
    adjacency = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(size, size))
    centre = _centre(vectors[:: math.ceil(size / MAX_DRAWN)], curvature)
    vectors = tangent_add(-centre, vectors, curvature)
    start = int(vectors.norm(dim=1).argmin())
    order = csgraph.breadth_first_order(adjacency, start, directed=False)[0] if len(edges) else np.arange(size)
    drawn = order[:MAX_DRAWN].astype(np.int64)
    points, shown = _project(vectors[drawn], curvature)
    which = "All" if len(drawn) == size else f"The {len(drawn):,} most central of the"
    return Disk(
        points=points,
        curvature=curvature,
        edges=np.stack(adjacency[drawn][:, drawn].nonzero(), axis=1),
        names={place: names[node] for place, node in enumerate(drawn[:MAX_NAMED])},
        description=f"{which} {size:,} nodes",
        variance_shown=shown,
    )


def _centred(vectors: Tensor, curvature: float) -> Tensor:
    return tangent_add(-_centre(vectors, curvature), vectors, curvature)


def _centre(vectors: Tensor, curvature: float) -> Tensor:
    """Find the Fréchet mean by gradient descent, in steps that shrink as the points spread."""
    centre = torch.zeros_like(vectors[0])
    for _ in range(_CENTRING_STEPS):
        seen_from_it = tangent_add(-centre, vectors, curvature)
        spread = 2 * math.sqrt(curvature) * seen_from_it.norm(dim=1).mean()
        centre = tangent_add(centre, seen_from_it.mean(0) / (1 + spread), curvature)
    return centre


def _project(vectors: Tensor, curvature: float) -> tuple[NDArray[np.complex128], float]:
    """Return each centred vector as a complex number, and the share of the variance in the plane of their angles."""
    padded = np.pad(vectors.numpy(), ((0, 1), (0, 1)))  # so that there are always two components
    left, sizes, _ = np.linalg.svd(padded, full_matrices=False)
    angles = np.angle(left[:-1, 0] * sizes[0] + 1j * left[:-1, 1] * sizes[1])
    norms = np.linalg.norm(padded[:-1], axis=1)
    radii = np.tanh(math.sqrt(curvature) * norms) if curvature else norms
    return radii * np.exp(1j * angles), float((sizes[:2] ** 2).sum() / max((sizes**2).sum(), 1e-300))
