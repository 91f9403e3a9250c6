"""The allocator on a simulated cluster, in simulated time. A trial takes t/1000 seconds on a core."""

from collections import Counter
from dataclasses import dataclass

from hyt_core.store import Store
from hyt_core.sweep.cluster.work_queue import WorkQueue
from hyt_core.sweep.cluster.worker import Order, Outcome
from hyt_core.sweep.planning.grid import trials_of
from hyt_core.sweep.planning.placement import place
from hyt_core.sweep.scheduling.allocator import Allocator
from hyt_core.training.result import Result
from tests.filling import plan_of

CORES_A_GPU_IS_WORTH = 50


@dataclass
class Run:
    order: Order
    start: float
    end: float

    @property
    def device(self):
        return "cuda" if self.order.shape.gpus else "cpu"


def succeeds(order):
    return Outcome([Result(status="ok") for _ in order.cells])


class Simulation:
    def __init__(self, capacity, outcome=succeeds):
        self.now, self._outcome = 0.0, outcome
        self.allocator = Allocator(capacity, lambda: self.now)
        self.running, self.trained, self._idle = [], [], Counter()
        self.trials, self.deliveries, self.owner = {}, {}, {}  # by seat, by seat and by order

    def add(self, spec, begun_on=()):
        """Gives the sweep's seat."""

        def make_order(trials, shape):
            self.owner[order := Order(cells=[trial.cell for trial in trials], shape=shape)] = seat
            return order

        definition, capacity = plan_of(Store(), spec).definition, self.allocator.capacity
        seat, trials = self.allocator.join(make_order), trials_of(definition)
        self.trials[seat], self.deliveries[seat] = trials, []
        seconds = [trial.cell.tokens / 1000 for trial in trials]
        self.allocator.offer(seat, WorkQueue(trials, seconds, place(definition, capacity), capacity, dict(begun_on)))
        return seat

    def run(self, until=float("inf")):
        while True:
            unwanted = self.allocator.unwanted_orders()
            self.running = [run for run in self.running if run.order not in unwanted]
            for order in self.allocator.new_orders(self._idle.copy(), [run.order for run in self.running]):
                self._idle -= Counter([order.shape])
                speed = 1000 * (CORES_A_GPU_IS_WORTH if order.shape.gpus else 1)
                self.running.append(Run(order, self.now, self.now + sum(cell.tokens for cell in order.cells) / speed))
            first = min(self.running, key=lambda run: run.end, default=None)
            if first is None or first.end > until:
                self.now = until if first else self.now
                return self
            self.now = first.end
            self.running.remove(first)
            self._end(first)

    def times(self, seat):
        return [time for time, _ in self.deliveries[seat]]

    def is_complete(self, seat):
        return sorted(one.place for _, one in self.deliveries[seat]) == list(range(len(self.trials[seat])))

    def _end(self, run):
        self.allocator.ended(run.order, outcome := self._outcome(run.order))
        self._idle[run.order.shape] += outcome.death is None
        self.trained += [run] if outcome.results else []
        while waiting := [seat for seat in self.trials if not seat.inbox.empty()]:
            self.deliveries[seat := waiting[0]].append((self.now, delivery := seat.inbox.get()))
            if delivery.result:
                trial_id = self.trials[seat][delivery.place].id
                self.allocator.settle(seat, trial_id, is_stored=delivery.result.status != "failed")
