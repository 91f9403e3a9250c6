"""What is particular to many members in one model. These tests need neither Ray nor pydantic."""

from dataclasses import replace

import pytest
import torch

from hyt_core.geometry.tangent import tangent_add_each
from hyt_core.training import cohorts
from hyt_core.training.engines.cohort import acceleration, engine
from hyt_core.training.isolation import isolated
from hyt_core.training.trial import run_trial
from tests.training.test_engines import ON_A_GPU, assert_same_scores, cell_and_corpus

DEVICES = ["cpu", pytest.param("cuda", marks=ON_A_GPU)]


def cohort_of(kind="denoise", shape="wide", curvatures=(0, 1, 10), **train):
    cell, corpus = cell_and_corpus(kind, shape=shape, tokens=600, **{"epochs": 3, "batch_size": 3} | train)
    return [replace(cell, curvature=c, seed=seed) for seed in range(3) for c in curvatures], corpus


def assert_like_the_reference(cells, corpus, results):
    for cell, result in zip(cells, results, strict=True):
        settings = replace(cell.settings, train=replace(cell.settings.train, engine="reference"))
        alone = run_trial(replace(cell, settings=settings), corpus)
        assert (result.engine, result.status, result.steps) == ("cohort", alone.status, alone.steps)
        assert result.scores["baseline_rmse"] == alone.scores["baseline_rmse"]
        assert_same_scores(result, alone, rel=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("kind", "train"),
    [
        ("denoise", {"batch_size": 2, "epochs": 2}),
        ("regress", {"patience": 1, "lr": 0.01, "epochs": 4}),
        ("holder", {"steps": 3, "batch_size": 64}),
    ],
)
def test_each_member_gets_what_it_would_get_alone(kind, train, device):
    cells, corpus = cohort_of(kind, curvatures=(0, 10), **train)
    results = cohorts.run_cohorts(cells, corpus, device=device)
    assert_like_the_reference(cells, corpus, results)
    assert kind == "holder" or len({result.steps for result in results}) > 1, "the seeds should fall out of step"
    assert [result.note for result in results] == [None] * len(cells)


@pytest.mark.parametrize("device", DEVICES)
def test_a_diverged_member_does_not_touch_the_others(device, monkeypatch):
    cells, corpus = cohort_of(curvatures=(1,))
    healthy, build = cohorts.run_cohorts(cells, corpus, device=device), cohorts.build_model

    def poisoned(cell, task):
        model = build(cell, task)
        model.body.blocks[0].qkv.weight.data *= torch.nan if cell.seed == 1 else 1
        return model

    monkeypatch.setattr(cohorts, "build_model", poisoned)
    results = cohorts.run_cohorts(cells, corpus, device=device)
    assert [(result.status, result.steps) for result in results][1] == ("diverged", 1)
    assert [r.scores["test_rmse"] for r in results[::2]] == pytest.approx(
        [r.scores["test_rmse"] for r in healthy[::2]], rel=1e-5
    )


def test_a_cohort_is_halved_when_memory_runs_out(monkeypatch):
    sizes, train = [], engine.Cohort.train

    def small_card(self, batches):
        sizes.append(len(batches))
        if len(batches) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return train(self, batches)

    monkeypatch.setattr(engine.Cohort, "train", small_card)
    cells, corpus = cohort_of(epochs=1)
    assert_like_the_reference(cells, corpus, cohorts.run_cohorts(cells, corpus))
    assert list(dict.fromkeys(sizes)) == [9, 4, 2, 1]


@pytest.mark.skipif(torch.cuda.is_available(), reason="capture fails for real only where there is no CUDA")
def test_a_failed_graph_capture_is_reported_and_changes_nothing(monkeypatch):
    monkeypatch.setattr(engine, "GraphedStep", lambda step, enabled: acceleration.GraphedStep(step, enabled=True))
    cells, corpus = cohort_of(curvatures=(1,), epochs=1)
    results = cohorts.run_cohorts(cells, corpus)
    assert_like_the_reference(cells, corpus, results)
    assert "CUDA graph capture failed" in results[0].note


def test_a_broken_or_wrong_kernel_gives_way_to_plain_torch():
    def wrong(graph, inputs):
        return lambda *arguments: [2 * output for output in graph(*arguments)]

    for backend in ("no such backend", wrong):
        add, u, c = acceleration.FusedAdd("cpu", 8, backend), torch.randn(5, 8), torch.ones(5, 1).double()
        assert add.note.startswith("Kernel fusion failed")
        assert torch.equal(add(u, u, c), tangent_add_each(u, u, c))
        torch.compiler.reset()


def test_a_cohort_trains_through_the_traced_function_without_compiling_again_and_again(monkeypatch):
    graphs = []
    with isolated(0, "cpu", 1):  # as in a worker; the number of threads is among the things that a graph depends on
        add = acceleration.FusedAdd("cpu", 20, lambda graph, inputs: graphs.append(graph) or graph)
    monkeypatch.setattr(engine, "tangent_add_each", add)
    cells, corpus = cohort_of(curvatures=(1,), epochs=1)
    assert_like_the_reference(cells, corpus, cohorts.run_cohorts(cells, corpus))
    assert (add.note, len(graphs)) == (None, 3)
