"""Turn a spec's `tune` into the candidates that each cell trains."""

import itertools
from typing import Any

from hyt_core.settings import InputError, Settings
from hyt_core.settings.sweep import Spec
from hyt_core.settings.trial import OPTION
from hyt_core.tasks.registry import task_kind

_SCORED_ON = ("train.validate", "train.validation_fraction")
_NOT_A_CHOICE = ("model.kind", "model.factory", "train.engine", "train.keep_weights")


def list_candidates(spec: Spec, settings: Settings) -> list[dict[str, Any]]:
    """Return the tuned values of each candidate for one variant. The list is empty if it has nothing to tune."""
    for name in spec.tune:
        _check_tunable(name, spec, settings)
    axes = {name: values for name, values in spec.tune.items() if _applies(name, settings)}
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())] if axes else []


def _check_tunable(name: str, spec: Spec, settings: Settings) -> None:
    kind, field = task_kind(settings.task.kind), f"tune.{name}"
    if name.startswith(("data.", "task.")) or name in kind.target_settings:
        reason = f"changes the {kind.name} task or its targets, so its candidates' scores are not comparable"
        raise InputError(f"{reason}; put it under vary", field)
    if name in _SCORED_ON:
        raise InputError("changes the validation set, on which the candidates are compared", field)
    if name in _NOT_A_CHOICE:
        raise InputError("cannot be tuned; put it under vary", field)
    if any(f"{name}.".startswith(f"{axis}.") or axis.startswith(f"{name}.") for axis in spec.vary):
        raise InputError("is also under vary; a setting is either compared or tuned", field)
    if spec.vary.get("model.kind", [spec.model.kind]) == ["kst"]:
        raise InputError("the kst model is built without training, and has nothing to tune", field)
    if name == "train.epochs" and settings.train.steps and "train.steps" not in spec.tune:
        raise InputError("has no effect, since train.steps is set", field)


def _applies(name: str, settings: Settings) -> bool:
    """Tell whether this variant's kind of model uses the setting."""
    kind = settings.model.kind
    if f"{name}.".startswith(OPTION):
        return kind == "custom"
    return kind == "hyt" if name == "model.learn_curvature" else kind != "kst"
