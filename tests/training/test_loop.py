from dataclasses import replace

import numpy as np
import pytest
import torch

from hyt_core.models.registry import run_trial
from hyt_core.settings import Cell, ModelSettings, Settings, TaskSettings, TrainSettings
from tests.training.test_engines import cell_and_corpus


@pytest.mark.parametrize("tokens", [100, 1500])
def test_fixed_steps_are_the_same_at_every_t(tokens):
    result = run_trial(*cell_and_corpus("denoise", shape="wide", tokens=tokens, steps=203))
    assert (result.steps, result.history[-1].step, result.history[-1].scores["test_rmse"]) == (
        203,
        203,
        result.scores["test_rmse"],
    )
    assert len(result.history) <= 51


def test_early_stopping_chooses_by_validation_and_reports_that_epoch():
    result = run_trial(*cell_and_corpus("regress", shape="wide", epochs=200, patience=3, lr=0.01))
    best = result.history[np.argmin([epoch.scores["validation_rmse"] for epoch in result.history])]
    assert (result.best_epoch, result.scores["test_rmse"], len(result.history)) == (
        best.epoch,
        best.scores["test_rmse"],
        best.epoch + 3,
    )


def test_a_student_with_the_teacher_s_curvature_can_match_it():
    train = TrainSettings(epochs=2, lr=3e-3, weight_decay=0)
    settings = Settings(task=TaskSettings(kind="teacher", n=8, noise=0.0), model=ModelSettings(dim=4), train=train)
    result = run_trial(Cell(settings=settings, curvature=1.0, tokens=400_000, seed=0), None)
    assert result.scores["excess_rmse"] < result.scores["baseline_rmse"] / 20


@pytest.mark.parametrize("engine", ["compiled", "reference"])
def test_a_trial_does_not_depend_on_what_ran_before_it(engine):
    cell, corpus = cell_and_corpus("answer", shape="wide", epochs=2, engine=engine)
    first = run_trial(cell, corpus)
    torch.manual_seed(99)
    run_trial(replace(cell, curvature=10.0, seed=8), corpus)
    assert run_trial(cell, corpus).history == first.history
