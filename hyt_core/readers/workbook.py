"""Read the table in an Excel or OpenDocument workbook."""

import io
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

from hyt_core.readers.files import MAX_FILE_BYTES
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

_TITLE_ROWS = 30


def workbook_rows(
    content: bytes, name: str, recognised: Callable[[str], bool], header: bool
) -> Iterator[tuple[str, list[Any]]]:
    """Yield (location, cells) for the header, if there is one, and each row under it. An empty cell is ""."""
    sheets = {title: rows for title, rows in _sheets(content, name).items() if rows}
    known = {title: [_known_names(row, recognised) for row in rows[:_TITLE_ROWS]] for title, rows in sheets.items()}
    tables = [title for title in sheets if any(known[title])] or list(sheets)
    if not tables:
        raise InputError(f"{name} is empty")
    if len(tables) > 1:
        raise InputError(f"{name} has a table on each of {quoted(tables, 200)}; save the one to read by itself")
    rows, names = sheets[tables[0]], known[tables[0]]
    filled = [sum(cell != "" for cell in row) for row in rows[:_TITLE_ROWS]]
    wide = [index for index, count in enumerate(filled) if 2 * count > max(filled) or count > 1]
    start = next((index for index in wide if names[index]), wide[0]) if header and wide else 0
    for number, row in enumerate(rows[start:], start + 1):
        if any(cell != "" for cell in row):
            yield f"{name} row {number}", row


def _known_names(row: list[Any], recognised: Callable[[str], bool]) -> int:
    return sum(isinstance(cell, str) and recognised(cell) for cell in row)


def _sheets(content: bytes, name: str) -> dict[str, list[list[Any]]]:
    import pandas as pd
    from python_calamine import CalamineError

    file = io.BytesIO(content)
    try:
        if zipfile.is_zipfile(file) and sum(part.file_size for part in zipfile.ZipFile(file).filelist) > MAX_FILE_BYTES:
            raise InputError(f"{name} unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes")
        frames = pd.read_excel(file, sheet_name=None, header=None, engine="calamine", dtype=object, na_filter=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} is a damaged workbook or zip archive ({error}); save it again") from error
    return {title: frame.to_numpy().tolist() for title, frame in frames.items()}
