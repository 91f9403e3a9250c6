"""Uploaded data files, named by their content."""

import hashlib
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from hyt_core.readers.records import suffix
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted
from hyt_core.settings.paths import cache_dir
from hyt_core.store.store import Store


def save_upload(store: Store, file: Path) -> str:
    """Gives the id for `dataset:<id>`. Of the file's name, only its suffix is kept."""
    kind, content = suffix(file), file.read_bytes()
    upload_id = hashlib.sha256(kind.encode() + content).hexdigest()[:16]
    store.files.write(f"uploads/{upload_id}/upload{kind}", content)
    return upload_id


def with_uploads(store: Store) -> Callable[[str], Path]:
    """A function from an upload's id to a local copy of it."""

    def fetch(upload_id: str) -> Path:
        names = store.files.stamps(f"uploads/{upload_id}") if re.fullmatch(r"[0-9a-f]{16}", upload_id) else {}
        for name in names:
            path = cache_dir() / "uploads" / upload_id / name
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as scratch:
                    scratch.write(store.files.read(f"uploads/{upload_id}/{name}") or b"")
                Path(scratch.name).replace(path)
            return path
        raise InputError(f"the store has no upload {quoted(upload_id)}")

    return fetch
