"""How many steps a trial takes, and the learning rate at each."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyt_core.settings import TrainSettings
from hyt_core.training.numerics import BETAS, EPSILON

_SETTLED = 20_000  # from this step on, the bias corrections are 1 in single precision


def total_steps(train: TrainSettings, rows: float) -> int:
    """Return the steps of a trial with that many training rows, unless it stops early."""
    return train.steps or max(train.epochs * math.ceil(rows / train.batch_size), train.min_steps)


def evaluations(train: TrainSettings) -> int:
    """Return the most evaluations of a trial without early stopping. A small subset may have thousands of epochs."""
    return 50 if train.steps else train.epochs


def learning_rate(train: TrainSettings, step: ArrayLike, steps: int) -> NDArray[np.float64]:
    """Return the rate at each `step`, from 1 to `steps`. No step has a rate of 0, so none is wasted."""
    step = np.asarray(step)
    warmup_steps = round(train.warmup * steps)
    progress = np.clip((step - 1 - warmup_steps) / max(steps - warmup_steps, 1), 0, 1)
    decayed = {"constant": np.ones(step.shape), "linear": 1 - progress, "cosine": (1 + np.cos(np.pi * progress)) / 2}
    return np.asarray(train.lr * np.where(step <= warmup_steps, step / max(warmup_steps, 1), decayed[train.schedule]))


def adam_table(train: TrainSettings, steps: int, count: int) -> NDArray[np.float32]:
    """Return [count, 3] for the first of a trial's `steps`: each one's rate, its ε, and AdamW's shrinking factor.

    The first two are lr·m̂/(√v̂ + ε), rearranged for moments that are kept divided by 1 − β₁ and 1 − β₂.
    """
    (beta1, beta2) = BETAS
    step = np.arange(1, count + 1)
    lr = learning_rate(train, step, steps)
    root = np.sqrt((1 - beta2 ** step.clip(max=_SETTLED)) / (1 - beta2))
    rates = lr * root * (1 - beta1) / (1 - beta1**step)
    shrink = 1 - lr * (train.weight_decay - coupled_decay(train))
    with np.errstate(over="ignore"):
        return np.stack([rates, EPSILON * root, shrink], axis=1).astype(np.float32)


def coupled_decay(train: TrainSettings) -> float:
    """Return the multiple of a weight that is added to its gradient."""
    return float(train.weight_decay) if train.optimizer == "adam" else 0.0
