"""The compiled engine of `transformer` and `lorentz`, for a CPU. Against the reference engine:

- a batch's tokens lie end to end, with no padding
- all that lies between two matrix products is one kernel
- a vocabulary's logits, their loss and their gradient are one pass, a cache's worth at a time

The weights, the optimiser and the checkpoints are the reference engine's own.
"""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from hyt_core.models.hyt.compiled.lanes import WIDTH, padded
from hyt_core.models.hyt.compiled.losses import Doubles, cross_entropy
from hyt_core.models.hyt.compiled.tokens import Index
from hyt_core.models.transformer import kernels
from hyt_core.models.transformer.lorentz import LorentzBlock
from hyt_core.models.transformer.standard import Block, Transformer
from hyt_core.tasks.metrics import ERROR, LOSS, RMSE
from hyt_core.tasks.objectives import Sums
from hyt_core.tasks.splits import Rows
from hyt_core.training.predictor import Logits
from hyt_core.training.reference import ReferenceEngine

_LOGITS_AT_ONCE = 2**20
_FEWEST_ROWS = 128  # of logits at once, or a wide read-out would be read again for every few rows
_STANDARD = -1.0  # in place of a curvature


class _Kernel(torch.autograd.Function):
    """Runs a kernel on some matrices, and its twin for their gradients. `fixed` are its further arguments."""

    @staticmethod
    def forward(ctx: Any, forward: Any, backward: Any, fixed: tuple[object, ...], *matrices: Tensor) -> Tensor:
        ctx.backward_kernel = backward
        ctx.arguments = (*(matrix.detach().numpy() for matrix in matrices), *fixed)
        return torch.from_numpy(forward(*ctx.arguments))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradients = ctx.backward_kernel(gradient.contiguous().numpy(), *ctx.arguments)
        return None, None, None, *map(torch.from_numpy, gradients)


_run: Callable[..., Tensor] = _Kernel.apply


def _norm(x: Tensor, norm: nn.Module) -> Tensor:
    assert isinstance(norm, nn.RMSNorm)
    return _run(kernels.rms_norm, kernels.rms_norm_backward, (norm.eps,), x, norm.weight[None])


def _swiglu(gate_and_up: Tensor) -> Tensor:
    gate, up = gate_and_up.chunk(2, dim=-1)
    if gate.shape[1] < WIDTH:
        return nn.functional.silu(gate) * up
    return _run(kernels.swiglu, kernels.swiglu_backward, (), gate_and_up)


def _block(x: Tensor, block: Block, starts: Index, turns: Tensor, curvature: float) -> Tensor:
    """`Block.forward`, on packed tokens [T, dim]."""
    c = float(curvature) if isinstance(block, LorentzBlock) else _STANDARD

    def add(x: Tensor, update: Tensor, branch: int) -> Tensor:
        if not isinstance(block, LorentzBlock):
            return x + update
        share = block.log_branch_weights[branch].sigmoid().view(1, 1)
        return _run(kernels.residual, kernels.residual_backward, (c,), x, update.float(), share)

    qkv = block.qkv(_norm(x, block.attention_norm)).float()
    fixed = starts, turns.flatten(1).numpy(), c, block.causal
    x = add(x, block.attention_out(_run(kernels.attention, kernels.attention_backward, fixed, qkv)), 0)
    gate_and_up = block.gate_and_up(_norm(x, block.hidden_norm)).float()
    return add(x, block.down(_swiglu(gate_and_up)), 1)


class PackedEngine(ReferenceEngine):
    name: ClassVar[str] = "compiled"

    def _features(self, rows: Rows, *, step: int, clean: bool) -> tuple[Tensor, Tensor]:
        body = self._model.body
        assert isinstance(body, Transformer)
        batch = self._task.batch(rows, step, clean=clean)
        lengths = batch.mask.sum(1)
        starts = np.concatenate([[0], np.cumsum(lengths)])
        x: Tensor = body.embedding(torch.from_numpy(batch.inputs[batch.mask]))
        with self._precision():
            for block in body.blocks:
                assert isinstance(block, Block)
                x = _block(x, block, starts, body.turns, body.curvature)
        if batch.scored is not None:
            x = x[torch.from_numpy(batch.scored)]
        x = _norm(x, self._model.final_norm)
        if self._task.pooled:
            x = torch.segment_reduce(x, "mean", lengths=torch.from_numpy(lengths))
        return x, torch.from_numpy(batch.targets)

    def _backward(self, features: Tensor, targets: Tensor) -> float:
        readout = self._model.readout
        if not self._model.shape.predicts_tokens:
            return super()._backward(features, targets)
        assert isinstance(readout, Logits)
        weight, bias = self._padded_readout()
        d_features = torch.empty_like(features)
        d_weight = torch.zeros(weight.shape)
        d_bias = torch.zeros_like(bias)
        loss = 0.0
        with torch.no_grad():
            for chunk, inputs, d_logits, sums in self._scored(features, targets, weight, bias, d_bias):
                loss += float(sums[0])
                d_features[chunk] = d_logits @ weight
                if d_logits.dtype == d_weight.dtype:
                    d_weight.addmm_(d_logits.T, inputs)
                else:
                    d_weight += d_logits.T @ inputs
        readout.weight.grad = d_weight[: readout.out_features]
        readout.bias.grad = d_bias[0, : readout.out_features]
        features.backward(d_features)
        return loss

    def _add_scores(self, totals: Sums, features: Tensor, targets: Tensor) -> None:
        if not self._model.shape.predicts_tokens:
            return super()._add_scores(totals, features, targets)
        for *_, sums in self._scored(features, targets, *self._padded_readout(), None):
            totals.add(dict(zip((LOSS.name, ERROR.name, RMSE.name), sums, strict=True)))
        return None

    def _check_causal(self) -> None:
        """The model is ours, and a test holds it to that."""

    def _padded_readout(self) -> tuple[Tensor, Tensor]:
        """Return the weight in the products' precision, and the bias [1, classes]. The padding has probability 0."""
        readout = self._model.readout
        assert isinstance(readout, Logits)
        spare = padded(readout.out_features) - readout.out_features
        weight = nn.functional.pad(readout.weight.detach(), (0, 0, 0, spare)).to(self._dtype)
        return weight, nn.functional.pad(readout.bias.detach() + readout.log_prior, (0, spare), value=-np.inf)[None]

    def _scored(
        self, features: Tensor, targets: Tensor, weight: Tensor, bias: Tensor, d_bias: Tensor | None
    ) -> Iterator[tuple[slice, Tensor, Tensor, Doubles]]:
        """Yield each chunk, its features, and the sums of its measures. Given `d_bias`, also its logits' gradient."""
        classes = targets[:, 0].long().numpy()
        scale = 0.0 if d_bias is None else 1 / len(classes)
        step = max(_LOGITS_AT_ONCE // len(weight), _FEWEST_ROWS)
        for chunk in (slice(start, start + step) for start in range(0, len(classes), step)):
            inputs = features[chunk].detach().to(weight.dtype)
            logits = (inputs @ weight.T).float()
            summed_into = bias if d_bias is None else d_bias  # which a scale of 0 leaves alone
            sums = cross_entropy(logits.numpy(), bias.numpy(), classes[chunk], scale, summed_into.numpy())
            yield chunk, inputs, logits if d_bias is None else logits.to(weight.dtype), sums
