"""How sweeps share a cluster, in simulated time."""

import random
from collections import Counter

import pytest

from hyt_core.sweep.cluster.work_item import Outcome
from hyt_core.sweep.planning.placement import Capacity
from hyt_core.sweep.scheduling.fair_share import PATIENCE_SECONDS
from hyt_core.training.result import Result
from tests.sweep.simulation import Simulation, succeeds


def cluster(cpus, outcome=succeeds):
    return Simulation(Capacity([{"CPU": cpus}]), outcome)


def spec(seeds, seconds=1, curvature=0, **resources):
    grid = {"curvatures": [curvature], "token_counts": [1000 * seconds], "seeds": seeds}
    return {"task": {"kind": "holder"}, "resources": resources} | grid


def trainings(simulation):
    return Counter((cell.curvature, cell.tokens, cell.seed) for run in simulation.trained for cell in run.item.cells)


def test_a_small_sweep_gets_the_next_free_worker_and_half_of_the_cluster():
    large = (simulation := cluster(4)).add(spec(400))
    small = simulation.run(until=10.5).add(spec(4, curvature=1))
    simulation.run()
    assert (simulation.times(small), simulation.times(large)[-1]) == ([12, 12, 13, 13], 101)


@pytest.mark.parametrize("cpus", [1, 2, 6])
def test_sweeps_get_equal_time_however_long_their_trials_are(cpus):
    shares = [(simulation := cluster(cpus)).add(spec(900))]
    shares += [simulation.add(spec(900, seconds)) for seconds in (3, 10)]
    seconds = Counter()
    for run in simulation.run(until=300).trained:
        seconds[simulation.owner[run.item]] += run.end - run.start
    assert [seconds[share] for share in shares] == pytest.approx([100 * cpus] * 3, rel=0.15)


def test_a_stream_of_small_trials_does_not_keep_a_wide_one_out():
    (simulation := cluster(4)).add(spec(900, 2))
    simulation.run(until=0.5).add(spec(900, 3))
    wide = simulation.run(until=10).add(spec(3, cpus=4))
    times = simulation.run().times(wide)
    assert times[0] <= 14
    assert times[2] <= 14 + 2 * (PATIENCE_SECONDS + 4)


def test_what_one_sweep_may_not_use_goes_to_the_others():
    capped, other = (simulation := cluster(4)).add(spec(10, max_concurrent=1)), simulation.add(spec(30, curvature=1))
    simulation.run()
    assert (simulation.times(capped), simulation.times(other)[-1]) == (list(range(1, 11)), 10)


def test_a_cancelled_sweep_s_trial_goes_on_only_if_another_sweep_wants_it():
    first = (simulation := cluster(2)).add(spec(2, 10))
    second = simulation.run(until=5).add(spec(1, 10))
    simulation.run(until=6).allocator.remove_sweep(first)
    simulation.run()
    assert (simulation.times(second), trainings(simulation)) == ([10], {(0, 10_000, 0): 1})


@pytest.mark.parametrize("autoscales", [False, True])
def test_a_work_item_that_no_node_will_take_holds_up_nobody(autoscales):
    """Its node has gone, or on a cluster that autoscales, it never came and the sweep was cancelled."""
    allocator = (simulation := Simulation(Capacity([{"CPU": 8}], autoscales))).allocator
    wide = simulation.add(spec(1, cpus=8))
    assert len(allocator.new_items(Counter(), [])) == 1
    allocator.capacity = Capacity([{"CPU": 4}], autoscales)
    other = simulation.add(spec(3))
    if autoscales:
        allocator.remove_sweep(wide)
    assert simulation.run().is_complete(other)


def test_one_sweep_s_failure_is_not_another_s():
    """It may have come from the first sweep's timeout or resources."""

    def outcome(item):
        return Outcome([Result(status="failed")]) if simulation.owner[item] is first else succeeds(item)

    first, second = (simulation := cluster(2, outcome)).add(spec(1)), simulation.add(spec(1))
    simulation.run()
    assert [simulation.deliveries[share][0][1].result.status for share in (first, second)] == ["failed", "ok"]


def test_a_cell_that_keeps_killing_its_worker_fails_alone():
    def outcome(item):
        return succeeds(item) if item.cells[0].seed else Outcome(death="out of memory")

    share = (simulation := cluster(2, outcome)).add(spec(3))
    errors = [delivery.result.error for _, delivery in simulation.run().deliveries[share]]
    assert errors == [None, None, "its worker kept dying: out of memory"]


def test_a_sweep_with_nothing_running_says_why():
    running, twin = (simulation := cluster(2)).add(spec(1, 10)), simulation.add(spec(1, 10))
    wide, why = simulation.run(until=1).add(spec(1, cpus=2)), simulation.allocator.waiting_for
    simulation.run(until=2)
    assert (why(running), why(twin)) == (None, "cells that another sweep is training")
    assert why(wide) == "its turn on the cluster, which it shares with 1 other sweep"
    simulation.allocator.capacity = Capacity([{"CPU": 1}])
    assert why(wide) == "a node with 2 CPU"


@pytest.mark.parametrize("seed", range(20))
def test_through_deaths_and_cancellations_every_cell_is_trained_once_and_the_cluster_never_overfilled(seed):
    chance, died = random.Random(seed), set()

    def outcome(item):
        cell = item.cells[0].tokens, item.cells[0].seed
        if cell in died or chance.random() > 0.2:
            return succeeds(item)
        died.add(cell)
        return Outcome(death="killed")

    simulation = cluster(4, outcome)
    shares = [
        simulation.add(spec(chance.randint(5, 30), chance.randint(1, 2), cpus=chance.randint(1, 3))) for _ in "abcde"
    ]
    for moment in (3, 7):
        simulation.run(until=moment).allocator.remove_sweep(shares.pop(chance.randrange(len(shares))))
    runs = simulation.run().trained
    assert all(map(simulation.is_complete, shares))
    assert set(trainings(simulation).values()) == {1}
    assert max(sum(one.item.worker.cpus for one in runs if one.start <= run.start < one.end) for run in runs) <= 4
