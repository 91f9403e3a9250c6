"""What the service says when its scheduler, its store or its Ray is in trouble, and what it refuses early."""

import dataclasses
import errno
import shutil
import socket
import time
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
from fastapi.testclient import TestClient

from hyt_core import InputError
from hyt_core.data.graphs import edge_files
from hyt_core.store import Store, StoreError
from hyt_core.store.files import Folder
from hyt_core.store.records import Heartbeat, Presence
from hyt_core.sweep.cluster import node
from hyt_core.sweep.cluster.jobs import ClusterError, Jobs
from hyt_core.sweep.cluster.offline import offline_environment
from hyt_core.sweep.dry_run import estimate
from hyt_core.sweep.planning.placement import Capacity
from hyt_core.sweep.scheduling import supervisor
from hyt_service.api.app import create_app
from hyt_service.api.upkeep import Upkeep
from tests.filling import SPEC, first_task, plan_of
from tests.service.test_upkeep import Cluster


@pytest.fixture
def lab(tmp_path):
    store, cluster = Store(tmp_path), Cluster()
    upkeep = Upkeep(store, cluster)
    client = TestClient(create_app(store, upkeep), base_url="http://127.0.0.1:8000")
    sweep_id = client.post("/sweeps", json=SPEC).json()["id"]
    upkeep.step()

    def waiting_for():
        upkeep.step()
        return client.get(f"/sweeps/{sweep_id}").json()["waiting_for"]

    return SimpleNamespace(store=store, cluster=cluster, client=client, waiting_for=waiting_for)


def test_a_suspended_scheduler_is_named_fails_the_health_check_and_is_replaced(lab, monkeypatch):
    silent = dataclasses.replace(Heartbeat.now(), seen=time.time() - 30)
    lab.store.write_presence("scheduler", Presence(writer=silent))
    assert f"the scheduler, which has stopped answering (process {silent.pid} on" in lab.waiting_for()
    health = lab.client.get("/healthz")
    assert (health.status_code, "stopped answering" in health.json()["ray"], lab.cluster.started) == (503, True, 1)
    monkeypatch.setattr(supervisor, "_SILENT_SECONDS_ALLOWED", 0)
    lab.waiting_for()
    monkeypatch.setattr(supervisor, "_SILENT_SECONDS_ALLOWED", 0.01)
    time.sleep(0.02)
    lab.waiting_for()
    assert lab.cluster.started == 2, "its successor has a time of its own"

    lab.store.write_presence("scheduler", Presence(writer=dataclasses.replace(silent, pid=2**22 + 1)))
    assert (lab.waiting_for(), lab.client.get("/healthz").status_code) == ("the scheduler to start", 200)


def test_a_scheduler_that_the_cluster_accepts_and_never_starts_is_replaced(lab, monkeypatch):
    assert (lab.waiting_for(), lab.cluster.started) == ("the scheduler to start", 1)
    monkeypatch.setattr(supervisor, "_SILENT_SECONDS_ALLOWED", 0.01)
    lab.waiting_for()
    time.sleep(0.02)
    lab.waiting_for()
    assert lab.cluster.started == 2


def test_a_service_whose_store_takes_no_write_says_so(lab, monkeypatch):
    def refuse(*_):
        raise StoreError("cannot write: Read-only file system") from OSError(errno.EROFS, "")

    lab.store.files.delete("service.json")
    monkeypatch.setattr(Folder, "write", refuse)
    assert lab.waiting_for() == "the store: cannot write: Read-only file system"


def test_a_disk_with_room_for_only_a_small_write_is_full(lab, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**16))
    answers = [lab.client.get("/healthz"), lab.client.post("/sweeps", json=SPEC | {"seeds": 4})]
    assert [(one.status_code, "No space left" in one.text) for one in answers] == [(503, True)] * 2
    assert len(lab.store.records()) == 1


@pytest.mark.parametrize("answer", [{"result": False, "msg": "starting", "data": {"result": None}}, {}, None])
def test_a_head_that_answers_before_it_is_ready_is_a_cluster_error(answer, monkeypatch):
    monkeypatch.setattr(Jobs, "call", lambda *_: answer)
    with pytest.raises(ClusterError, match="cannot list its nodes yet"):
        Jobs("http://stand-in").nodes()


def test_triton_s_cache_outlives_a_ray(tmp_path, monkeypatch):
    triton = pytest.importorskip("triton")
    usual = triton.knobs.cache.dir
    for name, value in offline_environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    assert (triton.knobs.cache.dir, Path.home()) == (usual, tmp_path)


def test_a_dry_run_gives_the_memory_of_a_trial_and_refuses_what_no_node_holds(tmp_path):
    model = {"kind": "transformer", "dim": 1024, "depth": 8}
    spec = {"data": {"source": "synthetic"}, "arms": {"large": {"model": model}}, "token_counts": [999]}
    plan, small, large = plan_of(store := Store(tmp_path), spec), {"CPU": 2, "memory": 2e9}, {"CPU": 1, "memory": 9e9}
    assert 16 * 100e6 < estimate(store, plan, Capacity([small, large])).peak_memory_bytes < 9e9
    assert estimate(store, plan, Capacity([small], autoscales=True)).to_run == 5
    with pytest.raises(InputError, match=r"arms\.large\.model: a trial would need about .* largest node has 2\.0 GB"):
        estimate(store, plan, Capacity([small, large | {"CPU": 0}]))


@pytest.mark.parametrize("name", ["edges.csv", "edges.jsonl", "edges.parquet"])
def test_too_many_edges_are_refused_before_any_is_parsed(name, tmp_path, monkeypatch):
    frame, path = pd.DataFrame({"source": range(1, 501), "target": 0}), tmp_path / name
    writers = {"csv": lambda: frame.to_csv(path, index=False), "parquet": lambda: frame.to_parquet(path)}
    writers.get(path.suffix[1:], lambda: frame.to_json(path, orient="records", lines=True))()
    monkeypatch.setattr(edge_files, "MAX_EDGES", 300)
    monkeypatch.setattr(edge_files, "_assign", None)
    with pytest.raises(InputError, match=f"{name} is over the limit of 300 edges"):
        first_task({"data": {"source": str(path)}, "task": {"kind": "distance"}})


@pytest.mark.ray
def test_a_head_takes_jobs_even_if_every_port_that_was_free_at_its_start_has_been_taken(monkeypatch):
    ports = {"port": node.free_port(), "jobs_port": node.free_port()}
    with socket.create_server(("127.0.0.1", 0)) as rival:
        monkeypatch.setattr(node, "free_port", lambda: rival.getsockname()[1])
        head = node.Node(**ports)
        try:
            head.wait_until_ready()
            assert Jobs(head.jobs_url).call("POST", "/api/jobs/", {"entrypoint": "true"})["submission_id"]
            commands = [process.cmdline() for process in psutil.Process(head.process.pid).children(recursive=True)]
            assert not any("ray.util.client.server" in command for command in commands)
        finally:
            head.stop()
