"""Which cells go to which device, in a simulated cluster."""

import heapq
import os
from collections import defaultdict

import pytest

from hyt_core.store import Store
from hyt_core.sweep.cluster.work_queue import MAX_COHORT, WorkQueue
from hyt_core.sweep.planning.grid import trials_of
from hyt_core.sweep.planning.placement import Capacity, place, usable_cpus
from tests.filling import SPEC, plan_of

MACHINE = Capacity([{"CPU": 16, "GPU": 1}])
TUNED = SPEC | {
    "seeds": 10,
    "tune": {"train.lr": [0.01, 0.1], "train.weight_decay": [0, 0.1], "model.init_scale": [0.1, 1]},
}


def simulate(spec, capacity=MACHINE, begun_on=(), gpus_work=True):
    """A trial takes t seconds on a core, and a card is worth 50 cores. Gives the trials, the groups and the time."""
    definition = plan_of(Store(), spec).definition
    trials = trials_of(definition)
    queue = WorkQueue(
        trials, [trial.cell.tokens for trial in trials], place(definition, capacity), capacity, dict(begun_on)
    )
    now, free_at, running, trained = 0, defaultdict(list), [], []
    while True:
        while group := queue.take():
            workers = free_at[group.device]
            start = heapq.heappop(workers) if len(workers) >= max(queue.slots(group.device), 1) else now
            end = max(start, now) + sum(trials[p].cell.tokens for p in group.places) / (
                50 if group.device == "cuda" else 1
            )
            heapq.heappush(workers, end)
            heapq.heappush(running, (end, group.places, group))
        if not running:
            assert sorted(p for group in trained for p in group.places) == list(range(len(trials)))
            return trials, trained, now
        now, _, group = heapq.heappop(running)
        if group.device == "cuda" and not gpus_work:
            queue.give_up_on_gpus(group)
        else:
            queue.done(group)
            trained.append(group)


def devices_by_block(trials, groups):
    found = defaultdict(set)
    for group in groups:
        for cell in (trials[p].cell for p in group.places):
            found[cell.tokens, cell.seed].add(group.device)
    return found


def test_cpus_help_a_gpu_and_paired_cells_stay_on_one_kind_of_device():
    trials, groups, seconds = simulate(TUNED)
    assert {tuple(devices) for devices in devices_by_block(trials, groups).values()} == {("cpu",), ("cuda",)}
    assert seconds < 0.85 * simulate(TUNED | {"resources": {"device": "cuda"}})[2]


def test_a_tuned_sweep_fills_a_cohort_with_its_candidates():
    trials, groups, _ = simulate(TUNED | {"resources": {"device": "cuda"}})
    cells = [trials[p].cell for p in groups[0].places]
    assert (len(cells), len({cell.settings for cell in cells}), {cell.tokens for cell in cells}) == (
        MAX_COHORT,
        8,
        {16000},
    )
    assert {group.device for group in groups} == {"cuda"}


def test_models_of_different_shapes_never_share_a_cohort_and_every_card_gets_one():
    spec = SPEC | {"token_counts": [1000], "seeds": 4, "tune": {"model.hidden": [2, 4]}}
    trials, groups, _ = simulate(spec, Capacity([{"CPU": 4, "GPU": 4}]))
    assert [len({trials[p].cell.settings for p in group.places}) for group in groups] == [1] * 4


def test_a_cpu_starts_nothing_that_would_outlast_the_gpu():
    assert {group.device for group in simulate(SPEC | {"token_counts": [1000]})[1]} == {"cuda"}


def test_a_resumed_block_stays_where_it_began():
    trials, groups, _ = simulate(TUNED, begun_on={(16000, 0): "cpu", (1000, 9): "cuda"})
    assert [devices_by_block(trials, groups)[block] for block in ((16000, 0), (1000, 9))] == [{"cpu"}, {"cuda"}]


@pytest.mark.parametrize("resources", [{}, {"gpus": 0.5}, {"max_concurrent": 1}])
def test_when_torch_cannot_use_the_gpu_every_cell_runs_alone_on_a_cpu(resources):
    groups = simulate(SPEC | {"resources": resources}, gpus_work=False)[1]
    assert {(group.device, len(group.places)) for group in groups} == {("cpu", 1)}


def test_cells_that_need_a_cpu_get_one_even_if_the_gpu_s_worker_holds_the_only_core():
    trials, groups, _ = simulate(SPEC | {"vary": {"model.kind": ["hyt", "kst"]}}, Capacity([{"CPU": 1, "GPU": 1}]))
    assert {(trials[group.places[0]].cell.settings.model.kind, group.device) for group in groups} == {
        ("hyt", "cuda"),
        ("kst", "cpu"),
    }


def test_only_the_cores_of_the_affinity_count():
    cores = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, [min(cores)])
        assert usable_cpus() == 1
    finally:
        os.sched_setaffinity(0, cores)
