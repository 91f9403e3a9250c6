"""Uploaded data files, named by their content."""

import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path

from hyt_core.readers.records import suffix
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted
from hyt_core.settings.paths import cache_dir
from hyt_core.store.store import Store


def save_upload(store: Store, file: Path) -> str:
    """Store a file, and return the id for `dataset:<id>`. Of the file's name, only its suffix is kept."""
    kind, content = suffix(file), file.read_bytes()
    upload_id = hashlib.sha256(kind.encode() + content).hexdigest()[:16]
    store.write_upload(upload_id, f"upload{kind}", content)
    return upload_id


def with_uploads(store: Store) -> Callable[[str], Path]:
    """Return a function from an upload's id to a local copy of it."""

    def fetch(upload_id: str) -> Path:
        if (name := store.upload_name(upload_id)) is None:
            raise InputError(f"the store has no upload {quoted(upload_id)}")
        path = cache_dir() / "uploads" / upload_id / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as scratch:
                scratch.write(store.read_upload(upload_id, name) or b"")
            Path(scratch.name).replace(path)
        return path

    return fetch
