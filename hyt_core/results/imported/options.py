"""The options of `hyt fit` and `POST /fits`."""

import shlex
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to read a table. Columns with the usual names need no option."""

    tokens: str | None = None
    value: str | None = None
    size: str | None = None  # the model's size, for a joint law
    compute: str | None = None  # FLOPs, in place of tokens: C = 6ND
    seed: list[str] = field(default_factory=list)  # columns that together name a seed
    group: list[str] = field(default_factory=list)  # columns that together name a curve
    best_over: list[str] = field(default_factory=list)  # settings of which each point takes the best
    pool: list[str] = field(default_factory=list)  # settings that may differ within a curve
    where: list[str] = field(default_factory=list)  # COLUMN=VALUE: keep only such rows
    complement: bool = False  # fit 1 − value, for an accuracy
    runs: int | None = None  # behind each mean, where the table gives a spread and no count
    header: bool | None = None
    decimal: Literal[".", ","] | None = None
    separator: str | None = None
    encoding: str | None = None
    min_tokens: float | None = None
    max_tokens: float | None = None

    @property
    def named_columns(self) -> list[str]:
        single = (self.tokens, self.value, self.size, self.compute)
        return [*filter(None, single), *self.seed, *self.group, *self.best_over, *self.pool]


def flag(option: str, *columns: str, complement: bool = False) -> str:
    """Write an option as it would be typed, for advice."""
    typed = f"--{option} {shlex.join(columns)}"
    return f"`{typed} --complement`" if complement else f"`{typed}`"
