"""Planning: a spec meets its data and becomes a sweep's definition, or is refused."""

import dataclasses
import itertools
import json
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from hyt_core.analysis.curves import Variant
from hyt_core.data.corpus import Corpus
from hyt_core.data.loading import load_corpus
from hyt_core.models.custom import read_factory_source
from hyt_core.models.kst.regressor import MAX_INPUTS
from hyt_core.settings import DataSettings, InputError, Settings
from hyt_core.settings.digest import digest
from hyt_core.store import Store
from hyt_core.store.records import Definition
from hyt_core.store.uploads import with_uploads
from hyt_core.sweep.planning.grid import variant_id
from hyt_core.sweep.planning.spec import Spec, with_values
from hyt_core.tasks.registry import held_out_samples
from hyt_core.tasks.splits import lengths_of, resolve_task, split_corpus
from hyt_core.training.engines.interface import choose_engine

MAX_PARAMETERS = 100_000_000
MAX_ACTIVATIONS = 2**30  # numbers that a batch holds across the layers
MAX_GENERATED = 2**27  # numbers in the inputs or targets that a task generates
MAX_HISTORY_ROWS = 4_000_000
MAX_CORPORA = 16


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
    base = Settings(data=spec.data, task=spec.task, model=spec.model, train=spec.train)
    if spec.model.factory and "custom" not in spec.vary.get("model.kind", [spec.model.kind]):
        raise InputError("is used only with model.kind: custom", "model.factory")
    loaded: dict[DataSettings, Corpus] = {}
    sources: dict[str, str] = {}
    variants: dict[str, Variant] = {}
    notices: dict[str, None] = {}
    for values in itertools.product(*spec.vary.values()):
        vary = dict(zip(spec.vary, values, strict=True))
        settings, source = _with_model(with_values(base, vary), spec, access)
        corpus = _corpus(settings, store, access, loaded)
        settings = resolve_task(settings, corpus)
        token_counts, leaked = _token_counts(spec, settings, corpus)
        _check_size(settings, corpus, token_counts[-1])
        if source is not None:
            sources[digest(source)] = source
        if corpus:
            notices.update(dict.fromkeys(_notices(settings, corpus, leaked)))
        variant = Variant(
            vary=json.loads(json.dumps(vary)),
            settings=settings,
            curvatures=[0.0] if settings.model.kind == "kst" else spec.curvatures,
            token_counts=token_counts,
            fingerprint=corpus.fingerprint if corpus else None,
            factory_digest=None if source is None else digest(source),
        )
        if (twin := variants.setdefault(variant_id(variant), variant)) is not variant and twin.settings != settings:
            raise InputError(f"{twin.vary} and {vary} read the same data, so they would be the same trials", "vary")

    every = [variant.settings for variant in variants.values()]
    resolved = _resolved(spec, every)
    contents = [(variant.fingerprint, variant.factory_digest) for variant in variants.values()]
    definition = Definition(
        id=digest([resolved, contents]),
        created=time.time(),
        spec=resolved,
        variants=list(variants.values()),
        notices=list(notices),
    )
    if definition.total * max(settings.train.epochs for settings in every) > MAX_HISTORY_ROWS:
        raise InputError(f"cells × epochs is over the limit of {MAX_HISTORY_ROWS:,}", "train.epochs")
    return Plan(definition=definition, corpora={c.fingerprint: c for c in loaded.values()}, factory_sources=sources)


def _resolved(spec: Spec, variants: list[Settings]) -> dict[str, Any]:
    """The spec with every default written out. It is itself a spec, of the same sweep."""
    resolved: dict[str, Any] = json.loads(json.dumps(dataclasses.asdict(spec)))
    for key in ("kind", "noise"):
        if len(values := {getattr(settings.task, key) for settings in variants}) == 1:
            resolved["task"][key] = values.pop()
    return {"name": spec.name} | resolved


def _with_model(settings: Settings, spec: Spec, access: Access) -> tuple[Settings, str | None]:
    """Checks the model and its engine, and reads a custom model's source."""
    model = settings.model
    choose_engine(settings, "cuda" if spec.resources.device == "cuda" else "cpu")
    if model.kind == "kst" and settings.task.kind != "holder":
        raise InputError("the kst model needs the holder task", "task.kind")
    if model.kind == "kst" and (inputs := settings.task.d * settings.task.n) > MAX_INPUTS:
        raise InputError(f"d·n = {inputs} would make 2^{inputs} cells; the kst model's limit is {MAX_INPUTS}", "task.n")
    if model.kind == "kst" and settings.train.keep_weights:
        raise InputError("the kst model has no trained weights to keep", "train.keep_weights")
    if model.kind != "custom":
        return replace(settings, model=replace(model, factory=None)), None
    if not model.factory:
        raise InputError("a custom model needs one, as package.module:function", "model.factory")
    if access.factories is not None and model.factory not in access.factories:
        raise InputError(
            "this service accepts only the factories that its operator lists in HYT_FACTORIES", "model.factory"
        )
    return settings, read_factory_source(model.factory)


def _corpus(settings: Settings, store: Store, access: Access, loaded: dict[DataSettings, Corpus]) -> Corpus | None:
    data, kind = replace(settings.data, test_fraction=0.5, split_seed=0), settings.task.kind
    if kind == "holder" or (kind == "teacher" and data.source is None):
        if data.source not in (None, "synthetic"):
            raise InputError("the holder task draws its own samples; leave the source out", "data.source")
        return None
    if data not in loaded:
        if len(loaded) == MAX_CORPORA:
            raise InputError(f"a sweep can read its data in at most {MAX_CORPORA} ways", "vary")
        loaded[data] = load_corpus(data, confined=access.confined, uploads=with_uploads(store))
    return loaded[data]


def _token_counts(spec: Spec, settings: Settings, corpus: Corpus | None) -> tuple[list[int], int]:
    """The counts, and the number of rows that the test file took from the pool."""
    pool, longest, leaked = None, settings.task.n, 0
    if corpus:
        split = split_corpus(corpus, settings)
        lengths = lengths_of(split.pool, corpus.offsets)
        pool, longest, leaked = int(lengths.sum()), int(lengths.max()), split.leaked
    if not isinstance(spec.token_counts, list):
        if pool is None:
            raise InputError("all needs a data source, since generated samples never run out", "token_counts")
        return [pool], leaked
    if pool is not None and spec.token_counts[-1] > pool:
        raise InputError(
            f"{spec.token_counts[-1]} is more than the training pool, which has {pool} tokens", "token_counts"
        )
    if spec.token_counts[0] < longest:
        raise InputError(
            f"{spec.token_counts[0]} would not hold the longest sequence, of {longest} tokens", "token_counts"
        )
    return spec.token_counts, leaked


def _check_size(settings: Settings, corpus: Corpus | None, tokens: int) -> None:
    model, task = settings.model, settings.task
    per_token = model.depth * (4 * model.heads * model.head_dim + 2 * model.hidden)
    if (parameters := model.dim * (per_token + (corpus.vocab_size if corpus else 0))) > MAX_PARAMETERS:
        raise InputError(f"has about {parameters:,} parameters, and the limit is {MAX_PARAMETERS:,}", "model")
    length = int((corpus.offsets[1:] - corpus.offsets[:-1]).max()) if corpus else task.n
    if settings.train.batch_size * length * (per_token + 8 * model.dim * model.depth) > MAX_ACTIVATIONS:
        raise InputError(f"a batch of this model would hold over {MAX_ACTIVATIONS:,} numbers", "train.batch_size")
    if task.kind in ("teacher", "holder"):
        held_out = len(corpus.ids) * settings.data.test_fraction if corpus else held_out_samples(settings) * task.n
        if (tokens + held_out) * max(model.dim if task.kind == "teacher" else task.d, 8) > MAX_GENERATED:
            raise InputError(
                f"{task.kind} would generate over {MAX_GENERATED:,} numbers for {tokens} tokens", "token_counts"
            )


def _notices(settings: Settings, corpus: Corpus, leaked: int) -> list[str]:
    report, kind = corpus.report, settings.task.kind
    examples = len(corpus.passages)
    unusable = examples - {"answer": report.labelled, "regress": report.with_target}.get(kind or "", examples)
    reasons = ", ".join(f"{count} with {reason}" for reason, count in report.skipped_reasons.items())
    counted = (
        (report.skipped, f"were skipped ({reasons}), the first at {report.first_skipped}"),
        (unusable, f"have no {'label' if kind == 'answer' else 'target'} and are not used"),
        (report.repeated_headers, "repeat the header and are not used"),
        (report.truncated, f"were cut to data.max_length = {settings.data.max_length} tokens"),
        (report.unmatched if kind == "answer" else 0, "have no token of the answer in the passage, so targets of 0"),
        (leaked, "share a passage with the test set and are not trained on"),
    )
    notices = [f"{count} of {report.rows + report.skipped} rows {what}." for count, what in counted if count]
    if kind == "denoise" and not report.labelled and (target := report.columns.get("target")):
        notices.append(f"The denoise task ignores the column {target!r}. If it holds numbers, regress predicts them.")
    return notices
