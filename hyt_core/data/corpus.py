"""A tokenised source, as a handful of flat arrays that workers can share without copying."""

import dataclasses
import hashlib
import io
import json
import zipfile
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from hyt_core.settings import DataSettings


@dataclass(frozen=True, kw_only=True)
class Report:
    """How a source was read."""

    rows: int  # all that were not skipped, whether or not a task can use them
    labelled: int
    tokens: int  # as t counts them: with special tokens, after truncation
    text_tokens: int  # without special tokens, before truncation
    passages: int
    columns: dict[str, str]
    skipped: int
    skipped_reasons: dict[str, int]
    first_skipped: str | None
    repeated_headers: int  # rows that only repeat the header, which no task uses
    truncated: int
    answers: Literal["text", "yes_no"] | None
    unmatched: int  # text answers with no token in their passage, whose targets are all 0
    with_target: int
    target_problem: str | None  # why the target column is unusable; only the regress task minds
    target_setting: str = "data.columns.target"  # the setting that would solve that problem
    encoding: str | None = None  # of the text files; several are joined by commas
    notes: list[str] = dataclasses.field(default_factory=list)  # on guesses that were made in reading

    def rows_that(self, count: int, what: str) -> list[str]:
        """Return a notice such as "3 of 120 rows were cut", or none if the count is 0."""
        return [f"{count} of {self.rows + self.skipped} rows {what}."] if count else []

    def notices(self, data: DataSettings) -> list[str]:
        """Return what the user should know about how the source was read, whatever the task."""
        reasons = ", ".join(f"{count} with {reason}" for reason, count in self.skipped_reasons.items())
        return [
            *self.notes,
            *self.rows_that(self.skipped, f"were skipped ({reasons}), the first at {self.first_skipped}"),
            *self.rows_that(self.repeated_headers, "repeat the header and are not used"),
            *self.rows_that(self.truncated, f"were cut to data.max_length = {data.max_length} tokens"),
        ]


@dataclass(frozen=True, kw_only=True, eq=False)
class Corpus:
    ids: NDArray[np.int32]  # [tokens]
    marks: NDArray[np.uint8]  # [tokens], 1 on the answer
    offsets: NDArray[np.int64]  # [rows + 1], where each row starts in `ids`
    passages: NDArray[np.int64]  # [rows], equal for rows that share a passage
    labels: NDArray[np.float32]  # [rows]: NaN if unlabelled, else the yes/no label, or 0 for a text answer
    targets: NDArray[np.float64]  # [rows], NaN where there is none
    held_out: NDArray[np.bool_]  # [rows], from `data.test_source`
    vocab_size: int
    report: Report

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that training can see, so a moved or re-saved file keeps it and a changed one does not."""
        digest = hashlib.sha256(f"{self.vocab_size} {self.report.answers}".encode())
        for _, array in sorted(self._arrays().items()):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    def to_bytes(self) -> bytes:
        about = json.dumps({"vocab_size": self.vocab_size, "report": dataclasses.asdict(self.report)})
        np.savez(file := io.BytesIO(), allow_pickle=False, about=np.array(about), **self._arrays())
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes | None) -> Self | None:
        """Read what `to_bytes` wrote. Returns None if the content is missing or damaged."""
        try:
            arrays = dict(np.load(io.BytesIO(content or b""), allow_pickle=False))
            about = json.loads(arrays.pop("about").item())
            known = {item.name for item in dataclasses.fields(Report)}  # a later release may report more
            report = Report(**{name: value for name, value in about["report"].items() if name in known})
            return cls(**arrays, vocab_size=about["vocab_size"], report=report)
        except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError, OSError, NotImplementedError):
            return None
