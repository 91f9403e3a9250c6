"""Turn a column of labels of any type into numbered classes."""

import json
import math
import re
import unicodedata
from array import array
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from hyt_core.readers.numbers import MISSING
from hyt_core.settings.errors import quoted

MAX_CLASSES = 10_000
UNLABELLED = -1


def label_text(cell: object) -> str | None:
    """Return a label's name, the same in every file format: 1, 1.0 and "1" agree, as do True and "TRUE"."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return None
    if isinstance(cell, list | dict):
        cell = json.dumps(cell, sort_keys=True, ensure_ascii=False, default=str)
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell).encode(errors="replace").decode()
    text = unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()  # spellings that look the same
    if text.lower() in ("true", "false"):
        return text.lower()
    return text[:-2] if re.fullmatch(r"-?\d+\.0", text) else text or None


class ClassColumn:
    """Collects each row's label. Past `MAX_CLASSES` distinct ones it gives up, and `overflowed` is set."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._rows = array("i")
        self._file_starts: list[int] = []
        self.overflowed = False

    def start_file(self) -> None:
        self._file_starts.append(len(self._rows))

    def add(self, cell: object) -> None:
        name = None if self.overflowed else label_text(cell)
        self._rows.append(UNLABELLED if name is None else self._numbers.setdefault(name, len(self._numbers)))
        self.overflowed = len(self._numbers) > MAX_CLASSES

    def finish(self) -> tuple[NDArray[np.int32], dict[str, int]]:
        """Return each row's class, numbered in the order of the names, and the count of each name."""
        rows = np.array(self._rows, np.int32)
        self._drop_hidden_labels(rows)
        counts = Counter(rows.tolist())
        names = sorted(name for name, number in self._numbers.items() if counts[number])
        renumbered = np.full(len(self._numbers) + 1, UNLABELLED, np.int32)  # the last place serves UNLABELLED
        renumbered[[self._numbers[name] for name in names]] = np.arange(len(names))
        return renumbered[rows], {name: counts[self._numbers[name]] for name in names}

    def _drop_hidden_labels(self, rows: NDArray[np.int32]) -> None:
        """Mark a file of −1s as unlabelled. The hub numbers classes from 0, and hides a split's labels so."""
        if "-1" in self._numbers and "0" in self._numbers:
            for file in np.split(rows, self._file_starts[1:]):
                if (file == self._numbers["-1"]).all():
                    file[:] = UNLABELLED


def name_warnings(names: list[str], kind: str) -> list[str]:
    """Point out names of a class or a node that may be slips: another spelling, or a mark for a missing value."""
    warnings = [f"{quoted(name)} is taken for a {kind}." for name in names if name.lower() in MISSING]
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(name.casefold(), []).append(name)
    alike = [" and ".join(map(quoted, group)) for group in spellings.values() if len(group) > 1]
    if alike:
        more = f" So do {len(alike) - 1} more sets of names." if len(alike) > 1 else ""
        warnings.append(f"{alike[0]} differ only in case, and each is a {kind} of its own.{more}")
    return warnings
