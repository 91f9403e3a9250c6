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
    "text": (_TEXT[:1], _TEXT + _PASSAGE),
    "answer": (("answer", "answers"), ("label", "labels")),
    "target": (("target", "y"), ("score", "rating", "stars", "value"), ("label", "labels")),
}
_ALL_USUAL = frozenset(name for ranks in _USUAL.values() for names in ranks for name in names)
_NOT_CONTENT = frozenset({"id", "ids", "idx", "index", "type", "start", "end", "length", "len", "tokens", "count"})


def is_column_name(cell: str, chosen: Columns) -> bool:
    name = plain_name(cell[:200])
    return _stem(name) in _ALL_USUAL or any(name == plain_name(c) for c in vars(chosen).values() if c)


def assign_columns(names: Iterable[str], chosen: Columns, where: str) -> dict[str, list[str]]:
    """Return the candidates for each part. Only `target` may have several, since most tasks never read it."""
    available = {plain_name(name): name for name in names}
    found: dict[str, list[str]] = {}
    for part, name in dataclasses.asdict(chosen).items():
        if name is not None:
            if plain_name(name) not in available:
                raise InputError(
                    f"{where} has no column {name!r}; {suggest(name, available.values())}", f"data.columns.{part}"
                )
            found[part] = [available[plain_name(name)]]
    free = {plain: name for plain, name in available.items() if [name] not in found.values()}

    doubts = {}
    for part in ("answer", "target") if "text" in found else ("question", "passage", "answer", "target"):
        if part == "passage" and "question" not in found and "question" not in doubts:
            part, found = "text", {"text" if key == "passage" else key: value for key, value in found.items()}
        if part in found:
            continue
        ranks = ([name for plain, name in free.items() if _stem(plain) in rank] for rank in _USUAL[part])
        candidates = next(filter(None, ranks), [])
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
        raise InputError(
            f"cannot tell which columns of {where} to use. Set {' and '.join(asks)}{hint}",
            f"data.columns.{next(iter(doubts))}",
        )
    return found


def _stem(plain: str) -> str:
    """Drop a trailing `_text`: `question_text` is a question."""
    return plain.removesuffix("_text")
