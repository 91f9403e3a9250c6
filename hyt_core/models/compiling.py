"""Compile the kernels that some settings need, and no others, by one step on a few made-up rows."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from hyt_core.data.corpus import Corpus
from hyt_core.data.loading import zipf_corpus
from hyt_core.settings import Cell, DataSettings, Settings, TaskSettings, TrainSettings
from hyt_core.settings.digest import digest
from hyt_core.settings.paths import cache_dir
from hyt_core.tasks.objectives import CrossEntropy
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.registry import task_kind
from hyt_core.training.numerics import installed_version

_IDS = 8

_loaded: set[Settings] = set()  # stand-ins whose kernels this process has


def stand_in(settings: Settings) -> Settings:
    """Return small settings that use the same kernels. They depend on the kind of loss, and on the model's shape."""
    task = task_kind(settings.task.kind)
    of_text = "next_token" if isinstance(task.objective, CrossEntropy) else "denoise"
    name = task.name if task.reads_edges else of_text
    model = replace(settings.model, depth=min(settings.model.depth, 8), init_scale=0.5, node_bias=False)
    if model.kind != "hyt":
        model = replace(model, dim=8, depth=1, heads=1, head_dim=2, hidden=16)
    train = TrainSettings(engine="compiled")
    return Settings(data=DataSettings(max_length=40), task=TaskSettings(kind=name, noise=0.0), model=model, train=train)


def has_kernels(settings: Settings) -> bool:
    return stand_in(settings) in _loaded


def were_compiled_here(settings: Settings) -> bool:
    """Tell whether this machine is likely to have the kernels on disk, without loading them."""
    return _stamp(stand_in(settings)).exists()


def compile_kernels(kind: Any, settings: Settings) -> None:
    """Take the step, under a lock: the first process of a machine compiles, and the others read its cache."""
    small = stand_in(settings)
    corpus = zipf_corpus(rows=_IDS, vocab_size=_IDS)
    if task_kind(small.task.kind).reads_edges:
        star = np.stack([np.arange(1, _IDS), np.zeros(_IDS - 1)], axis=1).astype(np.int32).ravel()
        corpus = Corpus.from_tokens(
            star, np.arange(_IDS) * 2, targets=np.ones(_IDS - 1), vocab_size=_IDS, report=corpus.report
        )
    task = build_task(small, corpus, 100, 0)
    model = kind.build_model(Cell(settings=small, curvature=1.0, tokens=100, seed=0), task)
    with FileLock(cache_dir() / "compile.lock"):
        kind.build_engine("compiled", model, task, small).train([task.train[:2]])
    _loaded.add(small)
    with suppress(OSError):
        _stamp(small).touch()


def _stamp(small: Settings) -> Path:
    return cache_dir() / f"compiled-{digest([small.flat(), _installation()])}"


@cache
def _installation() -> str:
    """Name the models' sources as they lie on this machine, and the compiler."""
    sources = [(str(path), path.stat().st_mtime_ns) for path in sorted(Path(__file__).parent.rglob("*.py"))]
    return digest([sources, installed_version("numba")])
