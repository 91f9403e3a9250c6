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
from hyt_core.geometry.tangent import tangent_add_each, tangent_distances
from hyt_core.settings import InputError, ModelSettings
from hyt_core.tasks.shape import Shape

_CAUSAL_PROBES = 16
_DISTANCES_AT_ONCE = 2**18


class Body(nn.Module):
    """A built-in model without its read-out. Its curvature can be learned.

    `curvature` is a plain float, so no change of dtype or device can round it. A learned curvature is that times
    exp(`log_curvature_ratio`).
    """

    embedding: nn.Linear | nn.Embedding
    blocks: nn.ModuleList

    def __init__(self, settings: ModelSettings, curvature: float) -> None:
        super().__init__()
        self.curvature = curvature
        self.log_curvature_ratio = nn.Parameter(torch.zeros(())) if settings.learn_curvature and curvature else None
        self.attention_width = settings.heads * settings.head_dim

    def trainable_curvature(self) -> float | Tensor:
        """Return c, with its gradient if it is learned."""
        ratio = self.log_curvature_ratio
        return self.curvature if ratio is None else self.curvature * ratio.double().exp()

    @torch.no_grad()
    def current_curvature(self) -> float:
        return float(self.trainable_curvature())


class CurvedModel(Body):
    """A model on the Poincaré ball's tangent space. Its trials report its radius."""

    def embed(self, inputs: Tensor) -> Tensor:
        """Return the residual stream as it enters the first block."""
        raise NotImplementedError

    def add(self, u: Tensor, v: Tensor) -> Tensor:
        """Möbius addition of tangent vectors, at the model's curvature."""
        c = self.trainable_curvature()
        # A learned one is unchecked, so that its overflow is a divergence and not an error.
        return tangent_add_each(u, v, c) if isinstance(c, Tensor) else tangent_add(u, v, c)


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
        self,
        body: nn.Module,
        dim: int,
        curvature: float,
        shape: Shape,
        final_norm: nn.Module | None = None,
        *,
        node_bias: bool = False,
    ) -> None:
        super().__init__()
        self.body, self.dim, self.curvature, self.shape = body, dim, curvature, shape
        self.node_bias = node_bias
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
        if self.shape.ranks:
            ids, places = inputs.unique(return_inverse=True)
            nodes = nn.functional.embedding(places, self.encode_alone(ids))  # [rows, 2 + negatives, dim]
            return self.distances(nodes[:, :1], nodes[:, 1:])[:, 0]
        if self.shape.pairwise:
            points, terms = points_and_terms(self.encode_alone(inputs.flatten()), self.node_bias)
            x, y = points.unflatten(0, (-1, 2)).unbind(1)  # each [pairs, dim]
            gap = self.body.add(-x, y) if isinstance(self.body, CurvedModel) else tangent_add(-x, y, self.curvature)
            distances: Tensor = 2 * (gap.norm(dim=-1, keepdim=True) + terms.unflatten(0, (-1, 2)).sum(1))
            return distances
        x = self.final_norm(self._encode(inputs, mask))
        return torch.where(mask[..., None], x, 0).sum(1) / mask.sum(1, keepdim=True) if self.shape.pooled else x[mask]

    def features_of_fixed_shape(self, inputs: Tensor, mask: Tensor, places: Tensor) -> Tensor:
        """Return `features` by operations whose shapes depend on no value, as a CUDA graph needs.

        Where each token has an output, `places` says which of the rows × length are wanted.
        """
        if self.shape.ranks:
            nodes = self.encode_alone(inputs.flatten()).unflatten(0, inputs.shape)
            return self.distances(nodes[:, :1], nodes[:, 1:])[:, 0]
        if self.shape.pooled:
            return self.features(inputs, mask)
        features: Tensor = self.final_norm(self._encode(inputs, mask).flatten(0, 1).index_select(0, places))
        return features

    def encode_alone(self, ids: Tensor) -> Tensor:
        """Encode each id [n] as a sequence of its own, to tangent vectors [n, dim]."""
        return self._encode(ids[:, None], torch.ones_like(ids, dtype=torch.bool)[:, None])[:, 0]

    def distances(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the distance [..., P, Q] of every encoded node x [..., P, dim] to every y [..., Q, dim]."""
        (x, terms_of_x), (y, terms_of_y) = (points_and_terms(nodes, self.node_bias) for nodes in (x, y))
        c = self.body.trainable_curvature() if isinstance(self.body, Body) else self.curvature
        distances = tangent_distances(x, y, c)
        return distances + 2 * (terms_of_x + terms_of_y.mT) if self.node_bias else distances

    def distances_from(self, nodes: NDArray[np.int64]) -> Iterator[NDArray[np.float64]]:
        """Yield each node's distances to all the graph's nodes. Only a few such rows are ever held at once."""
        ids = torch.arange(self.shape.vocab_size, device=next(self.parameters()).device)
        every = torch.cat([self.encode_alone(some) for some in ids.split(4096)]).double()
        for some in torch.from_numpy(nodes).split(max(_DISTANCES_AT_ONCE // len(every), 16)):
            yield from self.distances(every[some], every).cpu().numpy()

    def count_parameters(self) -> tuple[int, int]:
        """Count all parameters, and those outside the token and position embeddings and a vocabulary's read-out."""
        inner = [*self._outside_the_tables(), *self.final_norm.parameters()]
        inner += () if self.shape.predicts_tokens else self.readout.parameters()
        return sum(weight.numel() for weight in self.parameters()), sum(weight.numel() for weight in inner)

    def training_flops(self, lengths: NDArray[np.int64], targets: int, negatives: int) -> float:
        """Count the operations in the matrix products of a forward and a backward pass over rows of these lengths.

        That is 6 a weight for each vector that it multiplies, 12·L² a coordinate of attention, and 6 a coordinate for
        each distance. The attention of a model that is not built in is unknown, and is left out.
        """
        tokens = float(lengths.sum()) + negatives * len(lengths)
        flops = 6 * tokens * sum(weight.numel() for weight in self._outside_the_tables() if weight.ndim > 1)
        if self.shape.pairwise:
            return flops + 6 * self.dim * (1 + negatives) * targets
        if isinstance(self.body, Body):
            flops += 12 * self.body.attention_width * len(self.body.blocks) * float(lengths @ lengths)
        return flops + 6 * self.dim * self.shape.outputs * targets

    def _outside_the_tables(self) -> list[nn.Parameter]:
        """List the body's weights, but for those that are looked up."""
        tables = [module for module in self.body.modules() if isinstance(module, nn.Embedding | nn.EmbeddingBag)]
        looked_up = {id(weight) for table in tables for weight in table.parameters()}
        looked_up.add(id(getattr(self.body, "positions", None)))
        return [weight for weight in self.body.parameters() if id(weight) not in looked_up]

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
        if isinstance(self.readout, Scale):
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


def points_and_terms(nodes: Tensor, node_bias: bool) -> tuple[Tensor, Tensor]:
    """Split encoded nodes [..., dim] into points and each one's own term [..., 1], which is 0 without `node_bias`."""
    return (nodes[..., :-1], nodes[..., -1:]) if node_bias else (nodes, torch.zeros_like(nodes[..., :1]))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw initial weights from the seed alone. They do not depend on the curvature, which pairs the curvatures."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def _readout(dim: int, shape: Shape) -> nn.Module:
    if shape.pairwise and not shape.ranks:
        return Scale()
    if shape.categorical:
        return Logits(dim, shape.outputs)
    return nn.Linear(dim, shape.outputs) if shape.outputs else nn.Identity()
