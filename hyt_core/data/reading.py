"""Keep track of how a source's files were read, for the corpus' report."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hyt_core.data.corpus import Report
from hyt_core.readers.columns import KnownNames
from hyt_core.readers.prose import read_prose
from hyt_core.readers.records import Table
from hyt_core.readers.tables import read_table
from hyt_core.settings import DataSettings

_WRAPPED = (
    "The lines of this text seem to be wrapped, and each is read as a passage. So no context crosses a line's end, and "
    "a sentence can fall on both sides of the split. Set data.passages to paragraphs or files."
)


def common_folder(files: Iterable[Path]) -> Path:
    return Path(os.path.commonpath([file.parent for file in files]))


@dataclass
class Reading:
    """What reading has found so far."""

    columns: dict[str, str] = field(default_factory=dict)  # by the part that each plays
    candidates: dict[str, list[str]] = field(default_factory=dict)  # for a part that several columns could play
    skipped: Counter[str] = field(default_factory=Counter)
    first_skipped: str | None = None
    repeated_headers: int = 0
    encodings: dict[str, None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    folder: Path | None = None  # that holds all of the source's files
    is_wrapped: bool = False  # whether a file that is read by lines has them broken in mid-sentence

    @property
    def has_only_text(self) -> bool:
        return not self.candidates and self.columns.keys() <= {"text", "passage", "group"}

    def open(self, path: Path, data: DataSettings, names: KnownNames, sample: int = 50) -> Table:
        """Read a file's table, and note what was guessed about it. `sample` is as in `read_table`."""
        if data.passages == "lines" or names.kind == "edges":
            table = read_table(
                path, names, header=data.header, encoding=data.encoding, separator=data.separator, sample=sample
            )
        else:
            table = read_prose(path, data.encoding, whole=data.passages == "files")
        if table.is_prose and data.columns.group:
            inside = path.relative_to(self.folder or path.parent)
            place = {"file": inside.as_posix(), "folder": inside.parent.as_posix()}
            table = replace(table, records=((where, record | place) for where, record in table.records))
        if table.encoding:
            self.encodings[table.encoding] = None
        if table.encoding_notice:
            self.notes.append(f"{table.encoding_notice} If that is garbled, set data.encoding.")
        if table.header_notice:
            self.notes.append(table.header_notice)
        return table

    def skip(self, reason: str, where: str) -> None:
        self.skipped[reason] += 1
        self.first_skipped = self.first_skipped or where

    def report(self, *, rows: int, **counts: Any) -> Report:
        """Build the report, given what only the caller has counted. `rows` are those that became part of the corpus."""
        return Report(
            rows=rows + self.repeated_headers,
            columns=self.columns,
            skipped=self.skipped.total(),
            skipped_reasons=dict(self.skipped),
            first_skipped=self.first_skipped,
            repeated_headers=self.repeated_headers,
            encoding=", ".join(self.encodings) or None,
            notes=list(dict.fromkeys([*self.notes, _WRAPPED] if self.is_wrapped else self.notes)),
            **counts,
        )
