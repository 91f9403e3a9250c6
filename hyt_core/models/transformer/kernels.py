"""The steps of a block between its matrix products, each as one pass over packed tokens [T, d], with its gradient.

`standard.py` and `hyt_core.geometry.lorentz` define them. On the hyperboloid, g(x) = √(1 + c|x|²), and the height
m(x) = |x|²/(1 + g) has the gradient x/g.
"""

import math

import numpy as np

from hyt_core.models.hyt.compiled.lanes import (
    WIDTH,
    counting,
    exp,
    if_below,
    inlined,
    kernel,
    largest,
    load,
    maximum,
    row_dot,
    splat,
    store,
    total,
    turned,
)
from hyt_core.models.hyt.compiled.residual import Matrix
from hyt_core.models.hyt.compiled.tokens import Index

_QUERIES_AT_ONCE = 48  # a causal block skips the keys after its last query
_HIDDEN = -1e30  # a score whose weight is exactly 0
_LOWEST_GATE = -80.0  # below which a sigmoid is 0, and its exponential would overflow


@kernel
def rms_norm(x: Matrix, weight: Matrix, epsilon: float) -> Matrix:
    dim = x.shape[1]
    out = np.empty_like(x)
    for t in range(len(x)):
        scale = np.float32(1 / math.sqrt(row_dot(x, t, x, t, dim) / dim + epsilon))
        for m in range(dim):
            out[t, m] = x[t, m] * scale * weight[0, m]
    return out


@kernel
def rms_norm_backward(d_out: Matrix, x: Matrix, weight: Matrix, epsilon: float) -> tuple[Matrix, Matrix]:
    dim = x.shape[1]
    d_x = np.empty_like(x)
    d_weight = np.zeros_like(weight)
    for t in range(len(x)):
        scale = np.float32(1 / math.sqrt(row_dot(x, t, x, t, dim) / dim + epsilon))
        for m in range(dim):
            d_x[t, m] = d_out[t, m] * scale * weight[0, m]
        for m in range(dim):
            d_weight[0, m] += d_out[t, m] * x[t, m] * scale
        along = np.float32(row_dot(d_x, t, x, t, dim) * scale * scale / dim)
        for m in range(dim):
            d_x[t, m] -= along * x[t, m]
    return d_x, d_weight


@kernel
def swiglu(gate_and_up: Matrix) -> Matrix:
    """There must be at least `WIDTH` hidden units. The last group of lanes overlaps the one before."""
    hidden = gate_and_up.shape[1] // 2
    out = np.empty((len(gate_and_up), hidden), np.float32)
    for t in range(len(out)):
        for start in range(0, hidden, WIDTH):
            i = min(start, hidden - WIDTH)
            gate = load(gate_and_up, t, i)
            store(out, t, i, gate * load(gate_and_up, t, hidden + i) / (1.0 + exp(0.0 - maximum(gate, _LOWEST_GATE))))
    return out


@kernel
def swiglu_backward(d_out: Matrix, gate_and_up: Matrix) -> tuple[Matrix]:
    hidden = d_out.shape[1]
    d_in = np.empty_like(gate_and_up)
    for t in range(len(d_out)):
        for start in range(0, hidden, WIDTH):
            i = min(start, hidden - WIDTH)
            gate = load(gate_and_up, t, i)
            sigmoid = 1.0 / (1.0 + exp(0.0 - maximum(gate, _LOWEST_GATE)))
            d_open = load(d_out, t, i) * sigmoid
            store(d_in, t, i, d_open * load(gate_and_up, t, hidden + i) * (1.0 + gate * (1.0 - sigmoid)))
            store(d_in, t, hidden + i, d_open * gate)
    return (d_in,)


@inlined
def _height(x: Matrix, row: int, dim: int, c: float) -> tuple[float, float]:
    """Return m and g of a row."""
    square = np.float64(row_dot(x, row, x, row, dim))
    g = math.sqrt(1 + c * square)
    return square / (1 + g), g


@inlined
def _centroid_scale(square: float, mean_height: float, c: float) -> tuple[float, float]:
    """Return the factor that puts a mean back on the hyperboloid, and its derivative by the excess under its root."""
    excess = mean_height * (2 + c * mean_height) - square
    if excess < 0:
        return 1.0, 0.0
    scale = 1 / math.sqrt(1 + c * excess)
    return scale, -c * scale**3 / 2


@kernel
def residual(x: Matrix, y: Matrix, shares: Matrix, c: float) -> Matrix:
    """Return twice the Lorentz centroid of each x and y. `shares` [1, 1] is the weight of y."""
    dim = x.shape[1]
    share = shares[0, 0]
    out = np.empty_like(x)
    for t in range(len(x)):
        for m in range(dim):
            out[t, m] = x[t, m] + share * (y[t, m] - x[t, m])
        mean_height = (1 - share) * _height(x, t, dim, c)[0] + share * _height(y, t, dim, c)[0]
        scale = np.float32(2 * _centroid_scale(row_dot(out, t, out, t, dim), mean_height, c)[0])
        for m in range(dim):
            out[t, m] *= scale
    return out


@kernel
def residual_backward(d_out: Matrix, x: Matrix, y: Matrix, shares: Matrix, c: float) -> tuple[Matrix, Matrix, Matrix]:
    dim = x.shape[1]
    share = shares[0, 0]
    rest = np.float32(1) - share
    d_x = np.empty_like(x)
    d_y = np.empty_like(x)
    d_share = 0.0
    mean = np.empty((1, dim), np.float32)
    d_mean = np.empty((1, dim), np.float32)
    for t in range(len(x)):
        for m in range(dim):
            mean[0, m] = x[t, m] + share * (y[t, m] - x[t, m])
        height_x, g_x = _height(x, t, dim, c)
        height_y, g_y = _height(y, t, dim, c)
        mean_height = rest * height_x + share * height_y
        scale, slope = _centroid_scale(row_dot(mean, 0, mean, 0, dim), mean_height, c)
        d_excess = 2 * row_dot(d_out, t, mean, 0, dim) * slope
        d_height = d_excess * 2 * (1 + c * mean_height)

        of_out, of_mean = np.float32(2 * scale), np.float32(-2 * d_excess)
        of_x, of_y = np.float32(d_height / g_x), np.float32(d_height / g_y)
        for m in range(dim):
            d_mean[0, m] = of_out * d_out[t, m] + of_mean * mean[0, m]
        for m in range(dim):
            d_x[t, m] = rest * (d_mean[0, m] + of_x * x[t, m])
        for m in range(dim):
            d_y[t, m] = share * (d_mean[0, m] + of_y * y[t, m])
        d_share += row_dot(d_mean, 0, y, t, dim) - row_dot(d_mean, 0, x, t, dim) + d_height * (height_y - height_x)
    return d_x, d_y, np.full((1, 1), d_share, np.float32)


@inlined
def _copy_turned(
    x: Matrix, row: int, column: int, out: Matrix, to_row: int, to_column: int, turns: Matrix, position: int, way: int
) -> None:
    """Copy one head of one token, turned by its position, or with a way of −1 back. Position 0 turns nothing."""
    size = turns.shape[1]
    if size >= WIDTH:
        for start in range(0, size, WIDTH):
            i = min(start, size - WIDTH)
            store(out, to_row, to_column + i, turned(load(x, row, column + i), load(turns, position, i), way))
    else:
        for m in range(0, size, 2):
            cos, sin = turns[position, m], np.float32(way) * turns[position, m + 1]
            first, second = x[row, column + m], x[row, column + m + 1]
            out[to_row, to_column + m] = first * cos - second * sin
            out[to_row, to_column + m + 1] = first * sin + second * cos


@inlined
def _head(qkv: Matrix, start: int, length: int, column: int, turns: Matrix, size: int, c: float) -> Matrix:
    """Return one head's queries, keys and values [3, padded length, width], the first two turned by their positions.

    On the hyperboloid, where c ≥ 0, each has one more coordinate.
    """
    inner = qkv.shape[1] // 3
    parts = np.zeros((3, -(-length // WIDTH) * WIDTH, size + (c >= 0)), np.float32)
    q, k, v = parts[0], parts[1], parts[2]
    for t in range(length):
        _copy_turned(qkv, start + t, column, q, t, 0, turns, t, 1)
        _copy_turned(qkv, start + t, inner + column, k, t, 0, turns, t, 1)
        _copy_turned(qkv, start + t, 2 * inner + column, v, t, 0, turns, 0, 1)
        if c >= 0:
            q[t, size] = -_height(q, t, size, c)[1]
            k[t, size] = _height(k, t, size, c)[0]
            v[t, size] = _height(v, t, size, c)[0]
    return parts


@inlined
def _softmax(scores: Matrix, first: int, length: int, causal: bool, scale: float) -> None:
    """Turn the scores of the queries from `first` on into weights, over the keys that each may see."""
    for row in range(len(scores)):
        seen = min(first + row + 1, length) if causal else length
        lanes_top = splat(_HIDDEN)
        for i in range(0, scores.shape[1], WIDTH):
            score = if_below(counting(), seen - i, load(scores, row, i) * scale, _HIDDEN)
            store(scores, row, i, score)
            lanes_top = maximum(score, lanes_top)
        top = largest(lanes_top)
        mass = splat(0)
        for i in range(0, scores.shape[1], WIDTH):
            weight = exp(load(scores, row, i) - top)
            store(scores, row, i, weight)
            mass += weight
        share = 1 / total(mass)
        for i in range(0, scores.shape[1], WIDTH):
            store(scores, row, i, load(scores, row, i) * share)


@kernel
def attention(qkv: Matrix, starts: Index, turns: Matrix, c: float, causal: bool) -> Matrix:
    """Attend within each sequence. `turns` is [positions, head size], and a c below 0 means standard attention."""
    size = turns.shape[1]
    out = np.empty((len(qkv), qkv.shape[1] // 3), np.float32)
    for sequence in range(len(starts) - 1):
        start, length = starts[sequence], starts[sequence + 1] - starts[sequence]
        for column in range(0, out.shape[1], size):
            parts = _head(qkv, start, length, column, turns, size, c)
            for first in range(0, length, _QUERIES_AT_ONCE):
                last = min(first + _QUERIES_AT_ONCE, length)
                keys = -(-(last if causal else length) // WIDTH) * WIDTH
                weights = np.dot(parts[0, first:last], parts[1, :keys].T)
                _softmax(weights, first, length, causal, size**-0.5)
                means = np.dot(weights, parts[2, :keys])
                for row in range(last - first):
                    scale = np.float32(1)
                    if c >= 0:
                        scale = np.float32(
                            _centroid_scale(row_dot(means, row, means, row, size), means[row, size], c)[0]
                        )
                    attended = out[start + first + row, column:]
                    for m in range(size):
                        attended[m] = means[row, m] * scale
    return out


@inlined
def _through_the_centroid(d_means: Matrix, means: Matrix, size: int, c: float) -> None:
    """Turn the gradients of centroids into those of the mean values and their mean heights."""
    for row in range(len(means)):
        scale, slope = _centroid_scale(row_dot(means, row, means, row, size), means[row, size], c)
        d_excess = row_dot(d_means, row, means, row, size) * slope
        of_out, of_mean = np.float32(scale), np.float32(-2 * d_excess)
        for m in range(size):
            d_means[row, m] = of_out * d_means[row, m] + of_mean * means[row, m]
        d_means[row, size] = d_excess * 2 * (1 + c * means[row, size])


@inlined
def _put_back(d_parts: Matrix, parts: Matrix, d_qkv: Matrix, column: int, turns: Matrix, c: float) -> None:
    """The reverse of `_head`, for the gradients of one sequence's rows."""
    size = turns.shape[1]
    inner = d_qkv.shape[1] // 3
    for part in range(3):
        x, d_x = parts[part], d_parts[part]
        for t in range(len(d_qkv)):
            if c >= 0:
                along = np.float32(d_x[t, size] * (-c if part == 0 else 1) / _height(x, t, size, c)[1])
                for m in range(size):
                    d_x[t, m] += along * x[t, m]
            _copy_turned(d_x, t, 0, d_qkv, t, part * inner + column, turns, 0 if part == 2 else t, -1)


@inlined
def _accumulate(sums: Matrix, more: Matrix) -> None:
    for row in range(len(more)):
        for m in range(more.shape[1]):
            sums[row, m] += more[row, m]


@kernel
def attention_backward(
    d_out: Matrix, qkv: Matrix, starts: Index, turns: Matrix, c: float, causal: bool
) -> tuple[Matrix]:
    """The weights are computed again, so that no [length, length] array is kept."""
    size = turns.shape[1]
    d_qkv = np.empty_like(qkv)
    for sequence in range(len(starts) - 1):
        start, length = starts[sequence], starts[sequence + 1] - starts[sequence]
        for column in range(0, d_out.shape[1], size):
            parts = _head(qkv, start, length, column, turns, size, c)
            d_parts = np.zeros_like(parts)
            for first in range(0, length, _QUERIES_AT_ONCE):
                last = min(first + _QUERIES_AT_ONCE, length)
                keys = -(-(last if causal else length) // WIDTH) * WIDTH
                weights = np.dot(parts[0, first:last], parts[1, :keys].T)
                _softmax(weights, first, length, causal, size**-0.5)
                d_means = np.empty((last - first, parts.shape[2]), np.float32)
                for row in range(last - first):
                    d_attended = d_out[start + first + row, column:]
                    for m in range(size):
                        d_means[row, m] = d_attended[m]
                if c >= 0:
                    _through_the_centroid(d_means, np.dot(weights, parts[2, :keys]), size, c)

                d_scores = np.dot(d_means, parts[2, :keys].T)
                for row in range(last - first):
                    expected = row_dot(weights, row, d_scores, row, keys)
                    for i in range(0, keys, WIDTH):
                        store(
                            d_scores, row, i, load(weights, row, i) * (load(d_scores, row, i) - expected) * size**-0.5
                        )
                _accumulate(d_parts[0, first:last], np.dot(d_scores, parts[1, :keys]))
                _accumulate(d_parts[1, :keys], np.dot(d_scores.T, parts[0, first:last]))
                _accumulate(d_parts[2, :keys], np.dot(weights.T, d_means))
            _put_back(d_parts, parts, d_qkv[start : start + length], column, turns, c)
    return (d_qkv,)
