"""The allocator on a simulated cluster, in simulated time. A trial takes t/1000 seconds on a core."""

from collections import Counter
from dataclasses import dataclass

from hyt_core.store import Store
from hyt_core.sweep.cluster.work_item import Outcome, WorkItem
from hyt_core.sweep.cluster.work_queue import WorkQueue
from hyt_core.sweep.planning.grid import trials_of
from hyt_core.sweep.planning.placement import placements
from hyt_core.sweep.scheduling.allocator import Allocator
from hyt_core.training.result import Result
from tests.filling import plan_of


@dataclass
class Run:
    item: WorkItem
    start: float
    end: float

    @property
    def device(self):
        return "cuda" if self.item.worker.gpus else "cpu"


def succeeds(item):
    return Outcome([Result(status="ok") for _ in item.cells])


class Simulation:
    def __init__(self, capacity, outcome=succeeds, gpu_speed=40):
        """`gpu_speed` is in cores, and the scheduler is not told of it."""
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
            self.running = [run for run in self.running if run.item not in unwanted]
            for item in self.allocator.new_items(self._idle.copy(), [run.item for run in self.running]):
                self._idle -= Counter([item.worker])
                speed = 1000 * (self._gpu_speed if item.worker.gpus else 1)
                self.running.append(Run(item, self.now, self.now + sum(cell.tokens for cell in item.cells) / speed))
            first = min(self.running, key=lambda run: run.end, default=None)
            if first is None or first.end > until:
                self.now = until if first else self.now
                return self
            self.now = first.end
            self.running.remove(first)
            self._end(first)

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
