"""Train cells in cohorts: choose how many fit, and keep each member's own epochs while they step together."""

import gc
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from hyt_core.data.corpus import Corpus
from hyt_core.models.hyt.cohort.engine import Cohort, Member
from hyt_core.models.hyt.cohort.operations import IN_TORCH, in_triton
from hyt_core.models.hyt.cohort.self_check import choose_operations
from hyt_core.models.kind import Preparation, Runtime, logits_per_token, training_tokens
from hyt_core.models.stepped import SteppedKind
from hyt_core.settings import Cell, Settings
from hyt_core.settings.trial import with_values
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.task import Task
from hyt_core.tasks.vocabulary import largest_vocabulary
from hyt_core.training.checkpoints import State
from hyt_core.training.devices import is_out_of_memory
from hyt_core.training.isolation import isolated
from hyt_core.training.loop import TrainingLoop
from hyt_core.training.monitor import Monitor
from hyt_core.training.predictor import Predictor
from hyt_core.training.result import Result, TaskFacts
from hyt_core.training.schedule import total_steps

_CPU_BYTES = 2**29
_MOST_NUMBERS = 2**32  # in all of a cohort's tensors, which keeps each within the kernels' 32-bit offsets


def cohort_of_one(model: Predictor, task: Task, settings: Settings, device: str) -> Member:
    return Member(Cohort([model], [task], [settings], device, in_triton() if device == "cuda" else IN_TORCH), 0)


def run_cohorts(hyt: SteppedKind, cells: Sequence[Cell], corpus: Corpus | None, runtime: Runtime) -> list[Result]:
    """Train cells that have one `cohort_key`. A cohort that runs out of memory starts again as two."""
    afresh: tuple[list[Result], int] = [], members_that_fit(cells[0], corpus, runtime.device, runtime.gpu_share)
    results, size = runtime.monitor.earlier() or afresh
    ran_out_of_memory = False
    while len(results) < len(cells):
        waiting = cells[len(results) :]
        runtime.monitor.turn_to(results, size)
        try:
            if size:
                with isolated(0, runtime.device, runtime.threads):
                    results += _run(hyt, waiting[:size], corpus, runtime)
            else:
                results.append(_alone(hyt, waiting[0], corpus, runtime))
        except Exception as error:
            if not (size and is_out_of_memory(error)):
                raise
            size = min(size, len(waiting)) // 2
            ran_out_of_memory = True
            runtime.monitor.setbacks += 1
            runtime.show(None)
        if ran_out_of_memory or runtime.device == "cuda":
            gc.collect()  # an error's traceback holds the cohort
            torch.cuda.empty_cache()
    return results


def members_that_fit(cell: Cell, corpus: Corpus | None, device: str, gpu_share: float) -> int:
    """Divide the memory budget by a member's weights, optimiser state, schedule and activations. At least 1."""
    model = cell.settings.model
    budget = float(_CPU_BYTES)
    if device == "cuda":
        free, total = torch.cuda.mem_get_info()
        budget = 0.6 * min(free, gpu_share * total)
    logits = logits_per_token(cell.settings, corpus)
    length = corpus.longest_row if corpus else cell.settings.task.n
    inner = model.depth * (4 * model.heads * model.head_dim + 2 * model.hidden)
    weights = model.dim * (inner + largest_vocabulary(cell.settings.data, corpus) * (2 if logits else 1))
    per_token = 2 * inner + 4 * logits + 20 * (model.dim + 20) * (model.depth + 1)
    steps = total_steps(cell.settings.train, training_tokens(cell, corpus) // length) * 2
    numbers = 5 * weights + 12 * steps + cell.settings.train.batch_size * length * per_token
    return max(int(min(budget / 4, _MOST_NUMBERS) / numbers), 1)


def _alone(hyt: SteppedKind, cell: Cell, corpus: Corpus | None, runtime: Runtime) -> Result:
    """Train a cell that is too large even as a cohort of one. The reference engine takes its logits in chunks."""
    settings = with_values(cell.settings, {"train.engine": "reference"})
    note = "A cohort of one ran out of memory, so its cells ran on the reference engine, more slowly."
    return replace(hyt.train(replace(cell, settings=settings), corpus, runtime), note=note)


def _run(hyt: SteppedKind, cells: Sequence[Cell], corpus: Corpus | None, runtime: Runtime) -> list[Result]:
    started = time.perf_counter()
    device = runtime.device
    settings = cells[0].settings
    shared = {key: build_task(settings, corpus, *key) for key in {(cell.tokens, cell.seed) for cell in cells}}
    tasks = [shared[cell.tokens, cell.seed] for cell in cells]
    models = list(map(hyt.build_model, cells, tasks))
    facts = {task: TaskFacts(task, settings) for task in shared.values()}
    runtime.show(Preparation("checking the GPU's kernels") if device == "cuda" else None)
    operations, note = choose_operations(cells[0], tasks[0], device, hyt.build_model)
    runtime.show(None)
    cohort = Cohort(models, tasks, [cell.settings for cell in cells], device, operations)
    loops = list(map(TrainingLoop, cells, tasks))
    _step_together(cohort, loops, runtime.monitor)

    seconds = (runtime.monitor.seconds_before + time.perf_counter() - started) / len(cells)
    common: dict[str, Any] = {
        "trial_seconds": seconds,
        "device": device,
        "engine": "cohort",
        "note": note or cohort.note,
    }
    return [
        replace(facts[task].added_to(loop.result(model)), **common)
        for loop, task, model in zip(loops, tasks, models, strict=True)
    ]


def _step_together(cohort: Cohort, loops: list[TrainingLoop], monitor: Monitor) -> None:
    """Seeds differ a little in their steps an epoch, so all stop wherever one member's epoch ends.

    A member that diverges steps on to the end of its epoch, since the others' shapes must not depend on timing.
    """

    def load(state: State) -> None:
        cohort.load_state_dict(state["engine"])
        for loop, own in zip(loops, state["loops"], strict=True):
            loop.load_state_dict(own)

    def state() -> State:
        return {"loops": [loop.state_dict() for loop in loops], "engine": cohort.state_dict()}

    monitor.restore("cohort", load)
    while True:
        upcoming = [loop.upcoming(monitor.steps_at_once) for loop in loops]
        active = [number for number, batches in enumerate(upcoming) if batches]
        if not active:
            return
        steps = min(len(upcoming[number]) for number in active)
        before = time.perf_counter()
        losses = cohort.train([batches[:steps] for batches in upcoming])
        seconds = time.perf_counter() - before
        monitor.took(steps, seconds)
        for number in active:
            loops[number].record(losses[number], Member(cohort, number), seconds / len(active), has_diverged=False)
        monitor.tick(max(loop.step for loop in loops), lambda: [loop.standing() for loop in loops], state)
