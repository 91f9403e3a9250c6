"""The kernels of `links`: drawing each pair's negatives, and the softmax over its distances."""

import math

import numpy as np
from numpy.typing import NDArray

from hyt_core.models.hyt.compiled.lanes import (
    WIDTH,
    add_to,
    exp,
    if_below,
    inlined,
    kernel,
    load,
    log,
    splat,
    sqrt,
    store,
    total,
    widen,
)
from hyt_core.models.hyt.compiled.losses import FLAT_BELOW, Doubles, in_polar_form
from hyt_core.models.hyt.compiled.tokens import Index

# The rows of a pair's scratch matrix, which has a column for each candidate. The first two are sinh²(r/2)·e^(−s−t) and
# e^(−s−t), and the third is s + t.
_SQUARES, _DECAYS, _RADII, _TERMS, _SLOPES, _DISTANCES, _ODDS = range(7)
_OUT_OF_REACH = 1e300  # the term of a column of padding
_ONE_POINT = 1e-300  # below this two nodes coincide


@inlined
def _hashed(key: np.uint64) -> np.uint64:
    """`random_streams.hashed`."""
    bits = key * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)


@kernel
def with_negatives(rows: Index, pairs: Index, negatives: int, members: Index, starts: Index, salts: Index) -> Index:
    """Return the nodes [rows, 2 + negatives] of `RankingTask.batch`. `members` and `starts` are of its `Relatives`."""
    nodes = np.empty((len(rows), 2 + negatives), np.int64)
    keys = np.empty(negatives, np.uint64)
    for place in range(len(rows)):
        child = pairs[rows[place], 0]
        relatives = members[starts[child] : starts[child + 1]]
        nodes[place, 0] = child
        nodes[place, 1] = pairs[rows[place], 1]
        drawn = nodes[place, 2:]
        for n in range(negatives):
            keys[n] = rows[place] * negatives + n
        for salt in salts:
            for n in range(negatives):
                keys[n] = _hashed(keys[n] + np.uint64(1)) ^ np.uint64(salt)
        for n in range(negatives):
            draw = np.float64(_hashed(keys[n]) >> np.uint64(11)) / 2**53
            drawn[n] = np.int64(draw * (len(starts) - 1 - len(relatives)))
        for relative in relatives:  # in rising order, so each that is passed moves a draw on by one
            for n in range(negatives):
                drawn[n] += drawn[n] >= relative
    return nodes


@inlined
def _softmax_of_distances(work: Doubles, k: float) -> tuple[float, float]:
    """Fill the last three rows of `work`. Returns the first candidate's excess over the nearest, and the odds' sum."""
    for i in range(0, work.shape[1], WIDTH):
        square, decay = load(work, _SQUARES, i), load(work, _DECAYS, i)
        product = sqrt(square) * sqrt(square + decay)  # of sinh(r/2) and cosh(r/2), times e^(−s−t)
        distance = (load(work, _RADII, i) + log(2.0 * (square + product) + decay)) * (2 / k)
        distance = if_below(product, _ONE_POINT, 0.0, distance)
        store(work, _SLOPES, i, if_below(product, _ONE_POINT, 0.0, 1.0 / product))
        store(work, _DISTANCES, i, distance)
        store(work, _ODDS, i, distance + load(work, _TERMS, i))
    nearest = np.inf
    for n in range(work.shape[1]):
        nearest = min(nearest, work[_ODDS, n])
    excess = work[_ODDS, 0] - nearest
    mass = widen(splat(0))
    for i in range(0, work.shape[1], WIDTH):
        odds = exp(nearest - load(work, _ODDS, i))
        store(work, _ODDS, i, odds)
        mass += odds
    return excess, total(mass)


@kernel
def ranking_loss(
    points: Doubles, terms: Doubles, rows: NDArray[np.uint64], c: float, scale: float
) -> tuple[float, Doubles, Doubles, float]:
    """Return the summed loss of `rows` [pairs, 2 + negatives], whose nodes are rows of `points` [nodes, d].

    Also returns `scale` times its gradients by the points and by their `terms`, and the sum of each distance times its
    own gradient. The distance is that of `losses.pair_distances`. `rows` is unsigned, which spares numba's
    handling of negative indices.
    """
    count, dim = points.shape
    others = rows.shape[1] - 1
    k = 2 * math.sqrt(max(c, FLAT_BELOW))
    units = np.zeros((count, -(-dim // WIDTH) * WIDTH), np.float32)
    radii, decays, sinhs = in_polar_form(points, k, units)

    # A node's gradient is gathered as two multiples of its own unit vector, and a sum of differences from the others'.
    outward, sideways, d_terms = np.zeros(count), np.zeros(count), np.zeros(count)
    away = np.zeros_like(units)
    apart = np.empty(others)  # |w|²/2
    work = np.zeros((7, -(-others // WIDTH) * WIDTH))
    work[_TERMS, others:] = _OUT_OF_REACH
    slopes, distances, odds = work[_SLOPES], work[_DISTANCES], work[_ODDS]
    loss = of_distances = 0.0
    for row in range(len(rows)):
        x, candidates = rows[row, 0], rows[row, 1:]
        for n in range(others):
            y = candidates[n]
            lanes_square = splat(0)
            for i in range(0, dim, WIDTH):
                w = load(units, x, i) - load(units, y, i)
                lanes_square += w * w
            apart[n] = total(lanes_square) / 2
            work[_SQUARES, n] = (decays[y] - decays[x]) ** 2 / 4 + sinhs[x] * sinhs[y] * apart[n] / 2
            work[_DECAYS, n] = decays[x] * decays[y]
            work[_RADII, n] = radii[x] + radii[y]
            work[_TERMS, n] = 2 * terms[y]  # the child's own term is in all its distances, and cancels
        excess, mass = _softmax_of_distances(work, k)
        loss += excess + math.log(mass)

        share = 1 / mass
        for n in range(others if scale else 0):
            y = candidates[n]
            d_distance = scale * ((n == 0) - odds[n] * share)
            of_distances += d_distance * distances[n]
            d_terms[y] += 2 * d_distance
            pull = d_distance * slopes[n]
            by_y, by_x = pull * sinhs[y], pull * sinhs[x]
            sinh_gap = (decays[y] ** 2 - decays[x] ** 2) / 2
            outward[x] += pull * sinh_gap + by_y * (1 - sinhs[x]) * apart[n]
            outward[y] += by_x * (1 - sinhs[y]) * apart[n] - pull * sinh_gap
            sideways[x] += by_y * apart[n]
            sideways[y] += by_x * apart[n]
            for i in range(0, dim if apart[n] else 0, WIDTH):  # far out on one ray, the pull overflows a float32
                w = load(units, x, i) - load(units, y, i)
                add_to(away, x, i, w * by_y)
                add_to(away, y, i, w * -by_x)

    d_points = np.empty_like(points)
    for node in range(count):
        across = sinhs[node] / radii[node] if radii[node] else 1.0
        for m in range(dim):
            d_points[node, m] = (outward[node] - across * sideways[node]) * units[node, m] + across * away[node, m]
    return loss, d_points, d_terms, of_distances
