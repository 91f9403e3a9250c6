"""What every format is read as: records, or a grid of cells that becomes records once its header is settled."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from hyt_core.readers.columns import Rule
from hyt_core.readers.files import COMPRESSED
from hyt_core.settings import InputError

SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".parquet", ".arrow")
MAX_COLUMNS = 10_000
TITLE_ROWS = 30  # the header is looked for among so many

Record = dict[str, Any]
Records = Iterator[tuple[str, Record]]  # (location, record); the location is for error messages
Rows = Iterator[tuple[str, list[Any]]]  # (location, cells)


class ClassNumber(int):
    """A class that its file both numbers and names. It is a number to every task but classification."""

    name: str

    def __new__(cls, number: int, name: str) -> Self:
        made = super().__new__(cls, number)
        made.name = name
        return made


@dataclass(frozen=True)
class Table:
    """A file's records. Files joined end to end repeat their header; such a line gives an empty record."""

    records: Records
    has_names: bool = True  # false if the columns are named 1, 2, …
    encoding: str | None = None  # of a text file
    encoding_notice: str | None = None  # where the encoding is a guess
    notice: str | None = None  # on any other guess, such as the header
    is_prose: bool = False  # plain text, whose one column is `text`


class Grid(ABC):
    """Rows of cells, in a format that does not say whether it has a header."""

    name: str  # of the file

    @abstractmethod
    def rows(self, is_known: Rule, *, header: bool) -> Rows:
        """Yield the rows that hold anything. With a `header` they start at it, below any titles."""

    def table(self, is_known: Rule, *, header: bool) -> Table:
        """Return the rows as records, which are parsed as they are asked for."""
        rows = self.rows(is_known, header=header)
        return Table(_under_header(rows, self.name) if header else _numbered(rows), has_names=header)


def suffix(path: Path) -> str:
    """Return the suffix that tells a file's format: `.csv` for `a.CSV.gz`."""
    lower = Path(path.name.lower())
    return Path(lower.stem).suffix if lower.suffix in COMPRESSED else lower.suffix


def is_a_table(path: Path) -> bool:
    return suffix(path) in SUFFIXES and suffix(path) != ".txt"


def stripped(cells: Iterable[Any]) -> list[str]:
    return [str(cell).strip() for cell in cells]


def first_repeat(names: Iterable[str]) -> str | None:
    """Return the first name that occurs for a second time."""
    seen: set[str] = set()
    for name in names:
        if name in seen:
            return name
        seen.add(name)
    return None


def check_names(header: list[str], file_name: str) -> None:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{file_name} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}")
    repeat = first_repeat(filter(None, header))
    if repeat:
        raise InputError(f"{file_name} has two columns named {repeat!r}; rename one")


def _under_header(rows: Rows, file_name: str) -> Records:
    """Name the cells of each row by the first row."""
    header = stripped(next(rows)[1])
    check_names(header, file_name)
    for location, cells in rows:
        record = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
        record.pop("", None)
        yield location, {} if stripped(cells) == header else record


def _numbered(rows: Rows) -> Records:
    for location, cells in rows:
        if len(cells) > MAX_COLUMNS:
            raise InputError(f"{location} has {len(cells):,} columns; the limit is {MAX_COLUMNS:,}")
        yield location, {str(number): cell for number, cell in enumerate(cells, 1)}
