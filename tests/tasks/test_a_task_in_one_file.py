"""This file defines a task with a loss and a metric of its own, and runs it with no edit anywhere else."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hyt_core import InputError
from hyt_core.store import Store
from hyt_core.tasks.kind import TaskKind
from hyt_core.tasks.metrics import Measure
from hyt_core.tasks.objectives import Objective
from hyt_service.cli import main
from tests.filling import plan_of, run_here
from tests.support import ROOT, client_without_ray

MODULE = "tests.tasks.test_a_task_in_one_file"
SPEC = {
    "data": {"source": "synthetic", "test_fraction": 0.01},
    "task": {"kind": "parity"},
    "model": {"dim": 4},
    "train": {"steps": 60, "lr": 0.05, "weight_decay": 0},
    "curvatures": [0],
    "token_counts": [200, 1000, 5000],
    "seeds": 2,
}


class AbsoluteError(Objective):
    measures = (
        Measure(name="mae", noun="absolute error", unit="bits", baseline="always saying 0.5"),
        Measure(name="misses", noun="share of misses", baseline="tossing a coin"),
    )

    def loss(self, outputs, targets):
        return (outputs - targets).abs().sum()

    def sums(self, outputs, targets):
        return {"mae": self.loss(outputs, targets), "misses": ((outputs - targets).abs() > 0.5).sum()}

    def baseline_means(self, task):
        return {"mae": 0.5, "misses": 0.5}


class Parity(TaskKind):
    """Is each token's id odd?"""

    name = "parity"
    objective = AbsoluteError()

    def build(self, settings, corpus, tokens, seed):
        task = self.corpus_task(settings, corpus, tokens, seed)
        is_odd = (np.arange(task.vocab_size) % 2).astype(np.float32)[:, None]
        return replace(task, targets=replace(task.targets, table=is_odd, index=task.inputs), outputs=1)


@pytest.fixture
def listed(monkeypatch):
    monkeypatch.setenv("HYT_TASKS", MODULE)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def test_it_runs_through_a_sweep_a_fit_and_a_plot(listed, tmp_path, capsys):
    sweep = run_here(Store(tmp_path), SPEC)
    trials = pd.read_parquet(sweep.status.results)
    assert (sweep.state, set(trials.engine), trials.test_rmse.isna().all()) == ("succeeded", {"reference"}, True)
    assert trials.test_misses[trials.tokens == 5000].max() < 0.25
    assert sweep.history.groupby("trial_id").test_mae.last()[trials.trial_id].tolist() == trials.test_mae.tolist()

    slope = np.polyfit(np.log(trials.tokens), np.log(trials.test_mae), 1)[0]
    assert (sweep.fits.metric[0], sweep.fits.exponent[0]) == ("test_mae", pytest.approx(-slope))
    figure = sweep.plot()
    assert figure.axes[0].get_ylabel() == "Test absolute error (bits)"
    assert "Baseline: always saying 0.5" in [text.get_text() for text in figure.legends[0].get_texts()]

    http = client_without_ray(Store(tmp_path))
    assert "test_misses" in [metric["name"] for metric in http.get(f"/sweeps/{sweep.id}/metrics").json()["metrics"]]
    assert http.get(f"/sweeps/{sweep.id}/curves?metric=test_misses").json()["curves"][0]["points"][0]["baseline"] == 0.5
    assert "Test absolute error (bits) against tokens" in http.get(f"/sweeps/{sweep.id}/report").text
    assert main(["show", sweep.id, "--store", str(tmp_path), "--metric", "test_misses", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["fits"][0]["exponent"] > 0


def test_an_engine_that_it_does_not_list_is_refused(listed):
    with pytest.raises(InputError, match="compiled cannot train the parity task"):
        plan_of(Store(), SPEC | {"train": {"engine": "compiled"}})


def test_a_kind_that_is_not_registered_is_refused():
    with pytest.raises(InputError, match=r"task\.kind: 'parity' is not known"):
        plan_of(Store(), SPEC)


def test_its_source_is_part_of_the_ids(listed, monkeypatch):
    before = plan_of(Store(), SPEC).definition
    monkeypatch.setattr("inspect.getsource", lambda module: "an edited loss")
    assert plan_of(Store(), SPEC).definition.id != before.id
