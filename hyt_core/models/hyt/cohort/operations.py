"""The four operations that a cohort spends its time in, in plain torch and as Triton kernels."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hyt_core.geometry.tangent import tangent_add_each
from hyt_core.models.hyt.cohort.tables import Table
from hyt_core.training.numerics import BETAS


@dataclass(frozen=True)
class Operations:
    add: Callable[[Tensor, Tensor, Tensor], Tensor]
    attend: Callable[[Tensor, Tensor, Tensor, int, bool], Tensor]
    sum_runs: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
    advance: Callable[[Table, Tensor, Tensor | None], None]
    can_be_graphed: bool  # whether they run without waiting for the device


def in_triton() -> Operations:
    from hyt_core.models.hyt.cohort.kernels import addition, attention, rows

    return Operations(addition.Addition.apply, attention.Attention.apply, rows.sum_runs, rows.advance, True)


def add(u: Tensor, v: Tensor, log_c: Tensor) -> Tensor:
    """Return T(u, v) for u [members, N, d] and v [members, N or 1, d], at each member's curvature."""
    return tangent_add_each(u, v.expand_as(u), log_c.double().exp()[:, None, None])


def attend(qkv: Tensor, first: Tensor, stop: Tensor, heads: int, causal: bool) -> Tensor:
    """Attend within each sequence of qkv [members, N, 3·heads·size]. `first` and `stop` bound each token's."""
    lengths = stop - first
    position = torch.arange(qkv.shape[1], device=qkv.device) - first
    out, together = qkv.chunk(3, dim=-1)[2].clone(), lengths > 1  # a lone token's output is its value
    if not together.any():
        return out
    sizes = lengths[together & (position == 0)]
    real = torch.arange(int(sizes.max()), device=qkv.device) < sizes[:, None]  # [sequences, longest]
    padded = qkv.new_zeros(*real.shape, qkv.shape[-1]).index_put((real,), qkv[together])
    q, k, v = padded.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    keys = None if causal else real[:, None, None, :]
    attended = nn.functional.scaled_dot_product_attention(q, k, v, keys, is_causal=causal, scale=1.0)
    return out.index_put((together,), attended.transpose(1, 2).flatten(2)[real])


def sum_runs(x: Tensor, order: Tensor, starts: Tensor, lengths: Tensor) -> Tensor:
    """Return [members, runs, d]: for each run, the sum of the rows x[order[start : start + length]]."""
    totals = nn.functional.pad(x.take_along_dim(order[..., None], 1).double().cumsum(1), (0, 0, 1, 0))
    before, after = (totals.take_along_dim(place[..., None], 1) for place in (starts, starts + lengths))
    return (after - before).to(x.dtype)


def advance(table: Table, rows: Tensor, gradient: Tensor | None) -> None:
    """Bring `rows` [members, n] up to date, and given their gradient, take a step. Entries of −1 are passed over.

    This one steps every row, so none ever lags.
    """
    if gradient is None:
        return
    whole = table.coupled_decay[:, None, None] * table.weights
    (member, slot) = (rows >= 0).nonzero(as_tuple=True)
    whole[member, rows[member, slot]] += gradient[member, slot]
    rate, epsilon, shrink = table.schedule[:, int(table.step), :, None, None].unbind(1)
    table.means.mul_(BETAS[0]).add_(whole)
    table.squares.mul_(BETAS[1]).addcmul_(whole, whole)
    table.weights.mul_(shrink).sub_(rate * table.means / (table.squares.sqrt() + epsilon))


IN_TORCH = Operations(add, attend, sum_runs, advance, can_be_graphed=False)
