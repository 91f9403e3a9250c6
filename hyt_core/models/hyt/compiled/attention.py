"""Softmax attention within each sequence of a packed batch, sixteen queries at a time.

Queries, keys and values are the three groups of rows of x [3·heads·size, N]; `starts` bounds the sequences. The
last group of a sequence's queries spills into the next sequence, which then overwrites those columns.
"""

import numpy as np
from numpy.typing import NDArray

from hyt_core.models.hyt.compiled.lanes import (
    WIDTH,
    add_to,
    counting,
    exp,
    if_below,
    inlined,
    kernel,
    load,
    maximum,
    pick,
    splat,
    store,
    total,
)
from hyt_core.models.hyt.compiled.residual import Matrix

_HIDDEN = -1e30  # a score whose weight is exactly 0


@inlined
def _products(left: Matrix, right: Matrix, row: int, start: int, length: int, tile: Matrix) -> None:
    """tile[j] = Σ_i left[i]·right[row + i, start + j], where each left[i] is a group of lanes."""
    first = load(left, 0, 0)
    for j in range(length):
        store(tile, j, 0, first * pick(right, row, start + j))
    for i in range(1, len(left) - 1, 2):
        one, two = load(left, i, 0), load(left, i + 1, 0)
        for j in range(length):
            store(
                tile,
                j,
                0,
                load(tile, j, 0) + one * pick(right, row + i, start + j) + two * pick(right, row + i + 1, start + j),
            )
    if len(left) % 2 == 0:
        last = load(left, len(left) - 1, 0)
        for j in range(length):
            add_to(tile, j, 0, last * pick(right, row + len(left) - 1, start + j))


@inlined
def _weighted(tile: Matrix, right: Matrix, row: int, start: int, length: int, sums: Matrix) -> None:
    """sums[i] = Σ_j tile[j]·right[row + i, start + j], in two chains that hide the adder's latency."""
    for i in range(len(sums)):
        even, odd = splat(0), splat(0)
        for j in range(1, length, 2):
            even += load(tile, j - 1, 0) * pick(right, row + i, start + j - 1)
            odd += load(tile, j, 0) * pick(right, row + i, start + j)
        if length % 2:
            even += load(tile, length - 1, 0) * pick(right, row + i, start + length - 1)
        store(sums, i, 0, even + odd)


@inlined
def _hide_later_keys(tile: Matrix, first_query: int, keys: int) -> None:
    for j in range(first_query + 1, keys):
        store(tile, j, 0, if_below(counting(), j - first_query, _HIDDEN, load(tile, j, 0)))


@kernel
def attend(
    x: Matrix, starts: NDArray[np.int64], longest: int, heads: int, size: int, causal: bool
) -> tuple[Matrix, Matrix]:
    """The heads' outputs [heads·size, N], and each query's largest score and 1/Σ exp, [2·heads, N]."""
    inner = heads * size
    out, softmax = np.zeros((inner, x.shape[1]), np.float32), np.zeros((2 * heads, x.shape[1]), np.float32)
    tile, group = np.empty((longest, WIDTH), np.float32), np.empty((size, WIDTH), np.float32)
    for sequence in range(len(starts) - 1):
        start, length = starts[sequence], starts[sequence + 1] - starts[sequence]
        for head in range(heads):
            row = head * size
            for n in range(start, start + length, WIDTH):
                for i in range(size):
                    store(group, i, 0, load(x, row + i, n))
                keys = min(n - start + WIDTH, length) if causal else length
                _products(group, x, inner + row, start, keys, tile)
                if causal:
                    _hide_later_keys(tile, n - start, keys)
                top, mass = load(tile, 0, 0), splat(0)
                for j in range(1, keys):
                    top = maximum(top, load(tile, j, 0))
                for j in range(keys):
                    weight = exp(load(tile, j, 0) - top)
                    mass += weight
                    store(tile, j, 0, weight)
                _weighted(tile, x, 2 * inner + row, start, keys, group)
                for i in range(size):
                    store(out, row + i, n, load(group, i, 0) / mass)
                store(softmax, head, n, top)
                store(softmax, heads + head, n, 1.0 / mass)
    return out, softmax


@kernel
def attend_backward(
    x: Matrix, starts: NDArray[np.int64], longest: int, out: Matrix, softmax: Matrix, d_out: Matrix, causal: bool
) -> Matrix:
    """The gradient of x."""
    inner, heads = len(out), len(softmax) // 2
    size = inner // heads
    scores, d_scores = np.empty((longest, WIDTH), np.float32), np.empty((longest, WIDTH), np.float32)
    query, d_group = np.empty((size, WIDTH), np.float32), np.empty((size, WIDTH), np.float32)
    spread = np.zeros((2 * size, longest * WIDTH), np.float32)  # key and value gradients, not yet summed over lanes
    d_x = np.zeros_like(x)
    for sequence in range(len(starts) - 1):
        start, length = starts[sequence], starts[sequence + 1] - starts[sequence]
        for head in range(heads):
            row = head * size
            for n in range(start, start + length, WIDTH):
                real, mean = start + length - n, splat(0)
                top, share = if_below(counting(), real, load(softmax, head, n), 0.0), load(softmax, heads + head, n)
                for i in range(size):
                    store(query, i, 0, if_below(counting(), real, load(x, row + i, n), 0.0))
                    store(d_group, i, 0, if_below(counting(), real, share * load(d_out, row + i, n), 0.0))
                    mean += load(d_group, i, 0) * load(out, row + i, n)
                keys = min(n - start + WIDTH, length) if causal else length
                _products(query, x, inner + row, start, keys, scores)
                _products(d_group, x, 2 * inner + row, start, keys, d_scores)
                if causal:
                    _hide_later_keys(scores, n - start, keys)
                for j in range(keys):
                    weight = exp(load(scores, j, 0) - top)
                    store(scores, j, 0, weight)
                    store(d_scores, j, 0, weight * (load(d_scores, j, 0) - mean))
                for i in range(size):
                    q, d_o = load(query, i, 0), load(d_group, i, 0)
                    for j in range(keys):
                        add_to(spread, i, j * WIDTH, load(d_scores, j, 0) * q)
                        add_to(spread, size + i, j * WIDTH, load(scores, j, 0) * d_o)
                _weighted(d_scores, x, inner + row, start, keys, query)
                for i in range(size):
                    store(d_x, row + i, n, load(query, i, 0))
            for i in range(2 * size):
                target = (1 + i // size) * inner + row + i % size
                for j in range(length):
                    d_x[target, start + j] = total(load(spread, i, j * WIDTH))
                    store(spread, i, j * WIDTH, splat(0))
    return d_x
