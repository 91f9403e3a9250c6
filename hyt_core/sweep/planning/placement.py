"""Choose what each trial asks the cluster for, and check that some node can give it."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from hyt_core.models.registry import model_kind
from hyt_core.settings import InputError, Settings
from hyt_core.settings.sweep import Resources
from hyt_core.store.records import Definition

_LONE_TRIAL_SHARE = 0.25  # of a GPU. A cohort takes a whole one, since processes on a card only take turns
_CPU_QUOTAS = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # of cgroups 2 and 1
_MEMORY_LIMITS = ("memory.max", "memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class Capacity:
    nodes: Sequence[Mapping[str, float]]  # each live node's total resources
    autoscales: bool = False

    @property
    def most_memory(self) -> float:
        """The bytes of the largest node that trains, or 0 if that is unknown. Ray counts its object store apart."""
        trainers = (node for node in self.nodes if node.get("CPU"))
        return max((node.get("memory", 0) + node.get("object_store_memory", 0) for node in trainers), default=0)

    @property
    def has_workers(self) -> bool:
        """Whether any node has a CPU for trials. A head that trains nothing has none until its workers join."""
        return any(self.autoscales or node.get("CPU") for node in self.nodes)


@dataclass(frozen=True)
class Placement:
    cpus: float
    gpus: float
    max_concurrent: int | None
    needs_cuda: bool
    shares_with_cpus: bool = False  # whether CPUs without a GPU train some of the cells too

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    def __str__(self) -> str:
        return f"{self.cpus:g} CPU" + (f" and {self.gpus:g} GPU" if self.gpus else "")

    def without_gpu(self) -> "Placement":
        return replace(self, gpus=0.0, shares_with_cpus=False)

    def slots(self, capacity: Capacity) -> int:
        """Count the trials that can run at once."""
        wanted = {name: amount for name, amount in (("CPU", self.cpus), ("GPU", self.gpus)) if amount}
        fit = sum(
            min(int(node.get(name, 0) / amount + 1e-9) for name, amount in wanted.items()) for node in capacity.nodes
        )
        return min(fit, self.max_concurrent or fit)


def placements(definition: Definition, capacity: Capacity) -> dict[Resources, Placement]:
    """Choose each trial's resources, by what it asks for. Raises if no node has them, as Ray would wait for ever."""
    alike = defaultdict(list)
    for variant in definition.variants:
        alike[definition.resources(variant)].append(variant.settings)
    return {asked: _place(asked, settings, capacity) for asked, settings in alike.items()}


def _place(asked: Resources, variants: Sequence[Settings], capacity: Capacity) -> Placement:
    if (asked.device == "cpu" and asked.gpus) or (asked.device == "cuda" and asked.gpus == 0):
        raise InputError(f"{asked.gpus:g} contradicts device: {asked.device}", "resources.gpus")
    most = {name: max((node.get(name, 0) for node in capacity.nodes), default=0) for name in ("CPU", "GPU")}
    on_gpus = [settings for settings in variants if takes_a_gpu(settings, is_asked=asked.device == "cuda")]
    gpus = asked.gpus or 0.0
    if asked.gpus is None and (asked.device == "cuda" or (asked.device == "auto" and most["GPU"] and on_gpus)):
        in_cohorts = any(model_kind(settings).trains_in_cohorts(settings, "cuda") for settings in on_gpus)
        is_opaque = any(model_kind(settings).is_opaque for settings in on_gpus)
        gpus = 1.0 if in_cohorts or is_opaque else _LONE_TRIAL_SHARE
    shares = gpus > 0 and asked.device == "auto" and asked.gpus is None
    placement = Placement(asked.cpus, gpus, asked.max_concurrent, asked.device == "cuda", shares)
    if capacity.autoscales or placement.slots(capacity):
        return placement
    if gpus and not most["GPU"]:
        field = "resources.device" if asked.device == "cuda" else "resources.gpus"
        raise InputError("cuda needs a GPU, and no node of the cluster has one; use device: auto or cpu", field)
    raise InputError(f"no node has {placement} for a trial; the largest has {most['CPU']:g} CPU", "resources.cpus")


def usable_cpus() -> int:
    """Count the cores that this process may use: those of its affinity and cpuset, within its cgroup's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in _CPU_QUOTAS:
        with suppress(OSError, ValueError):  # no such cgroup, or a quota of "max"
            quota, period = map(int, " ".join(Path("/sys/fs/cgroup", name).read_text() for name in files).split())
            return min(cores, max(quota // period, 1)) if quota > 0 else cores
    return cores


def usable_memory() -> int:
    """Return this machine's bytes of memory, within its cgroup's limit."""
    limits = [psutil.virtual_memory().total]
    for name in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return int(min(limits))


def takes_a_gpu(settings: Settings, *, is_asked: bool) -> bool:
    """Tell whether a trial goes to a GPU. Nothing says that a user's function would use one, unless the spec asks."""
    kind = model_kind(settings)
    return kind.can_use_a_gpu(settings) and (is_asked or not kind.is_opaque)
