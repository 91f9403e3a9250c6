"""Keep trials that share a worker process from affecting each other."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from typing import Any

import torch


@contextmanager
def isolated(seed: int, device: str, threads: int) -> Iterator[None]:
    """Set the global state that a trial depends on (seed, threads, precision), and restore it afterwards."""
    previous_threads = torch.get_num_threads()
    previous_dtype = torch.get_default_dtype()
    gpus = [torch.cuda.current_device()] if device == "cuda" else []
    pools = _thread_pools() if device == "cpu" else None
    blas: AbstractContextManager[Any] = pools.limit(limits=threads) if pools else nullcontext()
    with torch.random.fork_rng(devices=gpus), torch.enable_grad(), blas:
        torch.manual_seed(seed + 2**32)  # for a custom model's dropout
        torch.set_num_threads(threads)
        torch.set_default_dtype(torch.float32)
        torch.set_float32_matmul_precision("highest")  # a custom model may have allowed TF32
        torch.backends.cudnn.allow_tf32 = False  # which is on by default, for convolutions and RNNs
        torch.backends.cudnn.deterministic = True
        torch.set_flush_denormal(True)  # weight decay drives idle rows there, and denormals are very slow
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            torch.set_default_dtype(previous_dtype)
            torch.set_num_threads(previous_threads)


@cache
def _thread_pools() -> Any:
    with suppress(ImportError):  # a bare GPU image lacks it, and there the CPU trains only for comparison
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()
    return None
