"""`hyt prune`: remove from a store what no sweep uses."""

import time
from contextlib import nullcontext
from dataclasses import dataclass
from typing import get_args

from hyt_core.settings import InputError
from hyt_core.store import Store, claims
from hyt_core.store.inventory import Item, Kind, inventory, remove_items
from hyt_core.store.records import Definition
from hyt_core.sweep.planning.grid import trials_of

UPLOAD_HOURS = 24  # for which an upload is kept although no sweep has used it yet


@dataclass(frozen=True)
class Amount:
    count: int
    bytes: int


@dataclass(frozen=True, kw_only=True)
class Pruned:
    dry_run: bool
    bytes: int
    removed: dict[Kind, Amount]  # under `sweeps`, the folders of submissions that were cut short


def prune(store: Store, *, dry_run: bool = False) -> Pruned:
    """Remove, or with `dry_run` only count. What a sweep could still come to train or to read is kept."""
    with nullcontext() if dry_run else claims.pruning(store):
        items = inventory(store)
        used = {name for definition in _definitions(store) for name in _used_by(definition)}
        used -= {("checkpoints", item.id) for item in items if item.kind == "trials"}
        unused = [item for item in items if (item.kind, item.id) not in used and not _is_a_new_upload(item)]
        if not dry_run:
            remove_items(store, unused)
    sizes = {kind: [item.size for item in unused if item.kind == kind] for kind in get_args(Kind)}
    removed = {kind: Amount(len(found), sum(found)) for kind, found in sizes.items()}
    return Pruned(dry_run=dry_run, bytes=sum(item.size for item in unused), removed=removed)


def _definitions(store: Store) -> list[Definition]:
    definitions = []
    for record in store.records():
        if record.definition is None:
            raise InputError(
                f"nothing was pruned, since what sweep {record.id} uses is unknown: {record.status().error}"
            )
        definitions.append(record.definition)
    return definitions


def _used_by(definition: Definition) -> set[tuple[Kind, str]]:
    used: set[tuple[Kind, str]] = {("sweeps", definition.id)}
    for trial in trials_of(definition):
        used |= {("trials", trial.id), ("weights", trial.id), ("checkpoints", trial.id)}
    used.update(("inputs", name) for name in definition.inputs)
    for variant in definition.variants:
        for given in filter(None, (variant.settings.data.source, variant.settings.data.test_source)):
            sources = [given] if isinstance(given, str) else given
            used.update(("uploads", source.removeprefix("dataset:")) for source in sources)
    return used


def _is_a_new_upload(item: Item) -> bool:
    return item.kind == "uploads" and time.time() - item.written < UPLOAD_HOURS * 3600
