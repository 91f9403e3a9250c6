"""Wall times of whole commands, each with an empty store.

HYT_DATA_DIR=... python -m benchmarks.cold demo        # with no compiled kernels, and with them
HYT_DATA_DIR=... python -m benchmarks.cold labels      # against `labels_by_hand`; needs sentence-transformers
HYT_DATA_DIR=... python -m benchmarks.cold estimates SPEC...   # --dry-run against the real time; a SPEC may have flags
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.labels_by_hand import SEEDS, SIZES

HYT = [sys.executable, "-m", "hyt_service.cli"]
LABELS = {
    "data": {"source": "banking77/train.csv", "test_source": "banking77/test.csv"},
    "arms": {"ngrams": {"model": {"kind": "ngrams"}}, "frozen": {"model": {"kind": "frozen"}, "curvatures": [0]}},
    "train_sizes": SIZES,
    "seeds": SEEDS,
}


def timed(command: list[str], cache: str | None = None) -> tuple[float, bytes]:
    """Return the seconds and the output. `cache` takes the place of this machine's, for kernels too."""
    caches = {"HYT_CACHE": cache, "NUMBA_CACHE_DIR": f"{cache}/numba"} if cache else {}
    with tempfile.TemporaryDirectory() as store:
        started = time.perf_counter()
        output = subprocess.check_output(command, env=os.environ | caches | {"HYT_STORE": store})
        return time.perf_counter() - started, output


def demo() -> None:
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (timed([*HYT, "demo"], cache)[0] for _ in range(2))
    print(f"Without kernels {cold:.1f} s, and with them {warm:.1f} s: {cold / warm:.2f}×.")


def labels() -> None:
    by_hand, _ = timed([sys.executable, "-m", "benchmarks.labels_by_hand"])
    with tempfile.TemporaryDirectory() as cache:
        spec = Path(cache, "labels.json")
        spec.write_text(json.dumps(LABELS))
        ours, _ = timed([*HYT, "run", str(spec)], cache)
    print(f"By hand {by_hand:.1f} s, and ours {ours:.1f} s: {ours / by_hand:.2f}×.")


def estimates(*specs: str) -> None:
    print("| Spec | Estimate, s | Took, s | Ratio |\n|---|---|---|---|")
    for spec in specs:
        run = [*HYT, "run", *shlex.split(spec), "--json"]
        estimate = json.loads(timed([*run, "--dry-run"])[1])["estimated_seconds"]
        took, _ = timed(run)
        print(f"| {spec} | {estimate:.0f} | {took:.0f} | {estimate / took:.2f} |", flush=True)


if __name__ == "__main__":
    {"demo": demo, "labels": labels, "estimates": estimates}[sys.argv[1]](*sys.argv[2:])
