"""What makes a cohort fast on a GPU: fused kernels and CUDA graphs. Each is checked, and dropped with a note."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from hyt_core.geometry.tangent import tangent_add_each
from hyt_core.training.engines.cohort.model import Add


class FusedAdd:
    """`tangent_add_each` as a few Triton kernels in place of hundreds of torch's, for as long as that works."""

    def __init__(self, device: str, dim: int, backend: Any = "inductor") -> None:
        self.note: str | None = None
        try:
            self._fused: Add = torch.compile(tangent_add_each, dynamic=True, fullgraph=True, backend=backend)
            probes = (_probe(add, device, dim) for add in (self._fused, tangent_add_each))
            torch.testing.assert_close(*probes, rtol=1e-3, atol=1e-4)
        except Exception as error:
            self.note = _note("Kernel fusion", error)

    def __call__(self, u: torch.Tensor, v: torch.Tensor, c: torch.Tensor) -> torch.Tensor:
        if self.note is None:
            try:
                return self._fused(u, v, c)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:
                self.note = _note("Kernel fusion", error)
        return tangent_add_each(u, v, c)


fused_add = cache(FusedAdd)  # a worker compiles once


def _probe(add: Add, device: str, dim: int) -> list[torch.Tensor]:
    """Values and gradients in each way that the model calls it, which also compiles the backward passes."""
    found: list[torch.Tensor] = []
    rows = 4099  # a prime above any dim, or the compiler would take the two sizes for one
    u, v = torch.randn(2, rows, dim, generator=torch.Generator().manual_seed(0)).to(device) / dim**0.5
    c = torch.tensor([0, 1e-4, 0.1, 10], dtype=torch.float64, device=device)[torch.arange(rows) % 4, None]
    for learned in (True, False):
        first, second = u.clone().requires_grad_(), v.clone().requires_grad_(learned)
        found += torch.autograd.grad(add(first, second, c), [first, second][: 1 + learned], torch.ones_like(u))
    with torch.no_grad():
        return [*found, add(u.clone(), v.clone(), c)]


class GraphedStep:
    """Calls `step(length)`, which must read and write only tensors that stay in place.

    The first step at each length runs as usual, which warms it up, and is then recorded for the later ones to replay.
    """

    def __init__(self, step: Callable[[int], None], *, enabled: bool) -> None:
        self._step, self._enabled = step, enabled
        self._graphs: dict[int, Any] = {}
        self.note: str | None = None

    def __call__(self, length: int) -> None:
        if length in self._graphs:
            return self._graphs[length].replay()  # type: ignore[no-any-return]
        self._step(length)
        if self._enabled:
            try:
                self._graphs[length] = self._capture(length)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:
                self._enabled, self._graphs, self.note = False, {}, _note("CUDA graph capture", error)
        return None

    def _capture(self, length: int) -> Any:
        """Recording runs nothing. The graphs share their memory, since no tensor of one outlives its step."""
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        pool = next((other.pool() for other in self._graphs.values()), None)
        try:
            with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
                self._step(length)
        finally:
            torch.cuda.set_stream(stream)  # a failed capture leaves its own stream current
        return graph


def _note(what: str, error: Exception) -> str:
    cause = next(iter(str(error).strip().splitlines()), "")[:200]
    return f"{what} failed ({type(error).__name__}: {cause}), so the cohort ran in plain torch, more slowly."
