"""Hand the sweeps' cells to the workers, fairly, and each cell once however many sweeps want it.

Each sweep has a `SweepShare`. The sweep's thread offers a round's cells, and reads what becomes of them from the
share's inbox. The scheduler's thread asks for work items and reports how they ended. Nothing here touches Ray or the
store.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from hyt_core.analysis.formatting import counted
from hyt_core.store.checkpoints import TrialIds
from hyt_core.store.records import Workplace
from hyt_core.sweep.cluster.work_item import News, Outcome, WorkerType, WorkItem
from hyt_core.sweep.cluster.work_queue import WorkQueue
from hyt_core.sweep.planning.placement import Capacity
from hyt_core.sweep.scheduling.fair_share import PATIENCE_SECONDS, FreeResources, Priority
from hyt_core.sweep.scheduling.shares import Delivery, HandedOut, MakeItem, SweepShare
from hyt_core.sweep.scheduling.turns import Turns
from hyt_core.training.checkpoints import Checkpoint
from hyt_core.training.result import Result

_DEATHS_ALLOWED = 4  # of the workers that run one cell, since it last got past its checkpoint


class Allocator:
    def __init__(self, capacity: Capacity, clock: Callable[[], float] = time.monotonic) -> None:
        self.capacity = capacity
        self._clock = clock
        self._last_count = clock()
        self._lock = threading.Lock()
        self._shares: list[SweepShare] = []
        self._running: dict[WorkItem, HandedOut] = {}
        self._checkpoints: dict[TrialIds, Checkpoint] = {}  # the latest, for as long as a sweep wants those cells
        self._furthest: dict[TrialIds, Checkpoint] = {}  # the same without content, of the one that had got furthest
        self._claimed: dict[str, SweepShare | None] = {}  # ids in training, or with the sweep that is storing them

    # For a sweep's thread

    def add_sweep(self, make_item: MakeItem, workplace: Workplace | None = None) -> SweepShare:
        """Give a sweep a share, before it reads any trial. Others' past use gives a newcomer no claim."""
        with self._lock:
            share = SweepShare(make_item, workplace, usage=min((other.usage for other in self._shares), default=0.0))
            self._shares.append(share)
            return share

    def offer(self, share: SweepShare, work: WorkQueue, stored: Mapping[TrialIds, Checkpoint] | None = None) -> None:
        with self._lock:
            for ids, checkpoint in (stored or {}).items():
                if ids not in self._checkpoints:  # or else another sweep is training them, and has a later one
                    self._keep(ids, checkpoint)
            share.work = work
            share.deaths = Counter()
            for index, trial in enumerate(work.trials):
                share.wanted.setdefault(trial.id, []).append(index)
            for trial_id in share.stored_meanwhile:
                self._tell_of_stored(share, trial_id)
            share.stored_meanwhile = set()

    def end_round(self, share: SweepShare) -> None:
        with self._lock:
            share.drop_round()

    def settle(self, storer: SweepShare, trial_id: str, *, is_stored: bool) -> None:
        """Report what became of a delivered result. Whoever else wants the cell then reads it, or trains it."""
        with self._lock:
            storer.unstored -= 1
            if not is_stored:
                self._release([trial_id])
                return
            del self._claimed[trial_id]
            for share in self._shares:
                if share.work is None:
                    share.stored_meanwhile.add(trial_id)
                self._tell_of_stored(share, trial_id)

    def want_again(self, share: SweepShare, index: int) -> None:
        """Queue a cell whose stored result will not do, as when it lacks the weights that this sweep keeps."""
        with self._lock:
            assert share.work
            share.wanted.setdefault(share.work.trials[index].id, []).append(index)
            share.work.put_back([index], "cuda" if share.work.placement.needs_cuda else "cpu")

    def remove_sweep(self, share: SweepShare) -> None:
        with self._lock:
            self._shares.remove(share)
            share.drop_round()
            self._release([trial_id for trial_id, storer in self._claimed.items() if storer is share])

    def workers(self, share: SweepShare) -> int:
        """Count the sweep's work items that are on a worker."""
        with self._lock:
            return sum(trial.share is share and trial.is_on_a_worker for trial in self._running.values())

    def on_workers(self, share: SweepShare) -> list[tuple[HandedOut, Checkpoint | None]]:
        """List the running work items that have cells which the sweep wants, each with its latest checkpoint."""
        with self._lock:
            running = (one for one in self._running.values() if one.is_on_a_worker)
            return [(one, self._checkpoints.get(one.ids)) for one in running if share.wanted.keys() & one.ids]

    def take_unsaved(self, share: SweepShare) -> dict[TrialIds, Checkpoint]:
        with self._lock:
            unsaved, share.unsaved = share.unsaved, {}
            return unsaved

    def waiting_for(self, share: SweepShare) -> str | None:
        """Say why a sweep has no trial running."""
        if self.workers(share):
            return None
        with self._lock:
            if share.work is None or not share.wanted:
                return None
            placement = share.work.placement
            busy = {trial.share for trial in self._running.values()}
            if not placement.slots(self.capacity):
                return f"a node with {placement}"
            if share in busy:
                return f"a worker with {placement}"
            if share.blocked and not (share.work.wants("cpu") or share.work.wants("cuda")):
                return "cells that another sweep is training"
            if not busy:
                return "its turn on the cluster"
            return f"its turn on the cluster, which it shares with {counted(len(busy), 'other sweep')}"

    # For the scheduler's thread

    def new_items(self, idle_workers: Counter[WorkerType], on_workers: Collection[WorkItem]) -> list[WorkItem]:
        """Fill the cluster. GPUs go first, so that no CPU trial takes the core that a GPU's worker needs."""
        with self._lock:
            self._count_usage()
            for item, trial in self._running.items():
                if trial.since is None and item in on_workers:
                    trial.since = self._clock()
            free = FreeResources(self.capacity, (item.worker for item in self._running))
            held: dict[SweepShare, list[WorkerType]] = {share: [] for share in self._shares}
            for item, trial in self._running.items():
                held.get(trial.share, []).append(item.worker)
            items = [item for device in ("cuda", "cpu") for item in self._fill(device, free, held, idle_workers)]
            for share, workers in held.items():
                share.fraction = free.fraction(workers)
            return items

    def _fill(
        self, device: str, free: FreeResources, held: dict[SweepShare, list[WorkerType]], idle: Counter[WorkerType]
    ) -> Iterator[WorkItem]:
        """Yield work for one kind of device, each item from the sweep whose priority is then first."""
        asking = [share for share in self._shares if share.asks_for(device)]
        while asking:
            priorities = {share: self._priority(share, device, free.fraction(held[share]), idle) for share in asking}
            share = min(asking, key=priorities.__getitem__)
            worker = share.next_worker_type(device)
            fits = free.fits(worker) or (free.may_ask_for_a_node(worker) and self._turns().may_queue(share))
            item = self._next_item(share, device) if fits else None
            if item:
                free.take(item.worker)
                held[share].append(item.worker)
                idle[item.worker] -= 1
                yield item
            else:
                asking.remove(share)
                if not fits and not priorities[share].can_wait:
                    free.reserve(worker)

    def unwanted_items(self) -> list[WorkItem]:
        """Give up the items that no sweep wants any more, that give way, or that wait for a node which has gone."""
        with self._lock:
            in_the_way = self._turns().queued_in_the_way()
            unwanted = [
                item for item, one in self._running.items() if item in in_the_way or not self._is_wanted(item, one)
            ]
            for item in unwanted:
                trial = self._running.pop(item)
                trial.work.done(trial.group)
                trial.work.put_back(trial.indices, trial.group.device)
                self._release(trial.ids)
            for ids in [ids for ids in self._furthest if not self._wanting(ids[0])]:
                del self._furthest[ids]
                self._checkpoints.pop(ids, None)
            return unwanted

    def heard(self, item: WorkItem, news: News) -> None:
        """Take a running item's news. At a checkpoint that got further its deaths are forgiven, and it may stop."""
        with self._lock:
            trial = self._running[item]
            trial.since = trial.since or self._clock()
            trial.news = replace(news, checkpoint=None)
            if news.checkpoint is None:
                return
            if self._keep(trial.ids, news.checkpoint):
                trial.has_advanced = True
                trial.gives_way = self._turns().holds_up_another(item)
                for index in trial.indices if trial.share.work is trial.work else ():
                    del trial.share.deaths[index]
            storers = [trial.share] if trial.share.work is trial.work else self._wanting(trial.ids[0])
            for share in storers[:1]:
                share.unsaved[trial.ids] = news.checkpoint

    def ended(self, item: WorkItem, outcome: Outcome) -> None:
        with self._lock:
            trial = self._running.pop(item)
            trial.work.done(trial.group)
            share, results = trial.share, outcome.results
            if share.work is not trial.work:
                self._hand_over(trial.ids, results)
                return
            if outcome.death:
                share.deaths.update(trial.indices)
                if max(share.deaths[index] for index in trial.indices) > _DEATHS_ALLOWED:
                    error = f"its worker kept dying: {outcome.death}"
                    failure = Result(status="failed", error=error, traceback=outcome.traceback, output=outcome.output)
                    results = [replace(failure) for _ in trial.indices]
            for result in results if item.resume and not trial.has_advanced else ():
                if result.status == "failed":  # the checkpoint may be the cause, but only its owner can give it up
                    result.error = f"{result.error} [It goes on from the store's checkpoints/{trial.ids[0]}]"
            if outcome.gpu_problem:
                share.notes |= dict.fromkeys(trial.indices, f"{outcome.gpu_problem}. So the cells ran on CPUs.")
                trial.work.give_up_on_gpus()
            if not results:
                trial.work.put_back(trial.indices, trial.group.device)
                self._release(trial.ids)
                return
            for index, trial_id, result in zip(trial.indices, trial.ids, results, strict=True):
                result.note = share.notes.pop(index, result.note)
                self._deliver(share, trial_id, index, result)

    def _keep(self, ids: TrialIds, checkpoint: Checkpoint) -> bool:
        """Keep a checkpoint as the latest, and tell whether it is past all the earlier ones."""
        is_further = checkpoint.is_past(self._furthest.get(ids))
        self._checkpoints[ids] = checkpoint
        if is_further:
            self._furthest[ids] = replace(checkpoint, content=b"")
        return is_further

    def _turns(self) -> Turns:
        return Turns(self.capacity, self._shares, self._running, self._clock())

    def _is_wanted(self, item: WorkItem, trial: HandedOut) -> bool:
        """A stopped sweep's item goes on for another sweep only if it has begun, since it may never get a worker."""
        if trial.gives_way:
            return False
        if trial.share.work is not trial.work:
            return trial.is_on_a_worker and any(map(self._wanting, trial.ids))
        could_be_placed = self.capacity.autoscales or FreeResources(self.capacity, ()).slots(item.worker) > 0
        return trial.is_on_a_worker or could_be_placed

    def _count_usage(self) -> None:
        now = self._clock()
        for share in self._shares:
            share.usage += share.fraction * (now - self._last_count)
            if share.fraction:
                share.last_running = now
            if share.work:
                share.work.capacity = self.capacity
        self._last_count = now

    def _priority(self, share: SweepShare, device: str, fraction: float, idle: Counter[WorkerType]) -> Priority:
        can_wait = fraction > 0 or self._clock() - share.last_running < PATIENCE_SECONDS
        is_cold = can_wait and idle[share.next_worker_type(device)] <= 0
        return Priority(can_wait=can_wait, fraction=fraction, needs_a_new_worker=is_cold, usage=share.usage)

    def _next_item(self, share: SweepShare, device: str) -> WorkItem | None:
        """Make a work item of the sweep's next group that has cells which nobody has trained or is training."""
        assert share.work
        for group in iter(partial(share.work.take, device), None):
            indices = []
            for index in group.indices:
                trial_id = share.work.trials[index].id
                if index not in share.wanted.get(trial_id, ()):
                    continue
                if trial_id in self._claimed:
                    share.blocked[index] = device
                else:
                    self._claimed[trial_id] = None
                    indices.append(index)
            if indices:
                trials = [share.work.trials[index] for index in indices]
                resume = self._checkpoints.get(tuple(trial.id for trial in trials))
                item = share.make_item(trials, share.worker_type(device, group.code), resume)
                self._running[item] = HandedOut(share, share.work, group, indices)
                share.last_running = self._clock()
                return item
            share.work.done(group)
        return None

    def _wanting(self, trial_id: str) -> list[SweepShare]:
        return [share for share in self._shares if trial_id in share.wanted]

    def _deliver(self, share: SweepShare, trial_id: str, index: int, result: Result) -> None:
        share.wanted[trial_id].remove(index)
        if not share.wanted[trial_id]:
            del share.wanted[trial_id]
        share.blocked.pop(index, None)
        self._claimed[trial_id] = share
        share.unstored += 1
        share.inbox.put(Delivery(index, result, any(ids[0] == trial_id for ids in self._furthest)))

    def _hand_over(self, ids: Sequence[str], results: Sequence[Result]) -> None:
        """Give a stopped sweep's results to others that can use them. A failure is no one else's."""
        unused = set(ids)
        for trial_id, result in zip(ids, results, strict=False):
            for share in self._wanting(trial_id) if result.status != "failed" else ():
                assert share.work
                index = share.wanted[trial_id][0]
                if result.weights is not None or not share.work.trials[index].cell.settings.train.keep_weights:
                    self._deliver(share, trial_id, index, result)
                    unused.remove(trial_id)
                    break
        self._release(unused)

    def _tell_of_stored(self, share: SweepShare, trial_id: str) -> None:
        if trial_id in self._claimed:  # it is being trained again, and that result will be told of
            return
        for index in share.wanted.pop(trial_id, ()):
            share.blocked.pop(index, None)
            share.inbox.put(Delivery(index, None))

    def _release(self, ids: Iterable[str]) -> None:
        """Let those that waited for these cells train them themselves: together, if they have a checkpoint."""
        ids = tuple(ids)
        for trial_id in ids:
            del self._claimed[trial_id]
        for share in self._shares:
            blocked = [index for one in ids for index in share.wanted.get(one, ()) if index in share.blocked]
            stay_together = ids in self._checkpoints and len(blocked) == len(ids)
            for group in [blocked] if stay_together else [[index] for index in blocked]:
                devices = [share.blocked.pop(index) for index in group]
                assert share.work
                share.work.put_back(group, self._checkpoints[ids].device if stay_together else devices[0])
