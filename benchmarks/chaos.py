"""Kills workers, the scheduler, the service and the Ray head at random while three sweeps run, and then compares their
results with those of the same sweeps trained in this process. Two have cells in common, and the third runs in rounds.

    python -m benchmarks.chaos [--kills 100] [--seed 0]

As under docker-compose, a dead service or head is started again. Nobody resumes a sweep.
"""

import argparse
import random
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

from hyt_core import Sweep, load_sweep
from hyt_core.store import Store
from hyt_core.sweep.cluster.node import free_port
from tests.filling import run_here
from tests.programs import Hyt, Service, client_settings
from tests.support import wait_for

TIMINGS = ["train_seconds", "trial_seconds"]
VICTIMS = {"worker": "ray::Worker", "scheduler": "-m hyt_core.sweep.scheduling.scheduler", "head": "/gcs_server "}


def specs(kills: int, epochs: int) -> list[dict[str, object]]:
    """About three trials in each sweep, for each kill. At 10 epochs, one takes about a second."""
    seeds = max(kills // 3, 2)
    base = {"data": {"source": "synthetic"}, "model": {"dim": 32}, "train": {"epochs": epochs}, "seeds": seeds}
    base["token_counts"] = [6000, 12000, 24000, 48000]
    rounds = {"tune": {"train.lr": [0.003, 0.01]}, "tune_seeds": 1, "curvatures": [0.5]}
    rounds["precision"] = {"half_width": 1e-6, "max_seeds": max(2 * seeds, 6)}
    return [base | {"curvatures": [0, 1, 3]}, base | {"curvatures": [0, 0.1, 10]}, base | rounds]


class Lab:
    """A head and a service, each a process of its own."""

    def __init__(self, store: Path) -> None:
        self._store, self._ports = store, ("--port", free_port(), "--jobs-port", free_port())
        self._start_head()
        self._start_service()

    def kill(self, kind: str, chance: random.Random) -> None:
        if kind == "service":
            self.service.stop(signal.SIGKILL)
            return self._start_service()
        with suppress(psutil.NoSuchProcess):
            chance.choice(wait_for(lambda: self.head.descendants(VICTIMS[kind]))).kill()
        if kind == "head":
            self.head.process.wait(120)
            self._start_head()
        return None

    def _start_head(self) -> None:
        self.head = Hyt("ray", *self._ports)
        self._url = client_settings(self.head)["RAY_API_SERVER_ADDRESS"]

    def _start_service(self) -> None:
        self.service = Service(self._store, "--ray-address", self._url)


def run(store: Path, wanted: list[dict[str, object]], kills: int, chance: random.Random) -> list[Sweep]:
    lab, written = Lab(store), set()

    def finished() -> int:
        files = list(store.glob("trials/*.json"))
        written.update((file.name, file.stat().st_mtime_ns) for file in files)
        return len(files)

    try:
        ids, kinds = [lab.service.submit(spec) for spec in wanted], ([*VICTIMS, "service"] * kills)[:kills]
        chance.shuffle(kinds)
        for kind, moment in zip(kinds, sorted(chance.sample(range(1, 5 * kills), kills)), strict=True):
            wait_for(lambda moment=moment: finished() >= moment, 300)
            time.sleep(chance.random())
            states = [lab.service.status(sweep_id)["state"] for sweep_id in ids]
            assert "failed" not in states, [lab.service.status(sweep_id)["error"] for sweep_id in ids]
            print(f"{finished():3d} trials; {', '.join(states)}: killing the {kind}", flush=True)
            lab.kill(kind, chance)
        for status in [lab.service.finish(sweep_id, 1800) for sweep_id in ids]:
            assert status["state"] == "succeeded", status
        assert finished() == len(written), "a trial was stored twice"
        return [load_sweep(sweep_id, store) for sweep_id in ids]
    finally:
        lab.service.stop()
        lab.head.stop()


def compare(folder: Path, kills: int, seed: int, epochs: int = 10) -> int:
    """Returns the number of rows, which are equal bit for bit."""
    wanted = specs(kills, epochs)
    shaken = run(folder / "shaken", wanted, kills, random.Random(seed))
    calm = [run_here(Store(folder / "calm"), spec) for spec in wanted]
    for one, other in zip(shaken, calm, strict=True):
        pd.testing.assert_frame_equal(*(sweep.trials.drop(columns=TIMINGS) for sweep in (one, other)), check_exact=True)
        pd.testing.assert_frame_equal(one.history, other.history, check_exact=True)
        pd.testing.assert_frame_equal(one.fits, other.fits, check_exact=True)
    return sum(len(sweep.trials) for sweep in shaken)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = compare(Path(folder), arguments.kills, arguments.seed)
    print(f"After {arguments.kills} kills, all {rows} rows, their histories and the fits are equal, bit for bit.")


if __name__ == "__main__":
    main()
