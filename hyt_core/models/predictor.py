"""A model together with the read-out that its task needs."""

import torch
from torch import Tensor, nn

from hyt_core.models.custom import load_factory
from hyt_core.models.hyt import HyT
from hyt_core.models.shape import Shape
from hyt_core.settings import InputError, ModelSettings


class Predictor(nn.Module):
    """Gives one row for each target: [real tokens, width], or [sequences, width] when pooled."""

    def __init__(self, body: nn.Module, dim: int, shape: Shape) -> None:
        super().__init__()
        self.body, self.dim, self.shape = body, dim, shape
        self.readout = nn.Linear(dim, shape.outputs) if shape.outputs else nn.Identity()

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        x = self.body(inputs, mask)
        if not isinstance(x, Tensor) or x.shape != (*mask.shape, self.dim):
            got = tuple(x.shape) if isinstance(x, Tensor) else type(x).__name__
            raise InputError(f"forward must return shape {(*mask.shape, self.dim)}, got {got}", "model.factory")
        x = torch.where(mask[..., None], x, 0).sum(1) / mask.sum(1, keepdim=True) if self.shape.pooled else x[mask]
        prediction: Tensor = self.readout(x)
        return prediction

    def portable_state(self, center: float, unit: float) -> dict[str, Tensor]:
        """A copy of the weights on the CPU, with the read-out rescaled to predict center + unit·p."""
        state = {name: value.detach().cpu().contiguous().clone() for name, value in self.state_dict().items()}
        if self.shape.outputs:
            state["readout.weight"] *= unit
            state["readout.bias"] = center + unit * state["readout.bias"]
        return state


def build_predictor(
    settings: ModelSettings, curvature: float, shape: Shape, seed: int, factory_source: str | None = None
) -> Predictor:
    """Initial weights depend on the seed and not on the curvature, which pairs the curvatures of a sweep."""
    build = load_factory(settings.factory, factory_source) if settings.factory else HyT
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        body = build(
            settings, curvature, vocab_size=shape.vocab_size, input_dim=shape.input_dim, max_length=shape.max_length
        )
        if not isinstance(body, nn.Module):
            raise InputError(f"must return a torch.nn.Module, got {type(body).__name__}", "model.factory")
        return Predictor(body, settings.dim, shape)
