"""Who goes next, with a stand-in for the cluster that notes the drivers it is asked to start."""

import errno
import time
from dataclasses import replace
from pathlib import Path

import pytest

from hyt_core import InputError
from hyt_core.store import Store, StoreError
from hyt_core.store.records import Heartbeat
from hyt_core.sweep.cluster.jobs import ClusterError, Jobs
from hyt_core.sweep.planning.placement import Capacity
from hyt_core.sweep.scheduling import lifecycle
from hyt_core.sweep.scheduling.dispatcher import Dispatcher
from hyt_core.sweep.scheduling.queue import must_yield
from tests.filling import SPEC, plan_of


class Cluster(Jobs):
    def __init__(self):
        super().__init__("http://stand-in")
        self.started, self.cpus, self.takes_jobs = [], 1, True

    def capacity(self):
        return Capacity([{"CPU": self.cpus}])

    def call(self, method, path, body=None):
        if body and not self.takes_jobs:
            raise ClusterError("no agent")
        if body:
            assert body["entrypoint"].endswith("--for-service"), "or it could wait for a sweep that waits for it"
            self.started.append(body["submission_id"].split("-")[1])
        return {"status": "RUNNING"}


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def submit(store, name, owner=None):
    return lifecycle.submit(store, plan_of(store, SPEC | {"name": name}), owner).id


def test_the_service_lets_an_older_command_line_sweep_go_first_until_its_owner_is_gone(store):
    older, posted = submit(store, "older", Heartbeat.now()), submit(store, "posted")
    dispatcher = Dispatcher(store, cluster := Cluster())
    dispatcher._step()
    assert (cluster.started, must_yield(store, older)) == ([], False)
    lifecycle.keep_place(store, store.record(older), leaving=True)
    dispatcher._step()
    assert cluster.started == [posted]


def test_a_command_line_sweep_waits_for_posted_ones_only_while_a_service_can_start_them(store):
    submit(store, "posted")
    younger, dispatcher = submit(store, "younger", Heartbeat.now()), Dispatcher(store, cluster := Cluster())
    cluster.cpus = 0
    with pytest.raises(ClusterError, match="no live node with a CPU"):
        dispatcher._step()
    assert not must_yield(store, younger)
    cluster.cpus = 1
    dispatcher._step()
    assert must_yield(store, younger)
    store.write_service(replace(Heartbeat.now(), seen=time.time() - 60))
    assert not must_yield(store, younger)


def test_a_service_whose_jobs_are_refused_says_so_and_stops_its_heartbeat(store, tmp_path):
    submit(store, "posted")
    dispatcher = Dispatcher(store, cluster := Cluster())
    cluster.takes_jobs = False
    for _ in range(2):
        (tmp_path / "service.json").unlink(missing_ok=True)
        dispatcher._next_beat = 0
        with pytest.raises(ClusterError):
            dispatcher._step()
    assert (dispatcher.refusal, store.service_is_alive()) == ("no agent", False)
    cluster.takes_jobs = True
    dispatcher._step()
    assert (dispatcher.refusal, len(cluster.started)) == (None, 1)


def test_a_sweep_that_cannot_be_read_is_named_and_holds_nobody_up(store, monkeypatch):
    broken, sound = submit(store, "broken"), submit(store, "sound")

    def bad_sector(path, mode):
        if broken in path:
            raise OSError(errno.EIO, "Input/output error")
        return Path(path).open(mode)

    monkeypatch.setattr("hyt_core.store.files.open", bad_sector, raising=False)
    Dispatcher(store := Store(store.uri), cluster := Cluster())._step()
    assert cluster.started == [sound]
    assert "Input/output error" in store.records()[-1].status().error


def test_command_line_sweeps_go_by_age(store):
    store.write_service(Heartbeat.now())
    ids = [submit(store, "a", Heartbeat.now()), submit(store, "b", Heartbeat.now()), submit(store, "posted")]
    assert [must_yield(store, sweep_id) for sweep_id in ids] == [False, True, True]
    lifecycle.cancel(store, ids[0])
    assert not must_yield(store, ids[1])


def test_no_driver_is_started_on_a_store_that_takes_no_write(store, tmp_path):
    posted, dispatcher = submit(store, "posted"), Dispatcher(store, cluster := Cluster())
    (obstacle := tmp_path / "format.json").unlink()
    obstacle.mkdir()
    with pytest.raises(StoreError):
        dispatcher._step()
    obstacle.rmdir()
    dispatcher._step()
    assert cluster.started == [posted]


def test_a_refused_sweep_leaves_nothing_in_the_store(store, tmp_path):
    def refuse():
        raise InputError("no")

    with pytest.raises(InputError):
        lifecycle.submit(store, plan_of(store, {"data": {"source": "synthetic"}, "token_counts": [1000]}), None, refuse)
    assert list(tmp_path.iterdir()) == []
