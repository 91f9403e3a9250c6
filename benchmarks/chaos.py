"""Kills workers, the driver, the service and the Ray head at random during a sweep of 200 cells, and then compares its
results with those of an undisturbed run.

    python -m benchmarks.chaos [--kills 30] [--seed 0]

As under docker-compose, a dead service or head is started again. Nobody resumes the sweep.
"""

import argparse
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

from hyt_core import load_sweep, run_sweep
from hyt_core.sweep.cluster.node import free_port
from tests.programs import Hyt, Service, client_settings
from tests.support import wait_for

SPEC = {
    "data": {"source": "synthetic"},
    "model": {"dim": 32},
    "train": {"epochs": 10},
    "curvatures": [0, 0.1, 1, 10],
    "token_counts": [8000, 16000, 24000, 32000, 40000],
    "seeds": 10,
}
TIMINGS = ["train_seconds", "trial_seconds"]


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
        words = {"worker": "ray::_Inner", "driver": "-m hyt_core.sweep.scheduling.driver", "head": "/gcs_server "}[kind]
        with suppress(psutil.NoSuchProcess):
            chance.choice(wait_for(lambda: self.head.descendants(words))).kill()
        if kind == "head":
            self.head.process.wait(120)
            self._start_head()
        return None

    def _start_head(self) -> None:
        self.head = Hyt("ray", *self._ports)
        self._url = client_settings(self.head)["RAY_API_SERVER_ADDRESS"]

    def _start_service(self) -> None:
        self.service = Service(self._store, "--ray-address", self._url)


def disturbed(store: Path, kills: int, chance: random.Random) -> tuple[str, int]:
    """The sweep's id, and how many trials were written a second time."""
    lab, written = Lab(store), set()

    def finished() -> int:
        files = list(store.glob("trials/*.json"))
        written.update((file.name, file.stat().st_mtime_ns) for file in files)
        return len(files)

    try:
        sweep_id, kinds = lab.service.submit(SPEC), (["worker", "driver", "service", "head"] * kills)[:kills]
        chance.shuffle(kinds)
        for kind, moment in zip(kinds, sorted(chance.sample(range(1, 150), kills)), strict=True):
            wait_for(lambda moment=moment: finished() >= moment, 300)
            time.sleep(chance.random())
            status = lab.service.status(sweep_id)
            assert status["state"] in ("queued", "running", "interrupted"), status
            print(f"{finished():3d} trials, {status['state']}: killing the {kind}", flush=True)
            lab.kill(kind, chance)
        status = lab.service.finish(sweep_id, 900)
        assert status["state"] == "succeeded", status
        print(f"Kills: {dict(Counter(kinds))}")
        return sweep_id, abs(finished() - len(written))
    finally:
        lab.service.stop()
        lab.head.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sweep_id, twice = disturbed(store := Path(folder, "chaos"), arguments.kills, random.Random(arguments.seed))
        shaken, calm = load_sweep(sweep_id, store), run_sweep(SPEC, Path(folder, "calm"), progress=False)
        pd.testing.assert_frame_equal(*(one.trials.drop(columns=TIMINGS) for one in (shaken, calm)), check_exact=True)
        pd.testing.assert_frame_equal(shaken.history, calm.history, check_exact=True)
        print(f"All {len(shaken.trials)} rows and their histories are equal, bit for bit. Stored twice: {twice}.")
    sys.exit(bool(twice))


if __name__ == "__main__":
    main()
