"""One sweep inside the scheduler: a thread that offers each round's missing cells, and stores their results."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty
from typing import Any, TypeVar

from hyt_core.data.corpus import Corpus
from hyt_core.models.registry import MODELS
from hyt_core.results.text.failures import failure_details
from hyt_core.settings import InputError
from hyt_core.settings.digest import source_digest
from hyt_core.settings.sweep import Resources
from hyt_core.store import Store, StoreError
from hyt_core.store.records import State, SweepRecord, definition_of
from hyt_core.sweep.cluster.work_item import WorkerType, WorkItem
from hyt_core.sweep.cluster.work_queue import WorkQueue
from hyt_core.sweep.planning.cost import Clock
from hyt_core.sweep.planning.grid import Trial
from hyt_core.sweep.planning.placement import Placement, placements
from hyt_core.sweep.planning.plan import check_trainable
from hyt_core.sweep.scheduling import lifecycle
from hyt_core.sweep.scheduling.allocator import Allocator
from hyt_core.sweep.scheduling.failure_budget import FailureBudget
from hyt_core.sweep.scheduling.ledger import Ledger
from hyt_core.sweep.scheduling.long_trials import Checkpoints, running_trials
from hyt_core.sweep.scheduling.reporter import Reporter
from hyt_core.sweep.scheduling.shares import Delivery
from hyt_core.tasks.registry import TASKS
from hyt_core.training.checkpoints import Checkpoint
from hyt_core.training.result import Result

log = logging.getLogger(__name__)

_OUTAGE_SECONDS = 600  # of the store, for which a finished trial is held
_MOST_SHOWN = 32  # running trials in a status
_STARVED_SECONDS = 600  # with no node that could run a trial

_Value = TypeVar("_Value")


class _Stop(Exception):
    def __init__(self, state: State, error: str | None = None, error_field: str | None = None) -> None:
        self.state, self.error, self.error_field = state, error, error_field


class SweepRun(threading.Thread):
    """Whatever goes wrong in it fails this sweep alone.

    `broadcast` makes a corpus or a source available to the workers. `is_own` is true if the scheduler was started for
    this sweep, so that its workers already have the sweep's folder and imports.
    """

    def __init__(
        self,
        store: Store,
        record: SweepRecord,
        allocator: Allocator,
        broadcast: Callable[[Corpus | str], Any],
        *,
        is_own: bool,
    ) -> None:
        super().__init__(name=f"sweep-{record.id}", daemon=True)
        assert record.request
        self._store, self._allocator, self._broadcast = store, allocator, broadcast
        self._record = record
        self._request = record.request
        self._definition = definition_of(record)
        self._workplace = None if is_own else record.request.workplace
        self._interrupted = False
        self._first_error: str | None = None

    def interrupt(self) -> None:
        self._interrupted = True

    def run(self) -> None:
        self._share = self._allocator.add_sweep(self._work_item, self._workplace)
        try:
            try:
                self._reporter = Reporter(self._store, self._record.id, self._request.token)
                self._ledger = Ledger(self._store, self._definition, self._reporter.log)
                self._checkpoints = Checkpoints(self._store, self._reporter.log)
                self._reporter.start(self._ledger)
                stop = self._train_to_the_end()
                self._checkpoints.save(self._allocator.take_unsaved(self._share), is_last=True)
            finally:
                self._allocator.remove_sweep(self._share)
            self._reporter.finish(stop.state, stop.error, stop.error_field)
        except Exception as error:
            log.exception("sweep %s could not be run", self._record.id)
            if not (isinstance(error, StoreError) and error.may_pass):
                with suppress(StoreError, InputError):
                    record = self._store.record(self._record.id)
                    if record.request == self._request or record.current:
                        lifecycle.fail(self._store, record, str(error))
            time.sleep(2)  # before it is taken up again

    def _train_to_the_end(self) -> _Stop:
        try:
            if self._ledger.missing:
                self._train()
        except _Stop as stop:
            return stop
        except InputError as error:
            return _Stop("failed", str(error), error.field)
        except StoreError as error:
            return _Stop("failed", str(error))
        except Exception as error:
            self._reporter.log.exception("an unexpected error")
            return _Stop("failed", f"{type(error).__name__}: {error}")
        return _Stop("succeeded")

    def _train(self) -> None:
        definition, ledger = self._definition, self._ledger
        check_trainable(definition)
        loaded = {name: self._corpus(name) for name in {v.fingerprint for v in definition.variants} if name}
        sources = {name: self._source(name) for name in {v.factory_digest for v in definition.variants} if name}
        self._inputs = {name: self._broadcast(held) for name, held in (loaded | sources).items()}
        self._placements = self._place()
        self._budget = FailureBudget(ledger.missing, ledger.counts().total)
        device = next(iter(self._placements.values())).device
        self._clock = Clock(self._store, [loaded.get(v.fingerprint or "") for v in definition.variants], device)
        while ledger.missing:
            self._train_round()
            counts = ledger.counts()
            if counts.failed:
                error = f"{counts.failed} of {counts.total} trials failed. The first: {self._first_error}"
                raise _Stop("failed", error)
            ledger.next_round()
        self._clock.remember()

    def _train_round(self) -> None:
        """Train the missing cells. Arms that ask for different resources take turns."""
        self._clock.expect(self._ledger.foreseen())
        asked = list(map(self._definition.resources, self._definition.variants))
        for turn, (resources, placement) in enumerate(self._placements.items()):
            trials = [trial for trial in self._ledger.missing if asked[trial.variant] == resources]
            if turn:  # another sweep may have stored some of them meanwhile
                trials = self._through_outages(partial(self._ledger.collect, trials))
            if trials:
                self._placements[resources] = self._train_cells(trials, placement)

    def _train_cells(self, trials: list[Trial], placement: Placement) -> Placement:
        """Returns the placement for the next round, which has no GPU if torch could not use the cluster's."""
        allocator = self._allocator
        self._reporter.log.info("%d cells to train, each on %s", len(trials), placement)
        seconds = list(map(self._clock.estimate, trials))
        resumed = self._through_outages(lambda: self._checkpoints.read(trials, has_gpus=placement.gpus > 0))
        work = WorkQueue(trials, seconds, placement, allocator.capacity, self._ledger.devices, resumed.groups)
        self._share.notes = resumed.notes
        self._by_id = {trial.id: trial for trial in trials}
        allocator.offer(self._share, work, resumed.checkpoints)
        del resumed  # or its checkpoints would stay in memory to the end of the round
        self._last_fit = time.monotonic()
        left = len(trials)
        while left:
            with suppress(Empty):
                left -= self._take(self._share.inbox.get(timeout=0.1), trials)
            self._checkpoints.save(allocator.take_unsaved(self._share))
            if left:
                self._stop_if_told()
            if self._share.inbox.empty():
                self._look_around(work)
        allocator.end_round(self._share)
        return work.placement

    def _look_around(self, work: WorkQueue) -> None:
        """Update what the sweep's status says, and give up if no node can run its trials."""
        capacity = self._allocator.capacity
        workers = self._allocator.workers(self._share)
        now = time.monotonic()
        self._reporter.waiting_for = self._allocator.waiting_for(self._share)
        items = self._allocator.on_workers(self._share)
        activities = filter(None, (item.news.activity for item, _ in items))
        self._reporter.activity = max(activities, key=lambda one: (one.total, one.done), default=None)
        running = running_trials(items, self._by_id, self._definition, self._clock)
        self._reporter.running = running[:_MOST_SHOWN]
        self._reporter.passing_warnings = self._checkpoints.warnings
        own_times = {one.trial_id: one.seconds_left for one in running if one.seconds_left is not None}
        at_once = max(workers, len(running)) or work.slots("cpu") + work.slots("cuda")  # a cohort has several
        self._reporter.seconds_left = self._clock.seconds_left(at_once, own_times)
        if workers or work.placement.slots(capacity):
            self._last_fit = now
        elif now - self._last_fit > _STARVED_SECONDS * (6 if capacity.autoscales else 1):
            raise _Stop("failed", f"No node has had {work.placement} for {(now - self._last_fit) / 60:.0f} minutes")

    def _work_item(self, trials: Sequence[Trial], worker: WorkerType, resume: Checkpoint | None) -> WorkItem:
        variant = self._definition.variants[trials[0].variant]
        resources = self._definition.resources(variant)
        settings = variant.settings
        if resume:
            self._reporter.log.info("trial %s goes on from step %d", trials[0].id, resume.step)
        return WorkItem(
            cells=[trial.cell for trial in trials],
            worker=worker,
            corpus=self._inputs.get(variant.fingerprint or ""),
            source=self._inputs.get(variant.factory_digest or ""),
            environment=TASKS.environment(settings.task.kind) | MODELS.environment(settings.model.kind),
            needs_cuda=resources.device == "cuda",
            timeout=resources.trial_timeout and resources.trial_timeout * len(trials),
            checkpoint_seconds=resources.checkpoint_seconds,
            resume=resume,
        )

    def _place(self) -> dict[Resources, Placement]:
        """Choose each trial's resources. Raises if no node has them; the service's sweeps wait for one instead."""
        deadline = time.monotonic() + (_STARVED_SECONDS if self._request.owner is None else 0)
        while True:
            try:
                return placements(self._definition, self._allocator.capacity)
            except InputError as error:
                if time.monotonic() >= deadline:
                    raise
                self._reporter.waiting_for = f"a node ({error.reason})"
            self._stop_if_told()
            time.sleep(0.25)

    def _corpus(self, fingerprint: str) -> Corpus:
        corpus = self._store.read_corpus(fingerprint)
        if corpus is None:
            raise StoreError(f"inputs/{fingerprint} is missing or damaged. Submit the same spec again to restore it")
        return corpus

    def _source(self, name: str) -> str:
        source = (self._store.read_input(name) or b"").decode(errors="replace")
        if source_digest(source) != name:
            raise StoreError(f"inputs/{name} is missing or damaged. Submit the same spec again to restore it")
        return source

    def _take(self, delivery: Delivery, trials: Sequence[Trial]) -> bool:
        """Store a result, or read the one that another sweep stored. Returns whether the cell is done with."""
        trial = trials[delivery.index]
        result = delivery.result and _judged(trial, delivery.result)
        if result is None:
            if self._through_outages(lambda: self._ledger.collect([trial])):
                self._allocator.want_again(self._share, delivery.index)
                return False
            self._clock.finished(trial, None)
            return True
        self._through_outages(lambda: self._ledger.add(trial, result))
        if result.status != "failed":
            self._checkpoints.save(self._allocator.take_unsaved(self._share))
            self._checkpoints.finished(trial.id, had_one=delivery.had_a_checkpoint)
        self._allocator.settle(self._share, trial.id, is_stored=result.status != "failed")
        self._clock.finished(trial, result.trial_seconds)
        self._reporter.log.info("%s", _described(trial, result, self._definition.variants[trial.variant].arm))
        if result.status == "failed":
            self._first_error = self._first_error or result.error
        counts = self._ledger.counts()
        if self._budget.is_spent_by(trial, result) and counts.pending:
            raise _Stop("failed", f"Stopped after {counts.failed} trials failed and none finished: {result.error}")
        return True

    def _through_outages(self, action: Callable[[], _Value]) -> _Value:
        deadline = time.monotonic() + _OUTAGE_SECONDS
        while True:
            try:
                return action()
            except StoreError as error:
                if not error.may_pass or time.monotonic() >= deadline:
                    raise
                self._reporter.log.warning("%s; trying again", error)
            self._stop_if_told()
            time.sleep(2)

    def _stop_if_told(self) -> None:
        if self._reporter.withdrawn or self._interrupted:
            raise _Stop(self._reporter.withdrawn or "interrupted")
        if self._reporter.trouble:
            raise self._reporter.trouble


def _judged(trial: Trial, result: Result) -> Result:
    """Fail a candidate of `tune` that lacks the score by which it would be chosen."""
    problem = trial.candidate is not None and result.why_it_cannot_be_tuned()
    return Result(status="failed", error=problem) if problem else result


def _described(trial: Trial, result: Result, arm: str | None) -> str:
    cell = trial.cell
    tested = ", ".join(f"{name} {score:.6g}" for name, score in result.scores.items() if name.startswith("test_"))
    outcome = result.error or f"{tested} in {result.trial_seconds:.1f} s"
    place = f"c={cell.curvature:g} t={cell.tokens} seed={cell.seed}"
    heading = f"trial {trial.id} {f'arm={arm} ' if arm else ''}{place} {result.status}: {outcome}"
    return "\n".join([heading, *failure_details(result.traceback, result.output)])
