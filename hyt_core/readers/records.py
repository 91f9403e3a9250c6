"""`read_table`: read any supported file as a stream of records."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from hyt_core.readers import delimited
from hyt_core.readers.columnar import columnar_batches
from hyt_core.readers.files import COMPRESSED, TextFile, read_bytes, zipped_file
from hyt_core.readers.json_records import read_json
from hyt_core.readers.workbook import workbook_rows
from hyt_core.settings import InputError

SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".parquet", ".arrow")
MAX_COLUMNS = 10_000

Record = dict[str, Any]
Records = Iterator[tuple[str, Record]]  # (location, record); the location is for error messages


@dataclass(frozen=True)
class Table:
    """A file's records. Files joined end to end repeat their header; such a line gives an empty record."""

    records: Records
    encoding: str | None = None  # of a text file
    encoding_notice: str | None = None  # where the encoding is a guess
    has_names: bool = True  # false if the columns are named 1, 2, …


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """Return a column's name without its letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def suffix(path: Path) -> str:
    """Return the suffix that tells a file's format: `.csv` for `a.CSV.gz`."""
    lower = Path(path.name.lower())
    return Path(lower.stem).suffix if lower.suffix in COMPRESSED else lower.suffix


def read_table(
    path: Path,
    recognised: Callable[[str], bool],
    *,
    encoding: str | None = None,
    separator: str | None = None,
    header: bool = True,
    edge_list: bool = False,
) -> Table:
    """Open a file of any supported format. `recognised` tells column names from titles and data.

    Without a `header`, every row of a text table or a workbook is data. An `edge_list` may have comment lines and
    be separated by spaces, as graph libraries write it.
    """
    content = read_bytes(path)
    if not content or content.isspace():
        raise InputError(f"{path.name} is empty")
    kind = suffix(Path(zipped_file(path) or path))
    if content.startswith((b"PAR1", b"ARROW1")) or kind in (".parquet", ".arrow"):
        return Table(_columnar_records(content, path))
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        rows = workbook_rows(content, path.name, recognised, header)
        return Table(_under_header(rows, path) if header else _numbered(rows), has_names=header)

    file = TextFile(path, encoding) if encoding else TextFile.detect(path, content)
    del content
    text_table = partial(Table, encoding=file.encoding, encoding_notice=None if encoding else file.guess_notice())
    with file.open() as text:
        start = text.read(2**16).lstrip()
    if not start:
        raise InputError(f"{path.name} is empty")
    if kind in (".json", ".jsonl", ".ndjson") or re.match(r'(\[\s*)?\{\s*"', start):
        return text_table(read_json(file, recognised))
    if edge_list:
        rows = delimited.read_edge_list(file, separator, recognised)
    else:
        layout = delimited.find_layout(file, separator, recognised, header=header)
        if kind == ".txt" and not separator and _is_prose(layout, start, path, header):
            lines = enumerate(file.lines(), 1)
            return text_table((f"{path.name} line {number}", {"text": line}) for number, line in lines if line.strip())
        rows = delimited.read_rows(file, layout)
    return text_table(_under_header(rows, path) if header else _numbered(rows), has_names=header)


def _is_prose(layout: delimited.Layout, start: str, path: Path, header: bool) -> bool:
    """Tell whether a .txt file has one example a line, and is not a table."""
    tabbed = layout.separator == "\t"
    like_a_sentence = layout.skip > 0 or f"{layout.separator} " in start.partition("\n")[0]
    if header and layout.known and layout.width > 1 and (tabbed or layout.known > 1 or not like_a_sentence):
        return False
    if tabbed and layout.width > 1 and start.count("\t") >= start.strip().count("\n") > 0:
        if not header:
            return False
        raise InputError(
            f"{path.name} looks like a table; set this to tab to read it as one, or for edges task.kind to distance",
            "data.separator",
        )
    return True


def _under_header(rows: Iterator[tuple[str, list[Any]]], path: Path) -> Records:
    """Name the cells of each row by the first row."""
    header = _stripped(next(rows)[1])
    _check_names(header, path)
    for location, cells in rows:
        record = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
        record.pop("", None)
        yield location, {} if _stripped(cells) == header else record


def _numbered(rows: Iterator[tuple[str, list[Any]]]) -> Records:
    for location, cells in rows:
        if len(cells) > MAX_COLUMNS:
            raise InputError(f"{location} has {len(cells):,} columns; the limit is {MAX_COLUMNS:,}")
        yield location, {str(number): cell for number, cell in enumerate(cells, 1)}


def _stripped(cells: list[Any]) -> list[str]:
    return [str(cell).strip() for cell in cells]


def _columnar_records(content: bytes, path: Path) -> Records:
    number = 0
    for names, records in columnar_batches(content, path.name):
        _check_names(names, path)
        for record in records:
            number += 1
            yield f"{path.name} row {number}", record


def _check_names(header: list[str], path: Path) -> None:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{path.name} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}")
    seen: set[str] = set()
    for name in filter(None, header):
        if name in seen:
            raise InputError(f"{path.name} has two columns named {name!r}; rename one")
        seen.add(name)
