"""When the service starts a scheduler, with a stand-in for the cluster that notes the jobs it is given."""

import errno
from pathlib import Path

import pytest

from hyt_core import InputError
from hyt_core.store import Store
from hyt_core.store.records import FOR_THE_SERVICE, Heartbeat, Presence
from hyt_core.sweep.cluster.jobs import ClusterError, Jobs
from hyt_core.sweep.planning.placement import Capacity
from hyt_core.sweep.scheduling import lifecycle
from hyt_service.api.upkeep import Upkeep
from tests.filling import SPEC, plan_of
from tests.support import client_without_ray, contents


class Cluster(Jobs):
    def __init__(self):
        super().__init__("http://stand-in")
        self.started, self.cpus, self.takes_jobs, self.exit_code = 0, 1, True, None

    def capacity(self):
        return Capacity([{"CPU": self.cpus}])

    def call(self, method, path, body=None):
        if body and not self.takes_jobs:
            raise ClusterError("no agent")
        self.started += bool(body)
        status = "RUNNING" if self.exit_code is None else "FAILED"
        return {"status": status, "driver_exit_code": self.exit_code, "logs": "No module named numba"}


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def submit(store, name, owner=None):
    return lifecycle.submit(store, plan_of(store, SPEC | {"name": name}), owner).id


def test_one_scheduler_is_started_for_all_posted_sweeps_and_none_for_a_command_line_s(store):
    submit(store, "own", Heartbeat.now())
    (upkeep := Upkeep(store, cluster := Cluster())).step()
    assert cluster.started == 0
    for name in "abc":
        posted = submit(store, name)
        upkeep.step()
    assert (cluster.started, store.record(posted).status().waiting_for) == (1, "the scheduler to start")


def test_none_is_started_beside_a_live_one_and_what_that_declines_fails_only_if_it_is_the_cluster_s(store):
    posted, upkeep = submit(store, "posted"), Upkeep(store, cluster := Cluster())
    for started_for, state in (("0" * 16, "queued"), (FOR_THE_SERVICE, "failed")):
        presence = Presence(writer=Heartbeat.now(), started_for=started_for, declined={posted: "no GPU"})
        store.write_presence("scheduler", presence)
        upkeep.step()
        assert (cluster.started, store.record(posted).state) == (0, state)


def test_a_sweep_says_what_is_wrong_with_the_cluster_until_that_is_mended(store):
    posted, upkeep = submit(store, "posted"), Upkeep(store, cluster := Cluster())
    for cluster.cpus, cluster.takes_jobs, reason, refusal in (
        (0, True, "no live node with a CPU", None),
        (1, False, "the cluster: no agent", "no agent"),
        (1, True, "the scheduler to start", None),
    ):
        upkeep.step()
        assert (reason in store.record(posted).status().waiting_for, upkeep.refusal) == (True, refusal)
    assert cluster.started == 1


def test_a_sweep_says_that_ray_cannot_be_reached(store):
    http = client_without_ray(store)
    path = http.post("/sweeps", json=SPEC).headers["location"]
    http.app.state.context.upkeep.step()
    assert "cannot be reached" in http.get(path).json()["waiting_for"]


@pytest.mark.parametrize(("exit_code", "attempts"), [(1, 3), (137, 12)])
def test_a_scheduler_that_keeps_dying_fails_the_sweep_with_its_last_words(exit_code, attempts, store):
    posted, upkeep = submit(store, "posted"), Upkeep(store, cluster := Cluster())
    cluster.exit_code = exit_code
    for _ in range(30):
        upkeep.step()
    assert (cluster.started, "No module named numba" in store.record(posted).status().error) == (attempts, True)


def test_a_sweep_that_cannot_be_read_is_named_and_holds_nobody_up(store, monkeypatch):
    broken, _ = submit(store, "broken"), submit(store, "sound")

    def bad_sector(path, mode):
        if broken in path:
            raise OSError(errno.EIO, "Input/output error")
        return Path(path).open(mode)

    monkeypatch.setattr("hyt_core.store.files.open", bad_sector, raising=False)
    Upkeep(store := Store(store.uri), cluster := Cluster()).step()
    assert cluster.started == 1
    assert "Input/output error" in store.records()[-1].status().error


def test_no_scheduler_is_started_on_a_store_that_takes_no_write(store, tmp_path):
    _, upkeep = submit(store, "posted"), Upkeep(store, cluster := Cluster())
    (obstacle := tmp_path / "format.json").unlink()
    obstacle.mkdir()
    upkeep.step()
    assert cluster.started == 0
    obstacle.rmdir()
    upkeep.step()
    assert cluster.started == 1


def test_a_refused_sweep_leaves_nothing_in_the_store(store, tmp_path):
    def refuse():
        raise InputError("no")

    with pytest.raises(InputError):
        lifecycle.submit(store, plan_of(store, {"data": {"source": "synthetic"}, "token_counts": [1000]}), None, refuse)
    assert contents(tmp_path) == {}
