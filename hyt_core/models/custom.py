"""A user's own model, named as `package.module:function`.

The module's source is read once, when the sweep is planned. That text is hashed into the trial ids, kept in the store
and run by the workers, so a result always belongs to the code that produced it.
"""

import ast
import copy
import importlib.util
import inspect
import re
import sys
import types
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from hyt_core.models.shape import Shape
from hyt_core.settings import InputError, ModelSettings
from hyt_core.settings.digest import digest
from hyt_core.settings.errors import quoted, suggest

_FIELD = "model.factory"
TASK_KEYWORDS = ("vocab_size", "input_dim", "max_length")


def read_factory_source(factory: str) -> str:
    """The text of the factory's module, looked for in the working directory and then on `sys.path`. Runs nothing."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", factory):
        raise InputError(f"must look like package.module:function, got {quoted(factory)}", _FIELD)
    module = factory.partition(":")[0]
    for root in (Path.cwd(), *map(Path, sys.path)):
        path = root.joinpath(*module.split("."))
        for file in (path.with_suffix(".py"), path / "__init__.py"):
            if file.is_file():
                return importlib.util.decode_source(file.read_bytes())
    raise InputError(f"no module {module!r} in {Path.cwd()} or on Python's path", _FIELD)


def load_factory(factory: str, source: str | None = None) -> Callable[..., Any]:
    source = read_factory_source(factory) if source is None else source
    module_name, _, function = factory.partition(":")
    private_name = f"{module_name}_{digest(source)}"
    if private_name not in sys.modules:
        module = types.ModuleType(private_name)
        module.__package__ = module_name.rpartition(".")[0]
        sys.modules[private_name] = module  # dataclasses look their module up while it runs
        try:
            exec(compile(source, f"<{module_name}>", "exec"), module.__dict__)
        except Exception as error:
            del sys.modules[private_name]
            raise InputError(f"importing {module_name} raised {type(error).__name__}: {error}", _FIELD) from error
    found = getattr(sys.modules[private_name], function, None)
    if not callable(found):
        raise InputError(f"module {module_name} has no function {function!r}", _FIELD)
    return found  # type: ignore[no-any-return]


def call_factory(factory: Callable[..., Any], settings: ModelSettings, curvature: float, shape: Shape) -> Any:
    """Call a factory with the task's sizes and `model.options`. On a causal task it gets `causal`, if it takes it."""
    signature = inspect.signature(factory)
    keywords = {name: getattr(shape, name) for name in TASK_KEYWORDS}
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    if shape.causal and (takes_any or "causal" in signature.parameters):
        keywords["causal"] = True
    keywords |= copy.deepcopy(settings.options)
    try:
        signature.bind(settings, curvature, **keywords)
    except TypeError as error:
        call = ", ".join(["settings", "curvature", *(f"{name}=…" for name in keywords)])
        field = "model.options" if settings.options else _FIELD
        raise InputError(f"{settings.factory} is called with ({call}), but: {error}", field) from error
    return factory(settings, curvature, **keywords)


def check_factory(factory: str, source: str, options: Iterable[str]) -> None:
    """Refuse, without running anything, a function that the source lacks or an option that it plainly does not take."""
    module_name, _, name = factory.partition(":")
    try:
        statements = ast.parse(source).body
    except SyntaxError as error:
        raise InputError(f"{module_name} has a syntax error on line {error.lineno}: {error.msg}", _FIELD) from error
    if not re.search(rf"\b{name}\b|import\s*\*|__getattr__|globals\(", source):
        raise InputError(f"module {module_name} has no function {name!r}", _FIELD)
    defined = [item for item in statements if isinstance(item, ast.FunctionDef) and item.name == name]
    if defined and not defined[-1].decorator_list and not defined[-1].args.kwarg:
        taken = [argument.arg for argument in (*defined[-1].args.args, *defined[-1].args.kwonlyargs)]
        if unknown := [option for option in options if option not in taken]:
            raise InputError(f"{name} takes no keyword {unknown[0]!r}; {suggest(unknown[0], taken)}", "model.options")
