"""Kills workers, the scheduler, the service and the Ray head at random while four sweeps run, and then compares their
results with those of the same sweeps trained in this process. Two have cells in common, one runs in rounds, and one
has long trials, which outlive many kills by their checkpoints.

    python -m benchmarks.chaos [--kills 300] [--seed 0]

Nobody resumes a sweep.
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

from benchmarks.lab import VICTIMS, Lab, assert_equal_results
from hyt_core import Sweep, load_sweep
from hyt_core.store import Store
from tests.filling import run_here
from tests.support import wait_for

_TRIALS_A_KILL = 5  # that finish between two kills, on average


def specs(kills: int) -> list[dict[str, object]]:
    """A short trial takes about 0.1 s. A long one has 100 steps for each kill, at about 1 ms each."""
    seeds = max(kills // 3, 2)
    base = {"data": {"source": "synthetic", "test_fraction": 0.02}, "model": {"dim": 32}, "train": {"epochs": 1}}
    base |= {"token_counts": [6000, 12000, 24000, 48000], "seeds": seeds}
    rounds = {"tune": {"train.lr": [0.003, 0.01]}, "tune_seeds": 1, "curvatures": [0.5]}
    rounds["precision"] = {"half_width": 1e-6, "max_seeds": max(2 * seeds, 6)}
    long = {"train": {"steps": max(100 * kills, 3000), "batch_size": 64}, "token_counts": [200_000], "curvatures": [1]}
    long |= {"seeds": 1 + kills // 60, "resources": {"checkpoint_seconds": 0.5}}
    return [base | long, base | {"curvatures": [0, 1, 3]}, base | {"curvatures": [0, 0.1, 10]}, base | rounds]


def run(store: Path, wanted: list[dict[str, object]], kills: int, chance: random.Random) -> list[Sweep]:
    written = set()

    def finished() -> int:
        files = list(store.glob("trials/*.json"))
        written.update((file.name, file.stat().st_mtime_ns) for file in files)
        return len(files)

    with Lab(store) as lab:
        ids = [lab.service.submit(spec) for spec in wanted]
        kinds = ([*VICTIMS, "service"] * kills)[:kills]
        chance.shuffle(kinds)
        for kind, moment in zip(kinds, sorted(chance.sample(range(1, _TRIALS_A_KILL * kills), kills)), strict=True):
            wait_for(lambda moment=moment: finished() >= moment, 300)
            time.sleep(chance.random() / 4)
            statuses = [lab.service.status(sweep_id) for sweep_id in ids]
            states = [status["state"] for status in statuses]
            assert "failed" not in states, [status["error"] for status in statuses]
            saved = len(list(store.glob("checkpoints/[!.]*")))
            print(f"{finished():4d} trials, {saved} checkpoints; {', '.join(states)}: killing the {kind}", flush=True)
            lab.kill(kind, chance)
        for status in [lab.service.finish(sweep_id, 1800) for sweep_id in ids]:
            assert status["state"] == "succeeded", status
        assert finished() == len(written), "a trial was stored twice"
        return [load_sweep(sweep_id, store) for sweep_id in ids]


def compare(folder: Path, kills: int, seed: int) -> int:
    """Returns the number of rows, which are equal bit for bit."""
    wanted = specs(kills)
    shaken = run(folder / "shaken", wanted, kills, random.Random(seed))
    for sweep, spec in zip(shaken, wanted, strict=True):
        assert_equal_results(sweep, run_here(Store(folder / "calm"), spec))
    return sum(len(sweep.trials) for sweep in shaken)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = compare(Path(folder), arguments.kills, arguments.seed)
    print(f"After {arguments.kills} kills, all {rows} rows, their histories and the fits are equal, bit for bit.")


if __name__ == "__main__":
    main()
