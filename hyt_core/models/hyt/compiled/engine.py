"""The compiled engine: it runs the body and the head on a packed batch, and steps Adam."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hyt_core.models.hyt.compiled.adam import AdamRows, Schedule
from hyt_core.models.hyt.compiled.coordinates import CoordinatePass
from hyt_core.models.hyt.compiled.heads import BatchTargets, Scored, Views, Weights, head_for
from hyt_core.models.hyt.compiled.lanes import WIDTH, padded
from hyt_core.models.hyt.compiled.network import NOTHING, Batch, Body, Pass
from hyt_core.models.hyt.compiled.packing import Packed, Packer
from hyt_core.models.hyt.compiled.products import ProductPass
from hyt_core.models.hyt.compiled.residual import Matrix
from hyt_core.models.hyt.definition import Block, HyT
from hyt_core.settings import Settings
from hyt_core.tasks.metrics import RMSE
from hyt_core.tasks.objectives import Sums
from hyt_core.tasks.ranking import Ranking
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.task import Task
from hyt_core.training.checkpoints import State
from hyt_core.training.engine import steps_until_diverged
from hyt_core.training.numerics import CLIP_EPSILON
from hyt_core.training.predictor import Predictor
from hyt_core.training.schedule import total_steps

_BASIS_PER_DIM = 1.5  # with more basis vectors than this, their products cost more than coordinates


class CompiledEngine:
    name: ClassVar[str] = "compiled"
    note: str | None = None

    def __init__(self, model: Predictor, task: Task, settings: Settings) -> None:
        body, dim, train = model.body, settings.model.dim, settings.train
        assert isinstance(body, HyT)
        self._model, self._task, self._settings, self._clip = model, task, settings.model, train.clip
        self._c = float(body.curvature)
        self._steps_taken = 0
        self._packer = Packer(task)
        self._positions = np.pad(body.positions.detach().numpy(), ((0, 0), (0, padded(dim) - dim)))

        # A squared error without layer norm needs only dot products, and its read-out is the last basis vector.
        plain = task.prior is None and not task.pairwise and task.outputs <= 1 and task.has_target is None
        self._head = None if plain and settings.model.norm == "none" else head_for(model)
        readout = model.readout if self._head is None and isinstance(model.readout, nn.Linear) else None
        self._views = _body_views(body, readout) | (self._head.views if self._head else {})

        steps = total_steps(train, len(task.train))
        schedule, undecayed = Schedule(train, steps), Schedule(replace(train, weight_decay=0), steps)
        self._weights = {
            name: AdamRows(_stacked(views), undecayed if name == "curvature" else schedule)
            for name, views in self._views.items()
        }
        self._read_whole = [name for name in self._views if name not in ("embedding", "positions")]
        short_basis = sum(map(len, self._views["basis"])) < _BASIS_PER_DIM * padded(dim)
        needs_the_stream = settings.model.truncate is not None or "curvature" in self._views
        self._pass = ProductPass if short_basis and not needs_the_stream else CoordinatePass

    def train(self, batches: Sequence[Rows]) -> NDArray[np.float64]:
        with np.errstate(all="ignore"):
            return steps_until_diverged(map(self._step, batches))

    def evaluate(self, rows: Rows, *, clean: bool = False) -> Sums:
        totals = Sums()
        weights = {name: self._weights[name].read() for name in self._read_whole}
        with np.errstate(all="ignore"):
            for packed in self._packer.for_evaluation(rows):
                scored = self._run(packed, weights, learn=False, clean=clean)
                totals.add(scored.sums)
                for odds, targets in scored.classified:
                    totals.add_classes(self._task, odds, targets)
        if self._task.negatives:
            with torch.no_grad():
                totals.means = Ranking().means_of_the_whole(self._task, rows, self.model())
        return totals

    @torch.no_grad()
    def model(self, rows: Rows | None = None) -> Predictor:
        for name, views in self._views.items():
            if name == "embedding" and rows is not None and self._task.vocab_size:
                ids = np.unique(self._task.padded(rows)[0])
                views[0][ids] = torch.from_numpy(self._weights[name].read(ids))[:, : views[0].shape[1]]
                continue
            values = torch.from_numpy(self._weights[name].read()).split([len(view) for view in views])
            for view, value in zip(views, values, strict=True):
                view.copy_(value[:, : view.shape[1]])
        return self._model

    def state_dict(self) -> State:
        return {
            "steps": self._steps_taken,
            "weights": {name: rows.state_dict() for name, rows in self._weights.items()},
        }

    def load_state_dict(self, state: State) -> None:
        self._steps_taken = state["steps"]
        for name, rows in self._weights.items():
            rows.load_state_dict(state["weights"][name])

    def _step(self, rows: Rows) -> float:
        self._steps_taken += 1
        packed = self._packer.pack(rows, self._steps_taken)
        scored = self._run(packed, {name: self._weights[name].read() for name in self._read_whole}, learn=True)
        gradients = scored.d_weights
        if self._clip:
            norm = math.sqrt(sum(float(np.vdot(gradient, gradient)) for gradient in gradients.values()))
            for gradient in gradients.values():
                gradient *= min(self._clip / (norm + CLIP_EPSILON), 1)
        in_use = {"embedding": packed.ids, "positions": np.arange(packed.longest)}
        for name, gradient in gradients.items():
            self._weights[name].step(gradient, in_use.get(name))
        return next(iter(scored.sums.values()))

    def _run(self, packed: Packed, weights: Weights, *, learn: bool, clean: bool = False) -> Scored:
        """Score a batch. With `learn`, the result has the gradient of every trained matrix."""
        task = self._task
        embedded = len(packed.slots) if packed.ids is None else len(packed.ids)
        c = self._curvature(weights)
        body = Body(c, weights["basis"], weights["biases"], weights.get("norms", NOTHING))
        y = NOTHING if task.outputs or self._head else packed.padded_target_vectors(clean)
        vectors = self._vectors(packed, embedded)
        batch = Batch(packed.starts, packed.longest, vectors, packed.slots, packed.places + embedded, y, task.causal)

        forward: Pass
        if self._head is None:
            forward = self._pass(self._settings, body, batch)
            scored, backward = self._squared_error(forward, packed, body, learn, clean)
        else:
            forward = CoordinatePass(self._settings, body, batch)
            targets = BatchTargets(packed.target_values(clean), packed.starts, packed.columns, c)
            scored = self._head.score(forward.output, weights, targets, learn)
            backward = None if scored.d_input is None else forward.backward(scored.d_input)
        if backward is None:
            forward.discard()
        else:
            scored.d_weights |= self._gradients(packed, *backward, scored.d_log_curvature)
        return scored

    def _curvature(self, weights: Weights) -> float:
        return self._c * float(np.exp(np.float64(weights["curvature"][0, 0]))) if "curvature" in weights else self._c

    def _vectors(self, packed: Packed, embedded: int) -> Matrix:
        """Return the batch's embeddings, and then its positions."""
        weights = self._weights
        positions = np.arange(packed.longest)
        vectors = np.empty((embedded + packed.longest, self._positions.shape[1]), np.float32)
        if packed.ids is None:
            np.matmul(packed.inputs, weights["embedding"].read(), out=vectors[:embedded])
        else:
            weights["embedding"].read(packed.ids, vectors[:embedded])
        if "positions" in weights:
            weights["positions"].read(positions, vectors[embedded:])
        else:
            vectors[embedded:] = self._positions[: packed.longest]
        return vectors

    def _squared_error(
        self, forward: Pass, packed: Packed, body: Body, learn: bool, clean: bool
    ) -> tuple[Scored, tuple[Matrix, Body] | None]:
        task = self._task
        count = len(packed.slots)
        targets = len(packed.at)
        norm, product, target_norm = (row[:count] for row in forward.dot_products())
        if task.outputs:
            lengths = packed.starts[1:] - packed.starts[:-1]
            pooled = np.add.reduceat(product, packed.starts[:-1]) / lengths if task.pooled else product
            miss = pooled + body.biases[-1, 0] - packed.target_values(clean)[:, 0]
            error = float(miss @ miss)
            d_miss = miss * (2 / targets)
            d_norm = 0.0
            d_product = np.repeat(d_miss / lengths, lengths) if task.pooled else d_miss
        else:  # |x − y|² = |x|² − 2⟨x,y⟩ + |y|²
            error = abs(float((norm - 2 * product + target_norm).sum()))
            d_miss = np.zeros(1)
            d_product = np.full(count, -2 / targets, np.float32)
            d_norm = 1 / targets
        if not learn:
            return Scored({RMSE.name: error}), None
        d_vectors, d_body = forward.backward_from_dot_products(d_norm, d_product)
        d_body.biases[-1, 0] = d_miss.sum()
        return Scored({RMSE.name: error}), (d_vectors, d_body)

    def _gradients(self, packed: Packed, d_vectors: Matrix, d_body: Body, d_log_curvature: float) -> Weights:
        d_embedded, d_positions = d_vectors[: -packed.longest], d_vectors[-packed.longest :]
        every = {
            "basis": d_body.basis,
            "biases": d_body.biases,
            "norms": d_body.norms,
            "curvature": _as_a_row(d_body.curvature + d_log_curvature),
            "embedding": packed.inputs.T @ d_embedded if packed.ids is None else d_embedded,
            "positions": d_positions,
        }
        return {name: gradient for name, gradient in every.items() if name in self._weights}


class TableEngine(CompiledEngine):
    """For a table of nodes, whose rows go straight to the head."""

    def __init__(self, model: Predictor, task: Task, settings: Settings) -> None:
        super().__init__(model, task, settings)
        self._read_whole = [name for name in self._read_whole if name not in ("basis", "biases")]

    def _run(self, packed: Packed, weights: Weights, *, learn: bool, clean: bool = False) -> Scored:
        assert self._head is not None
        nodes = self._weights["embedding"].read(packed.ids)
        targets = BatchTargets(packed.target_values(clean), packed.starts, packed.columns, self._curvature(weights))
        scored = self._head.score(nodes.T, weights, targets, learn)
        if scored.d_input is not None:
            scored.d_weights["embedding"] = np.ascontiguousarray(scored.d_input.T)
            if "curvature" in weights:
                scored.d_weights["curvature"] = _as_a_row(scored.d_log_curvature)
        return scored


def _as_a_row(number: float) -> Matrix:
    row = np.zeros((1, WIDTH), np.float32)
    row[0, 0] = number
    return row


def _body_views(body: HyT, readout: nn.Linear | None) -> Views:
    blocks = [block for block in body.blocks if isinstance(block, Block)]
    embedding = body.embedding
    norms = [norm for block in blocks for norm in (block.attention_norm, block.hidden_norm)]
    ratio = body.log_curvature_ratio
    no_readout = torch.zeros(1, body.positions.shape[1])
    views: Views = {
        "basis": [*(rows for block in blocks for rows in _basis(block)), readout.weight if readout else no_readout],
        "biases": [
            *(block.hidden.bias[None] for block in blocks),
            readout.bias[None] if readout else torch.zeros(1, 1),
        ],
        "embedding": [embedding.weight]
        if isinstance(embedding, nn.Embedding)
        else [embedding.weight.T, embedding.bias[None]],
        "positions": [body.positions] if isinstance(body.positions, nn.Parameter) else [],
        "norms": [weight[None] for norm in norms for weight in norm.parameters()],
        "curvature": [] if ratio is None else [ratio.view(1, 1)],
    }
    return {name: rows for name, rows in views.items() if rows}


def _basis(block: Block) -> list[Tensor]:
    weights = (block.qkv.weight, block.attention_out.weight.T, block.hidden.weight, block.hidden_out.weight.T)
    return [*weights, block.shift[None]]


def _stacked(views: list[Tensor]) -> Matrix:
    if len(views) == 1:
        return views[0].detach().numpy()
    width = max(view.shape[1] for view in views)
    return np.concatenate([np.pad(view.detach().numpy(), ((0, 0), (0, width - view.shape[1]))) for view in views])
