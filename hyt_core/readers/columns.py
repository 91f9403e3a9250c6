"""Match the names of columns: to the name that a user gave, or by rules to the usual names of a part."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest

LONGEST_NAME = 200  # a longer cell is judged by its start

Rule = Callable[[str], bool]  # takes a column's name
Kind = Literal["examples", "edges", "runs"]  # of table


@dataclass(frozen=True)
class KnownNames:
    """The column names of a kind of table, which tell its header from a title or from data."""

    kind: Kind
    is_usual: Rule
    chosen: Collection[str]  # by the user
    most_rows: int | None = None  # of a kind that is held whole. A longer file is refused before it is parsed

    def include(self, cell: str) -> bool:
        return self.is_usual(cell) or plain_name(cell[:LONGEST_NAME]) in map(plain_name, self.chosen)


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """Return a column's name without its letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def named(pattern: str, stem: Callable[[str], str] = plain_name) -> Rule:
    """Return the rule that a name's stem matches a regular expression."""
    compiled = re.compile(pattern)
    return lambda name: compiled.fullmatch(stem(name[:LONGEST_NAME])) is not None


def says(name: str, *rules: Rule) -> bool:
    """Tell whether any of the rules accepts a name."""
    return any(rule(name) for rule in rules)


def match_columns(columns: Collection[str], *rules: Rule) -> list[str]:
    """Try the rules in order, and return the columns of the first rule that accepts any."""
    for rule in rules:
        accepted = [name for name in columns if rule(name)]
        if accepted:
            return accepted
    return []


def find_column(name: str, columns: Collection[str]) -> str | None:
    """Return a column's own spelling. Letter case and punctuation count only where two columns differ by them."""
    found = match_columns(columns, lambda column: column == name, lambda column: plain_name(column) == plain_name(name))
    return found[0] if len(found) == 1 else None


def require_column(name: str, columns: Collection[str], where: str, setting: str, hint: str = "") -> str:
    """Return the column that a setting names, or raise with the nearest name."""
    found = find_column(name, columns)
    if found is None:
        raise InputError(f"{where} has no column {quoted(name)}; {suggest(name, columns)}{hint}", setting)
    return found
