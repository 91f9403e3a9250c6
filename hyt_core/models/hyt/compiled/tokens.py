"""Pack tokens, gather their embeddings and targets, and scatter the gradients back."""

import numpy as np
from numpy.typing import NDArray

from hyt_core.models.hyt.compiled.lanes import WIDTH, add_to, kernel, load, pick, prefetch, splat, store, total
from hyt_core.models.hyt.compiled.residual import Matrix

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
def fetch_targets(table: Matrix, rows: Index, gaussians: Matrix, starts: Index, scale: float, columns: int) -> Matrix:
    """`Targets.values`, padded with zeros. `gaussians` is one row."""
    width = table.shape[1]
    y, whole = np.empty((columns, -(-width // WIDTH) * WIDTH), np.float32), width - width % WIDTH
    y[len(rows) :], y[:, whole:] = 0, 0
    for n in range(len(rows)):
        ahead = min(n + 3, len(rows) - 1)
        for i in range(0, whole, WIDTH):
            prefetch(table, rows[ahead], i)
            prefetch(gaussians, 0, starts[ahead] + i)
            store(y, n, i, load(table, rows[n], i) + scale * load(gaussians, 0, starts[n] + i))
        for i in range(whole, width):
            y[n, i] = table[rows[n], i] + np.float32(scale) * gaussians[0, starts[n] + i]
    return y


@kernel
def gather(source: Matrix, rows: Index, columns: int) -> Matrix:
    """Column n is `source[rows[n]]`."""
    out = np.zeros((source.shape[1], columns), np.float32)
    for n in range(len(rows)):
        row = rows[n]
        for m in range(source.shape[1]):
            out[m, n] = pick(source, row, m)
    return out


@kernel
def scatter(gradient: Matrix, rows: Index, d_source: Matrix) -> None:
    """The reverse of `gather`."""
    for n in range(len(rows)):
        row = np.uint64(rows[n])
        for m in range(len(gradient)):
            d_source[row, m] += pick(gradient, m, n)


@kernel
def enter(
    vectors: Matrix, products: Matrix, slots: Index, places: Index, y: Matrix, columns: int
) -> tuple[Matrix, Matrix, Matrix]:
    """For each token, with e = vectors[slot] and p = vectors[place]: the products of e and of p with the basis,
    [m, columns] each, and |e|², ⟨e,p⟩, |p|², |y|². If y has rows, it stands for the last basis vector."""
    of_e, of_p = gather(products, slots, columns), gather(products, places, columns)
    dots, last = np.zeros((4, columns), np.float32), len(of_e) - 1
    for n in range(len(slots)):
        slot, place, ee, ep, pp = slots[n], places[n], splat(0), splat(0), splat(0)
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
            of_e[last, n], of_p[last, n], dots[3, n] = total(ey), total(py), total(yy)
    return of_e, of_p, dots


@kernel
def leave(
    vectors: Matrix,
    own: Index,
    other: Index,
    y: Matrix,
    d_square: Matrix,
    d_cross: Matrix,
    d_on_target: Matrix,
    d_vectors: Matrix,
) -> None:
    """The reverse of `enter`'s dot products, for the e's or for the p's."""
    for n in range(len(own)):
        row, partner, twice, cross, on_target = own[n], other[n], 2 * d_square[n], d_cross[n], d_on_target[n]
        for i in range(0, vectors.shape[1], WIDTH):
            gradient = twice * load(vectors, row, i) + cross * load(vectors, partner, i)
            if len(y):
                gradient += on_target * load(y, n, i)
            add_to(d_vectors, row, i, gradient)
