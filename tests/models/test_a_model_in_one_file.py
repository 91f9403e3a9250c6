"""`neighbours.py` is a kind of model with no torch in it. It runs through every way in, with no edit anywhere else."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from hyt_core import InputError, load_sweep
from hyt_core.models.one_pass import Fitted
from hyt_core.store import Store
from hyt_core.sweep.planning.plan import check_trainable
from hyt_core.tasks.prepare import build_task
from tests.dashboard.browser import chromium, new_page, press
from tests.filling import fill, plan_of
from tests.models.kinds import KINDS, planned, small_spec, trained
from tests.programs import Hyt, Service, client_settings
from tests.tasks import test_a_task_in_one_file as parity

SPEC = {"task": {"kind": "holder"}, "model": {"kind": "neighbours"}, "token_counts": [200, 800, 3200], "seeds": 2}
TUNED = SPEC | {"tune": {"model.options.k": [1, 20]}}


@pytest.mark.ray
def test_it_runs_through_rest_tuning_the_cli_the_report_and_the_form(listed, tmp_path, monkeypatch):
    monkeypatch.setenv("HYT_TASKS", parity.MODULE)
    (tmp_path / "spec.json").write_text(json.dumps(SPEC))
    with Service(tmp_path / "store") as service, chromium() as browser, new_page(browser) as page:
        tuned = service.finish(service.submit(TUNED))
        trials = pd.read_parquet(tuned["results"])
        assert (tuned["state"], len(trials), set(trials.engine)) == ("succeeded", 12, {"neighbours"})
        assert set(trials[trials.selected].model_options_k) == {20}, "one neighbour keeps all of the noise"
        report = service.http.get(f"/sweeps/{tuned['id']}/report").text
        assert "We trained nearest neighbours (k = 1 or 20, dim = 6)" in report

        of_a_listed_task = service.finish(service.submit(parity.SPEC | {"token_counts": [200], "seeds": 1}))
        assert pd.read_parquet(of_a_listed_task["results"]).test_mae.notna().all()

        flags = ["--store", service.store, "--set", "model.options.k=9", "--json"]
        from_the_cli = Hyt("run", tmp_path / "spec.json", *flags, env=client_settings(service)).result()
        assert (from_the_cli["state"], len(from_the_cli["fits"])) == ("succeeded", 1)

        page.goto(f"{service.url}/#/new")
        page.get_by_label("Start from").select_option("known-rate")
        page.get_by_label("Model", exact=True).select_option("neighbours")
        page.get_by_label("Token counts").fill("200, 400")
        expect(page.get_by_label("Width", exact=True)).to_have_attribute("placeholder", "6", timeout=30_000)
        expect(page.locator("[id='train.lr-said']")).to_have_text("Not used by this model.")
        press(page, "Start the sweep")
        page.wait_for_url(re.compile("sweeps/"))
        expect(page.locator(".state")).to_have_text("succeeded", timeout=120_000)
        expect(page.locator(".point > *")).to_have_count(2, timeout=30_000)
        assert set(load_sweep(page.url.rpartition("/")[2], service.store).trials.model_kind) == {"neighbours"}


def test_it_trains_where_torch_cannot_be_imported(listed):
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "from hyt_core.models.registry import run_trial\n"
        "from hyt_core.settings import *\n"
        "model = ModelSettings(kind='neighbours', dim=2, options={'k': 3})\n"
        "settings = Settings(task=TaskSettings(kind='holder'), model=model)\n"
        "print(run_trial(Cell(settings=settings, curvature=0, tokens=100, seed=0), None).status)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "ok\n"


def test_its_scores_on_classes_are_those_of_torch(listed, tasks):
    import torch

    _, (cell,), corpus, runtime = planned(small_spec("neighbours", tasks["classify"]))
    task = build_task(cell.settings, corpus, cell.tokens, cell.seed)
    logits = torch.from_numpy(KINDS["neighbours"].fit(cell, task, corpus, runtime).predict(task.test))
    classes = torch.from_numpy(corpus.classes[task.test]).long()
    squared = (logits.softmax(-1) - torch.nn.functional.one_hot(classes, 2)).square().sum(-1)
    expected = {
        "test_loss": torch.nn.functional.cross_entropy(logits, classes).item(),
        "test_error": (logits.argmax(-1) != classes).double().mean().item(),
        "test_rmse": squared.mean().sqrt().item(),
    }
    scores = trained([cell], corpus, runtime)[0].scores
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_predictions_that_are_not_finite_are_a_divergence(listed, monkeypatch):
    _, cells, corpus, runtime = planned(SPEC)
    monkeypatch.setattr(KINDS["neighbours"], "fit", lambda *_: Fitted(lambda rows: np.full(len(rows), np.nan)))
    assert trained(cells[:1], corpus, runtime)[0].status == "diverged"


def test_its_source_is_part_of_the_ids_and_an_edit_stops_a_resume(listed, monkeypatch):
    before = plan_of(Store(), SPEC).definition
    monkeypatch.setattr("inspect.getsource", lambda module: "an edited model")
    after = plan_of(Store(), SPEC).definition
    assert replace(after.variants[0], factory_digest=None) == replace(before.variants[0], factory_digest=None)
    assert after.id != before.id
    with pytest.raises(InputError, match="another version of its model's module"):
        check_trainable(before)


def test_without_its_module_a_stored_sweep_says_what_is_missing(listed, monkeypatch, tmp_path):
    sweep = fill(Store(tmp_path), SPEC)
    monkeypatch.delenv("HYT_MODELS")
    with pytest.raises(InputError, match=r"the model 'neighbours' .*HYT_MODELS"):
        load_sweep(sweep.id, tmp_path)
