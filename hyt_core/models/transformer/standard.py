"""The standard transformer:

- rotary positions, and no table of positions
- pre-norm blocks, with RMSNorm
- fused attention, causal if the task is
- a SwiGLU feed-forward layer
- no biases and no dropout. The task adds a last RMSNorm and an untied read-out

`Block.attend` and `Block.add` are the only two steps that depend on the geometry. `lorentz.py` replaces them.
"""

import torch
from torch import Tensor, nn

from hyt_core.settings import ModelSettings
from hyt_core.tasks.shape import Shape
from hyt_core.training.predictor import Body

_ROTARY_BASE = 10_000
_NORM_EPSILON = 1e-6


def rms_norm(dim: int) -> nn.RMSNorm:
    return nn.RMSNorm(dim, _NORM_EPSILON)


def rotary_turns(length: int, head_dim: int) -> Tensor:
    """Return the cosine and sine [length, head_dim / 2, 2] of the angle by which each position turns each plane."""
    frequencies = _ROTARY_BASE ** -(torch.arange(0, head_dim, 2, dtype=torch.float64) / head_dim)
    angles = torch.outer(torch.arange(length, dtype=torch.float64), frequencies)
    return torch.stack([angles.cos(), angles.sin()], dim=-1).float()


def rotate(x: Tensor, turns: Tensor) -> Tensor:
    """Turn each pair of neighbouring coordinates of x [B, h, L, s], as a product of complex numbers."""
    planes = torch.view_as_complex(x.unflatten(-1, (-1, 2)))
    return torch.view_as_real(planes * torch.view_as_complex(turns)).flatten(-2)


class Block(nn.Module):
    def __init__(self, settings: ModelSettings, causal: bool) -> None:
        super().__init__()
        dim = settings.dim
        inner = settings.heads * settings.head_dim
        self.heads = settings.heads
        self.causal = causal
        self.attention_norm = rms_norm(dim)
        self.qkv = nn.Linear(dim, 3 * inner, bias=False)
        self.attention_out = nn.Linear(inner, dim, bias=False)
        self.hidden_norm = rms_norm(dim)
        self.gate_and_up = nn.Linear(dim, 2 * settings.hidden, bias=False)
        self.down = nn.Linear(settings.hidden, dim, bias=False)

    def forward(self, x: Tensor, turns: Tensor, keys: Tensor | None, c: float | Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(x)).to(x.dtype)  # [B, L, 3·h·s]
        q, k, v = qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)  # each [B, h, L, s]
        attended = self.attend(rotate(q, turns), rotate(k, turns), v, keys, c)  # [B, h, L, s]
        x = self.add(x, self.attention_out(attended.transpose(1, 2).flatten(2)), 0, c)

        gate, up = self.gate_and_up(self.hidden_norm(x)).chunk(2, dim=-1)  # each [B, L, hidden]
        return self.add(x, self.down(nn.functional.silu(gate) * up), 1, c)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, keys: Tensor | None, c: float | Tensor) -> Tensor:
        return nn.functional.scaled_dot_product_attention(q, k, v, keys, is_causal=self.causal)

    def add(self, x: Tensor, update: Tensor, branch: int, c: float | Tensor) -> Tensor:
        """Add a branch's output to the residual stream. Attention is branch 0, and the feed-forward layer is 1."""
        return x + update


class Transformer(Body):
    """Maps token ids [B, L] to vectors [B, L, dim]. `mask` [B, L] is true at real tokens, and padding comes last."""

    turns: Tensor

    def __init__(self, settings: ModelSettings, curvature: float, shape: Shape, block: type[Block] = Block) -> None:
        super().__init__(settings, curvature)
        self.causal = shape.causal
        self.embedding = nn.Embedding(shape.vocab_size, settings.dim)
        nn.init.normal_(self.embedding.weight, std=settings.init_scale * settings.dim**-0.5)
        self.blocks = nn.ModuleList(block(settings, shape.causal) for _ in range(settings.depth))
        self.register_buffer("turns", rotary_turns(shape.max_length, settings.head_dim), persistent=False)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        turns = self.turns[: ids.shape[1]]
        keys = None if self.causal else mask[:, None, None, :]  # a causal mask hides the padding too
        c = self.trainable_curvature()
        x: Tensor = self.embedding(ids)  # [B, L, dim]
        for block in self.blocks:
            x = block(x, turns, keys, c)
        return x
