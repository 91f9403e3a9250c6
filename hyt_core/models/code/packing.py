"""Pack a callable from a script or a notebook as text, so that it can be stored and sent like a module's source."""

import base64
import functools
import inspect
import io
import json
import pickle
from collections.abc import Callable
from types import FunctionType
from typing import Any

from hyt_core.models.code.fingerprint import Fingerprinter, is_installed
from hyt_core.settings import InputError
from hyt_core.settings.digest import PACKED, digest, source_digest

MAX_BYTES = 2**28  # pickled
_CACHED: Any = type(functools.cache(len))

Parameters = list[tuple[str, int, bool]]  # of a signature: each one's name, its kind, and whether it has a default


class PackedFunction(str):
    """The name that a spec has in place of a callable, `name@digest`, with the packed callable."""

    source: str


def pack(function: Callable[..., Any], field: str) -> PackedFunction:
    """Pickle a callable by value, with what it uses of the user's own modules. `source_digest` gives the layout."""
    import cloudpickle

    fingerprinter = Fingerprinter()
    by_value = []
    try:
        about = {"fingerprint": fingerprinter.of(function), "parameters": parameters_of(function)}
        already = cloudpickle.list_registry_pickle_by_value()
        by_value = [module for module in fingerprinter.own_modules if module.__name__ not in already]
        for module in by_value:
            cloudpickle.register_pickle_by_value(module)
        pickled = _dumps(function)
    except Exception as error:
        advice = "Make such objects inside the function, or name it as package.module:function"
        raise InputError(f"cannot be sent to the workers ({type(error).__name__}: {error}). {advice}", field) from error
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)
    if len(pickled) > MAX_BYTES:
        reason = f"closes over {len(pickled):,} bytes, and the limit is {MAX_BYTES:,}; load the data inside it"
        raise InputError(reason, field)
    text = base64.b64encode(pickled).decode()
    source = "\n".join([PACKED + json.dumps(about), digest(text), text])
    named = getattr(function, "func", function)  # inside a partial
    name = getattr(named, "__name__", type(named).__name__)
    packed = PackedFunction(f"{name}@{source_digest(source)}")
    packed.source = source
    return packed


def _dumps(function: Callable[..., Any]) -> bytes:
    """Pickle as cloudpickle does. That would leave a user's function under `functools.cache` as a bare name."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            is_cached = isinstance(value, _CACHED) and isinstance(value.__wrapped__, FunctionType)
            if is_cached and not is_installed(value.__wrapped__.__code__.co_filename):
                return functools.lru_cache(**value.cache_parameters()), (value.__wrapped__,)
            return super().reducer_override(value)

    file = io.BytesIO()
    Pickler(file).dump(function)
    return file.getvalue()


def unpack(source: str) -> Callable[..., Any]:
    function: Callable[..., Any] = pickle.loads(base64.b64decode(source.rpartition("\n")[2]))
    return function


def packed_parameters(source: str) -> Parameters:
    parameters: Parameters = json.loads(source[len(PACKED) : source.index("\n")])["parameters"]
    return parameters


def parameters_of(function: Callable[..., Any]) -> Parameters:
    parameters = inspect.signature(function).parameters.values()
    return [(one.name, int(one.kind), one.default is not one.empty) for one in parameters]
