"""The kernels of the heads: softmax cross-entropy, and the hyperbolic distance of pairs."""

import math

import numpy as np
from numpy.typing import NDArray

from hyt_core.models.hyt.compiled.lanes import (
    WIDTH,
    add_to,
    exp,
    inlined,
    kernel,
    largest,
    load,
    maximum,
    splat,
    store,
    total,
)
from hyt_core.models.hyt.compiled.residual import Matrix
from hyt_core.models.hyt.compiled.tokens import Index

Doubles = NDArray[np.float64]

FLAT_BELOW = 1e-16  # a curvature that double precision cannot tell from 0


@kernel
def cross_entropy(logits: Matrix, bias: Matrix, classes: Index, scale: float, d_bias: Matrix) -> Doubles:
    """Return the summed loss, misses and |p − one-hot|² of `logits` [targets, padded classes] plus `bias`.

    If `scale` is not 0, the logits become `scale` times their gradient, which is also summed into `d_bias`.
    """
    sums = np.zeros(3)
    for row in range(len(logits)):
        lanes_top, lanes_mass, lanes_square = splat(-np.inf), splat(0), splat(0)
        for i in range(0, logits.shape[1], WIDTH):
            logit = load(logits, row, i) + load(bias, 0, i)
            store(logits, row, i, logit)
            lanes_top = maximum(logit, lanes_top)
        top, right = largest(lanes_top), logits[row, classes[row]]
        for i in range(0, logits.shape[1], WIDTH):
            weight = exp(load(logits, row, i) - top)
            store(logits, row, i, weight)
            lanes_mass, lanes_square = lanes_mass + weight, lanes_square + weight * weight
        mass, of_right = np.float64(total(lanes_mass)), np.float64(logits[row, classes[row]])
        sums[0] += math.log(mass) + (top - right)
        sums[1] += right < top
        sums[2] += (max(total(lanes_square) - of_right**2, 0) + (mass - of_right) ** 2) / mass**2
        if scale:
            logits[row, classes[row]] -= mass
            for i in range(0, logits.shape[1], WIDTH):
                gradient = load(logits, row, i) * (scale / mass)
                store(logits, row, i, gradient)
                add_to(d_bias, 0, i, gradient)
    return sums


@inlined
def in_polar_form(points: Doubles, k: float, units: Doubles | Matrix) -> tuple[Doubles, Doubles, Doubles]:
    """Fill in each point's unit vector. Returns its radius s = k·|x|, e^(−s), and sinh s times that.

    These are loops because numba takes five seconds to compile the same as array expressions.
    """
    count, dim = points.shape
    radii, decays, sinhs = np.empty(count), np.empty(count), np.empty(count)
    for node in range(count):
        square = 0.0
        for m in range(dim):
            square += points[node, m] * points[node, m]
        length = math.sqrt(square)
        for m in range(dim):
            units[node, m] = points[node, m] / max(length, 1e-300)
        radii[node] = k * length
        decays[node] = math.exp(-radii[node])
        sinhs[node] = -math.expm1(-2 * radii[node]) / 2
    return radii, decays, sinhs


@kernel
def pair_distances(nodes: Doubles, pairs: Index, c: float) -> tuple[Doubles, Doubles]:
    """Return 2·|T(−x, y)| for each pair of rows of `nodes`, and its gradients [pairs, 2, d] by x and y.

    With s = 2√c|x|, t = 2√c|y| and w = x̂ − ŷ, the distance is r/√c, where
    sinh²(r/2) = sinh²((s − t)/2) + sinh s·sinh t·|w|²/4. That does not cancel for near points, as the law of cosines
    would. Every term is taken times e^(−s−t), against overflow.
    """
    dim, k = nodes.shape[1], 2 * math.sqrt(max(c, FLAT_BELOW))
    units = np.empty(nodes.shape)
    radii, decays, sinhs = in_polar_form(nodes, k, units)
    distances, gradients = np.zeros(len(pairs)), np.zeros((len(pairs), 2, dim))
    for pair in range(len(pairs)):
        x, y, w_squared = pairs[pair, 0], pairs[pair, 1], 0.0
        for m in range(dim):
            w_squared += (units[x, m] - units[y, m]) ** 2
        gap = math.copysign(max(decays[x], decays[y]) * math.expm1(-abs(radii[x] - radii[y])), radii[x] - radii[y])
        square = gap**2 / 4 + sinhs[x] * sinhs[y] * w_squared / 4
        sinh_half, cosh_half = math.sqrt(square), math.sqrt(square + decays[x] * decays[y])  # of r/2
        if sinh_half == 0:
            continue
        distances[pair] = (radii[x] + radii[y] + 2 * math.log(sinh_half + cosh_half)) * 2 / k
        for side, (own, other) in enumerate(((x, y), (y, x))):
            sinh_gap = (1 - 2 * side) * gap * (decays[x] + decays[y]) / 2  # sinh(s − t), from this side
            along = sinh_gap + (1 - sinhs[own]) * sinhs[other] * w_squared / 2
            across = sinhs[other] * (sinhs[own] / radii[own] if radii[own] else 1.0)
            for m in range(dim):
                sideways = units[own, m] * (1 - w_squared / 2) - units[other, m]
                gradients[pair, side, m] = (along * units[own, m] + across * sideways) / (sinh_half * cosh_half)
    return distances, gradients


@kernel
def spread_to_nodes(gradients: Doubles, pairs: Index, d_distances: Doubles, d_nodes: Matrix) -> None:
    """Add each pair's gradients, times that of its distance, to the columns of its two nodes."""
    for pair in range(len(pairs)):
        for side in range(2):
            for m in range(gradients.shape[2]):
                d_nodes[m, pairs[pair, side]] += d_distances[pair] * gradients[pair, side, m]
