"""Contents that look like something else: a node named like its header, an answer like JSON, a constant target."""

import numpy as np
import pytest

from hyt_core import InputError
from hyt_core.data.graphs.pairs import load_pairs
from hyt_core.data.loading import load_corpus
from hyt_core.data.sources import LOCAL
from hyt_core.settings import DataSettings
from tests.filling import first_task


def settings(path, text, **more):
    path.write_text(text)
    return DataSettings(source=str(path), tokenizer="bytes", **more)


def test_a_header_stays_a_header_when_a_node_has_its_name(tmp_path):
    edges = "person,parent\nperson,child\nperson,adult\nparent,mother\n"
    headed = load_pairs(settings(tmp_path / "a.csv", f"parent,child\n{edges}"), LOCAL)
    plain = load_pairs(settings(tmp_path / "b.csv", edges, header=False), LOCAL)
    assert np.array_equal(headed.targets, plain.targets)
    assert any("taken for a header" in note for note in headed.report.notes)


def test_an_edge_without_the_length_that_others_have_is_refused_with_its_line(tmp_path):
    lines = '{"source":"a","target":"b"}\n{"source":"b","target":"c","weight":2}\n'
    with pytest.raises(InputError, match="line 1"):
        load_pairs(settings(tmp_path / "a.jsonl", lines), LOCAL)


def test_a_copy_of_a_file_is_reported_under_its_own_name(tmp_path):
    text = "text,score\nsome words,1\n,2\nmore words,3\n"
    first, second = (load_corpus(settings(tmp_path / name, text)) for name in ("first.csv", "second.csv"))
    assert (first.fingerprint, "second.csv line 3" in str(second.report)) == (second.fingerprint, True)


def test_a_total_is_found_on_its_own_line(tmp_path):
    corpus = load_corpus(
        settings(tmp_path / "a.csv", "text,score\nhello there you,1\nmore words here,2\nTotal,3\n,4\n")
    )
    assert any("line 4" in note for note in corpus.report.notes)


def test_an_answer_may_be_a_pair_of_braces(tmp_path):
    corpus = load_corpus(settings(tmp_path / "a.csv", "question,passage,answer\nwhich set,the set {} is empty,{}\n"))
    assert np.count_nonzero(corpus.marks) == 2


def test_a_question_that_is_cut_counts_as_truncated(tmp_path):
    corpus = load_corpus(settings(tmp_path / "a.csv", "question,passage,answer\na long question,x,x\n", max_length=8))
    assert corpus.report.truncated == 1


def test_equal_targets_are_not_scaled_by_their_rounding(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,target\n" + "".join(f"row {n:04},0.1\n" for n in range(50)))
    task, _, _ = first_task(
        {"data": {"source": str(path), "tokenizer": "bytes"}, "task": {"kind": "regress"}, "token_counts": [27]}
    )
    assert (len(task.train), task.unit) == (3, 1.0)
