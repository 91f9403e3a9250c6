"""Files of examples that could be misread without a word."""

import json

import numpy as np
import pytest

from hyt_core.data.loading import load_classes, load_corpus
from hyt_core.settings import Columns, DataSettings

LINES = [f"note {i} on a quiet street" for i in range(12)]


@pytest.fixture
def read(tmp_path):
    def read(files, load=load_corpus, **columns):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        source = tuple(str(tmp_path / name) for name in files)
        return load(DataSettings(source=source, tokenizer="bytes", columns=Columns(**columns)))

    return read


def table(header, row):
    return header + "".join(row(i, line) + "\n" for i, line in enumerate(LINES))


def json_lines(record):
    return table("", lambda _, line: json.dumps(record(line)))


def test_a_file_of_minus_ones_loses_only_targets_that_are_plainly_hidden(read):
    def file(label):
        return table("text,label,score\n", lambda i, line: f"{line},{label(i)},{i}")

    against, towards, graded = file(lambda _: -1), file(lambda _: 1), file(lambda i: i / 2)
    assert read({"a.csv": against, "b.csv": towards}, target="score").report.with_target == 24
    assert read({"a.csv": against, "b.csv": towards}, target="label").report.with_target == 24
    hidden = read({"a.csv": against, "b.csv": graded}, target="label").report
    assert (hidden.with_target, "Every target in a.csv is −1" in hidden.notes[0]) == (12, True)


@pytest.mark.parametrize(
    "row", [lambda i, line: f"{line}\t{i % 2}", lambda i, line: f"{['ham', 'spam'][i % 2]}\t{line}"]
)
def test_a_table_without_a_header_keeps_its_first_row(row, read):
    corpus = read({"a.tsv": table("", row)}, load_classes)
    assert (corpus.report.rows, list(corpus.report.classes.values())) == (12, [6, 6])
    assert bytes(corpus.ids[:6].tolist()) == b"note 0"


@pytest.mark.parametrize(
    "record",
    [
        lambda line: {"messages": [{"role": "user", "content": "hi"}, {"role": "bot", "content": line}]},
        lambda line: {"conversations": [{"from": "user", "value": "hi"}, {"from": "bot", "value": line}]},
        lambda line: {
            "messages": [
                {"role": r, "content": [{"type": "text", "text": t}]} for r, t in (("user", "hi"), ("bot", line))
            ]
        },
    ],
)
def test_a_chat_is_its_messages(record, read):
    corpus = read({"chat.jsonl": json_lines(record)})
    assert bytes(corpus.ids[: corpus.offsets[1] - 1].tolist()).decode() == f"user: hi\nbot: {LINES[0]}"


def test_a_named_answer_needs_no_question(read):
    corpus = read(
        {"a.jsonl": json_lines(lambda line: {"input": line, "output": "quiet"})}, passage="input", answer="output"
    )
    assert (corpus.report.labelled, bytes(corpus.ids[np.flatnonzero(corpus.marks)].tolist())) == (12, b"quiet" * 12)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.csv", table("review,rating\n", lambda i, line: f"{line},{i}") + "TOTAL:,66\n", "row of totals"),
        ("a.txt", "EU NNP B-NP B-ORG\nrejects VBZ B-VP O\n\n" * 8, "looks like CoNLL"),
        ("a.txt", "one\nword\neach\n\n" * 8, "looks like CoNLL"),
    ],
)
def test_rows_that_are_no_examples_are_warned_of(name, text, words, read):
    assert words in read({name: text}).report.notes[0]
    assert read({"plain.txt": "\n".join(LINES)}).report.notes == []
