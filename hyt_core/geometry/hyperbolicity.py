"""Gromov's four-point condition (III.7)."""

import torch
from torch import Tensor

from hyt_core.geometry._numerics import Curvature
from hyt_core.geometry.ball import distance
from hyt_core.settings import InputError

MAX_POINTS = 256


def gromov_product(x: Tensor, y: Tensor, w: Tensor, c: Curvature) -> Tensor:
    """(x, y)_w for points of the ball."""
    return (distance(x, w, c) + distance(y, w, c) - distance(x, y, c)) / 2


def delta_hyperbolicity(points: Tensor, c: Curvature) -> float:
    """The least δ with (x,z)_w ≥ min((x,y)_w, (y,z)_w) − δ over all of `points`, an [n, d] tensor.

    Exact, so it costs n⁴; n is at most 256.
    """
    if points.dim() != 2 or not 0 < len(points) <= MAX_POINTS:
        raise InputError(f"needs shape [n, d] with n from 1 to {MAX_POINTS}, got {tuple(points.shape)}", "points")
    return four_point_delta(distance(points[:, None], points[None], c))


def four_point_delta(distances: Tensor) -> float:
    """The same δ from a matrix of distances."""
    delta = 0.0
    for base in range(len(distances)):
        # A quadruple's δ is the same from each of its points, so its first point alone serves as the base.
        rest = distances[base:, base:].detach()
        products = (rest[0, :, None] + rest[0, None, :] - rest) / 2
        through = torch.minimum(products[:, :, None], products[None]).amax(1)
        delta = max(delta, (through - products).max().item())
    return delta
