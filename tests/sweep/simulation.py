"""The allocator on a simulated cluster, in simulated time. A trial takes t/1000 seconds on a core."""

import math
from collections import Counter
from dataclasses import dataclass

from hyt_core.store import Store
from hyt_core.sweep.cluster.work_item import News, Outcome, WorkItem
from hyt_core.sweep.cluster.work_queue import WorkQueue
from hyt_core.sweep.planning.grid import trials_of
from hyt_core.sweep.planning.placement import placements
from hyt_core.sweep.scheduling.allocator import Allocator
from hyt_core.sweep.scheduling.fair_share import FreeResources
from hyt_core.training.checkpoints import Checkpoint
from hyt_core.training.result import Result
from tests.filling import plan_of


@dataclass
class Run:
    item: WorkItem
    start: float
    end: float
    checkpoint: float  # the time of its next one

    @property
    def next_event(self):
        return min(self.end, self.checkpoint)

    @property
    def device(self):
        return "cuda" if self.item.worker.gpus else "cpu"


def succeeds(item):
    return Outcome([Result(status="ok") for _ in item.cells])


class Simulation:
    def __init__(self, capacity, outcome=succeeds, gpu_speed=40, checkpoint_seconds=math.inf):
        """`gpu_speed` is in cores, and the scheduler is not told of it. No new node ever comes."""
        self._checkpoint_seconds, self.queued, self.gave_way = checkpoint_seconds, [], 0
        self.now, self._outcome, self._gpu_speed = 0.0, outcome, gpu_speed
        self.allocator = Allocator(capacity, lambda: self.now)
        self.running, self.trained, self._idle = [], [], Counter()
        self.trials, self.deliveries, self.owner = {}, {}, {}  # by share, by share and by item

    def add(self, spec, begun_on=()):
        """Gives the sweep's share."""

        def make_item(trials, worker, resume):
            self.owner[item := WorkItem(cells=[trial.cell for trial in trials], worker=worker, resume=resume)] = share
            return item

        definition, capacity = plan_of(Store(), spec).definition, self.allocator.capacity
        share, trials = self.allocator.add_sweep(make_item), trials_of(definition)
        self.trials[share], self.deliveries[share] = trials, []
        seconds = [trial.cell.tokens / 1000 for trial in trials]
        (placement,) = placements(definition, capacity).values()
        self.allocator.offer(share, WorkQueue(trials, seconds, placement, capacity, dict(begun_on)))
        return share

    def run(self, until=float("inf")):
        while True:
            unwanted = self.allocator.unwanted_items()
            self.gave_way += sum(run.item in unwanted for run in self.running)
            self.running = [run for run in self.running if run.item not in unwanted]
            self.queued = [item for item in self.queued if item not in unwanted]
            self.queued += self.allocator.new_items(self._idle.copy(), [run.item for run in self.running])
            if self._place() | bool(unwanted) and self.allocator.capacity.autoscales:
                continue  # the scheduler looks ten times a second
            first = min(self.running, key=lambda run: run.next_event, default=None)
            if first is None or first.next_event > until:
                self.now = until if first else self.now
                return self
            self.now = first.next_event
            if first.end > self.now:
                self._checkpoint(first)
            else:
                self.running.remove(first)
                self._end(first)

    def _place(self):
        """Start the queued items that fit, oldest first, as Ray does. Tells whether any did."""
        before, capacity = len(self.running), self.allocator.capacity
        for item in list(self.queued):
            if not capacity.autoscales or FreeResources(capacity, (run.item.worker for run in self.running)).fits(
                item.worker
            ):
                self.queued.remove(item)
                self._idle -= Counter([item.worker])
                speed = 1000 * (self._gpu_speed if item.worker.gpus else 1)
                left = sum(cell.tokens for cell in item.cells) / speed - (item.resume.seconds if item.resume else 0)
                self.running.append(Run(item, self.now, self.now + left, self.now + self._checkpoint_seconds))
        return len(self.running) > before

    def _checkpoint(self, run):
        run.checkpoint += self._checkpoint_seconds
        done = self.now - run.start + (run.item.resume.seconds if run.item.resume else 0)
        checkpoint = Checkpoint(finished=0, step=round(done), seconds=done, device=run.device, content=b"")
        self.allocator.heard(run.item, News(checkpoint=checkpoint))

    def times(self, share):
        return [time for time, _ in self.deliveries[share]]

    def is_complete(self, share):
        return sorted(one.index for _, one in self.deliveries[share]) == list(range(len(self.trials[share])))

    def _end(self, run):
        self.allocator.ended(run.item, outcome := self._outcome(run.item))
        self._idle[run.item.worker] += outcome.death is None
        self.trained += [run] if outcome.results else []
        while waiting := [share for share in self.trials if not share.inbox.empty()]:
            self.deliveries[share := waiting[0]].append((self.now, delivery := share.inbox.get()))
            if delivery.result:
                trial_id = self.trials[share][delivery.index].id
                self.allocator.settle(share, trial_id, is_stored=delivery.result.status != "failed")
