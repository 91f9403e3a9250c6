"""Steps a second of the cohort engine against the baseline, on one device and on synthetic data of TweetQA's shape.

    python -m benchmarks.gpu [--members 1 8 30 60] [--device cuda]

It runs from a bare checkout, with neither Ray nor any data. The baseline needs geoopt; without it, the reference engine
stands in, and the output says so.
"""

import argparse
import importlib.util
import time
from collections.abc import Callable
from dataclasses import replace

import torch

from hyt_core.data.loading import zipf_corpus
from hyt_core.settings import Cell, Settings
from hyt_core.tasks.prepare import build_task, resolve_task
from hyt_core.training.engines.cohort.engine import Cohort
from hyt_core.training.loop import TrainingLoop
from hyt_core.training.trial import build_engine, build_model

CURVATURES = (1e-4, 1.0, 10.0)


def seconds(train: Callable[[], object]) -> float:
    """Of a second call, after the first has compiled and captured. Training waits for the device before it returns."""
    train()
    started = time.perf_counter()
    train()
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, nargs="+", default=[1, 8, 30, 60])
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    arguments = parser.parse_args()
    device, steps = arguments.device, arguments.steps
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device; --device cpu checks the script alone")

    # TweetQA uses about half of BERT's ids. The baseline carries the whole table all the same.
    corpus = replace(zipf_corpus(rows=11_778, vocab_size=15_000, shortest=25, longest=80), vocab_size=30_522)
    cell = Cell(settings=resolve_task(Settings(), corpus), curvature=1.0, tokens=400_000, seed=0)
    tasks = [build_task(cell.settings, corpus, cell.tokens, seed) for seed in range(max(arguments.members) // 3 + 1)]
    batches = {task: TrainingLoop(cell, task).next_epoch()[:steps] for task in tasks}
    steps = len(batches[tasks[0]])

    if importlib.util.find_spec("geoopt"):
        from benchmarks.baseline import baseline_engine

        name, baseline = "baseline", baseline_engine(cell, tasks[0], device)
    else:
        name = "reference engine (geoopt is absent)"
        baseline = build_engine("reference", build_model(cell, tasks[0]), tasks[0], cell.settings, device)
    pace = steps / seconds(lambda: baseline.train(batches[tasks[0]]))
    card = torch.cuda.get_device_name() if device == "cuda" else "CPU"
    print(f"{card}, torch {torch.__version__}. The {name}: {pace:,.0f} steps a second.")
    print("| Members | Steps a second | Ratio | Note |\n|---|---|---|---|")
    for members in arguments.members:
        own = [tasks[i // 3] for i in range(members)]
        models = [build_model(replace(cell, curvature=CURVATURES[i % 3], seed=i // 3), own[i]) for i in range(members)]
        cohort = Cohort(models, own, cell.settings, device)
        ours = members * steps / seconds(lambda cohort=cohort, own=own: cohort.train([batches[task] for task in own]))
        print(f"| {members} | {ours:,.0f} | {ours / pace:.1f}× | {cohort.note or ''} |", flush=True)


if __name__ == "__main__":
    main()
