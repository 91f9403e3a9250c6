"""Operations on points of the ball |x| < 1/√c (III.1 to III.6 of the HyT paper).

Everything is written in terms of the gap γ(x) = 1 − c|x|² and of x + y, which removes the cancellation in the
printed formulas, and is evaluated in float64. Nothing is clipped: a result that would round onto the rim is rounded
inwards instead, so every point returned is a valid input. float32 cannot tell apart points whose tangent norm is
beyond about 8/√c; `tangent_add` has no such limit.
"""

import math

import torch
from torch import Tensor

from hyt_core.geometry._numerics import (
    Curvature,
    as_float,
    asinh_ratio,
    checked_curvature,
    dot,
    floating,
    tanh_ratio,
    widest,
)
from hyt_core.settings import InputError


def mobius_add(x: Tensor, y: Tensor, c: Curvature) -> Tensor:
    """The point x ⊕ y."""
    c = checked_curvature(c, x)
    dtype = torch.result_type(x, y)
    (x, gap_x), (y, gap_y) = _point(x, c, "x"), _point(y, c, "y")
    return _rounded_inside(_add(x, gap_x, y, gap_y, c), c, dtype)


def mobius_scalar_mul(r: float | Tensor, x: Tensor, c: Curvature) -> Tensor:
    """The point r ⊗ x. A tensor `r` has one number for each point, with or without a last axis of 1."""
    c = checked_curvature(c, x)
    if isinstance(r, Tensor) and 0 < r.dim() < x.dim():
        r = r.unsqueeze(-1)
    return _rounded_inside(_exp0(r * _log0(*_point(x, c, "x"), c), c), c, x.dtype)


def mobius_centroid(points: Tensor, c: Curvature) -> Tensor:
    """(1/m) ⊗ (x₁ ⊕ (x₂ ⊕ … x_m)) over the second-last axis. It depends on the order, so it is no Fréchet mean."""
    c = checked_curvature(c, points)
    if points.dim() < 2 or points.shape[-2] == 0:
        raise InputError(f"needs shape [..., m, d] with m at least 1, got {tuple(points.shape)}", "points")
    wide, gaps = _point(points, c, "points")
    total, gap = wide[..., -1, :], gaps[..., -1, :]
    for i in reversed(range(points.shape[-2] - 1)):
        x, gap_x = wide[..., i, :], gaps[..., i, :]
        # Carrying the sum's gap keeps its distance from the origin after the point itself has met the rim.
        total, gap = _add(x, gap_x, total, gap, c), gap_x * gap / (gap_x * gap + c * dot(x + total, x + total))
    return _rounded_inside(_exp0(_log0(total, gap, c) / points.shape[-2], c), c, points.dtype)


def expmap0(v: Tensor, c: Curvature) -> Tensor:
    """The point reached from the origin along the tangent vector v."""
    c = checked_curvature(c, v)
    return _rounded_inside(_exp0(v.to(widest(v)), c), c, v.dtype)


def logmap0(y: Tensor, c: Curvature) -> Tensor:
    """The tangent vector at the origin that leads to the point y."""
    c = checked_curvature(c, y)
    return _log0(*_point(y, c, "y"), c).to(floating(y.dtype))


def expmap(x: Tensor, v: Tensor, c: Curvature) -> Tensor:
    """The point reached from the point x along the tangent vector v."""
    c = checked_curvature(c, x)
    dtype = torch.result_type(x, v)
    x, gap_x = _point(x, c, "x")
    step = _exp0(v / gap_x, c)
    gap_step = (1 - c * dot(step, step)).clamp_min(torch.finfo(x.dtype).tiny)
    return _rounded_inside(_add(x, gap_x, step, gap_step, c), c, dtype)


def logmap(x: Tensor, y: Tensor, c: Curvature) -> Tensor:
    """The tangent vector at the point x that leads to the point y."""
    c = checked_curvature(c, x)
    dtype = floating(torch.result_type(x, y))
    (x, gap_x), (y, gap_y) = _point(x, c, "x"), _point(y, c, "y")
    gaps = gap_x * gap_y
    gap_between = gaps / (gaps + c * dot(y - x, y - x))
    return (gap_x * _log0(_add(-x, gap_x, y, gap_y, c), gap_between, c)).to(dtype)


def distance(x: Tensor, y: Tensor, c: Curvature) -> Tensor:
    """Geodesic distance between points, without the last axis. At c = 0 it is 2|x − y|."""
    c = checked_curvature(c, x)
    dtype = floating(torch.result_type(x, y))
    (x, gap_x), (y, gap_y) = _point(x, c, "x"), _point(y, c, "y")
    stretched = torch.linalg.vector_norm(x - y, dim=-1, keepdim=True) / (gap_x * gap_y).sqrt()
    length: Tensor = 2 * stretched * asinh_ratio(c * stretched**2)
    return length.squeeze(-1).to(dtype)


def _point(x: Tensor, c: Curvature, name: str) -> tuple[Tensor, Tensor]:
    """Return x in working precision, and its gap. Raises `InputError` for a point outside the ball."""
    x = x.to(widest(x))
    gap = 1 - c * dot(x, x)
    if (gap <= 0).any():
        norm = dot(x, x).nan_to_num(0).max().sqrt().item()
        raise InputError(
            f"a point of norm {norm:.9g} is outside the ball of curvature −{as_float(c):g}, which is |x| < 1/√c = "
            f"{1 / math.sqrt(as_float(c)):.9g}. If it is a tangent vector, map it with expmap0 first",
            name,
        )
    return x, gap


def _add(x: Tensor, gap_x: Tensor, y: Tensor, gap_y: Tensor, c: Curvature) -> Tensor:
    total = x + y
    reach = c * dot(total, total)
    return (gap_x * total + reach * x) / (gap_x * gap_y + reach)


def _exp0(v: Tensor, c: Curvature) -> Tensor:
    return v * tanh_ratio(c * dot(v, v))


def _log0(y: Tensor, gap: Tensor, c: Curvature) -> Tensor:
    return y * asinh_ratio(c * dot(y, y) / gap) / gap.sqrt()  # atanh(z) = asinh(z/√(1 − z²))


def _rounded_inside(x: Tensor, c: Curvature, dtype: torch.dtype) -> Tensor:
    dtype = floating(dtype)
    last_radius = 1 - max(torch.finfo(dtype).eps, 16 * torch.finfo(x.dtype).eps)
    radius = (c * dot(x, x)).detach().sqrt()
    return (x * (last_radius / radius).clamp_max(1)).to(dtype)
