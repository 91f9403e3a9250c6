"""HyT with a leading axis of members on every weight. No operation mixes members, so a NaN stays in its own."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from hyt_core.settings import ModelSettings
from hyt_core.training.engines.cohort.data import Batch

Add = Callable[[Tensor, Tensor, Tensor], Tensor]  # `tangent_add` on [N, dim], with a curvature [N, 1] for each row


def squared_errors(
    weights: dict[str, Tensor], curvatures: Tensor, batch: Batch, settings: ModelSettings, add: Add, *, pooled: bool
) -> tuple[Tensor, Tensor]:
    """Each member's summed squared error, and its number of targets. `weights` are named as in a `Predictor`."""
    inputs, mask, targets = batch
    members, rows, length = mask.shape
    shape = (members, rows, length, settings.dim)
    c = curvatures[:, None].repeat_interleave(rows * length, 0).clone()

    def plus(u: Tensor, v: Tensor) -> Tensor:
        # The compiler specialises on what a view is a view of. This reshape, which matmul uses too, hides that.
        u, v = (torch.ops.aten._unsafe_view(x.expand(shape).contiguous(), (len(c), settings.dim)) for x in (u, v))
        return add(u, v, c).view(shape)

    def linear(name: str, x: Tensor) -> Tensor:
        y: Tensor = torch.bmm(x.flatten(1, 2), weights[f"{name}.weight"].mT).unflatten(1, x.shape[1:3])
        return y + weights[f"{name}.bias"][:, None, None] if f"{name}.bias" in weights else y

    if inputs.is_floating_point():
        x = linear("body.embedding", inputs)
    else:
        table = weights["body.embedding.weight"]
        places = inputs + torch.arange(members, device=inputs.device)[:, None, None] * table.shape[1]
        x = table.flatten(0, 1).index_select(0, places.flatten()).view(shape)
    x = plus(x, weights["body.positions"][:, None, :length])

    keys = (mask | (torch.arange(length, device=mask.device) == 0)).flatten(0, 1)  # an empty row attends to something
    for block in (f"body.blocks.{number}" for number in range(settings.depth)):
        qkv = linear(f"{block}.qkv", x).view(members * rows, length, 3, settings.heads, settings.head_dim)
        q, k, v = nn.functional.pad(qkv, (0, -settings.head_dim % 8)).permute(2, 0, 3, 1, 4)  # as fused attention needs
        attended = nn.functional.scaled_dot_product_attention(q, k, v, keys[:, None, None, :], scale=1.0)
        attended = attended[..., : settings.head_dim].transpose(1, 2).reshape(members, rows, length, -1)
        x = plus(x, linear(f"{block}.attention_out", attended))
        x = plus(x, linear(f"{block}.hidden_out", linear(f"{block}.hidden", x).relu()))
        x = plus(x, weights[f"{block}.shift"][:, None, None])
    if settings.truncate is not None:
        x = x.clamp(-settings.truncate, settings.truncate)

    if pooled:
        x = torch.where(mask[..., None], x, 0).sum(2, keepdim=True) / mask.sum(2).clamp_min(1)[..., None, None]
        mask = mask[..., :1]
    predictions = linear("readout", x) if "readout.weight" in weights else x
    return torch.where(mask[..., None], predictions - targets, 0).square().sum((1, 2, 3)), mask.sum((1, 2))
