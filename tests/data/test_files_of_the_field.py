"""Labelled text and hierarchies, in the formats in which they are really published."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import io as scipy_io

from hyt_core import InputError
from hyt_core.data.graphs.pairs import load_pairs
from hyt_core.data.loading import load_classes, load_corpus
from hyt_core.data.sources import LOCAL
from hyt_core.settings import Columns, DataSettings, Settings, TaskSettings
from hyt_core.tasks.prepare import inspect_source
from tests.filling import first_task

CLASSES = ["fruit", "metal", "tool"]
ROWS = [(f"item {number}{', and more' * (number % 4)}", CLASSES[number % 3]) for number in range(24)]
EVEN = dict.fromkeys(CLASSES, 8)
TREE = nx.bfs_tree(nx.balanced_tree(2, 3), 0)


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def data_of(path, **data):
    return DataSettings(source=str(path), tokenizer="bytes", **data)


def inspect(path, task="classify", **data):
    return inspect_source(Settings(data=data_of(path, **data), task=TaskSettings(kind=task)))


def as_a_table(saved):
    return load_classes(data_of(saved("plain.csv", pd.DataFrame(ROWS, columns=["text", "label"]).to_csv(index=False))))


def labelled(labels):
    return pd.DataFrame({"text": [f"row {number}" for number in range(len(labels))], "label": labels})


@pytest.mark.parametrize(
    "written", [list, json.dumps, str, lambda labels: str(np.array(labels)), ",".join, "|".join, "; ".join, " ".join]
)
def test_several_labels_make_one_class_in_any_order_and_get_a_warning(saved, written):
    cells = [written(labels) for labels in (["a"], ["b"], ["c"], ["a", "b"], ["b", "a"], [])] * 4
    found = inspect(saved("rows.jsonl", labelled(cells).to_json(orient="records", lines=True)))
    assert (sorted(found.classes.values()), {"a", "b", "c"} <= found.classes.keys()) == ([4, 4, 4, 8], True)
    assert "8 of 20 rows have several labels" in found.warnings[0] and "3 true labels" in found.warnings[0]


@pytest.mark.parametrize(
    "labels",
    [
        ["[1, 0]", "[0, 1]"],
        ["very good", "good", "bad", "very bad"],
        ["Food, drink", "Travel", "Home, garden"],
        ["1", "1,5", "2", "2,5", "5"],
        ["[deleted]", "[removed]"],
    ],
)
def test_single_labels_that_look_like_several_are_left_alone(saved, labels):
    found = inspect(saved("rows.csv", labelled(labels * 6).to_csv(index=False)))
    assert (found.classes, found.warnings) == (dict.fromkeys(labels, 6), [])


@pytest.mark.parametrize(
    ("name", "line", "task"),
    [
        ("rows.txt", "__label__{1} {0}", None),
        ("rows.train", "{0} __label__{1}", None),
        ("rows.csv", "__label__{1} , {0}", "classify"),
        ("rows.label", "{1} {0}", "classify"),
        ("rows.txt", "{1} {0}", "classify"),
    ],
)
def test_lines_that_carry_their_label_read_as_the_table_does(saved, name, line, task):
    path = saved(name, "\n".join(line.format(*row) for row in ROWS))
    assert inspect(path, task).fingerprint == as_a_table(saved).fingerprint


def test_plain_sentences_are_not_taken_for_labelled_lines_and_advice_on_them_works(saved):
    text = "\n".join(f"{['The', 'A'][number % 2]} thing{', again' * (number % 3)} {number}" for number in range(30))
    with pytest.raises(InputError, match="Plain text has only"):
        inspect(saved("lines.md", text))
    with pytest.raises(InputError, match=r"give its name the ending \.txt"):
        inspect(saved("lines.csv", text), "next_token", header=False)
    assert inspect(saved("lines.txt", text), "next_token").rows == 30


@pytest.mark.parametrize("ending", [".txt", ""])
def test_a_folder_for_each_class_has_an_example_in_each_file(saved, tmp_path, ending):
    for number, (text, label) in enumerate(ROWS):
        saved(f"set/{['train', 'test'][number % 2]}/{label}/{number}{ending}", f"{text}\n\nand more")
    saved(f"set/train/urls{ending}", "no example")
    found = inspect(tmp_path / "set", None)
    assert (found.task, found.classes, found.rows) == ("classify", EVEN, 25)
    assert first_task({"data": {"source": str(tmp_path / "set"), "tokenizer": "bytes"}})[2].names == CLASSES


def test_a_file_for_each_class_and_folders_of_splits(saved, tmp_path):
    for label in CLASSES:
        saved(f"lists/{label}.txt", "\n".join(text for text, own in ROWS if own == label))
    assert list(inspect(tmp_path / "lists", columns=Columns(label="file")).classes.values()) == [8, 8, 8]
    for number, (text, _) in enumerate(ROWS):
        saved(f"splits/{['train', 'test'][number % 2]}/{number}.txt", text)
    assert inspect(tmp_path / "splits", None).task == "denoise"


@pytest.mark.parametrize(
    "as_split",
    [list, lambda rows: {"text": [row[0] for row in rows], "label": [row[1] for row in rows]}],
)
def test_lists_under_the_names_of_splits_are_pooled(saved, as_split):
    document = {"version": 2, "train": as_split(ROWS[:8]), "val": as_split(ROWS[8:16]), "oos_test": as_split(ROWS[16:])}
    assert inspect(saved("splits.json", json.dumps(document))).fingerprint == as_a_table(saved).fingerprint


def test_a_nested_field_is_named_by_its_path_which_the_error_offers(saved):
    path = saved("rows.json", json.dumps([{"post": {"words": text}, "tags": [{"id": label}]} for text, label in ROWS]))
    with pytest.raises(InputError, match=r"'post\.words', 'tags\.id'"):
        inspect(path)
    for label in ("tags.id", "tags.0.id"):
        assert (
            inspect(path, columns=Columns(text="post.words", label=label)).fingerprint == as_a_table(saved).fingerprint
        )


def test_label_studio_s_labels_are_its_annotations_and_not_its_predictions(saved):
    def chose(label, **more):
        return {"result": [{"value": {"choices": [label]}}], **more}

    tasks = [
        {"data": {"text": text}, "annotations": [chose("x", was_cancelled=True), chose(label), chose(label)]}
        | {"predictions": [chose("y")]}
        for text, label in ROWS
    ]
    assert inspect(saved("export.json", json.dumps(tasks))).fingerprint == as_a_table(saved).fingerprint


def test_a_class_label_has_its_names_and_is_still_a_number_to_other_tasks(tmp_path):
    import datasets

    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=CLASSES))
    rows = datasets.Dataset.from_dict(labelled([0, 1, 2, -1] * 8).to_dict("list"), features)
    rows.save_to_disk(tmp_path / "arrow")
    rows.to_parquet(tmp_path / "rows.parquet")
    for path in (tmp_path / "arrow", tmp_path / "rows.parquet"):
        assert inspect(path).classes == EVEN
        np.testing.assert_array_equal(load_corpus(data_of(path)).targets[:4], [0, 1, 2, np.nan])


def test_classes_that_differ_by_a_final_full_stop_get_a_warning(saved):
    found = inspect(saved("rows.csv", labelled(["spam", "spam.", "ham", "Ham"] * 5).to_csv(index=False)))
    assert [warning.partition(" differ only ")[2][:8] for warning in found.warnings] == ["in case,", "by a fin"]


def distances(path, **data):
    return sorted(load_pairs(data_of(path, **data), LOCAL).targets)


def true_distances(graph):
    lengths = dict(nx.all_pairs_dijkstra_path_length(graph.to_undirected()))
    return sorted(lengths[a][b] for a in graph for b in graph if a < b)


def edge_list(graph):
    return "\n".join(f"n{a}\tn{b}" for a, b in graph.edges)


@pytest.mark.parametrize("seed", range(4))
def test_a_closure_is_reduced_as_networkx_reduces_it(saved, seed):
    hierarchy = nx.gn_graph(40, seed=seed)
    hierarchy.add_edges_from([(30, 7), (35, 12)])
    closure = nx.transitive_closure(hierarchy.reverse() if seed % 2 else hierarchy, reflexive=True)
    path = saved("closure.tsv", edge_list(closure))
    assert distances(path) == true_distances(nx.transitive_reduction(hierarchy))
    assert distances(path, closure="keep") == true_distances(closure)
    assert any("transitive closure" in warning for warning in inspect(path, "distance").warnings)


def test_other_graphs_with_triangles_and_closures_with_lengths_stay_whole(saved):
    for graph in (nx.karate_club_graph(), nx.triangular_lattice_graph(4, 4), nx.complete_graph(5).to_directed()):
        graph = nx.convert_node_labels_to_integers(graph)
        assert inspect(saved("graph.tsv", edge_list(graph)), "distance").edges == graph.to_undirected().size()
    closure = nx.transitive_closure(TREE)
    path = saved("lengths.tsv", "\n".join(f"n{a}\tn{b}\t{b - a}" for a, b in closure.edges))
    assert inspect(path, "distance").edges == closure.size()


def newick(node, length=""):
    below = ",".join(newick(child, length) for child in TREE[node])
    return (f"({below})100" if below else f"'leaf {node}'") + length


def obo():
    terms = (f"[Term]\nid: T:{b}\nis_a: T:{a} ! above\nrelationship: part_of T:0\n" for a, b in TREE.edges)
    return "\n".join(["format-version: 1.2\nontology: t\n", *terms, "[Term]\nid: T:99\nis_obsolete: true\nis_a: T:1\n"])


def test_every_format_of_a_tree_gives_its_distances_under_any_name(saved, tmp_path):
    scipy_io.mmwrite(tmp_path / "tree.mtx", nx.to_scipy_sparse_array(TREE.to_undirected()), symmetry="symmetric")
    for write in (nx.write_graphml, nx.write_gexf, nx.write_gml, nx.write_pajek):
        write(TREE, tmp_path / write.__name__)
    saved("ontology.csv", obo())
    saved("tree.txt", f"[&R] {newick(0)};\n")
    for path in tmp_path.iterdir():
        assert (inspect(path, None).task, distances(path)) == ("distance", true_distances(TREE)), path
    assert distances(saved("long.nwk", newick(0, ":0.5") + ";")) == [length / 2 for length in true_distances(TREE)]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("cut.nwk", "((a,b),(c,d", "cannot be read as Newick"),
        ("two.nwk", "(a,b);\n(a,c);", "2 trees"),
        ("wide.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 3\n", "is square"),
        ("cut.mtx", "%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 3\n", "Matrix Market"),
        ("trees.nex", "#NEXUS\nbegin trees;", "Export the tree as Newick"),
    ],
)
def test_a_graph_that_cannot_be_read_names_the_cause(saved, name, text, cause):
    with pytest.raises(InputError, match=cause):
        inspect(saved(name, text), "distance")
