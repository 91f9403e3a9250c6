"""`custom`: a user's own torch module, from a factory that is named as `package.module:function`."""

import copy
import inspect
import types
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

from hyt_core.data.corpus import Corpus
from hyt_core.models.code.signatures import check_option, imported_signature, takes_any_keyword, written_signature
from hyt_core.models.code.sources import check_allowed, load, read_source
from hyt_core.models.stepped import LOOP_SETTINGS, MIXED_PRECISION, SteppedKind
from hyt_core.settings import InputError, ModelSettings, Settings
from hyt_core.settings.trial import Cell, declared
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.shape import Shape

if TYPE_CHECKING:
    from hyt_core.training.predictor import Predictor

_FIELD = "model.factory"
_TASK_KEYWORDS = ("vocab_size", "input_dim", "max_length")
_OF_OTHER_KINDS = (
    "model.learn_curvature",
    "model.function",
    "model.maximize",
    "model.pretrained",
    "model.revision",
    "model.regularisation",
    "model.order",
    "model.node_bias",
)
_GIVEN_TO_THE_FACTORY = [name for name in declared(ModelSettings, "model.") if name not in _OF_OTHER_KINDS]


class Custom(SteppedKind):
    name = "custom"
    description = "a custom model"
    settings = (*_GIVEN_TO_THE_FACTORY, *LOOP_SETTINGS, MIXED_PRECISION)
    phrases = types.MappingProxyType({_FIELD: "factory {}", "model.options": "options {}", "model.dim": "width {}"})
    has_curvature = True

    def predictor(self, settings: ModelSettings, curvature: float, shape: Shape, source: str | None) -> "Predictor":
        import torch

        from hyt_core.training.predictor import Predictor

        with torch.random.fork_rng(devices=[]):  # a worker imports it once, which must not change a trial's weights
            factory = load(settings.factory or "", source, _FIELD)
        body = factory(settings, curvature, **_keywords(inspect.signature(factory), settings, shape))
        if not isinstance(body, torch.nn.Module):
            raise InputError(f"must return a torch.nn.Module, got {type(body).__name__}", _FIELD)
        return Predictor(body, settings.dim, curvature, shape)

    def source(self, settings: Settings, allowed: Collection[str] | None, stored: Callable[[str], bytes | None]) -> str:
        factory = settings.model.factory
        if not factory:
            raise InputError("a custom model needs one, as package.module:function", _FIELD)
        check_allowed(factory, allowed, _FIELD)
        return read_source(factory, _FIELD)

    def check(self, settings: Settings, corpus: Corpus | None, source: str | None) -> None:
        """Refuse a function that the source lacks, or an option that it plainly does not take. This runs nothing."""
        factory = settings.model.factory or ""
        signature = written_signature(factory, source or "", _FIELD)
        for option in settings.model.options:
            if option in _TASK_KEYWORDS:
                reason = f"{option} is given to the factory by the task, and cannot be an option"
                raise InputError(reason, "model.options")
            if signature:
                check_option(option, signature, factory)

    def rehearse(self, cell: Cell, corpus: Corpus | None, source: str | None) -> None:
        settings = cell.settings
        shape = build_task(settings, corpus, cell.tokens, cell.seed).shape(settings.data.max_length)
        _keywords(imported_signature(settings.model.factory or "", source or "", _FIELD), settings.model, shape)


def _keywords(signature: inspect.Signature, settings: ModelSettings, shape: Shape) -> dict[str, Any]:
    """Return the task's sizes and `model.options`, and on a causal task `causal` if the factory takes it."""
    keywords = {name: getattr(shape, name) for name in _TASK_KEYWORDS}
    if shape.causal and (takes_any_keyword(signature) or "causal" in signature.parameters):
        keywords["causal"] = True
    keywords |= copy.deepcopy(settings.options)
    try:
        signature.bind(settings, 0.0, **keywords)
    except TypeError as error:
        call = ", ".join(["settings", "curvature", *(f"{name}=…" for name in keywords)])
        field = "model.options" if settings.options else _FIELD
        raise InputError(f"{settings.factory} is called with ({call}), but: {error}", field) from error
    return keywords
