"""A tokenised source, as a handful of flat arrays that workers can share without copying."""

import dataclasses
import hashlib
import json
import zipfile
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from hyt_core.data import mapped
from hyt_core.settings import DataSettings, InputError

MAX_TEXT_BYTES = 2**30
TEXT_PARTS = ("question", "passage", "answer")


@dataclass(frozen=True, kw_only=True)
class Report:
    """How a source was read."""

    rows: int  # all that were not skipped, whether or not a task can use them
    labelled: int = 0
    tokens: int  # as t counts them: with special tokens, after truncation
    text_tokens: int  # without special tokens, before truncation
    passages: int
    columns: dict[str, str] = dataclasses.field(default_factory=dict)
    skipped: int = 0
    skipped_reasons: dict[str, int] = dataclasses.field(default_factory=dict)
    first_skipped: str | None = None
    repeated_headers: int = 0  # rows that only repeat the header, which no task uses
    truncated: int = 0
    answers: Literal["text", "yes_no"] | None = None
    unmatched: int = 0  # text answers with no token in their passage, whose targets are all 0
    with_target: int = 0
    target_problem: str | None = None  # why the target column is unusable; only the regress task minds
    target_setting: str = "data.columns.target"  # the setting that would solve that problem
    encoding: str | None = None  # of the text files; several are joined by commas
    notes: list[str] = dataclasses.field(default_factory=list)  # on guesses that were made in reading
    classes: dict[str, int] = dataclasses.field(default_factory=dict)  # the rows of each, where there are labels
    nodes: int = 0  # of a graph
    edges: int = 0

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
    classes: NDArray[np.int32] | None = None  # [rows], for classify; −1 if unlabelled
    edges: NDArray[np.int32] | None = None  # [edges, 2], of a graph
    names: list[str] | None = None  # of the classes, or of the nodes
    groups: NDArray[np.int64] | None = None  # [rows], equal for rows with one value of `data.columns.group`
    text: NDArray[np.uint8] | None = None  # UTF-8. It is kept only for the models that read it
    text_offsets: NDArray[np.int64] | None = None  # [3·rows + 1], where each of a row's `TEXT_PARTS` starts

    @classmethod
    def from_tokens(cls, ids: NDArray[np.int32], offsets: NDArray[np.int64], **given: Any) -> Self:
        """Build a corpus. Unless `given` says otherwise, each row is a passage of its own, with no label or target."""
        rows = len(offsets) - 1
        blank: dict[str, Any] = {
            "marks": np.zeros(len(ids), np.uint8),  # whose pages take no memory until they are written
            "passages": None if "passages" in given else np.arange(rows, dtype=np.int64),
            "labels": np.full(rows, np.nan, np.float32),
            "targets": np.full(rows, np.nan),
            "held_out": np.zeros(rows, bool),
        }
        return cls(ids=ids, offsets=offsets, **blank | given)

    @property
    def has_tokens(self) -> bool:
        """Whether it was tokenised. If not, each row is one placeholder."""
        return self.vocab_size > 1

    @cached_property
    def longest_row(self) -> int:
        return int(np.diff(self.offsets).max())

    @property
    def letters_per_row(self) -> float:
        """The mean length in bytes of a row's text, for estimates of time."""
        return 0.0 if self.text is None else len(self.text) / len(self.passages)

    def texts(self, part: str, rows: NDArray[np.int64]) -> list[str]:
        """Return one of the `TEXT_PARTS` of some rows."""
        assert self.text is not None and self.text_offsets is not None
        places = len(TEXT_PARTS) * rows + TEXT_PARTS.index(part)
        spans = zip(self.text_offsets[places].tolist(), self.text_offsets[places + 1].tolist(), strict=True)
        text = self.text.data
        return [str(text[start:stop], "utf-8") for start, stop in spans]

    def whole_texts(self, rows: NDArray[np.int64]) -> list[str]:
        """Return the passages of some rows, each on the line after its question if it has one."""
        passages = self.texts("passage", rows)
        if "question" not in self.report.columns:
            return passages
        return list(map("\n".join, zip(self.texts("question", rows), passages, strict=True)))

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    @cached_property
    def fingerprint(self) -> str:
        """Hash all that training can see, so a moved or re-saved file keeps it and a changed one does not."""
        digest = hashlib.sha256(f"{self.vocab_size} {self.report.answers}".encode())
        for _, values in sorted(self._arrays().items()):
            digest.update(np.ascontiguousarray(values).data)
        if self.names is not None:
            digest.update(json.dumps(self.names).encode())
        return digest.hexdigest()[:16]

    @property
    def is_large(self) -> bool:
        return sum(values.nbytes for values in self._arrays().values()) > mapped.LARGE_BYTES

    def save(self, file: IO[bytes]) -> None:
        about = json.dumps({"vocab_size": self.vocab_size, "report": vars(self.report), "names": self.names})
        mapped.save_arrays(file, {"about": np.array(about)} | self._arrays())

    @classmethod
    def load(cls, file: IO[bytes], fingerprint: str | None = None) -> Self | None:
        """Read what `save` wrote, or map it if it is large. Returns None if it is damaged, or is another corpus."""
        try:
            arrays = mapped.load_arrays(file)
            about = json.loads(arrays.pop("about").item())
            known = {item.name for item in dataclasses.fields(Report)}  # a later release may report more
            report = Report(**{name: value for name, value in about["report"].items() if name in known})
            corpus = cls(**arrays, vocab_size=about["vocab_size"], report=report, names=about.get("names"))
        except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError, OSError, NotImplementedError):
            return None
        return corpus if fingerprint is None or corpus.fingerprint == fingerprint else None


class OptionalColumns:
    """Collects the arrays that only some corpora have, so that the others keep their fingerprints."""

    def __init__(self, *, keeps_text: bool) -> None:
        self.keeps_text = keeps_text
        self._groups = array("q")
        self._text = bytearray()
        self._text_offsets = array("q", [0])

    def add(self, group: str | None, question: str | None, passage: str, answer: str | None) -> None:
        if group is not None:
            self._groups.append(passage_key(list(group.encode())))
        for part in (question, passage, answer) if self.keeps_text else ():
            self._text += (part or "").encode()
            self._text_offsets.append(len(self._text))
        if len(self._text) > MAX_TEXT_BYTES:
            raise InputError(f"the text is over the limit of {MAX_TEXT_BYTES:,} bytes")

    def arrays(self) -> dict[str, Any]:
        found: dict[str, Any] = {"groups": np.array(self._groups, np.int64)} if self._groups else {}
        if self.keeps_text:
            found |= {
                "text": np.frombuffer(self._text, np.uint8),
                "text_offsets": np.array(self._text_offsets, np.int64),
            }
        return found


def text_key(text: str) -> int:
    """Hash a passage whatever its case and spacing. Where examples are counted, no tokenizer has a say in the split."""
    return passage_key(list(" ".join(text.casefold().split()).encode()))


def passage_key(tokens: Sequence[int]) -> int:
    """Hash a passage's tokens, so that rows which share a passage can be kept on one side of a split."""
    return int.from_bytes(hashlib.blake2b(array("i", tokens).tobytes(), digest_size=8).digest(), "little", signed=True)


def check_corpus_size(tokens: int, rows: int, most_tokens: int, most_rows: int, what: str) -> None:
    if tokens > most_tokens or rows > most_rows:
        raise InputError(f"the data is over the limit of {most_tokens:,} tokens or {most_rows:,} {what}")
