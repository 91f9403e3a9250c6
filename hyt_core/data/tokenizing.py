"""Tokenise examples into a corpus, a few hundred at a time so that memory holds little more than the ids."""

import math
import re
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.classes import MAX_CLASSES, ClassColumn
from hyt_core.data.corpus import Corpus, OptionalColumns, check_corpus_size, passage_key, text_key
from hyt_core.data.examples import YES_NO, Example, in_batches, read_examples
from hyt_core.data.reading import Reading, common_folder
from hyt_core.data.sources import class_folders
from hyt_core.data.tokenizer import ByteTokenizer, Tokenizer
from hyt_core.readers.columns import plain_name
from hyt_core.readers.numbers import parse_column
from hyt_core.settings import DataSettings, InputError
from hyt_core.settings.errors import quoted

MAX_TOKENS = 200_000_000  # they are held in memory while they are read
MAX_ROWS = 5_000_000

_TARGET, _LABEL = "data.columns.target", "data.columns.label"


def encode_examples(
    files: Sequence[Path],
    test_files: Sequence[Path],
    data: DataSettings,
    tokenizer: Tokenizer,
    optional: OptionalColumns,
    for_classes: bool = False,
) -> Corpus:
    """Return a corpus with a row for each example. It has answers and numeric targets, or `for_classes` classes."""
    builder = _Builder(data, tokenizer, optional, answers=not for_classes)
    builder.reading.folder = common_folder([*files, *test_files])
    if for_classes and not data.columns.label:
        builder.reading.class_folders = class_folders([*files, *test_files])
    for paths, held_out in ((files, False), (test_files, True)):
        for path in paths:
            builder.add_file(path, held_out)
    if not builder.passages:
        raise InputError(f"no row is usable: {dict(builder.reading.skipped) or 'all are empty'}")
    return builder.with_classes() if for_classes else builder.with_answers()


class _Builder:
    def __init__(self, data: DataSettings, tokenizer: Tokenizer, optional: OptionalColumns, *, answers: bool) -> None:
        self.optional = optional
        self.data = data
        self.tokenizer = tokenizer
        self.reading = Reading(wants_classes=not answers)
        self.answers = answers
        self.classes = ClassColumn()
        self.ids = array("i")
        self.marks = bytearray()
        self.offsets = array("q", [0])
        self.passages = array("q")
        self.answered = bytearray()
        self.held_out = bytearray()
        self.yes_no = array("f")
        self.targets: list[tuple[str, object]] = []
        self.all_minus_one: list[tuple[str, slice]] = []  # files in which every target is −1, and their rows
        self.text_tokens = 0
        self.truncated = 0
        self.unmatched = 0
        self.first_text_answer: Example | None = None

    def add_file(self, path: Path, held_out: bool) -> None:
        start = len(self.answered)
        earlier = self.first_text_answer
        hidden = True
        self.classes.start_file()
        for batch in in_batches(read_examples(path, self.data, self.reading, answers=self.answers)):
            self._add(batch, held_out)
            hidden = hidden and all(example.answer == "-1" for example in batch)
        if hidden:  # the hub writes -1 for every label of a split whose labels are secret
            self.answered[start:] = bytes(len(self.answered) - start)
            self.first_text_answer = earlier
        if all(str(target) in ("-1", "-1.0") for _, target in self.targets[start:]):
            self.all_minus_one.append((path.name, slice(start, len(self.targets))))

    def _add(self, batch: list[Example], held_out: bool) -> None:
        texts = list({text for example in batch for text in _texts(example)})
        encoded = dict(zip(texts, self.tokenizer.encode(texts), strict=True))
        counts_tokens = self.data.unit == "tokens"  # if not, every tokenizer must give the same rows and splits
        for example in batch:
            passage = encoded[example.passage]
            if not passage and counts_tokens:
                self.reading.skip("no tokens", example.where)
                continue
            question = None if example.question is None else encoded[example.question]
            ids, place = self.tokenizer.join(question, passage, self.data.max_length)
            ids = ids or [0]
            marks = bytearray(len(ids))
            is_bytes = type(self.tokenizer) is ByteTokenizer
            in_answer = _byte_marks(example) if is_bytes else _answer_marks(example, encoded)
            marks[place] = in_answer[: place.stop - place.start]
            if 1 in marks:  # most corpora have no answers, and then their marks take no memory
                self.marks += bytes(len(self.ids) - len(self.marks)) + marks
            self.ids.extend(ids)
            self.offsets.append(len(self.ids))
            self.passages.append(passage_key(passage) if counts_tokens else text_key(example.passage))
            self.optional.add(example.group, example.question, example.passage, example.answer)
            self.held_out.append(held_out)
            self.text_tokens += len(passage) + len(question or ())
            question_is_cut = question is not None and ids[len(self.tokenizer.opening) :][: len(question)] != question
            self.truncated += question_is_cut or place.stop - place.start < len(passage)
            self.unmatched += bool(example.answer) and not any(marks)
            self._add_labels(example)
        check_corpus_size(len(self.ids), len(self.passages), MAX_TOKENS, MAX_ROWS, "rows")

    def _add_labels(self, example: Example) -> None:
        answered = example.answer is not None
        self.answered.append(answered)
        self.classes.add(example.label)
        self.yes_no.append(YES_NO.get((example.answer or "").lower(), math.nan))
        if answered and math.isnan(self.yes_no[-1]):
            self.first_text_answer = self.first_text_answer or example
        self.targets.append(("", None) if example.target is None else (example.where, example.target))

    def _kind_of_answers(self) -> Literal["text", "yes_no"] | None:
        answered = sum(self.answered)
        yes_no = int(np.isfinite(self.yes_no).sum())
        if not answered:
            return None
        if self.data.answers != "auto":
            return self.data.answers
        odd = self.first_text_answer
        if odd is None:
            return "yes_no"
        if "question" not in self.reading.columns and not self.data.columns.answer:
            return None
        is_named_label = plain_name(self.reading.columns.get("answer", "")) in ("label", "labels")
        if 2 * yes_no > answered or (is_named_label and not self.data.columns.answer):
            raise InputError(
                f"{yes_no} of {answered} answers are yes/no labels, but {odd.where} has {quoted(odd.answer)}. Set this "
                "to yes_no to count such rows as unlabelled, or to text to look for every answer in its passage",
                "data.answers",
            )
        return "text"

    def _parsed_targets(self) -> tuple[list[float], InputError | None]:
        """Return the numeric targets, or NaNs and the reason why there are none."""
        missing = [math.nan] * len(self.targets)
        candidates = self.reading.candidates.get("target")
        if candidates:
            return missing, InputError(f"set it to one of {', '.join(map(repr, candidates))}", _TARGET)
        if "target" not in self.reading.columns:
            return missing, InputError("set it to the column of numbers to predict", _TARGET)
        try:
            return parse_column(self.targets, self.reading.columns["target"], self.data.decimal, "data.decimal"), None
        except InputError as error:
            return missing, error

    def _without_secret_targets(self, targets: NDArray[np.float64]) -> NDArray[np.float64]:
        """Take a file of −1s as unlabelled, unless −1 is plainly a value: the others are negative too, or all alike."""
        others = targets.copy()
        for _, rows in self.all_minus_one:
            others[rows] = np.nan
        values = np.unique(others[np.isfinite(others)])
        if not self.all_minus_one or len(values) == 1 or (values < 0).any():
            return targets
        names = ", ".join(name for name, rows in self.all_minus_one if rows.stop > rows.start)
        if names:
            self.reading.notes.append(f"Every target in {names} is −1, which is taken as a hidden label.")
        return others

    def with_answers(self) -> Corpus:
        answers = self._kind_of_answers()
        labels = np.where(np.array(self.answered, bool) & (answers == "text"), 0, np.nan).astype(np.float32)
        labels = np.array(self.yes_no, np.float32) if answers == "yes_no" else labels
        if answers == "yes_no" and self.reading.columns.get("target") == self.reading.columns.get("answer"):
            self.reading.columns.pop("target", None)  # `label` is a usual name for both, and this one is an answer
        parsed, problem = self._parsed_targets()
        targets = self._without_secret_targets(np.where(np.isfinite(parsed), parsed, np.nan))
        if not answers:
            self.reading.columns.pop("answer", None)
        # Other tasks only mention the classes, and not those of a column that is an answer or a number.
        played = [self.reading.columns.get("answer"), None if problem else self.reading.columns.get("target")]
        if self.reading.columns.get("label") in played or self.classes.overflowed:
            self.reading.columns.pop("label", None)
        counts = {
            "labelled": int(np.isfinite(labels).sum()),
            "answers": answers,
            "unmatched": self.unmatched if answers == "text" else 0,
            "with_target": int(np.isfinite(targets).sum()),
            "target_problem": str(problem) if problem else None,
            "target_setting": (problem.field if problem else None) or _TARGET,
            "classes": self.classes.finish()[1] if "label" in self.reading.columns else {},
        }
        marks = np.zeros(len(self.ids), np.uint8)
        if answers == "text":
            marks[: len(self.marks)] = np.frombuffer(self.marks, np.uint8)
        return self._corpus(counts, marks=marks, labels=labels, targets=targets)

    def with_classes(self) -> Corpus:
        column = self.reading.columns.get("label")
        candidates = self.reading.candidates.get("label")
        if candidates:
            raise InputError(f"set it to one of {', '.join(map(repr, candidates))}", _LABEL)
        if column is None:
            raise InputError(f"set it to the column of classes to predict{self.reading.other_columns}", _LABEL)
        if self.classes.overflowed:
            reason = f"{column!r} has over {MAX_CLASSES:,} distinct labels, which is the limit"
            advice = "For numbers, use regress"
            if self.classes.has_label_sets:
                advice = "Rows have several labels, and multi-label classifiers are not trained: keep one label a row"
            raise InputError(f"{reason}. {advice}", _LABEL)
        classes, counts, warnings = self.classes.finish()
        self.reading.notes += warnings
        return self._corpus({"labelled": sum(counts.values()), "classes": counts}, classes=classes, names=list(counts))

    def _corpus(self, counts: dict[str, Any], **columns: Any) -> Corpus:
        report = self.reading.report(
            rows=len(self.passages),
            tokens=len(self.ids),
            text_tokens=self.text_tokens,
            passages=len(set(self.passages)),
            truncated=self.truncated,
            **counts,
        )
        return Corpus.from_tokens(
            np.frombuffer(self.ids, np.int32),
            np.array(self.offsets, np.int64),
            passages=np.array(self.passages, np.int64),
            held_out=np.array(self.held_out, bool),
            vocab_size=self.tokenizer.vocab_size,
            report=report,
            **columns,
            **self.optional.arrays(),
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
    around = _around_answer(example)
    if around is None:
        wanted = set(encoded[example.answer or ""])
        return bytes(token in wanted for token in passage)
    before, through, after = (encoded[text] for text in around)
    start, stop = _shared_prefix(before, passage), _shared_prefix(through, passage)
    if stop < len(through):  # the answer ends inside a token
        stop = max(len(passage) - _shared_prefix(after[::-1], passage[::-1]), min(stop + 1, len(passage)))
    return bytes(start) + b"\1" * (stop - start) + bytes(len(passage) - max(start, stop))


def _byte_marks(example: Example) -> bytes:
    """Mark the answer's bytes. Without an offset it is looked for as text, since single bytes match everywhere."""
    passage = example.passage
    start = example.answer_start
    if start is None and example.answer:
        found = re.search(re.escape(example.answer), passage, re.IGNORECASE)
        start = found.start() if found else None
    if start is None or not example.answer:
        return bytes(len(passage.encode()))
    end = start + len(example.answer)
    before, inside, after = (len(part.encode()) for part in (passage[:start], passage[start:end], passage[end:]))
    return bytes(before) + b"\1" * inside + bytes(after)


def _shared_prefix(part: list[int], whole: list[int]) -> int:
    if whole[: len(part)] == part:
        return len(part)
    return next((i for i, (a, b) in enumerate(zip(part, whole, strict=False)) if a != b), len(whole))
