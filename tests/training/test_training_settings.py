"""Schedules, clipping, layer norm, learned curvature, and what a custom factory is given."""

import pandas as pd
import pytest
import torch

from hyt_core import InputError
from hyt_core.models.registry import run_trial
from hyt_core.settings import TrainSettings
from hyt_core.store import Store
from hyt_core.sweep.planning.spec.files import parse_spec_text
from hyt_core.training.schedule import learning_rate
from tests.building import build_engine, build_model
from tests.filling import fill, first_task, plan_of, train_one

SPEC = {"task": {"kind": "holder"}, "model": {"dim": 4}, "train": {"steps": 3}, "token_counts": [64], "curvatures": [1]}
LANGUAGE = {"data": {"source": "synthetic", "vocabulary": 20, "test_fraction": 0.002}, "task": {"kind": "next_token"}}
EXAMPLE = {"kind": "custom", "dim": 8, "factory": "examples.layer_norm_transformer:build"}
FACTORIES = """
import torch
from torch import nn

class Table(nn.Module):
    def __init__(self, vocab_size, width, peek):
        super().__init__()
        self.table, self.peek = nn.Embedding(vocab_size, width), peek

    def forward(self, inputs, mask):
        return self.table(inputs) + self.peek * self.table(inputs.roll(-1, 1))

def honest(settings, curvature, *, vocab_size, input_dim, max_length):
    return Table(vocab_size, settings.dim, 0)

def peeking(settings, curvature, *, vocab_size, **rest):
    return Table(vocab_size, settings.dim, 1)

def peeking_later(settings, curvature, *, vocab_size, **rest):
    return Table(vocab_size, settings.dim, nn.Parameter(torch.zeros(())))

def logits(settings, curvature, *, vocab_size, **rest):
    return Table(vocab_size, vocab_size, 0)
"""


def changed(section, **values):
    return SPEC | {section: SPEC[section] | values}


@pytest.mark.parametrize("schedule", ["constant", "linear", "cosine"])
def test_schedules_are_torch_s_after_a_linear_warmup(schedule):
    optimizer, schedulers = torch.optim.SGD([torch.zeros(1)], 0.5), torch.optim.lr_scheduler
    scheduler = {
        "constant": lambda: schedulers.ConstantLR(optimizer, 1),
        "linear": lambda: schedulers.LinearLR(optimizer, 1, 0, 16),
        "cosine": lambda: schedulers.CosineAnnealingLR(optimizer, 16),
    }[schedule]()
    expected = [0.125, 0.25, 0.375, 0.5]
    for _ in range(16):
        expected += scheduler.get_last_lr()
        optimizer.step()
        scheduler.step()
    train = TrainSettings(lr=0.5, schedule=schedule, warmup=0.2)
    assert [learning_rate(train, step, 20) for step in range(1, 21)] == pytest.approx(expected)


def test_a_step_uses_the_scheduled_rate_and_the_clipped_gradient():
    task, cell, _ = first_task(changed("train", steps=4, warmup=1, clip=0.001, lr=0.4, weight_decay=0))
    model = build_model(cell, task)
    before = model.readout.bias.item()
    build_engine("reference", model, task, cell.settings).train([task.train])
    assert abs(model.readout.bias.item() - before) == pytest.approx(0.1, rel=1e-3)  # Adam's first step is its rate
    assert torch.cat([weight.grad.flatten() for weight in model.parameters()]).norm() == pytest.approx(0.001, rel=1e-3)


@pytest.mark.parametrize(
    ("section", "name", "value"),
    [
        ("train", "schedule", "cosine"),
        ("train", "warmup", 0.9),
        ("train", "clip", 1e-9),
        ("model", "norm", "layer"),
        ("model", "learn_curvature", True),
    ],
)
def test_each_setting_acts_and_does_so_alike_on_every_engine(section, name, value):
    spec = changed(section, **{name: value})
    results = [
        train_one(spec | {"train": spec["train"] | {"engine": engine}}) for engine in ("reference", "auto", "cohort")
    ]
    scores, without = [result.scores["test_rmse"] for result in results], train_one(SPEC).scores["test_rmse"]
    assert [result.engine for result in results] == ["reference", "compiled", "cohort"]
    assert max(scores) - min(scores) < 0.1 * abs(scores[0] - without)


def test_curvature_is_learned_towards_a_tree_s_and_is_not_decayed():
    tree = {
        "data": {"source": "synthetic:tree"},
        "model": {"dim": 6, "init_scale": 0.02, "learn_curvature": True},
        "curvatures": [0.5],
    }
    assert (
        train_one(tree | {"train": {"steps": 150, "batch_size": 256, "lr": 0.05, "weight_decay": 0}}).learned_curvature
        > 1
    )
    assert train_one(tree | {"train": {"steps": 1}, "curvatures": [0]}).learned_curvature is None
    task, cell, _ = first_task(tree | {"train": {"lr": 0.01, "optimizer": "adamw", "weight_decay": 50}})
    model = build_model(cell, task)
    model.body.log_curvature_ratio.data += 1
    build_engine("reference", model, task, cell.settings).train([task.train[:9]])
    assert model.body.log_curvature_ratio.item() == pytest.approx(1, abs=0.0101)


def test_a_curvature_that_overflows_is_a_divergence():
    spec = changed("model", learn_curvature=True) | {"train": {"steps": 20, "lr": 1e30}}
    assert train_one(spec).status == "diverged"


@pytest.mark.parametrize(
    "task", [LANGUAGE, LANGUAGE | {"task": {"kind": "masked"}}, {"data": {"source": "synthetic:tree"}, "task": {}}]
)
def test_the_example_model_trains_on_the_new_tasks(task):
    result = train_one(SPEC | task | {"model": EXAMPLE})
    assert (result.status, result.parameters > result.parameters_non_embedding > 0) == ("ok", True)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        ("honest", None),
        ("peeking", "needs a causal model"),
        ("peeking_later", "needs a causal model"),
        ("logits", r"model\.dim\] on every task"),
    ],
)
def test_a_custom_language_model_may_not_look_ahead_or_return_logits(function, reason, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(FACTORIES)
    monkeypatch.chdir(tmp_path)
    spec = SPEC | LANGUAGE | {"model": EXAMPLE | {"factory": f"mine:{function}"}}
    if reason is None:
        assert train_one(spec).status == "ok"
    else:
        with pytest.raises(InputError, match=reason):
            train_one(spec)


def test_an_option_is_an_axis_with_a_column_of_its_own(tmp_path):
    vary = parse_spec_text("model.options.dropout: [0.5, 0, 5e-1]", "vary")
    sweep = fill(Store(tmp_path), SPEC | {"model": EXAMPLE, "vary": vary, "seeds": 1}, run_trial)
    trials = pd.read_parquet(sweep.status.results)
    assert list(trials.model_options_dropout) == list(sweep.fits.model_options_dropout) == [0, 0.5]
    assert (trials.test_rmse.nunique(), list(sweep.compare("model.options.dropout").value)) == (2, [0.5])
    assert plan_of(Store(), sweep.spec).definition.id == sweep.id


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ({"options": {"dropout": 0.1}}, "used only with model.kind: custom"),
        (EXAMPLE | {"options": {"dropot": 0.1}}, "no keyword 'dropot'; did you mean 'dropout'"),
        (EXAMPLE | {"options": {"vocab_size": 9}}, "given to the factory by the task"),
        (EXAMPLE | {"options": {"dropout": float("nan")}}, "finite numbers"),
        (EXAMPLE | {"options": [1]}, "must map keywords"),
    ],
)
def test_wrong_options_are_refused(model, reason):
    with pytest.raises(InputError, match=rf"model\.options: .*{reason}"):
        plan_of(Store(), SPEC | {"model": model})


def test_a_function_that_the_module_lacks_is_refused_before_any_training():
    with pytest.raises(InputError, match="has no function 'biuld'"):
        plan_of(Store(), SPEC | {"model": EXAMPLE | {"factory": "examples.layer_norm_transformer:biuld"}})
