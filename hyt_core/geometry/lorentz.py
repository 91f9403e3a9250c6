"""The operations of a transformer on the hyperboloid of curvature −c, in a point's space coordinates x alone.

The time coordinate is g(x)/√c, with g(x) = √(1 + c|x|²). It is infinite at c = 0, so these formulas use the height
m(x) = (g(x) − 1)/c, which is |x|²/2 there. Each is then smooth in c, and becomes its Euclidean twin at c = 0.

The roots cancel for long vectors, so each radicand is clamped to the bound that it has in exact arithmetic.
"""

import torch
from torch import Tensor, nn

from hyt_core.geometry._numerics import Curvature, dot

_HEAD_ALIGNMENT = {"cuda": 4}  # for any other head size, attention in float32 is not fused there


def height(x: Tensor, c: Curvature) -> Tensor:
    """Return m(x) for points [..., d], as [..., 1]."""
    return _height(dot(x, x), c)


def attention(q: Tensor, k: Tensor, v: Tensor, c: Curvature, *, keys: Tensor | None, causal: bool) -> Tensor:
    """Return each query's Lorentz centroid of the values, weighted by softmax(−D²(q, k)/τ). All are [..., L, s].

    D² is the squared Lorentz distance, and τ = 2√s. Up to a term in q alone, −D²/2 is q·k − g(q)·m(k). So with one
    more coordinate on each of the three, fused attention gives the weights, the mean value and its mean height.
    """
    size = q.shape[-1]
    zeros = q.new_zeros(*q.shape[:-1], -(size + 1) % _HEAD_ALIGNMENT.get(q.device.type, 1))
    attended = nn.functional.scaled_dot_product_attention(
        torch.cat([q, -1 - c * height(q, c), zeros], dim=-1),
        torch.cat([k, height(k, c), zeros], dim=-1),
        torch.cat([v, height(v, c), zeros], dim=-1),
        keys,
        is_causal=causal,
        scale=size**-0.5,
    )
    mean, mean_height = attended[..., :size], attended[..., size : size + 1]
    return mean * _centroid_scale(dot(mean, mean), mean_height, c)


def residual(x: Tensor, y: Tensor, weight: Tensor, c: Curvature) -> Tensor:
    """Return twice the centroid of x and y, with weights 1 and `weight`. At c = 0 and weight 1, that is x + y."""
    share = weight / (1 + weight)
    mean = torch.lerp(x, y, share)
    mean_height = torch.lerp(height(x, c), height(y, c), share)
    return mean * (2 * _centroid_scale(dot(mean, mean), mean_height, c))


def _height(square: Tensor, c: Curvature) -> Tensor:
    return square / (1 + (1 + c * square).sqrt())


def _centroid_scale(square: Tensor, mean_height: Tensor, c: Curvature) -> Tensor:
    """Return the factor that puts a mean v̄ of points back on the hyperboloid: 1/√(ḡ² − c|v̄|²), given |v̄|² and m̄."""
    excess = mean_height * (2 + c * mean_height) - square  # (ḡ² − c|v̄|² − 1)/c
    return (1 + c * excess.clamp_min(0)).rsqrt()
