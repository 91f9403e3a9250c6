"""Compile a sweep's kernels on this machine while its Ray starts, so that the first trials need not wait as long."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hyt_core.models.compiling import compile_kernels, stand_in, were_compiled_here
from hyt_core.models.registry import model_kind
from hyt_core.settings import Settings
from hyt_core.store import Store
from hyt_core.store.records import Definition, definition_of
from hyt_core.sweep.cluster.child_process import ChildProcess


@contextmanager
def compiling_ahead(store: Store, definition: Definition) -> Iterator[None]:
    """Run a process that compiles, if anything is missing. Should it fail, the workers compile as they would have."""
    if not _missing(definition):
        yield
        return
    process = ChildProcess(lambda _: ([sys.executable, "-m", __name__, store.uri, definition.id], dict(os.environ)))
    try:
        yield
    finally:
        process.stop()


def _missing(definition: Definition) -> list[Settings]:
    on_a_cpu = (variant for variant in definition.variants if definition.resources(variant).device != "cuda")
    every = (settings for variant in on_a_cpu if not variant.code for settings in variant.candidate_settings())
    needed = dict.fromkeys(stand_in(settings) for settings in every if model_kind(settings).compiles(settings, "cpu"))
    return [settings for settings in needed if not were_compiled_here(settings)]


if __name__ == "__main__":
    for settings in _missing(definition_of(Store(sys.argv[1]).record(sys.argv[2]))):
        compile_kernels(model_kind(settings), settings)
