"""What is asked of a Kolmogorov-Arnold construction."""

import math
from dataclasses import dataclass
from typing import Literal

from hyt_core.settings.fields import Checked, setting

ConstructionVariant = Literal["1.1", "1.2", "1.3", "1.4", "2.1", "2.2", "2.3", "2.4"]


@dataclass(frozen=True, kw_only=True)
class ConstructionSettings(Checked):
    d: int = setting(1, "Coordinates of a token.", ge=1, le=10**4)
    n: int = setting(2, "Tokens.", ge=1, le=10**4)
    beta: float = setting(1.0, "β: the function's smoothness.", ge=0.01, le=1)
    holder_constant: float = setting(1.0, "Q: its Hölder constant in the max norm.", ge=0, le=1e100)
    eps: float = setting(0.125, "The error to stay within.", ge=1e-100, le=1e100)
    variant: ConstructionVariant = setting("1.1", "1.1 to 1.4 bound the sup norm, and 2.1 to 2.4 the L^p norm.")
    base: int = setting(2, "Of the cell code: 3 is the paper's Cantor code, and 2 wastes no index.", ge=2, le=3)
    p: float = setting(2.0, "Of the L^p norm.", ge=1, le=64)
    digits: int | None = setting(
        None, "K: binary digits read of each input, in place of what eps asks.", ge=1, le=10**4
    )
    label_bits: int | None = setting(None, "H: bits of each label, in place of what eps asks.", ge=1, le=52)

    @property
    def tolerance(self) -> float:
        """For the cells and the labels together. In L^p, half of eps is kept for the trifling region."""
        return self.eps if self.variant.startswith("1") else self.eps / 2

    def digits_needed(self) -> int:
        halvings = math.log2(2 * self.holder_constant / self.tolerance) if self.holder_constant else 0
        return self.digits or max(1, math.ceil(halvings / self.beta) - 1)

    def label_bits_needed(self, label_range: float) -> int:
        return self.label_bits or max(1, math.ceil(math.log2(2 * label_range / self.tolerance)) if label_range else 0)
