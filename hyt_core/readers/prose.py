"""Read plain text by paragraphs, or as a whole. By lines, it is a table of one column."""

import itertools
from pathlib import Path

from hyt_core.readers.files import MAX_ROW_CHARACTERS, TextFile, unpack
from hyt_core.readers.records import Records, Table, is_a_table
from hyt_core.settings import InputError


def read_prose(path: Path, encoding: str | None, *, whole: bool) -> Table:
    """Return a record with a `text` for each paragraph, or with `whole` one for the file."""
    inner_name, content = unpack(path)
    if is_a_table(Path(inner_name)):
        advice = "Leave this unset, or if the table is no part of the text, move it out of the folder"
        raise InputError(f"is for plain text, and {path.name} is a table. {advice}", "data.passages")
    file = TextFile(path.name, content, encoding) if encoding else TextFile.detect(path, content)
    notice = None if encoding else file.guess_notice()
    return Table(_whole(file) if whole else _paragraphs(file), True, file.encoding, notice, is_prose=True)


def _whole(file: TextFile) -> Records:
    with file.open() as text:
        passage = text.read(MAX_ROW_CHARACTERS + 1)
    _check_length(len(passage), file.name, "paragraphs")
    if passage.strip():
        yield file.name, {"text": passage}


def _paragraphs(file: TextFile) -> Records:
    """Join a paragraph's lines with spaces. It ends at an empty line, or where indentation starts."""
    where = passage = ""
    was_indented = False
    for number, line in enumerate(itertools.chain(file.lines(), [""]), 1):
        words = line.strip()
        is_indented = line.startswith((" ", "\t"))
        if passage and (not words or (is_indented and not was_indented)):
            yield where, {"text": passage}
            passage = ""
        if passage:
            passage += f" {words}"
            _check_length(len(passage), f"the paragraph at {where}", "lines")
        else:
            where, passage = f"{file.name} line {number}", words
        was_indented = is_indented


def _check_length(characters: int, what: str, smaller: str) -> None:
    if characters > MAX_ROW_CHARACTERS:
        reason = f"{what} is over the limit of {MAX_ROW_CHARACTERS:,} characters for a passage; set this to {smaller}"
        raise InputError(reason, "data.passages")
