"""Keep corpora in this machine's cache, from which a large one is mapped by every process that needs it."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from hyt_core.data.corpus import Corpus
from hyt_core.settings.paths import cache_dir


def read_cached(path: Path, fingerprint: str | None = None) -> Corpus | None:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return Corpus.load(file, fingerprint)
    return None


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all. Whoever has mapped the old one keeps it."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        written = Path(scratch, "corpus")
        with written.open("wb") as file:
            yield file
        written.replace(path)


def node_copy(fingerprint: str, write: Callable[[IO[bytes]], object]) -> tuple[Path, Corpus]:
    """Return this machine's one copy of a corpus. If there is no sound one, the first process to ask `write`s it."""
    from filelock import FileLock  # a bare GPU image lacks it

    path = cache_dir() / f"tokens-{fingerprint}.npz"
    with FileLock(path.with_suffix(".lock")):
        corpus = read_cached(path, fingerprint)
        if corpus is None:
            with replacing(path) as file:
                write(file)
            corpus = read_cached(path, fingerprint)
    if corpus is None:
        raise OSError(f"the copy of the corpus {fingerprint} is damaged")
    return path, corpus
