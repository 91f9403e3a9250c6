"""The baseline that the benchmarks compare with: HyT as a careful user would write it.

It uses geoopt's ball, pads each batch to its longest row, keeps the whole embedding and steps torch's fused Adam.
"""

import geoopt
from torch import Tensor, nn

from hyt_core.models.hyt import HyT
from hyt_core.settings import Cell
from hyt_core.tasks.task import Task
from hyt_core.training.reference import ReferenceEngine
from tests.building import build_model


class OnTheBall(nn.Module):
    """The weights of a `HyT`, applied to points of the ball as the paper prints it."""

    def __init__(self, weights: HyT) -> None:
        super().__init__()
        self.weights, self.ball = weights, geoopt.PoincareBall(c=weights.curvature)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        ball, weights = self.ball, self.weights
        x = ball.mobius_add(ball.expmap0(weights.embedding(ids)), ball.expmap0(weights.positions[: ids.shape[1]]))
        for block in weights.blocks:
            q, k, v = block.qkv(ball.logmap0(x)).unflatten(-1, (3, block.heads, -1)).permute(2, 0, 3, 1, 4)
            attended = nn.functional.scaled_dot_product_attention(q, k, v, mask[:, None, None, :], scale=1.0)
            x = ball.mobius_add(x, ball.expmap0(block.attention_out(attended.transpose(1, 2).flatten(2))))
            x = ball.mobius_add(x, ball.expmap0(block.hidden_out(block.hidden(ball.logmap0(x)).relu())))
            x = ball.mobius_add(x, ball.expmap0(block.shift))
        return ball.logmap0(x)


def baseline_engine(cell: Cell, task: Task, device: str = "cpu") -> ReferenceEngine:
    model = build_model(cell, task)
    model.body = OnTheBall(model.body)
    return ReferenceEngine(model, task, cell.settings, device)
