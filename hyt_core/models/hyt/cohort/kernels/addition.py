"""T(u, v) = log₀(exp₀u ⊕ exp₀v) on rows, forward and backward.

With k = 2√c, s = k|u|, t = k|v|, w = û + v̂ and q = |w|², T has the length r/k and the direction of S, where

    sinh²(r/2) = sinh²((s − t)/2) + sinh s·sinh t·q/4,    S = (sinh(s − t) + sinh²(s/2)·sinh t·q) û + sinh t·w.

No term cancels for long, opposed vectors, so float32 is enough. Every hyperbolic function is taken times e^(−m), with
m close to r, so nothing overflows. Forward is three kernels, so that the long scalar part runs once a row, and not
once in every thread that shares the row.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

# The planes of `saved`, each with one number a row.
_INVERSE_U, _INVERSE_V, _LENGTH_U, _LENGTH_V, _Q, _OF_U, _OF_W = map(tl.constexpr, range(7))
_ACROSS, _ALONG, _N_U, _N_W, _COSH_R, _TURN_U, _TILT_U, _TURN_V, _TILT_V, _BY_T_U, _BY_T_W = map(
    tl.constexpr, range(7, 18)
)
_PLANES = 18
_SCALAR_ROWS = 128


class Addition(torch.autograd.Function):
    """u is [members, N, d]; v is the same or [members, 1, d]; `log_c` [members] is −inf where c is 0."""

    @staticmethod
    def forward(context: Any, u: Tensor, v: Tensor, log_c: Tensor) -> Tensor:
        u, v, (members, slots, dim) = u.contiguous(), v.contiguous(), u.shape
        rows, tile = members * slots, _tile(dim)
        saved, out, grid = u.new_empty(_PLANES, rows), torch.empty_like(u), (triton.cdiv(rows, tile["ROWS"]),)
        _measure[grid](u, v, saved, rows, slots // v.shape[1], **tile)
        _coefficients[(triton.cdiv(rows, _SCALAR_ROWS),)](saved, log_c.contiguous(), rows, slots, ROWS=_SCALAR_ROWS)
        _combine[grid](u, v, saved, out, rows, slots // v.shape[1], **tile)
        context.save_for_backward(u, v, saved)
        return out

    @staticmethod
    def backward(context: Any, *d_out: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        u, v, saved = context.saved_tensors
        (members, slots, dim), rows = u.shape, saved.shape[1]
        d_u, d_v, d_log_c, tile = torch.empty_like(u), torch.empty_like(u), u.new_empty(members, slots), _tile(dim)
        gradients = d_out[0].contiguous(), d_u, d_v, d_log_c
        _backward[(triton.cdiv(rows, tile["ROWS"]),)](u, v, saved, *gradients, rows, slots // v.shape[1], **tile)
        return d_u, d_v.sum_to_size(v.shape), d_log_c.sum(1) if context.needs_input_grad[2] else None


def _tile(dim: int) -> dict[str, Any]:
    """Without fused multiply-add, every kernel rounds w alike, and exact opposites give exactly 0."""
    width = triton.next_power_of_2(dim)
    return {"DIM": dim, "WIDTH": width, "ROWS": min(max(1024 // width, 1), 128), "enable_fp_fusion": False}


@triton.jit
def _load_rows(x: tl.tensor, row: tl.tensor, real: tl.tensor, DIM: tl.constexpr, WIDTH: tl.constexpr) -> tl.tensor:
    column = tl.arange(0, WIDTH)[None, :]
    return tl.load(x + row[:, None] * DIM + column, real[:, None] & (column < DIM), 0.0)


@triton.jit
def _store_rows(
    x: tl.tensor, row: tl.tensor, real: tl.tensor, value: tl.tensor, DIM: tl.constexpr, WIDTH: tl.constexpr
) -> None:
    column = tl.arange(0, WIDTH)[None, :]
    tl.store(x + row[:, None] * DIM + column, value, real[:, None] & (column < DIM))


@triton.jit
def _unit(x: tl.tensor, inverse: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    """A zero vector has `inverse` 0, and gets the first axis: the formulas hold for any direction there."""
    first_axis = tl.where(tl.arange(0, WIDTH) == 0, 1.0, 0.0)[None, :]
    return tl.where(inverse[:, None] == 0, first_axis, x * inverse[:, None])


@triton.jit(do_not_specialize=["rows", "repeats"])
def _measure(
    u: tl.tensor,
    v: tl.tensor,
    saved: tl.tensor,
    rows: int,
    repeats: int,
    DIM: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    real, at = row < rows, saved + row
    x, y = _load_rows(u, row, real, DIM, WIDTH), _load_rows(v, row // repeats, real, DIM, WIDTH)
    length_u, length_v = tl.sqrt(tl.sum(x * x, 1)), tl.sqrt(tl.sum(y * y, 1))
    inverse_u = tl.where(length_u < 1e-15, 0.0, 1 / tl.where(length_u < 1e-15, 1.0, length_u))
    inverse_v = tl.where(length_v < 1e-15, 0.0, 1 / tl.where(length_v < 1e-15, 1.0, length_v))
    w = _unit(x, inverse_u, WIDTH) + _unit(y, inverse_v, WIDTH)
    tl.store(at + _INVERSE_U * rows, inverse_u, real)
    tl.store(at + _INVERSE_V * rows, inverse_v, real)
    tl.store(at + _LENGTH_U * rows, length_u, real)
    tl.store(at + _LENGTH_V * rows, length_v, real)
    tl.store(at + _Q * rows, tl.sum(w * w, 1), real)


@triton.jit
def _fading(z: tl.tensor) -> tl.tensor:
    """(1 − e^(−z))/z for z ≥ 0."""
    near, far = tl.minimum(z, 0.5), tl.maximum(z, 0.5)
    series = 1 - near / 2 * (
        1 - near / 3 * (1 - near / 4 * (1 - near / 5 * (1 - near / 6 * (1 - near / 7 * (1 - near / 8)))))
    )
    return tl.where(z < 0.5, series, (1 - tl.exp(-far)) / far)


@triton.jit(do_not_specialize=["rows", "slots"], do_not_specialize_on_alignment=["log_c"])
def _coefficients(saved: tl.tensor, log_c: tl.tensor, rows: int, slots: int, ROWS: tl.constexpr) -> None:
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    real, at = row < rows, saved + row
    log_curvature = tl.load(log_c + row // slots, real, 0.0)
    k = 2 * tl.exp(tl.where(log_curvature < -40, -40.0, log_curvature) / 2)  # e^(−40) is flat in float32
    length_u, length_v = tl.load(at + _LENGTH_U * rows, real, 0.0), tl.load(at + _LENGTH_V * rows, real, 0.0)
    s, t, gap, q = k * length_u, k * length_v, k * (length_u - length_v), tl.load(at + _Q * rows, real, 0.0)

    # The shift m, and exponentials times e^(−m). Only exact opposites reach the caps, and there w is 0.
    bent = tl.where(q > 0, s + t + tl.log(tl.where(q > 0, q, 1.0) / 4), 0.0)
    m = tl.maximum(tl.abs(gap), bent)
    one, of_gap, of_t = tl.exp(-m), tl.exp(tl.abs(gap) - m), tl.exp(tl.minimum(t - m, 60.0))
    of_sum, of_sum_q = tl.exp(tl.minimum(s + t - m, 60.0)), tl.where(q > 0, 4 * tl.exp(bent - m), 0.0)

    # Each of these lacks its growing exponential: sinh s is e^s·sinh_s, and sinh²(s/2) is e^s·rise_s²/4.
    fade_s, fade_t = _fading(s), _fading(2 * t)
    rise_s, rise_gap, sinh_t = s * fade_s, tl.abs(gap) * _fading(tl.abs(gap)), t * fade_t
    sinh_s, bend = rise_s * (1 - rise_s / 2), rise_s * rise_s * of_sum_q / 4
    sinh_gap = tl.where(gap < 0, -of_gap, of_gap) * rise_gap * (1 - rise_gap / 2)
    cosh_gap = of_gap * (1 - rise_gap * (1 - rise_gap / 2))

    half = (of_gap * rise_gap * rise_gap + sinh_s * sinh_t * of_sum_q) / 4  # sinh²(r/2)
    cosh_r, sinh_r, small = one + 2 * half, 2 * tl.sqrt(half * (half + one)), half < 0.05 * one
    divisor = tl.where(small, one, sinh_r)
    x = half / divisor
    series = 1 - x * (2 / 3 - x * (8 / 15 - x * (16 / 35 - x * (128 / 315 - x * (256 / 693)))))
    across = tl.where(small, series, m + tl.log(cosh_r + sinh_r)) / divisor  # r/sinh r
    of_u, of_w = sinh_gap + bend * sinh_t, tl.where(q > 0, sinh_t * of_t, 0.0)  # S
    tl.store(at + _OF_U * rows, of_u * across / k, real)
    tl.store(at + _OF_W * rows, of_w * across / k, real)

    # For the backward pass: how T stretches across S and along it, S's direction, and S's derivatives.
    tl.store(at + _ACROSS * rows, across, real)
    tl.store(at + _ALONG * rows, 1 / cosh_r - across, real)
    tl.store(at + _N_U * rows, of_u / tl.maximum(sinh_r, 1e-18), real)
    tl.store(at + _N_W * rows, of_w / tl.maximum(sinh_r, 1e-18), real)
    tl.store(at + _COSH_R * rows, cosh_r, real)
    tl.store(at + _TURN_U * rows, fade_s * ((of_t + tl.exp(gap - m)) / 2 + rise_s * sinh_t * of_sum_q / 4), real)
    tl.store(at + _TILT_U * rows, fade_s * rise_s * sinh_t * of_sum / 2, real)
    tl.store(at + _TURN_V * rows, fade_t * of_t, real)
    tl.store(at + _TILT_V * rows, fade_t * rise_s * rise_s * of_sum / 2, real)
    tl.store(at + _BY_T_U * rows, bend * (1 - sinh_t) - cosh_gap, real)
    tl.store(at + _BY_T_W * rows, (1 - sinh_t) * of_t, real)


@triton.jit(do_not_specialize=["rows", "repeats"])
def _combine(
    u: tl.tensor,
    v: tl.tensor,
    saved: tl.tensor,
    out: tl.tensor,
    rows: int,
    repeats: int,
    DIM: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    real, at = row < rows, saved + row
    unit_u = _unit(_load_rows(u, row, real, DIM, WIDTH), tl.load(at + _INVERSE_U * rows, real, 0.0), WIDTH)
    unit_v = _unit(_load_rows(v, row // repeats, real, DIM, WIDTH), tl.load(at + _INVERSE_V * rows, real, 0.0), WIDTH)
    of_u, of_w = tl.load(at + _OF_U * rows, real, 0.0), tl.load(at + _OF_W * rows, real, 0.0)
    _store_rows(out, row, real, of_u[:, None] * unit_u + of_w[:, None] * (unit_u + unit_v), DIM, WIDTH)


@triton.jit(do_not_specialize=["rows", "repeats"])
def _backward(
    u: tl.tensor,
    v: tl.tensor,
    saved: tl.tensor,
    d_out: tl.tensor,
    d_u: tl.tensor,
    d_v: tl.tensor,
    d_log_c: tl.tensor,
    rows: int,
    repeats: int,
    DIM: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    real, at = row < rows, saved + row
    unit_u = _unit(_load_rows(u, row, real, DIM, WIDTH), tl.load(at + _INVERSE_U * rows, real, 0.0), WIDTH)
    unit_v = _unit(_load_rows(v, row // repeats, real, DIM, WIDTH), tl.load(at + _INVERSE_V * rows, real, 0.0), WIDTH)
    w, g, half_q = unit_u + unit_v, _load_rows(d_out, row, real, DIM, WIDTH), tl.load(at + _Q * rows, real, 0.0) / 2
    g_u, g_w = tl.sum(g * unit_u, 1), tl.sum(g * w, 1)

    # The gradient of S, and its products with û and w.
    across, n_u, n_w = (
        tl.load(at + _ACROSS * rows, real, 0.0),
        tl.load(at + _N_U * rows, real, 0.0),
        tl.load(at + _N_W * rows, real, 0.0),
    )
    along = tl.load(at + _ALONG * rows, real, 0.0) * (n_u * g_u + n_w * g_w)
    d_s = across[:, None] * g + (along * n_u)[:, None] * unit_u + (along * n_w)[:, None] * w
    on_u, on_w = across * g_u + along * (n_u + n_w * half_q), across * g_w + along * (n_u + 2 * n_w) * half_q

    # Each vector's gradient has a part for its length, and two for its direction: it turns S, and it tilts the other.
    by_s = tl.load(at + _COSH_R * rows, real, 0.0) * on_u
    turn, tilt = tl.load(at + _TURN_U * rows, real, 0.0), tl.load(at + _TILT_U * rows, real, 0.0) * on_u
    radial = by_s - turn * on_u - tilt * half_q
    _store_rows(d_u, row, real, turn[:, None] * d_s + tilt[:, None] * w + radial[:, None] * unit_u, DIM, WIDTH)
    by_t = tl.load(at + _BY_T_U * rows, real, 0.0) * on_u + tl.load(at + _BY_T_W * rows, real, 0.0) * on_w
    turn, tilt = tl.load(at + _TURN_V * rows, real, 0.0), tl.load(at + _TILT_V * rows, real, 0.0) * on_u
    radial = by_t - turn * (on_w - on_u) - tilt * half_q
    _store_rows(d_v, row, real, turn[:, None] * d_s + tilt[:, None] * w + radial[:, None] * unit_v, DIM, WIDTH)

    # Scaling c by a² is scaling u and v by a, and T by 1/a.
    by_scale = by_s * tl.load(at + _LENGTH_U * rows, real, 0.0) + by_t * tl.load(at + _LENGTH_V * rows, real, 0.0)
    on_out = g_u * tl.load(at + _OF_U * rows, real, 0.0) + g_w * tl.load(at + _OF_W * rows, real, 0.0)
    tl.store(d_log_c + row, (by_scale - on_out) / 2, real)
