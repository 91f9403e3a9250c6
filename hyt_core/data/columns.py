"""Decide which column of a table plays which part."""

import dataclasses
from collections.abc import Iterable

from hyt_core.readers.records import plain_name
from hyt_core.settings import Columns, InputError
from hyt_core.settings.errors import suggest

# For each part, names in falling order of confidence. Two columns of one rank are ambiguous.
_TEXT = ("text", "sentence", "content", "body", "review", "comment", "message")
_PASSAGE = ("passage", "context", "tweet", "paragraph", "story", "document", "article")
_USUAL: dict[str, tuple[tuple[str, ...], ...]] = {
    "question": (("question", "questions"), ("query",)),
    "passage": (_PASSAGE, _TEXT),
    "text": (_TEXT[:1], _TEXT + _PASSAGE, ("messages", "conversation", "conversations")),
    "answer": (("answer", "answers"), ("label", "labels")),
    "target": (("target", "y"), ("score", "rating", "stars", "value"), ("label", "labels")),
    "label": (
        ("label", "labels"),
        ("category", "class", "intent", "sentiment"),
        ("target", "y"),
        ("answer", "answers"),
    ),
}
_ALL_USUAL = frozenset(name for ranks in _USUAL.values() for names in ranks for name in names)
_NOT_CONTENT = frozenset({"id", "ids", "idx", "index", "type", "start", "end", "length", "len", "tokens", "count"})


def is_column_name(cell: str, chosen: Columns) -> bool:
    name = plain_name(cell[:200])
    return _stem(name) in _ALL_USUAL or any(name == plain_name(c) for c in vars(chosen).values() if c)


def assign_columns(names: Iterable[str], chosen: Columns, where: str, *, answers: bool = True) -> dict[str, list[str]]:
    """Return the candidates for each part. Only `target` and `label`, which few tasks read, may have several.

    Without `answers`, no column is looked for as an answer or a numeric target.
    """
    available = {plain_name(name): name for name in names}
    found: dict[str, list[str]] = {}
    for part, name in dataclasses.asdict(chosen).items():
        if name is not None:
            if plain_name(name) not in available:
                hint = ". If those are data and no header, set data.header to false" if name.isdecimal() else ""
                reason = f"{where} has no column {name!r}; {suggest(name, available.values())}{hint}"
                raise InputError(reason, f"data.columns.{part}")
            found[part] = [available[plain_name(name)]]
    free = {plain: name for plain, name in available.items() if [name] not in found.values()}

    doubts = {}
    texts = () if "text" in found else ("question", "passage")
    for part in (*texts, "answer", "target") if answers else texts:
        if part == "passage" and "question" not in found and "question" not in doubts:
            part, found = "text", {"text" if key == "passage" else key: value for key, value in found.items()}
        if part in found:
            continue
        candidates = _usual(part, free)
        if len(candidates) == 1 or (candidates and part == "target"):
            found[part] = candidates
        elif candidates or part in ("passage", "text"):
            doubts[part] = candidates or list(free.values())
        elif part == "question" or (part == "answer" and {"question"} & {*found, *doubts}):
            words = {name: set(plain.split("_")) for plain, name in free.items()}
            if near := [name for name in words if part in words[name] and not words[name] & _NOT_CONTENT]:
                doubts[part] = near
    if doubts:
        asks = (f"data.columns.{part} (one of {', '.join(map(repr, near[:12]))})" for part, near in doubts.items())
        hint = ", or data.columns.text to read it as plain text" if "text" not in doubts else ""
        if not any(_stem(plain) in _ALL_USUAL for plain in available) and not all(map(str.isdigit, available)):
            hint += ". If that is a row of data, set data.header to false: the columns are then named 1, 2 and so on"
        if "text" in doubts and len(available) <= 4:
            hint += ". For a file of edges, set task.kind to distance"
        raise InputError(
            f"cannot tell which columns of {where} to use. Set {' and '.join(asks)}{hint}",
            f"data.columns.{next(iter(doubts))}",
        )
    if "label" not in found and (candidates := _usual("label", free)):
        found["label"] = candidates
    return found


def _usual(part: str, free: dict[str, str]) -> list[str]:
    """List the columns that have a usual name for the part, from the best rank that has any."""
    ranks = ([name for plain, name in free.items() if _stem(plain) in rank] for rank in _USUAL[part])
    return next(filter(None, ranks), [])


def _stem(plain: str) -> str:
    """Drop a trailing `_text`: `question_text` is a question."""
    return plain.removesuffix("_text")
