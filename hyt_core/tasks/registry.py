"""The five kinds of task. Targets never depend on the curvature, so neither does the baseline."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.data.random_streams import stream
from hyt_core.settings import Settings
from hyt_core.tasks.splits import split_corpus, training_subset
from hyt_core.tasks.targets import Targets
from hyt_core.tasks.task import Task


def build_task(settings: Settings, corpus: Corpus | None, tokens: int, seed: int) -> Task:
    """`settings` have been through `resolve_task`. Without a corpus, inputs are drawn afresh for the seed."""
    task = _sampled(settings, tokens, seed) if corpus is None else _from_corpus(settings, corpus, tokens, seed)
    if settings.task.kind == "teacher":
        from hyt_core.tasks.kinds.teacher import with_teacher_targets

        return with_teacher_targets(task, settings)
    return task


def holder_function(x: NDArray[np.float32], beta: float) -> NDArray[np.float64]:
    """Σ_p g(x_p)/√D over the last axis: g(x) = x at β = 1, and below that a Takagi function, rough everywhere."""
    wide = x.astype(np.float64)
    if beta < 1:
        wide = sum((2 ** (1 - k * beta) * np.abs(2**k * wide - np.round(2**k * wide)) for k in range(24)), wide * 0)
    return np.asarray(wide.sum(-1) / np.sqrt(x.shape[-1]))


def held_out_samples(settings: Settings) -> int:
    """Size of the test set, and of the validation set if there is one, for a task without a source."""
    return min(20_000, 80_000 // settings.task.n)


def _from_corpus(settings: Settings, corpus: Corpus, tokens: int, seed: int) -> Task:
    split, kind, noise = split_corpus(corpus, settings), settings.task.kind, settings.task.noise or 0.0
    train = training_subset(split.pool, corpus.offsets, tokens, seed)
    targets = partial(Targets, noise=noise, seed=settings.task.seed)
    task = partial(
        Task,
        inputs=corpus.ids,
        offsets=corpus.offsets,
        vocab_size=corpus.vocab_size,
        train=train,
        validation=split.validation,
        test=split.test,
    )
    if kind == "regress":
        center, unit = float(corpus.targets[train].mean()), float(corpus.targets[train].std()) or 1.0
        standard = targets(table=((corpus.targets - center) / unit).astype(np.float32)[:, None], noise=noise / unit)
        return task(targets=standard, readout=True, pooled=True, center=center, unit=unit)
    if kind == "answer" and corpus.report.answers == "yes_no":
        return task(targets=targets(table=corpus.labels[:, None]), readout=True, pooled=True)
    if kind == "answer":
        return task(targets=targets(table=np.array([[0], [1]], np.float32), index=corpus.marks), readout=True)
    codes = _codes(corpus.vocab_size, settings.model.dim, settings.task.seed)
    return task(targets=targets(table=codes, index=corpus.ids), truth_known=True)


@lru_cache(maxsize=1)
def _codes(vocab_size: int, dim: int, seed: int) -> NDArray[np.float32]:
    return np.asarray(stream("codes", seed).standard_normal((vocab_size, dim)) / np.sqrt(dim), np.float32)


def _sampled(settings: Settings, tokens: int, seed: int) -> Task:
    """Uniform samples of n tokens, in the order test, validation, train."""
    spec, holder = settings.task, settings.task.kind == "holder"
    width, held_out = spec.d if holder else settings.model.dim, held_out_samples(settings)
    sizes = (held_out, held_out if settings.train.patience else 0, tokens // spec.n)
    streams = (
        stream("test inputs", spec.seed),
        stream("validation inputs", spec.seed),
        stream("inputs", spec.seed, seed),
    )
    draws = [
        random.randint(0, 2**24, (size, spec.n * width), np.int32) for random, size in zip(streams, sizes, strict=True)
    ]
    samples = np.concatenate(draws).astype(np.float32) / np.float32(2**24)
    test, validation, train = np.split(np.arange(len(samples)), np.cumsum(sizes[:2]))
    each = 1 if holder else spec.n  # targets in a sample
    keys = [np.arange(size * each) + (part << 30) for size, part in zip(sizes, (0, 1, 2 + seed), strict=True)]
    task = Task(
        inputs=samples.reshape(-1, width),
        offsets=np.arange(len(samples) + 1) * spec.n,
        vocab_size=0,
        targets=Targets(
            table=holder_function(samples if holder else samples[:0], spec.beta).astype(np.float32)[:, None],
            noise=spec.noise or 0.0,
            seed=spec.seed,
            keys=np.concatenate(keys),
        ),
        train=train,
        validation=validation,
        test=test,
        truth_known=True,
    )
    return replace(task, readout=holder, pooled=holder)
