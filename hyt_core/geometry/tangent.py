"""T(u, v) = log₀(exp₀u ⊕ exp₀v), computed without visiting the ball.

With s = 2√c|u| and t = 2√c|v|, T points along a vector S whose norm is sinh(2√c|T|). S has two forms:

- smooth: a combination of u and v with coefficients analytic in |u|², ⟨u,v⟩ and |v|². Its gradient is right at
  zero vectors, but it cancels when both vectors are long and nearly opposite;
- directional: a combination of û and w = û + v̂, which does not cancel but is singular at zero vectors.

The second serves where s and t both exceed 1. Either way S is computed times e^(−shift), so nothing overflows.
"""

import math

import torch
from torch import Tensor

from hyt_core.geometry._numerics import (
    SERIES_BELOW,
    Curvature,
    asinh_ratio,
    checked_curvature,
    dot,
    floating,
    polynomial,
    widest,
)

_SHORTEST = 1e-30  # a norm that stands for 0, where there is no direction
_FLAT_BELOW = 1e-14  # a curvature whose effect is smaller than the rounding of the curved formula


def tangent_add(u: Tensor, v: Tensor, c: Curvature) -> Tensor:
    """Möbius addition of tangent vectors at the origin: u + v at c = 0, and finite at any norm."""
    c = checked_curvature(c, u)
    if isinstance(c, Tensor):  # its gradient is not 0 even at c = 0
        return tangent_add_each(u, v, c)
    return tangent_add_each(u, v, torch.tensor(c, dtype=widest(u))) if c else u + v


def tangent_add_each(u: Tensor, v: Tensor, c: Tensor) -> Tensor:
    """The same with a curvature [..., 1] for each vector, which may be 0 and is not checked."""
    dtype, wide = floating(torch.promote_types(u.dtype, v.dtype)), widest(u)
    uu, uv, vv = dot(u, u).to(wide), dot(u, v).to(wide), dot(v, v).to(wide)
    long = (4 * c * uu > 1) & (4 * c * vv > 1)

    norm_u, norm_v = torch.where(long, uu, 1).sqrt(), torch.where(long, vv, 1).sqrt()
    first = u / norm_u.to(dtype)  # û where both are long, else u
    second = first * long + v / norm_v.to(dtype)  # w where both are long, else v

    k = torch.where(c > 0, c, 1).sqrt()
    w = torch.where(long, torch.linalg.vector_norm(second, dim=-1, keepdim=True, dtype=wide), 1)
    a, b, square, shift = _directional(torch.where(long, 2 * k * norm_u, 1), torch.where(long, 2 * k * norm_v, 1), w)
    scale = _length_ratio(square, shift) / (2 * k)
    p, q = smooth_coefficients(*(torch.where(long, 0, 4 * c * product) for product in (uu, uv, vv)))
    b = (b * scale).clamp_max(torch.finfo(dtype).max)  # reached only at w = 0, where b multiplies nothing
    return torch.where(long, a * scale, p).to(dtype) * first + torch.where(long, b, q).to(dtype) * second


def tangent_distances(x: Tensor, y: Tensor, c: Curvature) -> Tensor:
    """Return 2·|T(−x, y)| between every x [..., P, d] and every y [..., Q, d], as [..., P, Q] in double precision.

    With s = 2√c|x|, t = 2√c|y| and w = x̂ − ŷ, the distance is r/√c, where sinh²(r/2) = sinh²((s − t)/2) +
    sinh s·sinh t·|w|²/4. Only |w| takes a matrix product, and both terms are taken times e^(−s−t), against overflow.
    """
    x, y = x.to(widest(x)), y.to(widest(y))
    norm_x, norm_y = (dot(v, v).clamp_min(_SHORTEST**2).sqrt() for v in (x, y))
    w_squared = (2 - 2 * (x / norm_x) @ (y / norm_y).mT).clamp_min(0)
    if not isinstance(c, Tensor) and c < _FLAT_BELOW:
        return 2 * ((norm_x - norm_y.mT) ** 2 + norm_x * norm_y.mT * w_squared).clamp_min(_SHORTEST**2).sqrt()
    k = c**0.5
    s, t = 2 * k * norm_x, 2 * k * norm_y.mT
    radial = (-s).exp() - (-t).exp()
    damped_sinh = (radial**2 + torch.expm1(-2 * s) / 4 * torch.expm1(-2 * t) * w_squared).clamp_min(1e-300).sqrt() / 2
    growth = (s + t) / 2
    shift = (growth - 300).clamp_min(0)  # that far out, asinh is a logarithm
    distances: Tensor = ((damped_sinh * (growth - shift).exp()).asinh() + shift) * (2 / k)
    return distances


def smooth_coefficients(a: Tensor, p: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """(α, β) with T = αu + βv, from 4c times |u|², ⟨u,v⟩ and |v|²."""
    (g_a, f_a, s), (g_b, f_b, t) = _damped_sinh_cosh(a), _damped_sinh_cosh(b)
    along_u = f_a * g_b * p + g_a * ((-t).exp() + b * f_b)
    along_v = g_b * (-s).exp()
    square = along_u**2 * a + 2 * along_u * along_v * p + along_v**2 * b
    scale = _length_ratio(square, s + t)
    return along_u * scale, along_v * scale


def _damped_sinh_cosh(square: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """sinh(z)/z and (cosh z − 1)/z², both times e^(−shift), and that shift, given z²."""
    small = square < SERIES_BELOW
    z, near = square.clamp_min(SERIES_BELOW).sqrt(), square.clamp_max(SERIES_BELOW)
    g = torch.where(small, polynomial(near, (1, 1 / 6, 1 / 120, 1 / 5040)), -torch.expm1(-2 * z) / (2 * z))
    f = torch.where(small, polynomial(near, (1 / 2, 1 / 24, 1 / 720, 1 / 40320)), (torch.expm1(-z) / z) ** 2 / 2)
    return g, f, torch.where(small, 0, z)


def _directional(s: Tensor, t: Tensor, w: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """S = (sinh(s − t) + sinh²(s/2)·sinh t·|w|²) û + sinh t·w as its two coefficients, |S|² and the shift."""
    ceiling = math.log(torch.finfo(s.dtype).max) / 2 - 8
    log_w = w.detach().log()
    shift = torch.maximum((s - t).abs(), torch.maximum(s + t + 2 * log_w, t + log_w)).detach().clamp_min(0)
    sinh_t = -torch.expm1(-2 * t) / 2  # times e^(−t)
    b = sinh_t * (t - shift).clamp_max(ceiling).exp()
    bend = (torch.expm1(-s) / 2 * w * ((s + t - shift) / 2).clamp_max(ceiling).exp()) ** 2 * sinh_t
    gap = s - t
    far = ((gap - shift).exp() - (-gap - shift).exp()) / 2
    a = torch.where(gap.abs() < 1, gap.clamp(-1, 1).sinh() * (-shift).exp(), far) + bend
    return a, b, (a + b * w * w / 2) ** 2 + (b * w) ** 2 * (1 - w * w / 4), shift


def _length_ratio(square: Tensor, shift: Tensor) -> Tensor:
    """asinh(|S|)/|Ŝ| for Ŝ = S·e^(−shift), given |Ŝ|²."""
    moderate = shift < 20
    grown = torch.where(moderate, shift, 0).exp()
    norm = torch.where(moderate, 1, square).sqrt()
    large = (shift + (norm + (norm**2 + (-2 * shift).exp()).sqrt()).log()) / norm
    return torch.where(moderate, grown * asinh_ratio(square * grown**2), large)
