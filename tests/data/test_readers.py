"""A file as people really save it reads like a clean one, or is refused with the setting that settles it."""

import bz2
import csv
import gzip
import json
import lzma
import random
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyt_core import InputError
from hyt_core.data.examples import YES_NO, read_examples
from hyt_core.data.loading import load_corpus
from hyt_core.data.reading import Reading
from hyt_core.readers import files
from hyt_core.results.imported.options import TableOptions
from hyt_core.results.imported.table import read_curves
from hyt_core.settings import Columns, DataSettings
from hyt_core.sweep.planning.spec import parse_spec
from hyt_core.sweep.planning.spec.files import read_spec_file
from hyt_service.cli import main
from tests.support import SHARED, needs_shared

WORDS = st.sampled_from(["why", "café", "it's", "a,b", 'say "no" now', "x;y", "1|2", "€5", "two\nlines", "NA", "=1+1"])
TEXTS = st.lists(WORDS, min_size=1, max_size=5).map(" ".join)
ROWS = st.lists(st.tuples(TEXTS, TEXTS, st.booleans()), min_size=2, max_size=6)
NAMES = ["question", "passage", "answer"]


def read(path, **data):
    return list(read_examples(path, DataSettings(**data), Reading()))


def table(rows, draw):
    case, labels = (
        draw(st.sampled_from([str.lower, str.upper, str.title])),
        draw(st.sampled_from([(False, True), (0, 1), ("no", "yes"), ("FALSE", "TRUE")])),
    )
    return pd.DataFrame([(q, p, labels[a]) for q, p, a in rows], columns=[case(name) for name in NAMES])


def assert_reads_back(rows, name, content, zipped):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name + ".gz" * zipped)).write_bytes(gzip.compress(content) if zipped else content)
        assert [(e.question, e.passage, YES_NO[e.answer.lower()]) for e in read(path)] == rows


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(ROWS, st.data())
def test_a_text_table_in_any_ordinary_form(rows, data):
    def choose(*options):
        return data.draw(st.sampled_from(options))

    frame, separator = table(rows, data.draw), choose(",", ";", "\t", "|")
    frame.columns = [choose("{}", " {} ").format(name) for name in frame]
    quoting = choose(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    text = frame.to_csv(sep=separator, index=choose(False, True), quoting=quoting, lineterminator="\n")
    text = choose("", f"sep={separator}\n", "Exported rows\n\n") + text + choose("", "\n\n", separator * 2 + "\n")
    line_end = choose("\n", "\r\n", "\r")
    legacy = "mac-roman" if line_end == "\r" else "cp1252"  # Excel's on a Mac, and on Windows
    content = text.replace("\n", line_end).encode(choose("utf-8", "utf-8-sig", "utf-16", legacy))
    assert_reads_back(rows, choose("a.csv", "a.TSV", "a.txt"), content, choose(False, True))


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(ROWS, st.data())
def test_json_and_parquet_in_any_ordinary_form(rows, data):
    frame, form = (
        table(rows, data.draw),
        data.draw(st.sampled_from(["columns", "records", "index", "split", "table", "lines", "parquet"])),
    )
    if form == "parquet":
        return assert_reads_back(rows, "a.parquet", frame.to_parquet(), data.draw(st.booleans()))
    text = frame.to_json(orient="records", lines=True) if form == "lines" else frame.to_json(orient=form)
    content = text.encode(data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))
    return assert_reads_back(rows, "a.json", content, data.draw(st.booleans()))


def test_a_folder_and_a_saved_datasets_folder_equal_the_single_file(tmp_path, tokenizer):
    import datasets

    frame = pd.DataFrame({"question": list("abcd"), "context": list("efgh"), "answer": list("efgh")})
    frame.to_csv(tmp_path / "whole.csv")
    (tmp_path / "parts").mkdir()
    frame[:2].to_json(tmp_path / "parts/01-licensed.json")
    frame[2:].to_parquet(tmp_path / "parts/licensed.parquet")
    (tmp_path / "parts/README.txt").write_text("Not data.")
    (tmp_path / "joined.csv").write_text(frame[:2].to_csv() + frame[2:].to_csv())
    datasets.Dataset.from_pandas(frame).save_to_disk(tmp_path / "saved")
    found = [
        load_corpus(DataSettings(source=str(tmp_path / name), tokenizer=tokenizer))
        for name in ("whole.csv", "parts", "saved", "joined.csv")
    ]
    assert (found[0].report.rows, len({corpus.fingerprint for corpus in found})) == (4, 1)
    assert found[-1].report.repeated_headers == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"PK\x03\x04....", "workbook"),
        ("a.csv.xz", lzma.compress(b"text\na\n")[:-9], "cannot be read"),
        ("a.csv", b"foo,bar\n1,2\n", "data.columns.text"),
        ("a.csv", b"question,passage,context\na,b,c\n", "data.columns.passage"),
        ("a.csv", b"text,text\na,b\n", "two columns named"),
        ("a.csv", b"question,passage\na,b\nc,d,e\n", "line 3 has 3 cells"),
        ("a.csv", b'question,passage\na,"b\nc,d\n', "line 2 has a misplaced or unclosed quote"),
        ("a.csv", bytes(range(256)) * 9, "damaged or is not text"),
        ("a.jsonl", b'{"text": "a"}\n{"text": \n', "line 2 is not valid JSON"),
        ("a.json", b'[{"text": "a", "text": "b"}]', "appears twice"),
        ("a.json", b"[" * 100_000, "nested deeper"),
        ("a.txt.gz", gzip.compress(b"some text\n" * 99)[:-9], "cannot be read"),
        ("a.txt", b"x" * (2**22 + 1), "over the limit"),
        ("a.parquet", b"PAR1 no more", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_or_ambiguous_file_is_refused_with_its_cause(name, content, message, tmp_path):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(path)


@pytest.mark.parametrize(
    ("name", "text", "passages"),
    [
        ("a.csv", "id,kind,parent,body\n1,post,x,one\n2,comment,answer,two\n", ["one", "two"]),
        ("a.csv", ",text\n0,one\n1,two\n", ["one", "two"]),
        ("a.csv", "Exported,today\ntext,label\none,1\n", ["one"]),
        ("a.txt", "Story, as told\nFirst, we walked\n", ["Story, as told", "First, we walked"]),
        ("a.json", '{"p": {"text": "one"}, "q": {"text": "two"}}', ["one", "two"]),
    ],
)
def test_data_is_not_taken_for_a_header(name, text, passages, tmp_path):
    (path := tmp_path / name).write_text(text)
    assert [example.passage for example in read(path)] == passages


LEGACY = {
    "cp1250": "Film był świetny, gorąco polecam każdemu. Zażółć gęślą jaźń.",
    "iso8859-2": "Film był świetny, gorąco polecam każdemu, jeśli się podoba.",
    "cp1251": "Фильм был отличный, всем советую посмотреть.",
    "koi8-r": "Фильм был отличный, всем советую посмотреть.",
    "cp1252": "Le café était déjà froid, mais la “crème brûlée” était très bonne.",
    "mac-roman": "Le café était déjà froid, mais la crème brûlée était très bonne.",
    "cp1253": "Η ταινία ήταν πολύ καλή, την προτείνω σε όλους.",
    "cp1254": "Film çok güzeldi, oyuncular harikaydı ve herkese şiddetle tavsiye ediyorum, değil mi?",
    "cp1255": "הסרט היה מצוין, אני ממליץ לכולם",
    "cp1256": "كان الفيلم رائعا وأنصح الجميع بمشاهدته",
    "cp1257": "Filmas buvo puikus, rekomenduoju žiūrėti visiems, ačiū už šį vakarą.",
    "cp932": "この映画はとても面白かったです。皆さんにお勧めします。①",
    "gbk": "这部电影非常好看，我推荐给大家。",
    "big5": "這部電影非常好看，我推薦給大家。",
    "cp949": "이 영화는 정말 재미있었어요. 모두에게 추천합니다.",
    "utf-16-le": "No byte-order mark.",
    "utf-8": "Escapes ~{<:Ky2;S{#,NpJ)l6HK!#~} and +AGE- are only text.",
}


@pytest.mark.parametrize("encoding", LEGACY)
def test_a_legacy_encoding_reads_as_written(encoding, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(f'text,stars\n"{LEGACY[encoding]}",5\n'.encode(encoding))
    assert [example.passage for example in read(path)] == [LEGACY[encoding]]


def test_inspect_shows_a_guessed_encoding_with_a_sample_and_the_setting_overrides_it(tmp_path, tokenizer, capsys):
    (path := tmp_path / "a.txt").write_bytes(LEGACY["cp1250"].encode("cp1250"))
    assert main(["data", "inspect", str(path), "--tokenizer", tokenizer]) == 0
    out, err = capsys.readouterr()
    assert ["encoding", "cp1250"] in [line.split() for line in out.splitlines()]
    assert "read as cp1250, a guess, which gives 'Film był świetny" in err
    assert main(["data", "inspect", str(path), "--tokenizer", tokenizer, "--encoding", "cp1252", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["encoding"], found["notes"]) == ("cp1252", [])
    assert read(path, encoding="cp1252")[0].passage.startswith("Film by³ œwietny")


def test_utf8_whose_only_accent_comes_late_is_utf8(tmp_path):
    (path := tmp_path / "a.txt").write_text("plain words\n" * 50_000 + "café\n")
    assert read(path)[-1].passage == "café"


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.jsonl.bz2", bz2.compress),
        ("a.jsonl.xz", lzma.compress),
        ("a.jsonl.zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
        ("a.jsonl", gzip.compress),
        ("unpacked-by-the-browser.jsonl.gz", bytes),
    ],
)
def test_compression_is_told_from_the_content(name, pack, tmp_path):
    (path := tmp_path / name).write_bytes(pack(b'{"text": "one"}\n{"text": "two"}\n'))
    assert [example.passage for example in read(path)] == ["one", "two"]


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    def save(**sheets):
        with pd.ExcelWriter(path := tmp_path / "a.xlsx") as file:
            for title, rows in sheets.items():
                pd.DataFrame(rows).to_excel(file, sheet_name=title, header=False, index=False)
        return path

    rows = [["Text", None, None], [None] * 3, ["Text", "Tokens", "RMSE"], ["NA", 1000, 0.125], [7, 2000, None]]
    path = save(notes=[["Made in May"]], runs=rows)
    assert [example.passage for example in read(path)] == ["NA", "7"]
    (series,) = read_curves(path, TableOptions()).series
    assert (series.tokens.tolist(), series.values[0, 0]) == ([1000, 2000], 0.125)
    with pytest.raises(InputError, match=r"a table on each of \['first', 'second'"):
        read(save(first=rows, second=rows))


def test_a_small_gzip_cannot_unpack_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2**20)
    (path := tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"a\n" * 2**20))
    with pytest.raises(InputError, match="more than the limit"):
        read(path)


def test_damaged_files_give_clear_errors_only(tmp_path):
    frame = pd.DataFrame({"text": ["a b", 'c "d"'], "tokens": [10, 20], "rmse": [0.5, 0.25]})
    squad = {"data": [{"paragraphs": [{"context": "a b", "qas": [{"question": "q", "answers": [{"text": "b"}]}]}]}]}
    samples = {
        "a.csv": frame.to_csv().encode(),
        "a.json": frame.to_json().encode(),
        "b.json": json.dumps(squad).encode(),
        "a.jsonl.gz": gzip.compress(frame.to_json(orient="records", lines=True).encode(), mtime=0),
        "a.parquet": frame.to_parquet(),
        "a.yaml": b"data: {source: x}\ntoken_counts: {start: 1k, stop: 2k, num: 2}\nvary:\n  model.dim: [1, 2]\n",
    }
    pieces = [
        b"",
        b"\0",
        b"\xff",
        b"\n",
        b"null",
        b"1e999",
        b"[]",
        b"{}",
        b"\\ud800",
        *(bytes([c]) for c in b'",:[{-*&!'),
    ]
    readers = (read, lambda path: read_curves(path, TableOptions()), lambda path: parse_spec(read_spec_file(path)))
    chance, refused = random.Random(0), 0
    for _ in range(1500):
        name, content = chance.choice(list(samples.items()))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(content))
            content = content[:at] + chance.choice(pieces) + content[at + chance.randint(0, 4) :]
        (path := tmp_path / name).write_bytes(content)
        for reader in readers[2:] if name == "a.yaml" else readers[:2]:
            try:
                reader(path)
            except InputError:
                refused += 1
    assert refused > 1000


@needs_shared
@pytest.mark.parametrize(
    ("name", "rows", "labelled"),
    [
        ("boolq-superglue-label.jsonl", 32, 32),
        ("boolq-superglue-test-unlabelled.jsonl", 50, 0),
        ("boolq-string-labels.jsonl", 50, 50),
        ("boolq-pandas-index.head200.csv", 200, 200),
        ("squad-hf-flat.head150.jsonl", 150, 150),
        ("squad-mrqa.head41.jsonl.gz", 611, 611),
        ("squad2-hf-flat-under-data.json", 14, 14),
        ("squad2-nested.json", 208, 208),
    ],
)
def test_files_as_other_people_saved_them(name, rows, labelled, tokenizer):
    report = load_corpus(DataSettings(source=str(SHARED / "data/as-saved" / name), tokenizer=tokenizer)).report
    assert (report.rows, report.labelled, report.skipped) == (rows, labelled, 0)


@needs_shared
def test_a_file_with_two_candidate_columns_is_read_once_they_are_named(tokenizer):
    path = SHARED / "data/as-saved/squad-pipe-delimited.csv"
    with pytest.raises(InputError, match=r"data\.columns\.question"):
        read(path)
    columns = Columns(question="original_question", answer="original answer")
    report = load_corpus(DataSettings(source=str(path), tokenizer=tokenizer, columns=columns)).report
    assert (report.rows, report.labelled, report.repeated_headers) == (56, 55, 1)
