"""What a trial asks of an engine, and which engine it gets."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from hyt_core.settings import InputError, Settings
from hyt_core.tasks.splits import Rows

if TYPE_CHECKING:
    from hyt_core.models.predictor import Predictor

BETAS, EPSILON = (0.9, 0.999), 1e-8  # torch's defaults for Adam

# Part of every trial's id. Raise it when the same settings and data would give different numbers.
NUMERICS_VERSION = 1


class Engine(Protocol):
    def train(self, batches: Sequence[Rows]) -> NDArray[np.float64]:
        """One step a batch. Gives each batch's summed squared error before its step, up to the first non-finite one."""

    def squared_error(self, rows: Rows, *, clean: bool = False) -> float:
        """Summed over the targets of `rows`; `clean` leaves out their noise."""

    def model(self, rows: Rows | None = None) -> "Predictor":
        """The torch model with the current weights. Given `rows`, it need be right only for their tokens."""


def steps_until_diverged(errors: Iterable[float]) -> NDArray[np.float64]:
    taken = []
    for error in errors:
        taken.append(error)
        if not math.isfinite(error):
            break
    return np.array(taken)


def choose_engine(settings: Settings, device: str) -> str:
    """The engine that will run, or an error if the one asked for cannot."""
    asked, model = settings.train.engine, settings.model
    if model.kind == "kst":
        return "cells"
    if asked == "auto":
        return "reference" if model.kind == "custom" else "compiled" if device == "cpu" else "cohort"
    if asked != "reference" and model.kind == "custom":
        raise InputError(f"{asked} cannot train a custom model; use auto or reference", "train.engine")
    if asked == "compiled" and device != "cpu":
        raise InputError("compiled runs on the CPU only; use auto for a GPU", "train.engine")
    return asked
