"""The lock that lets one scheduler work on a store at a time, whichever way it came in.

Both locks are released by the death of their holder. A folder has a lock of the operating system's. A bucket has none,
so there a named Ray actor stands for it within the cluster, and a lock in the cache covers Rays local to this machine.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from hyt_core.settings.digest import digest
from hyt_core.settings.paths import cache_dir
from hyt_core.store import Store
from hyt_core.sweep.cluster.driver import claim_name


@contextmanager
def store_lock(store: Store, connect: Callable[[], None], wait: Callable[[], None]) -> Iterator[None]:
    """Hold the store's lock. `wait` is called between attempts, and may raise to give up; `connect` joins Ray."""
    name = f"turn-{digest(store.uri)}"
    lock = FileLock(store.lock_path or cache_dir() / name, mode=0o666)
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            wait()
    try:
        if store.lock_path is None:
            connect()
            holder = claim_name(name)
            while holder is None:
                wait()
                holder = claim_name(name)
        yield
    finally:
        lock.release()
