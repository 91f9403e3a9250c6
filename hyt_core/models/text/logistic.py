"""L2-penalised logistic regression by L-BFGS, on dense or sparse features. It has scikit-learn's objective.

The intercept has no penalty, so centring the features and rescaling the intercept leave the minimum where it is. They
take away the Hessian's one large eigenvalue, which is what slows a solver on TF-IDF and on sentence vectors.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor, nn

_MOST_ITERATIONS = 1000
_HISTORY = 5
_INTERCEPT_SCALE = 0.15  # times the norm of a row: about the spread of text features along their main direction


def fit_logistic(features: Any, classes: NDArray[Any], strength: float) -> tuple[NDArray[Any], NDArray[Any], bool]:
    """Minimise the summed cross-entropy plus `strength`/2·|weight|². `classes` count from 0, and each one occurs.

    Returns the weight [planes, features], the bias [planes], and whether they converged. Two classes share one plane.
    """
    rows, count = len(classes), int(classes.max()) + 1
    planes = 1 if count == 2 else count
    targets = torch.from_numpy(classes).long()
    times_features = _multiplier(features)
    times_transpose = _multiplier(features.T)
    mean = torch.from_numpy(np.asarray(features.mean(0)).ravel())
    values = features.data if sparse.issparse(features) else features
    scale = _INTERCEPT_SCALE * (float(np.linalg.norm(values)) / math.sqrt(rows) or 1)

    weight = mean.new_zeros(len(mean), planes)
    intercept = mean.new_zeros(planes)

    def bias() -> Tensor:
        return scale * intercept - mean @ weight

    def objective() -> Tensor:
        """Return the objective divided by the rows, and set its gradients."""
        logits = nn.functional.pad(times_features(weight) + bias(), (count - planes, 0))  # [rows, classes]
        log_p = logits.log_softmax(1)
        loss = -log_p[torch.arange(rows), targets].sum(dtype=torch.float64)
        penalty = strength / 2 * weight.square().sum(dtype=torch.float64)

        residuals = log_p.exp_()
        residuals[torch.arange(rows), targets] -= 1
        residuals = residuals[:, -planes:] / rows
        of_the_bias = residuals.sum(0)
        weight.grad = times_transpose(residuals).add_(weight, alpha=strength / rows).addr_(mean, -of_the_bias)
        intercept.grad = scale * of_the_bias
        return (loss + penalty) / rows

    solver = torch.optim.LBFGS(
        [weight, intercept],
        max_iter=_MOST_ITERATIONS,
        max_eval=10 * _MOST_ITERATIONS,
        tolerance_grad=min(3e-6, 1e-4 * strength),  # a weak penalty makes a shallow minimum
        tolerance_change=1e-12,
        history_size=_HISTORY,
        line_search_fn="strong_wolfe",
    )
    solver.step(objective)
    return weight.T.numpy(), bias().numpy(), solver.state[weight]["n_iter"] < _MOST_ITERATIONS


def _multiplier(matrix: Any) -> Callable[[Tensor], Tensor]:
    """Return the product with `matrix`. A sparse one is a weighted bag of rows, three times as fast as in scipy."""
    if not sparse.issparse(matrix):
        return partial(torch.matmul, torch.from_numpy(matrix))
    matrix = matrix.tocsr()
    columns, starts, values = map(torch.from_numpy, (matrix.indices, matrix.indptr[:-1], matrix.data))
    return lambda dense: nn.functional.embedding_bag(columns, dense, starts, mode="sum", per_sample_weights=values)
