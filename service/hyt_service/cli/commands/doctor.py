"""`hyt doctor`: say what this machine and cluster can do, and what is wrong."""

import argparse
from typing import TYPE_CHECKING

from hyt_service.cli import flags, output

if TYPE_CHECKING:
    from hyt_core.sweep.doctor import Diagnosis


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "doctor", doctor, store=True)
    parser.add_argument("--ray-address", metavar="URL", help="a cluster's Jobs API; default $RAY_ADDRESS")


def doctor(arguments: argparse.Namespace) -> int:
    """Say what this machine and cluster can do, and what is wrong. The exit code is 1 if anything is."""
    from hyt_core.sweep.doctor import diagnose

    found = diagnose(arguments.store, arguments.ray_address)
    if arguments.json:
        output.print_json(found)
    else:
        output.print_table([[name, value] for name, value in _facts(found).items() if value])
        engines = [[task, engine["cpu"], engine["cuda"]] for task, engine in found.engines.items()]
        print()
        output.print_table([["Task", "Engine on a CPU", "On a GPU"], *engines])
        print()
        output.print_sentences([f"Problem: {problem}" for problem in found.problems] or ["Nothing is wrong."])
    return int(bool(found.problems))


def _facts(found: "Diagnosis") -> dict[str, str | None]:
    cpus, gpus = (sum(node[name] for node in found.nodes) for name in ("CPU", "GPU"))
    cluster = (
        f"{found.cluster}: {len(found.nodes)} nodes, {cpus:g} CPUs, {gpus:g} GPUs" if found.nodes else found.cluster
    )
    return {
        "Versions": ", ".join(f"{name} {version or 'absent'}" for name, version in found.versions.items()),
        "Cores": f"{found.cores} usable, of {found.machine_cores}",
        "GPUs for Ray": str(found.gpus_for_ray),
        "GPUs for torch": ", ".join(found.gpus_for_torch) or f"none: {found.why_no_gpu}",
        "GPU kernels": found.gpu_kernels,
        "Cluster": cluster or "none given, so each run starts a Ray of its own",
        "Store": found.store,
        "Cache": found.cache,
        "Data": found.data_dir or "HYT_DATA_DIR is not set",
    }
