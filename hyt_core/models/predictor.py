"""A model together with the read-out that its task needs."""

import math

import torch
from torch import Tensor, nn

from hyt_core.geometry import tangent_add
from hyt_core.models.custom import call_factory, load_factory
from hyt_core.models.hyt import HyT, normalisation
from hyt_core.models.shape import Shape
from hyt_core.settings import InputError, ModelSettings

_CAUSAL_PROBES = 16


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

    def __init__(self, body: nn.Module, settings: ModelSettings, curvature: float, shape: Shape) -> None:
        super().__init__()
        self.body, self.dim, self.curvature, self.shape = body, settings.dim, curvature, shape
        self.final_norm = normalisation(settings) if shape.outputs and settings.kind == "hyt" else nn.Identity()
        self.readout = _readout(settings.dim, shape)

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        prediction: Tensor = self.readout(self.features(inputs, mask))
        return prediction

    def features(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """Return what enters the read-out, so that a wide one can be applied to a few rows at a time."""
        if self.shape.pairwise:
            x, y = self.encode_alone(inputs.flatten()).unflatten(0, (-1, 2)).unbind(1)  # each [pairs, dim]
            gap = self.body.add(-x, y) if isinstance(self.body, HyT) else tangent_add(-x, y, self.curvature)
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
        original, mask = ids.expand_as(later).contiguous(), torch.ones_like(later)
        changed = torch.where(later, (original + 1) % self.shape.vocab_size, original)
        before, after = self._encode(original, mask)[~later], self._encode(changed, mask)[~later]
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


def build_predictor(
    settings: ModelSettings, curvature: float, shape: Shape, seed: int, factory_source: str | None = None
) -> Predictor:
    """Build a model. Its initial weights depend on the seed and not on the curvature, which pairs the curvatures."""
    factory = load_factory(settings.factory, factory_source) if settings.factory else HyT
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        body = call_factory(factory, settings, curvature, shape)
        if not isinstance(body, nn.Module):
            raise InputError(f"must return a torch.nn.Module, got {type(body).__name__}", "model.factory")
        return Predictor(body, settings, curvature, shape)


def _readout(dim: int, shape: Shape) -> nn.Module:
    if shape.pairwise:
        return Scale()
    if shape.categorical:
        return Logits(dim, shape.outputs)
    return nn.Linear(dim, shape.outputs) if shape.outputs else nn.Identity()
