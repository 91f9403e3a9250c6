"""The driver's decisions, on a real store. Tune is replaced by a loop; the tests marked `ray` have the real one."""

import errno
import logging
import os
import signal

import pytest

from hyt_core.store import Store
from hyt_core.sweep.cluster import tune_run
from hyt_core.sweep.planning.placement import Capacity
from hyt_core.sweep.scheduling import driver, lifecycle
from hyt_core.sweep.scheduling.ledger import Ledger
from hyt_core.sweep.scheduling.reporter import Reporter
from hyt_core.training.result import Result
from tests.filling import SPEC, by_a_known_law, fill, plan_of

FAILED = Result(status="failed", error="no module named 42")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


@pytest.fixture
def drive(store, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(logging.getLogger("hyt_core"), "handlers", [])
    monkeypatch.setattr(driver.Driver, "_connect", lambda _: None)
    monkeypatch.setattr(driver.Driver, "_exit_if_stuck", lambda _: None)

    def run(train=by_a_known_law, spec=SPEC, cpus=(), **options):
        """`cpus` is what the cluster has at the first looks; after those it has one."""

        def run_cells(inputs, work, finished, tick):
            for number, (cell, _) in enumerate(inputs.cells):
                finished(number, train(cell))
                tick(1)

        looks = iter(cpus)
        monkeypatch.setattr(tune_run, "cluster_capacity", lambda: Capacity([{"CPU": next(looks, 1)}]))
        monkeypatch.setattr(tune_run, "run_cells", run_cells)
        sweep_id = lifecycle.submit(store, plan_of(store, spec), None).id
        driver.Driver(store, sweep_id, None, **options).run()
        return store.record(sweep_id).status()

    return run


def test_the_service_s_sweep_waits_for_workers_to_rejoin_and_a_person_is_refused(drive):
    assert drive(cpus=[0]).error.startswith("resources.cpus: no node has")
    assert drive(cpus=[0], for_service=True).state == "succeeded"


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


def test_a_slow_driver_of_a_deleted_sweep_leaves_its_successor_alone(store):
    record = lifecycle.submit(store, plan := plan_of(store, SPEC), None)
    reporter = Reporter(store, record.id, record.request.token)
    reporter.start(Ledger(store, record.definition))
    store.delete(record.id)
    reporter._check_request()
    lifecycle.submit(store, plan, None)
    reporter.finish("cancelled", None)
    assert store.record(record.id).state == "queued"
