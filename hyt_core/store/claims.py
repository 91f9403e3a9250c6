"""Keep pruning and the adding of sweeps apart, on any kind of store.

A sweep that is being added may count on trials and inputs that no visible sweep uses yet. So each side first writes a
claim, and then looks for the other's: at least one of them sees the other. A claim lapses when its writer dies.
"""

import dataclasses
import json
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from hyt_core.store.files import StoreError
from hyt_core.store.records import HEARTBEAT_SECONDS, Heartbeat
from hyt_core.store.store import Store

_Purpose = Literal["adding", "pruning"]
_PATIENCE_SECONDS = 120


@contextmanager
def adding(store: Store) -> Iterator[None]:
    """Hold pruning off. Any number of sweeps may be added at once."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        with _claim(store, "adding"):
            if not _is_claimed(store, "pruning"):
                yield
                return
        _wait_out(store, "pruning", deadline, "the store is being pruned")


@contextmanager
def pruning(store: Store) -> Iterator[None]:
    """Wait for the sweeps that are being added, and hold further ones off."""
    with _claim(store, "pruning"):
        _wait_out(store, "adding", time.monotonic() + _PATIENCE_SECONDS, "a sweep is being added to the store")
        yield


def _wait_out(store: Store, purpose: _Purpose, deadline: float, obstacle: str) -> None:
    while _is_claimed(store, purpose):
        if time.monotonic() > deadline:
            raise StoreError(f"{obstacle}; try again later")
        time.sleep(0.2)


def _is_claimed(store: Store, purpose: _Purpose) -> bool:
    for name in store.files.stamps("claims"):
        with suppress(ValueError, TypeError):  # it has just been given up
            if (
                name.startswith(purpose)
                and Heartbeat(**json.loads(store.files.read(f"claims/{name}") or b"")).is_alive()
            ):
                return True
    return False


@contextmanager
def _claim(store: Store, purpose: _Purpose) -> Iterator[None]:
    name = f"claims/{purpose}-{uuid.uuid4().hex}.json"
    done = threading.Event()

    def write() -> None:
        store.write_file(name, json.dumps(dataclasses.asdict(Heartbeat.now())).encode())

    def renew() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            with suppress(StoreError):
                write()

    write()
    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield
    finally:
        done.set()
        renewing.join()
        with suppress(StoreError):
            store.files.delete(name)
