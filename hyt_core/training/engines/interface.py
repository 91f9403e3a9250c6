"""What the training loop asks of an engine, and which engine a trial gets."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from hyt_core.settings import Cell, InputError, Settings
from hyt_core.settings.trial import with_values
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
        return "cells"  # no optimiser: the mean of the samples in each cell of a grid over the inputs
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
    if engine != "reference" and settings.model.kind == "custom":
        return "a custom model"
    return None


def cohort_key(cell: Cell) -> object:
    """Return what the members of a cohort must share."""
    free = {"train.lr": 1.0, "train.weight_decay": 0.0, "model.init_scale": 1.0}
    own_vocabulary = cell.settings.data.resplit and cell.settings.data.vocabulary
    return with_values(cell.settings, free), cell.tokens, cell.seed if own_vocabulary else None
