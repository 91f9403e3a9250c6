"""Compile the kernels before a trial's clock starts."""

from functools import cache

import numpy as np
from filelock import FileLock

from hyt_core.data.corpus import Corpus
from hyt_core.data.loading import zipf_corpus
from hyt_core.models.stepped import SteppedKind
from hyt_core.settings import Cell, ModelSettings, Settings, TaskSettings
from hyt_core.settings.paths import cache_dir
from hyt_core.tasks.prepare import build_task


@cache
def compile_kernels(kind: type[SteppedKind]) -> None:
    """Run every kernel once, under a lock: the first worker of a machine compiles, and the others read its cache."""
    hyt = kind()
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
            hyt.build_engine("compiled", hyt.build_model(cell, task), task, settings).train([np.arange(2)])
