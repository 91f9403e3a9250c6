"""What the scheduler and the doctor ask of Ray itself."""

import logging
from contextlib import suppress
from pathlib import Path

import ray

from hyt_core.sweep.planning.placement import usable_cpus


def connect(local_folder: Path | None) -> None:
    """Join the cluster at `$RAY_ADDRESS`, or start a Ray in `local_folder`, the home of an offline environment."""
    if ray.is_initialized():
        return
    own = {"address": "local", "include_dashboard": False, "_temp_dir": str(local_folder), "num_cpus": usable_cpus()}
    ray.init(**own if local_folder else {}, log_to_driver=False, logging_level=logging.WARNING)


def claim_name(name: str) -> object | None:
    """Hold a name in the cluster for as long as the returned handle lives. Returns None if the name is taken."""
    with suppress(ValueError):
        return _Holder.options(name=name, namespace="hyt", max_restarts=-1).remote()  # type: ignore[attr-defined, no-any-return]
    return None


@ray.remote(num_cpus=0)
class _Holder:
    """An actor that exists only to have a name."""


def local_gpus() -> tuple[int, str]:
    """Count the GPUs that a Ray on this machine would find, and name their kind. This asks NVML, and starts nothing."""
    from ray._private.accelerators import NvidiaGPUAcceleratorManager as Nvidia

    installed = Nvidia.get_current_node_num_accelerators()
    visible = Nvidia.get_current_process_visible_accelerator_ids()
    count = installed if visible is None else min(installed, len(visible))
    return count, (count and Nvidia.get_current_node_accelerator_type()) or "GPU"
