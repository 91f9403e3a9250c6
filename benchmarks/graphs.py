"""Pairs a second of a table of nodes on one thread, against geoopt's ball with sparse Riemannian Adam.

    HYT_DATA_DIR=... python -m benchmarks.graphs

Both train on the same batches. geoopt is given its batches ready made, with their negatives, while ours makes them as
it goes. Then: how long the closure of WordNet's mammals takes to be reconstructed with a MAP of 0.95.
"""

import time
from typing import Any

import geoopt
import torch
from torch import nn

from benchmarks.hardware import hardware
from hyt_core.settings import Cell
from hyt_core.tasks.task import Task
from hyt_core.training.isolation import isolated
from hyt_core.training.loop import TrainingLoop
from tests.building import build_engine, build_model
from tests.filling import first_task, train_one

MAMMALS = {"data": {"source": "wordnet/mammal_closure.tsv"}, "curvatures": [1]}
TURNS, STEPS = 5, 200
WANTED_MAP = 0.95


def table(task: str, dim: int) -> dict[str, Any]:
    reconstruct = {"reconstruct": True} if task == "links" else {}
    sizes = {"token_counts": "all" if task == "links" else ["40k"]}
    return MAMMALS | sizes | {"task": {"kind": task, **reconstruct}, "model": {"kind": "embedding", "dim": dim}}


def in_geoopt(cell: Cell, task: Task, batches: list[Any]) -> float:
    ball = geoopt.PoincareBall()
    start = 1e-3 * torch.randn(task.vocab_size, cell.settings.model.dim)
    points = geoopt.ManifoldParameter(start, manifold=ball)
    optimiser = geoopt.optim.SparseRiemannianAdam([points], lr=0.01)
    ready = [task.batch(rows, step) for step, rows in enumerate(batches, 1)]
    tensors = [(torch.from_numpy(batch.inputs).long(), torch.from_numpy(batch.targets)) for batch in ready]
    started = time.perf_counter()
    for nodes, targets in tensors:
        optimiser.zero_grad()
        x = nn.functional.embedding(nodes, points, sparse=True)  # [pairs, 2 + negatives, d]
        distances = ball.dist(x[:, :1], x[:, 1:])
        if task.negatives:
            nn.functional.cross_entropy(-distances, targets[:, 0]).backward()
        else:
            nn.functional.mse_loss(distances, targets).backward()
        optimiser.step()
    return time.perf_counter() - started


def compiled(cell: Cell, task: Task, batches: list[Any]) -> float:
    engine = build_engine("compiled", build_model(cell, task), task, cell.settings)
    started = time.perf_counter()
    engine.train(batches)
    engine.model()  # which brings every row up to date
    return time.perf_counter() - started


def speeds(name: str, dim: int) -> str:
    task, cell, _ = first_task(table(name, dim))
    loop, batches = TrainingLoop(cell, task), []
    while len(batches) < STEPS:
        batches += loop.next_epoch()
    turns = [(in_geoopt(cell, task, batches), compiled(cell, task, batches)) for _ in range(TURNS)]
    theirs, ours = (sum(map(len, batches)) / min(seconds) for seconds in zip(*turns, strict=True))
    return f"| `{name}`, width {dim} | {theirs:,.0f} | {ours:,.0f} | {ours / theirs:.1f}× |"


def reconstruction() -> str:
    """The learning rate falls to 0 over a run, so each length is a run of its own."""
    for steps in range(250, 2501, 250):
        result = train_one(table("links", 5) | {"train": {"steps": steps, "lr": 0.3}})
        if result.scores["test_map"] >= WANTED_MAP:
            break
    return f"MAP {result.scores['test_map']:.3f} after {steps} steps: {result.trial_seconds:.2f} s, with its scoring."


def main() -> None:
    print(hardware())
    print("| Task | geoopt | Compiled | Ratio |\n|---|---|---|---|")
    with isolated(0, "cpu", 1):
        for name in ("distance", "links"):
            for dim in (5, 32):
                print(speeds(name, dim), flush=True)
    print(reconstruction())


if __name__ == "__main__":
    main()
