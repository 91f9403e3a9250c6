"""Turn `package.module:function` into text that can be hashed and stored, and that text into the function again.

The text is read once, when the sweep is planned. It is hashed into the trial ids, kept in the store and run by the
workers, so a result always belongs to the code that produced it.
"""

import importlib.util
import linecache
import os
import re
import sys
import types
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from hyt_core.models.code.packing import unpack
from hyt_core.settings import InputError
from hyt_core.settings.digest import PACKED, digest
from hyt_core.settings.errors import quoted

RUNS_FOR_A_SWEEP = "HYT_RUNS_FOR_A_SWEEP"  # set in the processes that import a user's code, which must start no other


def child_environment() -> dict[str, str]:
    """Return the environment for a process that imports a user's code, and must find what this one finds."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), RUNS_FOR_A_SWEEP: "1"}


def check_allowed(reference: str, allowed: Collection[str] | None, field: str) -> None:
    if allowed is not None and reference not in allowed:
        raise InputError("this service runs only the code that its operator lists in HYT_FACTORIES", field)


def read_source(reference: str, field: str) -> str:
    """Return the text of a function's module. This runs nothing."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", reference):
        raise InputError(f"must look like package.module:function, got {quoted(reference)}", field)
    module = reference.partition(":")[0]
    file = _find(module)
    if file is None:
        raise InputError(f"no module {module!r} in {Path.cwd()} or on Python's path", field)
    return importlib.util.decode_source(file.read_bytes())


def load(reference: str, source: str | None, field: str) -> Callable[..., Any]:
    """Return the function. A module is run once in a process, and a packed callable is unpacked anew each time."""
    source = read_source(reference, field) if source is None else source
    if source.startswith(PACKED):
        return unpack(source)
    module_name, _, name = reference.partition(":")
    private_name = f"{module_name}_{digest(source)}"
    if private_name not in sys.modules:
        _run_module(module_name, private_name, source, field)
    if not hasattr(sys.modules[private_name], name):
        raise InputError(f"module {module_name} has no function {name!r}", field)
    found: Callable[..., Any] = getattr(sys.modules[private_name], name)
    if not callable(found):
        raise InputError(f"{reference} is {quoted(found)}, which cannot be called", field)
    return found


def _run_module(name: str, private_name: str, source: str, field: str) -> None:
    module = types.ModuleType(private_name)
    module.__package__ = name.rpartition(".")[0]
    module.__file__ = str(_find(name) or Path.cwd().joinpath(*name.split(".")).with_suffix(".py"))
    linecache.cache[module.__file__] = (len(source), None, source.splitlines(True), module.__file__)  # for tracebacks
    sys.modules[private_name] = module  # dataclasses look their module up while it runs
    try:
        exec(compile(source, module.__file__, "exec"), module.__dict__)
    except Exception as error:
        del sys.modules[private_name]
        raise InputError(f"importing {name} raised {type(error).__name__}: {error}", field) from error


def _find(module: str) -> Path | None:
    """Look for a module in the working directory, and then on `sys.path`."""
    for root in (Path.cwd(), *map(Path, sys.path)):
        path = root.joinpath(*module.split("."))
        for file in (path.with_suffix(".py"), path / "__init__.py"):
            if file.is_file():
                return file.absolute()
    return None
