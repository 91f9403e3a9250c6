"""Give each kind of model its own defaults, and see that none of them undoes what a spec asks for."""

from dataclasses import replace

from hyt_core.analysis.formatting import listed
from hyt_core.data.corpus import Corpus
from hyt_core.models.registry import model_kind
from hyt_core.settings import Cell, InputError, Settings
from hyt_core.settings.trial import OPTION, with_values
from hyt_core.settings.variant import Variant
from hyt_core.sweep.planning.spec import ParsedSpec


def with_defaults(settings: Settings, spec: ParsedSpec) -> Settings:
    """Give one variant its model's defaults, for the settings that the spec does not name."""
    named = {*spec.given, *spec.vary, *(OPTION + keyword for keyword in settings.model.options)}
    defaults = model_kind(settings).defaults_for(settings)
    return with_values(settings, {name: value for name, value in defaults.items() if name not in named})


def check_defaults(spec: ParsedSpec, variant: Variant, corpus: Corpus | None) -> list[str]:
    """Refuse to tune what a derived default would have to follow. Returns a warning if a default lengthens training."""
    kind = model_kind(variant.settings)
    named = {*spec.given, *spec.vary, *spec.tune}
    usual = kind.defaults_for(variant.settings)
    for settings in variant.candidate_settings():
        moved = [
            name for name, value in kind.defaults_for(settings).items() if value != usual[name] and name not in named
        ]
        if moved:
            reason = f"the default of {listed(moved)} follows a tuned setting, which it can do only under vary"
            raise InputError(f"{reason}. Set it, or tune it too", "tune")

        smallest = Cell(settings=settings, curvature=0, tokens=variant.token_counts[0], seed=0)
        by_epochs = replace(smallest, settings=with_values(settings, {"train.min_steps": 0}))
        asks_for_epochs = "train.epochs" in named and "train.min_steps" not in named
        if asks_for_epochs and kind.steps(smallest, corpus) > kind.steps(by_epochs, corpus):
            default = f"{kind.name} has a default train.min_steps of {settings.train.min_steps:,}"
            return [f"Small training sets get more than train.epochs, since {default}. Set it to 0 to prevent that."]
    return []
