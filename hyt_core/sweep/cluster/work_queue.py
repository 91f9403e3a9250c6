"""Decide which cells each worker trains next, and on which kind of device.

The cells of one token count and seed are a **block**. Comparisons pair runs within it, so all of a block runs on one
kind of device. GPUs take blocks from the largest down, many at once as a cohort, and CPUs from the smallest up.
"""

import math
from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hyt_core.sweep.planning.grid import Trial
from hyt_core.sweep.planning.placement import Capacity, Placement, can_use_a_gpu
from hyt_core.training.engines.interface import choose_engine, cohort_key

MAX_COHORT = 64  # a killed worker loses its whole cohort

_CORES_A_GPU_IS_WORTH = 50  # an assumption, which decides only when CPUs stop starting blocks near the end

Block = tuple[int, int]  # tokens and seed


@dataclass(frozen=True)
class Group:
    """The cells of one Tune trial."""

    places: tuple[int, ...]  # in the list of trials
    device: str


class WorkQueue:
    def __init__(
        self,
        trials: Sequence[Trial],
        seconds: Sequence[float],
        placement: Placement,
        capacity: Capacity,
        begun_on: Mapping[Block, str],
    ) -> None:
        """`seconds` estimates each trial on a core. `begun_on` is the device of each block that has results already."""
        self.trials, self._seconds, self.placement = trials, seconds, placement
        self.capacity, self._out = capacity, list[Group]()
        self._free: dict[Block, list[int]] = {}
        bound: dict[str, list[int]] = {"cpu": [], "cuda": []}
        for place, trial in enumerate(trials):
            block = trial.cell.tokens, trial.cell.seed
            if not (placement.gpus and can_use_a_gpu(trial.cell.settings)):
                bound["cpu"].append(place)
            elif placement.shares_with_cpus and block in begun_on:
                bound[begun_on[block]].append(place)
            else:
                self._free.setdefault(block, []).append(place)
        self._ready = {device: deque(self._groups(places, device)) for device, places in bound.items()}

    def slots(self, device: str) -> int:
        """Count the workers of one kind. Each GPU worker has its own CPU."""
        on_gpus = self.placement.slots(self.capacity) if self.placement.gpus else 0
        return on_gpus if device == "cuda" else max(self.placement.without_gpu().slots(self.capacity) - on_gpus, 0)

    def wants(self, device: str) -> bool:
        """Tell whether it may have a group for a kind of device."""
        if len(self._out) >= (self.placement.max_concurrent or math.inf):
            return False
        return bool(self._ready[device] or (self._free and (device == "cuda" or self.placement.shares_with_cpus)))

    def take(self, device: str) -> Group | None:
        """Return the next group for a kind of device, or None if none should start there now."""
        if not self.wants(device):
            return None
        if not self._ready[device]:
            claimed = self._claim_for_a_gpu() if device == "cuda" else self._claim_for_cpus()
            self._ready[device] += self._groups(claimed, device)
        if not self._ready[device]:
            return None
        self._out.append(group := self._ready[device].popleft())
        return group

    def done(self, group: Group) -> None:
        self._out.remove(group)

    def put_back(self, places: Iterable[int], device: str) -> None:
        """Let cells that were handed out, and not trained, go next."""
        device = device if self.placement.gpus else "cpu"
        self._ready[device].extendleft(reversed(self._groups(places, device)))

    def give_up_on_gpus(self) -> None:
        """Send to the CPUs all that has not started."""
        self.placement = self.placement.without_gpu()
        waiting = [*(group.places for group in self._ready["cuda"]), *self._free.values()]
        self._ready["cuda"], self._free = deque(), {}
        self._ready["cpu"] += self._groups(sorted(place for places in waiting for place in places), "cpu")

    def _claim_for_a_gpu(self) -> list[int]:
        """Claim the first free block, and for a cohort as many more of its token count as fit."""
        claimed: list[int] = []
        members: Counter[object] = Counter()
        tokens, _ = next(iter(self._free), (0, 0))
        for block in [block for block in self._free if block[0] == tokens]:
            more = Counter(self._cohort_of(place, "cuda") for place in self._free[block])
            if claimed and (
                not more.keys() & members.keys() or max((members + more).values()) > self._cohort_size("cuda")
            ):
                break
            claimed += self._free.pop(block)
            members += more
        return claimed

    def _claim_for_cpus(self) -> list[int]:
        """Claim the smallest free block, unless the GPUs would finish everything before the CPUs finished that."""
        if not (self._free and self.placement.shares_with_cpus):
            return []
        block, cpus, gpus = min(reversed(self._free), key=lambda block: block[0]), self.slots("cpu"), self.slots("cuda")
        own = [self._seconds[place] for place in self._free[block]]
        for_gpus = [*self._free.values(), *(g.places for g in (*self._ready["cuda"], *self._out) if g.device == "cuda")]
        left = sum(self._seconds[place] for places in for_gpus for place in places)
        power = gpus * self.placement.gpus * _CORES_A_GPU_IS_WORTH
        return self._free.pop(block) if max(*own, sum(own) / max(cpus, 1)) * power <= left else []

    def _groups(self, places: Iterable[int], device: str) -> list[Group]:
        alike: dict[object, list[int]] = {}
        for place in places:
            alike.setdefault(self._cohort_of(place, device), []).append(place)
        size = self._cohort_size(device)
        parts = (np.array_split(members, math.ceil(len(members) / size)) for members in alike.values())
        return [Group(tuple(part.tolist()), device) for split in parts for part in split]

    def _cohort_of(self, place: int, device: str) -> object:
        """Return a key that the members of a cohort share. A trial of another engine has one of its own."""
        cell = self.trials[place].cell
        return repr(cohort_key(cell)) if choose_engine(cell.settings, device) == "cohort" else place

    def _cohort_size(self, device: str) -> int:
        """Keep cohorts small enough that every worker gets one."""
        return min(MAX_COHORT, math.ceil(len(self.trials) / max(self.slots(device), 1)))
