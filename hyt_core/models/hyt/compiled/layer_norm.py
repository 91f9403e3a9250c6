"""Layer norm of the first `dim` rows of each column, sixteen columns at a time. `weights` is a gain and a bias."""

import numpy as np

from hyt_core.models.hyt.compiled.lanes import WIDTH, add_to, kernel, load, pick, splat, sqrt, store, total
from hyt_core.models.hyt.compiled.residual import Matrix
from hyt_core.training.numerics import LAYER_NORM_EPSILON


@kernel
def _normalise(x: Matrix, weights: Matrix, dim: int, epsilon: float) -> tuple[Matrix, Matrix, Matrix]:
    out, standard, scales = np.zeros_like(x), np.empty_like(x), np.empty((1, x.shape[1]), np.float32)
    for n in range(0, x.shape[1], WIDTH):
        mean, variance = splat(0), splat(0)
        for m in range(dim):
            mean += load(x, m, n)
        mean /= dim
        for m in range(dim):
            variance += (load(x, m, n) - mean) * (load(x, m, n) - mean)
        scale = 1.0 / sqrt(variance / dim + epsilon)
        store(scales, 0, n, scale)
        for m in range(dim):
            value = (load(x, m, n) - mean) * scale
            store(standard, m, n, value)
            store(out, m, n, value * pick(weights, 0, m) + pick(weights, 1, m))
    return out, standard, scales


def normalise(x: Matrix, weights: Matrix, dim: int) -> tuple[Matrix, Matrix, Matrix]:
    """Return the output, and for the backward pass the standardised x and 1/σ."""
    return _normalise(x, weights, dim, LAYER_NORM_EPSILON)


@kernel
def normalise_backward(standard: Matrix, scales: Matrix, weights: Matrix, dim: int, d_x: Matrix) -> Matrix:
    """Turn d_x from the gradient of the output into that of x. Returns that of the weights."""
    by_lane = np.zeros((dim, 2 * WIDTH), np.float32)
    for n in range(0, d_x.shape[1], WIDTH):
        mean, slope = splat(0), splat(0)
        for m in range(dim):
            d_out, value = load(d_x, m, n), load(standard, m, n)
            add_to(by_lane, m, 0, d_out * value)
            add_to(by_lane, m, WIDTH, d_out)
            mean += d_out * pick(weights, 0, m)
            slope += d_out * pick(weights, 0, m) * value
        for m in range(dim):
            centred = load(d_x, m, n) * pick(weights, 0, m) - (mean + slope * load(standard, m, n)) * (1 / dim)
            store(d_x, m, n, centred * load(scales, 0, n))
    d_weights = np.zeros_like(weights)
    for m in range(dim):
        d_weights[0, m], d_weights[1, m] = total(load(by_lane, m, 0)), total(load(by_lane, m, WIDTH))
    return d_weights
