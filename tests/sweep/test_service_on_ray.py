"""Sweeps through `hyt serve` and its own Ray head: the main job, and the failures that sweep users report."""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest

from hyt_core import load_sweep
from hyt_core.models.registry import run_trial
from hyt_core.settings.sweep import MAX_CELLS
from hyt_core.store import Store
from hyt_core.sweep.planning.grid import trials_of
from hyt_core.sweep.planning.placement import usable_cpus
from tests.filling import run_here
from tests.programs import BIN, Hyt, Service, client_settings, is_gone
from tests.support import ROOT, wait_for
from tests.sweep.strings import FUNCTION

pytestmark = pytest.mark.ray

ONE_AT_A_TIME = {"max_concurrent": 1}
TUNE_PATIENCE = 1  # seconds without a worker, after which Tune looks for the cause. By default it is a minute


@pytest.fixture(scope="module")
def service(tmp_path_factory, puppet_environment):
    patience = {f"TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S{end}": TUNE_PATIENCE for end in ("", "_AUTOSCALER")}
    with Service(tmp_path_factory.mktemp("store"), env=puppet_environment | patience) as service:
        yield service
        started = service.descendants()
    wait_for(lambda: all(map(is_gone, started)), 30)


def trials(service, sweep_id):
    return pd.read_parquet(service.store / "sweeps" / sweep_id / "trials.parquet")


def test_a_posted_sweep_gives_parquet_curves_and_exponents(service):
    spec = {
        "data": {"source": "synthetic"},
        "model": {"dim": 16},
        "train": {"epochs": 2, "lr": 0.01},
        "curvatures": [0, 1],
        "token_counts": ["2k", "4k", "8k", "16k"],
        "seeds": 2,
    }
    with ThreadPoolExecutor(2) as pool:
        sweep_id, twin = pool.map(service.submit, [spec, dict(reversed(spec.items()))])
    assert twin == sweep_id
    with service.http.stream("GET", f"/sweeps/{sweep_id}/events", timeout=240) as stream:
        events = [json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:")]
    assert events[-1]["state"] == "succeeded"
    assert any(event["seconds_left"] is not None for event in events)

    rows = trials(service, sweep_id)
    assert (len(rows), rows.trial_id.nunique(), set(rows.engine), set(rows.device)) == (16, 16, {"compiled"}, {"cpu"})
    assert (rows.groupby(["tokens", "seed"]).baseline_rmse.nunique() == 1).all()
    curves = service.http.get(f"/sweeps/{sweep_id}/curves").json()["curves"]
    means = [point["mean"] for curve in curves for point in curve["points"]]
    assert means == pytest.approx(list(rows.groupby(["curvature", "tokens"]).test_rmse.mean()))
    assert all(fit["exponent"] > 0.05 for fit in service.http.get(f"/sweeps/{sweep_id}/fits").json()["fits"])
    assert service.http.get(f"/sweeps/{sweep_id}/logs").text.count(" ok: test_rmse ") == 16
    assert service.http.get("/healthz").json() == {"status": "ok", "ray": "ok", "store": "ok"}


def test_ray_job_submit_runs_the_job_script_and_the_service_shows_it(service):
    flags = ["--source", "synthetic", "--token-counts", "2k", "4k", "--seeds", "1", "--curvatures", "1"]
    flags += ["--epochs", "1", "--name", "from-a-job", "--store", service.store]
    command = [BIN / "ray", "job", "submit", "--", "jobs/tokens_sweep.py", *flags]
    ran = subprocess.run(command, env=os.environ | client_settings(service), cwd=ROOT, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "Exponent" in ran.stdout
    (sweep,) = (sweep for sweep in service.http.get("/sweeps").json()["sweeps"] if sweep["name"] == "from-a-job")
    assert (sweep["state"], len(trials(service, sweep["id"]))) == ("succeeded", 2)


def test_cancel_keeps_finished_trials_and_resume_trains_only_the_rest(service, strings):
    gate = strings.tell("wait", 3)
    sweep_id = service.submit(strings.spec(54, resources=ONE_AT_A_TIME))
    wait_for(lambda: strings.starts()[3])
    worker = psutil.Process(strings.builds()[-1][1])
    for _ in range(2):
        cancelled = service.http.post(f"/sweeps/{sweep_id}/cancel").json()
        assert (cancelled["state"], cancelled["trials"]["ok"], len(trials(service, sweep_id))) == ("cancelled", 3, 3)
    wait_for(lambda: is_gone(worker), 30)

    gate.unlink()
    for _ in range(2):
        assert service.http.post(f"/sweeps/{sweep_id}/resume").json()["state"] in ("queued", "running")
    assert service.finish(sweep_id)["state"] == "succeeded"
    assert sorted(trials(service, sweep_id).seed) == list(range(54))
    assert strings.starts() == dict.fromkeys(range(54), 1) | {3: 2}
    builds = strings.builds()[-50:]
    assert len({worker for _, worker, _ in builds}) <= 2, "workers should be reused"
    memory = [held for _, worker, held in builds if worker == builds[-1][1]]
    assert memory[-1] < 1.05 * memory[5], "and should not leak"


def test_a_raising_cell_fails_the_sweep_a_nan_does_not_and_resume_runs_only_what_is_missing(service, strings):
    fault, _ = strings.tell("raise", 1), strings.tell("nan", 2)
    sweep_id = service.submit(strings.spec(4))
    status = service.finish(sweep_id)
    assert (status["state"], status["trials"]) == (
        "failed",
        {"total": 4, "ok": 2, "diverged": 1, "failed": 1, "pending": 0, "reused": 0},
    )
    assert "told to raise" in status["error"]
    answer = service.http.get(f"/sweeps/{sweep_id}/curves").text
    (point,) = json.loads(answer, parse_constant=pytest.fail)["curves"][0]["points"]
    assert (point["n"], point["diverged"], point["missing"]) == (2, 1, 1)

    fault.unlink()
    before = trials(service, sweep_id)
    damaged = service.store / "trials" / f"{before.trial_id[3]}.json"
    damaged.write_bytes(damaged.read_bytes().replace(b'"test_rmse": ', b'"test_rmse": 1'))
    service.http.post(f"/sweeps/{sweep_id}/resume")
    assert service.finish(sweep_id)["state"] == "succeeded"
    assert strings.starts() == {0: 1, 1: 2, 2: 1, 3: 2}
    assert trials(service, sweep_id).test_rmse[3] == before.test_rmse[3]


def test_overlapping_sweeps_from_two_ways_in_run_at_once_and_no_cell_twice(service, strings, tmp_path):
    (spec := tmp_path / "spec.json").write_text(json.dumps(strings.spec(4)))
    gate, first = strings.tell("wait", 0), service.submit(strings.spec(2))
    wait_for(lambda: strings.starts()[0])
    second = service.submit(strings.spec(3))
    with Hyt("run", spec, "--store", service.store, "--json", env=client_settings(service)) as run:
        wait_for(lambda: strings.starts()[3])
        wait_for(lambda: service.status(second)["waiting_for"] == "cells that another sweep is training")
        gate.unlink()
        third = run.result()
    assert service.finish(second)["trials"]["ok"] == 3
    assert (third["trials"]["ok"], strings.starts()) == (4, dict.fromkeys(range(4), 1))
    for _ in range(2):
        assert service.http.delete(f"/sweeps/{first}").status_code == 204
    assert service.http.post(f"/sweeps/{third['id']}/resume").json()["state"] == "succeeded"
    assert len(load_sweep(third["id"], service.store).trials) == 4


def test_a_sweep_of_the_largest_size_starts_and_leaves_nothing_in_ray_s_folder(service):
    counts = {"start": 100, "stop": 100 * MAX_CELLS // 500, "step": 100}
    spec = {
        "task": {"kind": "holder"},
        "model": {"kind": "kst"},
        "curvatures": [0],
        "token_counts": counts,
        "seeds": 500,
    }
    (head,) = service.descendants("/gcs_server ")
    folder = Path(head.environ()["HOME"])

    def tune_s_files():
        return [*folder.glob("tune-*/**/*"), *folder.glob("session_2*/artifacts/**/*")]

    sweep_id = service.submit(spec)
    wait_for(lambda: service.status(sweep_id)["trials"]["ok"] > 100, 150)
    cancelled = service.http.post(f"/sweeps/{sweep_id}/cancel").json()
    assert (cancelled["state"], cancelled["trials"]["total"]) == ("cancelled", MAX_CELLS)
    assert 0 < len(tune_s_files()) < 30, "a scheduler may run for months"


def test_a_trial_past_its_timeout_fails_and_the_rest_go_on(service, strings):
    strings.tell("wait", 1)
    sweep_id = service.submit(strings.spec(4, resources={"trial_timeout": 8}))
    status = service.finish(sweep_id)
    assert (status["trials"]["ok"], "stopped after 8 s, by resources.trial_timeout" in status["error"]) == (3, True)
    worker = next(pid for seed, pid, _ in strings.builds() if seed == 1)
    wait_for(lambda: not psutil.pid_exists(worker), 30)


def test_a_store_that_refuses_a_write_stops_the_sweep_and_costs_that_trial(service, strings):
    gate = strings.tell("wait", 1)
    sweep_id = service.submit(strings.spec(2, resources=ONE_AT_A_TIME))
    wait_for(lambda: strings.starts()[1])
    last = trials_of(Store(service.store).record(sweep_id).definition)[-1]
    (obstacle := service.store / "trials" / f"{last.id}.json").mkdir()
    gate.unlink()
    status = service.finish(sweep_id)
    assert (status["state"], status["trials"]["ok"], "cannot write" in status["error"]) == ("failed", 1, True)
    obstacle.rmdir()
    assert service.http.post(f"/sweeps/{sweep_id}/resume").json()["trials"]["pending"] == 1
    assert service.http.post(f"/sweeps/{sweep_id}/cancel").json()["state"] == "cancelled"


def test_the_failure_budget_stops_a_sweep_in_which_nothing_works(service, strings):
    strings.tell("raise")
    status = service.finish(service.submit(strings.spec(200)))
    assert status["state"] == "failed"
    assert "told to raise" in status["error"]
    assert 5 <= len(strings.starts()) < 20


def test_resources_that_no_node_has_are_refused_at_once(service, strings):
    answer = service.http.post("/sweeps", json=strings.spec(1, resources={"cpus": 1000}))
    assert (answer.status_code, answer.json()["field"]) == (422, "resources.cpus")


def test_a_killed_worker_scheduler_and_head_cost_only_the_trial_in_hand(service, strings):
    gates = {seed: strings.tell("wait", seed) for seed in (1, 2, 3)}
    sweep_id = service.submit(strings.spec(5, resources=ONE_AT_A_TIME))
    victims = {
        1: lambda: [psutil.Process(strings.builds()[-1][1])],
        2: lambda: [p for p in service.descendants("hyt_core.sweep.scheduling.scheduler") if p.cmdline()[1] == "-m"],
        3: lambda: service.descendants("/gcs_server "),
    }
    for seed, find in victims.items():
        wait_for(lambda seed=seed: strings.starts()[seed])
        (victim,) = find()
        victim.kill()
        wait_for(lambda seed=seed: strings.starts()[seed] == 2, 240)
        gates[seed].unlink()
    assert service.finish(sweep_id)["state"] == "succeeded"
    assert strings.starts() == {0: 1, 1: 2, 2: 2, 3: 2, 4: 1}
    assert list(trials(service, sweep_id).seed) == list(range(5))


def test_a_function_goes_on_from_its_checkpoint_after_its_worker_is_killed(service, tmp_path):
    def spec(seconds):
        model = {"kind": "function", "function": FUNCTION, "options": {"seconds": seconds}}
        return {"model": model, "train_sizes": [70], "seeds": 1, "resources": {"checkpoint_seconds": 0.3}}

    sweep_id = service.submit(spec(0.1))
    (shown,) = wait_for(lambda: [one for one in service.status(sweep_id)["running"] if one["step"]])
    folders = {one: Path(one.environ()["HYT_SCRATCH"]) for one in service.descendants("cluster.user_process")}
    ((child, scratch),) = [(one, folder) for one, folder in folders.items() if any(folder.glob("checkpoint-*"))]
    assert (list(shown["scores"]), child.environ()["CUDA_VISIBLE_DEVICES"]) == (["train_loss"], "")
    child.parent().parent().kill()
    assert service.finish(sweep_id)["state"] == "succeeded"
    shaken, calm = load_sweep(sweep_id, service.store), run_here(Store(tmp_path), spec(0))
    assert list(shaken.history.train_loss) == list(calm.history.train_loss)
    assert "goes on from step" in service.http.get(f"/sweeps/{sweep_id}/logs").text
    assert (list(service.store.glob("checkpoints/*")), scratch.exists()) == ([], False)


def test_a_job_s_own_model_trains_beside_the_service_s_sweep_with_what_it_imports(service, strings, tmp_path):
    (tmp_path / "layers.py").write_text((ROOT / "tests/sweep/puppet.py").read_text())
    (tmp_path / "mine.py").write_text(
        "import layers\n"
        "def build(settings, curvature, *, vocab_size, input_dim, max_length):\n"
        "    return layers.build(settings, curvature, vocab_size=0, input_dim=input_dim, max_length=0)\n"
    )
    own = strings.spec(2, [1], name="own model")
    (tmp_path / "spec.json").write_text(json.dumps(own | {"model": own["model"] | {"factory": "mine:build"}}))
    gate, posted = strings.tell("wait", 0), service.submit(strings.spec(1))
    wait_for(strings.starts)
    command = [BIN / "ray", "job", "submit", "--working-dir", tmp_path, "--", BIN / "hyt", "run", "spec.json"]
    ran = subprocess.run(
        [*command, "--store", service.store],
        env=os.environ | client_settings(service),
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert (ran.returncode, service.status(posted)["state"]) == (0, "running"), ran.stdout + ran.stderr
    gate.unlink()
    assert service.finish(posted)["state"] == "succeeded"


def test_a_model_that_changes_torch_s_state_spoils_no_other_trial(service, strings):
    plain = {
        "task": {"kind": "holder", "n": 64},
        "model": {"dim": 4},
        "train": {"epochs": 2, "engine": "reference"},
        "curvatures": [0],
        "token_counts": [1280],
        "seeds": 2,
        "vary": {"train.lr": [0.01, 1e30]},
    }
    strings.tell("meddle")
    beside_hyt = strings.spec(4, vary={"model.kind": ["custom", "hyt"]}, train={"epochs": 1, "engine": "reference"})
    for spec in (beside_hyt, plain):
        sweep_id = service.submit(spec)
        assert service.finish(sweep_id)["state"] == "succeeded"
        stored = trials(service, sweep_id).set_index("trial_id")
        for trial in trials_of(Store(service.store).record(sweep_id).definition):
            if trial.cell.settings.model.kind == "hyt":
                here = run_trial(trial.cell, None)
                assert stored.status[trial.id] == here.status
                assert here.status != "ok" or stored.test_rmse[trial.id] == here.scores["test_rmse"]
    assert set(stored.status) == {"ok", "diverged"}


def test_the_scheduler_outlives_the_loss_of_all_its_workers(service, strings):
    def scheduler():
        return [p.pid for p in service.descendants("scheduling.scheduler") if p.cmdline()[1] == "-m"]

    gate = strings.tell("wait")
    holding_every_worker = service.submit(strings.spec(8))
    wait_for(lambda: len(strings.starts()) >= min(usable_cpus(), 8))
    before = scheduler()
    assert service.http.post(f"/sweeps/{holding_every_worker}/cancel").json()["state"] == "cancelled"
    time.sleep(3 * TUNE_PATIENCE)
    assert scheduler() == before

    builds = len(strings.builds())
    dying = service.submit(strings.spec(1, [1]))
    for death in range(5):
        wait_for(lambda death=death: len(strings.builds()) > builds + death)
        psutil.Process(strings.builds()[-1][1]).kill()
    assert "its worker kept dying" in service.finish(dying)["error"]
    time.sleep(3 * TUNE_PATIENCE)
    gate.unlink()
    assert scheduler() == before
