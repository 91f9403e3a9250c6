"""The transformer itself: a feed-forward block, one softmax head, and a feed-forward block."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyt_core.models.kst.arithmetic import Arithmetic
from hyt_core.models.kst.layers import Layer
from hyt_core.models.kst.sizes import Sizes
from hyt_core.settings import InputError

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True, kw_only=True, eq=False)
class Network:
    """Maps a (d, n) array with entries in [0, 1] to a (d, n) array, layer by layer."""

    encoder: list[Layer]
    attention: dict[str, list[list[int]]]  # query, key, value and output matrices
    decoder: list[Layer]
    sizes: Sizes
    precision: str | int  # float64, exact, or a number of bits
    error_bound: float  # on each entry: in the sup norm for variants 1.x, in L^p for 2.x
    pointwise_bound: float  # for 2.x, it holds outside the trifling region
    trifling_measure: float  # of the inputs where a digit is misread; 0 for 1.x
    _arithmetic: Arithmetic

    def __repr__(self) -> str:
        size = f"width {self.width}, depth {self.depth}, {self.weight_bits:,}-bit weights"
        return f"<Network {self.sizes.variant}: {size}, error at most {self.error_bound:.4g}, {self.precision}>"

    @property
    def width(self) -> int:
        """Units of the widest hidden layer."""
        return max(len(layer.units) for layer in self.encoder[:-1] + self.decoder[:-1])

    @property
    def depth(self) -> int:
        """Hidden layers of both feed-forward blocks."""
        return len(self.encoder) + len(self.decoder) - 2

    @property
    def weight_bits(self) -> int:
        return self.sizes.weight_bits

    def __call__(self, x: ArrayLike) -> NDArray[np.float64]:
        arithmetic, y = self._arithmetic, self._arithmetic.array(self._checked(x))
        for layer in self.encoder:
            y = arithmetic.apply(layer, y)
        query, key, value, output = (
            arithmetic.array(self.attention[name]) for name in ("query", "key", "value", "output")
        )
        scores = arithmetic.exp((key @ y).T @ (query @ y))
        y = y + output @ value @ y @ (scores / scores.sum(0))
        for layer in self.decoder:
            y = arithmetic.apply(layer, y)
        return np.asarray(y, np.float64)

    def to_torch(self) -> "nn.Module":
        """The same weights as a float64 module over [..., d, n]. Refused where float64 would give wrong values."""
        from hyt_core.models.kst.module import KolmogorovArnoldTransformer

        if self.sizes.float_bits > 53:
            raise InputError(f"this network needs {self.sizes.float_bits:,} bits, and torch's float64 has 53")
        return KolmogorovArnoldTransformer(self.sizes, self.encoder, self.attention, self.decoder)

    def _checked(self, x: ArrayLike) -> Any:
        shape = (self.sizes.d, self.sizes.n)
        try:
            array = np.asarray(x, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"must be an array of numbers of shape {shape}", "x") from error
        if array.shape != shape:
            raise InputError(f"must have shape {shape}, got {array.shape}", "x")
        inside = (array >= 0) & (array <= 1)
        if not inside.all():
            raise InputError(f"must lie in [0, 1], but holds {array[~inside][0]}", "x")
        return array
