"""HyT, the hyperbolic transformer. This file is its definition; the fast engines are tested against it.

Every ⊕ in the paper sits between an exp₀ and a log₀, so the model runs wholly on tangent vectors at the origin:
it is an ordinary transformer with `tangent_add` for each residual +. As in the paper there is no dropout, no 1/√s
in the attention scores, and by default no normalisation.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn

from hyt_core.settings import ModelSettings
from hyt_core.tasks.shape import Shape
from hyt_core.training.predictor import CurvedModel, Predictor


def sinusoids(length: int, dim: int, norm: float) -> Tensor:
    """Sine and cosine positions, [length, dim], scaled so that a row has the given norm (about, if dim is odd)."""
    column = torch.arange(dim)
    angle = torch.arange(length, dtype=torch.float64)[:, None] * 10000.0 ** (-(column - column % 2).double() / dim)
    return (torch.where(column % 2 == 0, angle.sin(), angle.cos()) * norm / math.sqrt(dim / 2)).float()


def normalisation(settings: ModelSettings) -> nn.Module:
    return nn.LayerNorm(settings.dim) if settings.norm == "layer" else nn.Identity()


class Block(nn.Module):
    def __init__(self, settings: ModelSettings, causal: bool) -> None:
        super().__init__()
        dim = settings.dim
        inner = settings.heads * settings.head_dim
        self.heads, self.causal = settings.heads, causal
        self.attention_norm, self.hidden_norm = normalisation(settings), normalisation(settings)
        self.qkv = nn.Linear(dim, 3 * inner, bias=False)  # U_q, U_k, U_v
        self.attention_out = nn.Linear(inner, dim, bias=False)  # U_f
        self.hidden = nn.Linear(dim, settings.hidden)  # U₁, l₁
        self.hidden_out = nn.Linear(settings.hidden, dim, bias=False)  # U₂
        self.shift = nn.Parameter(torch.zeros(dim))  # l₂
        nn.init.normal_(self.attention_out.weight, std=dim**-0.5)
        nn.init.normal_(self.hidden_out.weight, std=dim**-0.5)

    def forward(self, x: Tensor, mask: Tensor, add: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        qkv = self.qkv(self.attention_norm(x))
        q, k, v = qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)  # each [B, h, L, s]
        keys = None if self.causal else mask[:, None, None, :]  # padding comes last, so a causal mask hides it too
        attended = nn.functional.scaled_dot_product_attention(q, k, v, keys, is_causal=self.causal, scale=1.0)
        x = add(x, self.attention_out(attended.transpose(1, 2).flatten(2)))
        x = add(x, self.hidden_out(self.hidden(self.hidden_norm(x)).relu()))
        return add(x, self.shift)


class HyT(CurvedModel):
    """Maps token ids [B, L], or with `input_dim` real vectors [B, L, input_dim], to tangent vectors [B, L, dim].

    `mask` [B, L] is true at real tokens; outputs at padding mean nothing.
    """

    positions: Tensor

    def __init__(
        self,
        settings: ModelSettings,
        curvature: float,
        *,
        vocab_size: int = 0,
        input_dim: int = 0,
        max_length: int = 512,
        causal: bool = False,
    ) -> None:
        super().__init__(settings, curvature)
        self.truncate = settings.truncate
        self.embedding = nn.Linear(input_dim, settings.dim) if input_dim else nn.Embedding(vocab_size, settings.dim)
        with torch.no_grad():
            for weight in self.embedding.parameters():
                weight.normal_(std=settings.init_scale / math.sqrt(settings.dim * max(input_dim, 1)))
        positions = sinusoids(max_length, settings.dim, 0 if settings.positions == "none" else settings.init_scale)
        if settings.positions == "learned":
            self.positions = nn.Parameter(positions)
        else:
            self.register_buffer("positions", positions, persistent=False)
        self.blocks = nn.ModuleList(Block(settings, causal) for _ in range(settings.depth))

    def embed(self, inputs: Tensor) -> Tensor:
        """The residual stream as it enters the first block."""
        return self.add(self.embedding(inputs), self.positions[: inputs.shape[1]])

    def forward(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is None:
            mask = torch.ones(inputs.shape[:2], dtype=torch.bool, device=inputs.device)
        x = self.embed(inputs)
        for block in self.blocks:
            x = block(x, mask, self.add)
        return x if self.truncate is None else x.clamp(-self.truncate, self.truncate)


class NodeTable(HyT):
    """One tangent vector for each node: what is left of HyT without its blocks and its positions."""

    def __init__(self, settings: ModelSettings, curvature: float, nodes: int) -> None:
        super().__init__(replace(settings, positions="none"), curvature, vocab_size=nodes, max_length=1)
        self.blocks = nn.ModuleList()

    def embed(self, inputs: Tensor) -> Tensor:
        vectors: Tensor = self.embedding(inputs)
        return vectors


def hyt_predictor(settings: ModelSettings, curvature: float, shape: Shape) -> Predictor:
    """Build HyT with a task's read-out."""
    body = HyT(
        settings,
        curvature,
        vocab_size=shape.vocab_size,
        input_dim=shape.input_dim,
        max_length=shape.max_length,
        causal=shape.causal,
    )
    final_norm = normalisation(settings) if shape.outputs else None
    return Predictor(body, settings.dim, curvature, shape, final_norm, node_bias=settings.node_bias)
