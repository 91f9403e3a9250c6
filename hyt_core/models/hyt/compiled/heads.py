"""Heads: all that lies between the compiled body's output and the loss. Each has its weights and its backward pass."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from hyt_core.models.hyt.compiled import losses
from hyt_core.models.hyt.compiled.lanes import padded
from hyt_core.models.hyt.compiled.layer_norm import normalise, normalise_backward
from hyt_core.models.hyt.compiled.ranking import ranking_loss
from hyt_core.models.hyt.compiled.residual import Matrix
from hyt_core.models.hyt.compiled.tokens import Index
from hyt_core.tasks.metrics import ERROR, LOSS, RMSE
from hyt_core.training.predictor import Logits, Predictor, Scale

Views = dict[str, list[Tensor]]  # each trained matrix, as the torch parameters that make up its rows
Weights = dict[str, Matrix]

_LOGITS_AT_ONCE = 2**17  # stays in the second-level cache
_FEWEST_ROWS = 64  # of logits at once, or a wide read-out would be read again for every few rows


@dataclass(frozen=True)
class BatchTargets:
    """What a batch's outputs are scored against."""

    values: NDArray[Any]  # [targets, width]
    starts: Index  # [sequences + 1]
    columns: Index | None  # the token of each target, or [pairs, nodes]; None if each token or sequence has one
    curvature: float


@dataclass
class Scored:
    sums: dict[str, float]  # by measure, the loss first
    classified: list[tuple[Matrix, NDArray[Any]]] = field(default_factory=list)  # rows' odds, and their classes
    d_input: Matrix | None = None  # the rest are gradients of the mean loss, if they were asked for
    d_weights: Weights = field(default_factory=dict)
    d_log_curvature: float = 0.0


class Head(ABC):
    views: Views

    @abstractmethod
    def score(self, x: Matrix, weights: Weights, targets: BatchTargets, learn: bool) -> Scored:
        """Score the body's output [padded d, columns]."""


def head_for(model: Predictor) -> Head:
    if model.shape.ranks:
        return RankingHead(model)
    if isinstance(model.readout, Scale):
        return DistanceHead(model)
    return LogitsHead(model) if isinstance(model.readout, Logits) else RegressionHead(model)


class DistanceHead(Head):
    def __init__(self, model: Predictor) -> None:
        self._has_terms = model.node_bias
        self._dim = model.dim - 1 if model.node_bias else model.dim  # of the points; a node's term comes after them
        self.views = {"log_scale": [model.get_parameter("readout.log_scale").view(1, 1)]}

    def score(self, x: Matrix, weights: Weights, targets: BatchTargets, learn: bool) -> Scored:
        assert targets.columns is not None
        nodes = np.ascontiguousarray(x[: self._dim, : targets.starts[-1]].T, np.float64)
        distances, gradients = losses.pair_distances(nodes, targets.columns, targets.curvature)
        scale = np.exp(np.float64(weights["log_scale"][0, 0]))
        with_terms = distances + 2 * x[self._dim, targets.columns].sum(1) if self._has_terms else distances
        misses = scale * with_terms - targets.values[:, 0]
        scored = Scored({RMSE.name: float(misses @ misses)})
        if learn:
            d_distances, scored.d_input = misses * (2 * scale / len(misses)), np.zeros_like(x)
            losses.spread_to_nodes(gradients, targets.columns, d_distances, scored.d_input)
            scored.d_weights["log_scale"] = np.zeros_like(weights["log_scale"])
            scored.d_weights["log_scale"][0, 0] = d_distances @ with_terms
            # Scaling c by k² is scaling both nodes by k, and their distance by 1/k.
            along_the_nodes = float(scored.d_input.ravel("K") @ x.ravel("K"))
            scored.d_log_curvature = (along_the_nodes - float(d_distances @ distances)) / 2
            if self._has_terms:
                scored.d_input[self._dim] = np.bincount(targets.columns.ravel(), 2 * d_distances.repeat(2), x.shape[1])
        return scored


class RankingHead(Head):
    def __init__(self, model: Predictor) -> None:
        self._has_terms = model.node_bias
        self._dim = model.dim - 1 if model.node_bias else model.dim
        self.views = {}

    def score(self, x: Matrix, weights: Weights, targets: BatchTargets, learn: bool) -> Scored:
        assert targets.columns is not None
        count = targets.starts[-1]
        points = np.ascontiguousarray(x[: self._dim, :count].T, np.float64)
        terms = x[self._dim, :count].astype(np.float64) if self._has_terms else np.zeros(count)
        scale = learn / len(targets.columns)
        rows = targets.columns.view(np.uint64)
        loss, d_points, d_terms, of_distances = ranking_loss(points, terms, rows, targets.curvature, scale)
        scored = Scored({LOSS.name: loss})
        if learn:
            scored.d_input = np.zeros_like(x)
            scored.d_input[: self._dim, :count] = d_points.T
            scored.d_log_curvature = (float(np.vdot(d_points, points)) - of_distances) / 2  # as for `DistanceHead`
            if self._has_terms:
                scored.d_input[self._dim, :count] = d_terms
        return scored


class _ReadOutHead(Head):
    """The final layer norm, if any; then the mean over each sequence, or the tokens with a target; then a read-out."""

    def __init__(self, model: Predictor) -> None:
        self._dim, self._pooled, parameters = model.dim, model.shape.pooled, dict(model.named_parameters())
        self.views = {}
        if "final_norm.weight" in parameters:
            self.views["final_norm"] = [parameters["final_norm.weight"][None], parameters["final_norm.bias"][None]]
        if model.shape.outputs:
            self.views |= {"readout": [parameters["readout.weight"]], "bias": [parameters["readout.bias"][None]]}

    def score(self, x: Matrix, weights: Weights, targets: BatchTargets, learn: bool) -> Scored:
        starts, lengths = targets.starts, np.diff(targets.starts)
        chosen = np.s_[:, : starts[-1]] if targets.columns is None else np.s_[:, targets.columns]
        if "final_norm" in weights:
            x, standard, scales = normalise(x, weights["final_norm"], self._dim)
        features = x[chosen]
        if self._pooled:
            features = np.add.reduceat(features, starts[:-1], 1)
            features /= lengths
        scored = self._read_out(features, weights, targets.values, learn)
        d_features = scored.d_input
        if d_features is None:
            return scored
        scored.d_input = np.zeros_like(x)
        scored.d_input[chosen] = np.repeat(d_features / lengths, lengths, 1) if self._pooled else d_features
        if "final_norm" in weights:
            d_norm = normalise_backward(standard, scales, weights["final_norm"], self._dim, scored.d_input)
            scored.d_weights["final_norm"] = d_norm
        return scored

    @abstractmethod
    def _read_out(self, features: Matrix, weights: Weights, targets: NDArray[Any], learn: bool) -> Scored:
        """Score `features` [padded d, targets]."""


class LogitsHead(_ReadOutHead):
    def __init__(self, model: Predictor) -> None:
        super().__init__(model)
        classes = model.shape.outputs
        self._offsets = np.full((1, padded(classes)), -math.inf, np.float32)  # so the padding has probability 0
        self._offsets[0, :classes] = model.get_buffer("readout.log_prior").numpy()

    def _read_out(self, features: Matrix, weights: Weights, targets: NDArray[Any], learn: bool) -> Scored:
        bias, classes = weights["bias"] + self._offsets, targets[:, 0].astype(np.int64)
        readout = np.pad(weights["readout"], ((0, bias.shape[1] - len(weights["readout"])), (0, 0)))
        d_features, d_readout, d_bias = np.empty_like(features), np.zeros_like(readout), np.zeros_like(bias)
        sums, step = np.zeros(3), max(_LOGITS_AT_ONCE // len(readout), _FEWEST_ROWS)
        classified = []
        for chunk in (slice(start, start + step) for start in range(0, len(classes), step)):
            logits = features[:, chunk].T @ readout.T
            sums += losses.cross_entropy(logits, bias, classes[chunk], learn / len(classes), d_bias)
            if learn:
                d_features[:, chunk] = (logits @ readout).T
                d_readout += logits.T @ features[:, chunk].T
            elif self._pooled:
                classified.append((logits, targets[chunk]))
        by_measure = dict(zip((LOSS.name, ERROR.name, RMSE.name), sums.tolist(), strict=True))
        d_weights = {"readout": d_readout[: len(weights["readout"])], "bias": d_bias}
        return Scored(by_measure, d_input=d_features, d_weights=d_weights) if learn else Scored(by_measure, classified)


class RegressionHead(_ReadOutHead):
    def _read_out(self, features: Matrix, weights: Weights, targets: NDArray[Any], learn: bool) -> Scored:
        readout, width = weights.get("readout"), targets.shape[1]
        outputs = features[:width] if readout is None else readout @ features + weights["bias"][0, :width, None]
        misses = outputs - targets.T
        scored = Scored({RMSE.name: float(np.square(misses).sum(dtype=np.float64))})
        d_outputs = misses * np.float32(2 / len(targets))
        if learn and readout is None:
            scored.d_input = np.pad(d_outputs, ((0, len(features) - width), (0, 0)))
        elif learn and readout is not None:
            d_bias = np.pad(d_outputs.sum(1), (0, padded(width) - width))[None]
            scored.d_input, scored.d_weights = (
                readout.T @ d_outputs,
                {"readout": d_outputs @ features.T, "bias": d_bias},
            )
        return scored
