"""Submit, resume, cancel and delete sweeps. The queue is the store: nothing here starts a process."""

import dataclasses
import json
import os
import sys
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from hyt_core.settings import InputError
from hyt_core.store import NoSuchSweep, Store, StoreError, claims
from hyt_core.store.records import Definition, Heartbeat, Progress, RunRequest, SweepRecord, Workplace, definition_of
from hyt_core.store.settled import is_untouched
from hyt_core.sweep.planning.plan import Plan, check_trainable
from hyt_core.sweep.scheduling.ledger import Ledger

ACTIVE = ("queued", "running")
ENDED = ("succeeded", "failed", "cancelled")

_STOP_SECONDS = 15
_ALWAYS_READ = 1000  # trials, which take about two seconds

_locks: "WeakValueDictionary[str, threading.RLock]" = WeakValueDictionary()
_making_a_lock = threading.Lock()


def changing(sweep_id: str) -> "threading.RLock":
    """Return a sweep's lock among this process' threads, so that two like requests make one sweep."""
    with _making_a_lock:
        return _locks.setdefault(sweep_id, threading.RLock())


def submit(
    store: Store, plan: Plan, owner: Heartbeat | None, admit: Callable[[], object] = lambda: None
) -> SweepRecord:
    """Create the sweep, or resume it if it exists.

    `admit` is called if that would queue any cell. It may raise to refuse, and then nothing has been written.
    """
    with changing(plan.definition.id), claims.adding(store):
        known = None
        with suppress(NoSuchSweep):
            record = changeable(store.record(plan.definition.id))
            known = record if record.definition else None
        if known and (known.state in ACTIVE or _is_plainly_finished(store, known)):
            _store_inputs(store, plan)
            return known
        ledger = Ledger(store, definition_of(known) if known else plan.definition)
        if ledger.missing:
            admit()
            store.check()
        _store_inputs(store, plan)
        _enqueue(store, ledger, owner, known)
        if not known or store.read(known.id, "sweep.json") is None:  # it may have been deleted meanwhile
            store.create(ledger.definition)
        store.notify_scheduler()
        return store.record(plan.definition.id)


def register(store: Store, definition: Definition) -> SweepRecord:
    """Make a sweep of the trials that the store has, and train nothing. If any are missing it is `interrupted`."""
    known = None
    with suppress(NoSuchSweep):
        record = store.record(definition.id)
        known = record if record.definition else None
    if known and (known.is_waiting or known.is_being_run):
        return known
    gone = dataclasses.replace(Heartbeat.now(), seen=0)
    _enqueue(store, Ledger(store, definition_of(known) if known else definition), gone, known)
    if not known:
        store.create(definition)
    return store.record(definition.id)


def resume(store: Store, sweep_id: str, owner: Heartbeat | None) -> SweepRecord:
    """Queue the cells that are missing. With none missing the sweep succeeds at once, and its tables are rebuilt."""
    with changing(sweep_id):
        record = store.record(sweep_id)
        if record.state not in ACTIVE:
            ledger = Ledger(store, definition_of(record))
            if ledger.missing:
                store.check()
                check_trainable(ledger.definition)
            _enqueue(store, ledger, owner, record)
            store.notify_scheduler()
        return store.record(sweep_id)


def cancel(store: Store, sweep_id: str) -> SweepRecord:
    """Cancel a sweep and wait for its trials to stop, so the counts are final. One that has ended is left alone."""
    record = changeable(store.record(sweep_id))
    if record.request and record.state in (*ACTIVE, "interrupted"):
        store.write_cancel(sweep_id, record.request.token)
    return wait_until_stopped(store, sweep_id)


def wait_until_stopped(store: Store, sweep_id: str) -> SweepRecord:
    """Wait until the scheduler has let go of a sweep that was cancelled, or that its owner left."""
    deadline = time.monotonic() + _STOP_SECONDS
    while True:
        record = store.record(sweep_id)
        is_withdrawn = record.state == "cancelled" or (record.request and record.request.owner_has_left)
        if not (is_withdrawn and record.is_being_run and time.monotonic() < deadline):
            return record
        time.sleep(0.05)


def delete(store: Store, sweep_id: str) -> None:
    """Cancel a sweep and remove it. On a full disk, one that cannot be cancelled stops when it is gone."""
    with suppress(NoSuchSweep, StoreError):
        cancel(store, sweep_id)
    with changing(sweep_id):
        store.delete(sweep_id)


def fail(store: Store, record: SweepRecord, error: str) -> None:
    """Record why no scheduler could serve the sweep's request."""
    if record.request:
        counts = record.status().trials
        token = record.request.token
        store.write_progress(
            record.id, Progress(token=token, state="failed", counts=counts, writer=Heartbeat.now(), error=error)
        )


def renew_request(store: Store, record: SweepRecord, *, leaving: bool = False) -> None:
    """Renew the heartbeat of a request that this process owns, or with `leaving` stop its sweep."""
    me = Heartbeat.now()
    request = record.request
    if request and request.owner and (request.owner.host, request.owner.pid) == (me.host, me.pid):
        owner = dataclasses.replace(me, seen=0) if leaving else me
        store.write_request(record.id, dataclasses.replace(request, owner=owner))
        store.delete_remains(record.id, request.token)


def adopt(store: Store, record: SweepRecord) -> None:
    """Become the owner of an unfinished sweep that nobody else is going to run."""
    if record.request is None:
        resume(store, record.id, Heartbeat.now())
        return
    workplace = _workplace(definition_of(record))
    store.write_request(record.id, dataclasses.replace(record.request, owner=Heartbeat.now(), workplace=workplace))
    store.delete_remains(record.id, record.request.token)
    store.notify_scheduler()


def changeable(record: SweepRecord) -> SweepRecord:
    """Refuse a sweep that a later release wrote, which must stay as it is."""
    if record.too_new:
        raise InputError(f"sweep {record.id}: {record.too_new}")
    return record


def _is_plainly_finished(store: Store, record: SweepRecord) -> bool:
    """Tell whether a large sweep can be taken as finished without reading its trials, which `resume` always does."""
    trials = record.status().trials.total
    if record.state != "succeeded" or trials <= _ALWAYS_READ:
        return False
    every = (settings for variant in definition_of(record).variants for settings in variant.candidate_settings())
    return not any(settings.train.keep_weights for settings in every) and is_untouched(store, record.id, trials)


def _store_inputs(store: Store, plan: Plan) -> None:
    """Write the corpora and the custom models' source, where the store lacks them or holds them damaged."""
    for fingerprint, corpus in plan.corpora.items():
        if store.read_corpus(fingerprint) is None:
            store.write_corpus(corpus)
    for name, source in plan.factory_sources.items():
        if store.read_input(name) != source.encode():
            store.write_input(name, source.encode())


def _enqueue(store: Store, ledger: Ledger, owner: Heartbeat | None, known: SweepRecord | None) -> None:
    """Publish the tables and write a new request. An interrupted sweep keeps its place in the queue."""
    interrupted = known.request if known and known.state == "interrupted" else None
    queued_at = interrupted.queued_at if interrupted else time.time()
    sweep_id = ledger.definition.id
    token = uuid.uuid4().hex
    counts = ledger.publish()
    if not ledger.missing:
        done = Progress(token=token, state="succeeded", counts=counts, writer=Heartbeat.now(), warnings=ledger.warnings)
        store.write_progress(sweep_id, done)
    if owner and owner.seen:
        owner = dataclasses.replace(owner, seen=time.time())  # reading the trials may have taken long
    workplace = _workplace(ledger.definition)
    request = RunRequest(token=token, queued_at=queued_at, counts=counts, owner=owner, workplace=workplace)
    store.write_request(sweep_id, request)


def _workplace(definition: Definition) -> Workplace | None:
    if not any(variant.factory_digest for variant in definition.variants):
        return None
    of_the_job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")).get("runtime_env") or {}
    packages = {key: of_the_job[key] for key in ("working_dir", "py_modules") if of_the_job.get(key)}
    more = [key for key, value in of_the_job.items() if value and key not in (*packages, "excludes", "_ray_commit")]
    folders = [str(Path(folder).absolute()) for folder in ("", *sys.path)]
    return Workplace(folder=folders[0], import_path=folders, packages=packages, is_portable=not more)
