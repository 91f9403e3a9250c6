"""Keep track of how a source's files were read, for the corpus' report."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hyt_core.data.corpus import Report
from hyt_core.readers.records import Table, read_table
from hyt_core.settings import DataSettings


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

    def open(
        self,
        path: Path,
        data: DataSettings,
        recognised: Callable[[str], bool],
        *,
        header: bool,
        edge_list: bool = False,
    ) -> Table:
        table = read_table(
            path, recognised, encoding=data.encoding, separator=data.separator, header=header, edge_list=edge_list
        )
        if table.encoding:
            self.encodings[table.encoding] = None
        if table.encoding_notice:
            self.notes.append(f"{table.encoding_notice} If that is garbled, set data.encoding.")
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
            notes=list(dict.fromkeys(self.notes)),
            **counts,
        )
