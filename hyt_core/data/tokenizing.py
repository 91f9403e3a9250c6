"""Tokenise examples into a corpus, a few hundred at a time so that memory holds little more than the ids."""

import hashlib
import itertools
import math
from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np

from hyt_core.data.corpus import Corpus, Report
from hyt_core.data.examples import YES_NO, Example, Reading, read_examples
from hyt_core.data.tokenizer import Tokenizer
from hyt_core.readers.numbers import parse_column
from hyt_core.readers.records import plain_name
from hyt_core.settings import DataSettings, InputError
from hyt_core.settings.errors import quoted

MAX_TOKENS = 200_000_000
MAX_ROWS = 5_000_000

_TARGET = "data.columns.target"


def encode_files(files: Iterable[Path], test_files: Iterable[Path], data: DataSettings, tokenizer: Tokenizer) -> Corpus:
    builder = _Builder(data, tokenizer)
    for paths, held_out in ((files, False), (test_files, True)):
        for path in paths:
            builder.add_file(path, held_out)
    return builder.finish()


class _Builder:
    def __init__(self, data: DataSettings, tokenizer: Tokenizer) -> None:
        self.data, self.tokenizer, self.reading = data, tokenizer, Reading()
        self.ids, self.marks, self.offsets, self.passages = array("i"), bytearray(), array("q", [0]), array("q")
        self.answered, self.held_out, self.yes_no = bytearray(), bytearray(), array("f")
        self.targets: list[tuple[str, object]] = []
        self.text_tokens = self.truncated = self.unmatched = 0
        self.first_text_answer: Example | None = None

    def add_file(self, path: Path, held_out: bool) -> None:
        start, earlier, hidden = len(self.answered), self.first_text_answer, True
        examples = read_examples(path, self.data, self.reading)
        while batch := list(itertools.islice(examples, 256)):
            self._add(batch, held_out)
            hidden = hidden and all(example.answer == "-1" for example in batch)
        if hidden:  # the hub writes -1 for every label of a split whose labels are secret
            count, self.first_text_answer = len(self.answered) - start, earlier
            self.answered[start:], self.targets[start:] = bytes(count), [("", None)] * count

    def _add(self, batch: list[Example], held_out: bool) -> None:
        texts = list({text for example in batch for text in _texts(example)})
        encoded = dict(zip(texts, self.tokenizer.encode(texts), strict=True))
        for example in batch:
            passage = encoded[example.passage]
            if not passage:
                self.reading.skip("no tokens", example.where)
                continue
            question = None if example.question is None else encoded[example.question]
            ids, place = self.tokenizer.join(question, passage, self.data.max_length)
            marks = bytearray(len(ids))
            marks[place] = _answer_marks(example, encoded)[: place.stop - place.start]
            self.ids.extend(ids)
            self.marks += marks
            self.offsets.append(len(self.ids))
            self.passages.frombytes(hashlib.blake2b(array("i", passage).tobytes(), digest_size=8).digest())
            self.held_out.append(held_out)
            self.text_tokens += len(passage) + len(question or ())
            self.truncated += place.stop - place.start < len(passage)
            self.unmatched += bool(example.answer) and not any(marks)
            self._add_labels(example)
        if len(self.ids) > MAX_TOKENS or len(self.passages) > MAX_ROWS:
            raise InputError(f"the data is over the limit of {MAX_TOKENS:,} tokens or {MAX_ROWS:,} rows")

    def _add_labels(self, example: Example) -> None:
        answered = example.answer is not None
        self.answered.append(answered)
        self.yes_no.append(YES_NO.get((example.answer or "").lower(), math.nan))
        if answered and math.isnan(self.yes_no[-1]):
            self.first_text_answer = self.first_text_answer or example
        self.targets.append(("", None) if example.target is None else (example.where, example.target))

    def _answers_are_labels(self) -> bool:
        return (
            plain_name(self.reading.columns.get("answer", "")) in ("label", "labels") and not self.data.columns.answer
        )

    def _kind_of_answers(self) -> Literal["text", "yes_no"] | None:
        answered, yes_no = sum(self.answered), int(np.isfinite(self.yes_no).sum())
        if not answered:
            return None
        if self.data.answers != "auto":
            return self.data.answers
        if (odd := self.first_text_answer) is None:
            return "yes_no"
        if "question" not in self.reading.columns:
            return None
        if 2 * yes_no > answered or self._answers_are_labels():
            raise InputError(
                f"{yes_no} of {answered} answers are yes/no labels, but {odd.where} has {quoted(odd.answer)}. Set this "
                "to yes_no to count such rows as unlabelled, or to text to look for every answer in its passage",
                "data.answers",
            )
        return "text"

    def _parsed_targets(self) -> tuple[list[float], InputError | None]:
        """Return the numeric targets, or NaNs and the reason why there are none."""
        missing = [math.nan] * len(self.targets)
        if candidates := self.reading.target_candidates:
            return missing, InputError(f"set it to one of {', '.join(map(repr, candidates))}", _TARGET)
        if "target" not in self.reading.columns:
            return missing, InputError("set it to the column of numbers to predict", _TARGET)
        try:
            return parse_column(self.targets, self.reading.columns["target"], self.data.decimal, "data.decimal"), None
        except InputError as error:
            return missing, error

    def finish(self) -> Corpus:
        if not self.passages:
            raise InputError(f"no row is usable: {dict(self.reading.skipped) or 'all are empty'}")
        answers = self._kind_of_answers()
        labels = np.where(np.array(self.answered, bool) & (answers == "text"), 0, np.nan).astype(np.float32)
        labels = np.array(self.yes_no, np.float32) if answers == "yes_no" else labels
        if answers == "yes_no" and self.reading.columns.get("target") == self.reading.columns.get("answer"):
            self.reading.columns.pop("target", None)  # `label` is a usual name for both, and this one is an answer
        parsed, problem = self._parsed_targets()
        targets = np.where(np.isfinite(parsed), parsed, np.nan)
        report = Report(
            rows=len(self.passages) + self.reading.repeated_headers,
            labelled=int(np.isfinite(labels).sum()),
            tokens=len(self.ids),
            text_tokens=self.text_tokens,
            passages=len(set(self.passages)),
            columns={part: name for part, name in self.reading.columns.items() if part != "answer" or answers},
            skipped=self.reading.skipped.total(),
            skipped_reasons=dict(self.reading.skipped),
            first_skipped=self.reading.first_skipped,
            repeated_headers=self.reading.repeated_headers,
            truncated=self.truncated,
            answers=answers,
            unmatched=self.unmatched if answers == "text" else 0,
            with_target=int(np.isfinite(targets).sum()),
            encoding=", ".join(self.reading.encodings) or None,
            notes=self.reading.notes,
            target_problem=str(problem) if problem else None,
            target_setting=(problem.field if problem else None) or _TARGET,
        )
        return Corpus(
            ids=np.frombuffer(self.ids, np.int32),
            marks=np.frombuffer(self.marks, np.uint8) * np.uint8(answers == "text"),
            offsets=np.array(self.offsets, np.int64),
            passages=np.array(self.passages, np.int64),
            labels=labels,
            targets=targets,
            held_out=np.array(self.held_out, bool),
            vocab_size=self.tokenizer.vocab_size,
            report=report,
        )


def _texts(example: Example) -> list[str]:
    """List every text whose tokens the example needs."""
    return [example.passage, example.question or "", example.answer or "", *(_around_answer(example) or ())]


def _around_answer(example: Example) -> tuple[str, str, str] | None:
    """Return the passage before the answer, up to its end, and after it."""
    if example.answer_start is None or not example.answer:
        return None
    end = example.answer_start + len(example.answer)
    return example.passage[: example.answer_start].rstrip(), example.passage[:end], example.passage[end:]


def _answer_marks(example: Example, encoded: dict[str, list[int]]) -> bytes:
    """Return a byte for each token of the passage: 1 if it is in the answer.

    `tokenizers` 1.0 gives no character offsets, so an answer's span is found from where the tokens of the text
    around it stop matching those of the whole passage.
    """
    passage = encoded[example.passage]
    if (around := _around_answer(example)) is None:
        wanted = set(encoded[example.answer or ""])
        return bytes(token in wanted for token in passage)
    before, through, after = (encoded[text] for text in around)
    start, stop = _shared_prefix(before, passage), _shared_prefix(through, passage)
    if stop < len(through):  # the answer ends inside a token
        stop = max(len(passage) - _shared_prefix(after[::-1], passage[::-1]), min(stop + 1, len(passage)))
    return bytes(start) + b"\1" * (stop - start) + bytes(len(passage) - max(start, stop))


def _shared_prefix(part: list[int], whole: list[int]) -> int:
    if whole[: len(part)] == part:
        return len(part)
    return next((i for i, (a, b) in enumerate(zip(part, whole, strict=False)) if a != b), len(whole))
