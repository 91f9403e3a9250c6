"""`run_trial`: train one cell."""

import time
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from filelock import FileLock

from hyt_core.data.corpus import Corpus
from hyt_core.data.loading import zipf_corpus
from hyt_core.models.kst.regressor import CellRegressor
from hyt_core.models.predictor import Logits, Predictor, build_predictor
from hyt_core.settings import Cell, ModelSettings, Settings, TaskSettings
from hyt_core.settings.paths import cache_dir
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.task import Task
from hyt_core.training.engines.cohort.engine import Cohort, Member
from hyt_core.training.engines.cohort.operations import IN_TORCH, in_triton
from hyt_core.training.engines.interface import Engine, choose_engine
from hyt_core.training.engines.reference import ReferenceEngine
from hyt_core.training.isolation import isolated
from hyt_core.training.loop import TrainingLoop
from hyt_core.training.numerics import installed_version
from hyt_core.training.result import Epoch, Result


def run_trial(
    cell: Cell, corpus: Corpus | None, *, device: str = "cpu", threads: int = 1, factory_source: str | None = None
) -> Result:
    """Train one cell and score it. A non-finite loss is a result with status `diverged`; any other trouble raises."""
    name = choose_engine(cell.settings, device)
    if name == "cells":
        return _fit_cell_regressor(cell)
    if name == "compiled":
        compile_kernels()
    started, train_seconds = time.perf_counter(), 0.0
    with isolated(cell.seed, device, 1 if name == "compiled" else threads):
        task = build_task(cell.settings, corpus, cell.tokens, cell.seed)
        model = build_model(cell, task, factory_source)
        facts, loop = TaskFacts(task, cell.settings), TrainingLoop(cell, task)
        engine = build_engine(name, model, task, cell.settings, device)
        while True:
            before = time.perf_counter()
            if not (batches := loop.next_epoch()):
                break
            losses = engine.train(batches)
            train_seconds += time.perf_counter() - before
            loop.record(losses, engine)
        result = facts.added_to(loop.result(), model)
    seconds = time.perf_counter() - started
    return replace(result, train_seconds=train_seconds, trial_seconds=seconds, device=device, engine=name)


def build_model(cell: Cell, task: Task, factory_source: str | None = None) -> Predictor:
    """Build the cell's model with its initial weights."""
    settings = cell.settings
    shape = task.shape(max_length=settings.data.max_length if task.vocab_size else settings.task.n)
    model = build_predictor(settings.model, cell.curvature, shape, cell.seed, factory_source)
    if isinstance(model.readout, Logits) and task.prior is not None:
        model.readout.log_prior.copy_(torch.from_numpy(np.log(task.prior)))
    return model


def build_engine(name: str, model: Predictor, task: Task, settings: Settings, device: str = "cpu") -> Engine:
    if name == "compiled":
        from hyt_core.training.engines.compiled.engine import CompiledEngine

        return CompiledEngine(model, task, settings)
    if name == "cohort":
        return Member(Cohort([model], [task], [settings], device, in_triton() if device == "cuda" else IN_TORCH), 0)
    return ReferenceEngine(model, task, settings, device)


class TaskFacts:
    """The columns of a result that training does not change. Trials that share a task can share them."""

    def __init__(self, task: Task, settings: Settings) -> None:
        objective = task_kind(settings.task.kind).objective
        self._task, self._unseen_share = task, task.unseen_share()
        self._baselines = objective.scores("baseline", objective.baseline_means(task), task)

    def added_to(self, result: Result, model: Predictor | None = None) -> Result:
        counts: tuple[int | None, int | None] = (None, None) if model is None else model.count_parameters()
        return replace(
            result,
            scores=result.scores | self._baselines,
            tokens_used=self._task.count_tokens(self._task.train),
            sequences=len(self._task.train),
            unseen_share=self._unseen_share,
            parameters=counts[0],
            parameters_non_embedding=counts[1],
            versions=_versions(),
        )


@cache
def compile_kernels() -> None:
    """Run every kernel once, under a lock: the first worker of a machine compiles, and the others read its cache."""
    corpus = zipf_corpus(rows=8, vocab_size=8)
    pairs = Corpus.from_tokens(
        corpus.ids[:16], np.arange(9) * 2, targets=np.ones(8), vocab_size=8, report=corpus.report
    )
    with FileLock(cache_dir() / "compile.lock"):
        for name, model, data in (
            ("denoise", ModelSettings(), corpus),
            ("next_token", ModelSettings(dim=8, norm="layer"), corpus),
            ("distance", ModelSettings(dim=8), pairs),
        ):
            settings = Settings(task=TaskSettings(kind=name, noise=0.0), model=model)
            task = build_task(settings, data, 100, 0)
            cell = Cell(settings=settings, curvature=1.0, tokens=100, seed=0)
            build_engine("compiled", build_model(cell, task), task, settings).train([np.arange(2)])


def _fit_cell_regressor(cell: Cell) -> Result:
    """Fit the kst model, which has no optimiser: it is built from its samples in one pass."""
    started, task = time.perf_counter(), build_task(cell.settings, None, cell.tokens, cell.seed)
    samples, before = task.inputs.reshape(len(task.offsets) - 1, -1), time.perf_counter()
    model = CellRegressor(samples[task.train], task.targets.values(task.train)[:, 0], cell.settings.task.beta)
    train_seconds = time.perf_counter() - before

    def rmse(rows: Rows, *, clean: bool = False) -> float:
        misses = model.predict(samples[rows]) - task.targets.values(rows, clean=clean)[:, 0]
        return float(np.sqrt(np.mean(misses**2)))

    only_epoch = Epoch(1, 0, {"train_rmse": rmse(task.train), "test_rmse": rmse(task.test)})
    if len(task.validation):
        only_epoch.scores["validation_rmse"] = rmse(task.validation)
    scores = only_epoch.scores | {"excess_rmse": rmse(task.test, clean=True)}
    result = TaskFacts(task, cell.settings).added_to(Result(status="ok", scores=scores, steps=0, history=[only_epoch]))
    seconds = time.perf_counter() - started
    return replace(result, train_seconds=train_seconds, trial_seconds=seconds, device="cpu", engine="cells")


@cache
def _versions() -> str:
    packages = ("hyt-sweeps", "torch", "numba", "numpy")
    return ", ".join(f"{package} {installed_version(package) or 'unknown'}" for package in packages)
