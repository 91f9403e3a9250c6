"""Hand the sweeps' cells to the workers, fairly, and each cell once however many sweeps want it.

Each sweep has a `Seat`. Its thread offers a round's cells, and reads what becomes of them from the seat's inbox. The
scheduler's thread asks for orders and reports how they ended. Nothing here touches Ray or the store.
"""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import NamedTuple

from hyt_core.store.records import Workplace
from hyt_core.sweep.cluster.work_queue import Group, WorkQueue
from hyt_core.sweep.cluster.worker import Order, Outcome, Shape
from hyt_core.sweep.planning.grid import Trial
from hyt_core.sweep.planning.placement import Capacity
from hyt_core.sweep.scheduling.fair_share import PATIENCE_SECONDS, Room, Turn
from hyt_core.training.result import Result

_DEATHS_ALLOWED = 4  # of the workers that run one cell
_UNSTORED_ALLOWED = 256


class Delivery(NamedTuple):
    place: int  # among the round's trials
    result: Result | None  # to be stored; None if another sweep has stored it


@dataclass(eq=False)
class Seat:
    make_order: Callable[[Sequence[Trial], Shape], Order]
    workplace: Workplace | None
    usage: float  # its share, summed over time
    share: float = 0.0  # of the cluster, when orders were last given
    inbox: SimpleQueue[Delivery] = field(default_factory=SimpleQueue)
    work: WorkQueue | None = None
    wanted: dict[str, list[int]] = field(default_factory=dict)  # the places of each id that is still to be delivered
    parked: dict[int, str] = field(default_factory=dict)  # places whose cell is in flight for another, and their device
    stored_meanwhile: set[str] = field(default_factory=set)  # ids, while its thread reads a round from the store
    deaths: Counter[int] = field(default_factory=Counter)
    notes: dict[int, str] = field(default_factory=dict)
    unstored: int = 0  # results in its inbox
    last_running: float = -math.inf

    def asks_for(self, device: str) -> bool:
        """Tell whether it has cells for a device. One that is behind with storing results gets no more."""
        return bool(self.work and self.wanted and self.work.wants(device) and self.unstored <= _UNSTORED_ALLOWED)

    def shape(self, device: str) -> Shape:
        assert self.work
        return Shape(self.work.placement.cpus, self.work.placement.gpus if device == "cuda" else 0.0, self.workplace)


class _Flight(NamedTuple):
    seat: Seat
    work: WorkQueue
    group: Group
    places: list[int]  # of the group's, those that the order trains

    @property
    def ids(self) -> list[str]:
        return [self.work.trials[place].id for place in self.places]


class Allocator:
    def __init__(self, capacity: Capacity, clock: Callable[[], float] = time.monotonic) -> None:
        self.capacity, self._clock, self._last_count = capacity, clock, clock()
        self._lock, self._seats = threading.Lock(), list[Seat]()
        self._flights: dict[Order, _Flight] = {}
        self._claimed: dict[str, Seat | None] = {}  # ids in training, or with the seat that is storing their result
        self._running: Collection[Order] = ()

    # For a sweep's thread

    def join(self, make_order: Callable[[Sequence[Trial], Shape], Order], workplace: Workplace | None = None) -> Seat:
        """Take a seat, before reading any trial from the store. Others' past use gives a newcomer no claim."""
        with self._lock:
            self._seats.append(seat := Seat(make_order, workplace, min((s.usage for s in self._seats), default=0.0)))
            return seat

    def offer(self, seat: Seat, work: WorkQueue) -> None:
        with self._lock:
            seat.work, seat.deaths = work, Counter()
            for place, trial in enumerate(work.trials):
                seat.wanted.setdefault(trial.id, []).append(place)
            for trial_id in seat.stored_meanwhile:
                self._tell_of_stored(seat, trial_id)
            seat.stored_meanwhile = set()

    def end_round(self, seat: Seat) -> None:
        with self._lock:
            seat.work, seat.wanted, seat.parked = None, {}, {}

    def settle(self, storer: Seat, trial_id: str, *, is_stored: bool) -> None:
        """Report what became of a delivered result. Whoever else wants the cell then reads it, or trains it."""
        with self._lock:
            storer.unstored -= 1
            if not is_stored:
                return self._release([trial_id])
            del self._claimed[trial_id]
            for seat in self._seats:
                if seat.work is None:
                    seat.stored_meanwhile.add(trial_id)
                self._tell_of_stored(seat, trial_id)
            return None

    def want_again(self, seat: Seat, place: int) -> None:
        """Queue a cell whose stored result will not do, as when it lacks the weights that this sweep keeps."""
        with self._lock:
            assert seat.work
            seat.wanted.setdefault(seat.work.trials[place].id, []).append(place)
            seat.work.put_back([place], "cuda" if seat.work.placement.needs_cuda else "cpu")

    def leave(self, seat: Seat) -> None:
        with self._lock:
            self._seats.remove(seat)
            seat.work, seat.wanted, seat.parked = None, {}, {}
            self._release([trial_id for trial_id, storer in self._claimed.items() if storer is seat])

    def workers(self, seat: Seat) -> int:
        """Count the seat's orders that are running."""
        with self._lock:
            return sum(flight.seat is seat and order in self._running for order, flight in self._flights.items())

    def waiting_for(self, seat: Seat) -> str | None:
        """Say why a sweep has no trial running."""
        if self.workers(seat):
            return None
        with self._lock:
            if seat.work is None or not seat.wanted:
                return None
            placement, others = seat.work.placement, {flight.seat for flight in self._flights.values()} - {seat}
            if not placement.slots(self.capacity):
                return f"a node with {placement}"
            if any(flight.seat is seat for flight in self._flights.values()):
                return f"a worker with {placement}"
            if seat.parked and not (seat.work.wants("cpu") or seat.work.wants("cuda")):
                return "cells that another sweep is training"
            sharing = f", which it shares with {len(others)} other sweep{'s' * (len(others) > 1)}" if others else ""
            return f"its turn on the cluster{sharing}"

    # For the scheduler's thread

    def new_orders(self, idle_workers: Counter[Shape], running: Collection[Order]) -> list[Order]:
        """Fill the cluster. GPUs go first, so that no CPU trial takes the core that a GPU's worker needs."""
        with self._lock:
            self._running, orders = set(running), []
            room = Room(self.capacity, (order.shape for order in self._flights))
            held: dict[Seat, list[Shape]] = {seat: [] for seat in self._seats}
            for order, flight in self._flights.items():
                held.get(flight.seat, []).append(order.shape)
            self._count_usage()
            for device in ("cuda", "cpu"):
                askers = [seat for seat in self._seats if seat.asks_for(device)]
                while askers:
                    turns = {seat: self._turn(seat, device, room.share(held[seat]), idle_workers) for seat in askers}
                    seat = min(askers, key=turns.__getitem__)
                    fits = room.fits(shape := seat.shape(device))
                    if fits and (new := self._order(seat, device)):
                        orders.append(new)
                        room.take(shape)
                        held[seat].append(shape)
                        idle_workers[shape] -= 1
                        continue
                    askers.remove(seat)
                    if not fits and not turns[seat].can_wait:
                        room.reserve(shape)
            for seat, shapes in held.items():
                seat.share = room.share(shapes)
            return orders

    def unwanted_orders(self) -> list[Order]:
        """Give up the orders that no sweep wants any more, and those that wait for a node which has gone."""
        with self._lock:
            unwanted = [order for order, flight in self._flights.items() if not self._is_wanted(order, flight)]
            for order in unwanted:
                flight = self._flights.pop(order)
                flight.work.done(flight.group)
                flight.work.put_back(flight.places, flight.group.device)
                self._release(flight.ids)
            return unwanted

    def ended(self, order: Order, outcome: Outcome) -> None:
        with self._lock:
            flight = self._flights.pop(order)
            flight.work.done(flight.group)
            seat, results = flight.seat, outcome.results
            if seat.work is not flight.work:
                return self._bequeath(flight.ids, results)
            if outcome.death:
                seat.deaths.update(flight.places)
                if max(seat.deaths[place] for place in flight.places) > _DEATHS_ALLOWED:
                    error = f"its worker kept dying: {outcome.death}"
                    results = [Result(status="failed", error=error) for _ in flight.places]
            if outcome.gpu_problem:
                seat.notes |= dict.fromkeys(flight.places, f"{outcome.gpu_problem}. So the cells ran on CPUs.")
                flight.work.give_up_on_gpus()
            if not results:
                flight.work.put_back(flight.places, flight.group.device)
                return self._release(flight.ids)
            for place, trial_id, result in zip(flight.places, flight.ids, results, strict=True):
                result.note = seat.notes.pop(place, result.note)
                self._deliver(seat, trial_id, place, result)
            return None

    def _is_wanted(self, order: Order, flight: _Flight) -> bool:
        """A stopped sweep's order goes on for another sweep only if it has begun, since it may never get a worker."""
        if flight.seat.work is not flight.work:
            return order in self._running and any(map(self._wanting, flight.ids))
        return order in self._running or self.capacity.autoscales or Room(self.capacity, ()).slots(order.shape) > 0

    def _count_usage(self) -> None:
        now = self._clock()
        for seat in self._seats:
            seat.usage += seat.share * (now - self._last_count)
            seat.last_running = now if seat.share else seat.last_running
            if seat.work:
                seat.work.capacity = self.capacity
        self._last_count = now

    def _turn(self, seat: Seat, device: str, share: float, idle_workers: Counter[Shape]) -> Turn:
        can_wait = share > 0 or self._clock() - seat.last_running < PATIENCE_SECONDS
        is_cold = can_wait and idle_workers[seat.shape(device)] <= 0
        return Turn(can_wait=can_wait, share=share, needs_a_new_worker=is_cold, usage=seat.usage)

    def _order(self, seat: Seat, device: str) -> Order | None:
        """Make an order of the seat's next group that has cells which nobody has trained or is training."""
        assert seat.work
        while group := seat.work.take(device):
            places = []
            for place in group.places:
                trial_id = seat.work.trials[place].id
                if place not in seat.wanted.get(trial_id, ()):
                    continue
                if trial_id in self._claimed:
                    seat.parked[place] = device
                else:
                    self._claimed[trial_id] = None
                    places.append(place)
            if places:
                order = seat.make_order([seat.work.trials[place] for place in places], seat.shape(device))
                self._flights[order], seat.last_running = _Flight(seat, seat.work, group, places), self._clock()
                return order
            seat.work.done(group)
        return None

    def _wanting(self, trial_id: str) -> list[Seat]:
        return [seat for seat in self._seats if trial_id in seat.wanted]

    def _deliver(self, seat: Seat, trial_id: str, place: int, result: Result) -> None:
        seat.wanted[trial_id].remove(place)
        if not seat.wanted[trial_id]:
            del seat.wanted[trial_id]
        seat.parked.pop(place, None)
        self._claimed[trial_id] = seat
        seat.unstored += 1
        seat.inbox.put(Delivery(place, result))

    def _bequeath(self, ids: Sequence[str], results: Sequence[Result]) -> None:
        """Give a stopped sweep's results to others that can use them. A failure is no one else's."""
        unused = set(ids)
        for trial_id, result in zip(ids, results, strict=False):
            for seat in self._wanting(trial_id) if result.status != "failed" else ():
                assert seat.work
                place = seat.wanted[trial_id][0]
                if result.weights is not None or not seat.work.trials[place].cell.settings.train.keep_weights:
                    self._deliver(seat, trial_id, place, result)
                    unused.remove(trial_id)
                    break
        self._release(unused)

    def _tell_of_stored(self, seat: Seat, trial_id: str) -> None:
        if trial_id in self._claimed:  # it is being trained again, and that result will be told of
            return
        for place in seat.wanted.pop(trial_id, ()):
            seat.parked.pop(place, None)
            seat.inbox.put(Delivery(place, None))

    def _release(self, ids: Iterable[str]) -> None:
        """Let those that waited for these cells train them themselves."""
        for trial_id in ids:
            del self._claimed[trial_id]
            for seat in self._wanting(trial_id):
                for place in seat.wanted[trial_id]:
                    if seat.work and place in seat.parked:
                        seat.work.put_back([place], seat.parked.pop(place))
