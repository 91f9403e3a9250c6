"""Records a release: a small store that it wrote, the answers that it gave, and its public surface.

    python -m tests.compatibility.record tests/compatibility/releases/COMMIT

Run it once, with that release installed. It uses the public interface alone, and what it writes is never edited.
"""

import json
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from hyt_core import load_sweep
from tests.compatibility.surface import surface
from tests.support import letter_tokenizer, wait_for

MODEL = """from torch import nn


class Bag(nn.Embedding):
    def forward(self, inputs, mask):
        return super().forward(inputs)


def build(settings, curvature, *, vocab_size, input_dim, max_length):
    return Bag(vocab_size, settings.dim)
"""
QUESTIONS = {"source": "questions.csv", "tokenizer": "tokenizer.json", "max_length": 32}
SMALL = {"model": {"dim": 4}, "train": {"epochs": 2}, "curvatures": [0, 1], "seeds": 1}
INPUTS = [["a b", "c a d"], ["e", "e e b"]]
PAIRS = [["0", "1"], ["5", "60"]]
ROUTES = ("", "/curves", "/fits", "/forecast", "/trials", "/history", "/metrics", "/curves?metric=test_rmse&epoch=1")
TUNE = {"tune": {"train.lr": [0.003, 0.03]}, "token_counts": [100, 200, 400], "seeds": 2}
KEEPING = {"train": {"epochs": 2, "keep_weights": True}}


def specs(upload):
    return {
        "answer": SMALL
        | {
            "data": QUESTIONS,
            "train": {"epochs": 2, "lr": 0.02, "keep_weights": True},
            "token_counts": [100, 200, 400, 800],
            "seeds": 2,
        },
        "own-model": {
            "data": QUESTIONS | {"source": upload, "columns": {"target": "score"}},
            "model": {"dim": 4, "factory": "bag:build"},
            "train": {"epochs": 4, "patience": 1, "keep_weights": True},
            "curvatures": [1],
            "token_counts": "all",
            "seeds": 1,
            "vary": {"model.kind": ["hyt", "custom"]},
        },
        "diverged": SMALL
        | {"data": QUESTIONS, "task": {"kind": "denoise"}, "token_counts": [400], "vary": {"train.lr": [0.01, 1e30]}},
        "teacher": SMALL | {"task": {"kind": "teacher", "n": 4}, "token_counts": [64, 128]},
        "kst": {"task": {"kind": "holder"}, "model": {"kind": "kst"}, "token_counts": [64, 256, 1024], "seeds": 2},
        "tuned": SMALL | TUNE | {"data": QUESTIONS | {"columns": {"text": "passage", "label": "answer"}}} | KEEPING,
        "piloted": SMALL
        | TUNE
        | {
            "data": {"source": "synthetic:tree", "resplit": True},
            "train": {"steps": 20, "batch_size": 64, "schedule": "linear", "keep_weights": True},
            "tune_seeds": 1,
        },
        "next-token": SMALL
        | KEEPING
        | {
            "data": QUESTIONS | {"vocabulary": 6},
            "task": {"kind": "next_token"},
            "model": {"dim": 4, "norm": "layer", "learn_curvature": True, "positions": "learned"},
            "token_counts": [200],
        },
        "masked": SMALL | {"data": QUESTIONS, "task": {"kind": "masked"}, "token_counts": [200]},
        "precise": {
            "task": {"kind": "holder"},
            "model": {"kind": "kst"},
            "token_counts": [64, 256],
            "precision": {"half_width": 0.001, "max_seeds": 7},
        },
        "idle-settings": {
            "task": {"kind": "holder", "curvature": 2},
            "model": {"dim": 4},
            "train": {"steps": 5, "lr": 0.01},
            "curvatures": [0],
            "token_counts": [64],
            "seeds": 1,
            "vary": {"model.kind": ["hyt", "kst"], "train.epochs": [1, 2]},
        },
    }


def write_inputs(folder):
    chance, lines = random.Random(0), ["question,passage,answer,score"]
    for _ in range(120):
        question, passage = (" ".join(chance.choices("abcdef", k=chance.randint(2, 7))) for _ in range(2))
        lines.append(f"{question},{passage},{passage[0]},{passage.count('a')}")
    folder.mkdir()
    (folder / "questions.csv").write_text("\n".join(lines) + "\n")
    (folder / "tokenizer.json").write_text(json.dumps(letter_tokenizer()))
    (folder / "bag.py").write_text(MODEL)


@contextmanager
def service(store):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "hyt_service.cli", "serve", "--store", store, "--port", str(port)]
    http = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)

    def answers():
        with suppress(httpx.TransportError):
            return http.get("/healthz").is_success

    with subprocess.Popen(command) as process:
        try:
            wait_for(answers)
            yield http
        finally:
            process.terminate()


def predicted(sweep, trial_id):
    inputs = PAIRS if sweep.spec["task"]["kind"] == "distance" else INPUTS
    return [row.tolist() for row in sweep.load_model(trial_id).predict(inputs)]


def run(http, spec, store):
    sweep_id = http.post("/sweeps", json=spec).raise_for_status().json()["id"]
    while (state := http.get(f"/sweeps/{sweep_id}").json()["state"]) != "succeeded":
        assert state != "failed"
        time.sleep(1)
    answers = {route: http.get(f"/sweeps/{sweep_id}{route}").raise_for_status().json() for route in ROUTES}
    del answers[""]["results"]  # a path of the recording machine
    sweep = load_sweep(sweep_id, store)
    kept = sweep.trials.trial_id if sweep.spec["train"]["keep_weights"] else []
    predictions = {name: predicted(sweep, name) for name in kept}
    return {"spec": spec, "id": sweep_id, "answers": answers, "predictions": predictions}


def record(destination, root):
    write_inputs(root / "data")
    os.chdir(root / "data")
    os.environ.update(HYT_DATA_DIR=str(root / "data"), HYT_FACTORIES="bag:build", PYTHONDONTWRITEBYTECODE="1")
    with service(root / "store") as http:
        uploaded = http.post("/datasets?tokenizer=tokenizer.json", content=Path("questions.csv").read_bytes())
        every = specs(uploaded.json()["source"])
        sweeps = {name: run(http, {"name": name} | spec, root / "store") for name, spec in every.items()}
        lines = surface(http.get("/openapi.json").json(), load_sweep(sweeps["answer"]["id"], root / "store"))
    (root / "sweeps.json").write_text(json.dumps(sweeps))
    destination.mkdir(parents=True)
    shutil.make_archive(str(destination / "store"), "xztar", root)
    (destination / "surface.txt").write_text("".join(f"{line}\n" for line in lines))
    ids = {one["id"]: [row["trial_id"] for row in one["answers"]["/trials"]["trials"]] for one in sweeps.values()}
    (destination / "ids.json").write_text(json.dumps(ids, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(sys.argv[1]).absolute(), Path(scratch))
