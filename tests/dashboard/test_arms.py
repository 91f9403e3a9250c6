"""Arms and functions on the page, in a real browser against a real service."""

import re

import pandas as pd
import pytest
import yaml
from playwright.sync_api import expect

from hyt_core.store import Store
from hyt_core.store.records import Heartbeat, Progress, RunningTrial
from hyt_core.sweep.scheduling import lifecycle
from tests.dashboard.browser import downloaded, look, press
from tests.filling import SPEC, plan_of, run_here
from tests.functions.specs import model, spec
from tests.models.labelled import write_labelled


def test_arms_are_an_axis_and_any_curve_can_be_the_reference(page, service):
    arms = {"<b>slow</b>": {}, "fast": {"vary": {"model.options.speed": [2, 4]}}}
    sweep = run_here(Store(service.store), spec("accuracy", arms=arms))
    page.goto(f"{service.url}/#/sweeps/{sweep.id}?tab=forecast")
    expect(page.locator("#answer")).to_contain_text("fast, model.options.speed = 4 against <b>slow</b>")
    expect(page.locator(".x-label")).to_have_text("Training examples t")
    page.get_by_label("Examples to reach Test accuracy of").fill("0.96")
    press(page, "Ask")
    expect(page.get_by_text(re.compile(r"<b>slow</b>: About 6\d\d examples .* measured range"))).to_be_visible()
    expect(page.locator("#answer")).to_contain_text("To reach test accuracy 0.96, fast, model.options.speed = 4 needs")
    look(page, "arms")
    page.get_by_label("Compare with").select_option("fast, model.options.speed = 2")
    expect(page.locator("#answer")).to_contain_text("<b>slow</b> against fast, model.options.speed = 2")
    page.get_by_label("arm = fast").uncheck()
    expect(page.locator(".point > *")).to_have_count(5)
    assert set(pd.read_parquet(downloaded(page, "Trials Parquet")).arm) == {"<b>slow</b>"}


def test_an_upload_starts_a_comparison_that_shows_its_answer_and_a_trial_s_worst_classes(page, service, tmp_path):
    page.goto(f"{service.url}/#/new")
    page.get_by_label("Upload your data").set_input_files(write_labelled(tmp_path / "intents.csv"))
    rivals = page.locator("#rivals")
    page.get_by_label("Part of score").select_option("target")
    expect(rivals).to_contain_text("The task is regress")
    page.get_by_label("Part of score").select_option("")
    expect(rivals).to_contain_text("The task is classify, with 10 to 170 examples")
    expect(rivals.get_by_label("finetune")).not_to_be_checked()
    for arm in ("frozen", "hyt"):
        rivals.get_by_label(arm).uncheck()
    rivals.get_by_label("Target: Test accuracy").fill("60")
    press(page, "Compare methods")
    expect(rivals.get_by_role("alert")).to_contain_text("for 60%, write 0.6")
    look(page, "rivals")
    rivals.get_by_label("Target: Test accuracy").fill("0.6")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("sweeps/.*target=0.6"))

    started = service.status(re.search(r"sweeps/(\w+)", page.url)[1])
    sweep = run_here(Store(service.store), started["spec"] | {"seeds": 2})
    assert (started["name"], list(started["spec"]["arms"])) == ("compare intents.csv", ["ngrams"])
    page.goto(f"{service.url}/#/sweeps/{sweep.id}?target=0.6&cell={sweep.id}_0_0_170")
    expect(page.locator("#answer")).to_contain_text("To reach test accuracy 0.6: about")
    expect(page.get_by_label("Worst classes").get_by_role("cell").first).to_have_text(sweep.worst_classes().label[0])
    look(page, "worst-classes")
    press(page, "Close")
    points = pd.read_csv(downloaded(page, "Points CSV"))
    assert list(points["Test accuracy"]) == pytest.approx(list(sweep.trials.groupby("tokens").test_accuracy.mean()))


def test_a_failed_trial_shows_its_traceback(page, service):
    sweep = run_here(Store(service.store), spec("failing", model=model("failing", how="shapes"), train_sizes=[10]))
    page.goto(f"{service.url}/#/sweeps/{sweep.id}?cell={sweep.id}_0_0_10")
    expect(page.get_by_label("Traceback and output")).to_contain_text("np.ones((2, 3)) @ np.ones((2, 3))")
    look(page, "traceback")


def test_the_form_writes_arms_and_training_sizes(page, service):
    name = "wide v1.5"
    page.goto(f"{service.url}/#/new")
    page.get_by_label("Start from").select_option("known-rate")
    page.get_by_label("Token counts").fill("")
    page.get_by_label("Or training sizes").fill("100, 200")
    for arm in ("cells", name):
        page.get_by_label("Name of an arm").fill(arm)
        press(page, "Add the arm")
    page.get_by_label(f"model.kind of {name}").select_option("hyt")
    page.get_by_label(f"curvatures of {name}").fill("0, 1")
    page.get_by_label(f"Setting to change in {name}").select_option("model.dim")
    page.get_by_label(f"model.dim of {name}").fill("0")
    expect(page.locator(f"[id='arms.{name}.model.dim-said']")).to_have_text(re.compile("must be at least 1"))
    page.get_by_label(f"model.dim of {name}").fill("8")
    page.get_by_text(f"Vary and tune in {name}").click()
    page.get_by_label(f"Setting to tune of {name}").select_option("train.lr")
    press(page, f"Add to tune of {name}")
    page.keyboard.type("0.1, 0.2")
    expect(page.locator("#estimate")).to_contain_text("50 trials")
    look(page, "form-arms")
    changes = {"model": {"kind": "hyt", "dim": 8}, "curvatures": [0, 1], "tune": {"train.lr": [0.1, 0.2]}}
    assert yaml.safe_load(page.get_by_label("As YAML").input_value())["arms"] == {"cells": {}, name: changes}
    press(page, f"Remove the arm {name}")
    expect(page.locator("#estimate")).to_contain_text("10 trials")


def test_a_running_trial_shows_its_step_its_scores_and_its_time_left(page, service):
    store = Store(service.store)
    record = lifecycle.submit(store, plan_of(store, SPEC | {"name": "long"}), None)
    cell = {"trial_id": "0" * 16, "arm": "<b>slow</b>", "curvature": 1, "tokens": 2000, "seed": 0}
    trial = RunningTrial(**cell, step=1200, steps=9000, scores={"test_loss": 4.25}, seconds_left=7200)
    progress = Progress(
        token=record.request.token,
        state="running",
        counts=record.request.counts,
        writer=Heartbeat.now(),
        running=[trial],
    )
    store.write_progress(record.id, progress)
    page.goto(f"{service.url}/#/sweeps/{record.id}")
    cells = ["<b>slow</b>, c = 1, t = 2,000, seed 0", "1,200 of 9,000", "about 2.0 h", "–", "test_loss 4.250"]
    expect(page.get_by_role("group", name="Running trials").locator("td")).to_have_text(cells)
    look(page, "running")
    store.delete(record.id)
