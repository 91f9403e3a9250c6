"""Replay a training step as a CUDA graph, which spares the host its launches."""

import gc
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from hyt_core.training.devices import describe, is_out_of_memory

Batch = TypeVar("Batch", bound=tuple[Tensor, ...])  # a named tuple


class GraphedStep(Generic[Batch]):
    """Calls `step(batch)`, which must otherwise read and write only tensors that stay in place.

    The first step of each shape runs as usual, which warms it up, and is then recorded for the later ones to replay.
    """

    def __init__(self, *, enabled: bool) -> None:
        self._enabled = enabled
        self._graphs: dict[object, tuple[Any, Batch]] = {}
        self.note: str | None = None

    def __call__(self, step: Callable[[Batch], None], batch: Batch) -> None:
        shape = tuple(tensor.shape for tensor in batch)
        if shape in self._graphs:
            graph, inputs = self._graphs[shape]
            for fixed, given in zip(inputs, batch, strict=True):
                fixed.copy_(given)
            graph.replay()
            return
        inputs = type(batch)(*(tensor.clone(memory_format=torch.contiguous_format) for tensor in batch))
        step(inputs)
        if self._enabled:
            try:
                self._graphs[shape] = self._capture(step, inputs), inputs
            except Exception as error:
                if is_out_of_memory(error):
                    raise
                self._enabled = False
                self._graphs = {}
                self.note = f"CUDA graph capture failed ({describe(error)}), so training was slower."

    def _capture(self, step: Callable[[Batch], None], inputs: Batch) -> Any:
        """Record a step, which runs nothing. The graphs share their memory, since no tensor outlives its step."""
        graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.current_stream()
        collecting = gc.isenabled()
        pool = next((other.pool() for other, _ in self._graphs.values()), None)
        if not self._graphs:
            gc.collect()  # an earlier trial's graphs
        gc.disable()  # freeing an old graph during a capture would spoil it
        try:
            with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
                step(inputs)
        finally:
            torch.cuda.set_stream(stream)  # a failed capture leaves its own stream current
            if collecting:
                gc.enable()
        return graph
