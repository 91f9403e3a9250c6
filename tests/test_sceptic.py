"""The sceptic's flat rivals are scored as the product scores, and learn from the training pairs alone."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from hyt_core.tasks.registry import task_kind
from study.sceptic import distance, links
from tests.filling import first_task

TREE = "synthetic:tree"


def task_and_rows(kind, tokens):
    spec = {"task": {"kind": kind}, "data": {"source": TREE}, "model": {"kind": "embedding"}}
    task, _, corpus = first_task(spec | {"train": {"validate": True}, "token_counts": [tokens]})
    splits = (task.train, task.validation, task.test)
    return task, *(pd.DataFrame(task_kind(kind).table(task, corpus, rows)) for rows in splits)


@pytest.mark.parametrize("tokens", [80, 600])
def test_a_frequency_ranking_gets_the_products_baseline_map(tokens):
    task, train, validation, test = task_and_rows("links", tokens)
    graph = links.Graph(TREE)
    counts = graph.links(train).sum(0)
    scores = graph.scores(np.tile(counts, (len(counts), 1)), validation, test)
    assert scores["test_map"] == pytest.approx(task_kind("links").objective.baseline_means(task)["map"], abs=1e-12)


@pytest.mark.parametrize("method", [links.simple, partial(links.embedding, seed=0, dim=6)])
def test_no_pair_outside_training_has_a_say_in_a_ranking(method, monkeypatch):
    _, train, validation, test = task_and_rows("links", 300)
    rankings = []
    monkeypatch.setattr(links.Graph, "scores", lambda graph, merits, *_: rankings.append(merits))
    method(train, validation, test, source=TREE)

    load = links.Graph.__init__

    def load_with_every_pair_true(graph, source):
        load(graph, source)
        graph._competes[:] = False

    monkeypatch.setattr(links.Graph, "__init__", load_with_every_pair_true)
    method(train, validation[:0], test[:1], source=TREE)
    np.testing.assert_array_equal(*rankings)


@pytest.mark.parametrize("method", [distance.simple, partial(distance.embedding, dim=6)])
def test_distances_are_learned_and_held_out_pairs_have_no_say(method):
    _, train, validation, test = task_and_rows("distance", 2500)
    scores = method(train, validation, test, seed=0)
    stranger = pd.DataFrame({"from_node": ["new"], "to_node": ["0"], "target": [99.0]})
    assert scores["validation_rmse"] < 0.5 * validation.target.std()
    assert method(train, stranger, test, seed=0)["test_rmse"] == scores["test_rmse"]
    assert method(train, validation, stranger, seed=0)["validation_rmse"] == scores["validation_rmse"]
