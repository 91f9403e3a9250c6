"""The order of the queue: oldest request first, whichever way it came in.

This only orders them; `lock` is what keeps drivers apart. A sweep holds others up only while a live process will
start its driver, and only ever holds up younger ones, so the queue cannot lock.
"""

from collections.abc import Iterable

from hyt_core.store import Store
from hyt_core.store.records import SweepRecord


def waiting(records: Iterable[SweepRecord], *, service_is_alive: bool) -> list[SweepRecord]:
    """List the sweeps that someone is going to start, oldest first."""
    attended = [r for r in records if (service_is_alive if r.awaits_the_service else r.state == "queued")]
    return sorted(attended, key=lambda record: (record.request.queued_at if record.request else 0, record.id))


def must_yield(store: Store, sweep_id: str) -> bool:
    """Tell whether a driver should let an older sweep go first.

    One that the service started must not ask: the service starts no other until it has ended.
    """
    queue = waiting(store.records(), service_is_alive=store.service_is_alive())
    return any(record.id == sweep_id for record in queue[1:])
