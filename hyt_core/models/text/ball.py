"""Logistic and ridge regression on the Poincaré ball, in the form of Shimizu, Mukuta and Harada (2021).

A feature vector u is a tangent vector at the origin. A plane has a normal w and a bias b, and its score is |w| times
the signed distance of exp₀(u) from it, halved. With k = 2√c and s = k·b/|w| that is

    |w|/k · asinh(sinh(k|u|)·cos∠(u, w)·cosh s + cosh(k|u|)·sinh s),

which tends to u·w + b as c → 0. In their terms, z = w/4 and r = −b/|w|.
"""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import optimize
from torch import Tensor

_TINY = 1e-30
_LINEAR_FROM = 100  # beyond this |s| the score is linear in s to double precision, and cosh s would soon overflow
_OPTIONS = {"maxiter": 1000, "gtol": 1e-4, "ftol": 64 * np.finfo(float).eps}  # as in scikit-learn's flat head


def plane_scores(u: Tensor, weight: Tensor, bias: Tensor, c: float) -> Tensor:
    """Score tangent vectors [rows, features] against planes [planes, features], to [rows, planes]."""
    k = 2 * math.sqrt(c)
    radius = (k * u.norm(dim=1, keepdim=True)).clamp_min(_TINY)  # [rows, 1]
    length = (weight.square().sum(1) + _TINY).sqrt()  # [planes]
    offset = k * bias / length
    near = offset.clamp(-_LINEAR_FROM, _LINEAR_FROM)
    along = u @ (weight * (near.cosh() / length)[:, None]).T  # [rows, planes]
    sinh_distance = along * (k * radius.sinh() / radius) + radius.cosh() * near.sinh()
    scores: Tensor = (sinh_distance.asinh() + (offset - near)) * (length / k)
    return scores


def scores(features: NDArray[Any], weight: NDArray[Any], bias: NDArray[Any], c: float) -> NDArray[np.float64]:
    return plane_scores(_double(features), _double(weight), _double(bias), c).numpy()


def fit_planes(
    features: NDArray[Any], targets: NDArray[Any], weight: NDArray[Any], bias: NDArray[Any], strength: float, c: float
) -> tuple[NDArray[np.float64], NDArray[np.float64], bool]:
    """Minimise the flat head's objective on the ball, by L-BFGS from `weight` and `bias`.

    Integer targets are classes. Returns the planes, and whether they converged.
    """
    u = _double(features)
    wanted = torch.tensor(targets)

    def objective(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        planes = torch.tensor(flat.reshape(len(bias), -1), requires_grad=True)
        normals, biases = planes[:, :-1], planes[:, -1]
        loss = _summed_loss(plane_scores(u, normals, biases, c), wanted)
        mean = (loss + strength / 2 * normals.square().sum()) / len(u)
        return mean.item(), torch.autograd.grad(mean, planes)[0].numpy().ravel()

    start = np.column_stack([weight, bias]).astype(np.float64).ravel()
    found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=_OPTIONS)
    planes = found.x.reshape(len(bias), -1)
    return planes[:, :-1].copy(), planes[:, -1].copy(), bool(found.success)


def _summed_loss(scores: Tensor, targets: Tensor) -> Tensor:
    if targets.is_floating_point():
        return (scores[:, 0] - targets).square().sum() / 2
    if scores.shape[1] == 1:
        return torch.nn.functional.binary_cross_entropy_with_logits(scores[:, 0], targets.double(), reduction="sum")
    return torch.nn.functional.cross_entropy(scores, targets, reduction="sum")


def _double(array: NDArray[Any]) -> Tensor:
    return torch.tensor(array, dtype=torch.float64)
