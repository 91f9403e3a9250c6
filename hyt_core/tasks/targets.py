"""Frozen targets with frozen noise, in a form that costs no memory for each token."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.mapped import Computed
from hyt_core.data.random_streams import hashed, stream

_NOISE_BITS = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Targets:
    """Target i is `table[index[i]]` plus a window of one long Gaussian sequence, placed by a hash of i.

    So each example keeps its noise for ever, although the noise of a corpus would not fit in memory.
    """

    table: NDArray[Any]  # [entries, width]: floats, or with a width of 1 class numbers
    index: NDArray[Any] | Computed | None = None  # None when target i is `table[i]`
    noise: float  # σ: root mean square of a whole noise vector
    seed: int
    keys: NDArray[np.int64] | None = None  # what to hash for target i, when not i

    @property
    def width(self) -> int:
        return int(self.table.shape[1])

    @property
    def noise_scale(self) -> float:
        return float(self.noise / np.sqrt(self.width))

    @property
    def gaussians(self) -> NDArray[np.float32]:
        return _gaussians(self.seed)

    def locate(self, at: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return for each target its row of `table` and the start of its window in `gaussians`."""
        key = hashed(at if self.keys is None else self.keys[at])
        rows = at if self.index is None else self.index[at].astype(np.int64)
        return rows, (key >> np.uint64(64 - _NOISE_BITS)).view(np.int64)

    def values(self, at: NDArray[np.int64], *, clean: bool = False) -> NDArray[Any]:
        """Return the targets [len(at), width]. `clean` leaves the noise out."""
        return self.values_at(*self.locate(at), clean=clean)

    def values_at(self, rows: NDArray[np.int64], starts: NDArray[np.int64], *, clean: bool) -> NDArray[Any]:
        """Return the same, given what `locate` found."""
        values = self.table[rows]
        if self.noise and not clean:
            windows = np.lib.stride_tricks.sliding_window_view(self.gaussians, self.width)[starts]
            windows *= np.float32(self.noise_scale)
            values += windows
        return values


@lru_cache(maxsize=2)
def _gaussians(seed: int) -> NDArray[np.float32]:
    draws = stream("noise", seed).standard_normal(2**_NOISE_BITS + 4096)  # the excess is room for the last window
    standard: NDArray[np.float32] = ((draws - draws.mean()) / draws.std()).astype(np.float32)
    return standard
