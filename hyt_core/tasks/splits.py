"""Split a corpus into training, validation and test rows.

Splits are by passage, or by the user's groups, since a split by row would put most test passages into training. A
seed then shuffles the pool, and a size takes a prefix of that shuffle: subsets are nested in t, independent across
seeds, and the same for every curvature and arm.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.data.random_streams import stream
from hyt_core.settings import InputError, Settings
from hyt_core.settings.trial import UnitName

Rows = NDArray[np.int64]

_ROWS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Split:
    pool: Rows
    validation: Rows
    test: Rows
    leaked: int  # rows left out of the pool because a held-out row has their passage or their group


def split_corpus(corpus: Corpus, settings: Settings, usable: NDArray[np.bool_]) -> Split:
    """Divide the `usable` rows into a training pool, a validation set (if training needs one) and a test set."""
    data, kind = settings.data, settings.task.kind
    if data.test_source is None:
        pool, test = _hold_out(np.flatnonzero(usable), corpus, data.test_fraction, stream("test", data.split_seed))
    else:
        test = np.flatnonzero(usable & corpus.held_out)
        pool = _apart_from(np.flatnonzero(corpus.held_out), np.flatnonzero(usable), corpus)
        if not len(test):
            raise InputError(f"has no row that the {kind} task can score", "data.test_source")
    validation = test[:0]
    if settings.train.has_validation and len(pool):
        random = stream("validation", data.split_seed)
        pool, validation = _hold_out(pool, corpus, settings.train.validation_fraction, random)
    if not len(pool):
        what = "passages" if corpus.groups is None else "groups"
        raise InputError(f"has too few distinct {what} to leave any for training after the split", "data.source")
    return Split(pool, validation, test, leaked=int(usable.sum()) - len(pool) - len(validation) - len(test))


def with_split_of(settings: Settings, seed: int) -> Settings:
    """Return the settings whose `data.split_seed` gives this seed's split. They change only with `data.resplit`."""
    if not settings.data.resplit:
        return settings
    split_seed = int(stream("resplit", settings.data.split_seed, seed).randint(2**32, dtype=np.int64))
    return replace(settings, data=replace(settings.data, split_seed=split_seed))


def training_subset(pool: Rows, corpus: Corpus, size: int, unit: UnitName, seed: int) -> Rows:
    """Return the longest prefix of the seed's shuffle that fits in `size`, or the first rows of each class in it."""
    shuffled: Rows = stream("subset", seed).permutation(pool)
    if unit == "tokens":
        lengths = lengths_of(shuffled[:size], corpus.offsets)  # no row is empty
        return shuffled[: np.searchsorted(np.cumsum(lengths, out=lengths), size, side="right")].copy()
    if unit == "examples":
        return shuffled[:size]
    assert corpus.classes is not None
    by_class = np.argsort(corpus.classes[shuffled], kind="stable")
    classes = corpus.classes[shuffled[by_class]]
    place_in_class = np.arange(len(classes)) - np.searchsorted(classes, classes)
    return shuffled[np.sort(by_class[place_in_class < size])]


def lengths_of(rows: Rows, offsets: Rows) -> Rows:
    lengths = offsets[1:][rows]
    lengths -= offsets[rows]
    return lengths


def tokens_of(rows: Rows, offsets: Rows) -> Rows:
    """Return the index of every token of `rows`, in order."""
    lengths = lengths_of(rows, offsets)
    ends = np.cumsum(lengths)
    return np.repeat(offsets[rows + 1] - ends, lengths) + np.arange(ends[-1])


def _apart_from(held: Rows, rows: Rows, corpus: Corpus) -> Rows:
    """Return the rows that share neither a passage nor a group with a held-out one."""
    for keys in (corpus.passages, corpus.groups):
        if keys is not None:
            rows = rows[~_have_a_key_of(rows, keys, keys[held])]
    return rows


def _have_a_key_of(rows: Rows, keys: Rows, wanted: Rows) -> NDArray[np.bool_]:
    """Return `np.isin(keys[rows], wanted)`, without its several copies of what may be millions of rows."""
    found = np.zeros(len(rows), bool)
    wanted = np.sort(wanted)
    for start in range(0, len(rows) if len(wanted) else 0, _ROWS_AT_ONCE):
        own = keys[rows[start : start + _ROWS_AT_ONCE]]
        found[start : start + _ROWS_AT_ONCE] = wanted.take(np.searchsorted(wanted, own), mode="clip") == own
    return found


def _drawn_keys(rows: Rows, keys: Rows, fraction: float, random: np.random.RandomState) -> Rows:
    """Draw distinct keys, at least one and never all of several, until they cover the fraction of the rows."""
    distinct, sizes = np.unique(keys[rows], return_counts=True)
    order = random.permutation(len(sizes))
    covered = sizes[order]
    count = int(np.searchsorted(np.cumsum(covered, out=covered), math.ceil(fraction * len(rows)))) + 1
    return np.asarray(distinct[order[: min(count, max(len(sizes) - 1, 1))]])


def _hold_out(rows: Rows, corpus: Corpus, fraction: float, random: np.random.RandomState) -> tuple[Rows, Rows]:
    """Return the rows that remain, and the whole passages or groups that are held out."""
    keys = corpus.passages if corpus.groups is None else corpus.groups
    held = _have_a_key_of(rows, keys, _drawn_keys(rows, keys, fraction, random))
    return rows[~held] if corpus.groups is None else _apart_from(rows[held], rows, corpus), rows[held]
