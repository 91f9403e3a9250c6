"""Before a worker trusts the kernels with a model, it compares them with plain torch on its own card."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from hyt_core.data.loading import zipf_corpus
from hyt_core.models.hyt.cohort.engine import Cohort
from hyt_core.models.hyt.cohort.operations import IN_TORCH, Operations, in_triton
from hyt_core.settings import Cell, ModelSettings, Settings, TaskSettings, TrainSettings
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.task import Task
from hyt_core.training.devices import cuda_context_is_dead, describe, is_out_of_memory
from hyt_core.training.predictor import Predictor

BuildModel = Callable[[Cell, Task], Predictor]

_TOLERANCE = 5e-3  # relative, in norm
_ROWS = 4

_checked: dict[object, tuple[Operations, str | None]] = {}


def choose_operations(cell: Cell, task: Task, device: str, build_model: BuildModel) -> tuple[Operations, str | None]:
    """Return the kernels if they agree with plain torch for this kind of model and task, and else torch and why."""
    if device != "cuda":
        return IN_TORCH, None
    model = replace(cell.settings.model, init_scale=ModelSettings().init_scale)
    key = model, cell.settings.task.kind
    if key not in _checked:
        problem = check_kernels(replace(cell, settings=replace(cell.settings, model=model)), task, device, build_model)
        note = f"The GPU kernels failed their self-check ({problem}), so the cohort ran in plain torch, more slowly."
        _checked[key] = (IN_TORCH, note) if problem else (in_triton(), None)
    return _checked[key]


def check_default_kernels(build_model: BuildModel) -> str | None:
    """Check the kernels on the default model."""
    cell = Cell(settings=Settings(task=TaskSettings(kind="denoise", noise=0.1)), curvature=1, tokens=1000, seed=0)
    return check_kernels(cell, build_task(cell.settings, zipf_corpus(rows=200), 1000, 0), "cuda", build_model)


def check_kernels(cell: Cell, task: Task, device: str, build_model: BuildModel) -> str | None:
    """Train two small members for a few steps in both ways. Returns what went wrong, if anything."""
    expected = _probe(cell, task, device, build_model, IN_TORCH)
    try:
        found = _probe(cell, task, device, build_model, in_triton())
    except Exception as error:
        if is_out_of_memory(error) or cuda_context_is_dead():
            raise
        return describe(error)
    for name, exact in expected.items():
        if not (found[name] - exact).norm() <= _TOLERANCE * exact.norm() + 1e-7:
            return f"{name} differs from plain torch's by {(found[name] - exact).norm() / exact.norm():.1g}"
    return None


def _probe(cell: Cell, task: Task, device: str, build_model: BuildModel, operations: Operations) -> dict[str, Tensor]:
    """Each batch comes twice, so that graphs are replayed and rows catch up on idle steps."""
    settings = replace(cell.settings, train=TrainSettings(steps=4, lr=1e-4, weight_decay=0.01, batch_size=_ROWS))
    small = replace(task, train=np.resize(task.train, 2 * _ROWS), validation=task.test[:0], test=task.test[:_ROWS])
    models = [build_model(replace(cell, curvature=c, seed=seed), task) for seed, c in enumerate((0.0, 1.0))]
    cohort = Cohort(models, [small] * 2, [settings] * 2, device, operations)
    found = {"the loss": torch.from_numpy(cohort.train([np.split(small.train, 2) * 2] * 2))}
    found["the test loss"] = torch.tensor([next(iter(cohort.evaluate(m, small.test, False).values())) for m in (0, 1)])
    for member in (0, 1):
        cohort.model(member)  # brings every row up to date
    return found | {f"the gradient of {name}": table.means.cpu() for name, table in cohort.tables.items()}
