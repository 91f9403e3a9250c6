"""What an amount of data counts, and how sentences, headings and axes say it."""

from dataclasses import dataclass

from hyt_core.analysis.formatting import as_count

_ONE = {"examples": "example", "examples_per_class": "example per class"}


@dataclass(frozen=True)
class Unit:
    name: str  # a value of `data.unit`, or the name of a column in someone's table

    @property
    def is_ours(self) -> bool:
        return self == TOKENS or self.name in _ONE

    @property
    def plural(self) -> str:
        return self.name.replace("_", " ") if self.is_ours else self.name

    @property
    def heading(self) -> str:
        return self.plural.capitalize() if self.is_ours else self.name

    @property
    def sizes(self) -> str:
        """What the points of a curve are called."""
        return "token counts" if self == TOKENS else "training sizes"

    def axis(self, symbol: str) -> str:
        return f"Training {self.plural} {symbol}" if self.is_ours else self.name

    def of(self, count: float) -> str:
        """Write a value of t, such as "800 examples". A bare t counts tokens."""
        if self.name not in _ONE:
            return as_count(count)
        return f"{as_count(count)} {_ONE[self.name] if count == 1 else self.plural}"


TOKENS = Unit("tokens")
