"""List what a store holds beside its sweeps, for pruning."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, get_args

from hyt_core.store.files import Folder, StoreError
from hyt_core.store.store import ID, Store

Kind = Literal["trials", "weights", "checkpoints", "inputs", "uploads", "sweeps"]  # the store's folders

_WRITING_SECONDS = 3600  # for which a temporary file may be in use


@dataclass
class Item:
    kind: Kind
    id: str
    size: int = 0
    written: float = 0.0


def inventory(store: Store) -> list[Item]:
    """List each trial, set of weights, checkpoint, input, upload and sweep. Files of other names are left out."""
    for folder in (store.files.root / "sweeps").glob("*/") if isinstance(store.files, Folder) else ():
        if not os.access(folder, os.R_OK | os.X_OK):  # a listing of sweeps passes over it
            raise StoreError(f"{folder} cannot be read, so what it uses is unknown")
    items: dict[tuple[Kind, str], Item] = {}
    for kind in get_args(Kind):
        for path, (written, size) in store.files.stamps(kind).items():
            name = path.partition("/")[0].removesuffix(".json")
            if ID.fullmatch(name):
                item = items.setdefault((kind, name), Item(kind, name))
                item.size, item.written = item.size + size, max(item.written, written)
    return [*items.values(), *_half_written(store)]


def _half_written(store: Store) -> Iterator[Item]:
    """Find what a scheduler was writing when it was killed. A checkpoint may be large."""
    for path in store.files.root.glob("checkpoints/.*.tmp") if isinstance(store.files, Folder) else ():
        with suppress(FileNotFoundError):
            found = path.stat()
            if time.time() - found.st_mtime > _WRITING_SECONDS:
                yield Item("checkpoints", path.name, found.st_size, found.st_mtime)


def remove_items(store: Store, items: Collection[Item]) -> None:
    def remove(item: Item) -> None:
        if item.kind != "trials":
            store.remove(f"{item.kind}/{item.id}")
        if item.kind in ("trials", "uploads"):
            store.remove(f"{item.kind}/{item.id}.json")

    store.files.map(remove, items)
