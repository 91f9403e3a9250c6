"""The cache of sentence vectors, through which each text is encoded once for all the workers that share it.

Texts are grouped by length, and each group has a database and a lock. A worker encodes the missing texts of a group
that no other holds, so workers share out the encoding, and what a lost one has finished stays.
"""

import hashlib
import math
import sqlite3
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from hyt_core.models.kind import Activity
from hyt_core.settings.paths import cache_dir

Vectors = NDArray[np.float32]
Encode = Callable[[list[str]], Vectors]

_GROUPS_PER_DOUBLING = 8
_TEXTS_AT_ONCE = 512


def cached_vectors(key: str, texts: list[str], encode: Encode, show: Callable[[Activity | None], None]) -> Vectors:
    """Return [texts, features]. `key` names the encoder, and `encode` is given only the texts that the cache lacks."""
    folder = cache_dir() / f"vectors-{key}"
    folder.mkdir(exist_ok=True)
    distinct = list(dict.fromkeys(texts))
    waiting = defaultdict(list)
    for text in distinct:
        waiting[round(_GROUPS_PER_DOUBLING * math.log2(len(text) + 16))].append(text)

    found: dict[str, Vectors] = {}

    def fill(group: int, *, may_encode: bool) -> None:
        path = folder / f"{group}.sqlite"
        found.update(_read(path, waiting[group]))
        missing = [text for text in waiting.pop(group) if text not in found]
        if missing and not may_encode:
            waiting[group] = missing
            return
        for start in range(0, len(missing), _TEXTS_AT_ONCE):
            show(Activity("encoding texts", len(found), len(distinct)))
            some = missing[start : start + _TEXTS_AT_ONCE]
            encoded = dict(zip(some, encode(some), strict=True))
            _write(path, encoded)
            found.update(encoded)

    while waiting:
        # First take what others have finished, and then encode one group.
        for may_encode in (False, True):
            for group in sorted(waiting):
                with suppress(Timeout), FileLock(folder / f"{group}.lock", timeout=0.01):
                    fill(group, may_encode=may_encode)
                    if may_encode:
                        break
    show(None)
    return np.stack([found[text] for text in texts])


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def _read(path: Path, texts: list[str]) -> dict[str, Vectors]:
    """Look texts up. A damaged database is thrown away."""
    query = "SELECT vector FROM vectors WHERE text = ?"
    if not path.exists():
        return {}
    try:
        with closing(sqlite3.connect(path)) as database:
            rows = {text: database.execute(query, [_key(text)]).fetchone() for text in texts}
    except sqlite3.DatabaseError:
        path.unlink()
        return {}
    return {text: np.frombuffer(row[0], np.float32) for text, row in rows.items() if row}


def _write(path: Path, vectors: dict[str, Vectors]) -> None:
    """Store vectors. A full disk costs only time."""
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (text BLOB PRIMARY KEY, vector BLOB)")
        rows = [(_key(text), vector.tobytes()) for text, vector in vectors.items()]
        database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
