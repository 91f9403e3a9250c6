"""Decide which column of a table of examples plays which part."""

from collections.abc import Collection
from functools import partial

from hyt_core.readers.columns import KnownNames, Rule, match_columns, named, plain_name, require_column, says
from hyt_core.settings import Columns, InputError

_named = partial(named, stem=lambda name: plain_name(name).removesuffix("_text"))  # `question_text` is a question

_TEXT = "text|sentence|content|body|review|comment|message"
_PASSAGE = "passage|context|tweet|paragraph|story|document|article"
_ANSWER = _named("answers?")
_LABEL = _named("labels?")
_TARGET = _named("target|y")

# For each part, the rules in the order in which they are tried. Two columns that meet one rule are ambiguous.
_RULES: dict[str, list[Rule]] = {
    "question": [_named("questions?"), _named("query")],
    "passage": [_named(_PASSAGE), _named(_TEXT)],
    "text": [_named("text"), _named(f"{_TEXT}|{_PASSAGE}"), _named("messages|conversations?")],
    "answer": [_ANSWER, _LABEL],
    "target": [_TARGET, _named("score|rating|stars|value"), _LABEL],
    "label": [_LABEL, _named("category|class|intent|sentiment"), _TARGET, _ANSWER],
}
_NOT_CONTENT = frozenset({"id", "ids", "idx", "index", "type", "start", "end", "length", "len", "tokens", "count"})


def example_names(chosen: Columns) -> KnownNames:
    return KnownNames("examples", _is_usual, [name for name in vars(chosen).values() if name])


def assign_columns(names: Collection[str], chosen: Columns, where: str, *, answers: bool) -> dict[str, list[str]]:
    """Return the candidates for each part. Only `target` and `label`, which few tasks read, may have several.

    Without `answers`, no column is looked for as an answer or a numeric target.
    """
    found: dict[str, list[str]] = {}
    for part, name in vars(chosen).items():
        if name is not None:
            hint = ". If those are data and no header, set data.header to false" if name.isdecimal() else ""
            found[part] = [require_column(name, names, where, f"data.columns.{part}", hint)]
    free = [name for name in names if [name] not in found.values()]

    if "text" in found:
        wanted = []
    elif "question" in found or match_columns(free, *_RULES["question"], _mentions("question")):
        wanted = ["question", "passage"]
    else:
        wanted = ["text"]
        found = {"text" if part == "passage" else part: columns for part, columns in found.items()}
    wanted += ["answer", "target", "label"] if answers else ["label"]

    has_questions = "question" in wanted or "question" in found
    doubts: dict[str, list[str]] = {}
    for part in [part for part in wanted if part not in found]:
        usual = match_columns(free, *_RULES[part])
        near = match_columns(free, _mentions(part)) if part in ("question", "answer") and has_questions else []
        if len(usual) == 1 or (usual and part in ("target", "label")):
            found[part] = usual
        elif usual or near or part in ("passage", "text"):
            doubts[part] = usual or near or free
    if doubts:
        raise _question(doubts, names, where)
    return found


def _is_usual(name: str) -> bool:
    return any(says(name, *rules) for rules in _RULES.values())


def _mentions(part: str) -> Rule:
    """Return the rule that accepts a name such as `original_question`, but not `question_id`."""

    def accepts(name: str) -> bool:
        words = plain_name(name).split("_")
        return part in words and _NOT_CONTENT.isdisjoint(words)

    return accepts


def _question(doubts: dict[str, list[str]], names: Collection[str], where: str) -> InputError:
    """Ask for the settings that would settle the parts in doubt."""
    asks = (f"data.columns.{part} (one of {', '.join(map(repr, near[:12]))})" for part, near in doubts.items())
    reason = f"cannot tell which columns of {where} to use. Set {' and '.join(asks)}"
    if "text" not in doubts:
        reason += ", or data.columns.text to read it as plain text"
    if not any(map(_is_usual, names)) and not all(plain_name(name).isdigit() for name in names):
        reason += ". If that is a row of data, set data.header to false: the columns are then named 1, 2 and so on"
    if "text" in doubts and len(names) <= 4:
        reason += ". For a file of edges, set task.kind to distance or links"
    return InputError(reason, f"data.columns.{next(iter(doubts))}")
