"""The scheduler: the one process that trains a store's sweeps, whichever way they came in.

    python -m hyt_core.sweep.scheduling.scheduler STORE --for SWEEP_ID|service [--local-ray FOLDER]

Whoever has a waiting sweep starts one if none is alive. It runs every wanted sweep of the store, and exits when there
are none. One for the service first waits ten minutes, with its workers warm. SIGINT and SIGTERM leave its sweeps
`interrupted`, for the next scheduler to carry on.
"""

import argparse
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hyt_core.settings import InputError
from hyt_core.store import Store, StoreError
from hyt_core.store.records import FOR_THE_SERVICE, HEARTBEAT_SECONDS, Heartbeat, Presence, SweepRecord, definition_of
from hyt_core.sweep.cluster import driver
from hyt_core.sweep.cluster.pool import Pool
from hyt_core.sweep.cluster.work_item import News
from hyt_core.sweep.planning.placement import placements
from hyt_core.sweep.planning.plan import check_trainable
from hyt_core.sweep.scheduling.allocator import Allocator
from hyt_core.sweep.scheduling.lock import store_lock
from hyt_core.sweep.scheduling.sweep_run import SweepRun

log = logging.getLogger("hyt_core.sweep.scheduling.scheduler")

MAX_RUNNING = 32  # sweeps; further ones wait, oldest first

_WARM_SECONDS = 600
_LISTING_SECONDS = 10  # between looks at every sweep, when no notification comes
_STUCK_SECONDS = 180  # inside one call to Ray, which means that the head is gone


class _NotNeeded(Exception):
    pass


class Scheduler:
    """The main thread steps Tune, and never waits for the store. Another watches the store and starts `SweepRun`s."""

    def __init__(self, store: Store, started_for: str, connect: Callable[[], None], pool: Callable[[], Pool]) -> None:
        self._store, self._started_for, self._connect, self._make_pool = store, started_for, connect, pool
        self._runs: dict[str, SweepRun] = {}
        self._declined: dict[str, str] = {}
        self._waits_for: str | None = "Ray to start"
        self._is_wanted_elsewhere = False  # whether a sweep that it declined has an owner who would start another
        self._stopping = False
        self._gone = threading.Event()
        self._last_step = time.monotonic()

    def stop(self, *_: object) -> None:
        self._stopping = True

    def run(self) -> None:
        with suppress(_NotNeeded), store_lock(self._store, self._connect, self._wait_for_the_lock):
            beating = threading.Thread(target=self._beat, daemon=True)
            beating.start()
            try:
                self._connect()
                self._serve(self._make_pool())
            finally:
                self._gone.set()
                beating.join()
                with suppress(StoreError):
                    self._store.write_presence("scheduler", None)

    def _wait_for_the_lock(self) -> None:
        """Wait for a holder that is about to exit. With one that is at work, this process is not needed."""
        time.sleep(0.3)
        if self._stopping or self._store.read_presence("scheduler"):
            raise _NotNeeded

    def _serve(self, pool: Pool) -> None:
        allocator = Allocator(pool.capacity())
        last_look = time.monotonic()
        watching = threading.Thread(target=self._watch, args=(allocator, pool), daemon=True)
        watching.start()
        try:
            while watching.is_alive():
                for item in allocator.unwanted_items():
                    pool.abandon(item)
                for item in allocator.new_items(pool.idle_workers(), pool.running):
                    pool.start(item)
                for item, event in pool.step():
                    if isinstance(event, News):
                        allocator.heard(item, event)
                    else:
                        allocator.ended(item, event)
                self._last_step = time.monotonic()
                if self._last_step - last_look > 2:
                    allocator.capacity = pool.capacity()
                    last_look = self._last_step
        finally:
            pool.close()

    def _watch(self, allocator: Allocator, pool: Pool) -> None:
        """Take up waiting sweeps until there is no more to do, or the scheduler is told to stop."""
        last_notification = None
        next_listing = 0.0
        last_busy = time.monotonic()
        while not self._stopping:
            ended = [sweep_id for sweep_id, run in self._runs.items() if not run.is_alive()]
            self._runs = {sweep_id: run for sweep_id, run in self._runs.items() if sweep_id not in ended}
            try:
                notification = self._store.last_notification()
                if notification != last_notification or ended or time.monotonic() >= next_listing:
                    self._take_up(self._store.records(), allocator, pool)
                    last_notification = notification
                    next_listing = time.monotonic() + _LISTING_SECONDS
            except StoreError as error:
                log.warning("%s", error)
                time.sleep(2)
            stays_warm = self._started_for == FOR_THE_SERVICE and not self._is_wanted_elsewhere
            if self._runs:
                last_busy = time.monotonic()
            elif not stays_warm or time.monotonic() - last_busy > _WARM_SECONDS:
                return
            time.sleep(0.1 if self._store.lock_path else 1)  # on S3 each look is billed
        for run in self._runs.values():
            run.interrupt()
        for run in self._runs.values():
            run.join()

    def _take_up(self, records: list[SweepRecord], allocator: Allocator, pool: Pool) -> None:
        serves_the_service = self._started_for == FOR_THE_SERVICE or self._store.read_presence("service") is not None
        declined = {}
        is_full = False
        for record in sorted(records, key=lambda record: record.request.queued_at if record.request else 0):
            is_own = record.id == self._started_for or (
                self._started_for == FOR_THE_SERVICE and record.request is not None and record.request.owner is None
            )
            if record.too_new:
                declined[record.id] = str(record.too_new)
            is_wanted = record.awaits_its_owner or (record.awaits_the_service and serves_the_service)
            if record.id in self._runs or not (is_wanted or (is_own and record.is_waiting)):
                continue
            obstacle = None if is_own else _obstacle(record, allocator)
            if obstacle:
                declined[record.id] = obstacle
            elif len(self._runs) >= MAX_RUNNING:
                is_full = True
            else:
                run = SweepRun(self._store, record, allocator, pool.broadcast, is_own=is_own)
                self._runs = self._runs | {record.id: run}
                run.start()
        owners = [record.request.owner for record in records if record.id in declined and record.request]
        self._is_wanted_elsewhere = any(owner and owner.is_alive() for owner in owners)
        self._declined = declined
        self._waits_for = f"one of the {MAX_RUNNING} running sweeps to end" if is_full else None

    def _beat(self) -> None:
        said: Presence | None = None
        while not self._gone.wait(0.1):
            presence = Presence(
                writer=Heartbeat.now(),
                started_for=self._started_for,
                waits_for=self._waits_for,
                sweeps=list(self._runs),
                declined=self._declined,
            )
            has_news = said is None or replace(presence, writer=said.writer) != said
            if has_news or (said and abs(presence.writer.seen - said.writer.seen) > HEARTBEAT_SECONDS):
                said = presence
                with suppress(StoreError):
                    self._store.write_presence("scheduler", presence)
            if time.monotonic() - self._last_step > _STUCK_SECONDS:
                log.error("Ray has not answered for %d s", _STUCK_SECONDS)
                os.kill(os.getpid(), signal.SIGKILL)


def _obstacle(record: SweepRecord, allocator: Allocator) -> str | None:
    """Say why this scheduler cannot train another's sweep, which one started by its owner perhaps can."""
    if record.request and record.request.workplace and not record.request.workplace.is_portable:
        return "its custom model needs its own job's runtime environment"
    try:
        check_trainable(definition_of(record))
        placements(definition_of(record), allocator.capacity)
    except InputError as error:
        return str(error)
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description="Trains the waiting sweeps of a store.")
    parser.add_argument("store")
    parser.add_argument("--for", dest="started_for", required=True, help=f"a sweep's id, or {FOR_THE_SERVICE}")
    parser.add_argument("--local-ray", type=Path, help="start a Ray in this folder, the home of an offline environment")
    arguments = parser.parse_args()
    offline = arguments.local_ray == Path.home()  # as `offline_environment` sets it
    joins_a_cluster = arguments.local_ray is None and os.environ.get("RAY_ADDRESS")
    if not offline and not joins_a_cluster:
        parser.error("this would start a Ray with its default settings; use `hyt run`")
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    sys.setswitchinterval(0.001)  # so that a thread that is writing a table does not keep workers waiting

    def connect() -> None:
        driver.connect(arguments.local_ray)
        signal.signal(signal.SIGTERM, scheduler.stop)  # Ray has replaced ours

    try:
        store = Store(arguments.store)
        _check_is_the_same_store(store, arguments.started_for)
        scheduler = Scheduler(store, arguments.started_for, connect, Pool)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, scheduler.stop)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        scheduler.run()
    except (StoreError, InputError) as error:
        log.error("%s", error)
        return 1
    return 0


def _check_is_the_same_store(store: Store, started_for: str) -> None:
    found = {record.id: record for record in store.records()}
    if started_for in found:
        definition_of(found[started_for])
    elif started_for != FOR_THE_SERVICE or not found:
        raise StoreError(f"the head does not find the sweep in {store.uri}. It must reach the store under that name")


if __name__ == "__main__":
    sys.exit(main())
