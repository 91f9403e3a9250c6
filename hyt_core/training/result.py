"""What a trial gives back."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Scores = dict[str, float]  # by metric column, such as test_rmse


class Epoch(NamedTuple):
    """One evaluation. The training score is over the epoch's batches, each scored just before its step."""

    epoch: int
    step: int
    scores: Scores


@dataclass(kw_only=True)
class Result:
    """The measured columns of a trial's row. None stands for a value that does not exist."""

    status: Literal["ok", "diverged", "failed"]
    scores: Scores = field(default_factory=dict)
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
    parameters: int | None = None
    parameters_non_embedding: int | None = None
    learned_curvature: float | None = None
    note: str | None = None  # what the engine had to do without
    versions: str | None = None
    history: list[Epoch] = field(default_factory=list)
    weights: bytes | None = None  # safetensors, with `train.keep_weights`
