"""Check a spec against its data, and turn it into a sweep's definition."""

import dataclasses
import itertools
import json
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from hyt_core.analysis.formatting import listed
from hyt_core.data.corpus import Corpus
from hyt_core.data.loading import reading_settings, task_of_the_format
from hyt_core.data.sources import SourceAccess
from hyt_core.models.kind import Derived, training_tokens
from hyt_core.models.registry import MODELS, model_kind
from hyt_core.settings import Cell, InputError, Settings
from hyt_core.settings.digest import source_digest
from hyt_core.settings.first_defaults import RELEASED_KINDS
from hyt_core.settings.sweep import MAX_CELLS, Spec, pilot_seeds, possible_seeds
from hyt_core.settings.trial import OPTION, with_values
from hyt_core.settings.variant import ARM, Variant
from hyt_core.store import Store
from hyt_core.store.records import Definition
from hyt_core.store.uploads import with_uploads
from hyt_core.sweep.planning.candidates import check_tuned, checked_tune_by, list_candidates
from hyt_core.sweep.planning.defaults import check_defaults, with_defaults
from hyt_core.sweep.planning.ids import sweep_id, variant_id
from hyt_core.sweep.planning.sizes import checked_sizes
from hyt_core.sweep.planning.spec import ParsedSpec
from hyt_core.sweep.planning.spec.arms import blaming
from hyt_core.sweep.planning.unused import Training, check_unused, without_unread
from hyt_core.tasks.prepare import (
    check_task,
    corpus_loader,
    corpus_notices,
    implied_kind,
    resolve_task,
    task_for_rivals,
    task_of_the_columns,
)
from hyt_core.tasks.registry import TASKS, task_kind
from hyt_core.tasks.splits import with_split_of
from hyt_core.training import numerics

MAX_HISTORY_ROWS = 4_000_000
MAX_CORPORA = 16
_OF_VALIDATION = ("train.validate", "train.validation_fraction")


@dataclass(frozen=True, kw_only=True)
class Access:
    """What a spec may reach. The default is for a user at their own machine."""

    confined: bool = False  # paths must lie in the data directory
    factories: Collection[str] | None = None  # the factories and functions allowed; None allows any

    def to_sources(self, store: Store) -> SourceAccess:
        return SourceAccess(confined=self.confined, uploads=with_uploads(store))


@dataclass(frozen=True, kw_only=True)
class Plan:
    definition: Definition
    corpora: dict[str, Corpus]  # by fingerprint
    factory_sources: dict[str, str]  # by digest


def make_plan(spec: ParsedSpec, store: Store, access: Access) -> Plan:
    """Read the spec's data and build the sweep's definition. Raises `InputError` for a sweep that could not run."""
    planner = _Planner(spec, store, access)
    for method in spec.methods():
        with blaming(method.arm):
            planner.add(method)
    variants = list(planner.variants.values())
    check_tuned(spec, variants)
    resolved = _resolved(spec, variants, planner.trainings)
    definition = Definition(
        id=sweep_id(resolved, variants, numerics.NUMERICS_VERSION),
        created=time.time(),
        spec=resolved,
        variants=variants,
        notices=list(dict.fromkeys([*planner.notices, *_unequal_targets(variants), *check_unused(planner.trainings)])),
        numerics_version=numerics.NUMERICS_VERSION,
    )
    trials = sum(variant.trial_count(len(_seeds(spec))) for variant in variants)
    if trials > MAX_CELLS:  # only now is it known which functions have a curvature
        raise InputError(f"the grid has {trials:,} cells, and the limit is {MAX_CELLS:,}", "curvatures")
    if trials * max(training.settings.train.epochs for training in planner.trainings) > MAX_HISTORY_ROWS:
        raise InputError(f"cells × epochs is over the limit of {MAX_HISTORY_ROWS:,}", "train.epochs")
    return Plan(definition=definition, corpora=planner.corpora, factory_sources=planner.sources)


class _Planner:
    """Collects the variants of a sweep, with all that they need."""

    def __init__(self, spec: ParsedSpec, store: Store, access: Access) -> None:
        self._store = store
        self._access = access
        self._source_access = access.to_sources(store)
        self._task_of_the_format = cache(partial(task_of_the_format, access=self._source_access))
        self._loaded: dict[object, Corpus | None] = {}
        self._kinds = [kind for method in spec.methods() for kind in method.model_kinds()]
        self._holds_out = any(map(_needs_validation, spec.methods()))
        self._shared_validation = _shared_validation(spec)
        self.variants: dict[tuple[str | None, str], Variant] = {}
        self.trainings: list[Training] = []
        self.notices: list[str] = []
        self.corpora: dict[str, Corpus] = {}
        self.sources: dict[str, str] = {}

    def add(self, spec: ParsedSpec) -> None:
        """Add the variants of one arm, or of a spec without arms."""
        for values in itertools.product(*spec.vary.values()):
            vary = dict(zip(spec.vary, values, strict=True))
            asked_for = Settings(data=spec.data, task=spec.task, model=spec.model, train=spec.train)
            settings = with_defaults(with_values(asked_for, vary | self._shared_validation), spec)
            _check_served(settings)
            kind = model_kind(settings)
            source = MODELS.source(kind.name) or kind.source(settings, self._access.factories, self._store.read_input)
            settings, corpus = self._with_task(settings)
            settings = with_defaults(settings, spec)  # again, for those that follow from the others or from the task
            settings = kind.resolved(settings, confined=self._access.confined)
            is_curved = kind.is_curved(settings, source)
            asked = self._variant(spec, vary, settings, corpus, source, is_curved=is_curved)
            self.trainings += [Training(spec, candidate, corpus, is_curved) for candidate in asked.candidate_settings()]
            variant = replace(asked, settings=without_unread(asked.settings))
            self._check(spec, variant, corpus, source)
            twin = self.variants.setdefault((spec.arm, variant_id(variant, numerics.NUMERICS_VERSION)), variant)
            if twin.settings != variant.settings:
                raise InputError(f"{twin.vary} and {vary} read the same data, so they would be the same trials", "vary")
            if variant.factory_digest and source is not None:
                self.sources[variant.factory_digest] = source
            if corpus:
                self.corpora[corpus.fingerprint] = corpus

    def _with_task(self, settings: Settings) -> tuple[Settings, Corpus | None]:
        """Choose the task and read its data. Beside HyT's rivals, the default is to predict the source's targets."""
        if implied_kind(settings) is None:
            settings = with_values(settings, {"task.kind": self._task_of_the_format(reading_settings(settings.data))})
        has_a_rival = any(kind.usual_task or kind.is_opaque for kind in self._kinds)
        is_open = implied_kind(settings) is None and has_a_rival
        if is_open and settings.data.source is not None:
            settings = with_values(settings, {"task.kind": self._task_of_the_source(settings)})
        if is_open and settings.task.kind is None and all(kind.is_opaque for kind in self._kinds):
            corpus = None if settings.data.source is None else self._load(settings, keeps_text=True)
            check_task(settings, corpus)
            return settings, corpus
        if is_open and settings.data.source is None:
            raise InputError("is required, since only a function can do without data", "data.source")
        _check_served(settings)
        corpus = self._load(settings, keeps_text=model_kind(settings).reads_text(implied_kind(settings)))
        settings = resolve_task(settings, corpus)
        _check_served(settings)
        return settings, corpus

    def _task_of_the_source(self, settings: Settings) -> str | None:
        """Return the task of the source's own targets. A built-in rival has a task for a source without any, too."""
        usual = next((kind.usual_task for kind in self._kinds if kind.usual_task), None)
        if usual and (task_kind(usual).reads_edges or settings.data.source == "synthetic"):
            return usual
        if usual:
            return task_for_rivals(settings.data, self._source_access)
        as_text = self._load(settings, keeps_text=True)
        assert as_text
        return task_of_the_columns(as_text.report)

    def _load(self, settings: Settings, *, keeps_text: bool) -> Corpus | None:
        """Read each corpus once, however many variants share it."""
        load = corpus_loader(settings)
        data = reading_settings((without_unread(settings) if settings.task.kind else settings).data)
        key = (load, data, keeps_text)
        if key not in self._loaded:
            if len(self._loaded) == MAX_CORPORA:
                raise InputError(f"a sweep can read its data in at most {MAX_CORPORA} ways", "vary")
            self._loaded[key] = load(data, replace(self._source_access, keeps_text=keeps_text))
        return self._loaded[key]

    def _variant(
        self,
        spec: ParsedSpec,
        vary: dict[str, Any],
        settings: Settings,
        corpus: Corpus | None,
        source: str | None,
        *,
        is_curved: bool,
    ) -> Variant:
        kind = model_kind(settings)
        candidates = list_candidates(spec, settings)
        has_rows = corpus is not None or settings.task.kind is not None
        lacks_validation = not without_unread(settings).train.has_validation or "train.patience" in spec.tune
        is_as_released = kind.name in RELEASED_KINDS and not spec.arm  # so its ids and its labels stay
        if has_rows and lacks_validation and (candidates or (self._holds_out and not is_as_released)):
            settings = with_values(settings, {"train.validate": True})
        pilots = pilot_seeds(spec.tune_seeds, _seeds(spec)) if candidates and spec.tune_seeds else []
        sizes, allowed = checked_sizes(spec, settings, corpus, _seeds(spec) + pilots)
        return Variant(
            vary=json.loads(json.dumps(({ARM: spec.arm} if spec.arm else {}) | vary)),
            settings=settings,
            curvatures=spec.curvatures if is_curved else [0.0],
            token_counts=sizes,
            fingerprint=corpus.fingerprint if corpus else None,
            factory_digest=_digest_of(source),
            task_digest=_digest_of(TASKS.source(settings.task.kind)),
            candidates=json.loads(json.dumps(candidates)),
            token_range=allowed,
            pilot_seeds=pilots,
            tune_by=checked_tune_by(spec, settings) if candidates and not kind.is_opaque else None,
            has_curvature=is_curved or is_as_released,
        )

    def _check(self, spec: ParsedSpec, variant: Variant, corpus: Corpus | None, source: str | None) -> None:
        """Check that each candidate can be trained, and note what the user should know."""
        kind = model_kind(variant.settings)
        task = task_kind(variant.settings.task.kind)
        for settings in variant.candidate_settings():
            kind.engine(settings, "cuda" if spec.resources.device == "cuda" else "cpu")
            parameters = kind.parameters(settings, corpus) or 0
            if parameters > kind.max_parameters:
                reason = f"has about {parameters:,} parameters, and the limit is {kind.max_parameters:,}"
                raise InputError(reason, "model")
            kind.check(settings, corpus, source)
            task.check_size(settings, corpus, variant.token_counts[-1])
        self.notices += [*check_defaults(spec, variant, corpus), *kind.notices(settings, corpus, source)]
        largest = Cell(settings=variant.settings, curvature=0, tokens=variant.token_counts[-1], seed=0)
        if training_tokens(largest, corpus) > kind.max_tokens:
            reason = f"the {kind.name} model holds its training set in memory, and takes {kind.max_tokens:,} tokens"
            raise InputError(f"{reason} at most", spec.sizes_key)
        if corpus:
            first_seed = with_split_of(variant.settings, _seeds(spec)[0])
            self.notices += corpus_notices(first_seed, corpus, task.split(first_seed, corpus))


def _needs_validation(spec: ParsedSpec) -> bool:
    return bool(spec.tune or spec.train.has_validation or any(spec.vary.get("train.patience", ())))


def _shared_validation(spec: ParsedSpec) -> dict[str, float]:
    """Return the share that any arm asks to hold out. It changes the pool, so all arms must have the same."""
    for method in spec.methods() if spec.arms else ():
        for axis in method.vary.keys() & _OF_VALIDATION:
            raise InputError("cannot be varied beside arms, which all hold out the same rows", f"vary.{axis}")
    shares = {arm.train["validation_fraction"] for arm in spec.arms.values() if "validation_fraction" in arm.train}
    if len(shares) > 1:
        raise InputError("differs between the arms, which must all hold out the same rows", "train.validation_fraction")
    return {"train.validation_fraction": shares.pop()} if shares else {}


def _unequal_targets(variants: list[Variant]) -> list[str]:
    """Warn where a setting of the model shapes the task's targets, and the arms differ in it."""
    values = defaultdict(set)
    for variant in variants:
        task = variant.settings.task.kind
        for name in task_kind(task).target_settings if variant.arm else ():
            values[task, name].add(variant.settings.value(name))
    return [
        f"{name} shapes the targets of the {task} task, so curves that differ in it are scored on different targets."
        for (task, name), found in values.items()
        if len(found) > 1
    ]


def _check_served(settings: Settings) -> None:
    """Refuse a task that the model does not serve. One that depends on the source passes until that is read."""
    kind = model_kind(settings)
    is_undecided = settings.task.kind is None and (settings.data.source is not None or kind.is_opaque)
    if kind.tasks is not None and settings.task.kind not in kind.tasks and not is_undecided:
        raise InputError(f"the {kind.name} model needs the {listed(list(kind.tasks), 9, 'or')} task", "task.kind")


def check_trainable(definition: Definition) -> None:
    """Raise `InputError` if cells trained now would not be comparable with those that the sweep already has."""
    variants = definition.variants
    if definition.numerics_version != numerics.NUMERICS_VERSION:
        change = f"numerics version {definition.numerics_version}, and this release has {numerics.NUMERICS_VERSION}"
    elif any(_digest_of(TASKS.source(one.settings.task.kind)) != one.task_digest for one in variants):
        change = "another version of its task's module"
    elif any(_digest_of(MODELS.source(one.settings.model.kind)) not in (None, one.factory_digest) for one in variants):
        change = "another version of its model's module"
    else:
        return
    raise InputError(
        f"sweep {definition.id} cannot be continued: it was planned with {change}. Its results are kept. "
        "Submit its spec again to train it afresh, as a new sweep"
    )


def _digest_of(source: str | None) -> str | None:
    return None if source is None else source_digest(source)


def _resolved(spec: ParsedSpec, variants: list[Variant], trainings: list[Training]) -> dict[str, Any]:
    """Return the spec with its defaults written out, but for those in which its models differ.

    It is itself a spec, of the same sweep.
    """
    values = dataclasses.asdict(spec)
    resolved: dict[str, Any] = json.loads(
        json.dumps({item.name: values[item.name] for item in dataclasses.fields(Spec)})
    )
    for name, arm in resolved["arms"].items():
        is_set = {key: bool(value) or (key in ("vary", "tune") and value is not None) for key, value in arm.items()}
        resolved["arms"][name] = {key: value for key, value in arm.items() if is_set[key]}
    for key in ("kind", "noise"):
        found = {getattr(variant.settings.task, key) for variant in variants}
        if len(found) == 1:
            resolved["task"][key] = found.pop()
    kinds = [model_kind(variant.settings) for variant in variants]
    for name in {name for kind in kinds for name in kind.defaults if not name.startswith(OPTION)} - spec.given:
        section, key = name.split(".")
        declared_default = resolved[section].pop(key)
        defaults = {kind.defaults.get(name, declared_default) for kind in kinds}
        if len(defaults) == 1 and not isinstance(next(iter(defaults)), Derived):
            resolved[section][key] = defaults.pop()
    _pin_revisions(resolved, variants)
    if not any(training.is_curved and "curvatures" not in training.spec.own for training in trainings):
        resolved["curvatures"] = [0.0]
    return {"name": spec.name} | resolved


def _pin_revisions(resolved: dict[str, Any], variants: list[Variant]) -> None:
    """Write into a resolved spec the revision that was found, wherever an arm or the spec has one pretrained model."""
    found = defaultdict(set)
    for variant in variants:
        if variant.settings.model.revision:
            is_varied = not variant.vary.keys().isdisjoint({"model.pretrained", "model.revision"})
            found[variant.arm].add(None if is_varied else variant.settings.model.revision)
    if not found or any(None in revisions or len(revisions) > 1 for revisions in found.values()):
        return
    resolved["model"]["revision"] = None
    for arm, (revision,) in found.items():
        (resolved["arms"][arm] if arm else resolved).setdefault("model", {})["revision"] = revision


def _seeds(spec: Spec) -> list[int]:
    """List every seed that the sweep may come to report."""
    return possible_seeds(range(spec.seeds) if isinstance(spec.seeds, int) else spec.seeds, spec.precision)
