"""Check a spec against its data, and turn it into a sweep's definition."""

import dataclasses
import itertools
import json
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from hyt_core.analysis.formatting import listed
from hyt_core.data.corpus import Corpus
from hyt_core.data.loading import reading_settings
from hyt_core.data.sources import SourceAccess
from hyt_core.models.registry import MODELS, model_kind
from hyt_core.settings import InputError, Settings
from hyt_core.settings.digest import digest
from hyt_core.settings.sweep import Spec, pilot_seeds, possible_seeds
from hyt_core.settings.trial import OPTION, with_values
from hyt_core.settings.variant import Variant
from hyt_core.store import Store
from hyt_core.store.records import Definition
from hyt_core.store.uploads import with_uploads
from hyt_core.sweep.planning.candidates import check_tuned, list_candidates
from hyt_core.sweep.planning.ids import sweep_id, variant_id
from hyt_core.sweep.planning.spec import ParsedSpec
from hyt_core.sweep.planning.unused import Training, check_unused, without_unread
from hyt_core.tasks.prepare import corpus_loader, corpus_notices, resolve_task
from hyt_core.tasks.registry import TASKS, task_kind
from hyt_core.tasks.splits import Split, lengths_of, with_split_of
from hyt_core.training import numerics

MAX_HISTORY_ROWS = 4_000_000
MAX_PARAMETERS = 100_000_000
MAX_CORPORA = 16
MAX_RESPLIT_SEEDS = 200


@dataclass(frozen=True, kw_only=True)
class Access:
    """What a spec may reach. The default is for a user at their own machine."""

    confined: bool = False  # paths must lie in the data directory
    factories: Collection[str] | None = None  # the custom models allowed; None allows any


@dataclass(frozen=True, kw_only=True)
class Plan:
    definition: Definition
    corpora: dict[str, Corpus]  # by fingerprint
    factory_sources: dict[str, str]  # by digest


def make_plan(spec: ParsedSpec, store: Store, access: Access) -> Plan:
    """Read the spec's data and build the sweep's definition. Raises `InputError` for a sweep that could not run."""
    corpora = _Corpora(SourceAccess(confined=access.confined, uploads=with_uploads(store)))
    version = numerics.NUMERICS_VERSION
    sources: dict[str, str] = {}
    variants: dict[str, Variant] = {}
    trainings: list[Training] = []
    notices: dict[str, None] = {}
    for values in itertools.product(*spec.vary.values()):
        vary = dict(zip(spec.vary, values, strict=True))
        settings = _with_defaults(spec, vary)
        _check_task(settings)
        source = MODELS.source(settings.model.kind) or model_kind(settings).source(settings, access.factories)
        corpus = corpora.load(settings)
        asked = _variant(spec, vary, resolve_task(settings, corpus), corpus, source)
        trainings += [Training(candidate, corpus) for candidate in asked.candidate_settings()]
        variant = replace(asked, settings=without_unread(asked.settings))
        _check_variant(spec, variant, corpus, source)
        if source is not None:
            sources[digest(source)] = source
        if corpus:
            first_seed = with_split_of(variant.settings, _seeds(spec)[0])
            notices.update(dict.fromkeys(corpus_notices(first_seed, corpus, _split(first_seed, corpus))))
        twin = variants.setdefault(variant_id(variant, version), variant)
        if twin.settings != variant.settings:
            raise InputError(f"{twin.vary} and {vary} read the same data, so they would be the same trials", "vary")

    every = list(variants.values())
    check_tuned(spec, every)
    resolved = _resolved(spec, [variant.settings for variant in every])
    definition = Definition(
        id=sweep_id(resolved, every, version),
        created=time.time(),
        spec=resolved,
        variants=every,
        notices=[*notices, *check_unused(spec, trainings)],
        numerics_version=version,
    )
    epochs = max(settings.train.epochs for variant in every for settings in variant.candidate_settings())
    if sum(variant.trial_count(len(_seeds(spec))) for variant in every) * epochs > MAX_HISTORY_ROWS:
        raise InputError(f"cells × epochs is over the limit of {MAX_HISTORY_ROWS:,}", "train.epochs")
    return Plan(definition=definition, corpora=corpora.by_fingerprint(), factory_sources=sources)


def _with_defaults(spec: ParsedSpec, vary: dict[str, Any]) -> Settings:
    """Return one variant's settings, with its own model's defaults for those that the spec does not name."""
    settings = with_values(Settings(data=spec.data, task=spec.task, model=spec.model, train=spec.train), vary)
    named = {*spec.given, *vary, *(OPTION + keyword for keyword in settings.model.options)}
    defaults = {name: value for name, value in model_kind(settings).defaults.items() if name not in named}
    return with_values(settings, defaults)


def _check_task(settings: Settings) -> None:
    """Refuse a task that the model does not serve. One that depends on the source passes until that is read."""
    kind = model_kind(settings)
    is_undecided = settings.task.kind is None and settings.data.source is not None
    if kind.tasks is not None and settings.task.kind not in kind.tasks and not is_undecided:
        raise InputError(f"the {kind.name} model needs the {listed(list(kind.tasks), 9, 'or')} task", "task.kind")


def _variant(
    spec: Spec, vary: dict[str, Any], settings: Settings, corpus: Corpus | None, source: str | None
) -> Variant:
    _check_task(settings)
    candidates = list_candidates(spec, settings)
    if candidates and (not settings.train.has_validation or "train.patience" in spec.tune):
        settings = with_values(settings, {"train.validate": True})
    pilots = pilot_seeds(spec.tune_seeds, _seeds(spec)) if candidates and spec.tune_seeds else []
    token_range = _token_range(settings, corpus, _seeds(spec) + pilots) if corpus else None
    return Variant(
        vary=json.loads(json.dumps(vary)),
        settings=settings,
        curvatures=spec.curvatures if model_kind(settings).has_curvature else [0.0],
        token_counts=_token_counts(spec, *token_range or (settings.task.n, None)),
        fingerprint=corpus.fingerprint if corpus else None,
        factory_digest=_digest_of(source),
        task_digest=_digest_of(TASKS.source(settings.task.kind)),
        candidates=candidates,
        token_range=list(token_range) if token_range else None,
        pilot_seeds=pilots,
    )


def _check_variant(spec: Spec, variant: Variant, corpus: Corpus | None, source: str | None) -> None:
    """Check that each candidate can be trained."""
    kind = model_kind(variant.settings)
    for settings in variant.candidate_settings():
        kind.engine(settings, "cuda" if spec.resources.device == "cuda" else "cpu")
        parameters = kind.parameters(settings, corpus) or 0
        if parameters > MAX_PARAMETERS:
            raise InputError(f"has about {parameters:,} parameters, and the limit is {MAX_PARAMETERS:,}", "model")
        kind.check(settings, corpus, source)
        task_kind(settings.task.kind).check_size(settings, corpus, variant.token_counts[-1])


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
    return None if source is None else digest(source)


class _Corpora:
    """Reads each corpus of a sweep once, however many variants share it."""

    def __init__(self, access: SourceAccess) -> None:
        self._access = access
        self._loaded: dict[object, Corpus | None] = {}

    def load(self, settings: Settings) -> Corpus | None:
        load = corpus_loader(settings)
        data = reading_settings(settings.data)
        if (load, data) not in self._loaded:
            if len(self._loaded) == MAX_CORPORA:
                raise InputError(f"a sweep can read its data in at most {MAX_CORPORA} ways", "vary")
            self._loaded[load, data] = load(data, self._access)
        return self._loaded[load, data]

    def by_fingerprint(self) -> dict[str, Corpus]:
        return {corpus.fingerprint: corpus for corpus in self._loaded.values() if corpus}


def _resolved(spec: ParsedSpec, variants: list[Settings]) -> dict[str, Any]:
    """Return the spec with its defaults written out, but for those in which its models differ.

    It is itself a spec, of the same sweep.
    """
    values = dataclasses.asdict(spec)
    del values["given"]
    resolved: dict[str, Any] = json.loads(json.dumps(values))
    for key in ("kind", "noise"):
        found = {getattr(settings.task, key) for settings in variants}
        if len(found) == 1:
            resolved["task"][key] = found.pop()
    kinds = [model_kind(settings) for settings in variants]
    for name in {name for kind in kinds for name in kind.defaults if not name.startswith(OPTION)} - spec.given:
        section, key = name.split(".")
        declared_default = resolved[section].pop(key)
        defaults = {kind.defaults.get(name, declared_default) for kind in kinds}
        if len(defaults) == 1:
            resolved[section][key] = defaults.pop()
    if not any(kind.has_curvature for kind in kinds):
        resolved["curvatures"] = [0.0]
    return {"name": spec.name} | resolved


def _seeds(spec: Spec) -> list[int]:
    """List every seed that the sweep may come to report."""
    return possible_seeds(range(spec.seeds) if isinstance(spec.seeds, int) else spec.seeds, spec.precision)


def _split(settings: Settings, corpus: Corpus) -> Split:
    return task_kind(settings.task.kind).split(settings, corpus)


def _token_range(settings: Settings, corpus: Corpus, seeds: list[int]) -> tuple[int, int]:
    """Return the smallest and the largest t that every seed's pool allows: its longest row, and all of it."""
    if settings.data.resplit and len(seeds) > MAX_RESPLIT_SEEDS:
        raise InputError(f"allows at most {MAX_RESPLIT_SEEDS} seeds", "data.resplit")
    longest = 0
    pools = []
    for seed in seeds if settings.data.resplit else seeds[:1]:
        lengths = lengths_of(_split(with_split_of(settings, seed), corpus).pool, corpus.offsets)
        longest = max(longest, int(lengths.max()))
        pools.append(int(lengths.sum()))
    return longest, min(pools)


def _token_counts(spec: Spec, longest: int, pool: int | None) -> list[int]:
    """Return the token counts, checked against the training pool and its longest row."""
    if not isinstance(spec.token_counts, list):
        if pool is None:
            raise InputError("all needs a data source, since generated samples never run out", "token_counts")
        return [pool]
    if pool is not None and spec.token_counts[-1] > pool:
        held_out = " once tune's validation set is held out" if spec.tune else ""
        reason = f"{spec.token_counts[-1]} is more than the training pool, which has {pool} tokens{held_out}"
        raise InputError(reason, "token_counts")
    if spec.token_counts[0] < longest:
        raise InputError(
            f"{spec.token_counts[0]} would not hold the longest sequence, of {longest} tokens", "token_counts"
        )
    return spec.token_counts
