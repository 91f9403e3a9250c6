"""How the service scales with cells and with sweeps, and how busy it keeps its workers.

    python -m benchmarks.service

The large sweeps are filled with made-up results, since only their size matters. All requests go to loopback.
"""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from hyt_core import load_sweep
from hyt_core.store import Store
from hyt_core.sweep.ledger import Ledger
from tests.filling import by_a_known_law, fill, plan_of
from tests.programs import ENDED, Service
from tests.support import wait_for

REAL = {"data": {"source": "synthetic"}, "curvatures": [0, 1], "token_counts": [40_000, 60_000, 80_000], "seeds": 6}
REAL |= {"resources": {"max_concurrent": 2}}


def grid(cells: int) -> dict[str, object]:
    counts = {"start": 1000, "stop": 20_000, "step": 1000}
    return {"task": {"kind": "holder"}, "curvatures": list(range(cells // 200)), "token_counts": counts, "seeds": 10}


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def write_as_a_driver_does(store: Store, cells: int) -> None:
    """With histories of 20 epochs, and an offer to rewrite the tables after every trial."""
    ledger = Ledger(store, plan_of(store, grid(cells)).definition)
    for trial in ledger.missing:
        result = by_a_known_law(trial.cell)
        ledger.add(trial, replace(result, history=result.history * 10))
        ledger.publish(final=False)
    ledger.publish()


def while_a_sweep_runs(store: Store, sweeps: dict[int, str]) -> None:
    seconds: dict[tuple[str, int], list[float]] = {(route, cells): [] for route in ("", "/curves") for cells in sweeps}
    with Service(store.uri) as service:
        running = service.submit(REAL | {"name": "load", "train": {"lr": 2e-3}, "seeds": 3})
        wait_for(lambda: service.status(running)["trials"]["ok"])
        while service.status(running)["state"] not in ENDED:
            for (route, cells), taken in seconds.items():
                # A changed table, as after each new trial, so that no answer comes from the service's cache.
                table = store.read_table(sweeps[cells], "trials").replace_schema_metadata({"at": str(time.time())})
                store.write_table(sweeps[cells], "trials", table)
                path = f"/sweeps/{sweeps[cells]}{route}"
                taken.append(timed(lambda path=path: service.http.get(path).raise_for_status()))
        for (route, cells), taken in seconds.items():
            median, p95 = np.percentile(taken, [50, 95]) * 1e3
            print(f"GET /sweeps/{{id}}{route}, {cells} cells: median {median:.0f} ms, p95 {p95:.0f} ms of {len(taken)}")

        service.finish(measured := service.submit(REAL))
    trials = load_sweep(measured, store.uri).trials
    ends = np.array([Path(store.uri, "trials", f"{name}.json").stat().st_mtime for name in trials.trial_id])
    span, workers = ends.max() - (ends - trials.trial_seconds).min(), 2
    busy = trials.trial_seconds.sum() / (workers * span)
    print(f"{len(trials)} trials of {trials.trial_seconds.mean():.1f} s: {busy:.1%} of the workers' time")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for cells in (600, 6000):
            store = Store(Path(folder, str(cells)))
            seconds = timed(lambda store=store, cells=cells: write_as_a_driver_does(store, cells))
            print(f"Writing {cells} results: {seconds / cells * 1e3:.2f} ms each")
        while_a_sweep_runs(store, {cells: fill(store, grid(cells)).id for cells in (600, 6000)})

        many = Store(Path(folder, "many"))
        for number in range(1000):
            fill(many, {"name": str(number), "task": {"kind": "holder"}, "token_counts": [1000], "seeds": 1})
        cold = timed(Store(many.uri).records)
        with Service(many.uri) as service:
            warm = np.median([timed(lambda: service.http.get("/sweeps").raise_for_status()) for _ in range(5)])
        print(f"1,000 sweeps: read cold in {cold:.2f} s; GET /sweeps in {warm:.2f} s")


if __name__ == "__main__":
    main()
