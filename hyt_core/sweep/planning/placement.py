"""Choose what each trial asks the cluster for, and check that some node can give it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hyt_core.settings import InputError
from hyt_core.settings.sweep import Resources
from hyt_core.store.records import Definition

_GPU_SHARE = 0.25


@dataclass(frozen=True)
class Capacity:
    nodes: Sequence[Mapping[str, float]]  # each live node's total resources
    autoscales: bool = False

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

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    def __str__(self) -> str:
        return f"{self.cpus:g} CPU" + (f" and {self.gpus:g} GPU" if self.gpus else "")

    def slots(self, capacity: Capacity) -> int:
        """Count the trials that can run at once."""
        wanted = {name: amount for name, amount in (("CPU", self.cpus), ("GPU", self.gpus)) if amount}
        fit = sum(
            min(int(node.get(name, 0) / amount + 1e-9) for name, amount in wanted.items()) for node in capacity.nodes
        )
        return min(fit, self.max_concurrent or fit)


def place(definition: Definition, capacity: Capacity) -> Placement:
    """Choose each trial's resources. Raises if no node has them and none can be added, as Ray would wait for ever."""
    asked = Resources(**definition.spec["resources"])
    if (asked.device == "cpu" and asked.gpus) or (asked.device == "cuda" and asked.gpus == 0):
        raise InputError(f"{asked.gpus:g} contradicts device: {asked.device}", "resources.gpus")
    most = {name: max((node.get(name, 0) for node in capacity.nodes), default=0) for name in ("CPU", "GPU")}
    every = [variant.settings for variant in definition.variants]
    gpu_helps = any(settings.model.kind != "kst" and settings.train.engine != "compiled" for settings in every)
    wants_gpu = asked.device == "cuda" or (asked.device == "auto" and most["GPU"] and gpu_helps)
    gpus = asked.gpus if asked.gpus is not None else _GPU_SHARE if wants_gpu else 0.0
    placement = Placement(asked.cpus, gpus, asked.max_concurrent, asked.device == "cuda")
    if capacity.autoscales or placement.slots(capacity):
        return placement
    if gpus and not most["GPU"]:
        field = "resources.device" if asked.device == "cuda" else "resources.gpus"
        raise InputError("cuda needs a GPU, and no node of the cluster has one; use device: auto or cpu", field)
    raise InputError(f"no node has {placement} for a trial; the largest has {most['CPU']:g} CPU", "resources.cpus")


def local_capacity(definition: Definition) -> Capacity:
    """Return what a Ray on this machine would find. torch is slow to import, so it is asked only if it matters."""
    asked, gpus = definition.spec["resources"], 0
    if asked["device"] == "cuda" or asked["gpus"]:
        import torch

        gpus = torch.cuda.device_count()
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return Capacity([{"CPU": cpus, "GPU": gpus}])
