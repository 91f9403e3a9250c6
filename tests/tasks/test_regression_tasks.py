"""Tokens, targets, splits and subsets: what makes a curve trustworthy."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from hyt_core import InputError
from hyt_core.data import loading
from hyt_core.data.loading import load_corpus
from hyt_core.settings import DataSettings, ModelSettings, Settings, TaskSettings, TrainSettings
from hyt_core.tasks.prepare import build_task, inspect_source, resolve_task
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.splits import lengths_of

CLS, SEP, A, B, C = 2, 3, 4, 5, 6


@pytest.fixture
def corpus_of(tmp_path, tokenizer):
    def load(rows, **data):
        (path := tmp_path / "rows.json").write_text(json.dumps(rows))
        return load_corpus(DataSettings(source=str(path), tokenizer=tokenizer, **data))

    return load


@pytest.fixture
def questions(corpus_of):
    rows = [{"question": "a " * (1 + i % 7), "passage": f"b {i // 3}", "answer": "b", "score": i} for i in range(300)]
    return corpus_of(rows)


@pytest.mark.parametrize(
    ("answer", "marks"),
    [({"text": "b", "answer_start": 4}, [0, 0, 1]), ("b", [1, 0, 1]), ("z", [0, 0, 0])],
    ids=["by offset", "by id", "no match"],
)
def test_the_answer_marks_passage_tokens_only(answer, marks, corpus_of):
    corpus = corpus_of([{"question": "B a", "context": "b c b", "answers": [answer]}])
    assert corpus.ids.tolist() == [CLS, B, A, SEP, B, C, B, SEP]
    assert corpus.marks.tolist() == [0, 0, 0, 0, *marks, 0]


def test_skipped_unlabelled_and_truncated_rows_are_counted_and_text_stays_text(corpus_of):
    rows = [("a", "[SEP]", "yes"), ("a", " ", "no"), ("a", "b", None), ("a", "b " * 99, "no")]
    corpus = corpus_of([dict(zip(("question", "passage", "answer"), row, strict=True)) for row in rows], max_length=12)
    report = corpus.report
    assert (report.rows, report.skipped, report.labelled, report.truncated, report.answers) == (3, 1, 2, 1, "yes_no")
    assert (np.diff(corpus.offsets).tolist(), (corpus.ids == SEP).sum()) == ([9, 5, 12], 6)


def test_minus_one_is_a_label_unless_all_are(corpus_of):
    signed, hidden = (corpus_of([{"text": "a", "label": label} for label in labels]) for labels in ([1, -1], [-1, -1]))
    assert (signed.targets.tolist(), signed.report.labelled) == ([1, -1], 0)
    assert (hidden.report.with_target, hidden.report.labelled) == (0, 0)


def test_answers_that_are_in_no_passage_are_refused(corpus_of):
    corpus = corpus_of([{"question": "a", "passage": "b", "answer": answer} for answer in ("WAHR", "FALSCH")])
    assert corpus.report.unmatched == 2
    with pytest.raises(InputError, match="every target would be 0"):
        resolve_task(Settings(), corpus)


def test_files_with_different_target_columns_are_not_pooled(tmp_path, tokenizer):
    for name in ("stars", "score"):
        (tmp_path / f"{name}.csv").write_text(f"text,{name}\na,3\n")
    corpus = load_corpus(DataSettings(source=str(tmp_path), tokenizer=tokenizer))
    with pytest.raises(InputError, match="one of 'score', 'stars'"):
        resolve_task(Settings(task=TaskSettings(kind="regress")), corpus)


def test_a_source_is_tokenised_once_and_its_fingerprint_follows_its_content(tmp_path, tokenizer, monkeypatch):
    def fingerprint(path):
        return load_corpus(DataSettings(source=str(path), tokenizer=tokenizer)).fingerprint

    (path := tmp_path / "a.txt").write_text("one line\nanother\n")
    (tmp_path / "elsewhere").mkdir()
    first, moved = fingerprint(path), shutil.copy(path, tmp_path / "elsewhere")
    path.write_text("one line\nanothes\n")
    assert fingerprint(path) != first
    monkeypatch.setattr(loading, "encode_examples", None)
    assert fingerprint(moved) == first


def test_no_passage_is_in_two_parts_of_the_split(questions):
    split = task_kind("answer").split(Settings(train=TrainSettings(patience=1)), questions)
    parts = [set(questions.passages[rows]) for rows in (split.pool, split.validation, split.test)]
    assert list(map(len, parts)) == [72, 8, 20]
    assert len(set.union(*parts)) == 100


def test_subsets_are_nested_in_t_and_independent_across_seeds(questions, tmp_path, tokenizer):
    settings = resolve_task(Settings(), questions)
    small, large, other = (build_task(settings, questions, t, seed) for t, seed in ((300, 0), (900, 0), (300, 1)))
    count = len(small.train)
    assert large.train[:count].tolist() == small.train.tolist()
    assert small.count_tokens(small.train) <= 300 < lengths_of(large.train[: count + 1], questions.offsets).sum()
    assert len(set(small.train) & set(other.train)) < count / 2
    assert small.test.tolist() == other.test.tolist()
    most = inspect_source(
        Settings(data=DataSettings(source=str(tmp_path / "rows.json"), tokenizer=tokenizer))
    ).max_tokens
    assert len(build_task(settings, questions, most, 0).train) == 240


def test_a_separate_test_file_is_the_test_set_and_its_passages_are_not_trained_on(tmp_path, tokenizer):
    (tmp_path / "train.txt").write_text("a\nb\nc\n")
    (tmp_path / "test.txt").write_text("c\nd\n")
    data = DataSettings(source=str(tmp_path / "train.txt"), test_source=str(tmp_path / "test.txt"), tokenizer=tokenizer)
    split = task_kind("denoise").split(Settings(data=data), load_corpus(data))
    assert (split.pool.tolist(), split.test.tolist(), split.leaked) == ([0, 1], [3, 4], 1)


def test_the_regress_baseline_is_the_training_mean_in_the_user_s_units(questions):
    task = build_task(resolve_task(Settings(task=TaskSettings(kind="regress")), questions), questions, 900, 0)
    scores = pd.Series(range(300))
    baseline = task_kind("regress").objective.baseline_means(task)["rmse"] ** 0.5 * task.unit
    assert baseline == pytest.approx(((scores[task.test] - scores[task.train].mean()) ** 2).mean() ** 0.5)


@pytest.mark.parametrize("kind", ["denoise", "teacher", "holder"])
def test_noise_has_the_stated_size_and_is_drawn_once(kind):
    corpus = loading.zipf_corpus(rows=2000) if kind == "denoise" else None
    settings = Settings(task=TaskSettings(kind=kind, noise=0.3), model=ModelSettings(dim=6))
    task, again = (build_task(settings, corpus, tokens, seed) for tokens, seed in ((500, 0), (900, 1)))
    at = task.targets_at(task.test)
    noise = task.targets.values(at) - task.targets.values(at, clean=True)
    assert np.sqrt((noise**2).sum(1).mean()) == pytest.approx(0.3, rel=0.02)
    assert again.targets.values(at) == pytest.approx(task.targets.values(at), abs=1e-6)


def test_without_the_hub_the_error_says_how_to_use_a_local_copy():
    with pytest.raises(InputError, match=r"\$HYT_DATA_DIR/tweetqa/"):
        load_corpus(DataSettings(source="tweetqa"))
