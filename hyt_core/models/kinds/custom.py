"""`custom`: a user's own torch module, named as `package.module:function`.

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
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyt_core.data.corpus import Corpus
from hyt_core.models.stepped import LOOP_SETTINGS, SteppedKind
from hyt_core.settings import InputError, ModelSettings, Settings
from hyt_core.settings.digest import digest
from hyt_core.settings.errors import quoted, suggest
from hyt_core.settings.trial import declared
from hyt_core.tasks.shape import Shape

if TYPE_CHECKING:
    from hyt_core.training.predictor import Predictor

_FIELD = "model.factory"
_TASK_KEYWORDS = ("vocab_size", "input_dim", "max_length")
_GIVEN_TO_THE_FACTORY = [name for name in declared(ModelSettings, "model.") if name != "model.learn_curvature"]


class Custom(SteppedKind):
    name = "custom"
    description = "a custom model"
    settings = (*_GIVEN_TO_THE_FACTORY, *LOOP_SETTINGS)
    phrases = types.MappingProxyType({_FIELD: "factory {}", "model.options": "options {}", "model.dim": "width {}"})
    has_curvature = True

    def predictor(self, settings: ModelSettings, curvature: float, shape: Shape, source: str | None) -> "Predictor":
        import torch

        from hyt_core.training.predictor import Predictor

        with torch.random.fork_rng(devices=[]):  # a worker imports it once, which must not change a trial's weights
            factory = load_factory(settings.factory or "", source)
        body = call_factory(factory, settings, curvature, shape)
        if not isinstance(body, torch.nn.Module):
            raise InputError(f"must return a torch.nn.Module, got {type(body).__name__}", _FIELD)
        return Predictor(body, settings.dim, curvature, shape)

    def source(self, settings: Settings, allowed: Collection[str] | None) -> str:
        factory = settings.model.factory
        if not factory:
            raise InputError("a custom model needs one, as package.module:function", _FIELD)
        if allowed is not None and factory not in allowed:
            raise InputError("this service accepts only the factories that its operator lists in HYT_FACTORIES", _FIELD)
        return read_factory_source(factory)

    def check(self, settings: Settings, corpus: Corpus | None, source: str | None) -> None:
        for name in settings.model.options.keys() & _TASK_KEYWORDS:
            raise InputError(f"{name} is given to the factory by the task, and cannot be an option", "model.options")
        check_factory(settings.model.factory or "", source or "", settings.model.options)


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
    keywords = {name: getattr(shape, name) for name in _TASK_KEYWORDS}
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
        unknown = [option for option in options if option not in taken]
        if unknown:
            raise InputError(f"{name} takes no keyword {unknown[0]!r}; {suggest(unknown[0], taken)}", "model.options")
