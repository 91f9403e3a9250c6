"""A model together with the read-out that its task needs."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hyt_core.geometry import tangent_add
from hyt_core.geometry.tangent import tangent_add_each
from hyt_core.settings import InputError
from hyt_core.tasks.shape import Shape

_CAUSAL_PROBES = 16


class CurvedModel(nn.Module):
    """A model on the Poincaré ball's tangent space. Its trials report its radius, and its curvature can be learned.

    `curvature` is a plain float, so no change of dtype or device can round it. A learned curvature is that times
    exp(`log_curvature_ratio`).
    """

    curvature: float
    log_curvature_ratio: nn.Parameter | None
    embedding: nn.Linear | nn.Embedding

    def embed(self, inputs: Tensor) -> Tensor:
        """Return the residual stream as it enters the first block."""
        raise NotImplementedError

    def current_curvature(self) -> float:
        ratio = self.log_curvature_ratio
        return self.curvature if ratio is None else self.curvature * ratio.detach().double().exp().item()

    def add(self, u: Tensor, v: Tensor) -> Tensor:
        """Möbius addition of tangent vectors, at the model's curvature."""
        if self.log_curvature_ratio is None:
            return tangent_add(u, v, self.curvature)
        # Unchecked, so that a curvature which has overflowed is a divergence and not an error.
        return tangent_add_each(u, v, self.curvature * self.log_curvature_ratio.double().exp())


class Logits(nn.Linear):
    """A linear read-out added to the log of the training frequencies.

    An untrained model then scores about the baseline, and weight decay pulls towards the baseline too.
    """

    log_prior: Tensor

    def __init__(self, dim: int, classes: int) -> None:
        super().__init__(dim, classes)
        nn.init.zeros_(self.bias)
        self.register_buffer("log_prior", torch.zeros(classes))

    def forward(self, input: Tensor) -> Tensor:
        return nn.functional.linear(input, self.weight, self.bias + self.log_prior)


class Scale(nn.Module):
    """Multiplies by one learned positive number."""

    def __init__(self) -> None:
        super().__init__()
        self.log_scale = nn.Parameter(torch.zeros(()))

    def forward(self, distances: Tensor) -> Tensor:
        return distances * self.log_scale.exp()


class Predictor(nn.Module):
    """Gives one row for each target: [real tokens, width], or [sequences, width] when pooled."""

    def __init__(
        self, body: nn.Module, dim: int, curvature: float, shape: Shape, final_norm: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.body, self.dim, self.curvature, self.shape = body, dim, curvature, shape
        self.final_norm = final_norm or nn.Identity()
        self.readout = _readout(dim, shape)

    def starting_from(self, prior: NDArray[np.float64] | None) -> Self:
        """Let a read-out of logits start at the classes' training frequencies."""
        if isinstance(self.readout, Logits) and prior is not None:
            self.readout.log_prior.copy_(torch.from_numpy(np.log(prior)))
        return self

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        prediction: Tensor = self.readout(self.features(inputs, mask))
        return prediction

    def features(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """Return what enters the read-out, so that a wide one can be applied to a few rows at a time."""
        if self.shape.pairwise:
            x, y = self.encode_alone(inputs.flatten()).unflatten(0, (-1, 2)).unbind(1)  # each [pairs, dim]
            gap = self.body.add(-x, y) if isinstance(self.body, CurvedModel) else tangent_add(-x, y, self.curvature)
            distances: Tensor = 2 * gap.norm(dim=-1, keepdim=True)
            return distances
        x = self.final_norm(self._encode(inputs, mask))
        return torch.where(mask[..., None], x, 0).sum(1) / mask.sum(1, keepdim=True) if self.shape.pooled else x[mask]

    def encode_alone(self, ids: Tensor) -> Tensor:
        """Encode each id [n] as a sequence of its own, to tangent vectors [n, dim]."""
        return self._encode(ids[:, None], torch.ones_like(ids, dtype=torch.bool)[:, None])[:, 0]

    def count_parameters(self) -> tuple[int, int]:
        """Count all parameters, and those outside the token and position embeddings and a vocabulary's read-out."""
        tables = [module for module in self.modules() if isinstance(module, nn.Embedding | nn.EmbeddingBag)]
        embeddings = [weight for table in tables for weight in table.parameters()]
        embeddings += self.readout.parameters() if self.shape.predicts_tokens else ()
        excluded = {*map(id, embeddings), id(getattr(self.body, "positions", None))}
        sizes = {id(weight): weight.numel() for weight in self.parameters()}
        return sum(sizes.values()), sum(size for key, size in sizes.items() if key not in excluded)

    @torch.no_grad()
    def check_causal(self, ids: Tensor) -> None:
        """Raise `InputError` if changing the end of the sequence `ids` [L] changes an earlier output."""
        cuts = torch.linspace(1, len(ids), _CAUSAL_PROBES, device=ids.device).long()
        later = torch.arange(len(ids), device=ids.device) >= cuts[:, None]  # [probes, L]
        original = ids.expand_as(later).contiguous()
        mask = torch.ones_like(later)
        changed = torch.where(later, (original + 1) % self.shape.vocab_size, original)
        before = self._encode(original, mask)[~later]
        after = self._encode(changed, mask)[~later]
        if (before - after).abs().max() > 1e-5 * before.abs().max():
            raise InputError(
                "next_token needs a causal model, and this one's output at a position depends on later tokens. "
                "Give the factory a keyword causal=False, and when it is True hide later positions from attention",
                "model.factory",
            )

    def portable_state(self, center: float, unit: float) -> dict[str, Tensor]:
        """Copy the weights to the CPU, with the read-out rescaled to predict center + unit·p."""
        state = {name: value.detach().cpu().contiguous().clone() for name, value in self.state_dict().items()}
        if self.shape.pairwise:
            state["readout.log_scale"] += math.log(unit)
        elif self.shape.outputs:
            state["readout.weight"] *= unit
            state["readout.bias"] = center + unit * state["readout.bias"]
        return state

    def _encode(self, inputs: Tensor, mask: Tensor) -> Tensor:
        x = self.body(inputs, mask)
        if not isinstance(x, Tensor) or x.shape != (*mask.shape, self.dim):
            got = tuple(x.shape) if isinstance(x, Tensor) else type(x).__name__
            raise InputError(
                f"forward must return shape {(*mask.shape, self.dim)}, got {got}. That is [batch, length, model.dim] "
                "on every task: the task adds its own pooling and read-out, so return no logits",
                "model.factory",
            )
        return x


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw initial weights from the seed alone. They do not depend on the curvature, which pairs the curvatures."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def _readout(dim: int, shape: Shape) -> nn.Module:
    if shape.pairwise:
        return Scale()
    if shape.categorical:
        return Logits(dim, shape.outputs)
    return nn.Linear(dim, shape.outputs) if shape.outputs else nn.Identity()
