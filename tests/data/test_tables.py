"""Examples, edges and tables of results share one reader: one open, one header detector and one column matcher."""

import gzip
from pathlib import Path

import chardet
import pandas as pd
import pytest

from hyt_core import InputError
from hyt_core.data.examples import read_examples
from hyt_core.data.graphs.edge_files import read_graph
from hyt_core.data.reading import Reading
from hyt_core.results.imported.options import TableOptions
from hyt_core.results.imported.table import read_curves
from hyt_core.settings import Columns, DataSettings

ROWS = {
    "examples": [["text", "label"], ["the kettle works well", "good"], ["it broke", "bad"], ["I like it", "good"]],
    "edges": [["parent", "child"], ["animal", "dog"], ["animal", "cat"], ["dog", "pug"]],
    "runs": [["tokens", "loss"], [1000, 0.5], [2000, 0.4], [4000, 0.3]],
}


def count_rows(kind, path):
    if kind == "examples":
        return len(list(read_examples(path, DataSettings(), Reading())))
    if kind == "edges":
        return len(read_graph([path], DataSettings(), Reading()).edges)
    return len(read_curves(path, TableOptions()).series[0].tokens)


def save(rows, path):
    frame = pd.DataFrame(rows)
    if path.suffix == ".xlsx":
        frame.to_excel(path, header=False, index=False)
    else:
        frame.to_csv(path, header=False, index=False, sep="\t" if path.suffix == ".tsv" else ",")
    return path


def record_calls(monkeypatch, owner, name):
    """Return a list that gets the first argument of each call."""
    calls = []
    original = getattr(owner, name)

    def recorded(first, *others, **options):
        calls.append(first)
        return original(first, *others, **options)

    monkeypatch.setattr(owner, name, recorded)
    return calls


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.csv.zip", "a.xlsx"])
@pytest.mark.parametrize("has_header", [True, False])
def test_a_table_is_opened_and_decoded_once_with_or_without_a_header(kind, name, has_header, tmp_path, monkeypatch):
    path = save(ROWS[kind] if has_header else ROWS[kind][1:], tmp_path / name)
    opened = record_calls(monkeypatch, Path, "open")
    detected = record_calls(monkeypatch, chardet, "detect")
    workbooks = record_calls(monkeypatch, pd, "read_excel")
    assert count_rows(kind, path) == 3
    assert opened.count(path) == 1
    assert len(detected) + len(workbooks) == 1


def test_a_column_is_named_alike_in_every_kind_of_table(tmp_path):
    path = tmp_path / "a.csv.gz"
    path.write_bytes(gzip.compress(b"Left End,Right End,Cost\n10,20,0.5\n20,40,0.4\n40,80,0.3\n"))
    readers = [
        lambda name: list(read_examples(path, DataSettings(columns=Columns(text=name)), Reading())),
        lambda name: read_graph([path], DataSettings(columns=Columns(from_node=name)), Reading()),
        lambda name: read_curves(path, TableOptions(tokens=name, value="cost")),
    ]
    for read in readers:
        read("left_end")
        with pytest.raises(InputError, match="has no column 'Left Edn'; did you mean 'Left End'"):
            read("Left Edn")


@pytest.mark.parametrize(
    ("columns", "amount"),
    [
        (["epoch", "step", "n_samples", "tokens"], "tokens"),
        (["epoch", "step", "n_samples"], "n_samples"),
        (["epoch", "step"], "step"),
        (["epoch"], "epoch"),
        (["x"], "x"),
    ],
)
def test_the_first_rule_that_accepts_a_column_gives_the_amount_of_data(columns, amount, tmp_path):
    rows = [[*columns, "loss"], *([t] * len(columns) + [loss] for t, loss in ROWS["runs"][1:])]
    assert read_curves(save(rows, tmp_path / "a.csv"), TableOptions()).columns.tokens == amount
