"""The Lorentz operations in float32, against the hyperboloid's own formulas in mpmath, with its time coordinate."""

import mpmath as mp
import numpy as np
import pytest
import torch

from hyt_core.geometry import lorentz, tangent_add
from hyt_core.geometry.tangent import tangent_distances

SIZE, LENGTH = 4, 3


def tolerances(c, radius):
    """Of a value and of a gradient, relative to their norms, as docs/rivals.md states them. The radius is √c·|x|."""
    return np.array([5e-7 * (1 + radius**2), 1e-5 * (1 + radius**2 / min(c, 1))])


def lifted(x, c):
    return [mp.sqrt(1 / c + mp.fdot(x, x)), *x]


def minkowski(a, b):
    return mp.fdot(a[1:], b[1:]) - a[0] * b[0]


def centroid(points, weights, c):
    total = [mp.fdot(weights, column) for column in zip(*points, strict=True)]
    return [one / mp.sqrt(-c * minkowski(total, total)) for one in total[1:]]


def exact_attention(numbers):
    *flat, c = numbers
    q, k, v = ([lifted(row, c) for row in part] for part in np.reshape(flat, (3, LENGTH, SIZE)).tolist())
    outputs = []
    for place, query in enumerate(q):
        squared_distances = [-2 / c - 2 * minkowski(query, key) for key in k[: place + 1]]
        weights = [mp.exp(-one / (2 * mp.sqrt(SIZE))) for one in squared_distances]
        outputs += centroid(v[: place + 1], weights, c)
    return outputs


def our_attention(numbers):
    q, k, v = numbers[:-1].view(3, 1, 1, LENGTH, SIZE)
    return lorentz.attention(q, k, v, numbers[-1], keys=None, causal=True).flatten()


def exact_residual(numbers):
    *flat, weight, c = numbers
    return [2 * one for one in centroid([lifted(flat[:SIZE], c), lifted(flat[SIZE:], c)], [1, weight], c)]


def our_residual(numbers):
    return lorentz.residual(numbers[:SIZE], numbers[SIZE:-2], numbers[-2], numbers[-1])


def points(random, count, c, radius, spread):
    """The first has the given radius. A small spread puts the others near it, where the roots cancel most."""
    x = random.normal(size=SIZE) + spread * random.normal(size=(count, SIZE))
    return (x / np.linalg.norm(x, axis=1).max() * radius / c**0.5).ravel()


def errors(ours, exact, numbers):
    """Return the relative errors of the value, and of a random projection's gradient by the points and by the rest."""
    numbers = torch.tensor(numbers, dtype=torch.float32, requires_grad=True)
    value = ours(numbers)
    direction = torch.randn(len(value), generator=torch.Generator().manual_seed(0))
    (gradient,) = torch.autograd.grad(value @ direction, numbers)
    with mp.workdps(60):
        at = [mp.mpf(one) for one in numbers.tolist()]
        true_value = np.array(exact(at), float)
        start, step = mp.fdot(exact(at), direction.tolist()), mp.mpf(10) ** -30
        moved = ([*at[:i], at[i] + step, *at[i + 1 :]] for i in range(len(at)))
        true_gradient = np.array([(mp.fdot(exact(one), direction.tolist()) - start) / step for one in moved], float)
    scales = np.ones(len(at))
    scales[-1] = at[-1] / np.linalg.norm(true_value)  # by ln c, which is what is learned, for a value of norm 1
    pairs = ((value.detach().numpy(), true_value), (gradient.numpy() * scales, true_gradient * scales))
    return [np.linalg.norm(found - true) / np.linalg.norm(true) for found, true in pairs]


@pytest.mark.parametrize("spread", [0.02, 1])
@pytest.mark.parametrize(("c", "radius"), [(1e-6, 1e-3), (0.1, 0.5), (1, 3), (0.1, 30), (1, 30), (100, 10), (100, 30)])
def test_values_and_gradients_match_the_hyperboloid(c, radius, spread):
    random = np.random.RandomState(0)
    of_attention = [*points(random, 2 * LENGTH, c, radius, spread), *points(random, LENGTH, c, radius, spread), c]
    of_the_residual = [*points(random, 2, c, radius, spread), 0.7, c]
    found = [
        errors(our_attention, exact_attention, of_attention),
        errors(our_residual, exact_residual, of_the_residual),
    ]
    assert (found < tolerances(c, radius)).all(), found


@pytest.mark.parametrize("c", [0, 1e-30, 1, 1e6])
@pytest.mark.parametrize("norm", [0, 1e2, 1e4, 1e12])
def test_values_and_gradients_stay_finite_far_out_and_at_the_origin(c, norm):
    random = np.random.RandomState(1)
    for ours, count, rest in ((our_attention, 3 * LENGTH, [c]), (our_residual, 2, [1, c])):
        for spread in (0, 1e-4, 1):
            given = torch.tensor(points(random, count, 1, norm, spread), dtype=torch.float32, requires_grad=True)
            value = ours(torch.cat([given, torch.tensor(rest, dtype=torch.float32)]))
            (gradient,) = torch.autograd.grad(value.sum(), given)
            assert value.isfinite().all()
            if norm <= 1e4 or ours is our_residual:  # further out, torch's own attention has no finite gradient
                assert gradient.isfinite().all()


def test_at_zero_they_are_the_flat_twin():
    q, k, v = torch.randn(3, 1, 2, 5, SIZE, generator=torch.Generator().manual_seed(0))
    weights = (-(torch.cdist(q, k) ** 2) / (2 * SIZE**0.5)).softmax(-1)
    torch.testing.assert_close(lorentz.attention(q, k, v, 0.0, keys=None, causal=False), weights @ v)
    torch.testing.assert_close(lorentz.residual(q, k, torch.tensor(1.0), 0.0), q + k)


@pytest.mark.parametrize("c", [0, 1e-20, 1e-9, 1, 100, 1e6])
def test_all_pairs_of_distances_are_those_of_mobius_addition(c):
    x = torch.randn(6, 5, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    y = torch.cat([x[:2] + 1e-3 * x[2:4], -x[:1], 3 * x.flip(1)]).requires_grad_()
    ours, exact = tangent_distances(x, y, c), 2 * tangent_add(-x[:, None], y[None], c).norm(dim=-1)
    torch.testing.assert_close(ours, exact, rtol=1e-7, atol=0)
    torch.testing.assert_close(*(torch.autograd.grad(one.sum(), y)[0] for one in (ours, exact)), rtol=1e-5, atol=1e-6)
