"""Functions on a real Ray: the guide, the examples, the three ways in, and what a failure shows."""

import json
import os
import re
import subprocess
import sys

import pytest

from hyt_core import load_sweep
from tests.functions.specs import model, spec
from tests.models.encoders import tiny_encoder
from tests.models.labelled import write_labelled
from tests.programs import BIN, Hyt, Service, client_settings
from tests.support import ROOT

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    listed = ",".join(f"tests.models.functions:{name}" for name in ("power_law", "failing"))
    with Service(tmp_path_factory.mktemp("store"), env={"HYT_FACTORIES": listed}) as service:
        service.finish(service.submit(spec("power_law", train_sizes=[1], seeds=1)))  # so that it has a scheduler
        yield service


def run_script(service, path, cwd=ROOT):
    """What it printed, and the newest sweep."""
    environment = os.environ | {"HYT_STORE": str(service.store)}
    ran = subprocess.run([sys.executable, path], env=environment, cwd=cwd, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    sweep = load_sweep(service.http.get("/sweeps").json()["sweeps"][0]["id"], service.store)
    assert sweep.state == "succeeded", ran.stderr
    return ran.stdout, sweep


def test_the_guide_s_sample_gives_a_tuned_curve_whose_scores_are_those_of_a_call_by_hand(service, tmp_path):
    sample = re.search(r"```python\n(.*?)```", (ROOT / "docs/own-training.md").read_text(), re.DOTALL)[1]
    (tmp_path / "digits.py").write_text(sample)
    printed, sweep = run_script(service, "digits.py", tmp_path)
    assert "The error (1 − accuracy) falls" in printed
    exec(sample.partition("spec = ")[0], names := {})
    for row in sweep.trials[::7].itertuples():
        by_hand = names["train"](row.train_size, row.seed, row.model_options_C)
        assert list(by_hand.values()) == [row.test_accuracy, row.validation_accuracy]
    overview = service.http.get(f"/page/overview?sweep={sweep.id}").json()
    assert {"forecast", "tuning"} < set(overview["sections"])


def test_the_example_that_starts_a_script_runs(service):
    _, sweep = run_script(service, "examples/own_training/any_script.py")
    assert 0.8 < sweep.fits.exponent[0] < 1.25


def test_compare_runs_the_built_in_methods(service, tmp_path):
    source = write_labelled(tmp_path / "intents.csv")
    flags = ["--label", "label", "--tokenizer", "bytes", "--seeds", 2, "--train-sizes", 20, 60, 160, "--target", 0.5]
    changes = [f"model.pretrained={tiny_encoder()}", "train.min_steps=20", "train.lr=0.03", "model.positions=none"]
    flags += [part for change in changes for part in ("--set", change)]
    document = Hyt("compare", source, *flags, "--store", service.store, "--json").result()
    assert document["answer"][0].startswith("To reach test accuracy 0.5, ngrams needs the fewest examples")
    assert [fit["label"] for fit in document["fits"]] == ["ngrams", "frozen, c = 0", "hyt, c = 0", "hyt, c = 1"]
    assert load_sweep(document["id"], service.store).trials.test_macro_f1.notna().sum() == 24


def test_the_three_ways_in_give_the_same_sweep(service, tmp_path):
    arms = {"slow": {}, "fast": {"model": model("power_law", speed=3)}}
    (path := tmp_path / "spec.json").write_text(json.dumps(given := spec("power_law", arms=arms, seeds=2)))
    posted = service.finish(service.submit(given))
    ran = Hyt("run", path, "--store", service.store, "--seeds", 3, "--json").result()
    job = [BIN / "ray", "job", "submit", "--", "jobs/tokens_sweep.py", path, "--store", service.store, "--seeds", "4"]
    printed = subprocess.run(job, env=os.environ | client_settings(service), cwd=ROOT, capture_output=True, text=True)
    assert printed.returncode == 0, printed.stdout + printed.stderr
    newest = service.http.get("/sweeps").json()["sweeps"][0]
    assert [(one["trials"]["ok"], one["trials"]["reused"]) for one in (posted, ran, newest)] == [
        (20, 0),
        (30, 20),
        (40, 30),
    ]
    assert ran["comparisons"][0]["data_multiplier"]["estimate"] == pytest.approx(3, rel=0.05)


def test_each_kind_of_failure_shows_its_cause_and_what_was_printed(service):
    causes = {
        "shapes": ("ValueError: matmul", "np.ones((2, 3)) @ np.ones((2, 3))"),
        "segfault": ("SIGSEGV", "in failing"),
        "exit": ("exited with code 3", ""),
        "interrupt": ("KeyboardInterrupt (in functions.py, line", "raise KeyboardInterrupt"),
        "program": ("CalledProcessError", "subprocess.run"),
    }
    arms = {how: {"model": model("failing", how=how)} for how in causes}
    status = service.finish(service.submit({"arms": arms, "train_sizes": [10], "seeds": 2}))
    assert (status["state"], status["trials"]["ok"], status["trials"]["failed"]) == ("failed", 5, 5)
    logs = service.http.get(f"/sweeps/{status['id']}/logs").text
    for row in load_sweep(status["id"], service.store).trials.query("seed == 0").fillna({"traceback": ""}).itertuples():
        cause, place = causes[row.arm]
        assert (cause in row.error, place in row.traceback, cause in logs, place in logs) == (True,) * 4, row
        assert row.output.endswith("no such flag") if row.arm == "program" else row.output == "epoch 1 of seed 0"
        assert len(row.output) <= 2000
        shown = service.http.get(f"/page/sweeps/{status['id']}/trials/{row.trial_id}").json()
        assert row.output[-12:] in shown["details"]
    shown = Hyt("show", status["id"], "--store", service.store, "--json")
    shown.result(1)
    assert "np.ones((2, 3)) @" in shown.stderr


def test_a_tuned_function_without_a_validation_score_is_told_what_to_return(service):
    status = service.finish(service.submit(spec("power_law", tune={"model.options.speed": [7, 8]})))
    assert 'Return {"test_loss": …, "validation_loss": …}' in status["error"]
