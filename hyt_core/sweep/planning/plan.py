"""Check a spec against its data, and turn it into a sweep's definition."""

import dataclasses
import itertools
import json
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from hyt_core.data.corpus import Corpus
from hyt_core.data.loading import reading_settings
from hyt_core.data.sources import SourceAccess
from hyt_core.models.custom import check_factory, read_factory_source
from hyt_core.models.kst.regressor import MAX_INPUTS
from hyt_core.settings import InputError, Settings
from hyt_core.settings.digest import digest
from hyt_core.settings.sweep import Spec, pilot_seeds, possible_seeds
from hyt_core.settings.trial import with_values
from hyt_core.settings.variant import Variant
from hyt_core.store import Store
from hyt_core.store.records import Definition
from hyt_core.store.uploads import with_uploads
from hyt_core.sweep.planning.candidates import list_candidates
from hyt_core.sweep.planning.checks import check_custom_settings, check_model
from hyt_core.sweep.planning.ids import sweep_id, variant_id
from hyt_core.tasks.prepare import corpus_loader, corpus_notices, resolve_task
from hyt_core.tasks.registry import source_digest, task_kind
from hyt_core.tasks.splits import Split, lengths_of, with_split_of
from hyt_core.training import numerics
from hyt_core.training.engines.interface import choose_engine

MAX_HISTORY_ROWS = 4_000_000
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


def make_plan(spec: Spec, store: Store, access: Access) -> Plan:
    """Read the spec's data and build the sweep's definition. Raises `InputError` for a sweep that could not run."""
    base = Settings(data=spec.data, task=spec.task, model=spec.model, train=spec.train)
    check_custom_settings(spec)
    corpora = _Corpora(SourceAccess(confined=access.confined, uploads=with_uploads(store)))
    version = numerics.NUMERICS_VERSION
    sources: dict[str, str] = {}
    variants: dict[str, Variant] = {}
    notices: dict[str, None] = {}
    for values in itertools.product(*spec.vary.values()):
        vary = dict(zip(spec.vary, values, strict=True))
        settings, source = _with_model(with_values(base, vary), access)
        corpus = corpora.load(settings)
        variant = _variant(spec, vary, resolve_task(settings, corpus), corpus, source)
        if source is not None:
            sources[digest(source)] = source
        if corpus:
            first_seed = with_split_of(variant.settings, _seeds(spec)[0])
            notices.update(dict.fromkeys(corpus_notices(first_seed, corpus, _split(first_seed, corpus))))
        twin = variants.setdefault(variant_id(variant, version), variant)
        if twin.settings != variant.settings:
            raise InputError(f"{twin.vary} and {vary} read the same data, so they would be the same trials", "vary")

    every = list(variants.values())
    resolved = _resolved(spec, [variant.settings for variant in every])
    definition = Definition(
        id=sweep_id(resolved, every, version),
        created=time.time(),
        spec=resolved,
        variants=every,
        notices=list(notices),
        numerics_version=version,
    )
    epochs = max(settings.train.epochs for variant in every for settings in variant.candidate_settings())
    if sum(variant.trial_count(len(_seeds(spec))) for variant in every) * epochs > MAX_HISTORY_ROWS:
        raise InputError(f"cells × epochs is over the limit of {MAX_HISTORY_ROWS:,}", "train.epochs")
    return Plan(definition=definition, corpora=corpora.by_fingerprint(), factory_sources=sources)


def _variant(
    spec: Spec, vary: dict[str, Any], settings: Settings, corpus: Corpus | None, source: str | None
) -> Variant:
    """Build one variant, and check that each of its candidates can be trained."""
    kind, candidates = task_kind(settings.task.kind), list_candidates(spec, settings)
    if candidates and (not settings.train.has_validation or "train.patience" in spec.tune):
        settings = with_values(settings, {"train.validate": True})
    pilots = pilot_seeds(spec.tune_seeds, _seeds(spec)) if candidates and spec.tune_seeds else []
    token_range = _token_range(settings, corpus, _seeds(spec) + pilots) if corpus else None
    variant = Variant(
        vary=json.loads(json.dumps(vary)),
        settings=settings,
        curvatures=[0.0] if settings.model.kind == "kst" else spec.curvatures,
        token_counts=_token_counts(spec, *token_range or (settings.task.n, None)),
        fingerprint=corpus.fingerprint if corpus else None,
        factory_digest=None if source is None else digest(source),
        task_digest=source_digest(kind),
        candidates=candidates,
        token_range=list(token_range) if token_range else None,
        pilot_seeds=pilots,
    )
    for trained in variant.candidate_settings():
        choose_engine(trained, "cuda" if spec.resources.device == "cuda" else "cpu")
        check_model(trained, corpus)
        if source is not None and trained.model.factory:
            check_factory(trained.model.factory, source, trained.model.options)
        kind.check_size(trained, corpus, variant.token_counts[-1])
    return variant


def check_trainable(definition: Definition) -> None:
    """Raise `InputError` if cells trained now would not be comparable with those that the sweep already has."""
    if definition.numerics_version != numerics.NUMERICS_VERSION:
        change = f"numerics version {definition.numerics_version}, and this release has {numerics.NUMERICS_VERSION}"
    elif any(v.task_digest != source_digest(task_kind(v.settings.task.kind)) for v in definition.variants):
        change = "another version of its task's module"
    else:
        return
    raise InputError(
        f"sweep {definition.id} cannot be continued: it was planned with {change}. Its results are kept. "
        "Submit its spec again to train it afresh, as a new sweep"
    )


class _Corpora:
    """Reads each corpus of a sweep once, however many variants share it."""

    def __init__(self, access: SourceAccess) -> None:
        self._access = access
        self._loaded: dict[object, Corpus | None] = {}

    def load(self, settings: Settings) -> Corpus | None:
        load, data = corpus_loader(settings), reading_settings(settings.data)
        if (load, data) not in self._loaded:
            if len(self._loaded) == MAX_CORPORA:
                raise InputError(f"a sweep can read its data in at most {MAX_CORPORA} ways", "vary")
            self._loaded[load, data] = load(data, self._access)
        return self._loaded[load, data]

    def by_fingerprint(self) -> dict[str, Corpus]:
        return {corpus.fingerprint: corpus for corpus in self._loaded.values() if corpus}


def _resolved(spec: Spec, variants: list[Settings]) -> dict[str, Any]:
    """Return the spec with every default written out. It is itself a spec, of the same sweep."""
    resolved: dict[str, Any] = json.loads(json.dumps(dataclasses.asdict(spec)))
    for key in ("kind", "noise"):
        if len(values := {getattr(settings.task, key) for settings in variants}) == 1:
            resolved["task"][key] = values.pop()
    return {"name": spec.name} | resolved


def _with_model(settings: Settings, access: Access) -> tuple[Settings, str | None]:
    """Check the model's settings. Returns them, and a custom model's source."""
    model = settings.model
    if model.kind == "kst" and not (settings.task.kind and "cells" in task_kind(settings.task.kind).engines):
        raise InputError("the kst model needs the holder task", "task.kind")
    if model.kind == "kst" and (inputs := settings.task.d * settings.task.n) > MAX_INPUTS:
        raise InputError(f"d·n = {inputs} would make 2^{inputs} cells; the kst model's limit is {MAX_INPUTS}", "task.n")
    if model.kind == "kst" and settings.train.keep_weights:
        raise InputError("the kst model has no trained weights to keep", "train.keep_weights")
    if model.kind != "hyt":
        model = replace(model, learn_curvature=False)
    if model.kind != "custom":
        return replace(settings, model=replace(model, factory=None, options={})), None
    if not model.factory:
        raise InputError("a custom model needs one, as package.module:function", "model.factory")
    if access.factories is not None and model.factory not in access.factories:
        raise InputError(
            "this service accepts only the factories that its operator lists in HYT_FACTORIES", "model.factory"
        )
    return replace(settings, model=model), read_factory_source(model.factory)


def _seeds(spec: Spec) -> list[int]:
    """List every seed that the sweep may come to report."""
    return possible_seeds(range(spec.seeds) if isinstance(spec.seeds, int) else spec.seeds, spec.precision)


def _split(settings: Settings, corpus: Corpus) -> Split:
    return task_kind(settings.task.kind).split(settings, corpus)


def _token_range(settings: Settings, corpus: Corpus, seeds: list[int]) -> tuple[int, int]:
    """Return the smallest and the largest t that every seed's pool allows: its longest row, and all of it."""
    if settings.data.resplit and len(seeds) > MAX_RESPLIT_SEEDS:
        raise InputError(f"allows at most {MAX_RESPLIT_SEEDS} seeds", "data.resplit")
    longest, pools = 0, []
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
