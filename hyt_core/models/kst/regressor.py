"""The construction as a learner: each cell's label is the mean of the noisy samples in it."""

import math

import numpy as np
from numpy.typing import NDArray

from hyt_core.models.kst.construction import network_for
from hyt_core.models.kst.decoder import quantise
from hyt_core.models.kst.network import Network
from hyt_core.settings.kst import ConstructionSettings

LABEL_BITS = 16


class CellRegressor:
    """`x` is [samples, dn] in token order. K balances bias against noise, which gives the minimax rate."""

    def __init__(self, x: NDArray[np.float32], y: NDArray[np.float32], beta: float) -> None:
        self._digits = max(1, math.floor(math.log2(len(x)) / (2 * beta + x.shape[1]) + 1e-9))
        self._shape = (2**self._digits,) * x.shape[1]
        cells, size = self._cells(x), math.prod(self._shape)
        counts, sums = np.bincount(cells, minlength=size), np.bincount(cells, y, size)
        self._means = np.where(counts > 0, sums / np.maximum(counts, 1), y.mean(dtype=np.float64))

    def predict(self, x: NDArray[np.float32]) -> NDArray[np.float64]:
        """What every entry of `network` gives, without running its layers."""
        levels, low, span = quantise(self._means, LABEL_BITS)
        return low + span * 2.0**-LABEL_BITS * (levels[self._cells(x)] + 0.5)

    def network(self, d: int, n: int) -> Network:
        values = np.broadcast_to(self._means.reshape(*self._shape, 1, 1), (*self._shape, d, n))
        return network_for(values, ConstructionSettings(d=d, n=n, digits=self._digits, label_bits=LABEL_BITS))

    def _cells(self, x: NDArray[np.float32]) -> NDArray[np.int64]:
        return np.asarray(np.ravel_multi_index((x.T * 2**self._digits).astype(np.int64), self._shape, mode="clip"))
