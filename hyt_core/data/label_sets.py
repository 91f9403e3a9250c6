"""Find the labels in cells that hold several: lists, printed lists, and labels joined as in `0,1` or `a|b`."""

import re
from collections.abc import Collection

_ITEM = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|(-?[\d.]+)""")  # a quoted text or a number
_LIST = re.compile(rf"\[\s*(?:(?>{_ITEM.pattern}|null|None)[\s,]*)*\]")
_MARKS = ",;|"  # which seldom stand inside a label
_WEAK_MARKS = "+/#& "


def label_sets(names: Collection[str]) -> dict[str, tuple[str, ...]]:
    """Return the labels of each distinct cell of a column, sorted. Most columns have one in each."""
    if are_indicators(names):
        return {name: tuple(str(place) for place, bit in enumerate(_items(name)) if float(bit)) for name in names}
    lists = {name: _items(name) for name in names if _LIST.fullmatch(name)}
    if 2 * len(lists) >= len(names) > 0:
        found = {name: lists.get(name, [name]) for name in names}
    else:
        mark = next((mark for mark in _MARKS + _WEAK_MARKS if _joins_labels(mark, names)), None)
        found = {name: _split(name, mark) if mark else [name] for name in names}
    return {name: tuple(sorted(set(labels))) for name, labels in found.items()}


def _items(printed: str) -> list[str]:
    items = ("".join(groups).strip() for groups in _ITEM.findall(printed))
    return [item for item in items if item]


def are_indicators(names: Collection[str]) -> bool:
    """Tell one-hot and multi-hot vectors, in which a label is a position, from lists of labels."""
    lists = [_items(name) if _LIST.fullmatch(name) else [name] for name in names]
    are_bits = all(re.fullmatch(r"[01](\.0*)?", item) for items in lists for item in items)
    return are_bits and len({len(items) for items in lists}) == 1 and len(lists[0]) > 1


def _split(name: str, mark: str) -> list[str]:
    return [part.strip() for part in name.split(mark) if part.strip()] or [name]


def _joins_labels(mark: str, names: Collection[str]) -> bool:
    """Tell whether a mark joins labels. Then its parts recur, alone or in other company."""
    parts = {part for name in names for part in _split(name, mark)}
    are_halves = all(re.fullmatch(r"\d+(,5)?", name) for name in names)  # ratings such as 2,5
    if are_halves or not any(len(_split(name, mark)) > 1 for name in names):
        return False
    return parts <= set(names) or (mark in _MARKS and len(parts) < len(names))
