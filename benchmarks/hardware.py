"""Name the processor that a benchmark ran on."""

import torch


def hardware() -> str:
    with open("/proc/cpuinfo") as file:  # noqa: PTH123
        name = next((line.split(":")[1].strip() for line in file if line.startswith("model name")), "unknown CPU")
    return f"{name}, {torch.backends.cpu.get_cpu_capability()}, torch {torch.__version__}"
