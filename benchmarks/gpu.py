"""The cohort engine against the baseline on one card, on synthetic data of TweetQA's shape.

    python -m benchmarks.gpu [--members 1 8 30 60] [--device cuda]

It runs from a bare checkout, with neither Ray nor any data. The baseline needs geoopt; without it, the reference engine
stands in, and the output says so. It ends by training whole cohorts of the paper's Figure 2, to time that figure.
"""

import argparse
import importlib.util
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from hyt_core.data.corpus import Corpus
from hyt_core.data.loading import zipf_corpus
from hyt_core.models.hyt.cohort.engine import Cohort
from hyt_core.models.hyt.cohort.operations import Operations
from hyt_core.models.hyt.cohort.self_check import choose_operations
from hyt_core.settings import Cell, Settings
from hyt_core.tasks.prepare import build_task, resolve_task
from hyt_core.tasks.splits import Rows
from hyt_core.training.loop import TrainingLoop
from tests.building import build_engine, build_model, run_cohorts

CURVATURES = (1e-4, 1.0, 10.0)
FIGURE_2_TOKENS = np.arange(20_000, 400_001, 20_000)


def paper_cell() -> tuple[Cell, Corpus]:
    """TweetQA uses about half of BERT's ids. The baseline carries the whole table all the same."""
    corpus = replace(zipf_corpus(rows=11_778, vocab_size=15_000, shortest=26, longest=80), vocab_size=30_522)
    return Cell(settings=resolve_task(Settings(), corpus), curvature=1.0, tokens=400_000, seed=0), corpus


def members_of(cell: Cell, members: int) -> list[Cell]:
    return [replace(cell, curvature=CURVATURES[i % 3], seed=i // 3) for i in range(members)]


def cohort_of(
    cell: Cell, corpus: Corpus, members: int, device: str, operations: Operations
) -> tuple[Cohort, list[list[Rows]]]:
    """Return a cohort, and each member's first epoch."""
    cells = members_of(cell, members)
    by_seed = {seed: build_task(cell.settings, corpus, cell.tokens, seed) for seed in {one.seed for one in cells}}
    tasks = [by_seed[one.seed] for one in cells]
    cohort = Cohort(list(map(build_model, cells, tasks)), tasks, [cell.settings] * members, device, operations)
    return cohort, [loop.next_epoch() for loop in map(TrainingLoop, cells, tasks)]


def seconds(train: Callable[[], object]) -> float:
    """Time a second call, after the first has compiled and captured. Training waits for the device."""
    train()
    started = time.perf_counter()
    train()
    return time.perf_counter() - started


def baseline_pace(cell: Cell, corpus: Corpus, device: str, steps: int) -> tuple[str, float]:
    task = build_task(cell.settings, corpus, cell.tokens, 0)
    if importlib.util.find_spec("geoopt"):
        from benchmarks.baseline import baseline_engine

        name, engine = "baseline", baseline_engine(cell, task, device)
    else:
        name = "reference engine (geoopt is absent)"
        engine = build_engine("reference", build_model(cell, task), task, cell.settings, device)
    batches = TrainingLoop(cell, task).next_epoch()[:steps]
    return name, len(batches) / seconds(lambda: engine.train(batches))


def time_figure_2(cell: Cell, corpus: Corpus, device: str) -> None:
    """Train three of the figure's 20 cohorts whole, with building and evaluation, and interpolate the others."""
    measured = {}
    for tokens in FIGURE_2_TOKENS[[0, 9, -1]].tolist():
        started = time.perf_counter()
        run_cohorts(members_of(replace(cell, tokens=tokens), 30), corpus, device=device)
        measured[tokens] = time.perf_counter() - started
    whole = np.interp(FIGURE_2_TOKENS, list(measured), list(measured.values())).sum()
    each = ", ".join(f"{taken:.1f} s at t = {tokens // 1000}k" for tokens, taken in measured.items())
    print(f"30 whole trials take {each}. By interpolation, Figure 2's 600 take {whole:.0f} s, without Ray's start-up.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, nargs="+", default=[1, 8, 30, 60])
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    arguments = parser.parse_args()
    device, steps, (cell, corpus) = arguments.device, arguments.steps, paper_cell()
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device; --device cpu --steps 2 checks the script alone")

    name, pace = baseline_pace(cell, corpus, device, steps)
    card = torch.cuda.get_device_name() if device == "cuda" else "CPU"
    print(f"{card}, torch {torch.__version__}. The {name}: {pace:,.0f} steps a second.")
    operations, note = choose_operations(cell, build_task(cell.settings, corpus, 1000, 0), device, build_model)
    print("| Members | Steps a second | Ratio | Note |\n|---|---|---|---|")
    for members in arguments.members:
        cohort, epochs = cohort_of(cell, corpus, members, device, operations)
        batches = [own[:steps] for own in epochs]
        ours = sum(map(len, batches)) / seconds(lambda cohort=cohort, batches=batches: cohort.train(batches))
        print(f"| {members} | {ours:,.0f} | {ours / pace:.1f}× | {note or cohort.note or ''} |", flush=True)
    if device == "cuda":
        time_figure_2(cell, corpus, device)


if __name__ == "__main__":
    main()
