"""Turn a column of labels of any type into numbered classes."""

import json
import math
import re
import unicodedata
from array import array
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.label_sets import are_indicators, label_sets
from hyt_core.readers.numbers import MISSING
from hyt_core.readers.records import ClassNumber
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

    @property
    def has_label_sets(self) -> bool:
        return any(len(labels) > 1 for labels in label_sets(self._numbers).values())

    def start_file(self) -> None:
        self._file_starts.append(len(self._rows))

    def add(self, cell: object) -> None:
        name = None if self.overflowed else label_text(cell.name if isinstance(cell, ClassNumber) else cell)
        self._rows.append(UNLABELLED if name is None else self._numbers.setdefault(name, len(self._numbers)))
        self.overflowed = len(self._numbers) > MAX_CLASSES

    def finish(self) -> tuple[NDArray[np.int32], dict[str, int], list[str]]:
        """Return each row's class, numbered in the order of the names; the count of each name; and any warning."""
        rows = np.array(self._rows, np.int32)
        self._drop_hidden_labels(rows)
        by_number = Counter(rows.tolist())
        cells = {cell: by_number[number] for cell, number in self._numbers.items() if by_number[number]}
        labels = label_sets(cells)
        class_of = _class_names(labels)
        counts = dict.fromkeys(sorted(set(class_of.values())), 0)
        places = {name: place for place, name in enumerate(counts)}
        renumbered = np.full(len(self._numbers) + 1, UNLABELLED, np.int32)  # the last place serves UNLABELLED
        for cell, name in class_of.items():
            counts[name] += cells[cell]
            renumbered[self._numbers[cell]] = places[name]
        return renumbered[rows], counts, _several_labels_warning(cells, labels)

    def _drop_hidden_labels(self, rows: NDArray[np.int32]) -> None:
        """Mark a file of −1s as unlabelled. The hub numbers classes from 0, and hides a split's labels so."""
        if "-1" in self._numbers and "0" in self._numbers:
            for file in np.split(rows, self._file_starts[1:]):
                if (file == self._numbers["-1"]).all():
                    file[:] = UNLABELLED


def _class_names(labels: dict[str, tuple[str, ...]]) -> dict[str, str]:
    """Name the class of each cell that has a label. Cells with the same labels, in any order, are one class."""
    names: dict[tuple[str, ...], str] = {}
    are_vectors = are_indicators(labels)
    for cell, found in sorted(labels.items()):
        names.setdefault(found, ", ".join(found) if cell.startswith("[") and not are_vectors else cell)
    return {cell: names[found] for cell, found in labels.items() if found}


def _several_labels_warning(rows: dict[str, int], labels: dict[str, tuple[str, ...]]) -> list[str]:
    several = [cell for cell, found in labels.items() if len(found) > 1]
    if not several:
        return []
    labelled = sum(rows[cell] for cell, found in labels.items() if found)
    distinct = {label for found in labels.values() for label in found}
    return [
        f"{sum(rows[cell] for cell in several):,} of {labelled:,} rows have several labels, such as "
        f"{quoted(several[0])}, out of {len(distinct):,} true labels. Multi-label classifiers are not trained, so each "
        "combination is a class of its own. To avoid that, keep one label a row."
    ]


def name_warnings(names: list[str], kind: str) -> list[str]:
    """Point out names of a class or a node that may be slips: another spelling, or a mark for a missing value."""
    warnings = [f"{quoted(name)} is taken for a {kind}." for name in names if name.lower() in MISSING]
    if kind == "class" and {"-1", "0", "2"} <= set(names) and "-2" not in names:
        warnings.append("'-1' is taken for a class. If it marks rows without a label, empty those cells.")
    return warnings + spelling_warnings(names, kind)


def spelling_warnings(names: list[str], kind: str) -> list[str]:
    """Point out names that differ only in case, or by a final full stop."""
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(name.casefold().removesuffix("."), []).append(name)
    alike: dict[str, list[str]] = {}  # by how they differ
    for group in (group for group in spellings.values() if len(group) > 1):
        has_both_cases = len({name.removesuffix(".") for name in group}) > 1
        has_both_ends = len({name.casefold() for name in group}) > 1
        ways = [
            way for way, differs in (("in case", has_both_cases), ("by a final full stop", has_both_ends)) if differs
        ]
        alike.setdefault(" or ".join(ways), []).append(" and ".join(map(quoted, group)))
    warnings = []
    for how, (first, *others) in alike.items():
        more = f" So do {len(others)} more sets of names." if others else ""
        warnings.append(f"{first} differ only {how}, and each is a {kind} of its own.{more}")
    return warnings
