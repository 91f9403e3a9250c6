"""Independent random streams, one for each purpose."""

import zlib

import numpy as np
from numpy.typing import NDArray


def stream(purpose: str, *seeds: int) -> np.random.RandomState:
    """Return the generator for a purpose. It is a `RandomState`, whose draws numpy promises never to change."""
    return np.random.RandomState(np.random.MT19937(np.random.SeedSequence([zlib.crc32(purpose.encode()), *seeds])))


def hashed(keys: NDArray[np.int64]) -> NDArray[np.uint64]:
    """Return 64 random-looking bits for each key (SplitMix64), for draws that must not depend on their order."""
    bits = keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(multiplier)
    return bits


def hashed_uniform(keys: NDArray[np.int64], *salts: int) -> NDArray[np.float64]:
    """Return a number in [0, 1) for each key, which depends only on the key and the salts."""
    for salt in salts:
        keys = hashed(keys + 1).view(np.int64) ^ salt
    return np.asarray((hashed(keys) >> np.uint64(11)) / 2**53)
