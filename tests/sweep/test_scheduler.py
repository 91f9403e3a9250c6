"""The scheduler's decisions, on a real store. Tune is replaced by a loop; the tests marked `ray` have the real one."""

import errno
import os
import threading
import time
from collections import Counter
from contextlib import contextmanager

import pytest

from hyt_core.store import Store
from hyt_core.store.records import FOR_THE_SERVICE, Heartbeat
from hyt_core.sweep.cluster.work_item import Outcome
from hyt_core.sweep.planning.placement import Capacity
from hyt_core.sweep.scheduling import lifecycle, scheduler
from hyt_core.sweep.scheduling.ledger import Ledger
from hyt_core.sweep.scheduling.reporter import Reporter
from hyt_core.training.result import Result
from tests.filling import SPEC, by_a_known_law, fill, plan_of
from tests.support import wait_for

FAILED = Result(status="failed", error="no module named 42")


class PretendPool:
    """`train` gives a cell's result, or None to keep it running."""

    def __init__(self, train=by_a_known_law, cpus=1):
        self.train, self.cpus, self.running, self.started = train, cpus, set(), []

    def capacity(self):
        return Capacity([{"CPU": self.cpus}])

    def broadcast(self, corpus):
        return corpus

    def idle_workers(self):
        return Counter()

    def start(self, item):
        self.running.add(item)
        self.started += item.cells

    def abandon(self, item):
        self.running.remove(item)

    def step(self):
        time.sleep(0.005)
        ended = [(item, Outcome([result])) for item in self.running if (result := self.train(item.cells[0]))]
        self.running -= {item for item, _ in ended}
        return ended

    def close(self):
        pass


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


@contextmanager
def scheduling(store, pool, started_for=FOR_THE_SERVICE):
    made = scheduler.Scheduler(store, started_for, lambda: None, lambda: pool)
    (thread := threading.Thread(target=made.run, daemon=True)).start()
    try:
        yield thread
    finally:
        made.stop()
        thread.join()


def submit(store, spec=SPEC, owner=None):
    return lifecycle.submit(store, plan_of(store, spec), owner).id


def finish(store, sweep_id):
    wait_for(lambda: store.record(sweep_id).state in lifecycle.ENDED, 30, 0.02)
    return store.record(sweep_id).status()


def waits_for(store, sweep_id, reason):
    return wait_for(lambda: reason in (store.record(sweep_id).status().waiting_for or ""), 30, 0.02)


@pytest.fixture
def drive(store):
    def run(train=by_a_known_law, spec=SPEC):
        sweep_id = submit(store, spec)
        with scheduling(store, PretendPool(train)):
            return finish(store, sweep_id)

    return run


def test_the_service_s_sweep_waits_for_workers_to_rejoin_and_a_person_is_refused(store):
    own, posted = submit(store, SPEC | {"name": "own"}, Heartbeat.now()), submit(store)
    with scheduling(store, pool := PretendPool(cpus=0), own):
        assert finish(store, own).error.startswith("resources.cpus: no node has")
    with scheduling(store, pool):
        assert waits_for(store, posted, "no node has 1 CPU")
        pool.cpus = 1
        assert finish(store, posted).state == "succeeded"


def test_overlapping_sweeps_train_each_cell_once_and_one_that_fails_leaves_the_others_alone(store):
    ids = [submit(store, SPEC | more) for more in ({}, {"seeds": 5}, {"curvatures": [1, 2]}, {"curvatures": [7]})]
    with scheduling(store, pool := PretendPool(lambda c: FAILED if c.curvature == 7 else by_a_known_law(c), 3)):
        ended = [finish(store, sweep_id) for sweep_id in ids]
    assert [(one.state, one.trials.ok) for one in ended] == [("succeeded", n) for n in (30, 50, 30)] + [("failed", 0)]
    trained = Counter((cell.curvature, cell.tokens, cell.seed) for cell in pool.started if cell.curvature != 7)
    assert (len(trained), max(trained.values()), sum(one.trials.reused for one in ended)) == (65, 1, 45)


def test_arms_get_the_resources_that_each_asks_for(store):
    held = set()

    def train(cell):
        held.update((item.cells[0].curvature, item.worker.cpus) for item in pool.running)
        return by_a_known_law(cell)

    arms = {"narrow": {"curvatures": [0]}, "wide": {"curvatures": [1], "resources": {"cpus": 2}}}
    sweep_id = submit(store, SPEC | {"arms": arms})
    with scheduling(store, pool := PretendPool(train, cpus=2)):
        assert finish(store, sweep_id).trials.ok == 30
    assert held == {(0, 1), (1, 2)}


def test_a_sweep_in_rounds_equals_one_filled_without_a_scheduler(store, tmp_path_factory):
    spec = SPEC | {"precision": {"half_width": 0.0005, "max_seeds": 12}}
    sweep_id, expected = submit(store, spec), fill(Store(tmp_path_factory.mktemp("other")), spec)
    with scheduling(store, PretendPool(cpus=3)):
        assert finish(store, sweep_id).trials.ok == len(expected.trials) > 50
    assert store.read_table(sweep_id, "fits").to_pandas().equals(expected.fits)


def test_a_command_line_s_scheduler_serves_other_sweeps_and_exits_after_the_last(store):
    held = {0, 1}
    pool = PretendPool(lambda cell: None if cell.curvature in held else by_a_known_law(cell), 2)
    own = submit(store, SPEC | {"curvatures": [0]}, Heartbeat.now())
    with scheduling(store, pool, own) as thread:
        other, posted = submit(store, SPEC | {"curvatures": [1]}, Heartbeat.now()), submit(store)
        too_wide = submit(store, SPEC | {"name": "wide", "resources": {"cpus": 8}}, Heartbeat.now())
        assert waits_for(store, too_wide, "It cannot train this one: resources.cpus")
        held.remove(0)
        assert waits_for(store, posted, "a service on this store; none is running")
        wait_for(lambda: store.record(own).status().trials.ok)
        held.remove(1)
        thread.join(30)
        assert [store.record(one).state for one in (own, other, posted)] == ["succeeded", "succeeded", "queued"]
        assert (thread.is_alive(), store.read_presence("scheduler")) == (False, None)


def test_sweeps_past_the_limit_wait_and_say_so(store, monkeypatch):
    monkeypatch.setattr(scheduler, "MAX_RUNNING", 1)
    first, second = submit(store, SPEC | {"curvatures": [0]}), submit(store, SPEC | {"curvatures": [1]})
    with scheduling(store, pool := PretendPool(lambda cell: cell.curvature and by_a_known_law(cell))):
        assert waits_for(store, second, "running sweeps to end")
        wait_for(lambda: pool.running)
        assert lifecycle.cancel(store, first).state == "cancelled"
        assert finish(store, second).state == "succeeded"


def test_a_second_scheduler_steps_back(store):
    sweep_id = submit(store)
    with scheduling(store, PretendPool(lambda _: None)):
        wait_for(lambda: store.record(sweep_id).state == "running")
        with scheduling(store, second := PretendPool()) as thread:
            thread.join(30)
            assert (thread.is_alive(), second.started) == (False, [])
    assert store.record(sweep_id).state == "interrupted"


def test_a_sweep_that_cannot_be_continued_fails(store, monkeypatch):
    sweep_id = submit(store)
    monkeypatch.setattr("hyt_core.training.numerics.NUMERICS_VERSION", 2)
    with scheduling(store, pool := PretendPool()):
        assert ("cannot be continued" in finish(store, sweep_id).error, pool.started) == (True, [])


def test_reused_trials_do_not_switch_the_failure_budget_off(drive, store):
    assert drive(lambda _: FAILED).trials.failed == 5
    lifecycle.delete(store, fill(store, SPEC | {"seeds": 1}).id)
    counts = drive(lambda _: FAILED, SPEC | {"seeds": 9}).trials
    assert (counts.reused, counts.failed, counts.pending) == (10, 20, 60)


def test_a_bad_variant_does_not_stop_a_good_one(drive):
    spec = SPEC | {"vary": {"model.dim": [4, 8]}}
    counts = drive(lambda cell: FAILED if cell.settings.model.dim == 4 else by_a_known_law(cell), spec).trials
    assert (counts.ok, counts.failed) == (30, 30)


@pytest.mark.parametrize(
    ("cause", "state", "stored"), [(errno.ETIMEDOUT, "succeeded", 30), (errno.ENOSPC, "failed", 0)]
)
def test_a_finished_trial_is_held_through_an_outage_but_a_full_disk_stops_the_sweep(
    cause, state, stored, drive, monkeypatch
):
    replace, faults = os.replace, [OSError(cause, os.strerror(cause))]

    def faulty(source, target):
        if "/trials/" in str(target) and faults:
            raise faults.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", faulty)
    status = drive()
    assert (status.state, status.trials.ok, faults) == (state, stored, [])


def test_a_slow_run_of_a_deleted_sweep_leaves_its_successor_alone(store):
    record = lifecycle.submit(store, plan := plan_of(store, SPEC), None)
    reporter = Reporter(store, record.id, record.request.token)
    reporter.start(Ledger(store, record.definition))
    store.delete(record.id)
    reporter._check_request()
    lifecycle.submit(store, plan, None)
    reporter.finish("cancelled", None)
    assert store.record(record.id).state == "queued"
