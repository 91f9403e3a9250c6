"""Uploaded data files, named by their content."""

import hashlib
import json
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hyt_core.readers.records import suffix
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted
from hyt_core.settings.paths import cache_dir
from hyt_core.store.store import ID, Store


@dataclass(frozen=True, kw_only=True)
class Upload:
    id: str
    source: str  # for a spec's data.source
    name: str  # of the file, when it was last uploaded
    size: int  # bytes
    uploaded: float  # seconds since 1970


def save_upload(store: Store, file: Path, name: str) -> Upload:
    """Store a file. The user's `name` for it is kept as text, and is no part of any path."""
    kind = suffix(file)
    with file.open("rb") as content:
        upload_id = hashlib.file_digest(content, lambda: hashlib.sha256(kind.encode())).hexdigest()[:16]
        store.write_file(f"uploads/{upload_id}/upload{kind}", content)
    if name:
        store.write_file(f"uploads/{upload_id}.json", json.dumps({"name": name}).encode())
    return _described(store, f"{upload_id}/upload{kind}", time.time(), file.stat().st_size)


def list_uploads(store: Store) -> list[Upload]:
    files = [(path, *stamp) for path, stamp in store.files.stamps("uploads").items() if "/" in path]
    uploads = store.files.map(lambda file: _described(store, *file), files)
    return sorted(uploads, key=lambda upload: (upload.name.casefold(), upload.uploaded))


def delete_upload(store: Store, upload_id: str) -> None:
    """Remove an upload, and this machine's copy of it. It need not exist."""
    if ID.fullmatch(upload_id):
        store.remove(f"uploads/{upload_id}")
        store.remove(f"uploads/{upload_id}.json")
        shutil.rmtree(cache_dir() / "uploads" / upload_id, ignore_errors=True)


def with_uploads(store: Store) -> Callable[[str], Path]:
    """Return a function from an upload's id to a local copy of it."""

    def fetch(upload_id: str) -> Path:
        missing = InputError(f"the store has no upload {quoted(upload_id)}")
        name = next(iter(store.files.stamps(f"uploads/{upload_id}")), None) if ID.fullmatch(upload_id) else None
        if not name:
            raise missing
        path = cache_dir() / "uploads" / upload_id / name
        if not path.exists():
            stored = store.files.open(f"uploads/{upload_id}/{name}")
            if stored is None:
                raise missing
            path.parent.mkdir(parents=True, exist_ok=True)
            with stored, tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as scratch:
                shutil.copyfileobj(stored, scratch)
            Path(scratch.name).replace(path)
        return path

    return fetch


def upload_name(store: Store, upload_id: str, otherwise: str = "the table") -> str:
    """Return the name that a file had when it was uploaded, if it had one."""
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(store.files.read(f"uploads/{upload_id}.json") or b"")["name"])
    return otherwise


def _described(store: Store, path: str, uploaded: float, size: int) -> Upload:
    upload_id, _, stored_as = path.partition("/")
    name = upload_name(store, upload_id, stored_as)
    return Upload(id=upload_id, source=f"dataset:{upload_id}", name=name, size=size, uploaded=uploaded)
