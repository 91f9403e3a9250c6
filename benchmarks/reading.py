"""Time and peak memory to read and tokenise a source of a tenth of SQuAD's full size, and of all of it.

    HYT_DATA_DIR=... python -m benchmarks.reading

The sources are made from SQuAD's dev file, in its own nested JSON, with each copy's passages made distinct.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hyt_core.data.sources import find_files
from hyt_core.readers.files import read_bytes


def inspect(path: Path) -> tuple[dict[str, int], float, float]:
    """The report, seconds, and peak megabytes of `hyt data inspect`."""
    command, started = [sys.executable, "-m", "hyt_service.cli", "data", "inspect", path, "--json"], time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"HYT_CACHE": str(path.parent)})
    report, usage = json.load(process.stdout), os.wait4(process.pid, 0)[2]
    return report, time.perf_counter() - started, usage.ru_maxrss / 1024


def main() -> None:
    articles = json.loads(read_bytes(find_files("squad", "source")[0]))["data"]
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
    print("| Rows | Tokens | First read, s | µs a token | Peak memory, MB | Cached, s |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 10):
            data = [{"paragraphs": [p | {"context": f"{p['context']} {i}"} for p in paragraphs]} for i in range(copies)]
            (path := Path(folder, f"{copies}.json")).write_text(json.dumps({"data": data}))
            (report, seconds, memory), again = inspect(path), inspect(path)[1]
            size, each = f"{report['rows']:,} | {report['tokens'] / 1e6:.1f}M", seconds / report["tokens"] * 1e6
            print(f"| {size} | {seconds:.1f} | {each:.2f} | {memory:.0f} | {again:.1f} |")


if __name__ == "__main__":
    main()
