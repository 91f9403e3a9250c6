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
from hyt_core.settings.trial import with_values
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.vocabulary import largest_vocabulary
from hyt_core.training.devices import is_out_of_memory
from hyt_core.training.engines.cohort.engine import Cohort, Member
from hyt_core.training.engines.cohort.self_check import choose_operations
from hyt_core.training.engines.interface import steps_until_diverged
from hyt_core.training.isolation import isolated
from hyt_core.training.loop import TrainingLoop
from hyt_core.training.result import Result
from hyt_core.training.schedule import total_steps
from hyt_core.training.trial import TaskFacts, build_model, run_trial

_CPU_BYTES = 2**29
_MOST_NUMBERS = 2**32  # in all of a cohort's tensors, which keeps each within the kernels' 32-bit offsets


@dataclass
class _Runner:
    loop: TrainingLoop
    waiting: list[Rows]  # the rest of this epoch; empty once the trial has ended
    errors: list[float] = field(default_factory=list)
    seconds: float = 0.0


def run_cohorts(
    cells: Sequence[Cell], corpus: Corpus | None, *, device: str = "cpu", threads: int = 1, gpu_share: float = 1.0
) -> list[Result]:
    """Train cells that have one `cohort_key`. A cohort that runs out of memory starts again as two."""
    size, results = members_that_fit(cells[0], corpus, device, gpu_share), list[Result]()
    while waiting := cells[len(results) :]:
        try:
            with isolated(0, device, threads):
                results += _run(waiting[:size], corpus, device) if size else [_alone(waiting[0], corpus, device)]
        except Exception as error:
            if not (size and is_out_of_memory(error)):
                raise
            size = min(size, len(waiting)) // 2
        gc.collect()  # an error's traceback holds the cohort
        torch.cuda.empty_cache()
    return results


def members_that_fit(cell: Cell, corpus: Corpus | None, device: str, gpu_share: float) -> int:
    """Divide the memory budget by a member's weights, optimiser state, schedule and activations. At least 1."""
    model, budget = cell.settings.model, float(_CPU_BYTES)
    if device == "cuda":
        free, total = torch.cuda.mem_get_info()
        budget = 0.6 * min(free, gpu_share * total)
    logits = task_kind(cell.settings.task.kind).logits_per_token(cell.settings, corpus)
    length = int(np.diff(corpus.offsets).max()) if corpus else cell.settings.task.n
    inner = model.depth * (4 * model.heads * model.head_dim + 2 * model.hidden)
    weights = model.dim * (inner + largest_vocabulary(cell.settings.data, corpus) * (2 if logits else 1))
    per_token = 2 * inner + 4 * logits + 20 * (model.dim + 20) * (model.depth + 1)
    steps = total_steps(cell.settings.train, cell.tokens // length) * 2
    numbers = 5 * weights + 12 * steps + cell.settings.train.batch_size * length * per_token
    return max(int(min(budget / 4, _MOST_NUMBERS) / numbers), 1)


def _alone(cell: Cell, corpus: Corpus | None, device: str) -> Result:
    """Train a cell that is too large even as a cohort of one. The reference engine takes its logits in chunks."""
    settings = with_values(cell.settings, {"train.engine": "reference"})
    note = "A cohort of one ran out of memory, so its cells ran on the reference engine, more slowly."
    return replace(run_trial(replace(cell, settings=settings), corpus, device=device), note=note)


def _run(cells: Sequence[Cell], corpus: Corpus | None, device: str) -> list[Result]:
    started, settings = time.perf_counter(), cells[0].settings
    shared = {key: build_task(settings, corpus, *key) for key in {(cell.tokens, cell.seed) for cell in cells}}
    tasks = [shared[cell.tokens, cell.seed] for cell in cells]
    models = list(map(build_model, cells, tasks))
    facts = {task: TaskFacts(task, settings) for task in shared.values()}
    operations, note = choose_operations(cells[0], tasks[0], device, build_model)
    cohort = Cohort(models, tasks, [cell.settings for cell in cells], device, operations)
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
    common: dict[str, Any] = {
        "trial_seconds": seconds,
        "device": device,
        "engine": "cohort",
        "note": note or cohort.note,
    }
    return [
        replace(facts[task].added_to(runner.loop.result(), model), train_seconds=runner.seconds, **common)
        for runner, task, model in zip(runners, tasks, models, strict=True)
    ]
