"""Carry a user's comments from one YAML text of a spec to the next, each beside the key that it was written at."""

import re
from collections import defaultdict
from collections.abc import Iterator

import yaml

KeyPath = tuple[str, ...]


def with_comments(text: str, earlier: str) -> str:
    """Return `text` with the comments of `earlier`. Those of a key that is gone move to its parent, or to the end."""
    keys_before = {line: path for path, line in reversed(list(_keys(yaml.compose(earlier))))}
    lines = text.splitlines()
    line_of = dict(_keys(yaml.compose(text)))
    above = defaultdict(list)
    for number, comment, is_alone in _comments(earlier):
        later = min((line for line in keys_before if line > number), default=-1)
        own = max((line for line in keys_before if line <= number), default=-1)
        path = keys_before.get(later if is_alone else own, ())
        kept = next((path[:size] for size in range(len(path), 0, -1) if path[:size] in line_of), None)
        place = len(lines) if kept is None else line_of[kept]
        above[place].append((comment, not is_alone and kept == path))
    for place in sorted(above, reverse=True):
        line = lines[place] if place < len(lines) else ""
        indent = line[: len(line) - len(line.lstrip())]
        can_trail = bool(line) and _is_whole(line)
        trailing = [comment for comment, trails in above[place] if trails and can_trail]
        leading = [indent + comment for comment, trails in above[place] if not (trails and can_trail)]
        lines[place : place + 1] = [*leading, *(["  ".join([line, *trailing])] if line else [])]
    return "\n".join([*lines, ""])


def _comments(text: str) -> Iterator[tuple[int, str, bool]]:
    """Yield each comment's line, its text, and whether it has the line to itself. A # inside a value is none."""
    masked = list(text)
    for token in yaml.scan(text):
        if isinstance(token, yaml.ScalarToken):
            span = slice(token.start_mark.index, token.end_mark.index)
            masked[span] = text[span].replace("#", "x")
    for number, line in enumerate("".join(masked).split("\n")):
        found = re.search(r"#.*", line)
        if found:
            yield number, found[0].rstrip(), not line[: found.start()].strip()


def _keys(node: yaml.Node | None, path: KeyPath = ()) -> Iterator[tuple[KeyPath, int]]:
    """Yield each key's path and line, down to the depth of an arm's settings."""
    if isinstance(node, yaml.MappingNode) and len(path) < 5:
        for key, value in node.value:
            yield (*path, str(key.value)), key.start_mark.line
            yield from _keys(value, (*path, str(key.value)))


def _is_whole(line: str) -> bool:
    """Tell whether a line can take a comment at its end, unlike one whose quoted text goes on in the next."""
    return line.rstrip().endswith((":", "]", "}")) or (len(line) < 70 and not re.search(r"['\"|>]", line))
