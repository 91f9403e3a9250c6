"""A constructed network as a torch module."""

import torch
from torch import Tensor, nn

from hyt_core.models.kst.arithmetic import activate, runs
from hyt_core.models.kst.layers import Layer
from hyt_core.models.kst.sizes import Sizes
from hyt_core.settings import InputError


class ColumnLayer(nn.Module):
    def __init__(self, layer: Layer, columns: int) -> None:
        super().__init__()
        self.weight, self.bias = (
            nn.Parameter(torch.from_numpy(part), requires_grad=False) for part in layer.dense(columns)
        )
        self.activations = runs(layer)

    def forward(self, x: Tensor) -> Tensor:
        summed = self.weight @ x + self.bias
        return torch.cat([activate(torch, name, summed[..., units, :]) for name, units in self.activations], -2)


class KolmogorovArnoldTransformer(nn.Module):
    def __init__(
        self, sizes: Sizes, encoder: list[Layer], attention: dict[str, list[list[int]]], decoder: list[Layer]
    ) -> None:
        super().__init__()
        self.shape = (sizes.d, sizes.n)
        self.encoder = nn.Sequential(*(ColumnLayer(layer, sizes.n) for layer in encoder))
        matrices = {name: torch.tensor(rows, dtype=torch.float64) for name, rows in attention.items()}
        self.attention = nn.ParameterDict(matrices).requires_grad_(False)
        self.decoder = nn.Sequential(*(ColumnLayer(layer, sizes.n) for layer in decoder))

    def forward(self, x: Tensor) -> Tensor:
        head = self.attention
        if head["key"].dtype != torch.float64:
            raise InputError("the weights hold the labels in their low bits, so the module must stay in float64")
        if x.shape[-2:] != self.shape or not ((x >= 0) & (x <= 1)).all():
            raise InputError(f"must have shape [..., {self.shape[0]}, {self.shape[1]}] and lie in [0, 1]", "x")
        y = self.encoder(x.double())
        shares = ((head["key"] @ y).mT @ (head["query"] @ y)).softmax(-2)
        output: Tensor = self.decoder(y + head["output"] @ head["value"] @ y @ shares)
        return output
