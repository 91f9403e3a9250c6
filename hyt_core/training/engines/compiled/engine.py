"""The compiled engine: moves weights between the torch model and `network`, and computes the loss."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hyt_core.models.hyt import Block, HyT
from hyt_core.models.predictor import Predictor
from hyt_core.settings import Settings
from hyt_core.tasks.metrics import RMSE
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.task import Task
from hyt_core.training.engines.compiled import tokens
from hyt_core.training.engines.compiled.adam import AdamRows
from hyt_core.training.engines.compiled.coordinates import CoordinatePass
from hyt_core.training.engines.compiled.lanes import padded
from hyt_core.training.engines.compiled.network import NOTHING, Batch, columns_for
from hyt_core.training.engines.compiled.products import ProductPass
from hyt_core.training.engines.compiled.residual import Matrix
from hyt_core.training.engines.interface import steps_until_diverged

_EVALUATION_TOKENS = 1000  # small enough that a pass stays in the cache
_BASIS_PER_DIM = 1.5  # with more basis vectors than this, their products cost more than coordinates


class CompiledEngine:
    def __init__(self, model: Predictor, task: Task, settings: Settings) -> None:
        body, dim = model.body, settings.model.dim
        assert isinstance(body, HyT)
        self._model, self._task, self._settings = model, task, settings.model
        self._c = float(body.curvature)
        self._scratch = np.full(task.vocab_size, -1)
        self._positions = np.pad(body.positions.detach().numpy(), ((0, 0), (0, padded(dim) - dim)))

        # Each trained matrix, as views of the torch parameters that make up its rows.
        blocks = [block for block in body.blocks if isinstance(block, Block)]
        head = model.readout if isinstance(model.readout, nn.Linear) else None
        self._views: dict[str, list[Tensor]] = {
            "basis": [
                *(rows for block in blocks for rows in _basis(block)),
                head.weight if head else torch.zeros(1, dim),
            ],
            "biases": [*(block.hidden.bias[None] for block in blocks), head.bias[None] if head else torch.zeros(1, 1)],
            "embedding": [body.embedding.weight]
            if isinstance(body.embedding, nn.Embedding)
            else [body.embedding.weight.T, body.embedding.bias[None]],
        }
        if settings.model.positions == "learned":
            self._views["positions"] = [body.positions]
        self._weights = {name: AdamRows(_stacked(views), settings.train) for name, views in self._views.items()}
        short_basis = sum(map(len, self._views["basis"])) < _BASIS_PER_DIM * padded(dim)
        self._pass = ProductPass if short_basis and settings.model.truncate is None else CoordinatePass

    def train(self, batches: Sequence[Rows]) -> NDArray[np.float64]:
        with np.errstate(all="ignore"):
            return steps_until_diverged(self._run(rows, learn=True) for rows in batches)

    def evaluate(self, rows: Rows, *, clean: bool = False) -> dict[str, float]:
        with np.errstate(all="ignore"):
            chunks = self._task.in_chunks(rows, _EVALUATION_TOKENS)
            return {RMSE.name: sum(self._run(chunk, clean=clean) for chunk in chunks)}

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

    def _run(self, rows: Rows, *, learn: bool = False, clean: bool = False) -> float:
        """The summed squared error on `rows`; with `learn`, also one optimiser step."""
        task, weights = self._task, self._weights
        starts, at, places = tokens.pack(task.offsets[rows], task.offsets[rows + 1])
        count, lengths = len(at), starts[1:] - starts[:-1]
        positions = np.arange(lengths.max())

        ids, slots = tokens.distinct(task.inputs[at], self._scratch) if task.vocab_size else (None, np.arange(count))
        embedded = count if ids is None else len(ids)
        vectors = np.empty((embedded + len(positions), self._positions.shape[1]), np.float32)
        if ids is None:
            inputs = np.concatenate([task.inputs[at], np.ones((count, 1), np.float32)], axis=1)
            np.matmul(inputs, weights["embedding"].read(), out=vectors[:embedded])
        else:
            weights["embedding"].read(ids, vectors[:embedded])
        vectors[embedded:] = (
            weights["positions"].read(positions) if "positions" in weights else self._positions[positions]
        )

        y = NOTHING if task.outputs else self._vector_targets(at, clean)
        batch, biases = Batch(starts, len(positions), vectors, slots, places + embedded, y), weights["biases"].read()
        forward = self._pass(self._settings, self._c, weights["basis"].read(), biases, batch)
        last, targets = forward.last[:count], len(rows) if task.pooled else count
        if task.outputs:
            pooled = np.add.reduceat(last, starts[:-1]) / lengths if task.pooled else last
            miss = pooled + biases[-1, 0] - task.targets.values(rows if task.pooled else at, clean=clean)[:, 0]
            error, d_miss, d_norm = float(miss @ miss), miss * (2 / targets), 0.0
            d_last = np.repeat(d_miss / lengths, lengths) if task.pooled else d_miss
        else:  # |x − y|² = |x|² − 2⟨x,y⟩ + |y|²
            error = abs(float((forward.norm[:count] - 2 * last + forward.target_norm[:count]).sum()))
            d_miss, d_last, d_norm = np.zeros(1), np.full(count, -2 / targets, np.float32), 1 / targets
        if not learn:
            forward.discard()
            return error

        gradients = forward.backward(d_last, d_norm)
        gradients.biases[-1, 0] = d_miss.sum()
        weights["basis"].step(gradients.basis)
        weights["biases"].step(gradients.biases)
        d_embedded = gradients.vectors[:embedded]
        weights["embedding"].step(inputs.T @ d_embedded if ids is None else d_embedded, ids)
        if "positions" in weights:
            weights["positions"].step(gradients.vectors[embedded:], positions)
        return error

    def _vector_targets(self, at: Rows, clean: bool) -> Matrix:
        targets = self._task.targets
        rows, starts = targets.locate(at)
        scale = 0.0 if clean else targets.noise_scale
        return tokens.fetch_targets(targets.table, rows, targets.gaussians[None], starts, scale, columns_for(len(at)))


def _basis(block: Block) -> list[Tensor]:
    weights = (block.qkv.weight, block.attention_out.weight.T, block.hidden.weight, block.hidden_out.weight.T)
    return [*weights, block.shift[None]]


def _stacked(views: list[Tensor]) -> Matrix:
    width = max(view.shape[1] for view in views)
    return np.concatenate([np.pad(view.detach().numpy(), ((0, 0), (0, width - view.shape[1]))) for view in views])
