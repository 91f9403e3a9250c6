"""The second feed-forward block: from a cell's code to its label, which is stored in the digits of a few weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from hyt_core.models.kst.layers import Block, Form, by_column, total
from hyt_core.models.kst.sizes import Sizes, odd_primes

_HALF = Fraction(1, 2)


@dataclass(frozen=True, kw_only=True)
class Labels:
    """Row r of the output at index i is about low + span·2^(−H)·levels[r, i − 1]."""

    levels: NDArray[np.int64]  # [d, M], 0 at indices that no cell has
    used: list[int]  # the indices that cells have, from 1
    low: float
    span: float


def quantise(values: NDArray[np.float64], bits: int) -> tuple[NDArray[np.int64], float, float]:
    """Levels from 0 to 2^bits − 1, the least value, and the range."""
    low, span = float(values.min()), float(np.ptp(values))
    return np.minimum(np.floor((values - low) / (span or 1) * 2**bits), 2**bits - 1).astype(np.int64), low, span


def decoder(sizes: Sizes, labels: Labels) -> Block:
    block, bits = Block(2), sizes.label_bits
    index = block.inputs[1] + by_column(1 + s * sizes.indices // sizes.n for s in range(sizes.n))
    if sizes.uniform:  # attention's 1/n is inexact in floats
        ((index,),) = block.add(("floor", [index + _HALF]))
    if sizes.variant[-1] in "12":
        strings = [(row >> h & 1).tolist() for row in labels.levels for h in range(bits)]
        read = {"1.1": _by_narrowing, "1.2": _by_shifting}.get(sizes.variant, _by_phase)(block, index, strings, sizes)
        levels = [total(read[r * bits + h] * 2**h for h in range(bits)) for r in range(sizes.d)]
        shares = [(level + _HALF) * Fraction(1, 2**bits) for level in levels]
    else:
        shares = _periodic(
            block, (_digits if sizes.variant[-1] == "3" else _remainders)(block, index, labels, sizes), sizes
        )
    block.add(("identity", [share * Fraction(labels.span) + Fraction(labels.low) for share in shares]))
    return block


def _by_narrowing(block: Block, index: Form, strings: list[list[int]], sizes: Sizes) -> list[Form]:
    """1.1: each round cuts a string into N pieces and keeps the one that holds bit k."""
    count, k = sizes.branches, index - 1
    kept: list[Form] = []
    for size in (count**power for power in reversed(range(sizes.rounds))):
        scale = Fraction(1, 2 ** (count * size).bit_length())
        tests = [(k - c * size) * scale + 1 for c in range(1, count)]  # their floors say whether k ≥ c·size
        shifted = [[string * Fraction(1, 2 ** (c * size)) for c in range(count)] for string in kept]
        reached, (k,), *tails = block.add(("floor", tests), ("relu", [k]), *(("floor", forms) for forms in shifted))
        if kept:
            pieces = [
                [tail - rest * 2**size for tail, rest in zip(row, [*row[1:], Form()], strict=True)] for row in tails
            ]
        else:  # the whole string would be too long a weight, so its pieces are biases
            pieces = [[Form({}, _packed(s[c * size : (c + 1) * size][::-1], 1)) for c in range(count)] for s in strings]
        steps = [Form({}, 1), *reached, Form()]
        gates = [(steps[c] - steps[c + 1] - 1) * 2**size for c in range(count)]  # 0 for the right piece
        gated = [[piece + gate for piece, gate in zip(row, gates, strict=True)] for row in pieces]
        (k,), *chosen = block.add(("relu", [k - total(reached) * size]), *(("relu", forms) for forms in gated))
        kept = [total(row) for row in chosen]
    return kept


def _by_shifting(block: Block, index: Form, strings: list[list[int]], sizes: Sizes) -> list[Form]:
    """1.2: times 2^i, bit i of a binary fraction is the last before the point."""
    ((power,),) = block.add(("exp2", [index]))
    shifted = [power * Fraction(_packed(string, 1), 2**sizes.indices) for string in strings]
    wholes, halves = block.add(("floor", shifted), ("floor", [value * _HALF for value in shifted]))
    return block.add(("relu", [whole - half * 2 for whole, half in zip(wholes, halves, strict=True)]))[0]


def _by_phase(block: Block, index: Form, strings: list[list[int]], sizes: Sizes) -> list[Form]:
    """2.1 and 2.2: times 4^(i−1), bit i is half a turn, and the later bits add at most a sixth of one."""
    ((power,),) = block.add(("exp2", [index * 2 - 2]))
    angles = [power * (2 * Fraction(2 * _packed(string, 2), 4**sizes.indices)) for string in strings]
    (waves,) = block.add(("sin", [angle + _HALF for angle in angles]) if sizes.variant == "2.1" else ("cos", angles))
    upper, lower = block.add(("relu", [g * -2 + _HALF for g in waves]), ("relu", [g * -2 - _HALF for g in waves]))
    return [high - low for high, low in zip(upper, lower, strict=True)]


def _digits(block: Block, index: Form, labels: Labels, sizes: Sizes) -> list[Form]:
    """x.3: the levels are the digits of one weight, and a power of 2 brings the right one behind the point."""
    width = sizes.label_bits + (not sizes.uniform)  # a triangle wave has only half of its period to use
    ((power,),) = block.add(("exp2", [(index - 1) * width]))
    return [power * Fraction(_packed(row.tolist(), width), 2 ** (width * sizes.indices)) for row in labels.levels]


def _remainders(block: Block, index: Form, labels: Labels, sizes: Sizes) -> list[Form]:
    """x.4: the levels are one weight's remainders modulo the coprime numbers 1 + ic."""
    c = 2 ** (sizes.label_bits + 2) * math.prod(odd_primes(sizes.indices).tolist())
    weights, product = [0] * sizes.d, 1
    for i in labels.used:
        modulus = 1 + i * c
        inverse = pow(product, -1, modulus)
        for r, level in enumerate(labels.levels[:, i - 1].tolist()):
            remainder = (2 * level + 1) * modulus >> (sizes.label_bits + 1 + (not sizes.uniform))
            weights[r] += product * ((remainder - weights[r] % modulus) * inverse % modulus)
        product *= modulus
    ((fraction,),) = block.add(("reciprocal", [index * c + 1]))
    return [fraction * weight for weight in weights]


def _periodic(block: Block, values: list[Form], sizes: Sizes) -> list[Form]:
    if not sizes.uniform:
        return block.add(("triangle", values))[0]
    wholes, floors = block.add(("relu", values), ("floor", values))
    return block.add(("relu", [value - floor for value, floor in zip(wholes, floors, strict=True)]))[0]


def _packed(digits: Sequence[int], width: int) -> int:
    """The number with these digits in base 2^width, the most significant first."""
    return int("0" + "".join(f"{digit:0{width}b}" for digit in digits), 2)
