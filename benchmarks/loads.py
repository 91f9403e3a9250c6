"""Whether a large request stalls the service, and how much memory it takes.

    python -m benchmarks.loads [WORD]

Each load, or each whose name has the word, gets a new service. Meanwhile another client keeps asking for /healthz and
cancelling a small sweep. The stored results are made up, since only their size matters. All requests go to loopback.
"""

import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from hyt_core.settings import Cell
from hyt_core.store import Store
from hyt_core.sweep.cluster.node import free_port
from hyt_core.training.result import Epoch, Result
from tests.filling import SPEC, by_a_known_law, fill
from tests.programs import Hyt, Service, client_settings

EPOCHS = 200
LARGEST = {
    "task": {"kind": "holder"},
    "train": {"epochs": EPOCHS},
    "curvatures": [0, 1, 2, 3],
    "token_counts": {"start": 1000, "stop": 50_000, "step": 1000},
    "seeds": 100,
}

Request = Callable[[httpx.Client], object]


def with_a_long_history(cell: Cell, _: object) -> Result:
    result = by_a_known_law(cell)
    scores = result.history[-1].scores
    history = [Epoch(n, n, {name: score * EPOCHS / n for name, score in scores.items()}) for n in range(1, EPOCHS + 1)]
    return replace(result, history=history)


def get(path: str) -> Request:
    def download(http: httpx.Client) -> int:
        with http.stream("GET", path) as answer:
            return sum(map(len, answer.raise_for_status().iter_bytes()))

    return download


def post(path: str, **body: object) -> Request:
    return lambda http: http.post(path, **body).raise_for_status()


def long_table(rows: int) -> bytes:
    grid = pd.MultiIndex.from_product([range(4), 1000 * np.arange(1, 101), range(rows // 400)])
    table = grid.to_frame(name=["curvature", "tokens", "seed"])
    noise = np.random.default_rng(0).normal(1, 0.01, rows)
    return table.assign(rmse=5 * table.tokens**-0.25 * noise).to_csv(index=False).encode()


def wide_table(seeds: int, sizes: int) -> bytes:
    tokens = 1000 * np.arange(1, sizes + 1)
    values = 5 * tokens**-0.25 * np.random.default_rng(0).normal(1, 0.01, (seeds, sizes))
    return pd.DataFrame(values, columns=tokens).rename_axis("seed").to_csv(float_format="%.3f").encode()


def text(megabytes: int) -> bytes:
    line = b"%08d " + b"the quick brown fox jumps over the lazy dog " * 22 + b"\n"
    return b"".join(line % number for number in range(megabytes * 10**6 // len(line)))


def loads(large: str, small: str) -> dict[str, Callable[[], list[Request]]]:
    return {
        "Submitting 20,000 cells of 200 epochs again": lambda: [post("/sweeps", json=LARGEST)],
        "Resuming them": lambda: [post(f"{large}/resume")],
        "Their curves, fits and report": lambda: [get(f"{large}/{route}") for route in ("curves", "fits", "report")],
        "48 plots at once": lambda: [get(f"{small}/plot.png")] * 48,
        "One row of their history": lambda: [get(f"{large}/history?limit=1&offset=3000000")],
        "8 pages of 20,000 trials": lambda: [get(f"{large}/trials?limit=20000")] * 8,
        "Their history as CSV and Parquet": lambda: [get(f"{large}/history?format={f}") for f in ("csv", "parquet")],
        "A fit of 400,000 rows": lambda: [post("/fits", content=long_table(400_000))],
        "A fit of a wide table of 0.5 MB": lambda: [post("/fits", content=wide_table(800, 100))],
        "An upload of 250 MB": lambda: [post("/datasets?filename=a.txt&tokenizer=bytes", content=text(250))],
    }


def measure(service: Service, name: str, requests: list[Request]) -> None:
    waits: dict[str, float] = {"/healthz": 0, "cancel": 0}
    victim = service.submit(SPEC | {"name": "victim", "curvatures": [9]})
    started = time.monotonic()
    with httpx.Client(base_url=service.url, timeout=900, trust_env=False) as http, ThreadPoolExecutor(48) as pool:
        answers = [pool.submit(request, http) for request in requests]
        while True:
            for probe, request in (("/healthz", get("/healthz")), ("cancel", post(f"/sweeps/{victim}/cancel"))):
                asked = time.monotonic()
                request(service.http)
                waits[probe] = max(waits[probe], time.monotonic() - asked)
            if all(answer.done() for answer in answers):
                break
            service.http.post(f"/sweeps/{victim}/resume")
            time.sleep(0.3)
    seconds, _ = time.monotonic() - started, [answer.result() for answer in answers]
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())[0]) * 1024 / 1e6
    slowest = ", ".join(f"{probe} {wait:.2f} s" for probe, wait in waits.items())
    print(f"{name}: {seconds:.1f} s, {peak:.0f} MB at the peak; slowest {slowest}", flush=True)


def main(word: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder, Hyt("ray", "--jobs-port", free_port(), "--num-cpus", 1) as head:
        store, address = Store(folder), client_settings(head)["RAY_API_SERVER_ADDRESS"]
        paths = (f"/sweeps/{fill(store, spec, with_a_long_history).id}" for spec in (LARGEST, SPEC))
        cold = {"HYT_CACHE": f"{folder}/cache"} | client_settings(head)
        for name, requests in loads(*paths).items():
            if word in name:
                with Service(folder, "--ray-address", address, env=cold) as service:
                    measure(service, name, requests())


if __name__ == "__main__":
    main(*sys.argv[1:])
