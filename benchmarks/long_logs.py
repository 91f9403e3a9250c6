"""Peak memory and time of fitting a log of every step, by `hyt fit` and by `POST /fits`, each in a new process.

python -m benchmarks.long_logs
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from hyt_core.sweep.cluster.node import free_port
from tests.programs import Service

SHAPES = ((1, 1, 40_000), (1, 1, 500_000), (2, 3, 83_000))  # curves, seeds and steps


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


def measure_the_service(log: Path, compared: dict[str, str]) -> str:
    with Service(log.parent / "store", "--ray-address", f"http://127.0.0.1:{free_port()}") as service:
        started = time.perf_counter()
        answer = service.http.post("/fits", params={"target": 0.1} | compared, content=log.read_bytes(), timeout=600)
        answer.raise_for_status()
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())[1]
        return f"{int(peak) / 1024:.0f} MB, {time.perf_counter() - started:.0f} s"


def main() -> None:
    print("| Curves × seeds × steps | hyt fit | POST /fits |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        for curves, seeds, steps in SHAPES:
            write_log(log, curves, seeds, steps)
            compared = ["--compare-by", "model"] if curves > 1 else []
            by_command = measure("-m", "hyt_service.cli", "fit", str(log), "--target", "0.1", *compared)
            by_route = measure_the_service(log, {"compare_by": "model"} if compared else {})
            print(f"| {curves} × {seeds} × {steps:,} | {by_command} | {by_route} |", flush=True)


if __name__ == "__main__":
    main()
