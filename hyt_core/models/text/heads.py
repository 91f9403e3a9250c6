"""Heads on fixed features: logistic or ridge regression, flat or on the Poincaré ball."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hyt_core.settings import Settings
from hyt_core.tasks.task import Task

NOT_CONVERGED = "A head's optimiser stopped before it had converged. A larger model.regularisation helps."

_REGULARISATION = {"classify": 0.05, "regress": 1.0}


def regularisation(settings: Settings) -> float:
    """Return the strength of the L2 penalty: 1/C in scikit-learn's logistic regression, and α in its ridge."""
    return settings.model.regularisation or _REGULARISATION[str(settings.task.kind)]


@dataclass(frozen=True, kw_only=True)
class Head:
    """One hyperplane for each class that was trained on. Two classes share one, and a regression has one."""

    weight: NDArray[Any]  # [planes, features]
    bias: NDArray[Any]  # [planes]
    seen: NDArray[np.bool_]  # [classes]; empty in a regression
    curvature: float = 0.0
    has_converged: bool = True

    @property
    def parameters(self) -> int:
        return self.weight.size + self.bias.size

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"weight": self.weight, "bias": self.bias, "seen": self.seen}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]], curvature: float) -> Self:
        return cls(weight=arrays["weight"], bias=arrays["bias"], seen=arrays["seen"], curvature=curvature)

    def outputs(self, features: Any) -> NDArray[np.float64]:
        """Return logits [rows, classes], or predictions [rows, 1]. `features` may be sparse.

        A class that training lacked is half as likely as the least likely other: never predicted, and at a finite loss.
        """
        scores = self._scores(features)
        if not len(self.seen):
            return scores
        if self.seen.sum() == 2:
            scores = np.hstack([np.zeros_like(scores), scores])
        logits = np.repeat(scores.min(1, keepdims=True) - math.log(2), len(self.seen), axis=1)
        logits[:, self.seen] = scores
        return logits

    def _scores(self, features: Any) -> NDArray[np.float64]:
        if not self.curvature:
            return np.asarray(features @ self.weight.T + self.bias, np.float64)
        from hyt_core.models.text.ball import scores

        return scores(features, self.weight, self.bias, self.curvature)


def fit_head(features: Any, task: Task, strength: float, curvature: float = 0.0) -> Head:
    """Minimise the summed loss of the training rows, plus the penalty on the weights.

    A curved head starts from the flat one.
    """
    targets = task.targets.values(task.train)[:, 0]
    seen = np.isin(np.arange(task.outputs), targets) if task.class_names else np.zeros(0, bool)
    if seen.sum() == 1:
        return Head(weight=np.zeros((1, features.shape[1])), bias=np.zeros(1), seen=seen)
    if task.class_names:
        from hyt_core.models.text.logistic import fit_logistic

        targets = np.searchsorted(np.flatnonzero(seen), targets)
        weight, bias, has_converged = fit_logistic(features, targets, strength)
    else:
        from sklearn.linear_model import Ridge

        ridge = Ridge(alpha=strength).fit(features, targets)
        weight, bias, has_converged = ridge.coef_[None], np.atleast_1d(ridge.intercept_), True
    if curvature:
        from hyt_core.models.text.ball import fit_planes

        weight, bias, has_converged = fit_planes(features, targets, weight, bias, strength, curvature)
    return Head(weight=weight, bias=bias, seen=seen, curvature=curvature, has_converged=has_converged)
