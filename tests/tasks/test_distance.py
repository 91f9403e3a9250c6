"""distance: graphs as people save them, true shortest paths, the two controls, and the picture."""

import json
import runpy
import sys

import numpy as np
import pytest
import torch
from scipy.sparse import csgraph

from hyt_core import InputError
from hyt_core.data.graphs import pairs
from hyt_core.data.graphs.graph import Graph
from hyt_core.geometry import distance, expmap0, tangent_add
from hyt_core.models.registry import run_trial
from hyt_core.results.charts.embeddings import geodesics
from hyt_core.store import Store
from hyt_core.training.disk import token_disk
from hyt_service.cli import main
from tests.building import build_model
from tests.filling import fill, first_task, train_one
from tests.support import ROOT, client_without_ray

EDGES = [("a", "b", 1), ("b", "c", 2), ("b", "d", 4), ("c", "d", 1), ("d", "e", 3)]
CONTROL = {
    "model": {"dim": 6, "init_scale": 0.02},
    "train": {
        "steps": 150,
        "batch_size": 256,
        "lr": 0.05,
        "weight_decay": 0,
        "schedule": "linear",
        "keep_weights": True,
    },
    "curvatures": [0, 10],
    "token_counts": [10800],
    "seeds": 1,
}


@pytest.fixture
def graph_of(tmp_path):
    def read(content, name="edges.csv", **data):
        (tmp_path / name).write_text(content)
        return first_task({"data": {"source": str(tmp_path / name)} | data, "task": {"kind": "distance"}})[2]

    return read


def lines(form):
    return "".join(form.format(*edge) + "\n" for edge in EDGES)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "source,target,weight\n" + lines("{},{},{}")),
        ("a.csv", lines("{},{},{}")),
        ("a.csv", lines("{},{},{},")),
        ("a.csv", ",length,to,from\n" + lines("7,{2}.0,{0},{1}")),
        ("a.csv", "Station;Next stop;km\n" + lines("{};{};{},0")),
        ("a.tsv", lines("{1}\t{0}\t{2}")),
        ("a.txt", "# A comment, as in SNAP\n# From To\n" + lines("{}  {} {}")),
        ("a.edgelist", lines("{} {} {{'weight': {}}}")),
        ("a.json", json.dumps([dict(zip(("source", "target", "weight"), edge, strict=True)) for edge in EDGES])),
    ],
)
def test_weighted_edges_read_alike_however_they_were_saved(name, content, graph_of):
    corpus = graph_of(content, name, **({"columns": {"weight": "km"}} if "km" in content else {}))
    assert (corpus.names, corpus.targets.tolist()) == (list("abcde"), [1, 3, 4, 7, 2, 3, 6, 1, 4, 3])


@pytest.mark.parametrize("header", ["", "parent,child\n", "Manager,Report\n"])
def test_without_weights_every_edge_has_length_one(header, graph_of):
    assert graph_of(header + lines("{},{}")).targets.tolist() == [1, 2, 2, 3, 1, 1, 2, 1, 2, 1]


def test_nodes_that_look_the_same_are_one_and_those_that_differ_in_case_get_a_warning(graph_of):
    corpus = graph_of("source,target\nZo\u00eb,a b\nZoe\u0308,c\na\xa0b,C\n")
    assert (corpus.names, "'C' and 'c' differ only in case" in corpus.report.notes[0]) == (
        ["C", "Zoë", "a b", "c"],
        True,
    )


def test_loops_repeats_and_a_small_component_are_left_out_by_name(graph_of):
    messy = graph_of(lines("{},{},{}") + "c,c,1\nb,a,5\nx,y,1\n")
    assert messy.fingerprint == graph_of(lines("{},{},{}")).fingerprint
    for words in (
        "Loops are ignored: 1 in all, the first at 'c'",
        "the first from 'a' to 'b'",
        "2 of 7 nodes, such as 'x'",
    ):
        assert words in " ".join(messy.report.notes)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("source,target\na,b\nc,d\ne,f\n", "disconnected: 4 of 6 nodes"),
        (lines("{},{},{}") + "e,f,-1\n", "line 6: an edge's length must be a positive number"),
        (lines("{0},is_a,{1}"), "cannot tell which columns"),
        ("source,target\na,a\nb,b\n", "at least two edges"),
    ],
)
def test_a_graph_that_cannot_serve_is_refused(content, reason, graph_of):
    with pytest.raises(InputError, match=reason):
        graph_of(content)


@pytest.mark.parametrize("seed", range(12))
def test_distances_equal_floyd_warshall_s(seed):
    random, size = np.random.RandomState(seed), 60
    edges = {(random.randint(max(node - 1 - 3 * seed, 0), node), node) for node in range(1, size)}
    edges |= {tuple(sorted(random.choice(size, 2, replace=False))) for _ in range(seed % 4 * 3)}
    graph = Graph(list(map(str, range(size))), np.array(sorted(edges)), random.uniform(0.1, 3, len(edges)))
    first, second = np.triu_indices(size, 1)
    expected = csgraph.floyd_warshall(graph.adjacency(), directed=False)[first, second]
    assert graph.distances(first, second) == pytest.approx(expected)


def test_a_large_graph_gives_a_uniform_sample_of_distinct_pairs(monkeypatch):
    monkeypatch.setattr(pairs, "MAX_PAIRS", 20_000)
    first, second = pairs.sample_pairs(10**6)
    assert (len(set(zip(first, second, strict=True))), (first < second).all()) == (20_000, True)
    assert (first.mean() / 10**6, second.mean() / 10**6) == pytest.approx((1 / 3, 2 / 3), abs=0.01)


def test_no_test_pair_is_trained_on_in_either_order():
    task, _, corpus = first_task({"data": {"source": "synthetic:tree"}})
    trained, tested = ({frozenset(pair) for pair in task.padded(rows)[0].tolist()} for rows in (task.train, task.test))
    assert (len(trained), len(tested), trained & tested, corpus.targets.max()) == (5808, 1452, set(), 8)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return fill(Store(tmp_path_factory.mktemp("tree")), CONTROL | {"data": {"source": "synthetic:tree"}}, run_trial)


def test_curvature_wins_on_the_tree_and_flat_space_is_exact_on_the_plane(tree):
    flat, curved = tree.trials.test_rmse
    assert curved < 0.8 * flat < 0.5 * tree.trials.baseline_rmse[0]
    plane = train_one(CONTROL | {"data": {"source": "synthetic:plane"}, "curvatures": [0]}).scores
    assert plane["test_rmse"] < 0.05 * plane["baseline_rmse"]


def test_a_prediction_is_a_scale_times_the_ball_s_distance_in_the_graph_s_units(tree):
    task, _, corpus = first_task({"data": {"source": "synthetic:tree"}})
    model, nodes = tree.load_model(tree.trials.trial_id[1]), task.padded(task.test)[0]
    predicted = model.predict(nodes)
    assert np.sqrt(np.mean((predicted - corpus.targets[task.test]) ** 2)) == pytest.approx(
        tree.trials.test_rmse[1], rel=1e-4
    )
    points = expmap0(model.module.encode_alone(torch.arange(121)).detach().double(), 10)
    ratios = predicted / distance(points[nodes[:, 0]], points[nodes[:, 1]], 10).numpy()
    assert ratios == pytest.approx(ratios.mean(), rel=1e-3)


def test_delta_comes_with_the_control_of_the_flat_embeddings_in_the_curved_metric(tree):
    found, flat = tree.hyperbolicity(), tree.load_model(tree.trials.trial_id[0])
    assert (found.delta[0], np.isnan(found.control_delta[0])) == (flat.delta_hyperbolicity(relative=True), True)
    assert found.control_delta[1] == flat.delta_hyperbolicity(relative=True, curvature=10) < found.delta[0]
    figure = tree.plot("embeddings")
    edges, nodes = figure.axes[0].collections
    assert (len(edges.get_segments()), len(nodes.get_offsets())) == (120, 121)
    assert f"give {found.control_delta[1]:.2f}." in " ".join(figure.get_supxlabel().split())


def test_the_picture_is_served_and_written(tree, tmp_path):
    http, flat = client_without_ray(tree._stored.store), tree.trials.trial_id[0]
    assert http.get(f"/sweeps/{tree.id}/plot.png?kind=embeddings&trial_id={flat}").content.startswith(b"\x89PNG")
    assert http.get(f"/sweeps/{tree.id}/plot.png?kind=embeddings&trial_id=../x").status_code == 422
    store = str(tree.status.results).removesuffix(f"/sweeps/{tree.id}/trials.parquet")
    assert main(["report", tree.id, "--store", store, "--trial-id", flat, "-o", str(tmp_path / "a.pdf")]) == 0
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_the_disk_keeps_all_distances_of_points_in_a_moved_plane_and_edges_are_geodesics():
    planar = (
        torch.nn.functional.pad(torch.randn(30, 2, dtype=torch.float64, generator=torch.manual_seed(0)), (0, 3)) / 2
    )
    vectors = tangent_add(torch.full((5,), 0.4, dtype=torch.float64), planar, 2)
    z = token_disk(vectors, 2, [""] * 30).points

    def apart(a, b):
        return 2 * np.arctanh(np.abs((a - b) / (1 - a.conj() * b))) / 2**0.5

    assert apart(z[:, None], z[None]) == pytest.approx(
        2 * tangent_add(-planar[:, None], planar[None], 2).norm(dim=-1).numpy(), abs=1e-4
    )
    paths = geodesics(z[:15], z[15:], hyperbolic=True)
    assert apart(paths[:, :-1], paths[:, 1:]).sum(1) == pytest.approx(apart(z[:15], z[15:]), abs=1e-5)


def test_the_wordnet_example_writes_edges_and_keeps_the_notice(tmp_path, monkeypatch, graph_of):
    (tmp_path / "data.noun").write_text(
        "  1 A notice.\n"
        "01 03 n 01 entity 0 001 ~ 02 n 0000 | all\n"
        "02 03 n 02 animal 0 beast 0 002 @ 01 n 0000 + 09 v 0101 | @ 03 n 0000\n"
        "03 03 n 01 dog 0 001 @ 02 n 0000 | a dog\n"
        "04 03 n 01 Laika 0 001 @i 03 n 0000 | one dog\n"
    )
    arguments = [str(tmp_path / "out.tsv"), "--under", "animal", "--database", str(tmp_path / "data.noun")]
    monkeypatch.setattr(sys, "argv", ["wordnet_edges.py", *arguments])
    runpy.run_path(str(ROOT / "examples/wordnet_edges.py"), run_name="__main__")
    corpus = graph_of((tmp_path / "out.tsv").read_text(), "a.tsv")
    assert (corpus.names, corpus.targets.tolist()) == (["Laika.04", "animal.02", "dog.03"], [2, 1, 1])
    assert (tmp_path / "LICENSE.wordnet.txt").read_text() == "A notice.\n"


def test_the_radius_is_that_of_nodes_encoded_alone():
    spec = {"data": {"source": "synthetic:tree"}, "model": {"dim": 2}, "train": {"steps": 1, "lr": 1e-12}}
    task, cell, corpus = first_task(spec | {"curvatures": [4]})
    nodes = torch.from_numpy(task.padded(task.test[:64])[0]).reshape(-1, 1)
    expected = 2 * build_model(cell, task).body.embed(nodes).norm(dim=-1).mean().item()
    assert run_trial(cell, corpus).radius == pytest.approx(expected, rel=1e-5)
