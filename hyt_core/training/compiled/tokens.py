"""The only kernels that touch d-wide vectors token by token: the way into the network, and back out."""

import numpy as np
from numpy.typing import NDArray

from hyt_core.training.compiled.lanes import WIDTH, kernel, load, splat, store, total
from hyt_core.training.compiled.residual import Matrix

Index = NDArray[np.int64]


@kernel
def pack(first: Index, stop: Index) -> tuple[Index, Index, Index]:
    """Lays sequences end to end: where each starts, and each token's index in the task and place in its sequence."""
    starts = np.zeros(len(first) + 1, np.int64)
    for i in range(len(first)):
        starts[i + 1] = starts[i] + stop[i] - first[i]
    at, places = np.empty(starts[-1], np.int64), np.empty(starts[-1], np.int64)
    for i in range(len(first)):
        for place in range(stop[i] - first[i]):
            at[starts[i] + place], places[starts[i] + place] = first[i] + place, place
    return starts, at, places


@kernel
def distinct(ids: NDArray[np.int32], scratch: Index) -> tuple[Index, Index]:
    """The distinct ids, and each token's slot among them. `scratch` has a −1 for every id, before and after."""
    found, slots, count = np.empty(len(ids), np.int64), np.empty(len(ids), np.int64), 0
    for n in range(len(ids)):
        if scratch[ids[n]] < 0:
            scratch[ids[n]], found[count] = count, ids[n]
            count += 1
        slots[n] = scratch[ids[n]]
    for slot in range(count):
        scratch[found[slot]] = -1
    return found[:count], slots


@kernel
def fetch_targets(table: Matrix, rows: Index, gaussians: NDArray[np.float32], starts: Index, scale: float, y: Matrix) -> None:
    """`Targets.values`, into the corner of y."""
    for n in range(len(rows)):
        clean, noise, out = table[rows[n]], gaussians[starts[n] :], y[n]
        for i in range(table.shape[1]):
            out[i] = clean[i] + np.float32(scale) * noise[i]


@kernel
def enter(
    vectors: Matrix, products: Matrix, slots: Index, places: Index, y: Matrix, columns: int
) -> tuple[Matrix, Matrix, Matrix]:
    """For each token, with e = vectors[slot] and p = vectors[place]: the products of e and of p with the basis,
    [m, columns] each, and |e|², ⟨e,p⟩, |p|², |y|². If y has rows, it stands for the last basis vector."""
    count = products.shape[1]
    of_e, of_p = np.zeros((count, columns), np.float32), np.zeros((count, columns), np.float32)
    dots = np.zeros((4, columns), np.float32)
    for n in range(len(slots)):
        slot, place = slots[n], places[n]
        for m in range(count):
            of_e[m, n], of_p[m, n] = products[slot, m], products[place, m]
        ee, ep, pp = splat(0), splat(0), splat(0)
        for i in range(0, vectors.shape[1], WIDTH):
            e, p = load(vectors, slot, i), load(vectors, place, i)
            ee, ep, pp = ee + e * e, ep + e * p, pp + p * p
        dots[0, n], dots[1, n], dots[2, n] = total(ee), total(ep), total(pp)
        if len(y):
            ey, py, yy = splat(0), splat(0), splat(0)
            for i in range(0, vectors.shape[1], WIDTH):
                target = load(y, n, i)
                ey, py = ey + target * load(vectors, slot, i), py + target * load(vectors, place, i)
                yy += target * target
            of_e[count - 1, n], of_p[count - 1, n], dots[3, n] = total(ey), total(py), total(yy)
    return of_e, of_p, dots


@kernel
def leave(
    vectors: Matrix,
    own: Index,
    other: Index,
    y: Matrix,
    d_of_own: Matrix,
    d_square: NDArray[np.float32],
    d_cross: NDArray[np.float32],
    d_products: Matrix,
    d_vectors: Matrix,
) -> None:
    """The reverse of `enter` for the e's or for the p's. An empty `d_vectors` means that they are not trained."""
    last = len(d_of_own) - 1
    for n in range(len(own)):
        for m in range(last + 1):
            d_products[own[n], m] += d_of_own[m, n]
    for n in range(len(own) if len(d_vectors) else 0):
        row, partner, twice, cross, on_target = own[n], other[n], 2 * d_square[n], d_cross[n], d_of_own[last, n]
        for i in range(0, vectors.shape[1], WIDTH):
            gradient = load(d_vectors, row, i) + twice * load(vectors, row, i) + cross * load(vectors, partner, i)
            if len(y):
                gradient += on_target * load(y, n, i)
            store(d_vectors, row, i, gradient)
