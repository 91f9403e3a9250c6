"""Time of a language model's step on one thread, against the same model in eager torch.

    python -m benchmarks.language

Both baselines have fused attention, fused AdamW and padded batches. That of `lorentz` keeps points of the hyperboloid,
time coordinate and all, as Hypformer and HELM do. The engines take turns, and each time is the least of its turns.
"""

import argparse
import time
import timeit
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from benchmarks.hardware import hardware
from hyt_core.data.loading import zipf_corpus
from hyt_core.models.transformer.lorentz import LorentzBlock
from hyt_core.models.transformer.standard import Transformer, rotate
from hyt_core.settings import Cell, DataSettings, ModelSettings, Settings, TaskSettings, TrainSettings
from hyt_core.tasks.prepare import build_task, resolve_task
from hyt_core.training.isolation import isolated
from hyt_core.training.loop import TrainingLoop
from tests.building import build_engine, build_model

HEADS, BATCH = 4, 16
TURNS, STEPS = 8, 2


@dataclass(frozen=True)
class Size:
    dim: int
    depth: int
    window: int
    ids: int
    shortest: int  # the lengths of the rows are uniform from this to the window

    @property
    def hidden(self) -> int:
        return 8 * round(self.dim / 3)

    def flops(self, tokens: float) -> float:
        """Count a step's matrix products, forward and backward. Causal attention needs half of its square."""
        weights = self.depth * self.dim * (4 * self.dim + 3 * self.hidden) + self.dim * self.ids
        return 6 * tokens * (weights + self.depth * self.dim * tokens / BATCH)


SIZES = {
    "128 × 4, windows of 128, 4,096 ids": Size(128, 4, 128, 4096, shortest=128),
    "The same, with rows of any length": Size(128, 4, 128, 4096, shortest=2),
    "64 × 2, windows of 64, 2,048 ids": Size(64, 2, 64, 2048, shortest=64),
}


class OnTheHyperboloid(nn.Module):
    """The weights of a Lorentz transformer at c = 1, applied to points (time, space)."""

    def __init__(self, weights: Transformer) -> None:
        super().__init__()
        self.weights = weights

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        turns = self.weights.turns[: ids.shape[1]]
        x = _point(self.weights.embedding(ids))
        for block in self.weights.blocks:
            assert isinstance(block, LorentzBlock)
            qkv = block.qkv(_mapped(block.attention_norm, x)[..., 1:])
            q, k, v = qkv.unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
            q, k, v = _point(rotate(q, turns)), _point(rotate(k, turns)), _point(v)
            signed = torch.cat([-q[..., :1], q[..., 1:]], dim=-1)
            scale = (q.shape[-1] - 1) ** -0.5
            heads = _centroid(nn.functional.scaled_dot_product_attention(signed, k, v, is_causal=True, scale=scale))
            attended = _point(heads[..., 1:].transpose(1, 2).flatten(2))
            x = _residual(x, _mapped(block.attention_out, attended), block.log_branch_weights[0].exp())

            gate, up = block.gate_and_up(_mapped(block.hidden_norm, x)[..., 1:]).chunk(2, dim=-1)
            hidden = _point(nn.functional.silu(gate) * up)
            x = _residual(x, _mapped(block.down, hidden), block.log_branch_weights[1].exp())
        return x[..., 1:]


def _point(space: Tensor) -> Tensor:
    return torch.cat([(1 + space.square().sum(-1, keepdim=True)).sqrt(), space], dim=-1)


def _mapped(layer: nn.Module, x: Tensor) -> Tensor:
    return _point(layer(x[..., 1:]))


def _centroid(total: Tensor) -> Tensor:
    inner = total[..., :1].square() - total[..., 1:].square().sum(-1, keepdim=True)
    return total / inner.clamp_min(1e-8).sqrt()


def _residual(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    return _point(2 * _centroid(x + weight * y)[..., 1:])


class Runner:
    def __init__(self, size: Size, kind: str, engine: str, dtype: str = "float32", device: str = "cpu") -> None:
        corpus = zipf_corpus(rows=2000, vocab_size=size.ids, longest=size.window, shortest=size.shortest)
        shape = {"dim": size.dim, "depth": size.depth, "heads": HEADS, "head_dim": size.dim // HEADS}
        settings = Settings(
            data=DataSettings(max_length=size.window),
            task=TaskSettings(kind="next_token", noise=0.0),
            model=ModelSettings(kind=kind, hidden=size.hidden, init_scale=1.0, **shape),
            train=TrainSettings(batch_size=BATCH, optimizer="adamw", clip=1.0, dtype=dtype),
        )
        settings = resolve_task(settings, corpus)
        cell = Cell(settings=settings, curvature=float(kind == "lorentz"), tokens=500 * size.window, seed=0)
        task = build_task(settings, corpus, cell.tokens, cell.seed)
        model = build_model(cell, task)
        if (kind, engine) == ("lorentz", "reference"):
            model.body = OnTheHyperboloid(model.body)
        self.engine = build_engine(engine, model, task, settings, device)
        self.batches = TrainingLoop(cell, task).next_epoch()[:STEPS]
        self.tokens = sum(map(task.count_tokens, self.batches)) / STEPS
        self.first_loss = self.engine.train(self.batches)[0]
        self.seconds = float("inf")

    def take_a_turn(self) -> None:
        started = time.perf_counter()
        self.engine.train(self.batches)
        self.seconds = min(self.seconds, (time.perf_counter() - started) / STEPS)


def row(name: str, size: Size, peak: float, device: str) -> str:
    fast = "compiled" if device == "cpu" else "graphed"
    engines = [(kind, engine, "float32") for kind in ("transformer", "lorentz") for engine in ("reference", fast)]
    runners = [Runner(size, *one, device) for one in (*engines, ("transformer", fast, "bfloat16"))]
    for baseline, ours in (runners[:2], runners[2:4]):
        assert abs(ours.first_loss / baseline.first_loss - 1) < 1e-4, "they are not the same model"
    for _ in range(TURNS):
        for runner in runners:
            runner.take_a_turn()
    eager, standard, points, lorentz, mixed = (1e3 * runner.seconds for runner in runners)
    share = size.flops(runners[1].tokens) / runners[1].seconds / peak
    cells = [
        f"{eager:.0f} → {standard:.0f}, {eager / standard:.2f}×",
        f"{share:.0%}",
        f"{mixed:.0f}, {eager / mixed:.2f}×",
        f"{points:.0f} → {lorentz:.0f}, {points / lorentz:.2f}×",
        f"{lorentz / standard:.2f}×",
    ]
    return f"| {name} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    device = parser.parse_args().device
    with isolated(0, device, 1):
        side = 1024 if device == "cpu" else 8192
        square = torch.ones(side, side, device=device)
        peak = 2 * side**3 / min(timeit.repeat(lambda: (square @ square)[0, 0].item(), number=1, repeat=30))
        where = hardware() if device == "cpu" else torch.cuda.get_device_name()
        print(f"{where}; a large product runs at {peak / 1e9:.0f} GFLOP/s")
        print("| Size | transformer, ms | Share of peak | In bfloat16 | lorentz, ms | lorentz / transformer |")
        print("|---|---|---|---|---|---|")
        for name, size in SIZES.items():
            print(row(name, size, peak, device), flush=True)


if __name__ == "__main__":
    main()
