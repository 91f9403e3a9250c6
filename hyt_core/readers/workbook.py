"""Read the table in an Excel or OpenDocument workbook."""

import io
import zipfile
from typing import Any

from hyt_core.readers.columns import Rule
from hyt_core.readers.files import Content
from hyt_core.readers.records import TITLE_ROWS, Grid, Rows
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

MAX_BYTES = 2**31  # unpacked


class Workbook(Grid):
    """The one sheet that has a table. An empty cell is the empty string."""

    def __init__(self, content: Content, name: str) -> None:
        self.name = name
        self._sheets = {title: rows for title, rows in _sheets(content, name).items() if rows}

    def rows(self, is_known: Rule, *, header: bool) -> Rows:
        def has_a_name(row: list[Any]) -> bool:
            return any(isinstance(cell, str) and is_known(cell) for cell in row)

        named = [title for title, rows in self._sheets.items() if any(map(has_a_name, rows[:TITLE_ROWS]))]
        tables = named or list(self._sheets)
        if not tables:
            raise InputError(f"{self.name} is empty")
        if len(tables) > 1:
            titles = quoted(tables, 200)
            raise InputError(f"{self.name} has a table on each of {titles}; save the one to read by itself")
        rows = self._sheets[tables[0]]
        filled = [sum(cell != "" for cell in row) for row in rows[:TITLE_ROWS]]
        wide = [index for index, count in enumerate(filled) if 2 * count > max(filled) or count > 1]
        start = 0
        if header and wide:
            start = next((index for index in wide if has_a_name(rows[index])), wide[0])
        for number, row in enumerate(rows[start:], start + 1):
            if any(cell != "" for cell in row):
                yield f"{self.name} row {number}", row


def _sheets(content: Content, name: str) -> dict[str, list[list[Any]]]:
    import pandas as pd
    from python_calamine import CalamineError

    file = io.BytesIO(content)
    try:
        if zipfile.is_zipfile(file) and sum(part.file_size for part in zipfile.ZipFile(file).filelist) > MAX_BYTES:
            raise InputError(f"{name} unpacks to more than the limit of {MAX_BYTES:,} bytes")
        frames = pd.read_excel(file, sheet_name=None, header=None, engine="calamine", dtype=object, na_filter=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} is a damaged workbook or zip archive ({error}); save it again") from error
    return {title: frame.to_numpy().tolist() for title, frame in frames.items()}
