"""Keep track of how a source's files were read, for the corpus' report."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hyt_core.data.corpus import Report
from hyt_core.readers.columns import KnownNames
from hyt_core.readers.nested import with_paths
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
    wants_classes: bool = False
    class_folders: Counter[Path] = field(default_factory=Counter)  # with their files, where a folder names a class
    other_columns: str = ""  # a clause for an error that asks for a column

    @property
    def has_only_text(self) -> bool:
        return not self.candidates and self.columns.keys() <= {"text", "passage", "group"}

    def open(self, path: Path, data: DataSettings, names: KnownNames, sample: int = 50) -> Table:
        """Read a file's table, and note what was guessed about it. `sample` is as in `read_table`."""
        is_one_example = data.passages == "files"
        if data.passages == "lines" and self.class_folders:
            is_one_example = max(self.class_folders.values()) > 1  # unlike one list of lines for each class
        if (data.passages == "lines" and not is_one_example) or names.kind == "edges":
            table = read_table(
                path, names, header=data.header, encoding=data.encoding, separator=data.separator, sample=sample
            )
        else:
            table = read_prose(path, data.encoding, whole=is_one_example)
        place = self._place(path, data) if table.is_prose else {}
        paths = [name for name in vars(data.columns).values() if name and "." in name]
        if place or paths:
            records = ((where, with_paths(record, paths) | place) for where, record in table.records)
            table = replace(table, records=records)
        if table.encoding_notice and table.encoding not in self.encodings:
            self.notes.append(f"{table.encoding_notice} If that is garbled, set data.encoding.")
        if table.encoding:
            self.encodings[table.encoding] = None
        if table.notice:
            self.notes.append(table.notice)
        return table

    def _place(self, path: Path, data: DataSettings) -> dict[str, str | None]:
        """Return the columns that plain text gets from where its file lies."""
        place: dict[str, str | None] = {}
        if data.columns.group or data.columns.label:
            inside = path.relative_to(self.folder or path.parent)
            place = {"file": inside.as_posix(), "folder": inside.parent.as_posix()}
        if self.class_folders:
            place["label"] = path.parent.name if path.parent in self.class_folders else None
        return place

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
