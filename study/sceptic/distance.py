"""Flat rivals on `distance`. Both learn from the training pairs alone.

- `embedding`: points under the L1 norm, with a concave link and a term for each node.
- `simple`: nearest neighbours among the rows of the distance matrix, held within the triangle bounds.
"""

from collections.abc import Callable
from typing import TypeAlias

import numba
import numpy as np
import pandas as pd
from numpy.typing import NDArray

Rows: TypeAlias = pd.DataFrame
Nodes = NDArray[np.intp]
Floats = NDArray[np.float32]

LR = 4.0
ROUNDING = np.float32(0.3)  # |z| is taken as √(z² + ROUNDING²) − ROUNDING
SPARE_COORDINATES = 11  # they let points pass each other early in training, and are then squeezed out
CANDIDATES = 800  # the rows among which one round of `simple` looks for neighbours


def embedding(
    train: Rows, validation: Rows, test: Rows, seed: int, dim: int, power: float = 0.25, decay: float = 0.1
) -> dict[str, float]:
    """Predict b(u) + b(v) + ((1 + 2·|x(u) − x(v)|₁)^power − 1)/power, with dim − 1 numbers in x and one in b.

    The norm is rounded at its corners, `power` is not 0, and the unit is the training targets' standard deviation.
    """
    names, first, second, targets = _numbered(train)
    random = np.random.default_rng(seed)
    unit = targets.std()
    table = random.normal(0, 0.1, (len(names) + 1, dim + SPARE_COORDINATES)).astype(np.float32)  # b, and then x
    table[:, 0] = targets.mean() / unit / 2 - 0.3
    order = random.integers(len(targets), size=min(8000 * len(names), 6_000_000))
    _descend(table, np.stack([first, second], axis=1), targets / unit, order, dim, power, decay)
    table[-1] = table[:-1].mean(0)

    def predict(u: Nodes, v: Nodes) -> Floats:
        length = (np.hypot(table[u, 1:dim] - table[v, 1:dim], ROUNDING) - ROUNDING).sum(1)
        return np.asarray(unit * (table[u, 0] + table[v, 0] + ((1 + 2 * length) ** power - 1) / power))

    return _scores(predict, names, validation, test)


@numba.njit(fastmath=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _descend(table: Floats, pairs: Nodes, targets: Floats, order: Nodes, dim: int, power: float, decay: float) -> None:
    """Take a damped gradient step on each pair of `order`. Points decay to the origin, and terms to their mean."""
    nodes_per_pair = len(table) / len(pairs)
    slopes = np.zeros(table.shape[1], np.float32)
    for step, pair in enumerate(order):
        progress = step / len(order)
        if step % 10_000 == 0:
            mean_term = table[:, 0].mean()
        width = table.shape[1] if progress < 0.6 else dim
        u, v = table[pairs[pair, 0]], table[pairs[pair, 1]]
        length = steepness = np.float32(0)
        for k in range(1, width):
            size = np.sqrt((u[k] - v[k]) ** 2 + ROUNDING**2)
            slopes[k] = (u[k] - v[k]) / size
            length += size - ROUNDING
            steepness += slopes[k] ** 2
        raised = (1 + 2 * length) ** power
        error = u[0] + v[0] + (raised - 1) / power - targets[pair]
        gain = 2 * raised / (1 + 2 * length)  # the link's derivative
        rate = LR * (1 - progress)
        move = np.float32(rate * error * gain / (1 + rate * gain**2 * steepness))
        shrink = np.float32(1 / (1 + rate * decay * nodes_per_pair))
        squeeze = np.float32(1 - 0.3 * (max(progress - 0.2, 0) / 0.4) ** 3)
        for row, signed_move in ((u, move), (v, -move)):
            row[0] -= 0.1 * (1 - progress) * (error + 0.3 * nodes_per_pair * (row[0] - mean_term))
            for k in range(1, width):
                row[k] = (shrink * row[k] - signed_move * slopes[k]) * (squeeze if k >= dim else np.float32(1))


def simple(train: Rows, validation: Rows, test: Rows, seed: int, sharpness: float = 0.5) -> dict[str, float]:
    """Fill in each node's row of distances from the rows that match its known ones up to a constant, and repeat.

    A row's weight is its mean squared mismatch to the power −sharpness·√(the node's number of training pairs).
    """
    names, first, second, targets = _numbered(train)
    random = np.random.default_rng(seed)
    known = np.full((len(names) + 1,) * 2, np.nan, np.float32)
    known[first, second] = known[second, first] = targets
    seen, values = np.isfinite(known).astype(np.float32), np.nan_to_num(known)
    counts = seen.sum(1, keepdims=True) + 1e-3
    guess = _coarse_guess(seen, values, random)
    for _ in range(np.clip(11_000 // len(names), 4, 10)):  # fewer on a large graph, to save time
        others = random.permutation(len(names))[:CANDIDATES]
        rows = np.where(seen[others], values[others], guess[others])  # [others, nodes]
        offsets = (values.sum(1, keepdims=True) - seen @ rows.T) / counts  # [nodes, others]
        squares = ((values**2).sum(1, keepdims=True) - 2 * (values @ rows.T) + seen @ rows.T**2) / counts
        logits = -sharpness * np.sqrt(counts) * np.log(np.maximum(squares - offsets**2, 0) + 0.01 * targets.var())
        logits[others, np.arange(len(others))] = -np.inf
        weights = np.exp(np.maximum(logits - logits.max(1, keepdims=True), -20))
        weights /= weights.sum(1, keepdims=True)
        guess = weights @ rows + (weights * offsets).sum(1, keepdims=True)
        guess += weights @ ((values - guess) * seen)[others] / (weights @ seen[others] + 0.02)
        guess = (guess + guess.T) / 2

    def predict(u: Nodes, v: Nodes) -> Floats:
        lower = [np.fmax.reduce(abs(known[a] - known[b]), initial=0) for a, b in zip(u, v, strict=True)]
        upper = [np.fmin.reduce(known[a] + known[b], initial=np.inf) for a, b in zip(u, v, strict=True)]
        return np.asarray(guess[u, v].clip(lower, upper))

    return _scores(predict, names, validation, test)


def _coarse_guess(seen: Floats, values: Floats, random: np.random.Generator) -> Floats:
    """Return node means, plus the mean of what they leave between soft groups of nodes with like residuals."""
    mean = values.sum() / seen.sum()
    terms = np.zeros(len(seen), np.float32)
    between = np.zeros_like(seen)
    leaders = random.permutation(len(seen) - 1)[:128]
    for turn in range(4):
        left = ((values - mean - between) * seen).sum(1)
        for _ in range(10):
            terms = (terms + (left - seen @ terms) / (seen.sum(1) + 0.5)) / 2
        additive = mean + terms[:, None] + terms
        residuals = (values - additive) * seen
        probes = between[:, leaders] if turn else residuals @ (residuals @ residuals[:, leaders])
        profiles = residuals @ probes
        profiles /= np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-9
        groups = np.maximum(profiles @ profiles[leaders].T, 0.1) ** 8  # [nodes, leaders]
        groups /= groups.sum(1, keepdims=True)
        between = groups @ (groups.T @ residuals @ groups / (groups.T @ seen @ groups + 1e-3)) @ groups.T
    return np.asarray(additive + between)


def _numbered(train: Rows) -> tuple[pd.Index, Nodes, Nodes, Floats]:
    """Return the names of the training nodes, each pair's two numbers, and the targets."""
    numbers, names = pd.factorize(pd.concat([train.from_node, train.to_node]))
    return names, numbers[: len(train)], numbers[len(train) :], train.target.to_numpy(np.float32)


def _scores(
    predict: Callable[[Nodes, Nodes], Floats], names: pd.Index, validation: Rows, test: Rows
) -> dict[str, float]:
    """Return the RMSE of each split that has rows. A node that training lacks gets the number −1: a spare last row."""
    scores = {}
    for split, rows in {"test": test, "validation": validation}.items():
        if len(rows):
            errors = predict(names.get_indexer(rows.from_node), names.get_indexer(rows.to_node)) - rows.target
            scores[f"{split}_rmse"] = float(np.sqrt(np.mean(errors.to_numpy() ** 2)))
    return scores
