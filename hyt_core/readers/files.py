"""A file's bytes and text: gzip, encodings and the limits on size."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import charset_normalizer

from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

MAX_FILE_BYTES = 2**31  # as stored, and again once unpacked
MAX_ROW_CHARACTERS = 2**22

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, unpacked if it is gzipped, whatever its name says."""
    try:
        with path.open("rb") as file:
            if file.peek(2)[:2] != b"\x1f\x8b":
                yield file
            else:
                with gzip.open(file) as unpacked:
                    yield unpacked  # type: ignore[misc]
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} cannot be read: {getattr(error, 'strerror', None) or error}") from error


def chunks(path: Path) -> Iterator[bytes]:
    size = 0
    with open_bytes(path) as file:
        while chunk := file.read(2**20):
            if (size := size + len(chunk)) > MAX_FILE_BYTES:
                raise InputError(f"{path.name} holds more than the limit of {MAX_FILE_BYTES:,} bytes")
            yield chunk


def find_encoding(path: Path) -> str:
    """What a byte-order mark says, else UTF-8, else UTF-16 or Windows-1252 if the text is plausible that way."""
    head = next(chunks(path), b"")
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    decoder, suspect = codecs.getincrementaldecoder("utf-8")(), head if b"\0" in head[:64] else None
    for chunk in chunks(path) if suspect is None else ():
        try:
            decoder.decode(chunk)
        except UnicodeDecodeError:
            suspect = chunk
            break
    if suspect is None:
        return "utf-8"
    candidates = ["utf_16_le", "utf_16_be"] if b"\0" in suspect[:64] else ["cp1252"]
    match = charset_normalizer.from_bytes(suspect, cp_isolation=candidates).best()
    # Windows-1252 decodes almost anything. Runs of high bytes mean another alphabet, or UTF-8 with a damaged spot.
    foreign = candidates == ["cp1252"] and re.search(rb"[\xc0-\xff]{4}|[\xc2\xc3][\x80-\xbf]|\xe2\x80", suspect)
    if match is None and b"\0" in suspect[:64]:
        raise InputError(f"{path.name} holds NUL bytes and is not UTF-16, so it is damaged or is not text")
    if match is None or foreign:
        raise InputError(f"{path.name} is not UTF-8 text; name its encoding, such as cp1251", "data.encoding")
    return match.encoding


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Text with every kind of line end read as \\n, and without a byte-order mark."""
    with open_bytes(path) as file:
        try:
            text = io.TextIOWrapper(file, encoding=encoding)
        except (LookupError, ValueError):
            raise InputError(f"{quoted(encoding)} is not a text encoding", "data.encoding") from None
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
        except UnicodeError as error:
            raise InputError(f"{path.name} is not {encoding} text ({error})", "data.encoding") from error


def lines(path: Path, encoding: str) -> Iterator[str]:
    with open_text(path, encoding) as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_ROW_CHARACTERS:
                raise InputError(f"{path.name} line {number} is over the limit of {MAX_ROW_CHARACTERS:,} characters")
            yield line
