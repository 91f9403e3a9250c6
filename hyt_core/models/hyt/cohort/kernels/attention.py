"""Softmax attention within each sequence of packed tokens, forward and backward, with no atomics.

A program takes a tile of tokens and one head, and walks over the tokens of the sequences that its tile touches.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


class Attention(torch.autograd.Function):
    """qkv is [members, N, 3·heads·size]. `first` and `stop` [members, N] bound each token's sequence."""

    @staticmethod
    def forward(context: Any, qkv: Tensor, first: Tensor, stop: Tensor, heads: int, causal: bool) -> Tensor:
        qkv, first, stop, (members, slots, width) = qkv.contiguous(), first.contiguous(), stop.contiguous(), qkv.shape
        size = width // (3 * heads)
        padded = max(triton.next_power_of_2(size), 16)  # the least that tl.dot takes
        tile, warps = 16, min(padded // 4, 8)  # more threads for wider heads, or their registers would spill
        context.options = {
            "HEADS": heads,
            "SIZE": size,
            "WIDTH": padded,
            "TILE": tile,
            "CAUSAL": causal,
            "num_warps": warps,
        }
        context.grid = triton.cdiv(slots, tile), heads, members
        out, log_mass = qkv.new_empty(members, slots, heads * size), qkv.new_empty(members, heads, slots)
        _forward[context.grid](qkv, first, stop, out, log_mass, slots, **context.options)
        context.save_for_backward(qkv, first, stop, out, log_mass)
        return out

    @staticmethod
    def backward(context: Any, *d_out: Tensor) -> tuple[Tensor, None, None, None, None]:
        qkv, first, stop, out, log_mass = context.saved_tensors
        d_qkv, expected, slots = torch.empty_like(qkv), torch.empty_like(log_mass), qkv.shape[1]
        shared = qkv, first, stop, log_mass, d_out[0].contiguous(), expected, d_qkv, slots
        _backward_queries[context.grid](out, *shared, **context.options)
        _backward_keys[context.grid](*shared, **context.options)
        return d_qkv, None, None, None, None


@triton.jit
def _place(
    token: tl.tensor,
    part: int,
    slots: int,
    PARTS: tl.constexpr,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    WIDTH: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """Return the offsets of this head's vectors [tokens, WIDTH] in [members, slots, PARTS, HEADS, SIZE], and a mask."""
    column = tl.arange(0, WIDTH)[None, :]
    vector = ((tl.program_id(2) * slots + token[:, None]) * PARTS + part) * HEADS + tl.program_id(1)
    return vector * SIZE + column, (token[:, None] < slots) & (column < SIZE)


@triton.jit
def _load(
    x: tl.tensor,
    token: tl.tensor,
    part: int,
    slots: int,
    PARTS: tl.constexpr,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    WIDTH: tl.constexpr,
) -> tl.tensor:
    offsets, mask = _place(token, part, slots, PARTS, HEADS, SIZE, WIDTH)
    return tl.load(x + offsets, mask, 0.0)


@triton.jit
def _own_tile(
    first: tl.tensor, stop: tl.tensor, slots: int, TILE: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Return this program's tokens, and their sequences' bounds. A token past the end has an empty sequence."""
    token = tl.program_id(0) * TILE + tl.arange(0, TILE)
    at, real = tl.program_id(2) * slots + token, token < slots
    return (
        token,
        tl.where(real, tl.load(first + at, real).to(tl.int32), slots),
        tl.load(stop + at, real, 0).to(tl.int32),
    )


@triton.jit
def _per_head(token: tl.tensor, slots: int, HEADS: tl.constexpr) -> tl.tensor:
    return (tl.program_id(2) * HEADS + tl.program_id(1)) * slots + token


@triton.jit
def _dot(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.dot(a, b, input_precision="ieee")


@triton.jit(do_not_specialize=["slots"])
def _forward(
    qkv: tl.tensor,
    first: tl.tensor,
    stop: tl.tensor,
    out: tl.tensor,
    log_mass: tl.tensor,
    slots: int,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    WIDTH: tl.constexpr,
    TILE: tl.constexpr,
    CAUSAL: tl.constexpr,
) -> None:
    query, low, high = _own_tile(first, stop, slots, TILE)
    if CAUSAL:
        high = tl.minimum(high, query + 1)
    q = _load(qkv, query, 0, slots, 3, HEADS, SIZE, WIDTH)
    top, mass, total = (
        tl.full([TILE], -1e30, tl.float32),
        tl.zeros([TILE], tl.float32),
        tl.zeros([TILE, WIDTH], tl.float32),
    )
    start, end = tl.min(low), tl.max(high)
    while start < end:
        key = start + tl.arange(0, TILE)
        visible = (key[None, :] >= low[:, None]) & (key[None, :] < high[:, None])
        scores = tl.where(visible, _dot(q, tl.trans(_load(qkv, key, 1, slots, 3, HEADS, SIZE, WIDTH))), -1e30)
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, kept = tl.where(visible, tl.exp(scores - new_top[:, None]), 0.0), tl.exp(top - new_top)
        total = total * kept[:, None] + _dot(weights, _load(qkv, key, 2, slots, 3, HEADS, SIZE, WIDTH))
        top, mass, start = new_top, mass * kept + tl.sum(weights, 1), start + TILE
    mass = tl.where(query < slots, mass, 1.0)
    offsets, mask = _place(query, 0, slots, 1, HEADS, SIZE, WIDTH)
    tl.store(out + offsets, total / mass[:, None], mask)
    tl.store(log_mass + _per_head(query, slots, HEADS), top + tl.log(mass), query < slots)


@triton.jit(do_not_specialize=["slots"])
def _backward_queries(
    out: tl.tensor,
    qkv: tl.tensor,
    first: tl.tensor,
    stop: tl.tensor,
    log_mass: tl.tensor,
    d_out: tl.tensor,
    expected: tl.tensor,
    d_qkv: tl.tensor,
    slots: int,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    WIDTH: tl.constexpr,
    TILE: tl.constexpr,
    CAUSAL: tl.constexpr,
) -> None:
    """Also stores `expected`, each query's mean gradient of a weight, for `_backward_keys`."""
    query, low, high = _own_tile(first, stop, slots, TILE)
    if CAUSAL:
        high = tl.minimum(high, query + 1)
    q, g = _load(qkv, query, 0, slots, 3, HEADS, SIZE, WIDTH), _load(d_out, query, 0, slots, 1, HEADS, SIZE, WIDTH)
    mean = tl.sum(g * _load(out, query, 0, slots, 1, HEADS, SIZE, WIDTH), 1)
    tl.store(expected + _per_head(query, slots, HEADS), mean, query < slots)
    normaliser = tl.load(log_mass + _per_head(query, slots, HEADS), query < slots, 0.0)
    d_q, start, end = tl.zeros([TILE, WIDTH], tl.float32), tl.min(low), tl.max(high)
    while start < end:
        key = start + tl.arange(0, TILE)
        visible = (key[None, :] >= low[:, None]) & (key[None, :] < high[:, None])
        k, v = _load(qkv, key, 1, slots, 3, HEADS, SIZE, WIDTH), _load(qkv, key, 2, slots, 3, HEADS, SIZE, WIDTH)
        weights = tl.exp(tl.where(visible, _dot(q, tl.trans(k)) - normaliser[:, None], -1e30))
        d_q += _dot(weights * (_dot(g, tl.trans(v)) - mean[:, None]), k)
        start += TILE
    offsets, mask = _place(query, 0, slots, 3, HEADS, SIZE, WIDTH)
    tl.store(d_qkv + offsets, d_q, mask)


@triton.jit(do_not_specialize=["slots"])
def _backward_keys(
    qkv: tl.tensor,
    first: tl.tensor,
    stop: tl.tensor,
    log_mass: tl.tensor,
    d_out: tl.tensor,
    expected: tl.tensor,
    d_qkv: tl.tensor,
    slots: int,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    WIDTH: tl.constexpr,
    TILE: tl.constexpr,
    CAUSAL: tl.constexpr,
) -> None:
    key, low, high = _own_tile(first, stop, slots, TILE)
    if CAUSAL:
        low = tl.maximum(low, key)
    k, v = _load(qkv, key, 1, slots, 3, HEADS, SIZE, WIDTH), _load(qkv, key, 2, slots, 3, HEADS, SIZE, WIDTH)
    d_k, d_v = tl.zeros([TILE, WIDTH], tl.float32), tl.zeros([TILE, WIDTH], tl.float32)
    start, end = tl.min(low), tl.max(high)
    while start < end:
        query = start + tl.arange(0, TILE)
        visible, at = (
            (query[None, :] >= low[:, None]) & (query[None, :] < high[:, None]),
            _per_head(query, slots, HEADS),
        )
        q, g = _load(qkv, query, 0, slots, 3, HEADS, SIZE, WIDTH), _load(d_out, query, 0, slots, 1, HEADS, SIZE, WIDTH)
        normaliser, mean = tl.load(log_mass + at, query < slots, 0.0), tl.load(expected + at, query < slots, 0.0)
        weights = tl.exp(tl.where(visible, _dot(k, tl.trans(q)) - normaliser[None, :], -1e30))  # [keys, queries]
        d_v += _dot(weights, g)
        d_k += _dot(weights * (_dot(v, tl.trans(g)) - mean[None, :]), q)
        start += TILE
    offsets, mask = _place(key, 1, slots, 3, HEADS, SIZE, WIDTH)
    tl.store(d_qkv + offsets, d_k, mask)
    tl.store(d_qkv + offsets + HEADS * SIZE, d_v, mask)
