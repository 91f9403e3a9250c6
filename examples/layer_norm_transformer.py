"""A standard pre-norm transformer, as an example of `model.kind: custom`. It has no curvature."""

import torch
from torch import Tensor, nn

from hyt_core.settings import ModelSettings


class Transformer(nn.Module):
    def __init__(
        self, settings: ModelSettings, vocab_size: int, input_dim: int, max_length: int, causal: bool, dropout: float
    ) -> None:
        super().__init__()
        dim, self.causal = settings.dim, causal
        self.embedding = nn.Linear(input_dim, dim) if input_dim else nn.Embedding(vocab_size, dim)
        nn.init.normal_(self.embedding.weight, std=settings.init_scale / dim**0.5)
        self.positions = nn.Parameter(torch.randn(max_length, dim) * 0.02)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(dim, settings.heads, 4 * dim, dropout, batch_first=True, norm_first=True)
            for _ in range(settings.depth)
        )

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """Token ids [B, L] or vectors [B, L, input_dim], with `mask` true at real tokens, to [B, L, dim]."""
        x: Tensor = self.embedding(inputs) + self.positions[: inputs.shape[1]]
        later = mask.new_ones(mask.shape[1], mask.shape[1]).triu(1) if self.causal else None
        for block in self.blocks:
            x = block(x, src_mask=later, src_key_padding_mask=~mask)
        return x


def build(
    settings: ModelSettings,
    curvature: float,
    *,
    vocab_size: int,
    input_dim: int,
    max_length: int,
    causal: bool = False,
    dropout: float = 0.0,
) -> nn.Module:
    """Build the model. `causal` is True on next_token, and `dropout` comes from `model.options`."""
    return Transformer(settings, vocab_size, input_dim, max_length, causal, dropout)
