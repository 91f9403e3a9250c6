"""Train cells in cohorts: choose how many fit, and keep each member's own epochs while they step together."""

import gc
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from hyt_core.data.corpus import Corpus
from hyt_core.settings import Cell
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.splits import Rows
from hyt_core.training.engines.cohort.engine import Cohort, Member
from hyt_core.training.engines.interface import steps_until_diverged
from hyt_core.training.isolation import isolated
from hyt_core.training.loop import TrainingLoop
from hyt_core.training.result import Result
from hyt_core.training.trial import TaskFacts, build_model

_CPU_BYTES = 2**29


@dataclass
class _Runner:
    loop: TrainingLoop
    waiting: list[Rows]  # the rest of this epoch; empty once the trial has ended
    errors: list[float] = field(default_factory=list)
    seconds: float = 0.0


def run_cohorts(
    cells: Sequence[Cell], corpus: Corpus | None, *, device: str = "cpu", threads: int = 1, gpu_share: float = 1.0
) -> list[Result]:
    """Train cells that share their settings. A cohort that runs out of memory starts again as two."""
    size, results = members_that_fit(cells[0], corpus, device, gpu_share), list[Result]()
    while waiting := cells[len(results) :]:
        try:
            with isolated(0, device, threads):
                results += _run(waiting[:size], corpus, device)
        except (torch.OutOfMemoryError, MemoryError):
            if (size := min(size, len(waiting)) // 2) == 0:
                raise
        gc.collect()  # a cohort and its graphs refer to each other
        torch.cuda.empty_cache()
    return results


def members_that_fit(cell: Cell, corpus: Corpus | None, device: str, gpu_share: float) -> int:
    model, budget = cell.settings.model, float(_CPU_BYTES)
    if device == "cuda":
        free, total = torch.cuda.mem_get_info()
        budget = 0.6 * min(free, gpu_share * total)
    length = int(np.diff(corpus.offsets).max()) if corpus else cell.settings.task.n
    inner = model.depth * (4 * model.heads * max(model.head_dim, 8) + 2 * model.hidden)
    weights = model.dim * (inner + (corpus.vocab_size if corpus else 0))
    activations = cell.settings.train.batch_size * length * (2 * inner + 20 * model.dim * (model.depth + 1))
    return max(int(budget / (4 * (5 * weights + activations))), 1)


def _run(cells: Sequence[Cell], corpus: Corpus | None, device: str) -> list[Result]:
    started, settings = time.perf_counter(), cells[0].settings
    shared = {key: build_task(settings, corpus, *key) for key in {(cell.tokens, cell.seed) for cell in cells}}
    tasks = [shared[cell.tokens, cell.seed] for cell in cells]
    models = list(map(build_model, cells, tasks))
    facts = {task: TaskFacts(task, settings, models[0]) for task in shared.values()}
    cohort = Cohort(models, tasks, settings, device)
    del models  # the cohort has copied their weights
    runners = [_Runner(loop, loop.next_epoch()) for loop in map(TrainingLoop, cells, tasks)]

    # Seeds differ a little in their steps an epoch. All step together until the next member's epoch ends.
    while active := {number: runner for number, runner in enumerate(runners) if runner.waiting}:
        steps, before = min(len(runner.waiting) for runner in active.values()), time.perf_counter()
        errors = cohort.train([runner.waiting[:steps] for runner in runners])
        share = (time.perf_counter() - before) / len(active)
        for number, runner in active.items():
            runner.seconds, runner.waiting = runner.seconds + share, runner.waiting[steps:]
            runner.errors += errors[number].tolist()
            if not runner.waiting:
                runner.loop.record(steps_until_diverged(runner.errors), Member(cohort, number))
                runner.waiting, runner.errors = runner.loop.next_epoch(), []

    seconds = (time.perf_counter() - started) / len(cells)
    common: dict[str, Any] = {"trial_seconds": seconds, "device": device, "engine": "cohort", "note": cohort.note}
    return [
        replace(facts[task].added_to(runner.loop.result()), train_seconds=runner.seconds, **common)
        for runner, task in zip(runners, tasks, strict=True)
    ]
