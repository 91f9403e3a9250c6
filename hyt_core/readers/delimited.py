"""Read text tables: find the separator and the header, and split the rows under it with Python's `csv`.

The header is found by the names that we know, which a general sniffer cannot do. DuckDB's takes the rows above a
ragged one for a title and drops them, and takes the header over pandas' index for data.
"""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from hyt_core.readers.files import MAX_ROW_CHARACTERS, TextFile
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

SEPARATORS = (",", "\t", ";", "|")
_TITLE_LINES = 30
_SPACED_EDGE = re.compile(r"[^,\t;|]*|[^\s,;|]+ [^\s,;|]+ \{.*\}")  # the second has networkx's attributes


@dataclass(frozen=True)
class Layout:
    separator: str
    skip: int  # lines above the header
    known: int  # names in the header that the caller recognises
    width: int
    quoting: bool = True


def find_layout(
    file: TextFile, separator: str | None, recognised: Callable[[str], bool], *, header: bool = True
) -> Layout:
    """Choose the separator and the header's line, preferring those that give column names which the caller knows."""
    head = list(itertools.islice(file.lines(), 200))
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t|]*\s*', head[0], re.IGNORECASE) if head else None
    separator = {"tab": "\t", "\\t": "\t"}.get(separator or "", separator) or (declared[1] if declared else None)
    if separator is not None and (len(separator) != 1 or separator in '"\n\r'):
        raise InputError(f"must be one character or the word tab, got {quoted(separator)}", "data.separator")

    ranked = []
    for mark in (separator,) if separator else SEPARATORS:
        widths = Counter(len(row) for row in _reader(head, mark) if any(row))
        usual, agreeing = widths.most_common(1)[0] if widths else (0, 0)
        first: Layout | None = None
        for index, line in enumerate(head[:_TITLE_LINES]):
            cells = [cell.strip() for cell in next(_reader([line], mark), [])]
            if not any(cells) or (declared and index == 0):
                continue
            layout = Layout(mark, index, sum(map(recognised, cells)), len(cells))
            if first and (first.known or layout.known < 2 or any(cell.isdigit() for cell in cells)):
                continue  # a row of data may hold a word that is also a column's name
            named = cells[1:] if layout.known and not cells[0] else cells  # pandas leaves its index unnamed
            fits = len(cells) == usual > 1 and 2 * sum(map(bool, named)) > len(named)
            ranked.append(((layout.known + fits, fits, agreeing / widths.total() * fits, -index), layout))
            first = layout if fits else first
    if not ranked:
        raise InputError(f"{file.path.name} is empty")
    layout = max(ranked, key=lambda item: item[0])[1]
    if not header:  # nothing is a title then
        layout = replace(layout, skip=int(bool(declared)))
    if layout.separator != "," and _is_unquoted(file, layout):
        return replace(layout, quoting=False)
    return layout


def read_rows(file: TextFile, layout: Layout) -> Iterator[tuple[str, list[str]]]:
    """Yield (location, cells) for the header and then for each row that holds anything."""
    body = itertools.islice(file.lines(), layout.skip, None)
    reader, start = _reader(body, layout.separator, layout.quoting, strict=True), layout.skip + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[layout.width :]):
                raise InputError(
                    f"{file.path.name} line {start} has {len(cells)} cells in a table of {layout.width} columns, when "
                    f"split at {layout.separator!r}. Quote the cells that contain it, or name another separator",
                    "data.separator",
                )
            if any(cell.strip() for cell in cells):
                yield f"{file.path.name} line {start}", cells
            start = layout.skip + reader.line_num + 1  # type: ignore[attr-defined]
    except csv.Error as error:
        raise InputError(f"{file.path.name} line {start} has a misplaced or unclosed quote ({error})") from error


def read_edge_list(
    file: TextFile, separator: str | None, recognised: Callable[[str], bool]
) -> Iterator[tuple[str, list[str]]]:
    """Yield (location, cells) for every line but the comments, split at spaces if there is no other separator."""
    file = _WithoutComments(file.path, file.encoding)
    head = [line.strip() for line in itertools.islice(filter(str.strip, file.lines()), _TITLE_LINES)]
    if separator == " " or (separator is None and all(map(_SPACED_EDGE.fullmatch, head))):
        for number, line in enumerate(file.lines(), 1):
            if cells := re.findall(r'\{.*\}|"[^"]*"|\S+', line):
                yield f"{file.path.name} line {number}", [cell.strip('"') for cell in cells]
    else:
        yield from read_rows(file, find_layout(file, separator, recognised, header=False))


class _WithoutComments(TextFile):
    """Reads a comment line as an empty one. `#tag` is a name; a comment's mark has a space or another mark after it."""

    def lines(self) -> Iterator[str]:
        return ("\n" if re.match(r"[#%](\s|$|[#%])", line) else line for line in super().lines())


def _reader(text: Iterable[str], separator: str, quoting: bool = True, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS * 200))
    if quoting:
        text = _without_padding(text, separator)
    return csv.reader(
        text,
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
        skipinitialspace=separator != " ",
        strict=strict,
    )


def _without_padding(text: Iterable[str], separator: str) -> Iterator[str]:
    """Drop spaces after a closing quote, which a strict reader refuses. An escaped quote comes as a pair."""
    padding = re.compile(rf'(?<!")("(?:"")*) +(?={re.escape(separator)}|$)')
    return (padding.sub(r"\1", line) if '" ' in line else line for line in text)


def _is_unquoted(file: TextFile, layout: Layout) -> bool:
    """Tell whether each line is one whole row and quotes are mere text, as in a file made by joining with tabs."""
    stray = False
    for line in itertools.islice(file.lines(), layout.skip, None):
        if line.strip():
            cells = [cell.strip() for cell in line.split(layout.separator)]
            if len(cells) != layout.width:
                return False
            stray = stray or any(cell[:1] == '"' and not re.fullmatch(r'"(?:[^"]|"")*+"', cell) for cell in cells)
    return stray
