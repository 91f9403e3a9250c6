"""Every fast engine is held to the reference. These tests need neither Ray nor pydantic."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from hyt_core.data.graphs.pairs import load_pairs
from hyt_core.data.loading import zipf_corpus
from hyt_core.data.sources import LOCAL
from hyt_core.geometry import tangent_add
from hyt_core.models.hyt.compiled import lanes
from hyt_core.models.hyt.compiled.losses import pair_distances
from hyt_core.models.hyt.compiled.packing import Packer
from hyt_core.models.registry import run_trial
from hyt_core.settings import Cell, DataSettings, ModelSettings, Settings, TaskSettings, TrainSettings
from hyt_core.tasks.prepare import build_task, resolve_task
from hyt_core.tasks.registry import task_kind
from tests.building import build_engine, build_model

pytestmark = pytest.mark.usefixtures("small_test_sets")

ON_A_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
ENGINES = [("compiled", "cpu"), ("cohort", "cpu"), pytest.param("cohort", "cuda", marks=ON_A_GPU)]
OF_ONE_TRIAL = [("compiled", "cpu"), ("graphed", "cpu"), pytest.param("graphed", "cuda", marks=ON_A_GPU)]
SHAPES = {
    "paper": {},
    "deep": {"dim": 70, "depth": 3, "head_dim": 2, "positions": "learned"},
    "bag": {"dim": 8, "positions": "none"},
    "truncated": {"dim": 16, "truncate": 0.2, "positions": "learned"},
    "wide": {"dim": 20, "heads": 3, "head_dim": 5, "hidden": 33},
    "line": {"dim": 1, "heads": 1},
    "modern": {"dim": 12, "depth": 2, "head_dim": 3, "norm": "layer", "learn_curvature": True, "init_scale": 0.2},
    "learned": {"dim": 20, "learn_curvature": True},
    "with terms": {"dim": 17, "node_bias": True, "learn_curvature": True},
    "table": {"kind": "embedding", "dim": 6},
    "table with terms": {"kind": "embedding", "dim": 6, "node_bias": True, "learn_curvature": True},
    "line with terms": {"kind": "embedding", "dim": 2, "node_bias": True},
    "transformer": {"kind": "transformer", "dim": 20, "depth": 2, "heads": 3, "head_dim": 16, "hidden": 37},
    "lorentz": {"kind": "lorentz", "dim": 20, "depth": 2, "heads": 3, "head_dim": 18, "hidden": 37, "init_scale": 3},
    "narrow lorentz": {"kind": "lorentz", "dim": 3, "heads": 2, "head_dim": 6, "hidden": 5},
    "learned lorentz": {"kind": "lorentz", "dim": 8, "head_dim": 4, "learn_curvature": True},
}
KINDS = ["denoise", "answer", "regress", "teacher", "holder", "next_token", "masked", "classify", "distance"]
WITHOUT_COHORTS = [
    *((kind, "transformer", 0) for kind in ("next_token", "masked", "classify", "regress")),
    *((kind, "lorentz", 1) for kind in ("next_token", "masked", "classify", "regress")),
    *(("next_token", "lorentz", c) for c in (0, 1e-4, 30)),
    ("masked", "narrow lorentz", 1),
    *(("links", shape, c) for shape in ("table", "table with terms", "with terms", "wide") for c in (0, 3)),
]


def labelled_corpus(**lengths):
    corpus, random = zipf_corpus(rows=120, vocab_size=300, shortest=1, **lengths), np.random.RandomState(0)
    classes = {"classes": dict.fromkeys("abc", 40), "columns": {"label": "label"}}
    return dataclasses.replace(
        corpus,
        marks=(corpus.ids % 5 == 0).astype(np.uint8),
        labels=np.zeros(120, np.float32),
        targets=random.normal(40, 7, 120),
        classes=random.randint(3, size=120).astype(np.int32),
        report=dataclasses.replace(corpus.report, labelled=120, with_target=120, answers="text", **classes),
    )


def cell_and_corpus(kind, c=1.0, shape="paper", tokens=1500, seed=3, **train):
    lengths = {"longest": 110} if SHAPES[shape].get("kind") in ("transformer", "lorentz") else {}  # several blocks
    corpus = None if kind in ("teacher", "holder") else labelled_corpus(**lengths)
    corpus = load_pairs(DataSettings(source="synthetic:tree"), LOCAL) if kind == "distance" else corpus
    corpus = task_kind(kind).load(DataSettings(source="synthetic:tree"), LOCAL) if kind == "links" else corpus
    noise = 0.1 * (kind not in ("next_token", "masked", "classify", "links"))
    task = TaskSettings(kind=kind, noise=noise, n=5 if corpus is None else 2, d=2)
    settings = Settings(task=task, model=ModelSettings(**SHAPES[shape]), train=TrainSettings(**train))
    return Cell(settings=resolve_task(settings, corpus), curvature=c, tokens=tokens, seed=seed), corpus


def assert_same_scores(ours, reference, rel):
    assert ours.scores == pytest.approx(reference.scores, rel=rel)
    assert ours.history == [(epoch, step, pytest.approx(scores, rel=rel)) for epoch, step, scores in reference.history]


def weights(engine):
    return {name: value.detach().cpu().double() for name, value in engine.model().named_parameters()}


@pytest.mark.parametrize(("name", "device"), ENGINES)
@pytest.mark.parametrize(
    ("kind", "shape", "c"),
    [(kind, "paper", c) for kind in KINDS[:2] for c in (0, 1e-4, 1, 10, 100)]
    + [(kind, shape, 3) for kind in KINDS for shape in ("deep", "wide", "truncated", "line", "modern")]
    + [(kind, "learned", c) for kind in ("answer", "distance") for c in (0, 1e-4, 100)]
    + [("distance", shape, c) for shape in SHAPES if "table" in shape or "terms" in shape for c in (0, 3)],
)
def test_loss_and_every_gradient_match_autograd(name, device, kind, shape, c, monkeypatch):
    assert_gradients_match(name, device, kind, shape, c, monkeypatch)


@pytest.mark.parametrize(("name", "device"), OF_ONE_TRIAL)
@pytest.mark.parametrize(("kind", "shape", "c"), WITHOUT_COHORTS)
def test_so_do_those_of_the_transformers_and_of_links(name, device, kind, shape, c, monkeypatch):
    assert_gradients_match(name, device, kind, shape, c, monkeypatch)


def assert_gradients_match(name, device, kind, shape, c, monkeypatch):
    # With a huge ε, Adam's first step is −lr·g/ε: the change in a weight reveals its gradient.
    monkeypatch.setattr("hyt_core.training.schedule.EPSILON", 1e9)
    monkeypatch.setattr("hyt_core.training.reference.EPSILON", 1e9)
    cell, corpus = cell_and_corpus(kind, c, shape, lr=1e13, weight_decay=0)
    task = build_task(cell.settings, corpus, cell.tokens, cell.seed)
    engine, model = (
        build_engine(name, build_model(cell, task), task, cell.settings, device),
        build_model(cell, task).double(),
    )
    before, batch = weights(engine), task.train[:16]

    inputs, mask, scored, targets = (part if part is None else torch.from_numpy(part) for part in task.batch(batch, 1))
    outputs = model(inputs if task.vocab_size else inputs.double(), mask)
    error = task_kind(kind).objective.loss(outputs if scored is None else outputs[scored], targets)
    (error / len(targets)).backward()

    assert engine.train([batch])[0] == pytest.approx(error.item(), rel=2e-5)
    largest = max(weight.grad.norm() for weight in model.parameters())
    for parameter, after in weights(engine).items():
        exact = model.get_parameter(parameter).grad
        assert ((before[parameter] - after) / 1e4 - exact).norm() <= 3e-4 * exact.norm() + 1e-6 * largest, parameter


@pytest.mark.parametrize(("name", "device"), ENGINES)
@pytest.mark.parametrize(
    ("kind", "shape", "train"),
    [
        ("denoise", "deep", {"optimizer": "adam"}),
        ("denoise", "deep", {"optimizer": "adamw"}),
        ("masked", "modern", {"optimizer": "adamw", "schedule": "cosine", "warmup": 0.2, "steps": 30, "clip": 0.5}),
        ("answer", "paper", {"optimizer": "adam", "schedule": "linear", "steps": 30, "clip": 0.05}),
    ],
)
def test_every_weight_follows_torchs_optimiser_even_rows_never_read(name, device, kind, shape, train):
    cell, corpus = cell_and_corpus(kind, shape=shape, weight_decay=0.01, keep_weights=True, **train)
    task = build_task(cell.settings, corpus, cell.tokens, cell.seed)
    engines = [
        build_engine(one, build_model(cell, task), task, cell.settings, on)
        for one, on in ((name, device), ("reference", "cpu"))
    ]
    for engine in engines:
        engine.train(np.array_split(task.train, 30))
    torch.testing.assert_close(*map(weights, engines), atol=5e-5, rtol=0)


@pytest.mark.parametrize(("name", "device"), ENGINES)
@pytest.mark.parametrize(
    ("kind", "shape", "c"),
    [
        ("denoise", "paper", 0),
        ("denoise", "paper", 100),
        ("answer", "wide", 10),
        ("regress", "deep", 1),
        ("holder", "wide", 1),
        ("next_token", "wide", 1),
        ("masked", "modern", 1),
        ("classify", "learned", 1),
        ("distance", "wide", 10),
        ("distance", "table with terms", 10),
    ],
)
def test_a_training_run_matches_the_reference(name, device, kind, shape, c):
    assert_runs_match(name, device, kind, shape, c)


def asking_for(name):
    return "auto" if name == "graphed" else name


def assert_runs_match(name, device, kind, shape, c):
    ours, reference = (
        run_trial(*cell_and_corpus(kind, c, shape, epochs=3, engine=asking_for(engine)), device=where)
        for engine, where in ((name, device), ("reference", "cpu"))
    )
    assert (ours.engine, ours.device, reference.engine) == (name, device, "reference")
    assert (ours.steps, ours.radius or 0) == pytest.approx((reference.steps, reference.radius or 0), rel=5e-4)
    assert_same_scores(ours, reference, rel=5e-4)


@pytest.mark.parametrize(("name", "device"), [("compiled", "cpu"), pytest.param("graphed", "cuda", marks=ON_A_GPU)])
@pytest.mark.parametrize(
    ("kind", "shape", "c"),
    [
        ("next_token", "transformer", 0),
        ("masked", "lorentz", 1),
        ("classify", "lorentz", 1),
        ("links", "table with terms", 1),
    ],
)
def test_so_does_a_run_of_a_transformer_or_of_links(name, device, kind, shape, c):
    assert_runs_match(name, device, kind, shape, c)


@pytest.mark.parametrize(
    ("name", "device"), [("compiled", "cpu"), ("reference", "cpu"), pytest.param("graphed", "cuda", marks=ON_A_GPU)]
)
@pytest.mark.parametrize(("kind", "shape"), [("next_token", "transformer"), ("classify", "lorentz")])
def test_bfloat16_learns_what_float32_does_to_its_own_precision(name, device, kind, shape):
    single, mixed = (
        run_trial(
            *cell_and_corpus(kind, 0, shape, epochs=3, lr=0.01, engine=asking_for(name), dtype=dtype), device=device
        )
        for dtype in ("float32", "bfloat16")
    )
    losses = [[scores["test_loss"] for _, _, scores in result.history] for result in (single, mixed)]
    assert losses[1] != losses[0]
    assert losses[1] == pytest.approx(losses[0], rel=0.02)


@pytest.mark.parametrize("step", [0, 1, 77])
def test_the_compiled_engine_draws_the_negatives_that_the_task_defines(step):
    cell, corpus = cell_and_corpus("links", shape="table")
    task = build_task(cell.settings, corpus, cell.tokens, cell.seed)
    packed = Packer(task).pack(task.train, step)
    np.testing.assert_array_equal(packed.ids[packed.columns], task.batch(task.train, step).inputs)


@pytest.mark.parametrize(("name", "device"), [*ENGINES, ("reference", "cpu")])
def test_a_non_finite_loss_is_a_result(name, device):
    result = run_trial(*cell_and_corpus("denoise", lr=1e30, engine=name), device=device)
    assert (result.status, result.scores.get("test_rmse")) == ("diverged", None)
    assert result.steps <= 3
    assert f"step {result.steps}" in result.error


@pytest.mark.parametrize("c", [0, 1e-9, 1, 1e6])
def test_the_compiled_distance_is_exact_for_near_far_and_equal_nodes(c):
    base = np.random.RandomState(0).normal(size=(2, 5))
    nodes = np.stack([base[0], base[0] + 1e-4 * base[1], base[1], 3 * base[1], 0 * base[1]])
    pairs = np.array([[0, 1], [0, 2], [2, 3], [4, 0], [3, 0]])
    distances, gradients = pair_distances(nodes, pairs, c)
    ends = torch.tensor(nodes[pairs], requires_grad=True)
    exact = 2 * tangent_add(-ends[:, 0], ends[:, 1], c).norm(dim=-1)
    turning = slice(None) if c < 1e6 else [0, 1, 3, 4]  # far out on one ray, any rounding of the angle dominates
    assert distances[turning] == pytest.approx(exact.detach().numpy()[turning], rel=1e-4)
    assert gradients[turning] == pytest.approx(
        torch.autograd.grad(exact.sum(), ends)[0].numpy()[turning], rel=1e-4, abs=1e-6
    )
    assert [part.any() for part in pair_distances(nodes, np.array([[2, 2]]), c)] == [False, False]


def test_editing_any_source_of_the_compiled_engine_renames_every_kernel_s_cache(tmp_path):
    folder = Path(lanes.__file__).parent
    assert lanes.sources_digest(folder) in pair_distances._cache._impl.filename_base
    for source in folder.glob("*.py"):
        copy = shutil.copytree(folder, tmp_path / source.stem, ignore=shutil.ignore_patterns("__pycache__"))
        (copy / source.name).write_text(source.read_text() + "# edited")
        assert lanes.sources_digest(copy) != lanes.sources_digest(folder)
