"""Read a file as bytes or as text, whatever its compression and encoding, within the limits on size."""

import io
import itertools
import mmap
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Self

from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

MAX_FILE_BYTES = 2**33  # as stored, and again once unpacked
HELD_BYTES = 2**26  # a larger file is unpacked to disk, and only this much of it decides its encoding
MAX_ROW_CHARACTERS = 2**22
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")

_SPARE_LINES = 100
_NOT_DATA_IN_A_ZIP = re.compile(r"/$|(^|/)(\.|__MACOSX/|(readme|licen[cs]e)(\.\w+)?$)", re.I)

# The encodings that editors and spreadsheets save in. chardet knows many more, which would only win by accident.
_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{page}" for page in (*range(1250, 1259), 866, 874, 932, 949)),
    *("iso8859-2", "iso8859-5", "iso8859-7", "koi8-r", "mac-roman", "euc-jp", "gb18030", "big5"),
)


Content = bytes | mmap.mmap


def read_bytes(path: Path) -> bytes:
    """Return the file's whole content, unpacked."""
    return bytes(unpack(path)[1])


def mapped_content(written: IO[bytes], most_held: int) -> Content:
    """Return what has just been written to a temporary file: in memory, or if it is more than `most_held`, mapped."""
    is_large = written.tell() > most_held
    written.seek(0)
    return mmap.mmap(written.fileno(), 0, access=mmap.ACCESS_READ) if is_large else written.read()


def unpack(path: Path, *, whole: bool = True) -> tuple[str, Content]:
    """Return the file's name, or that of the one data file in a zip archive, and its content or its start, unpacked."""
    from xopen import xopen

    try:
        # xopen gets the file without a name, so that its content alone decides.
        with (
            path.open("rb") as named,
            open(named.fileno(), "rb", closefd=False) as file,
            tempfile.SpooledTemporaryFile(HELD_BYTES) as content,
        ):
            member = _zipped_file(file, path.name)
            file.seek(0)
            with zipfile.ZipFile(file).open(member) if member else xopen(file, "rb", threads=0) as unpacked:
                chunks = iter(lambda: unpacked.read(2**20), b"")
                for chunk in itertools.islice(chunks, None if whole else 1):
                    content.write(chunk)
                    if content.tell() > MAX_FILE_BYTES:
                        raise InputError(f"{path.name} holds more than the limit of {MAX_FILE_BYTES:,} bytes")
            return member or path.name, mapped_content(content, HELD_BYTES)
    except InputError:
        raise
    except Exception as error:  # each decompressor has an error type of its own
        raise InputError(f"{path.name} cannot be read: {getattr(error, 'strerror', None) or error}") from error


@dataclass(frozen=True)
class TextFile:
    """A file's content and its encoding. Every kind of line end reads as \\n, and a byte-order mark is dropped."""

    name: str
    content: Content = field(repr=False)
    encoding: str

    @classmethod
    def detect(cls, path: Path, content: Content) -> Self:
        """Find the encoding from the file's `content`."""
        import chardet

        found = chardet.detect(
            content[: HELD_BYTES + 1],
            max_bytes=HELD_BYTES,
            include_encodings=_CANDIDATES,
            compat_names=False,
            no_match_encoding=None,
        )
        if found["encoding"] is None:
            raise InputError(
                f"{path.name} is damaged or is not text. If it is text, name its encoding", "data.encoding"
            )
        is_ascii_so_far = found["encoding"] == "ascii" and len(content) > HELD_BYTES
        return cls(path.name, content, "utf-8" if is_ascii_so_far else found["encoding"])

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        from pyarrow import BufferReader  # unlike BytesIO, it does not copy what is mapped

        binary = io.BytesIO(self.content) if isinstance(self.content, bytes) else BufferReader(self.content)
        try:
            text = io.TextIOWrapper(binary, encoding=self.encoding)
        except (LookupError, ValueError):
            raise InputError(f"{quoted(self.encoding)} is not a text encoding", "data.encoding") from None
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
        except UnicodeError as error:
            raise InputError(f"{self.name} is not {self.encoding} text ({error})", "data.encoding") from error

    @cached_property
    def start(self) -> str:
        """Return enough of the text to tell its format, without leading space."""
        with self.open() as text:
            return text.read(2**16).lstrip()

    def lines(self) -> Iterator[str]:
        with self.open() as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_ROW_CHARACTERS:
                    limit = f"{MAX_ROW_CHARACTERS:,} characters"
                    raise InputError(f"{self.name} line {number} is over the limit of {limit}")
                yield line

    def check_lines(self, most_rows: int | None) -> None:
        """Refuse more rows than that, beside comments, empty lines and a few for titles and a header."""
        if most_rows is not None and len(self.content) > most_rows:
            rows = (line for line in self.lines() if line[0] not in "#%" and line.strip(" ,;\t\n"))
            if next(itertools.islice(rows, most_rows + _SPARE_LINES, None), None):
                raise too_many_rows(self.name, most_rows)

    def guess_notice(self) -> str | None:
        """Say that a detected encoding is a guess, with a sample by which to judge it. Unicode needs no notice."""
        if self.encoding.startswith(("utf", "ascii")):
            return None
        with self.open() as text:
            line = next((line for line in text if not line.isascii()), "")
        first = re.search(r"[^\0-\x7f]|$", line)
        sample = line[max(first.start() - 15, 0) : first.end() + 30].strip() if first else ""
        return f"{self.name} is not UTF-8. It was read as {self.encoding}, a guess, which gives {sample!r}."


def too_many_rows(name: str, most_rows: int) -> InputError:
    """Only a graph's file has such a limit, and its rows are edges."""
    return InputError(f"{name} is over the limit of {most_rows:,} edges")


def _zipped_file(file: IO[bytes], name: str) -> str | None:
    """Return the name of the one data file in a zip archive, or None if this is no archive, or is a workbook."""
    if file.read(4) != b"PK\x03\x04" or not zipfile.is_zipfile(file):
        return None
    members = zipfile.ZipFile(file).namelist()
    if {"[Content_Types].xml", "mimetype"} & set(members):
        return None
    files = [member for member in members if not _NOT_DATA_IN_A_ZIP.search(member)]
    if len(files) != 1:
        raise InputError(f"{name} holds {len(files)} files, {quoted(files, 200)}; unpack it, or zip just one")
    return files[0]
