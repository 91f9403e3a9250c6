"""The registry of model kinds, through which planning, scheduling, reports and the form learn of models.

It holds every module of `hyt_core.models.kinds`, and the modules that `$HYT_MODELS` lists.
"""

from collections.abc import Collection
from typing import Any

from hyt_core.data.corpus import Corpus
from hyt_core.models import kinds
from hyt_core.models.kind import ModelKind, Runtime
from hyt_core.settings import Cell, InputError, Settings
from hyt_core.settings.errors import quoted
from hyt_core.settings.registry import Registry
from hyt_core.settings.trial import OPTION, declared
from hyt_core.training.result import Result


def _check_settings(found: Collection[ModelKind]) -> None:
    for kind in found:
        for name in (*kind.settings, *kind.defaults):
            if name not in declared() and not name.startswith(OPTION):
                raise InputError(f"{kind.name} reads {quoted(name)}, which is not a setting", "HYT_MODELS")
            if not kind.reads(name):
                raise InputError(f"{kind.name} has a default for {name}, which it does not read", "HYT_MODELS")


MODELS = Registry(ModelKind, kinds, "HYT_MODELS", "model.kind", _check_settings)


def model_kind(settings: Settings) -> ModelKind:
    return MODELS.named(settings.model.kind)


def run_trial(cell: Cell, corpus: Corpus | None, **runtime: Any) -> Result:
    """Train one cell in this process. The keywords are those of `Runtime`."""
    return model_kind(cell.settings).train(cell, corpus, Runtime(**runtime))
