"""The driver: one process that waits for its turn, trains the missing cells of one sweep and stores each result.

    python -m hyt_core.sweep.scheduling.driver SWEEP_ID STORE [--local-ray FOLDER] [--for-service]

It has a process to itself because two Tune runs in one process mix up their trainables, and because its exit is then
all the cleaning up that Ray needs. SIGINT and SIGTERM leave the sweep `interrupted`.
"""

import argparse
import logging
import os
import signal
import sys
import threading
import time
from pathlib import Path

import ray

from hyt_core.data.corpus import Corpus
from hyt_core.settings import InputError
from hyt_core.settings.digest import digest
from hyt_core.store import NoSuchSweep, Store, StoreError
from hyt_core.store.records import Definition, State
from hyt_core.sweep.cluster import tune_run
from hyt_core.sweep.cluster.work_queue import WorkQueue
from hyt_core.sweep.cluster.worker import TrialInputs
from hyt_core.sweep.planning.cost import Clock
from hyt_core.sweep.planning.grid import Trial
from hyt_core.sweep.planning.placement import Capacity, Placement, place, usable_cpus
from hyt_core.sweep.planning.plan import check_trainable
from hyt_core.sweep.scheduling import queue
from hyt_core.sweep.scheduling.failure_budget import FailureBudget
from hyt_core.sweep.scheduling.ledger import Ledger
from hyt_core.sweep.scheduling.lifecycle import ENDED, definition_of
from hyt_core.sweep.scheduling.lock import store_lock
from hyt_core.sweep.scheduling.reporter import Reporter
from hyt_core.training.result import Result

log = logging.getLogger("hyt_core.sweep.scheduling.driver")

REFUSED = 2  # exit code: the cluster cannot give what the spec asks for
_OUTAGE_SECONDS = 600  # of the store, for which a finished trial is held
_STARVED_SECONDS = 600  # with no node that could run a trial
_STUCK_SECONDS = 180  # inside one call to Ray, which means that the head is gone


class _Stop(Exception):
    def __init__(self, state: State, error: str | None = None) -> None:
        self.state, self.error = state, error


class Driver:
    def __init__(self, store: Store, sweep_id: str, local_ray: Path | None, *, for_service: bool = False) -> None:
        self._store, self._id, self._local_ray = store, sweep_id, local_ray
        self._for_service, self._signalled = for_service, False
        self._first_error: str | None = None
        self._last_tick = self._last_look = self._last_fit = time.monotonic()

    def run(self) -> int:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        try:
            while not self._for_service and queue.must_yield(self._store, self._id):
                self._wait(1)
            with store_lock(self._store, self._connect, self._wait):
                self._wait(0)
                return self._serve()
        except (_Stop, NoSuchSweep):
            return 0

    def _on_signal(self, *_: object) -> None:
        self._signalled = True

    def _wait(self, seconds: float = 0.3) -> None:
        time.sleep(seconds)
        if self._signalled or self._store.record(self._id).state in ENDED:
            raise _Stop("interrupted")

    def _connect(self) -> None:
        if not ray.is_initialized():
            own = {"address": "local", "include_dashboard": False, "_temp_dir": str(self._local_ray)}
            own["num_cpus"] = usable_cpus()
            ray.init(**own if self._local_ray else {}, log_to_driver=False, logging_level=logging.WARNING)
            signal.signal(signal.SIGTERM, self._on_signal)  # Ray has replaced ours

    def _serve(self) -> int:
        record = self._store.record(self._id)
        if record.request is None:
            return 0
        self._reporter = Reporter(self._store, self._id, record.request.token)
        logging.getLogger("hyt_core").addHandler(self._reporter)
        self._ledger = Ledger(self._store, definition_of(record))
        self._reporter.start(self._ledger)
        try:
            if self._ledger.missing:
                self._train(self._ledger.definition)
            raise self._outcome()
        except _Stop as stop:
            self._reporter.finish(stop.state, stop.error)
            return int(stop.state == "failed")
        except InputError as error:
            self._reporter.finish("failed", str(error), error.field)
            return REFUSED
        except StoreError as error:
            self._reporter.finish("failed", str(error))
            return 1

    def _outcome(self) -> _Stop:
        counts = self._ledger.counts()
        if counts.failed:
            return _Stop("failed", f"{counts.failed} of {counts.total} trials failed. The first: {self._first_error}")
        return _Stop("interrupted" if counts.pending else "succeeded")

    def _train(self, definition: Definition) -> None:
        check_trainable(definition)
        missing, variants = self._ledger.missing, definition.variants
        loaded = {name: self._corpus(name) for name in {variant.fingerprint for variant in variants} if name}
        corpora = [loaded.get(variant.fingerprint or "") for variant in variants]
        sources = [self._factory_source(name) if (name := variant.factory_digest) else None for variant in variants]
        self._connect()
        self._placement, capacity = self._place(definition)
        self._budget = FailureBudget(missing, definition.total)
        self._clock = Clock(self._store, missing, corpora, self._placement.device)
        log.info("%d of %d cells to train, each on %s", len(missing), definition.total, self._placement)

        self._reporter.waiting_for = None
        self._last_tick = self._last_fit = time.monotonic()
        threading.Thread(target=self._exit_if_stuck, daemon=True).start()
        cells = [(trial.cell, trial.variant) for trial in missing]
        seconds = list(map(self._clock.estimate, missing))
        self._work = WorkQueue(missing, seconds, self._placement, capacity, self._ledger.devices)
        tune_run.run_cells(
            TrialInputs(cells, corpora, sources, self._placement), self._work, self._finished, self._tick
        )
        self._clock.remember()

    def _place(self, definition: Definition) -> tuple[Placement, Capacity]:
        """Choose each trial's resources. Raises if no node has them; the service's sweeps wait for one instead."""
        deadline = time.monotonic() + (_STARVED_SECONDS if self._for_service else 0)
        while True:
            try:
                return place(definition, capacity := tune_run.cluster_capacity()), capacity
            except InputError as error:
                if time.monotonic() >= deadline:
                    raise
                self._reporter.waiting_for = f"a node ({error.reason})"
            self._stop_if_told()
            time.sleep(1)

    def _corpus(self, fingerprint: str) -> Corpus:
        corpus = Corpus.from_bytes(self._store.read_input(fingerprint))
        if corpus is None or corpus.fingerprint != fingerprint:
            raise StoreError(f"inputs/{fingerprint} is missing or damaged. Submit the same spec again to restore it")
        return corpus

    def _factory_source(self, name: str) -> str:
        source = (self._store.read_input(name) or b"").decode(errors="replace")
        if digest(source) != name:
            raise StoreError(f"inputs/{name} is missing or damaged. Submit the same spec again to restore it")
        return source

    def _finished(self, number: int, result: Result) -> None:
        trial = self._ledger.missing[number]
        self._keep(trial, result)
        self._clock.finished(trial, result.trial_seconds)
        cell = trial.cell
        tested = ", ".join(f"{name} {score:.6g}" for name, score in result.scores.items() if name.startswith("test_"))
        outcome = result.error or f"{tested} in {result.trial_seconds:.1f} s"
        log.info(
            "trial %s c=%g t=%d seed=%d %s: %s",
            trial.id,
            cell.curvature,
            cell.tokens,
            cell.seed,
            result.status,
            outcome,
        )
        if result.status == "failed":
            self._first_error = self._first_error or result.error
        if self._budget.is_spent_by(trial, result) and (counts := self._ledger.counts()).pending:
            raise _Stop("failed", f"Stopped after {counts.failed} trials failed and none finished: {result.error}")

    def _keep(self, trial: Trial, result: Result) -> None:
        """Store a result, retrying through an outage. Meanwhile the other workers' results wait in Ray."""
        deadline = time.monotonic() + _OUTAGE_SECONDS
        while True:
            try:
                return self._ledger.add(trial, result)
            except StoreError as error:
                if not error.may_pass or time.monotonic() >= deadline:
                    raise
                log.warning("%s; trying again", error)
            self._last_tick = self._last_fit = time.monotonic()
            self._stop_if_told()
            time.sleep(2)

    def _stop_if_told(self) -> None:
        if self._reporter.withdrawn or self._signalled:
            raise _Stop("cancelled" if self._reporter.withdrawn else "interrupted")
        if self._reporter.trouble:
            raise self._reporter.trouble

    def _tick(self, running: int) -> None:
        self._last_tick = now = time.monotonic()
        self._stop_if_told()
        self._reporter.seconds_left = self._clock.seconds_left(self._work.slots("cpu") + self._work.slots("cuda"))
        if now - self._last_look > 3:
            self._work.capacity = capacity = tune_run.cluster_capacity()
            self._last_look, slots = now, self._placement.slots(capacity)
            self._last_fit = now if slots or running else self._last_fit
            wanted = f"{self._placement} to be free" if slots else f"a node with {self._placement}"
            self._reporter.waiting_for = None if running else wanted
            if now - self._last_fit > _STARVED_SECONDS * (6 if capacity.autoscales else 1):
                raise _Stop(
                    "failed", f"No node has had {self._placement} for {(now - self._last_fit) / 60:.0f} minutes"
                )

    def _exit_if_stuck(self) -> None:
        while time.monotonic() - self._last_tick < _STUCK_SECONDS:
            time.sleep(1)
        log.error("Ray has not answered for %d s", _STUCK_SECONDS)
        os.kill(os.getpid(), signal.SIGKILL)


def main() -> int:
    parser = argparse.ArgumentParser(description="Trains the missing cells of a sweep that is already in a store.")
    parser.add_argument("sweep_id")
    parser.add_argument("store")
    parser.add_argument("--local-ray", type=Path, help="start a Ray in this folder, the home of an offline environment")
    parser.add_argument("--for-service", action="store_true", help="the service has picked this sweep to go next")
    arguments = parser.parse_args()
    offline = arguments.local_ray == Path.home()  # as `offline_environment` sets it
    joins_a_cluster = arguments.local_ray is None and os.environ.get("RAY_ADDRESS")
    if not offline and not joins_a_cluster:
        parser.error("this would start a Ray with its default settings; use `hyt run`")
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("hyt_core").setLevel(logging.INFO)
    try:
        store = Store(arguments.store)
        store.record(arguments.sweep_id)
        return Driver(store, arguments.sweep_id, arguments.local_ray, for_service=arguments.for_service).run()
    except NoSuchSweep as error:
        log.error(
            "%s %s, as the head sees it. The head must reach the store under the same name.", error, arguments.store
        )
    except StoreError as error:
        log.error("%s", error)
    return 1


if __name__ == "__main__":
    sys.exit(main())
