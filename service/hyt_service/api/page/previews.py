"""The first rows of an uploaded file, as a page shows them."""

from collections.abc import Sequence

from hyt_core.readers.records import Record

ROWS = 5

_COLUMNS = 300
_LETTERS = 120


def preview(records: Sequence[Record]) -> dict[str, object]:
    """Return the columns, the rows as text, and the number of columns that are left out."""
    names = list(dict.fromkeys(name for record in records for name in record))
    rows = [[_shortened(record.get(name, "")) for name in names[:_COLUMNS]] for record in records]
    return {"columns": names[:_COLUMNS], "rows": rows, "more_columns": len(names[_COLUMNS:])}


def _shortened(cell: object) -> str:
    text = str(cell).encode(errors="replace").decode()
    return text if len(text) <= _LETTERS else f"{text[:_LETTERS]}…"
