"""Peak memory and time of fitting a log of every step, by `hyt fit` and by `POST /fits`, each in a new process.

python -m benchmarks.long_logs
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

SHAPES = ((1, 1, 40_000), (1, 1, 500_000), (2, 3, 83_000))  # curves, seeds and steps

_POST = """
import sys
from pathlib import Path
from hyt_core.store import Store
from tests.support import client_without_ray
log = Path(sys.argv[1])
client = client_without_ray(Store(log.parent / "store"))
client.post("/fits?target=0.1&filename=log.csv" + sys.argv[2], content=log.read_bytes()).raise_for_status()
"""


def write_log(path: Path, curves: int, seeds: int, steps: int) -> None:
    model, seed, step = (axis.ravel() for axis in np.mgrid[:curves, :seeds, 1 : steps + 1])
    noise = np.exp(0.02 * np.random.default_rng(0).standard_normal(len(step)))
    columns = {"model": model, "seed": seed, "step": step, "loss": (5 + model) * step**-0.25 * noise}
    pd.DataFrame(columns | {"wall_time": 1.7e9 + step / 3, "grad_norm": noise**2}).to_csv(path, index=False)


def measure(*arguments: str) -> str:
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return f"{usage.ru_maxrss / 1024:.0f} MB, {time.perf_counter() - started:.0f} s"


def main() -> None:
    print("| Curves × seeds × steps | hyt fit | POST /fits |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        for curves, seeds, steps in SHAPES:
            write_log(log, curves, seeds, steps)
            compared = ["--compare-by", "model"] if curves > 1 else []
            by_command = measure("-m", "hyt_service.cli", "fit", str(log), "--target", "0.1", *compared)
            by_route = measure("-c", _POST, str(log), "&compare_by=model" if compared else "")
            print(f"| {curves} × {seeds} × {steps:,} | {by_command} | {by_route} |", flush=True)


if __name__ == "__main__":
    main()
