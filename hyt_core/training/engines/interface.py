"""What the training loop asks of an engine, and which engine a trial gets."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from hyt_core.settings import InputError, Settings
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.splits import Rows

if TYPE_CHECKING:
    from hyt_core.models.predictor import Predictor


class Engine(Protocol):
    def train(self, batches: Sequence[Rows]) -> NDArray[np.float64]:
        """Take one step a batch. Returns each batch's summed loss before its step, up to the first non-finite one."""

    def evaluate(self, rows: Rows, *, clean: bool = False) -> dict[str, float]:
        """Return each measure of the objective, summed over the targets of `rows`. `clean` leaves out their noise."""

    def model(self, rows: Rows | None = None) -> "Predictor":
        """Return the torch model with the current weights. Given `rows`, it need be right only for their tokens."""


def steps_until_diverged(losses: Iterable[float]) -> NDArray[np.float64]:
    """Collect losses up to and including the first that is not finite."""
    taken = []
    for loss in losses:
        taken.append(loss)
        if not math.isfinite(loss):
            break
    return np.array(taken)


def choose_engine(settings: Settings, device: str) -> str:
    """Return the engine that will train these settings. Raises `InputError` if the one asked for cannot."""
    asked = settings.train.engine
    if settings.model.kind == "kst":
        return "cells"
    if asked == "auto":
        fastest = "compiled" if device == "cpu" else "cohort"
        return "reference" if _unsupported(fastest, settings) else fastest
    if what := _unsupported(asked, settings):
        raise InputError(f"{asked} cannot train {what}; use auto or reference", "train.engine")
    if asked == "compiled" and device != "cpu":
        raise InputError("compiled runs on the CPU only; use auto for a GPU", "train.engine")
    return asked


def _unsupported(engine: str, settings: Settings) -> str | None:
    """Name the part of the settings that the engine cannot train, if any."""
    if engine not in task_kind(settings.task.kind).engines:
        return f"the {settings.task.kind} task"
    if engine == "cohort" and settings.data.resplit and settings.data.vocabulary:
        return "seeds with vocabularies of their own"
    model, train = settings.model, settings.train
    reference_only = {
        "a custom model": model.kind == "custom",
        "with model.norm": model.norm != "none",
        "with model.learn_curvature": model.learn_curvature,
        "with train.schedule": train.schedule != "constant",
        "with train.warmup": train.warmup > 0,
        "with train.clip": train.clip is not None,
    }
    return None if engine == "reference" else next((what for what, used in reference_only.items() if used), None)
