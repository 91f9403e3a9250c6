"""What a trial gives back."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Epoch(NamedTuple):
    epoch: int
    step: int
    train_rmse: float  # over the epoch's batches, each scored just before its step
    test_rmse: float
    validation_rmse: float | None


@dataclass(kw_only=True)
class Result:
    """The measured columns of a trial's row. None stands for a value that does not exist."""

    status: Literal["ok", "diverged", "failed"]
    test_rmse: float | None = None
    train_rmse: float | None = None
    baseline_rmse: float | None = None
    excess_rmse: float | None = None
    tokens_used: int | None = None
    sequences: int | None = None
    steps: int | None = None
    train_seconds: float | None = None
    gpus: float = 0.0
    device: str | None = None
    engine: str | None = None
    error: str | None = None
    trial_seconds: float | None = None
    best_epoch: int | None = None
    radius: float | None = None
    unseen_share: float | None = None
    note: str | None = None  # what the engine had to do without
    versions: str | None = None
    history: list[Epoch] = field(default_factory=list)
    weights: bytes | None = None  # safetensors, with `train.keep_weights`
