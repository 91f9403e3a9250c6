"""HyT with a leading axis of members on every weight. No operation mixes members, so a NaN stays in its own."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from hyt_core.models.hyt.cohort.data import Batch
from hyt_core.models.hyt.cohort.operations import Operations
from hyt_core.settings import ModelSettings
from hyt_core.tasks.shape import Shape
from hyt_core.training.predictor import points_and_terms


@dataclass(frozen=True)
class BatchedPredictor:
    weights: dict[str, Tensor]  # named as in a `Predictor`, each with a leading axis of members
    log_c: Tensor  # [members]
    settings: ModelSettings
    shape: Shape
    operations: Operations

    def features(self, inputs: Tensor, positions: Tensor, batch: Batch, *, every_token: bool) -> Tensor:
        """Return the read-out's input [members, K, width], given embeddings or real vectors [members, N, ·]."""
        x = self._add(self._linear("body.embedding", inputs) if self.shape.input_dim else inputs, positions)
        for block in (name.removesuffix(".shift") for name in self.weights if name.endswith(".shift")):
            qkv = self._linear(f"{block}.qkv", self._normalised(f"{block}.attention_norm", x))
            attended = self.operations.attend(
                qkv, batch.slots.first, batch.slots.stop, self.settings.heads, self.shape.causal
            )
            x = self._add(x, self._linear(f"{block}.attention_out", attended))
            hidden = self._linear(f"{block}.hidden", self._normalised(f"{block}.hidden_norm", x)).relu()
            x = self._add(x, self._linear(f"{block}.hidden_out", hidden))
            x = self._add(x, self.weights[f"{block}.shift"][:, None])
        limit = self.settings.truncate
        if limit is not None:
            x = x.clamp(-limit, limit)
        if self.shape.pairwise:
            points, terms = points_and_terms(x, self.settings.node_bias)
            first, second = points.unflatten(1, (-1, 2)).unbind(2)
            gaps = self._add(-first, second).norm(dim=-1, keepdim=True)
            distances: Tensor = 2 * (gaps + terms.unflatten(1, (-1, 2)).sum(2))
            return distances
        x = self._normalised("final_norm", x)
        if self.shape.pooled:
            pooled: Tensor = _SumOfEachSequence.apply(x, batch, self.operations)  # type: ignore[no-untyped-call]
            return pooled / batch.targets.length.clamp_min(1)[..., None]
        return x if every_token else take_rows(x, batch.targets.slot)  # each slot at most once, so backward is exact

    def read_out(self, features: Tensor) -> Tensor:
        if self.shape.pairwise:
            return features * self.weights["readout.log_scale"].exp()[:, None, None]
        return self._linear("readout", features) if self.shape.outputs else features

    def _add(self, u: Tensor, v: Tensor) -> Tensor:
        return u + v if u.shape[-1] == 1 else self.operations.add(u, v, self.log_c)  # on a line, T is +

    def _linear(self, name: str, x: Tensor) -> Tensor:
        weight = self.weights[f"{name}.weight"].mT
        bias = self.weights.get(f"{name}.bias")
        if bias is None:
            return torch.bmm(x, weight)
        offset = self.weights.get(f"{name}.log_prior")
        return torch.baddbmm((bias if offset is None else bias + offset)[:, None], x, weight)

    def _normalised(self, name: str, x: Tensor) -> Tensor:
        if f"{name}.weight" not in self.weights:
            return x
        gain, bias = self.weights[f"{name}.weight"][:, None], self.weights[f"{name}.bias"][:, None]
        return torch.addcmul(bias, nn.functional.layer_norm(x, x.shape[-1:]), gain)


def take_rows(x: Tensor, rows: Tensor) -> Tensor:
    return x.gather(1, rows[..., None].expand(-1, -1, x.shape[2]))


class _SumOfEachSequence(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, batch: Batch, operations: Operations) -> Tensor:
        context.batch = batch
        return operations.sum_runs(x, batch.slots.number, batch.targets.slot, batch.targets.length)

    @staticmethod
    def backward(context: Any, *d_sums: Tensor) -> tuple[Tensor, None, None]:
        slots, lengths = context.batch.slots, context.batch.targets.length
        real = slots.number < lengths.sum(1, keepdim=True)
        return take_rows(d_sums[0], slots.sequence) * real[..., None], None, None
