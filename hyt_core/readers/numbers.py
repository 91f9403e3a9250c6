"""Parse numbers as people write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "none", "null", "<na>", "-", "–", "—"})

_SCALES = {"": 1, "k": 1000, "K": 1000, "M": 10**6, "%": Decimal("0.01")}


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{grouping} '’_]\d{{3}})+|[1-9]\d?(?:[{grouping}]\d\d)+[{grouping}]\d{{3}}"
    digits = rf"(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"([+-]?(?:{digits})(?:[eE][+-]?\d{{1,3}})?) ?([kKM%]?)", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse_number(text: str, decimal: str = ".") -> float | None:
    """Parse 1e-4, 20k, 1.5M, 1_000, 1 000 or 12%. Returns None for anything else."""
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    if len(text) > 100 or not (match := _PATTERNS[decimal].fullmatch(text)):
        return None
    digits = re.sub(rf"[^\deE+\-{decimal}]", "", match[1]).replace(",", ".")
    return float(Decimal(digits) * _SCALES[match[2]])  # type: ignore[operator]


def parse_column(
    cells: Sequence[tuple[str, object]], name: str, decimal: str | None, setting: str, *, whole: bool = False
) -> list[float]:
    """Parse (location, cell) pairs, giving NaN for a missing one. One decimal mark must fit the entire column.

    Where both fit and disagree, as for 1,234, and the other cells do not settle it, the error asks for `decimal`,
    which it calls `setting`. `whole` says that the numbers are probably counts.
    """
    readings = {mark: [_cell(cell, mark) for _, cell in cells] for mark in (decimal or ".,")}
    fitting = {mark: [v for v in values if v is not None] for mark, values in readings.items() if None not in values}
    if not fitting:
        closest = min(readings.values(), key=lambda values: values.count(None))
        where, cell = cells[closest.index(None)]
        raise InputError(f"{where}: {quoted(cell)} in column {name!r} is not a number like the others")
    if len(fitting) == 2 and (
        doubtful := [i for i, (a, b) in enumerate(zip(*fitting.values(), strict=True)) if abs(a - b) > 0]
    ):
        texts, point, comma = [str(cell).strip() for _, cell in cells], fitting["."], fitting[","]
        first, bare = doubtful[0], [value for value, text in zip(point, texts, strict=True) if text.isdigit()]
        # Nothing that writes a bare 900 also writes one as 1.000, so the two together point to thousands.
        padded = bool(bare) and any(texts[i].endswith("0") for i in doubtful)
        if whole and (padded or max(bare, default=100) >= 100):
            return point if point[first] > comma[first] else comma
        if whole or padded or "," in texts[first]:
            raise InputError(
                f"{cells[first][0]}: {quoted(texts[first])} in column {name!r} may be {point[first]:g} or "
                f"{comma[first]:g}; say whether the decimal mark is '.' or ','",
                setting,
            )
    return next(iter(fitting.values()))


def _cell(cell: object, decimal: str) -> float | None:
    if cell is None or (isinstance(cell, str) and cell.strip().lower() in MISSING):
        return math.nan
    if isinstance(cell, str):
        return math.inf if cell.strip().lower() in ("inf", "infinity") else parse_number(cell, decimal)
    try:
        return float(cell) if isinstance(cell, int | float | Decimal) else None
    except OverflowError:
        return None
