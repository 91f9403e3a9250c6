"""Hash what a callable does: its code, and the values and helpers that it reaches.

A pickle cannot serve, since its bytes change with line numbers, memory addresses and the order of sets. What is
installed counts by its name alone.
"""

import dis
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_INSTALLED = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[2]),
)
_PLAIN = (type(None), bool, int, float, complex, str, type(...), type(NotImplemented))
_AN_ADDRESS = "_stop_words_id"  # in memory, which a fitted vectoriser of scikit-learn keeps
_MADE_BY_PYTHON = ("__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl", "__dataclass_fields__")


def is_installed(file: str | None) -> bool:
    """Tell a library's file from one of the user's own. A notebook's cell is the user's."""
    return file is None or file.startswith("<frozen") or any(Path(file).is_relative_to(root) for root in _INSTALLED)


class Fingerprinter:
    """Hashes values, and notes the user's own modules that it meets on the way."""

    def __init__(self) -> None:
        self.own_modules: set[ModuleType] = set()
        self._seen: dict[int, tuple[object, str]] = {}  # the object is kept, so that no other gets its id

    def of(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = (value, "itself")
            hashed = hashlib.sha256(type(value).__name__.encode())
            hashed.update(value if isinstance(value, bytes) else " ".join(map(self.of, self._parts(value))).encode())
            self._seen[id(value)] = (value, hashed.hexdigest())
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        """List what a value is made of."""
        if type(value) in (list, tuple):
            return list(value)
        if type(value) in (set, frozenset):
            return sorted(map(self.of, value))
        if type(value) is dict:
            return [(key, item) for key, item in value.items() if not (type(key) is str and key == _AN_ADDRESS)]
        if isinstance(value, CodeType):
            arguments = (value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_varnames)
            return [value.co_code, value.co_consts, value.co_names, value.co_exceptiontable, arguments]
        if isinstance(value, FunctionType):
            return self._of_function(value)
        if isinstance(value, ModuleType):
            held = {name: item for name, item in vars(value).items() if not name.startswith("__")}
            return [value.__name__, held if self._is_own(value.__name__) else None]
        if isinstance(value, type):
            held = {name: item for name, item in vars(value).items() if name not in _MADE_BY_PYTHON}
            return [
                value.__module__,
                value.__qualname__,
                (value.__bases__, held) if self._is_own(value.__module__) else None,
            ]
        if "torch" in sys.modules and sys.modules["torch"].is_tensor(value):
            tensor = value.detach().cpu().to_dense()
            return [
                str(value.dtype),
                value.requires_grad,
                (tensor.double() if tensor.is_floating_point() else tensor).numpy(),
            ]
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, value.tobytes()]
        return self._as_pickled(value)

    def _of_function(self, function: FunctionType) -> list[Any]:
        is_the_user_s = not is_installed(function.__code__.co_filename)
        if not (self._is_own(function.__module__) or is_the_user_s or "<" in function.__code__.co_qualname):
            return [function.__module__, function.__qualname__]
        closed_over = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # it is still empty
                closed_over.append(cell.cell_contents)
        names = _global_names(function.__code__) if is_the_user_s else ()
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        return [function.__code__, function.__defaults__, function.__kwdefaults__, vars(function), closed_over, used]

    def _as_pickled(self, value: Any) -> list[Any]:
        import cloudpickle

        special = cloudpickle.Pickler.dispatch_table.get(type(value))
        recipe = special(value) if special else value.__reduce_ex__(4)
        if isinstance(recipe, str):  # it is pickled by name, as a function under `functools.cache` is
            return [getattr(value, "__module__", None), recipe, getattr(value, "__wrapped__", None)]
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]

    def _is_own(self, module_name: str | None) -> bool:
        module = sys.modules.get(module_name or "")
        if module is None or module_name == "__main__":
            return module_name is not None
        is_own = not is_installed(
            getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
        )
        if is_own:
            self.own_modules.add(module)
        return is_own


def _global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_names(inner)
