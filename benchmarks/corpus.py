"""Peak memory of each process while a large corpus is submitted to a service and trained on.

    python -m benchmarks.corpus --tokens 500_000_000

The corpus is one file of random letters, read as bytes. It needs 25 bytes of free disk for each token. Memory is what
Linux counts as anonymous or shared, so it includes Ray's object store, and leaves out pages that are mapped from files.
"""

import argparse
import re
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from tests.programs import Service

_ROLES = {"ray::Worker": "A worker", "scheduling.scheduler": "The scheduler", "hyt serve": "The service"}


def write_corpus(path: Path, tokens: int, line: int) -> None:
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for written in range(0, tokens // line, 10_000):
            letters = random.integers(97, 123, (min(10_000, tokens // line - written), line + 1), np.uint8)
            letters[:, -1] = ord("\n")
            file.write(letters.data)


def watch(service: Service, peaks: Counter[str], done: threading.Event) -> None:
    while not done.wait(0.05):
        for process in [psutil.Process(service.process.pid), *service.descendants()]:
            with suppress(psutil.Error, OSError):
                command = " ".join(process.cmdline())
                role = next((role for words, role in _ROLES.items() if words in command), "Any other")
                status = Path(f"/proc/{process.pid}/status").read_text()
                kilobytes = sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status)))
                peaks[role] = max(peaks[role], kilobytes // 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=500_000_000)
    parser.add_argument("--line", type=int, default=1000, help="tokens in a passage")
    parser.add_argument("--window", type=int, default=128)
    arguments = parser.parse_args()
    data = {"source": "corpus.txt", "tokenizer": "bytes", "max_length": arguments.window, "vocabulary": 20}
    spec = {
        "data": data | {"test_fraction": 1e-4},
        "model": {"kind": "transformer"},
        "train": {"steps": 100},
        "token_counts": [10**6, arguments.tokens * 9 // 10],
        "seeds": 1,
    }
    peaks: Counter[str] = Counter()
    done = threading.Event()
    with tempfile.TemporaryDirectory() as folder:
        write_corpus(Path(folder, "corpus.txt"), arguments.tokens, arguments.line)
        with Service(f"{folder}/store", env={"HYT_DATA_DIR": folder, "HYT_CACHE": f"{folder}/cache"}) as service:
            service.http.timeout = None
            threading.Thread(target=watch, args=(service, peaks, done), daemon=True).start()
            started = time.perf_counter()
            sweep_id = service.submit(spec)
            submitted = time.perf_counter()
            status = service.finish(sweep_id, 3600)
            done.set()
            assert status["state"] == "succeeded", status
            trials = pd.read_parquet(status["results"])
    print(f"Submitted in {submitted - started:.0f} s.")
    print(
        trials[["tokens_used", "test_loss", "baseline_loss", "train_seconds", "trial_seconds"]].to_string(index=False)
    )
    print("| Process | Peak memory, MB |\n|---|---|")
    for role, megabytes in peaks.most_common():
        print(f"| {role} | {megabytes} |")


if __name__ == "__main__":
    main()
