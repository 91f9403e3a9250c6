"""How a source is read, and which token counts it allows."""

from dataclasses import dataclass

from hyt_core.data.corpus import Corpus, Report
from hyt_core.settings import InputError, Settings
from hyt_core.tasks.splits import lengths_of, resolve_task, split_corpus


@dataclass(frozen=True, kw_only=True)
class Inspection(Report):
    fingerprint: str
    task: str | None  # the one asked for, else the default for this source
    train_rows: int
    test_rows: int
    min_tokens: int  # the smallest and the largest t that a sweep may ask for; 0 if the rows cannot be split
    max_tokens: int


def inspect_corpus(corpus: Corpus, settings: Settings) -> Inspection:
    settings = resolve_task(settings, corpus)
    try:
        split = split_corpus(corpus, settings)
        lengths, test_rows = lengths_of(split.pool, corpus.offsets), len(split.test)
    except InputError as error:
        if error.field != "data.source":
            raise
        lengths, test_rows = corpus.offsets[:0], 0
    return Inspection(
        **vars(corpus.report),
        fingerprint=corpus.fingerprint,
        task=settings.task.kind,
        train_rows=len(lengths),
        test_rows=test_rows,
        min_tokens=int(lengths.max(initial=0)),
        max_tokens=int(lengths.sum()),
    )
