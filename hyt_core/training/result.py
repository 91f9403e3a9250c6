"""What a trial gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, NamedTuple

from hyt_core.settings import Settings
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.task import Task
from hyt_core.training.numerics import installed_version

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
    train_flops: float | None = None  # of the steps that were taken, where they can be counted
    learned_curvature: float | None = None
    worst_classes: str | None = None  # of a classifier on the test set, as JSON
    note: str | None = None  # what the engine had to do without
    score_names: str | None = None  # where the model names its own scores: in its order, with spaces between them
    traceback: str | None = None  # of a failed trial
    output: str | None = None  # the end of what a failed trial printed
    versions: str | None = None
    history: list[Epoch] = field(default_factory=list)
    weights: bytes | None = None  # safetensors, with `train.keep_weights`

    def why_it_cannot_be_tuned(self) -> str | None:
        """Say so if the model names its own scores, and the one that tuning decides by is not among them."""
        names = (self.score_names or "").split()
        if not names or deciding_score(names) in names:
            return None
        form = f'{{"{main_score(names)}": …, "{deciding_score(names)}": …}}'
        return f"tune chooses by {deciding_score(names)}, which the function did not return. Return {form}"


def main_score(names: Sequence[str]) -> str:
    """Return the default among the scores that a model has named: the first on the test set."""
    return next((name for name in names if name.startswith("test_")), "test_loss")


def deciding_score(names: Sequence[str]) -> str:
    return "validation_" + main_score(names).removeprefix("test_")


class TaskFacts:
    """The columns of a result that training does not change. Trials that share a task can share them."""

    def __init__(self, task: Task, settings: Settings) -> None:
        self._task = task
        self._unseen_share = task.unseen_share()
        self._baselines = {}
        if settings.task.kind:
            objective = task_kind(settings.task.kind).objective
            self._baselines = objective.scores("baseline", objective.baseline_means(task), task)

    def added_to(self, result: Result, packages: tuple[str, ...] = ()) -> Result:
        has_tokens = self._task.vocab_size != 1  # that is the placeholder of a corpus which was not tokenised
        return replace(
            result,
            scores=result.scores | self._baselines,
            tokens_used=self._task.count_tokens(self._task.train) if has_tokens else None,
            sequences=len(self._task.train),
            unseen_share=self._unseen_share if has_tokens else None,
            versions=_versions(packages),
        )


@cache
def _versions(more: tuple[str, ...]) -> str:
    packages = ("hyt-sweeps", "torch", "numba", "numpy", *more)
    return ", ".join(f"{package} {installed_version(package) or 'unknown'}" for package in packages)
