"""Which cells go to which device, in a simulated cluster."""

import os
from collections import defaultdict

import pytest

from hyt_core.sweep.cluster.work_item import Outcome
from hyt_core.sweep.cluster.work_queue import MAX_COHORT
from hyt_core.sweep.planning.placement import Capacity, usable_cpus
from tests.filling import SPEC
from tests.sweep.simulation import Simulation, succeeds

MACHINE = Capacity([{"CPU": 16, "GPU": 1}])
TUNED = SPEC | {
    "seeds": 10,
    "tune": {"train.lr": [0.01, 0.1], "train.weight_decay": [0, 0.1], "model.init_scale": [0.1, 1]},
}


def simulate(spec, capacity=MACHINE, begun_on=(), **options):
    simulation = Simulation(capacity, **options)
    share = simulation.add(spec, begun_on)
    assert simulation.run().is_complete(share)
    return simulation


def devices_by_block(simulation):
    found = defaultdict(set)
    for run in simulation.trained:
        for cell in run.item.cells:
            found[cell.tokens, cell.seed].add(run.device)
    return found


@pytest.mark.parametrize("gpu_speed", [10, 25, 60])
def test_cpus_help_a_gpu_of_any_likely_speed_and_paired_cells_stay_on_one_kind_of_device(gpu_speed):
    """The bounds come from the work alone: 10 seeds × 16 trials × 31 core-seconds, on 15 cores and the GPU."""
    work = 10 * 16 * (1 + 2 + 4 + 8 + 16)
    on_the_gpu_alone, with_no_core_ever_idle = work / gpu_speed, work / (gpu_speed + 15)
    shared = simulate(TUNED, gpu_speed=gpu_speed)
    assert {tuple(devices) for devices in devices_by_block(shared).values()} == {("cpu",), ("cuda",)}
    assert with_no_core_ever_idle <= shared.now < (with_no_core_ever_idle + on_the_gpu_alone) / 2


def test_a_worker_trains_one_code_and_cells_of_one_code_go_together():
    model = {"factory": "examples.layer_norm_transformer:build"}
    runs = simulate(SPEC | {"model": model, "vary": {"model.kind": ["hyt", "custom"]}}, Capacity([{"CPU": 1}])).trained
    kinds = [(run.item.cells[0].settings.model.kind, run.item.worker.code is None) for run in runs]
    assert kinds == [("custom", False)] * 30 + [("hyt", True)] * 30


def test_a_tuned_sweep_fills_a_cohort_with_its_candidates():
    runs = simulate(TUNED | {"resources": {"device": "cuda"}}).trained
    cells = runs[0].item.cells
    assert (len(cells), len({cell.settings for cell in cells})) == (MAX_COHORT, 8)
    assert ({cell.tokens for cell in cells}, {run.device for run in runs}) == ({16000}, {"cuda"})


def test_models_of_different_shapes_never_share_a_cohort_and_every_card_gets_one():
    spec = SPEC | {"token_counts": [1000], "seeds": 4, "tune": {"model.hidden": [2, 4]}}
    runs = simulate(spec, Capacity([{"CPU": 4, "GPU": 4}])).trained
    assert [len({cell.settings for cell in run.item.cells}) for run in runs] == [1] * 4


def test_a_cpu_starts_nothing_that_would_outlast_the_gpu():
    assert {run.device for run in simulate(SPEC | {"token_counts": [1000]}).trained} == {"cuda"}


def test_a_resumed_block_stays_where_it_began():
    devices = devices_by_block(simulate(TUNED, begun_on={(16000, 0): "cpu", (1000, 9): "cuda"}))
    assert [devices[block] for block in ((16000, 0), (1000, 9))] == [{"cpu"}, {"cuda"}]


@pytest.mark.parametrize("resources", [{}, {"gpus": 0.5}, {"max_concurrent": 1}])
def test_when_torch_cannot_use_the_gpu_every_cell_runs_alone_on_a_cpu(resources):
    def outcome(item):
        return Outcome(gpu_problem="no driver") if item.worker.gpus else succeeds(item)

    runs = simulate(SPEC | {"resources": resources}, outcome=outcome).trained
    assert {(run.device, len(run.item.cells)) for run in runs} == {("cpu", 1)}


def test_cells_that_need_a_cpu_get_one_even_if_the_gpu_s_worker_holds_the_only_core():
    runs = simulate(SPEC | {"vary": {"model.kind": ["hyt", "kst"]}}, Capacity([{"CPU": 1, "GPU": 1}])).trained
    assert {(run.item.cells[0].settings.model.kind, run.device) for run in runs} == {("hyt", "cuda"), ("kst", "cpu")}


def test_only_the_cores_of_the_affinity_count():
    cores = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, [min(cores)])
        assert usable_cpus() == 1
    finally:
        os.sched_setaffinity(0, cores)
