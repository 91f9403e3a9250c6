"""Turn a spec's `tune` into the candidates that each cell trains."""

import itertools
from collections.abc import Sequence
from typing import Any

from hyt_core.settings import InputError, Settings
from hyt_core.settings.errors import quoted
from hyt_core.settings.sweep import Spec
from hyt_core.settings.variant import Variant
from hyt_core.sweep.planning.spec.arms import ParsedSpec, blaming
from hyt_core.sweep.planning.unused import is_unread
from hyt_core.tasks.registry import task_kind

_SCORED_ON = ("train.validate", "train.validation_fraction")
_NOT_A_CHOICE = (
    "model.kind",
    "model.factory",
    "model.function",
    "model.pretrained",
    "model.revision",
    "train.engine",
    "train.keep_weights",
)


def list_candidates(spec: Spec, settings: Settings) -> list[dict[str, Any]]:
    """Return the tuned values of each candidate for one variant. The list is empty if it has nothing to tune."""
    for name in spec.tune:
        _check_tunable(name, spec, settings)
    axes = {name: values for name, values in spec.tune.items() if not is_unread(name, settings)}
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())] if axes else []


def _check_tunable(name: str, spec: Spec, settings: Settings) -> None:
    kind = task_kind(settings.task.kind)
    field = f"tune.{name}"
    if name.startswith(("data.", "task.")) or name in kind.target_settings:
        reason = f"changes the {kind.name} task or its targets, so its candidates' scores are not comparable"
        raise InputError(f"{reason}; put it under vary", field)
    if name in _SCORED_ON:
        raise InputError("changes the validation set, on which the candidates are compared", field)
    if name in _NOT_A_CHOICE:
        raise InputError("cannot be tuned; put it under vary", field)
    if any(f"{name}.".startswith(f"{axis}.") or axis.startswith(f"{name}.") for axis in spec.vary):
        raise InputError("is also under vary; a setting is either compared or tuned", field)
    if name in ("train.epochs", "train.min_steps") and settings.train.steps and "train.steps" not in spec.tune:
        raise InputError("has no effect, since train.steps is set", field)


def checked_tune_by(spec: ParsedSpec, settings: Settings) -> str | None:
    """Return the spec's `tune_by`. Raises `InputError` unless the task measures it on the validation set."""
    task = task_kind(settings.task.kind)
    known = [metric.name for metric in task.metrics() if metric.name.startswith("validation_")]
    if spec.tune_by not in (None, *known):
        reason = (
            f"{quoted(spec.tune_by)} is no validation score of the {task.name} task; choose from {', '.join(known)}"
        )
        raise InputError(reason, "tune_by")
    return spec.tune_by


def check_tuned(spec: ParsedSpec, variants: Sequence[Variant]) -> None:
    """Refuse a `tune_by` that ranks nothing, and an axis of `tune` that no model of the sweep or of its arm reads."""
    if spec.tune_by is not None and not any(variant.tune_by for variant in variants):
        reason = (
            "has nothing to rank, since no built-in or custom model is tuned. A function's first test score decides"
        )
        raise InputError(f"{reason} for it, by its validation twin", "tune_by")
    for arm, tune in [(None, spec.tune), *((name, arm.tune or {}) for name, arm in spec.arms.items())]:
        tuned = {name for one in variants if arm in (None, one.arm) for first in one.candidates[:1] for name in first}
        for name, values in tune.items():
            if name not in tuned and values != [Settings().value(name)]:
                with blaming(arm):
                    whose = "this arm" if arm else "this sweep"
                    raise InputError(f"has nothing to tune, since no model of {whose} reads it", f"tune.{name}")
