"""Check a sweep's training sizes against its data."""

import numpy as np

from hyt_core.analysis.formatting import counted
from hyt_core.data.corpus import Corpus
from hyt_core.settings.errors import InputError, quoted
from hyt_core.settings.trial import Settings
from hyt_core.sweep.planning.spec.arms import ParsedSpec
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.splits import Rows, lengths_of, with_split_of

MAX_RESPLIT_SEEDS = 200


def checked_sizes(
    spec: ParsedSpec, settings: Settings, corpus: Corpus | None, seeds: list[int]
) -> tuple[list[int], list[int] | None]:
    """Return the sizes, and with a corpus the smallest and the largest that every seed's pool allows."""
    sizes = spec.token_counts
    if corpus is None:
        if not isinstance(sizes, list):
            raise InputError("all needs a data source, since generated samples never run out", spec.sizes_key)
        _check_smallest(sizes[0], settings.task.n if settings.task.kind else 1, spec)
        return sizes, None
    if settings.data.resplit and len(seeds) > MAX_RESPLIT_SEEDS:
        raise InputError(f"allows at most {MAX_RESPLIT_SEEDS} seeds", "data.resplit")
    longest = 1
    limits = []
    for seed in seeds if settings.data.resplit else seeds[:1]:
        pool = task_kind(settings.task.kind).split(with_split_of(settings, seed), corpus).pool
        limits.append(_largest_size(pool, corpus, settings))
        if settings.data.unit == "tokens":
            longest = max(longest, int(lengths_of(pool, corpus.offsets).max()))
    largest, reason = min(limits)
    sizes = sizes if isinstance(sizes, list) else [max(largest, 1)]
    if sizes[-1] > largest:
        raise InputError(f"{sizes[-1]} is more than {reason}", spec.sizes_key)
    _check_smallest(sizes[0], longest, spec)
    return sizes, [longest, largest]


def _check_smallest(size: int, longest: int, spec: ParsedSpec) -> None:
    if spec.data.unit == "tokens" and size < longest:
        raise InputError(f"{size} would not hold the longest sequence, of {longest} tokens", "token_counts")


def _largest_size(pool: Rows, corpus: Corpus, settings: Settings) -> tuple[int, str]:
    """Return the largest size that a pool allows, and what sets it."""
    unit = settings.data.unit
    held_out = " once the validation set is held out" if settings.train.has_validation else ""
    if unit != "examples_per_class":
        largest = int(lengths_of(pool, corpus.offsets).sum()) if unit == "tokens" else len(pool)
        return largest, f"the training pool, which has {largest} {unit}{held_out}"
    assert corpus.classes is not None and corpus.names is not None
    counts = np.bincount(corpus.classes[pool], minlength=len(corpus.names))
    fewest = int(counts.min())
    rarest = corpus.names[counts.argmin()]
    share = f"{fewest} of its {counted(corpus.report.classes[rarest], 'row')}"
    first = "Ask for fewer, leave" if fewest else "Leave"
    advice = f"{first} such classes out of the data, or count examples with data.unit: examples"
    return fewest, f"the class {quoted(rarest)} can give: the training pool has {share}{held_out}. {advice}"
