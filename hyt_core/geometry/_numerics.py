"""Smooth functions of a squared norm.

Taking the square as the argument, with a series near zero, is what gives right gradients at zero vectors.
Each `where` feeds its unused branch a harmless value, for a NaN there would still reach the gradient.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from hyt_core.settings import InputError

SERIES_BELOW = 1e-3

Curvature = float | Tensor  # a tensor holds one number, and may require a gradient


def checked_curvature(c: Curvature, like: Tensor) -> Curvature:
    """Check that c is one number, finite and at least 0. A tensor keeps its gradient, in `like`'s working precision."""
    if isinstance(c, Tensor) and c.numel() != 1:
        raise InputError(f"must be a single number, got a tensor of shape {tuple(c.shape)}", "c")
    value = as_float(c)
    if not (math.isfinite(value) and value >= 0):
        raise InputError(
            f"must be finite and at least 0, got {value}. The ball has curvature −c, so pass 1 for −1", "c"
        )
    return c.reshape(()).to(like.device, widest(like)) if isinstance(c, Tensor) and c.requires_grad else value


def as_float(c: Curvature) -> float:
    return float(c.detach() if isinstance(c, Tensor) else c)


def widest(x: Tensor) -> torch.dtype:
    return torch.float32 if x.device.type == "mps" else torch.float64


def floating(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype.is_floating_point else torch.get_default_dtype()


def dot(x: Tensor, y: Tensor) -> Tensor:
    return (x * y).sum(-1, keepdim=True)


def polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """Coefficients run from the constant term up."""
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total


def tanh_ratio(square: Tensor) -> Tensor:
    """tanh(z)/z, given z²."""
    z = square.clamp_min(SERIES_BELOW).sqrt()
    series = polynomial(square.clamp_max(SERIES_BELOW), (1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835))
    return torch.where(square < SERIES_BELOW, series, z.tanh() / z)


def asinh_ratio(square: Tensor) -> Tensor:
    """asinh(z)/z, given z²."""
    z = square.clamp_min(SERIES_BELOW).sqrt()
    series = polynomial(square.clamp_max(SERIES_BELOW), (1, -1 / 6, 3 / 40, -5 / 112, 35 / 1152))
    return torch.where(square < SERIES_BELOW, series, z.asinh() / z)
