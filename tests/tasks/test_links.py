"""`links`: the closure, which column is the child, the negatives, and scores against scikit-learn."""

from collections import Counter

import networkx
import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score

from hyt_core import InputError
from hyt_core.geometry import distance, expmap0
from hyt_core.models.registry import model_kind, run_trial
from hyt_core.results.stored import StoredSweep
from hyt_core.store import Store
from hyt_core.tasks.kinds import links
from hyt_core.training import predictor
from tests.filling import first_task, run_here

TABLE = {"kind": "embedding", "dim": 4}
TREE = {"data": {"source": "synthetic:tree"}, "task": {"kind": "links"}, "model": TABLE}
EDGES = [(f"n{i}", f"n{i // 3}") for i in range(1, 40)] + [("n30", "n5"), ("island", "mainland")]  # child first
CLOSURE = set(networkx.transitive_closure(networkx.DiGraph(EDGES)).edges)


@pytest.fixture
def read(tmp_path):
    def read(edges, header="", **data):
        (tmp_path / "edges.csv").write_text(header + "".join(f"{','.join(edge)}\n" for edge in edges))
        corpus = first_task(TREE | {"data": {"source": str(tmp_path / "edges.csv")} | data})[2]
        return set(map(tuple, np.array(corpus.names)[corpus.ids.reshape(-1, 2)].tolist())), corpus

    return read


@pytest.mark.parametrize(
    ("edges", "header", "child"),
    [
        (EDGES, "", "1"),
        ([edge[::-1] for edge in EDGES], "", "2"),
        ([edge[::-1] for edge in EDGES], "parent,child\n", "child"),
        ([edge[::-1] for edge in EDGES], "source,target\n", "target"),
        (EDGES, "class,subclass_of\n", "class"),
        ([(*edge, "0") for edge in sorted(CLOSURE)], "id1,id2,weight\n", "id1"),
        ([*EDGES, ("n3", "n3"), *EDGES], "hyponym,hypernym\n", "hyponym"),
    ],
)
def test_every_way_to_write_a_hierarchy_gives_its_closure_and_names_the_child(edges, header, child, read):
    pairs, corpus = read(edges, header)
    assert (pairs, corpus.fingerprint, corpus.report.edges) == (CLOSURE, read(EDGES)[1].fingerprint, len(EDGES))
    assert any(
        note.startswith(f"Column {child!r} of edges.csv is taken as the child, ") for note in corpus.report.notes
    )


def test_the_user_s_columns_win_and_a_doubt_is_told(read):
    pairs, corpus = read(EDGES, "a,b\n", columns={"from_node": "b"})
    assert pairs == {pair[::-1] for pair in CLOSURE}
    assert "although it has fewer distinct nodes" in " ".join(corpus.report.notes)


def test_a_column_that_might_mark_false_edges_is_told_of(read):
    _, corpus = read([(*edge, "0") for edge in EDGES], "child,parent,label\n")
    assert "Every row of edges.csv counts as an edge, whatever it has in ['label']." in corpus.report.notes


def test_a_cycle_and_a_closure_past_the_limit_are_refused(read, monkeypatch):
    with pytest.raises(InputError, match=r"no cycle, and this graph has .*n4 → n1"):
        read([*EDGES, ("n0", "n4")])
    monkeypatch.setattr("hyt_core.data.graphs.hierarchy.MAX_PAIRS", 100)
    with pytest.raises(InputError, match="closure is over the limit of 100 pairs"):
        read([(f"a{i + 1}", f"a{i}") for i in range(20)])


def test_negatives_are_uniform_and_training_knows_no_held_out_pair():
    task, *_ = first_task(TREE)
    child = next(node for node in task.pairs[task.test, 0] if node in task.pairs[task.train, 0])
    row = task.train[task.pairs[task.train, 0] == child][:1]
    trained, known = ({child, *pairs[pairs[:, 0] == child, 1]} for pairs in (task.pairs[task.train], task.pairs))
    drawn = Counter(node for step in range(1, 401) for node in task.batch(row, step).inputs[0, 2:].tolist())
    assert drawn.keys() == set(range(121)) - trained
    assert max(drawn.values()) < 1.8 * min(drawn.values())
    tested = task.batch(np.flatnonzero(task.pairs[:, 0] == child)).inputs[:, 2:]
    assert known.isdisjoint(tested.ravel())


@pytest.mark.parametrize(("c", "node_bias", "reconstruct"), [(0, True, False), (1, False, False), (1, True, True)])
def test_map_and_mean_rank_are_scikit_learn_s_on_the_ball_s_distances(c, node_bias, reconstruct, monkeypatch):
    monkeypatch.setattr(predictor, "_DISTANCES_AT_ONCE", 1)
    spec = TREE | {"model": TABLE | {"node_bias": node_bias}, "task": {"kind": "links", "reconstruct": reconstruct}}
    task, cell, corpus = first_task(spec | {"curvatures": [c], "train": {"steps": 15, "keep_weights": True}})
    result = run_trial(cell, corpus)
    model = model_kind(cell.settings).load(result.weights, cell, None, lambda: corpus)
    table = model.module.body.embedding.weight.detach().double()
    points, terms = (expmap0(table[:, :3], c), table[:, 3]) if node_bias else (expmap0(table, c), torch.zeros(121))
    distances = (distance(points[:, None], points[None], c).view(121, 121) + 2 * (terms[:, None] + terms)).numpy()
    frequencies = np.bincount(task.pairs[task.train, 1], minlength=121)
    scored = task.pairs[task.train if reconstruct else task.test]

    for part, scores in (("test", -distances), ("baseline", np.tile(frequencies, (121, 1)))):
        precisions, ranks = [], []
        for child in np.unique(scored[:, 0]):
            true = scores[child, scored[scored[:, 0] == child, 1]]
            others = np.delete(scores[child], [child, *task.pairs[task.pairs[:, 0] == child, 1]])
            precisions.append(average_precision_score([1] * len(true) + [0] * len(others), [*true, *others]))
            ranks += [1 + (others >= one).sum() for one in true]
        found = result.scores[f"{part}_map"], result.scores[f"{part}_mean_rank"]
        assert found == pytest.approx((np.mean(precisions), np.mean(ranks)))
    pair = [corpus.names[node] for node in scored[0]]
    assert model.predict([pair])[0] == pytest.approx(distances[tuple(scored[0])], rel=1e-5)


def test_only_a_sample_of_a_large_graph_s_children_is_scored(monkeypatch):
    monkeypatch.setattr(links, "MAX_SCORED_CHILDREN", 10)
    task, *_ = first_task(TREE | {"task": {"kind": "links", "reconstruct": True}})
    assert (len(task.children(task.test)), len(task.train)) == (10, len(task.pairs))


def test_the_curved_table_reconstructs_a_tree_and_tuning_goes_by_map(tmp_path):
    spec = TREE | {"task": {"kind": "links", "reconstruct": True, "negatives": 10}, "train": {"steps": 200}}
    spec |= {"tune": {"train.lr": [1e-4, 0.1]}, "curvatures": [1], "token_counts": "all", "seeds": 1}
    sweep = run_here(Store(tmp_path), spec)
    (winner,) = sweep.trials[sweep.trials.selected].itertuples()
    assert (winner.train_lr, winner.test_map > 0.9, list(sweep.fits.metric)) == (0.1, True, ["test_map"])
    assert "Nothing was held out" in sweep.methods()
    assert any("test scores are of the training pairs" in one for one in sweep.status.warnings)
    with pytest.raises(InputError, match="must be at least 1, the best mean rank"):
        sweep.forecast(target=0.5, metric="test_mean_rank")


def test_a_curved_arm_is_drawn_and_has_the_flat_arm_as_its_control(tmp_path):
    arms = {"flat": {"curvatures": [0]}, "curved": {"curvatures": [1]}}
    spec = TREE | {"model": TABLE | {"node_bias": True}, "train": {"steps": 5, "keep_weights": True}, "arms": arms}
    sweep = run_here(Store(tmp_path), spec | {"token_counts": [200], "seeds": 1})
    disk, cell, _, control = StoredSweep(Store(tmp_path), sweep.id).models.embeddings(None)
    assert (cell.startswith("curved"), control > 0, "without their own terms" in disk.description) == (True,) * 3
