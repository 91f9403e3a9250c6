"""How the service scales with cells and with sweeps.

    python -m benchmarks.service [--s3]

The sweeps that are only read hold made-up results, since only their size matters. All requests go to loopback.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from hyt_core.store import Store
from hyt_core.store.store import parquet_bytes
from hyt_core.sweep.scheduling.ledger import Ledger
from tests.filling import by_a_known_law, fill, plan_of
from tests.programs import ENDED, Service, seaweedfs
from tests.support import wait_for

SIZES, WORKERS = (600, 6000), 2
REAL = {"data": {"source": "synthetic"}, "curvatures": [0, 1], "resources": {"max_concurrent": WORKERS}}


def grid(cells: int) -> dict[str, object]:
    counts = {"start": 1000, "stop": 20_000, "step": 1000}
    return {"task": {"kind": "holder"}, "curvatures": list(range(cells // 200)), "token_counts": counts, "seeds": 10}


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def write_as_the_scheduler_does(store: Store, cells: int) -> None:
    """With histories of 20 epochs, and an offer to rewrite the tables after every trial."""
    ledger = Ledger(store, plan_of(store, grid(cells)).definition)
    for trial in ledger.missing:
        result = by_a_known_law(trial.cell)
        ledger.add(trial, replace(result, history=result.history * 10))
        ledger.publish(final=False)
    ledger.publish()


def latencies(service: Service, store: Store, sweeps: dict[int, str]) -> None:
    seconds: dict[tuple[str, int], list[float]] = {(route, cells): [] for route in ("", "/curves") for cells in sweeps}
    running = service.submit(REAL | {"token_counts": [40_000, 60_000, 80_000], "seeds": 3})
    wait_for(lambda: service.status(running)["trials"]["ok"])
    while service.status(running)["state"] not in ENDED:
        for (route, cells), taken in seconds.items():
            # A changed table, as after each new trial, so that no answer comes from the service's cache.
            table = store.read_table(sweeps[cells], "trials").replace_schema_metadata({"at": str(time.time())})
            store.write(sweeps[cells], "trials.parquet", parquet_bytes(table))
            path = f"/sweeps/{sweeps[cells]}{route}"
            taken.append(timed(lambda path=path: service.http.get(path).raise_for_status()))
    for (route, cells), taken in seconds.items():
        median, p95 = np.percentile(taken, [50, 95]) * 1e3
        print(f"GET /sweeps/{{id}}{route}, {cells} cells: median {median:.0f} ms, p95 {p95:.0f} ms of {len(taken)}")


def listing(store: Store, label: str) -> None:
    cold = timed(Store(store.uri).records)
    with Service(store.uri) as service:
        warm = np.median([timed(lambda: service.http.get("/sweeps").raise_for_status()) for _ in range(5)])
        listed = len(service.http.get("/sweeps").json()["sweeps"])
    print(f"{listed} sweeps {label}: first read in {cold:.2f} s; GET /sweeps in {warm:.2f} s")


def listings(folder: Path, *, s3: bool) -> None:
    many = Store(folder / "many")
    for number in range(1000):
        fill(many, {"name": str(number), "task": {"kind": "holder"}, "token_counts": [1000], "seeds": 1})
    listing(many, "in a folder")
    if s3:
        with seaweedfs(folder) as variables, patch.dict(os.environ, variables):
            bucket, names = Store("s3://results/many"), [f"sweeps/{name}" for name in many.files.stamps("sweeps")]
            bucket.files.map(lambda name: bucket.files.write(name, many.files.read(name)), names)
            listing(bucket, "on S3")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--s3", action="store_true", help="also list the sweeps on SeaweedFS, which .ci/run installs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for cells in SIZES:
            store = Store(Path(folder, str(cells)))
            seconds = timed(lambda store=store, cells=cells: write_as_the_scheduler_does(store, cells))
            print(f"Writing {cells} results: {seconds / cells * 1e3:.2f} ms each")
        sweeps = {cells: fill(store, grid(cells)).id for cells in SIZES}
        with Service(store.uri) as service:
            latencies(service, store, sweeps)
        listings(Path(folder), s3=arguments.s3)


if __name__ == "__main__":
    main()
