"""Submitting, resuming, cancelling and deleting. The queue is the store: nothing here starts a process."""

import dataclasses
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress

from hyt_core.settings import InputError
from hyt_core.store import NoSuchSweep, Store, StoreError
from hyt_core.store.records import Definition, Heartbeat, Progress, RunRequest, SweepRecord
from hyt_core.sweep.planning.plan import Plan
from hyt_core.sweep.scheduling.ledger import Ledger

ACTIVE = ("queued", "running")
ENDED = ("succeeded", "failed", "cancelled")

_STOP_SECONDS = 15

changing = threading.RLock()  # among this process' threads, so that two like requests make one sweep


def submit(
    store: Store, plan: Plan, owner: Heartbeat | None, admit: Callable[[], object] = lambda: None
) -> SweepRecord:
    """Creates the sweep, or resumes it if it exists.

    `admit` is called if that would queue any cell. It may raise to refuse, and then nothing has been written.
    """
    with changing:
        known = None
        with suppress(NoSuchSweep):
            known = record if (record := store.record(plan.definition.id)).definition else None
        if known and known.state in ACTIVE:
            _store_inputs(store, plan)
            return known
        ledger = Ledger(store, definition_of(known) if known else plan.definition)
        if ledger.missing:
            admit()
        _store_inputs(store, plan)
        _enqueue(store, ledger, owner, known)
        if not known:
            store.create(plan.definition)
        return store.record(plan.definition.id)


def resume(store: Store, sweep_id: str, owner: Heartbeat | None) -> SweepRecord:
    """Queues whatever is missing. With nothing missing the sweep succeeds at once, its tables rebuilt."""
    with changing:
        record = store.record(sweep_id)
        if record.state not in ACTIVE:
            _enqueue(store, Ledger(store, definition_of(record)), owner, record)
        return store.record(sweep_id)


def cancel(store: Store, sweep_id: str) -> SweepRecord:
    """Returns once the driver has stopped, so the counts are final. A sweep that has ended is left as it is."""
    with changing:
        record = store.record(sweep_id)
        if record.request and record.state in (*ACTIVE, "interrupted"):
            store.write_cancel(sweep_id, record.request.token)
    deadline = time.monotonic() + _STOP_SECONDS
    while (
        (record := store.record(sweep_id)).driver_is_alive
        and record.state == "cancelled"
        and time.monotonic() < deadline
    ):
        time.sleep(0.1)
    return record


def delete(store: Store, sweep_id: str) -> None:
    """It works on a full disk too: a driver that could not be cancelled stops when it finds its sweep gone."""
    with suppress(NoSuchSweep, StoreError):
        cancel(store, sweep_id)
    with changing:
        store.delete(sweep_id)


def fail(store: Store, record: SweepRecord, error: str) -> None:
    """Records why no driver could serve the sweep's request."""
    if record.request:
        counts, token = record.status().trials, record.request.token
        store.write_progress(
            record.id, Progress(token=token, state="failed", counts=counts, writer=Heartbeat.now(), error=error)
        )


def keep_place(store: Store, record: SweepRecord, *, leaving: bool = False) -> None:
    """The heartbeat of a process that owns a queued request."""
    me, request = Heartbeat.now(), record.request
    if request and request.owner and (request.owner.host, request.owner.pid) == (me.host, me.pid):
        owner = dataclasses.replace(me, seen=0) if leaving else me
        store.write_request(record.id, dataclasses.replace(request, owner=owner))


def definition_of(record: SweepRecord) -> Definition:
    if record.definition is None:
        raise InputError(f"sweep {record.id}: {record.status().error}")
    return record.definition


def _store_inputs(store: Store, plan: Plan) -> None:
    inputs = {name: corpus.to_bytes() for name, corpus in plan.corpora.items()}
    for name, content in (inputs | {name: text.encode() for name, text in plan.factory_sources.items()}).items():
        if store.files.read(f"inputs/{name}") != content:
            store.files.write(f"inputs/{name}", content)


def _enqueue(store: Store, ledger: Ledger, owner: Heartbeat | None, known: SweepRecord | None) -> None:
    """An interrupted sweep keeps its place in the queue."""
    interrupted = known.request if known and known.state == "interrupted" else None
    queued_at = interrupted.queued_at if interrupted else time.time()
    sweep_id, token, counts = ledger.definition.id, uuid.uuid4().hex, ledger.publish()
    if not ledger.missing:
        done = Progress(token=token, state="succeeded", counts=counts, writer=Heartbeat.now(), warnings=ledger.warnings)
        store.write_progress(sweep_id, done)
    owner = owner and dataclasses.replace(owner, seen=time.time())  # reading the trials may have taken long
    store.write_request(sweep_id, RunRequest(token=token, queued_at=queued_at, counts=counts, owner=owner))
