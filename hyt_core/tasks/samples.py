"""Draw the random input vectors of the tasks that need no source."""

import numpy as np

from hyt_core.data.random_streams import stream
from hyt_core.settings import InputError, Settings
from hyt_core.tasks.targets import Targets
from hyt_core.tasks.task import Task

MAX_GENERATED = 2**27  # numbers in the inputs or targets that a task generates


def held_out_samples(settings: Settings) -> int:
    """Return the size of the test set, which is also that of the validation set if there is one."""
    return min(20_000, 80_000 // settings.task.n)


def check_generated(settings: Settings, tokens: int, held_out_tokens: float, width: int) -> None:
    if settings.data.unit != "tokens":
        tokens *= settings.task.n
    if (tokens + held_out_tokens) * max(width, 8) > MAX_GENERATED:
        reason = f"{settings.task.kind} would generate over {MAX_GENERATED:,} numbers for {tokens} tokens"
        raise InputError(reason, "token_counts")


def uniform_samples(settings: Settings, tokens: int, seed: int, *, width: int, pooled: bool) -> Task:
    """Return a task whose rows are `task.n` uniform vectors each, in the order test, validation, train.

    Its targets have their noise but no table yet. Without `data.resplit`, only the training rows depend on `seed`.
    """
    n = settings.task.n
    task_seed = settings.task.seed
    held_out = held_out_samples(settings)
    own_keys = (2 + seed) << 30
    held_out_seeds = (task_seed, seed) if settings.data.resplit else (task_seed,)
    test_keys, validation_keys = (own_keys + 2**28, own_keys + 2**29) if settings.data.resplit else (0, 1 << 30)
    parts = (  # rows, the stream of their inputs, and the first key of their noise
        (held_out, stream("test inputs", *held_out_seeds), test_keys),
        (
            held_out if settings.train.has_validation else 0,
            stream("validation inputs", *held_out_seeds),
            validation_keys,
        ),
        (tokens // n if settings.data.unit == "tokens" else tokens, stream("inputs", task_seed, seed), own_keys),
    )
    draws = np.concatenate([random.randint(0, 2**24, (rows, n * width), np.int32) for rows, random, _ in parts])
    keys = np.concatenate([np.arange(rows * (1 if pooled else n)) + first for rows, _, first in parts])
    test, validation, train = np.split(np.arange(len(draws)), np.cumsum([rows for rows, _, _ in parts[:2]]))
    return Task(
        inputs=(draws.astype(np.float32) / np.float32(2**24)).reshape(-1, width),
        offsets=np.arange(len(draws) + 1) * n,
        vocab_size=0,
        targets=Targets(
            table=np.zeros((0, 0), np.float32), noise=settings.task.noise or 0.0, seed=task_seed, keys=keys
        ),
        train=train,
        validation=validation,
        test=test,
        pooled=pooled,
    )
