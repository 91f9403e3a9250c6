"""Parse numbers as people write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "none", "null", "<na>", "-", "–", "—"})

_POWERS_OF_TEN = {"": 0, "%": -2, "k": 3, "K": 3, "M": 6, "B": 9, "G": 9, "T": 12, "bn": 9}
_POWERS_OF_TEN |= {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_PLAIN = re.compile(r"-?\d{1,40}(\.\d{1,40})?([eE][+-]?\d{1,3})?", re.ASCII)
_SUPERSCRIPTS = re.compile("[⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_POWER = re.compile(r"\$?(?:(.+?) ?(?:[x×*·]|\\times) ?)?(10|2)(?:\^|\*\*)[{(]?([+-]?\d{1,2})[)}]?\$?", re.ASCII)
_WITH_SPREAD = re.compile(r"(.+?)\s*(?:(?:±|\+/?-|\$?\\pm\$?)\s*(.+?)|\((?:±\s*)?([\d.,]+)\))\s*(%?)")


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{grouping} '’_]\d{{3}})+|[1-9]\d?(?:[{grouping}]\d\d)+[{grouping}]\d{{3}}"
    digits = rf"(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"([+-]?(?:{digits})(?:[eE][+-]?\d{{1,3}})?) ?({'|'.join(_POWERS_OF_TEN)})", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse_number(text: str, decimal: str = ".") -> float | None:
    """Parse 1e-4, 20k, 1.5B, 1_000, 1 000, 12%, 10³, 2^10 or 3×10⁸. Returns None for anything else."""
    if decimal == "." and _PLAIN.fullmatch(text):
        return float(text)
    if len(text) > 100:
        return None
    text = _SUPERSCRIPTS.sub(r"^\g<0>", text)  # which NFKC would make plain digits of
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    power = _POWER.fullmatch(text)
    if power:
        text = power[1] or "1"
    match = _PATTERNS[decimal].fullmatch(text)
    if not match:
        return None
    digits = re.sub(rf"[^\deE+\-{decimal}]", "", match[1]).replace(",", ".")
    number = Decimal(digits).scaleb(_POWERS_OF_TEN[match[2]])
    if power:
        number *= Decimal(power[2]) ** int(power[3])
    return float(number)


def loosely(cell: object) -> float | None:
    """Parse a finite number under whichever decimal mark serves, with its unit in either case."""
    text = str(cell)
    number = parse_number(text)
    if number is None:
        number = parse_number(text.upper(), "," if "," in text else ".")
    return number if number is not None and math.isfinite(number) else None


def split_spread(cell: object) -> tuple[object, object]:
    """Split `0.42 ± 0.01` or `0.42 (0.01)` into its two numbers, as text. Any other cell has no spread."""
    may_have_one = isinstance(cell, str) and len(cell) <= 100 and not _PLAIN.fullmatch(cell)
    match = _WITH_SPREAD.fullmatch(str(cell).strip()) if may_have_one else None
    if not match:
        return cell, None
    percent = "%" if "%" in match[0] else ""
    return match[1].rstrip("% ") + percent, (match[2] or match[3]).rstrip("% ") + percent


def is_number(cell: object) -> bool:
    """Tell whether a cell holds a finite number, under either decimal mark."""
    numbers = (_cell(cell, mark) for mark in ".,")
    return any(number is not None and math.isfinite(number) for number in numbers)


def is_numeral(cell: object) -> bool:
    """Tell whether a cell is written as a number, however large. `True` is not."""
    return any(parse_number(str(cell), mark) is not None for mark in ".,")


def parse_column(
    cells: Sequence[tuple[str, object]], name: str, decimal: str | None, setting: str, *, whole: bool = False
) -> list[float]:
    """Parse (location, cell) pairs, giving NaN for a missing one. One decimal mark must fit the entire column.

    Where both fit and disagree, as for 1,234, and the other cells do not settle it, the error asks for `decimal`,
    which it calls `setting`. `whole` says that the numbers are probably counts.
    """
    readings: dict[str, list[Any]] = {
        mark: [_cell(_with_capital_unit(cell) if whole else cell, mark) for _, cell in cells]
        for mark in decimal or ".,"
    }
    fitting = {mark: values for mark, values in readings.items() if None not in values}
    if not fitting:
        closest = min(readings.values(), key=lambda values: values.count(None))
        where, cell = cells[closest.index(None)]
        raise InputError(f"{where}: {quoted(cell)} in column {name!r} is not a number like the others")
    if len(fitting) == 1:
        return next(iter(fitting.values()))

    point, comma = fitting["."], fitting[","]
    doubtful = [row for row in range(len(cells)) if abs(point[row] - comma[row]) > 0]
    if not doubtful:
        return point
    first = doubtful[0]
    texts = [str(cell).strip() for _, cell in cells]
    bare = [value for value, text in zip(point, texts, strict=True) if text.isdigit()]
    # Nothing that writes a bare 900 also writes one as 1.000, so the two together point to thousands.
    padded = bool(bare) and any(texts[row].endswith("0") for row in doubtful)
    are_counts = whole and all(re.fullmatch(r"[\d.,]+", texts[row]) for row in doubtful)  # 1.125B is no count
    if are_counts and (padded or max(bare, default=100) >= 100):
        return point if point[first] > comma[first] else comma
    if are_counts or padded or "," in texts[first]:
        raise InputError(
            f"{cells[first][0]}: {quoted(texts[first])} in column {name!r} may be {point[first]:g} or "
            f"{comma[first]:g}; say whether the decimal mark is '.' or ','",
            setting,
        )
    return point


def _with_capital_unit(cell: object) -> object:
    """Read 70m as 70M, since a count cannot be in thousandths."""
    return re.sub(r"(?<=\d)[mb]$", lambda unit: unit[0].upper(), cell) if isinstance(cell, str) else cell


def _cell(cell: object, decimal: str) -> float | None:
    if cell is None or (isinstance(cell, str) and cell.strip().lower() in MISSING):
        return math.nan
    if isinstance(cell, str):
        return math.inf if cell.strip().lower() in ("inf", "infinity") else parse_number(cell, decimal)
    try:
        return float(cell) if isinstance(cell, int | float | Decimal) else None
    except OverflowError:
        return None
