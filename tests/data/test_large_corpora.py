"""Books as a corpus; and a corpus that is mapped from disk is the same as one in memory."""

import gzip
import io
import mmap

import numpy as np
import pytest

from hyt_core import InputError
from hyt_core.data import mapped, passages
from hyt_core.data.cache import node_copy
from hyt_core.data.corpus import Corpus
from hyt_core.data.loading import load_passages, zipf_corpus
from hyt_core.readers import files
from hyt_core.settings import Columns, DataSettings
from hyt_core.store import Store
from hyt_core.sweep.archive import export_sweep, import_sweep
from tests.data.books import write_books
from tests.filling import first_task, plan_of, run_here, train_one


@pytest.fixture
def books(tmp_path):
    return str(tmp_path / "books"), write_books(tmp_path / "books")


@pytest.fixture
def all_is_large(monkeypatch, tmp_path):
    def switch():
        monkeypatch.setenv("HYT_CACHE", str(tmp_path / "own-cache"))
        monkeypatch.setattr(mapped, "LARGE_BYTES", 1000)
        monkeypatch.setattr(files, "HELD_BYTES", 3000)
        monkeypatch.setattr(passages, "_RECENT_KEYS", 7)

    return switch


def read(source, **data):
    return load_passages(DataSettings(source=source, tokenizer="bytes", **data))


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", None), mmap.mmap)


def test_books_are_read_by_paragraphs_or_whole_and_by_lines_with_a_warning(books):
    source, written = books
    every = [part for parts in written.values() for part in parts]
    by_paragraphs, whole, by_lines = (read(source, passages=one) for one in ("paragraphs", "files", "lines"))
    assert bytes(by_paragraphs.ids.tolist()).decode() == "".join(every)
    assert (by_paragraphs.report.passages, by_paragraphs.report.notes) == (len(every), [])
    assert (whole.report.passages, whole.report.notes) == (len(written), [])
    assert [note for note in by_lines.report.notes if "wrapped" in note and "data.passages" in note] != []


def test_lines_that_are_sentences_get_no_warning(books, tmp_path):
    sentences = [one for part in books[1]["0.txt"] for one in part.replace(". ", ".\n").splitlines()]
    (tmp_path / "sentences.txt").write_text("\n".join(sentences))
    assert read(str(tmp_path / "sentences.txt")).report.notes == []


def test_a_split_by_file_keeps_each_book_on_one_side(books):
    data = {"source": books[0], "tokenizer": "bytes", "passages": "paragraphs", "columns": {"group": "file"}}
    task, _, corpus = first_task({"data": data, "task": {"kind": "next_token"}})
    trained, tested = (set(corpus.groups[rows]) for rows in (task.train, task.test))
    assert (len(trained | tested), trained & tested) == (5, set())


@pytest.mark.parametrize(("group", "count"), [("file", 6), ("folder", 3)])
def test_chapters_of_one_name_are_told_apart_by_their_folders(group, count, tmp_path):
    for book in "abc":
        (tmp_path / book).mkdir()
        for chapter in "12":
            (tmp_path / book / f"{chapter}.txt").write_text(f"Chapter {chapter} of book {book}.\n")
    assert len(set(read(str(tmp_path), passages="files", columns=Columns(group=group)).groups)) == count


def test_an_indent_starts_a_paragraph_and_an_empty_book_is_counted(tmp_path):
    (tmp_path / "a.txt").write_text("  One\nand two.\n\tThree\n\n  A line\n  of verse\n")
    (tmp_path / "b.txt").write_text("")
    corpus = read(str(tmp_path), passages="paragraphs")
    found = [bytes(row.tolist()).decode() for row in np.split(corpus.ids, corpus.offsets[1:-1])]
    assert (found, corpus.report.first_skipped) == (["One and two.", "Three", "A line of verse"], "b.txt")


def test_a_table_has_no_paragraphs(tmp_path):
    (tmp_path / "rows.csv").write_text("text\none\ntwo\n")
    with pytest.raises(InputError, match=r"data.passages: is for plain text, and rows\.csv is a table"):
        read(str(tmp_path / "rows.csv"), passages="paragraphs")


@pytest.mark.parametrize(
    ("task", "model"), [("next_token", "hyt"), ("next_token", "ngrams"), ("masked", "transformer")]
)
def test_a_mapped_corpus_gives_the_same_trial(task, model, books, all_is_large, tmp_path):
    (tmp_path / "books" / "again.txt.gz").write_bytes(gzip.compress((tmp_path / "books" / "0.txt").read_bytes()))
    data = {"source": books[0], "tokenizer": "bytes", "passages": "paragraphs", "vocabulary": 12, "max_length": 32}
    spec = {"data": data, "task": {"kind": task}, "model": {"kind": model}, "token_counts": [3000]}
    if model != "ngrams":
        spec |= {"model": {"kind": model, "dim": 8}, "train": {"epochs": 1}}
    held, expected = first_task(spec)[2], train_one(spec)
    all_is_large()
    built, _, corpus = first_task(spec)
    assert (is_mapped(held.ids), is_mapped(corpus.ids), type(built.inputs)) == (False, True, mapped.Computed)
    assert (corpus.fingerprint, train_one(spec).scores) == (held.fingerprint, expected.scores)


def test_text_that_is_ascii_at_the_start_of_a_large_file_is_read_as_utf_8(all_is_large, tmp_path):
    all_is_large()
    (tmp_path / "a.txt").write_text("".join(f"line {i}\n" for i in range(1000)) + "café\n")
    assert bytes(read(str(tmp_path / "a.txt")).ids.tolist()).decode().endswith("line 999café")


def test_numpy_reads_the_file_and_we_read_numpy_s_and_damage_is_found(all_is_large, tmp_path):
    all_is_large()
    corpus, path = zipf_corpus(rows=200), tmp_path / "corpus"
    with path.open("w+b") as file:
        corpus.save(file)
        assert all(map(is_mapped, Corpus.load(file, corpus.fingerprint)._arrays().values()))
        assert Corpus.load(file, "another") is None
    ours = path.read_bytes()
    with path.open("w+b") as file:
        np.savez(file, **np.load(io.BytesIO(ours)))
        assert Corpus.load(file).fingerprint == corpus.fingerprint
    for damaged in (ours[:-500], ours[:5000] + b"\xff" + ours[5001:]):
        path.write_bytes(damaged)
        with path.open("rb") as file:
            assert Corpus.load(file) is None


def test_a_node_writes_its_copy_once_and_again_if_it_is_damaged(all_is_large):
    all_is_large()
    corpus, writes = zipf_corpus(rows=200), []

    def copy():
        return node_copy(corpus.fingerprint, lambda file: writes.append(corpus.save(file)))[0]

    assert (copy() == copy(), len(writes)) == (True, 1)
    copy().write_bytes(b"damaged")
    assert (copy().stat().st_size > 1000, len(writes)) == (True, 2)


def test_a_mapped_corpus_goes_through_the_store_and_an_archive(books, all_is_large, tmp_path):
    all_is_large()
    data = {"source": books[0], "tokenizer": "bytes", "passages": "files"}
    home, other = Store(tmp_path / "home"), Store(tmp_path / "other")
    sweep = run_here(home, {"data": data, "model": {"kind": "ngrams"}, "token_counts": [2000], "seeds": 1})
    export_sweep(home, sweep.id, tmp_path / "sweep.zip")
    import_sweep(other, tmp_path / "sweep.zip")
    assert is_mapped(other.read_corpus(sweep.trials.data_fingerprint[0]).ids)


def test_past_a_limit_the_cause_is_named(books, monkeypatch):
    spec = {"data": {"source": books[0], "tokenizer": "bytes"}, "model": {"kind": "ngrams"}, "token_counts": [9000]}
    monkeypatch.setattr("hyt_core.models.kinds.ngrams.Ngrams.max_tokens", 8000)
    with pytest.raises(InputError, match="token_counts: the ngrams model holds its training set in memory"):
        plan_of(Store(), spec)
    monkeypatch.setattr(passages, "MAX_WINDOWS", 100)
    with pytest.raises(InputError, match=r"or 100 windows of data\.max_length"):
        read(books[0], max_length=9)
