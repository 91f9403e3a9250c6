"""Go from settings to a task: choose its kind, read its data, and build it for one trial."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from hyt_core.data.corpus import Corpus, Report
from hyt_core.data.loading import glance, load_corpus, task_of_the_format
from hyt_core.data.sources import LOCAL, SYNTHETIC_PLANE, SYNTHETIC_TREE, SourceAccess
from hyt_core.readers.columns import plain_name
from hyt_core.settings import DataSettings, InputError, Settings
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.splits import Split, lengths_of
from hyt_core.tasks.task import Task
from hyt_core.tasks.vocabulary import id_counts, most_frequent_ids

_MANY_HELD_OUT_TOKENS = 10_000_000


@dataclass(frozen=True, kw_only=True)
class Inspection(Report):
    """How a source is read, and which token counts it allows."""

    fingerprint: str
    task: str | None  # the one asked for, else the default for this source
    train_rows: int
    test_rows: int
    min_tokens: int  # the smallest and the largest t that a sweep may ask for; 0 if the rows cannot be split
    max_tokens: int
    vocabulary: int  # the ids that a model gets
    unknown_share: float  # of the test tokens, which `data.vocabulary` turns into the unknown id
    warnings: list[str]  # those that a sweep on this source would start with


def corpus_loader(settings: Settings) -> Callable[[DataSettings, SourceAccess], Corpus | None]:
    """Return the function that reads the source as the settings' task needs it."""
    name = implied_kind(settings)
    return task_kind(name).load if name else load_corpus


def resolve_task(settings: Settings, corpus: Corpus | None) -> Settings:
    """Fill in the task's kind and noise. Raises `InputError` if the data cannot serve the task."""
    kind = task_kind(implied_kind(settings) or ("answer" if corpus and corpus.report.labelled else "denoise"))
    noise = kind.default_noise if settings.task.noise is None else settings.task.noise
    settings = replace(settings, task=replace(settings.task, kind=kind.name, noise=noise))
    check_task(settings, corpus)
    return settings


def task_of_the_columns(report: Report) -> str | None:
    """Name the task that predicts a source's own targets, if it has any. It is the default beside a model of text."""
    columns = report.columns
    if report.labelled and "question" in columns:
        return "answer"
    if report.with_target and plain_name(columns["target"]) not in ("label", "labels"):
        return "regress"
    return "classify" if report.labelled or columns.keys() & {"label", "target"} else None


def task_for_rivals(data: DataSettings, access: SourceAccess) -> str:
    """Name the task on which built-in models are compared. Yes and no are classes, and plain text is modelled."""
    if data.source == "synthetic" or glance(data, access).has_only_text:
        return "next_token"
    report = load_corpus(replace(data, unit="examples"), replace(access, keeps_text=True)).report
    columns = report.columns
    has_both = "label" in columns and columns["label"] != columns.get("target", columns["label"])
    if report.answers == "yes_no" or (has_both and "question" not in columns):
        return "classify"
    return task_of_the_columns(report) or "next_token"


def check_task(settings: Settings, corpus: Corpus | None) -> None:
    kind = task_kind(settings.task.kind)
    can_be_counted = corpus.classes is not None if corpus else settings.task.kind is None  # a function counts its own
    if settings.data.unit == "examples_per_class" and not can_be_counted:
        raise InputError(f"examples_per_class needs the classify task, and this is the {kind.name} task", "data.unit")
    if settings.data.resplit and settings.data.test_source is not None:
        raise InputError("cannot be combined with data.test_source, which fixes the test set", "data.resplit")
    if settings.data.vocabulary and settings.task.kind and corpus is None:
        raise InputError(f"applies to token ids, and {kind.name} here draws real vectors", "data.vocabulary")
    kind.check(settings, corpus)


def build_task(settings: Settings, corpus: Corpus | None, tokens: int, seed: int) -> Task:
    """Build one trial's task, from settings that have been through `resolve_task`."""
    return task_kind(settings.task.kind).build(settings, corpus, tokens, seed)


def corpus_notices(settings: Settings, corpus: Corpus, split: Split) -> list[str]:
    """Return what the user should know about how the source was read and how the task uses it."""
    shared = "a passage with the test set" if corpus.groups is None else "a passage or a group with held-out rows"
    leaked = corpus.report.rows_that(split.leaked, f"share {shared} and are not trained on")
    of_the_task = task_kind(settings.task.kind).notices(settings, corpus)
    return [*corpus.report.notices(settings.data), *of_the_task, *leaked, *_too_much_held_out(corpus, split)]


def _too_much_held_out(corpus: Corpus, split: Split) -> list[str]:
    held_out = sum(int(lengths_of(rows, corpus.offsets).sum()) for rows in (split.test, split.validation))
    if held_out <= _MANY_HELD_OUT_TOKENS:
        return []
    return [
        f"Every evaluation scores {held_out:,} held-out tokens, which is slow, and a million are usually plenty. Lower "
        "data.test_fraction, and train.validation_fraction if there is a validation set."
    ]


def inspect_source(settings: Settings, access: SourceAccess = LOCAL) -> Inspection:
    kind_name = implied_kind(settings) or task_of_the_format(settings.data, access)
    settings = replace(settings, task=replace(settings.task, kind=kind_name))
    corpus = corpus_loader(settings)(settings.data, access)
    if corpus is None:
        raise InputError(f"{settings.task.kind} draws its own samples, so there is no source to inspect", "task.kind")
    settings = resolve_task(settings, corpus)
    kind = task_kind(settings.task.kind)
    try:
        split = kind.split(settings, corpus)
        warnings = corpus_notices(settings, corpus, split)
    except InputError as error:
        if error.field != "data.source":
            raise
        no_rows = corpus.offsets[:0]
        split = Split(no_rows, no_rows, no_rows, 0)
        warnings = corpus.report.notices(settings.data)
    lengths = lengths_of(split.pool, corpus.offsets)
    vocabulary = corpus.vocab_size
    unknown_share = 0.0
    if settings.data.vocabulary and len(split.pool):
        kept = most_frequent_ids(corpus, split.pool, settings.data.vocabulary - 1)
        tested = id_counts(corpus, split.test)
        vocabulary = len(kept) + 1
        unknown_share = float(1 - tested[kept].sum() / tested.sum())
    return Inspection(
        **vars(corpus.report),
        fingerprint=corpus.fingerprint,
        task=kind.name,
        train_rows=len(lengths),
        test_rows=len(split.test),
        min_tokens=int(lengths.max(initial=0)),
        max_tokens=int(lengths.sum()),
        vocabulary=vocabulary,
        unknown_share=unknown_share,
        warnings=warnings,
    )


def implied_kind(settings: Settings) -> str | None:
    """Return the kind that the settings name or imply, or None if it depends on what the source holds."""
    if settings.task.kind is not None:
        return settings.task.kind
    source, columns = settings.data.source, settings.data.columns
    if source in (SYNTHETIC_TREE, SYNTHETIC_PLANE) or columns.from_node or columns.to_node or columns.weight:
        return "distance"
    if columns.target:
        return "regress"
    return "classify" if columns.label else None
