"""Find out what this machine and its cluster can do, and what is wrong. It starts no Ray."""

import os
import platform
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from hyt_core.models.registry import MODELS, model_kind
from hyt_core.settings import InputError, Settings, TaskSettings
from hyt_core.settings.paths import cache_dir, data_dir
from hyt_core.store import Store, StoreError
from hyt_core.sweep.cluster.jobs import ClusterError, Jobs, given_address
from hyt_core.sweep.planning.placement import usable_cpus
from hyt_core.tasks.registry import TASKS
from hyt_core.training.numerics import installed_version

_PACKAGES = ("hyt-sweeps", "torch", "triton", "numba", "numpy", "pandas", "pyarrow", "ray")


@dataclass(kw_only=True)
class Diagnosis:
    versions: dict[str, str | None]
    cores: int  # that this process may use
    machine_cores: int | None
    gpus_for_ray: int = 0  # on this machine
    gpus_for_torch: list[str] = field(default_factory=list)
    why_no_gpu: str | None = None
    gpu_kernels: str | None = None  # the outcome of their self-check, where there is a GPU
    cluster: str | None = None  # its address; without one, each run starts a Ray of its own
    nodes: list[dict[str, float]] = field(default_factory=list)  # the CPUs and GPUs of each
    store: str | None = None
    cache: str | None = None
    data_dir: str | None = None
    engines: dict[str, dict[str, str]] = field(default_factory=dict)  # that auto picks, by task and device
    problems: list[str] = field(default_factory=list)


def diagnose(store: str | None, address: str | None) -> Diagnosis:
    versions = {"python": platform.python_version()} | {name: installed_version(name) for name in _PACKAGES}
    found = Diagnosis(
        versions=versions, cores=usable_cpus(), machine_cores=os.cpu_count(), cluster=address or given_address()
    )
    for look in (_at_the_cluster, _at_gpus, _at_folders, _at_engines, lambda found: _at_the_store(found, store)):
        try:
            look(found)
        except (InputError, StoreError, ClusterError, OSError) as error:
            found.problems.append(str(error))
    return found


def _at_the_cluster(found: Diagnosis) -> None:
    if found.cluster:
        jobs = Jobs(found.cluster)
        found.nodes = [{name: node.get(name, 0) for name in ("CPU", "GPU")} for node in jobs.capacity().nodes]
        jobs.check()


def _at_gpus(found: Diagnosis) -> None:
    import torch

    from hyt_core.sweep.cluster.driver import local_gpus
    from hyt_core.training.devices import cuda_problem

    found.gpus_for_ray, card = local_gpus()
    found.why_no_gpu = cause = cuda_problem()
    if cause is None:
        found.gpus_for_torch = [torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())]
        _at_kernels(found)
    elif found.gpus_for_ray:
        found.problems.append(f"Ray counts {found.gpus_for_ray} {card}, but {cause}. Sweeps will run on the CPUs.")


def _at_kernels(found: Diagnosis) -> None:
    problem = "; ".join(filter(None, (kind.check_gpu_kernels() for kind in MODELS.all().values())))
    found.gpu_kernels = problem or "agree with plain torch"
    if problem:
        hint = "" if shutil.which(os.environ.get("CC", "gcc")) else " Triton needs a C compiler, and there is none."
        found.problems.append(f"The GPU kernels failed ({problem}), so cohorts will run in plain torch.{hint}")


def _at_folders(found: Diagnosis) -> None:
    found.cache = str(cache_dir())
    found.data_dir = str(data_dir() or "") or None
    if not os.access(found.cache, os.W_OK):
        found.problems.append(f"The cache {found.cache} cannot be written; set HYT_CACHE.")
    if found.data_dir and not Path(found.data_dir).is_dir():
        found.problems.append(f"HYT_DATA_DIR is {found.data_dir}, which is not a folder.")


def _at_engines(found: Diagnosis) -> None:
    for name in TASKS.all():
        settings = Settings(task=TaskSettings(kind=name))
        found.engines[name] = {device: model_kind(settings).engine(settings, device) for device in ("cpu", "cuda")}


def _at_the_store(found: Diagnosis, location: str | None) -> None:
    store = Store(location)
    found.store = store.uri
    store.check()
    found.problems += [
        f"Sweep {record.id}: {record.status().error}" for record in store.records() if not record.definition
    ]
