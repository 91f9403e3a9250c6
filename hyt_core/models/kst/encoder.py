"""The first feed-forward block: each token becomes its share of the code of the input's cell."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyt_core.models.kst.layers import Block, Form, by_column, total
from hyt_core.models.kst.sizes import Sizes


def digit_weights(inputs: int, digits: int, base: int) -> NDArray[np.int64]:
    """W [K, D]: what binary digit j of input p adds to the code. The digits of all inputs are interleaved."""
    return (base - 1) * base ** np.arange(inputs * digits, dtype=np.int64)[::-1].reshape(digits, inputs)


def cell_codes(cells: NDArray[Any], digits: int, base: int = 2) -> NDArray[np.int64]:
    """The code that the network computes, for cells [..., D] given by their whole-number coordinates."""
    weights = digit_weights(cells.shape[-1], digits, base)
    return np.asarray(sum((cells >> (digits - 1 - j) & 1) @ weights[j] for j in range(digits)))


def encoder(sizes: Sizes, delta: Fraction) -> Block:
    """Column s goes to (u_s, 0), and the u_s sum to the code. `delta` is the width of Theorem 2's ramps."""
    d, n, block = sizes.d, sizes.n, Block(sizes.d)
    weights = digit_weights(d * n, sizes.digits, sizes.base).tolist()

    # Token s is moved to [2s, 2s + 1]. Input p then reads its own token, 0 in earlier columns, and `top` in later ones.
    top = 1 - Fraction(1, 2 ** (sizes.digits + 1))
    moved = [x + by_column(2 * (s - c) for s in range(n)) for c in range(n) for x in block.inputs]
    above_zero, above_top = block.add(("relu", moved), ("relu", [y - top for y in moved]))
    rests, code = [low - high for low, high in zip(above_zero, above_top, strict=True)], Form()

    for row in weights:
        if sizes.uniform:
            digits, rests, (code,) = block.add(("floor", [v * 2 for v in rests]), ("relu", rests), ("relu", [code]))
        else:
            below = [(v - Fraction(1, 2)) * (-1 / delta) for v in rests]
            below, rests, (code,) = block.add(("relu", below), ("relu", rests), ("relu", [code]))
            digits, rests, (code,) = block.add(("relu", [t * -1 + 1 for t in below]), ("relu", rests), ("relu", [code]))
        rests = [v * 2 - digit for v, digit in zip(rests, digits, strict=True)]
        code = total([code, *(digit * weight for digit, weight in zip(digits, row, strict=True))])

    from_top = by_column(sum(sum(row[: s * d]) for row in weights) for s in range(n))  # every digit of `top` is 1
    block.add(("identity", [code - from_top, Form()]))
    return block
