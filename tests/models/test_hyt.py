import pytest
import torch
from mpmath import mp
from torch import nn

from hyt_core.models.hyt import HyT
from hyt_core.settings import ModelSettings
from tests import paper

IDS = torch.tensor([[3, 1, 4, 1, 5]])


def model(c, **changes):
    torch.manual_seed(0)
    settings = ModelSettings(**{"dim": 6, "heads": 2, "head_dim": 3, "hidden": 5, "depth": 2} | changes)
    built = HyT(settings, c, vocab_size=9, max_length=16).double()
    for block in built.blocks:
        nn.init.normal_(block.shift, std=0.2)
    return built


def on_the_ball(net, ids, c):
    """The paper's equations, a column and a head at a time, with points of the ball between the layers."""

    def matrix(weight):
        return mp.matrix(weight.tolist())

    def plus(point, tangent):
        return paper.mobius_add(point, paper.expmap0(tangent, c), c)

    points = [
        plus(paper.expmap0(matrix(net.embedding.weight[token]), c), matrix(net.positions[place]))
        for place, token in enumerate(ids)
    ]
    for block in net.blocks:
        z = [paper.logmap0(point, c) for point in points]
        u_q, u_k, u_v = ([matrix(head) for head in part.chunk(block.heads)] for part in block.qkv.weight.chunk(3))
        u_f = [matrix(head) for head in block.attention_out.weight.chunk(block.heads, dim=1)]
        for i, point in enumerate(points):
            update = 0 * point
            for j in range(block.heads):
                weights = [mp.exp(paper.inner(u_k[j] * key, u_q[j] * z[i])) for key in z]
                for weight, value in zip(weights, z, strict=True):
                    update += u_f[j] * (u_v[j] * value) * weight / sum(weights)
            a = plus(point, update)
            hidden = matrix(block.hidden.weight) * paper.logmap0(a, c) + matrix(block.hidden.bias)
            feed = matrix(block.hidden_out.weight) * hidden.apply(lambda x: max(x, 0))
            points[i] = plus(plus(a, feed), matrix(block.shift))
    return torch.tensor([[float(x) for x in paper.logmap0(point, c)] for point in points], dtype=torch.float64)


@pytest.mark.parametrize("c", [0, 1e-4, 0.1, 1, 100])
def test_equals_the_papers_formulas_on_the_ball(c):
    net = model(c)
    with mp.workdps(100):
        torch.testing.assert_close(net(IDS)[0], on_the_ball(net, IDS[0], c), rtol=1e-10, atol=1e-12)


def test_zero_curvature_is_torchs_transformer_without_norms():
    net = model(0, depth=1)
    block = net.blocks[0]
    layer = nn.TransformerEncoderLayer(6, 2, 5, dropout=0, batch_first=True).double()
    layer.norm1 = layer.norm2 = nn.Identity()
    undo_scaling = torch.tensor([3**0.5] * 6 + [1] * 12, dtype=torch.float64)[:, None]
    layer.self_attn.in_proj_weight.data = block.qkv.weight * undo_scaling
    layer.self_attn.out_proj.weight, layer.linear1 = block.attention_out.weight, block.hidden
    layer.linear2.weight, layer.linear2.bias = block.hidden_out.weight, block.shift
    torch.testing.assert_close(net(IDS), layer(net.embedding(IDS) + net.positions[:5]))


@pytest.mark.parametrize("positions", ["sinusoidal", "learned"])
def test_padding_changes_nothing(positions):
    net = model(1, positions=positions)
    padded = torch.tensor([[3, 1, 4, 1, 5, 8, 8], [2, 7, 1, 8, 2, 8, 1]])
    mask = torch.arange(7) < torch.tensor([[5], [7]])
    torch.testing.assert_close(net(padded, mask)[:1, :5], net(IDS))
    assert ("positions" in dict(net.named_parameters())) == (positions == "learned")


def test_truncation_clamps_each_coordinate():
    free = model(1)(IDS)
    assert free.abs().max() > 0.1
    torch.testing.assert_close(model(1, truncate=0.1)(IDS), free.sign() * free.abs().clamp_max(0.1))


def test_runs_on_another_device_with_its_curvature_unchanged():
    net = model(0.1).float().to("meta")
    assert net(IDS.to("meta")).shape == (1, 5, 6)
    assert net.curvature == 0.1


def test_default_model_has_the_papers_parameter_count():
    net = HyT(ModelSettings(), 1, vocab_size=30522)
    assert sum(weight.numel() for weight in net.parameters()) == 3_908_996
    assert net.positions.norm(dim=1).tolist() == pytest.approx([0.5] * 512)
