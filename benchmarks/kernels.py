"""Count a cohort step's launches and bytes, and compile its kernels, all without a card.

    python -m benchmarks.kernels [--json]

The step runs on the CPU, with each Triton launch recorded and skipped. A torch operation that is not a view counts as
one launch, or two for a product with a bias, and moves all of its inputs and outputs; a gather reads only the rows that
it takes. Caches would lower the bytes, and cuBLAS may split a product in two.
"""

import argparse
import json
import re
import subprocess
import tempfile
from dataclasses import dataclass, replace
from typing import Any
from unittest import mock

import torch
import triton
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from benchmarks.gpu import cohort_of, paper_cell
from hyt_core.models.hyt.cohort.operations import in_triton
from hyt_core.settings import Cell
from hyt_core.settings.trial import with_values

MEMBERS = 6
ARCHITECTURES = (80, 90)
OTHER_MODELS = {
    "language model": {
        "task.kind": "next_token",
        "task.noise": 0.0,
        "data.vocabulary": 1024,
        "model.dim": 32,
        "model.heads": 4,
        "model.head_dim": 8,
        "model.hidden": 64,
    },
    "wide": {"model.dim": 512, "model.heads": 4, "model.head_dim": 64, "model.hidden": 512},
}

_ALLOCATIONS = ("empty", "empty_like", "new_empty", "_unsafe_view")
_POINTERS = {torch.float32: "*fp32", torch.int64: "*i64"}


@dataclass(frozen=True)
class Launch:
    kernel: Any
    arguments: dict[str, Any]
    options: dict[str, Any]


class Counter(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.count, self.bytes, self.doubles, self.launches = 0, 0, 0, list[Launch]()

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = operation(*args, **kwargs or {}), operation.overloadpacket.__name__
        if not operation.is_view and name not in _ALLOCATIONS:
            read, written = _tensors(args), _tensors(result)
            if name in ("gather", "index"):
                read = [*written, *read[1:]]
            elif name == "nll_loss_forward":
                read = read[1:]
            self.count += 2 if name == "baddbmm" else 1
            self.bytes += sum(map(_bytes, [*read, *written]))
            self.doubles += any(tensor.dtype == torch.float64 for tensor in written)
        return result

    def launch(self, kernel: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> None:
        given = dict(zip(kernel.arg_names, args, strict=False)) | kwargs
        arguments = {name: given.pop(name) for name in kernel.arg_names}
        self.launches.append(Launch(kernel, arguments, given))
        self.count += 1
        if "squares" in arguments:  # Adam reads and writes three numbers for each weight in use, and reads its gradient
            in_use = sum(row >= 0 for rows in arguments["rows"].tolist() for row in rows)
            self.bytes += in_use * arguments["DIM"] * 4 * (6 + arguments["STEP"])
        else:
            self.bytes += sum(map(_bytes, _tensors(args)))


def _tensors(values: Any) -> list[Tensor]:
    return [value for value in torch.utils._pytree.tree_leaves(values) if isinstance(value, Tensor)]


def _bytes(tensor: Tensor) -> int:
    sizes = [size for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if stride]
    return torch.Size(sizes).numel() * tensor.element_size()


def count_step(cell: Cell, corpus: Any) -> Counter:
    cohort, batches = cohort_of(cell, corpus, MEMBERS, "cpu", in_triton())
    batch, counter = cohort._data.pack(cohort._tasks, [own[:1] for own in batches], [1])[0], Counter()
    with mock.patch.object(triton.JITFunction, "run", lambda *a, **k: counter.launch(*a, **k)), counter:
        cohort._step(batch.compact())
    return counter


def compiled(launch: Launch, architecture: int) -> dict[str, Any]:
    """Compile a kernel as that launch would, and read its resources from the binary."""
    kernel, signature, constants, aligned = launch.kernel, {}, {}, {}
    for parameter, (name, value) in zip(kernel.params, launch.arguments.items(), strict=True):
        if parameter.is_constexpr:
            signature[name], constants[name] = "constexpr", value
        elif isinstance(value, Tensor):
            signature[name], aligned[parameter.num,] = _POINTERS[value.dtype], [["tt.divisibility", 16]]
        else:
            signature[name] = "i32"
    source, target = ASTSource(kernel, signature, constants, aligned), GPUTarget("cuda", architecture, 32)
    binary = triton.compile(source, target=target, options=launch.options)
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(binary.asm["cubin"])
        file.flush()
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
    registers, stack, local = (int(re.findall(rf"\b{name}:(\d+)", usage)[-1]) for name in ("REG", "STACK", "LOCAL"))
    found = {"registers": registers, "spilled_bytes": stack + local, "shared_bytes": binary.metadata.shared}
    return {"kernel": kernel.__name__, "float64_instructions": binary.asm["ptx"].count(".f64")} | found


def measure(cell: Cell, corpus: Any) -> dict[str, Any]:
    counter = count_step(cell, corpus)
    distinct = {
        repr(
            [launch.kernel, [v for v in launch.arguments.values() if isinstance(v, bool)], launch.arguments.get("DIM")]
        ): launch
        for launch in counter.launches
    }
    kernels = [compiled(launch, architecture) for launch in distinct.values() for architecture in ARCHITECTURES]
    return {
        "launches": counter.count,
        "triton_launches": len(counter.launches),
        "megabytes_a_member": counter.bytes / MEMBERS / 1e6,
        "float64": counter.doubles + sum(kernel["float64_instructions"] for kernel in kernels),
        "kernels": kernels,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    as_json, (cell, corpus) = parser.parse_args().json, paper_cell()
    found = {
        name: measure(replace(cell, settings=with_values(cell.settings, changes)), corpus)
        for name, changes in ({"paper": {}} | OTHER_MODELS).items()
    }
    if as_json:
        return print(json.dumps(found))
    print(f"Triton {triton.__version__}, for sm_80 and sm_90.")
    print(
        "| Model | Launches | Of them Triton | MB a member | float64 | Most registers | Spilled bytes |\n"
        + "|---" * 7
        + "|"
    )
    for name, one in found.items():
        registers, spilled = (max(kernel[key] for kernel in one["kernels"]) for key in ("registers", "spilled_bytes"))
        counts = f"{one['launches']} | {one['triton_launches']} | {one['megabytes_a_member']:.0f} | {one['float64']}"
        print(f"| {name} | {counts} | {registers} | {spilled} |")
    return None


if __name__ == "__main__":
    main()
