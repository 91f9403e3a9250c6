"""How many steps a trial takes, and the learning rate at each."""

import math

from hyt_core.settings import TrainSettings


def total_steps(train: TrainSettings, rows: int) -> int:
    """Return the steps of a trial with that many training rows, unless it stops early."""
    return train.steps or train.epochs * math.ceil(rows / train.batch_size)


def learning_rate(train: TrainSettings, step: int, steps: int) -> float:
    """Return the rate at `step`, from 1 to `steps`. No step has a rate of 0, so none is wasted."""
    warmup_steps = round(train.warmup * steps)
    if step <= warmup_steps:
        return train.lr * step / warmup_steps
    if train.schedule == "constant":
        return train.lr
    progress = (step - 1 - warmup_steps) / (steps - warmup_steps)
    return train.lr * (1 - progress if train.schedule == "linear" else (1 + math.cos(math.pi * progress)) / 2)
