"""Read records from JSON: lines, arrays, pandas' orientations, splits, and SQuAD's and MRQA's nesting."""

import json
import re
from collections.abc import Iterator
from typing import Any

from hyt_core.readers.columns import Rule
from hyt_core.readers.files import TextFile
from hyt_core.readers.nested import label_studio_task
from hyt_core.readers.records import Record, Records, first_repeat
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

MAX_DOCUMENT_CHARACTERS = 2**28
MAX_NESTING = 32

_WRAPPERS = ("data", "rows", "records", "examples", "items", "log_history")  # the last is the Hugging Face trainer's
_SPLIT = re.compile(r"(?i)(\w+[_-])?(train(ing)?|val(id(ation)?)?|dev|eval|test)([_-]?(\d+|set|data|split))?")


def read_json(file: TextFile, is_known: Rule, most_rows: int | None = None) -> Records:
    """Yield (location, record) for each row. Whether the file is JSON Lines is told from its content."""
    document = _document(file)
    if document is None:
        file.check_lines(most_rows)
        for number, line in enumerate(file.lines(), 1):
            if line.strip():
                where = f"{file.name} line {number}"
                yield from ((where, row) for row in _questions(parse_json(line, where), where))
        return
    records = _records(parse_json(document, file.name), file.name, is_known)
    del document  # which is as large as the records
    for number, record in enumerate(records, 1):
        where = f"{file.name} record {number}"
        yield from ((where, row) for row in _questions(record, where))


def _document(file: TextFile) -> str | None:
    """Return the whole text, or None if it is JSON Lines: an object on the first line, and more after it."""
    with file.open() as text:
        first = ""
        for line in iter(lambda: text.readline(MAX_DOCUMENT_CHARACTERS + 1), ""):
            first += line
            if line.strip():
                break
        following = text.read(2**16)
        if first.lstrip().startswith("{") and first.rstrip().endswith("}") and following.strip():
            return None
        document = first + following + text.read(max(MAX_DOCUMENT_CHARACTERS - len(first), 0))
    if len(document) > MAX_DOCUMENT_CHARACTERS:
        raise InputError(f"{file.name} is over {MAX_DOCUMENT_CHARACTERS:,} characters; save it as JSON Lines")
    return document


def parse_json(text: str | bytes, where: str) -> Any:
    """Parse JSON, and refuse repeated keys and deep nesting."""
    too_deep = InputError(f"{where} is nested deeper than the limit of {MAX_NESTING} levels")
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{where} is not valid JSON: {error}") from error
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = (item.values() if isinstance(item, dict) else item for item in level if type(item) in (dict, list))
        level = [child for children in containers for child in children]
        if not level:
            return value
    raise too_deep


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError(f"the key {quoted(first_repeat(key for key, _ in pairs))} appears twice")
    return record


def _records(document: Any, name: str, is_known: Rule) -> list[Any]:
    """Return the rows of a document, whichever way round it holds them."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise InputError(f"{name} holds a single value, not a table")
    values = list(document.values())
    columns = document.get("columns")
    rows = document.get("data")
    if isinstance(columns, list) and isinstance(rows, list):
        if not all(isinstance(row, list) and len(row) == len(columns) for row in rows):
            raise InputError(f"{name}: the rows under 'data' do not match 'columns'")
        return [dict(zip(map(str, columns), row, strict=True)) for row in rows]
    for key, value in document.items():
        if key.lower() in _WRAPPERS and isinstance(value, list):
            return value
    parts = {key: value for key, value in document.items() if isinstance(value, list | dict)}
    if parts and all(_SPLIT.fullmatch(key) and _holds_rows(part) for key, part in parts.items()):
        return [record for part in parts.values() for record in _records(part, name, is_known)]
    if values and all(isinstance(value, dict) for value in values):
        by_row = sum(map(is_known, values[0])) > sum(map(is_known, document))
        if by_row or all(key.isdigit() for key in document):
            return values
        index = dict.fromkeys(key for column in values for key in column)
        return [{column: cells.get(key) for column, cells in document.items()} for key in index]
    if values and all(isinstance(value, list) for value in values):
        first_items = [value[0] for value in values if value]
        if first_items and all(isinstance(item, dict) for item in first_items):
            return [record for value in values for record in value]  # a list of records for each split
        if len({len(value) for value in values}) > 1:
            lengths = quoted({key: len(value) for key, value in document.items()}, 200)
            advice = "If they are splits, name them train, validation and test"
            raise InputError(
                f"{name}: its lists are taken for columns, and have different lengths: {lengths}. {advice}"
            )
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return [document]


def _holds_rows(part: list[Any] | dict[str, Any]) -> bool:
    """Tell a split from a column of scores that is named after one."""
    items = part.values() if isinstance(part, dict) else part
    return all(isinstance(item, list | dict) or (isinstance(item, str) and isinstance(part, list)) for item in items)


def _questions(record: Any, where: str) -> Iterator[Record]:
    """Yield the record itself, or a flat record for each question nested in it."""
    if isinstance(record, str):
        yield {"text": record}
        return
    if isinstance(record, list) and record and not any(isinstance(cell, dict) for cell in record):
        yield {str(number): cell for number, cell in enumerate(record, 1)}
        return
    if not isinstance(record, dict):
        raise InputError(f"{where} is {quoted(record)}, not an object with named columns")
    parts = {key.strip().lower(): key for key in record}
    nested = parts.get("paragraphs") or parts.get("qas")
    if nested and isinstance(record[nested], list):
        outer = {key: value for key, value in record.items() if key != nested}
        for inner in record[nested]:
            yield from (outer | row for row in _questions(inner, where))
    elif record and list(parts) != ["header"]:
        yield label_studio_task(record)
