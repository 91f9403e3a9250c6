"""Bring a sweep's corpus and its user's code to the workers, which have no access to the store.

What is small goes through Ray's object store. A large corpus is a file in the cache of the scheduler's node. Any other
node copies it once, a block at a time, and all that node's processes map the same pages.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from hyt_core.data.cache import node_copy
from hyt_core.data.corpus import Corpus
from hyt_core.models.kind import Activity, Preparation
from hyt_core.store.files import explained

_BLOCK = 2**25


@dataclass(frozen=True)
class CorpusFile:
    fingerprint: str
    node: str
    path: Path
    size: int


def broadcast(held: Corpus | str) -> Any:
    """Return a reference to give to workers."""
    if isinstance(held, str) or not held.is_large:
        return ray.put(held)
    with explained("copy", "the corpus into the cache"):
        path, _ = node_copy(held.fingerprint, held.save)
    return CorpusFile(held.fingerprint, ray.get_runtime_context().get_node_id(), path, path.stat().st_size)


@lru_cache(4)
def fetched(reference: Any, show: Callable[[Activity | None], None]) -> tuple[Any, Path | None]:
    """Return what a reference stands for, and for a large corpus its file on this node."""
    if not isinstance(reference, CorpusFile):
        return ray.get(reference), None

    def download(file: IO[bytes]) -> None:
        there = NodeAffinitySchedulingStrategy(reference.node, soft=False)
        read = ray.remote(_read_block).options(num_cpus=0, scheduling_strategy=there)
        for start in range(0, reference.size, _BLOCK):
            show(Preparation("copying the corpus to a node, in MB", start // 10**6, reference.size // 10**6))
            file.write(ray.get(read.remote(reference.path, start)))
        show(None)

    path, corpus = node_copy(reference.fingerprint, download)
    return corpus, path


def _read_block(path: Path, start: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(_BLOCK)
