"""A torch loop, at two widths. Run it with `python examples/own_training/torch_loop.py`."""

from collections.abc import Callable

import torch
from torch import nn

from hyt_core import run_sweep


def samples(count: int, seed: int, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Draw points in four dimensions, each with a noisy, smooth target."""
    draws = torch.randn(count, 5, generator=torch.Generator().manual_seed(seed)).to(device)
    points, noise = draws[:, :4], draws[:, 4]
    return points, points[:, 0].sin() + points[:, 1] * points[:, 2].tanh() + 0.1 * noise


def train(train_size: int, seed: int, device: str, report: Callable[..., None], width: int) -> dict[str, float]:
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(4, width), nn.GELU(), nn.Linear(width, 1), nn.Flatten(0)).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.02, weight_decay=0.1)
    points, targets = samples(train_size, seed, device)
    test_points, test_targets = samples(2000, 10**9, device)
    for step in range(1, 501):
        loss = nn.functional.mse_loss(model(points), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 50 == 0:
            with torch.no_grad():
                scores = {"test_mse": nn.functional.mse_loss(model(test_points), test_targets).item()}
            report(step, scores | {"train_mse": loss.item()})
    return scores


if __name__ == "__main__":
    sweep = run_sweep(
        {
            "name": "torch-loop",
            "model": {"kind": "function", "function": train},  # for a GPU, add "resources": {"device": "cuda"}
            "arms": {"narrow": {"model": {"options": {"width": 8}}}, "wide": {"model": {"options": {"width": 64}}}},
            "train_sizes": [32, 64, 128, 256, 512],
            "seeds": 3,
        }
    )
    print(*sweep.compare().summary, sep="\n")
