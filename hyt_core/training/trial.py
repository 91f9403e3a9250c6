"""`run_trial`: trains one cell, leaving the process as it found it."""

import time
from dataclasses import replace
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np
from filelock import FileLock

from hyt_core.data.corpus import Corpus
from hyt_core.models.kst.regressor import CellRegressor
from hyt_core.models.predictor import Shape, build_predictor
from hyt_core.settings import Cell, ModelSettings, Settings, TaskSettings
from hyt_core.settings.paths import cache_dir
from hyt_core.tasks.registry import build_task
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.task import Task
from hyt_core.training.engines.cohort.engine import Cohort, Member
from hyt_core.training.engines.interface import Engine, choose_engine
from hyt_core.training.engines.reference import ReferenceEngine
from hyt_core.training.isolation import isolated
from hyt_core.training.loop import TrainingLoop
from hyt_core.training.result import Epoch, Result


def run_trial(
    cell: Cell, corpus: Corpus | None, *, device: str = "cpu", threads: int = 1, factory_source: str | None = None
) -> Result:
    """A non-finite loss is a result with status `diverged`; any other trouble raises."""
    name = choose_engine(cell.settings, device)
    if name == "cells":
        return _fill_cells(cell)
    if name == "compiled":
        compile_kernels()
    started = time.perf_counter()
    with isolated(cell.seed, device, 1 if name == "compiled" else threads):
        task = build_task(cell.settings, corpus, cell.tokens, cell.seed)
        engine, loop, train_seconds = (
            build_engine(name, cell, task, device, factory_source),
            TrainingLoop(cell, task),
            0.0,
        )
        while True:
            before = time.perf_counter()
            if not (batches := loop.next_epoch()):
                break
            errors = engine.train(batches)
            train_seconds += time.perf_counter() - before
            loop.record(errors, engine)
        result = replace(loop.result(), train_seconds=train_seconds, device=device, engine=name, **task_facts(task))
    return replace(result, trial_seconds=time.perf_counter() - started)


def _fill_cells(cell: Cell) -> Result:
    """The kst model has no optimiser: it is built from its samples in one pass."""
    started, task = time.perf_counter(), build_task(cell.settings, None, cell.tokens, cell.seed)
    samples, before = task.inputs.reshape(len(task.offsets) - 1, -1), time.perf_counter()
    model = CellRegressor(samples[task.train], task.targets.values(task.train)[:, 0], cell.settings.task.beta)
    result = Result(status="ok", steps=0, train_seconds=time.perf_counter() - before, **task_facts(task))

    def rmse(rows: Rows, *, clean: bool = False) -> float:
        misses = model.predict(samples[rows]) - task.targets.values(rows, clean=clean)[:, 0]
        return float(np.sqrt(np.mean(misses**2)))

    result.train_rmse, result.test_rmse = rmse(task.train), rmse(task.test)
    result.excess_rmse, result.history = (
        rmse(task.test, clean=True),
        [Epoch(1, 0, result.train_rmse, result.test_rmse, None)],
    )
    return replace(result, trial_seconds=time.perf_counter() - started, device="cpu", engine="cells")


def shape_of(task: Task, settings: Settings) -> Shape:
    return Shape(
        vocab_size=task.vocab_size,
        input_dim=0 if task.vocab_size else task.inputs.shape[1],
        max_length=settings.data.max_length if task.vocab_size else settings.task.n,
        outputs=int(task.readout),
        pooled=task.pooled,
    )


def build_engine(name: str, cell: Cell, task: Task, device: str = "cpu", factory_source: str | None = None) -> Engine:
    settings = cell.settings
    model = build_predictor(settings.model, cell.curvature, shape_of(task, settings), cell.seed, factory_source)
    if name == "compiled":
        from hyt_core.training.engines.compiled.engine import CompiledEngine

        return CompiledEngine(model, task, settings)
    if name == "cohort":
        return Member(Cohort([model], [task], settings, device), 0)
    return ReferenceEngine(model, task, settings, device)


def task_facts(task: Task) -> dict[str, Any]:
    """The columns of a result that do not depend on the model."""
    return {
        "baseline_rmse": task.baseline_rmse(),
        "tokens_used": task.count_tokens(task.train),
        "sequences": len(task.train),
        "unseen_share": task.unseen_share(),
        "versions": _versions(),
    }


@cache
def compile_kernels() -> None:
    """Runs every kernel once, under a lock: the first worker of a machine compiles, and the others read its cache."""
    from hyt_core.data.loading import zipf_corpus

    cell = Cell(settings=Settings(task=TaskSettings(kind="denoise", noise=0.0)), curvature=1.0, tokens=100, seed=0)
    task = build_task(cell.settings, zipf_corpus(rows=8, vocab_size=8), cell.tokens, cell.seed)
    with FileLock(cache_dir() / "compile.lock"):
        for model in (ModelSettings(), ModelSettings(truncate=1.0)):  # one for each kind of pass
            varied = replace(cell, settings=replace(cell.settings, model=model))
            build_engine("compiled", varied, task).train([np.arange(2)])


@cache
def _versions() -> str:
    def version(package: str) -> str:
        try:
            return metadata.version(package)
        except metadata.PackageNotFoundError:
            return "unknown"

    return ", ".join(f"{package} {version(package)}" for package in ("hyt-sweeps", "torch", "numba", "numpy"))
