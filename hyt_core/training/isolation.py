"""Keep trials that share a worker process from affecting each other."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController


@contextmanager
def isolated(seed: int, device: str, threads: int) -> Iterator[None]:
    """Set the global state that a trial depends on (seed, threads, dtype), and restore it afterwards."""
    previous_threads, previous_dtype = torch.get_num_threads(), torch.get_default_dtype()
    gpus = [torch.cuda.current_device()] if device == "cuda" else []
    with torch.random.fork_rng(devices=gpus), torch.enable_grad(), _thread_pools().limit(limits=threads):
        torch.manual_seed(seed + 2**32)  # for a custom model's dropout; apart from the seed of its weights
        torch.set_num_threads(threads)
        torch.set_default_dtype(torch.float32)
        torch.set_flush_denormal(True)  # weight decay drives idle rows there, and denormals are very slow
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            torch.set_default_dtype(previous_dtype)
            torch.set_num_threads(previous_threads)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
