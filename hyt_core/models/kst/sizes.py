"""The sizes of a construction, what they cost, and which of them can be built."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hyt_core.settings import InputError
from hyt_core.settings.kst import ConstructionVariant

MAX_CELL_BITS = 18  # f is called 2 to this power times
MAX_WEIGHT_BITS = 2**22
MAX_TRANSCENDENTAL_BITS = 2**18  # in 2.1 to 2.3, which may need 2^x to as many bits
MAX_WEIGHTS = 2**22


@dataclass(frozen=True, kw_only=True)
class Sizes:
    variant: ConstructionVariant
    d: int
    n: int
    base: int
    digits: int  # K
    label_bits: int  # H
    rounds: int  # L, of variant 1.1

    @property
    def uniform(self) -> bool:
        """Whether the bound holds everywhere (Theorem 1), and not only in L^p (Theorem 2)."""
        return self.variant.startswith("1")

    @property
    def cell_bits(self) -> int:
        return self.d * self.n * self.digits

    @property
    def indices(self) -> int:
        """M."""
        return int(self.n * self.base**self.cell_bits)

    @cached_property
    def branches(self) -> int:
        """N of variant 1.1: the least with N^L ≥ M."""
        return next(
            n for n in range(int(self.indices ** (1 / self.rounds)), self.indices + 1) if n**self.rounds >= self.indices
        )

    @cached_property
    def weight_bits(self) -> int:
        """Significant bits of the longest weight; for x.4, an upper bound."""
        if self.variant == "1.1":
            return int(self.branches ** (self.rounds - 1))
        if self.variant.endswith("4"):
            primorial = np.log2(odd_primes(self.indices)).sum() if self.indices < 2**20 else self.indices / math.log(2)
            bits: float = self.label_bits + 2 + primorial + math.log2(self.indices + 1)
            return math.ceil((self.n << self.cell_bits) * bits)
        return self.indices * {"1.2": 1, "1.3": self.label_bits, "2.3": self.label_bits + 1}.get(self.variant, 2)

    @property
    def float_bits(self) -> int:
        """The precision with which floating-point arithmetic gives the right answer."""
        guard = {"1.1": 1, "2.1": 4, "2.2": 4, "1.4": self.label_bits + 4, "2.4": self.label_bits + 4}
        inexact_mean = not self.uniform and self.n & (self.n - 1)  # only Theorem 1 rounds after attention's 1/n
        return max(self.weight_bits + guard.get(self.variant, 0) + (64 if inexact_mean else 0), 53)

    def check(self) -> None:
        if self.cell_bits > MAX_CELL_BITS:
            raise InputError(
                f"K = {self.digits} digits of {self.d * self.n} inputs make 2^{self.cell_bits} cells, so as many calls "
                f"of f and at least {self.d * self.n * self.label_bits}·2^{self.cell_bits} bits of weights. The limit "
                f"is 2^{MAX_CELL_BITS} cells",
                "eps",
            )
        limit = MAX_TRANSCENDENTAL_BITS if self.variant in ("2.1", "2.2", "2.3") else MAX_WEIGHT_BITS
        if self.weight_bits > limit:
            cost = f"variant {self.variant} would need weights of {self.weight_bits:,} bits or more"
            raise InputError(f"{cost}, for {self.indices:,} indices. The limit is {limit:,} bits", "eps")
        weights = self.branches**2 * (self.rounds - 1) * self.d * self.label_bits
        if self.variant == "1.1" and weights > MAX_WEIGHTS:
            raise InputError(f"variant 1.1 would have {weights:,} weights or more. The limit is {MAX_WEIGHTS:,}", "eps")
        if self.label_bits > 52:
            raise InputError(f"labels would need {self.label_bits} bits, and f gives float64's 52", "eps")


def odd_primes(below: int) -> NDArray[np.int64]:
    prime = np.arange(max(below, 3)) > 1
    for factor in range(2, math.isqrt(below) + 1):
        prime[factor * factor :: factor] = False
    return np.flatnonzero(prime)[1:]
