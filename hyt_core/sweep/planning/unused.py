"""See that every setting of a spec is honoured or refused.

- A setting at its default is never refused.
- One that some of the sweep's trials use is for those. A model that does not read it trains with the default.
- One that no trial uses is refused. What an arm sets must be used by that arm.
- Where a released spec could set it to no effect, it keeps its value, and so its ids, and gets a warning.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from hyt_core.analysis.formatting import listed
from hyt_core.data.corpus import Corpus
from hyt_core.models.registry import MODELS, model_kind
from hyt_core.settings import InputError, Settings
from hyt_core.settings.first_defaults import may_be_ignored
from hyt_core.settings.sweep import Spec
from hyt_core.settings.trial import OPTION, with_values
from hyt_core.sweep.planning.spec.arms import ParsedSpec, blaming
from hyt_core.tasks.registry import task_kind

_FOR_EVERY_MODEL = ("model.kind", "train.validate", "train.validation_fraction")
_ASKED_FOR_ON_ANY_TASK = ("data.answers", "data.columns.answer")  # by the reader, of a file that leaves doubt
_OF_TOKENS = ("data.tokenizer", "data.max_length", "data.vocabulary")
_DEFAULTS = Settings().flat()


class Training:
    """One candidate of one variant, with the settings that the spec asked for."""

    def __init__(self, spec: ParsedSpec, settings: Settings, corpus: Corpus | None, is_curved: bool) -> None:
        self.spec = spec
        self.is_curved = is_curved
        self.settings = settings
        own_defaults = model_kind(settings).defaults_for(settings)
        self.changed = [name for name in _changed(settings) if settings.value(name) != own_defaults.get(name, ...)]
        self._unused_by_the_task = task_kind(settings.task.kind).unused_settings(settings, corpus)

    def why_unused(self, name: str) -> str:
        """Say why a setting would change nothing here. The text is empty if it is used."""
        if is_unread(name, self.settings):
            where = f" on the {self.settings.task.kind} task" if model_kind(self.settings).reads(name) else ""
            return f"the {self.settings.model.kind} model does not read it{where}"
        if name in ("train.epochs", "train.min_steps") and self.settings.train.steps:
            return "train.steps is set"
        return self._unused_by_the_task.get(name, "")


def is_unread(name: str, settings: Settings) -> bool:
    """Tell whether a setting is one for models, and neither this model nor its task's targets depend on it."""
    kind = model_kind(settings)
    if name in _OF_TOKENS and kind.reads_text(settings.task.kind) and not kind.reads(name):
        counts_tokens = settings.data.unit == "tokens" or task_kind(settings.task.kind).has_windows
        return name == "data.vocabulary" or not counts_tokens
    if name == "model.node_bias" and settings.task.kind and not task_kind(settings.task.kind).reads_edges:
        return True
    is_for_models = name.startswith(("model.", "train.")) and name not in _FOR_EVERY_MODEL
    shapes_the_targets = settings.task.kind is not None and name in task_kind(settings.task.kind).target_settings
    return is_for_models and not (shapes_the_targets or kind.reads(name))


def without_unread(settings: Settings) -> Settings:
    """Reset the settings that this model does not read, so that they stay out of its ids."""
    unread = [name for name in _changed(settings) if is_unread(name, settings)]
    options = {key: value for key, value in settings.model.options.items() if OPTION + key not in unread}
    settings = replace(settings, model=replace(settings.model, options=options))
    reset = [name for name in unread if name in _DEFAULTS and not may_be_ignored(name, settings.model.kind)]
    return with_values(settings, {name: _DEFAULTS[name] for name in reset})


def check_unused(trainings: Sequence[Training]) -> list[str]:
    """Raise `InputError` for a setting that would change nothing. Returns warnings for those that may stay."""
    warnings = []
    for name in dict.fromkeys(name for training in trainings for name in training.changed):
        for arm, alike in _by_who_sets(name, trainings).items():
            with blaming(arm):
                warnings += _about_a_setting(name, alike)
    for arm, alike in _by_who_sets("curvatures", trainings).items():
        spec = alike[0].spec
        if "curvatures" in spec.given and spec.curvatures != [0] and not any(one.is_curved for one in alike):
            warnings.append(f"curvatures has no effect, since no model of {arm or 'this sweep'} has a curvature.")
    if any(one.settings.model.learn_curvature and one.spec.curvatures == [0] for one in trainings):
        warnings.append("model.learn_curvature has no effect, since c = 0 stays 0.")
    on_gpus = [one.settings for one in trainings if one.spec.resources.device == "cuda" or one.spec.resources.gpus]
    if on_gpus and not any(model_kind(settings).can_use_a_gpu(settings) for settings in on_gpus):
        warnings.append("The GPU that resources asks for has no effect, since no trial of this sweep can use one.")
    return warnings


def _by_who_sets(name: str, trainings: Sequence[Training]) -> dict[str | None, list[Training]]:
    """Group trainings by the arm that sets a key for them. Those that inherit it are under None."""
    groups = defaultdict(list)
    for training in trainings:
        groups[training.spec.arm if name in training.spec.own else None].append(training)
    return groups


def _about_a_setting(name: str, trainings: Sequence[Training]) -> list[str]:
    in_vain = [training for training in trainings if name in training.changed and training.why_unused(name)]
    if not in_vain:
        return []
    why = listed(list(dict.fromkeys(training.why_unused(name) for training in in_vain)))
    is_used = not all(training.why_unused(name) for training in trainings)
    was_ignored = all(may_be_ignored(name, training.settings.model.kind) for training in in_vain)
    if not (is_used or was_ignored or name in _ASKED_FOR_ON_ANY_TASK):
        raise _refusal(name, why, in_vain[0].settings)
    if any(_repeats_trials(name, training.spec, training.settings) for training in in_vain):
        return [f"Some trials differ in {name} alone, and will be the same, since {why}."]
    return [] if is_used else [f"{name} has no effect, since {why}."]


def _repeats_trials(name: str, spec: Spec, settings: Settings) -> bool:
    """Tell whether a setting that these trials do not use is an axis that still goes into their ids."""
    if is_unread(name, settings):
        return len(spec.vary.get(name, ())) > 1 and may_be_ignored(name, settings.model.kind)
    return len((spec.vary | spec.tune).get(name, ())) > 1


def _changed(settings: Settings) -> list[str]:
    """List the settings that are not at their defaults. Each keyword of `model.options` is one."""
    changed = [
        name
        for name, value in settings.flat().items()
        if value != _DEFAULTS[name] and name not in ("model.options", "data.unit")
    ]
    return changed + [OPTION + keyword for keyword in settings.model.options]


def _refusal(name: str, why: str, settings: Settings) -> InputError:
    reason = f"has no effect, since {why}"
    readers = [kind.name for kind in MODELS.all().values() if kind.reads(name)]
    if readers and is_unread(name, settings) and settings.model.kind not in readers:
        reason += f". It is used only with model.kind: {listed(readers, joiner='or')}"
    if name.startswith(OPTION):
        return InputError(f"{name.removeprefix(OPTION)} {reason}", "model.options")
    return InputError(reason, name)
