"""Sweep a program that has its own command line. Run it with `python examples/own_training/any_script.py`."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from hyt_core import run_sweep

# Its text is a value that `train` uses, so an edit gives new trials, and a worker needs no copy of the file.
PROGRAM = Path(__file__).with_name("ridge.py").read_text()


def train(train_size: int, seed: int, penalty: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "ridge.py").write_text(PROGRAM)
        flags = [f"--examples={train_size}", f"--seed={seed}", f"--penalty={penalty}", "--output=scores.json"]
        subprocess.run([sys.executable, "ridge.py", *flags], cwd=folder, check=True)  # if it fails, its output is kept
        scores: dict[str, float] = json.loads(Path(folder, "scores.json").read_text())
    return scores


if __name__ == "__main__":
    sweep = run_sweep(
        {
            "name": "any-script",
            "model": {"kind": "function", "function": train, "options": {"penalty": 1}},
            "train_sizes": [200, 400, 800, 1600, 3200],
            "seeds": 8,
        }
    )
    print(sweep.fits.summary[0])
