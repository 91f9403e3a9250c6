"""What is particular to many members in one model. These tests need neither Ray nor pydantic."""

import gc
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

from hyt_core.models.hyt.cohort import engine
from hyt_core.models.registry import run_trial
from hyt_core.settings.trial import with_values
from hyt_core.training import cuda_graphs
from tests.building import HYT, run_cohorts
from tests.training.test_engines import ON_A_GPU, assert_same_scores, cell_and_corpus

pytestmark = pytest.mark.usefixtures("small_test_sets")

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
        assert (result.parameters, result.learned_curvature or 0) == pytest.approx(
            (alone.parameters, alone.learned_curvature or 0), rel=1e-3
        )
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
    results = run_cohorts(cells, corpus, device=device)
    assert_like_the_reference(cells, corpus, results)
    assert kind == "holder" or len({result.steps for result in results}) > 1, "the seeds should fall out of step"
    assert [result.note for result in results] == [None] * len(cells)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", ["masked", "classify", "distance"])
def test_members_may_differ_in_rate_decay_and_initial_scale(kind, device):
    train = {"epochs": 2, "batch_size": 40 if kind == "distance" else 6, "schedule": "linear", "clip": 0.5}
    cells, corpus = cohort_of(kind, "modern", curvatures=(0, 2), **train)
    for number, cell in enumerate(cells):
        own = {
            "train.lr": 1e-3 * (1 + number),
            "train.weight_decay": 0.01 * (number % 3),
            "model.init_scale": 0.1 * (2 + number % 2),
        }
        cells[number] = replace(cell, settings=with_values(cell.settings, own))
    assert len(set(map(HYT.cohort_key, cells))) == 1
    assert_like_the_reference(cells, corpus, run_cohorts(cells, corpus, device=device))


@pytest.mark.parametrize("device", DEVICES)
def test_a_diverged_member_does_not_touch_the_others(device, monkeypatch):
    cells, corpus = cohort_of(curvatures=(1,))
    healthy, build = run_cohorts(cells, corpus, device=device), HYT.build_model

    def poisoned(cell, task):
        model = build(cell, task)
        model.body.blocks[0].qkv.weight.data *= torch.nan if cell.seed == 1 else 1
        return model

    monkeypatch.setattr(HYT, "build_model", poisoned)
    results = run_cohorts(cells, corpus, device=device)
    assert [(result.status, result.steps) for result in results][1] == ("diverged", 1)
    assert [r.scores["test_rmse"] for r in results[::2]] == pytest.approx(
        [r.scores["test_rmse"] for r in healthy[::2]], rel=1e-5
    )


@pytest.mark.parametrize("device", DEVICES)
def test_on_a_line_a_learned_curvature_stays_as_it_was(device):
    cells, corpus = cohort_of(shape="line", curvatures=(0, 2), epochs=1)
    cells = [replace(cell, settings=with_values(cell.settings, {"model.learn_curvature": True})) for cell in cells]
    results = run_cohorts(cells, corpus, device=device)
    assert [(result.status, result.learned_curvature) for result in results[:2]] == [("ok", None), ("ok", 2)]


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")])
def test_a_cohort_is_halved_when_memory_runs_out(error, monkeypatch):
    sizes, train = [], engine.Cohort.train

    def small_card(self, batches):
        sizes.append(len(batches))
        if len(batches) > 2:
            raise error
        return train(self, batches)

    monkeypatch.setattr(engine.Cohort, "train", small_card)
    cells, corpus = cohort_of(epochs=1)
    assert_like_the_reference(cells, corpus, run_cohorts(cells, corpus))
    assert list(dict.fromkeys(sizes)) == [9, 4, 2, 1]


def test_a_cell_too_large_for_a_cohort_of_one_runs_on_the_reference_engine(monkeypatch):
    monkeypatch.setattr(engine.Cohort, "train", mock.Mock(side_effect=torch.OutOfMemoryError))
    results = run_cohorts(*cohort_of(curvatures=(0,), epochs=1))
    assert [(r.status, r.engine, "out of memory" in r.note) for r in results] == [("ok", "reference", True)] * 3


@pytest.mark.skipif(torch.cuda.is_available(), reason="capture fails for real only where there is no CUDA")
def test_a_failed_graph_capture_is_reported_and_changes_nothing(monkeypatch):
    monkeypatch.setattr(engine, "GraphedStep", lambda enabled: cuda_graphs.GraphedStep(enabled=True))
    cells, corpus = cohort_of(curvatures=(1,), epochs=1)
    results = run_cohorts(cells, corpus)
    assert_like_the_reference(cells, corpus, results)
    assert ("CUDA graph capture failed" in results[0].note, gc.isenabled()) == (True, True)


def test_a_replayed_step_reads_only_its_fixed_inputs(monkeypatch):
    """A stand-in graph runs the step again on the tensors that it was captured with, as a real one would."""
    monkeypatch.setattr(engine, "GraphedStep", lambda enabled: cuda_graphs.GraphedStep(enabled=True))
    monkeypatch.setattr(
        cuda_graphs.GraphedStep, "_capture", lambda _, step, inputs: SimpleNamespace(replay=lambda: step(inputs))
    )
    cells, corpus = cohort_of("masked", curvatures=(1,), epochs=2)
    assert_like_the_reference(cells, corpus, run_cohorts(cells, corpus))
