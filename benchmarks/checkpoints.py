"""Long trials on a cluster that loses workers, nodes and its head; what checkpoints cost; and giving way.

python -m benchmarks.checkpoints cost
python -m benchmarks.checkpoints kills [--minutes 5] [--interval 10]
python -m benchmarks.checkpoints giving-way [--interval 30]
"""

import argparse
import random
import re
import tempfile
import time
from pathlib import Path

from benchmarks.lab import Lab, assert_equal_results
from hyt_core import Sweep, load_sweep
from hyt_core.models.kind import Runtime
from hyt_core.models.registry import run_trial
from hyt_core.settings.sweep import Resources
from hyt_core.store import Store
from hyt_core.store.checkpoints import read_checkpoint, write_checkpoint
from hyt_core.sweep.cluster.attempt import attempt
from hyt_core.sweep.planning.grid import trials_of
from hyt_core.training.checkpoints import Checkpoint
from hyt_core.training.monitor import Monitor
from tests.filling import fill, first_task, plan_of
from tests.support import wait_for
from tests.sweep.strings import FUNCTION

TEXT = {"data": {"source": "synthetic", "test_fraction": 0.01}, "token_counts": [200_000], "seeds": 1}
KILLS = ["workers", "node", "workers", "scheduler", "head", "workers", "node", "scheduler", "head", "workers"]


def cost(folder: Path) -> None:
    """Time all that one checkpoint takes, in the worker and in the scheduler, against the default interval."""
    print("| Model | Parameters | A checkpoint, MB | Its seconds | Share of the interval |\n|---|---|---|---|---|")
    for dim, depth in ((64, 2), (256, 4), (768, 8)):
        spec = TEXT | {"model": {"kind": "transformer", "dim": dim, "depth": depth}, "train": {"steps": 2}}
        spec["data"] = spec["data"] | {"test_fraction": 1e-3}
        _, cell, corpus = first_task(spec)
        monitor = _Timed(Store(folder))
        result = run_trial(cell, corpus, monitor=monitor)
        share = monitor.seconds / Resources().checkpoint_seconds
        size = f"{dim} × {depth} | {result.parameters:,} | {monitor.size / 1e6:.0f}"
        print(f"| {size} | {monitor.seconds:.2f} | {share:.3%} |")


class _Timed(Monitor):
    def __init__(self, store: Store) -> None:
        super().__init__(self._store_it, interval=0)
        self._store = store
        self.seconds = 0.0

    def tick(self, *given: object) -> None:
        started = time.perf_counter()
        super().tick(*given)
        self.seconds = max(self.seconds, time.perf_counter() - started)

    def _store_it(self, sent: object) -> None:
        if isinstance(sent, Checkpoint):
            self.size = len(sent.content)
            write_checkpoint(self._store, ["0" * 16], sent)


def long_specs(minutes: float) -> dict[str, dict[str, object]]:
    """Each takes about that long on one core of the machine in docs/performance.md. The function sleeps."""
    lorentz = {"model": {"kind": "lorentz", "dim": 32}, "curvatures": [1], "train": {"steps": round(1700 * minutes)}}
    cohort = {
        "model": {"dim": 16},
        "curvatures": [0, 1, 3],
        "train": {"steps": round(2000 * minutes), "engine": "cohort"},
    }
    function = {"model": {"kind": "function", "function": FUNCTION, "options": {"seconds": 0.1}}, "seeds": 1}
    return {
        "lorentz": TEXT | lorentz,
        "cohort": TEXT | cohort | {"resources": {"max_concurrent": 1}},
        "function": function | {"train_sizes": [round(600 * minutes)]},
    }


def kills(folder: Path, minutes: float, interval: float) -> None:
    """Kill ten times under three long work items, and see how much each repeats and whether its result changes."""
    specs = long_specs(minutes)
    for spec in specs.values():
        spec["resources"] = spec.get("resources", {}) | {"checkpoint_seconds": interval}
    store = Store(folder / "shaken")
    chance = random.Random(0)
    lost = dict.fromkeys(specs, 0.0)
    with Lab(folder / "shaken", node_cpus=len(specs)) as lab:
        ids = {name: lab.service.submit(spec) for name, spec in specs.items()}
        for kind in KILLS:
            _wait_for_new_checkpoints(store, len(specs))
            time.sleep(chance.uniform(0, interval))
            stamps = store.files.stamps("checkpoints")
            killed = time.time()
            lab.kill(kind, chance)
            for name, sweep_id in ids.items():
                (trial, *_) = trials_of(store.record(sweep_id).definition)
                lost[name] = max(lost[name], killed - stamps[trial.id][0])
            print(
                f"Killed: {kind}. Steps saved: {[read_checkpoint(store, one)[1].step for one in sorted(stamps)]}",
                flush=True,
            )
        print("| Trial | Seconds | Resumed | Most work lost, s | Result |\n|---|---|---|---|---|")
        for sweep_id in ids.values():
            assert lab.service.finish(sweep_id, 3600)["state"] == "succeeded"
    for name, sweep_id in ids.items():
        calm = _undisturbed(Store(folder / "calm"), specs[name])
        assert_equal_results(load_sweep(sweep_id, store.uri), calm)
        resumed = len(re.findall("goes on from step", store.read(sweep_id, "driver.log").decode()))
        print(f"| {name} | {calm.trials.trial_seconds.sum():.0f} | {resumed} | {lost[name]:.1f} | Equal, bit for bit |")


def _undisturbed(store: Store, spec: dict[str, object]) -> Sweep:
    """Train a sweep's cells as one work item, in this process."""
    plan = plan_of(store, spec)
    cells = [trial.cell for trial in trials_of(plan.definition)]
    runtime = Runtime(factory_source=next(iter(plan.factory_sources.values()), None))
    results = attempt(cells, next(iter(plan.corpora.values()), None), runtime).results
    return fill(store, spec, lambda cell, _: results[cells.index(cell)])


def _wait_for_new_checkpoints(store: Store, count: int) -> None:
    since = time.time() + 1
    wait_for(lambda: sum(written > since for written, _ in store.files.stamps("checkpoints").values()) == count, 600)


def giving_way(folder: Path, interval: float) -> None:
    """Submit a small sweep just after two hour-long trials have taken a checkpoint, which is the worst moment."""
    store = Store(folder)
    long = long_specs(60)["lorentz"] | {"seeds": 2, "resources": {"checkpoint_seconds": interval}}
    small = TEXT | {"model": {"kind": "transformer", "dim": 16}, "train": {"steps": 20}, "seeds": 3}
    with Lab(folder, node_cpus=2) as lab:
        long_id = lab.service.submit(long)
        _wait_for_new_checkpoints(store, 2)
        submitted = time.time()
        small_id = lab.service.submit(small)
        wait_for(lambda: "a worker" in (lab.service.status(small_id)["waiting_for"] or ""), 2 * interval + 60)
        print(f"With an interval of {interval:g} s, it was given a worker after {time.time() - submitted:.1f} s,")
        wait_for(lambda: lab.service.status(small_id)["trials"]["ok"])
        print(f"and had its first result after {time.time() - submitted:.1f} s.")
        assert lab.service.finish(small_id)["state"] == "succeeded"
        wait_for(lambda: len(lab.service.status(long_id)["running"]) == 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["cost", "kills", "giving-way"])
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--interval", type=float)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.part == "cost":
            cost(Path(folder))
        elif arguments.part == "kills":
            kills(Path(folder), arguments.minutes, arguments.interval or 10)
        else:
            giving_way(Path(folder), arguments.interval or 30)


if __name__ == "__main__":
    main()
