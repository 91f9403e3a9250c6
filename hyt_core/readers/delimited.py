"""Read text tables: find the separator and the line on which the table starts, and split it with Python's `csv`.

The start is found by the names that we know, which a general sniffer cannot do. DuckDB's takes the rows above a
ragged one for a title and drops them, and takes the header over pandas' index for data.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from hyt_core.readers.columns import Rule
from hyt_core.readers.files import MAX_ROW_CHARACTERS, TextFile
from hyt_core.readers.records import TITLE_ROWS, Grid, Rows, Table, stripped
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

SEPARATORS = (",", "\t", ";", "|")

_SPACED_LINE = re.compile(r"[^,\t;|]*|[^\s,;|]+ [^\s,;|]+ \{.*\}")  # the second has networkx's attributes
_COMMENT = re.compile(r"[#%](\s|$|[#%])")  # `#tag` is a name


@dataclass(frozen=True)
class Layout:
    separator: str
    skip: int  # lines above the table
    known: int  # names in the header that the caller recognises
    width: int


class DelimitedText(Grid):
    """A text table. If it `may_be_prose` and looks it, each line is a record with a `text`."""

    def __init__(self, file: TextFile, separator: str | None, *, may_be_prose: bool = False) -> None:
        self.name = file.name
        self._file = file
        self._separator = separator
        self._may_be_prose = may_be_prose and not separator
        self._quoting: dict[Layout, bool] = {}

    def table(self, is_known: Rule, *, header: bool) -> Table:
        if self._may_be_prose and self._is_prose(self._layout(is_known, header), header):
            lines = enumerate(self._lines(), 1)
            records = ((f"{self.name} line {number}", {"text": line}) for number, line in lines if line.strip())
            return Table(records, is_prose=True)
        return super().table(is_known, header=header)

    def rows(self, is_known: Rule, *, header: bool) -> Rows:
        layout = self._layout(is_known, header)
        body = islice(self._lines(), layout.skip, None)
        reader = _reader(body, layout.separator, quoting=self._uses_quoting(layout), strict=True)
        line = layout.skip + 1
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells[layout.width :]):
                    raise InputError(
                        f"{self.name} line {line} has {len(cells)} cells in a table of {layout.width} columns, when "
                        f"split at {layout.separator!r}. {self._advice(is_known)}",
                        "data.separator",
                    )
                if any(cell.strip() for cell in cells):
                    yield f"{self.name} line {line}", cells
                line = layout.skip + reader.line_num + 1  # type: ignore[attr-defined]
        except csv.Error as error:
            raise InputError(f"{self.name} line {line} has a misplaced or unclosed quote ({error})") from error

    def is_regular(self, is_known: Rule) -> bool:
        """Tell whether the text looks like a table: it has a known header, or most rows have the same few cells."""
        layout = self._layout(is_known, header=True)
        widths = [len(row) for row in _reader(islice(self._lines(), 200), layout.separator) if any(row)]
        has_a_header = layout.known > 1 or (layout.known == 1 and not layout.skip)
        return has_a_header or (layout.width > 1 and widths.count(layout.width) >= 0.8 * len(widths))

    def _advice(self, is_known: Rule) -> str:
        for_a_table = "Quote the cells that contain it, or name another separator"
        if self.is_regular(is_known) or self.name.lower().endswith(".txt"):
            return for_a_table
        return f"{for_a_table}. If it is plain text and no table, give its name the ending .txt"

    def _lines(self) -> Iterator[str]:
        """Yield the lines. A table that was pasted from Markdown loses its fence."""
        lines = self._file.lines()
        if self._may_be_prose or not self._file.start.startswith("```"):
            return lines
        return ("\n" if re.fullmatch(r"```\w*\s*", line) else line for line in lines)

    def _layout(self, is_known: Rule, header: bool) -> Layout:
        """Choose the separator and the first line, preferring those that give column names which the caller knows."""
        head = list(islice(self._lines(), 200))
        declared = re.fullmatch(r'"?sep=(.)"?[,;\t|]*\s*', head[0], re.IGNORECASE) if head else None
        separator = "\t" if self._separator in ("tab", "\\t") else self._separator
        if not separator:
            separator = declared[1] if declared else None
        if separator and (len(separator) != 1 or separator in '"\n\r'):
            raise InputError(f"must be one character or the word tab, got {quoted(separator)}", "data.separator")
        top = 1 if declared else 0
        ranked = [item for mark in separator or SEPARATORS for item in _ranked_layouts(head, top, mark, is_known)]
        if not ranked:
            raise InputError(f"{self.name} is empty")
        _, layout = max(ranked, key=lambda item: item[0])
        return layout if header else replace(layout, skip=top)  # without a header, nothing is a title

    def _uses_quoting(self, layout: Layout) -> bool:
        shape = replace(layout, known=0)
        if shape not in self._quoting:
            self._quoting[shape] = layout.separator == "," or not _is_unquoted(self._lines(), layout)
        return self._quoting[shape]

    def _is_prose(self, layout: Layout, header: bool) -> bool:
        """Tell whether the file has one example a line, and is not a table."""
        if layout.width < 2:
            return True
        start = self._file.start
        tabbed = layout.separator == "\t"
        like_a_sentence = layout.skip > 0 or f"{layout.separator} " in start.partition("\n")[0]
        if header and layout.known and (tabbed or layout.known > 1 or not like_a_sentence):
            return False
        has_a_tab_a_line = tabbed and start.count("\t") >= start.strip().count("\n") > 0
        if has_a_tab_a_line and header:
            advice = (
                "set this to tab to read it as one, or for edges task.kind to distance. For a book, set data.passages"
            )
            raise InputError(f"{self.name} looks like a table; {advice}", "data.separator")
        return not has_a_tab_a_line


class SpacedText(DelimitedText):
    """A table as graph libraries, numpy and gnuplot write it: with comments, and spaces if no other separator."""

    def rows(self, is_known: Rule, *, header: bool) -> Rows:
        head = stripped(islice(filter(str.strip, self._lines()), TITLE_ROWS))
        is_spaced = self._separator == " " or (self._separator is None and all(map(_SPACED_LINE.fullmatch, head)))
        if not is_spaced:
            yield from super().rows(is_known, header=False)
            return
        for number, line in enumerate(self._lines(), 1):
            cells = re.findall(r'\{.*\}|"[^"]*"|\S+', line)
            if cells:
                yield f"{self.name} line {number}", [cell.strip('"') for cell in cells]

    def _lines(self) -> Iterator[str]:
        return ("\n" if _COMMENT.match(line) else line for line in super()._lines())


def _ranked_layouts(
    head: list[str], top: int, separator: str, is_known: Rule
) -> Iterator[tuple[tuple[float, ...], Layout]]:
    """Yield (rank, layout) for each line from `top` on that could start a table with this separator."""
    widths = Counter(len(row) for row in _reader(head, separator) if any(row))
    usual_width, agreeing = widths.most_common(1)[0] if widths else (0, 0)
    fitting: Layout | None = None  # the last line that was as wide as the table
    for index, line in enumerate(head[top:TITLE_ROWS], top):
        cells = stripped(next(_reader([line], separator), []))
        if not any(cells):
            continue
        layout = Layout(separator, index, sum(map(is_known, cells)), len(cells))
        if fitting and (fitting.known or layout.known < 2 or any(cell.isdigit() for cell in cells)):
            continue  # a row of data may hold a word that is also a column's name
        named = cells[1:] if layout.known and not cells[0] else cells  # pandas leaves its index unnamed
        is_mostly_filled = 2 * sum(map(bool, named)) > len(named)
        if len(cells) == usual_width > 1 and is_mostly_filled:
            fitting = layout
            yield (layout.known + 1, 1, agreeing / widths.total(), -index), layout
        else:
            yield (layout.known, 0, 0, -index), layout


def _reader(text: Iterable[str], separator: str, *, quoting: bool = True, strict: bool = False) -> Iterator[list[str]]:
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


def _is_unquoted(lines: Iterator[str], layout: Layout) -> bool:
    """Tell whether each line is one whole row and quotes are mere text, as in a file made by joining with tabs."""
    has_stray_quote = False
    for line in filter(str.strip, islice(lines, layout.skip, None)):
        cells = stripped(line.split(layout.separator))
        if len(cells) != layout.width:
            return False
        if any(cell.startswith('"') and not re.fullmatch(r'"(?:[^"]|"")*+"', cell) for cell in cells):
            has_stray_quote = True
    return has_stray_quote
