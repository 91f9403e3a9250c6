"""Kernels with one program a row: sums of runs of rows in a fixed order, and Adam over the rows in use."""

import triton
import triton.language as tl
from torch import Tensor

from hyt_core.models.hyt.cohort.tables import Table
from hyt_core.training.numerics import BETAS

_BETA1, _BETA2 = map(tl.constexpr, BETAS)
_ROWS_AT_ONCE = tl.constexpr(8)


def sum_runs(x: Tensor, order: Tensor, starts: Tensor, lengths: Tensor) -> Tensor:
    members, slots, dim = x.shape
    sums, width = x.new_empty(members, starts.shape[1], dim), _width(dim)
    indices = (index.contiguous() for index in (order, starts, lengths))
    grid = starts.shape[1], members, triton.cdiv(dim, width)
    _sum_runs[grid](x.contiguous(), *indices, sums, slots, DIM=dim, WIDTH=width, num_warps=1)
    return sums


def advance(table: Table, rows: Tensor, gradient: Tensor | None) -> None:
    (members, size, dim), rows = table.weights.shape, rows.contiguous()
    state = table.weights, table.means, table.squares, table.done, table.schedule, table.coupled_decay, table.step
    given = table.weights if gradient is None else gradient.contiguous()
    options = {"DIM": dim, "WIDTH": _width(dim), "STEP": gradient is not None, "num_warps": 1}
    _advance[rows.shape[1], members](*state, rows, given, size, table.schedule.shape[1], **options)


def _width(dim: int) -> int:
    return min(int(triton.next_power_of_2(dim)), 128)


@triton.jit(do_not_specialize=["slots"])
def _sum_runs(
    x: tl.tensor,
    order: tl.tensor,
    starts: tl.tensor,
    lengths: tl.tensor,
    sums: tl.tensor,
    slots: int,
    DIM: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    run, base = tl.program_id(1) * tl.num_programs(0) + tl.program_id(0), tl.program_id(1) * slots
    column = tl.program_id(2) * WIDTH + tl.arange(0, WIDTH)
    start, total = tl.load(starts + run), tl.zeros([_ROWS_AT_ONCE, WIDTH], tl.float32)
    end = start + tl.load(lengths + run)
    while start < end:
        place = start + tl.arange(0, _ROWS_AT_ONCE)
        row = base + tl.load(order + base + place, place < end, 0)
        total += tl.load(
            x + row[:, None] * DIM + column[None, :], (place < end)[:, None] & (column < DIM)[None, :], 0.0
        )
        start += _ROWS_AT_ONCE
    tl.store(sums + run * DIM + column, tl.sum(total, 0), column < DIM)


@triton.jit
def _adam(
    weight: tl.tensor, mean: tl.tensor, square: tl.tensor, gradient: tl.tensor, constants: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    rate, epsilon, shrink = tl.load(constants), tl.load(constants + 1), tl.load(constants + 2)
    mean, square = mean * _BETA1 + gradient, square * _BETA2 + gradient * gradient
    return shrink * weight - rate * mean / (tl.sqrt(square) + epsilon), mean, square


@triton.jit(  # a member's slice of these starts anywhere, and each alignment would be compiled apart
    do_not_specialize=["size", "steps"], do_not_specialize_on_alignment=["done", "schedule", "coupled_decay", "rows"]
)
def _advance(
    weights: tl.tensor,
    means: tl.tensor,
    squares: tl.tensor,
    done: tl.tensor,
    schedule: tl.tensor,
    coupled_decay: tl.tensor,
    step: tl.tensor,
    rows: tl.tensor,
    gradients: tl.tensor,
    size: int,
    steps: int,
    DIM: tl.constexpr,
    WIDTH: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """Replay a row's idle steps in registers, and with STEP take the current one too."""
    member = tl.program_id(1)
    slot = member * tl.num_programs(0) + tl.program_id(0)
    row = tl.load(rows + slot)
    if row >= 0:
        row += member * size
        first, now, decay = tl.load(done + row), tl.load(step), tl.load(coupled_decay + member)
        constants = schedule + member.to(tl.int64) * steps * 3
        for start in range(0, DIM, WIDTH):
            column = start + tl.arange(0, WIDTH)
            at, real = row * DIM + column, column < DIM
            weight, mean, square = (
                tl.load(weights + at, real, 0.0),
                tl.load(means + at, real, 0.0),
                tl.load(squares + at, real, 0.0),
            )
            idle = first
            while idle < now:
                weight, mean, square = _adam(weight, mean, square, decay * weight, constants + 3 * idle)
                idle += 1
            if STEP:
                gradient = tl.load(gradients + slot * DIM + column, real, 0.0) + decay * weight
                weight, mean, square = _adam(weight, mean, square, gradient, constants + 3 * now)
            tl.debug_barrier()  # in a narrow row, several threads read what one of them writes
            tl.store(weights + at, weight, real)
            tl.store(means + at, mean, real)
            tl.store(squares + at, square, real)
        tl.store(done + row, now + 1 if STEP else now)
