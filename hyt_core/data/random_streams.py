"""Independent random streams, one for each purpose."""

import zlib

import numpy as np


def stream(purpose: str, *seeds: int) -> np.random.RandomState:
    """`RandomState`, because numpy promises never to change its draws."""
    return np.random.RandomState(np.random.MT19937(np.random.SeedSequence([zlib.crc32(purpose.encode()), *seeds])))
