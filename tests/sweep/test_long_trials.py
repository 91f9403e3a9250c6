"""Checkpoints in the scheduler: what they survive, which deaths count, and when a long trial gives way."""

import os
import time
from collections import Counter
from dataclasses import replace
from unittest import mock

import pytest

from hyt_core.models.kind import Preparation
from hyt_core.store import NoSuchSweep, Store, StoreError
from hyt_core.store.checkpoints import read_checkpoint, write_checkpoint
from hyt_core.store.records import Heartbeat
from hyt_core.sweep.cluster import pool as pools
from hyt_core.sweep.cluster.work_item import News, Outcome, WorkerType, WorkItem
from hyt_core.sweep.planning.grid import trials_of
from hyt_core.sweep.planning.placement import Capacity
from hyt_core.sweep.prune import prune
from hyt_core.sweep.scheduling import lifecycle, long_trials
from hyt_core.sweep.scheduling.fair_share import PATIENCE_SECONDS
from hyt_core.training.checkpoints import Checkpoint
from hyt_core.training.monitor import Position
from hyt_core.training.result import Result
from hyt_service.cli import main
from tests.filling import SPEC, by_a_known_law, plan_of
from tests.support import client_without_ray, wait_for
from tests.sweep.simulation import Simulation
from tests.sweep.test_scheduler import PretendPool, finish, scheduling, submit
from tests.sweep.test_sharing import spec

ONE = SPEC | {"curvatures": [0], "token_counts": [1000], "seeds": 1}
DEATH = Outcome(death="the process got SIGSEGV")


def at(step):
    return Checkpoint(finished=0, step=step, seconds=step, device="cpu", content=b"state %d" % step)


def step_of(item):
    return item.resume.step if item.resume else 0


class ScriptedPool(PretendPool):
    """`script` gives all that an item will tell. If that has no outcome, the item goes on running."""

    def __init__(self, script, cpus=1):
        super().__init__(cpus=cpus)
        self.script, self.items, self._events = script, [], []

    def start(self, item):
        super().start(item)
        self.items.append(item)
        self._events += [(item, event) for event in self.script(item)]

    def step(self):
        time.sleep(0.005)
        events, self._events = self._events, []
        self.running -= {item for item, event in events if isinstance(event, Outcome)}
        return events


def goes_on(item):
    return [News(checkpoint=at(step_of(item) + 10))]


def ends(item):
    return [Outcome([by_a_known_law(cell) for cell in item.cells])]


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def stored_steps(store):
    return [read_checkpoint(store, name)[1].step for name in store.files.stamps("checkpoints")]


def run(store, script, wanted=ONE):
    sweep_id = submit(store, wanted)
    with scheduling(store, pool := ScriptedPool(script)):
        return finish(store, sweep_id), pool.items


def test_a_checkpoint_survives_a_cancel_and_the_scheduler_and_goes_with_its_trial(store):
    sweep_id = submit(store, ONE)
    with scheduling(store, ScriptedPool(goes_on)):
        wait_for(lambda: stored_steps(store) == [10], 30, 0.02)
        lifecycle.cancel(store, sweep_id)
        lifecycle.resume(store, sweep_id, None)
        wait_for(lambda: stored_steps(store) == [20], 30, 0.02)
    lifecycle.cancel(store, sweep_id)
    status, (item,) = run(store, ends, ONE | {"name": "another sweep", "resources": {"checkpoint_seconds": 7}})
    assert (status.state, item.resume, item.checkpoint_seconds, stored_steps(store)) == ("succeeded", at(20), 7, [])


def test_deaths_after_progress_and_pre_emptions_do_not_count(store):
    status, items = run(store, lambda item: ends(item) if step_of(item) == 120 else [*goes_on(item), DEATH])
    assert (status.state, len(items)) == ("succeeded", 13)
    outcomes = [[Outcome(death="")]] * 12
    assert run(store, lambda item: outcomes.pop() if outcomes else ends(item), ONE | {"seeds": 2})[0].trials.ok == 2


@pytest.mark.parametrize("resumes", [True, False])
def test_a_trial_that_dies_at_one_place_fails_soon_with_the_cause(resumes, store):
    def script(item):
        reached = range(step_of(item) + 10 if resumes else 10, 35, 10)
        return [*(News(checkpoint=at(step)) for step in reached), DEATH]

    status, items = run(store, script)
    assert (status.state, len(items), "kept dying: the process got SIGSEGV" in status.error) == ("failed", 5, True)
    assert stored_steps(store) == [30]


def test_a_failure_keeps_the_checkpoint_and_names_it_if_it_may_be_the_cause(store):
    def raises(_):
        return [Outcome([Result(status="failed", error="bad state")])]

    assert run(store, lambda item: goes_on(item) + raises(item))[0].error.endswith("bad state")
    status, (item,) = run(store, raises)
    (name,) = store.files.stamps("checkpoints")
    assert (item.resume, f"goes on from the store's checkpoints/{name}" in status.error) == (at(10), True)


@pytest.mark.parametrize("damage", [lambda old: old[:-1], lambda old: b"", lambda old: old.replace(b": 10", b": 11")])
def test_a_damaged_checkpoint_is_dropped_with_a_note(damage, store):
    (trial,) = trials_of(plan_of(store, ONE).definition)
    write_checkpoint(store, [trial.id], at(10))
    store.write_file(f"checkpoints/{trial.id}", damage(store.files.read(f"checkpoints/{trial.id}")))
    status, (item,) = run(store, ends)
    assert (item.resume, stored_steps(store)) == (None, [])
    assert "A checkpoint was dropped, since it was damaged. Its trial started again." in status.warnings


def test_a_cohort_goes_on_with_the_members_of_its_checkpoint(store):
    wanted = SPEC | {"train": {"engine": "cohort"}, "token_counts": [1000]}
    trials = trials_of(plan_of(store, wanted).definition)
    members = [trials[4], trials[1]]
    write_checkpoint(store, [trial.id for trial in members], at(10))
    first, rest = run(store, ends, wanted)[1]
    assert (first.cells, first.resume) == ([trial.cell for trial in members], at(10))
    assert (len(rest.cells), rest.resume, stored_steps(store)) == (4, None, [])


def test_prune_keeps_only_the_checkpoints_of_trials_that_are_still_wanted(store):
    run(store, ends)
    finished, wanted, unwanted = trials_of(plan_of(store, ONE | {"seeds": 3}).definition)
    submit(store, ONE | {"seeds": 2})
    for trial in (finished, wanted, unwanted):
        write_checkpoint(store, [trial.id], at(10))
    folder = store.files.root / "checkpoints"
    for name in (".old.tmp", ".new.tmp"):
        (folder / name).touch()
    os.utime(folder / ".old.tmp", (0, 0))
    assert prune(store).removed["checkpoints"].count == 3
    assert {path.name for path in folder.iterdir()} == {wanted.id, ".new.tmp"}


def test_a_sweep_that_is_deleted_under_its_run_leaves_no_folder(store):
    record = store.record(submit(store, ONE, Heartbeat.now()))
    for write in (lifecycle.renew_request, lifecycle.adopt):
        store.delete(record.id)
        write(store, record)
        assert list(store.files.root.glob("sweeps/*")) == []
    with pytest.raises(NoSuchSweep):
        store.add_file(record.id, "plot.png", b"")
    assert list(store.files.root.glob("sweeps/*")) == []


def test_a_running_trial_shows_how_far_it_is_and_a_checkpoint_that_is_not_stored(store, monkeypatch, capsys):
    def refuse(*_):
        raise StoreError("no room")

    monkeypatch.setattr(long_trials, "_LONG_SECONDS", 0)
    monkeypatch.setattr(long_trials, "write_checkpoint", refuse)
    position = Position(step=1200, steps=5000, scores={"train_rmse": 0.25}, seconds=9, seconds_left=3600)
    sweep_id = submit(store, ONE)
    with scheduling(store, ScriptedPool(lambda _: [News(positions={0: position}, checkpoint=at(1000))])):
        wait_for(lambda: store.record(sweep_id).status().running, 30)
        status = client_without_ray(store).get(f"/sweeps/{sweep_id}").json()
        main(["show", sweep_id, "--store", store.uri])
    (shown,) = status["running"]
    assert (shown["step"], shown["checkpoint_step"], shown["scores"]) == (1200, 1000, position.scores)
    assert (status["seconds_left"], "only in the scheduler's memory: no room" in status["warnings"][-1]) == (3600, True)
    printed = " ".join(capsys.readouterr().out.split())
    assert "t = 1,000, seed 0: step 1,200 of 5,000, about 1:00:00 left, train_rmse 0.25" in printed
    assert store.record(sweep_id).status().running == []


HOUR = 3600


def cluster(cpus, **options):
    return Simulation(Capacity([{"CPU": cpus}], **options), checkpoint_seconds=300)


@pytest.mark.parametrize("autoscales", [False, True])
@pytest.mark.parametrize("cpus_of_the_small", [1, 2])
def test_a_small_sweep_starts_at_the_next_checkpoint_and_no_work_is_repeated(cpus_of_the_small, autoscales):
    long = (simulation := cluster(2, autoscales=autoscales)).add(spec(2, HOUR))
    small = simulation.run(until=310).add(spec(4, curvature=1, cpus=cpus_of_the_small))
    simulation.run()
    assert (simulation.times(small), simulation.times(long)[-1]) == ([601, 602, 603, 604], HOUR + 4)
    assert simulation.gave_way == cpus_of_the_small


def test_no_trial_gives_way_for_nothing():
    (alone := cluster(2)).add(spec(5, HOUR))
    (with_room := cluster(3)).add(spec(2, HOUR))
    with_room.run(until=10).add(spec(900, 2))
    (even := cluster(3)).add(spec(9, HOUR))
    even.add(spec(9, HOUR, curvature=1))
    assert [simulation.run(until=HOUR - 1).gave_way for simulation in (alone, with_room, even)] == [0, 0, 0]


def test_none_gives_way_to_a_wide_trial_that_would_still_not_fit():
    (simulation := cluster(12)).add(spec(9, HOUR, cpus=4, max_concurrent=1, curvature=1))
    simulation.run(until=1).add(spec(8, HOUR))
    simulation.run(until=2)
    wide = next(iter(simulation.trials))
    wide.work.placement = replace(wide.work.placement, max_concurrent=None)
    assert simulation.run(until=1000).gave_way == 0


def test_a_sweep_that_needs_a_new_kind_of_node_asks_for_it_beside_starved_ones():
    simulation = Simulation(Capacity([{"CPU": 1}], autoscales=True))
    for c in (0, 1):
        simulation.add(spec(50, curvature=c))
    on_a_gpu = simulation.run(until=1.5).add(spec(1, curvature=2, device="cuda"))
    assert on_a_gpu in {simulation.owner[item] for item in simulation.run(until=9.5).queued}


def test_sweeps_of_long_trials_come_to_equal_shares():
    (simulation := cluster(4)).add(spec(4, HOUR))
    simulation.run(until=10).add(spec(4, HOUR, curvature=1))
    held = Counter(simulation.owner[one.item] for one in simulation.run(until=1000).running)
    assert (sorted(held.values()), simulation.gave_way) == ([2, 2], 2)


def test_on_one_core_they_take_turns_and_not_too_often():
    simulation = Simulation(Capacity([{"CPU": 1}]), checkpoint_seconds=1)
    shares = [simulation.add(spec(1, 600, curvature=c)) for c in (0, 1)]
    simulation.run()
    assert min(simulation.times(share)[0] for share in shares) > 1200 - 2 * PATIENCE_SECONDS
    assert simulation.gave_way <= 1200 / PATIENCE_SECONDS + 1


def test_with_autoscaling_and_no_new_node_a_second_sweep_waits_for_one_trial():
    simulation = Simulation(Capacity([{"CPU": 2, "GPU": 1}], autoscales=True))
    large = simulation.add(spec(70, device="cpu"))
    assert len(simulation.run(until=2.5).queued) == 8, "it should ask for nodes"
    on_a_gpu = simulation.add(spec(1, 40, device="cuda"))
    assert (simulation.run(until=10).times(on_a_gpu), len(simulation.queued)) == ([4], 8)
    assert simulation.run().is_complete(large)


def test_the_time_before_a_checkpoint_counts_towards_the_timeout_and_compiling_does_not(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(pools, "time", mock.Mock(monotonic=lambda: now[0]))
    monkeypatch.setattr(pools, "Controller", mock.Mock)
    made, trial = pools.Pool(), mock.Mock(news=[], is_finished=lambda: False)
    made._tune.configure_mock(start=lambda _: trial, idle_workers=Counter)
    made.start(WorkItem(cells=[None], worker=WorkerType(1, 0), timeout=30, resume=replace(at(1), seconds=20)))
    ended = []
    for now[0], news in ((0, [News(activity=Preparation("compiling"))]), (100, [News()]), (109, []), (111, [])):
        trial.news += news
        ended.append(any(isinstance(event, Outcome) for _, event in made.step()))
    assert ended == [False, False, False, True]
