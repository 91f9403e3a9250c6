"""Split a corpus into training, validation and test rows.

Splits are by passage, since a split by row would put most test passages into training. A seed then shuffles the pool,
and a token count takes a prefix of that shuffle: subsets are nested in t, independent across seeds, and the same for
every curvature.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.data.random_streams import stream
from hyt_core.settings import InputError, Settings

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Split:
    pool: Rows
    validation: Rows
    test: Rows
    leaked: int  # rows left out of the pool because `data.test_source` has their passage


def split_corpus(corpus: Corpus, settings: Settings, usable: NDArray[np.bool_]) -> Split:
    """Divide the `usable` rows into a training pool, a validation set (if training needs one) and a test set."""
    data, kind = settings.data, settings.task.kind
    leaked = 0
    if data.test_source is None:
        pool, test = _hold_out(np.flatnonzero(usable), corpus, data.test_fraction, stream("test", data.split_seed))
    else:
        test = np.flatnonzero(usable & corpus.held_out)
        seen = np.isin(corpus.passages, corpus.passages[corpus.held_out])
        pool = np.flatnonzero(usable & ~seen)
        leaked = int((usable & seen & ~corpus.held_out).sum())
        if not len(test):
            raise InputError(f"has no row that the {kind} task can score", "data.test_source")
    validation = test[:0]
    if settings.train.has_validation and len(pool):
        random = stream("validation", data.split_seed)
        pool, validation = _hold_out(pool, corpus, settings.train.validation_fraction, random)
    if not len(pool):
        raise InputError("has too few distinct passages to leave any for training after the split", "data.source")
    return Split(pool, validation, test, leaked)


def with_split_of(settings: Settings, seed: int) -> Settings:
    """Return the settings whose `data.split_seed` gives this seed's split. They change only with `data.resplit`."""
    if not settings.data.resplit:
        return settings
    split_seed = int(stream("resplit", settings.data.split_seed, seed).randint(2**32, dtype=np.int64))
    return replace(settings, data=replace(settings.data, split_seed=split_seed))


def training_subset(pool: Rows, offsets: Rows, tokens: int, seed: int) -> Rows:
    """Return the longest prefix of the seed's shuffle that fits in `tokens`."""
    shuffled: Rows = stream("subset", seed).permutation(pool)
    return shuffled[: np.searchsorted(np.cumsum(lengths_of(shuffled, offsets)), tokens, side="right")]


def lengths_of(rows: Rows, offsets: Rows) -> Rows:
    return offsets[rows + 1] - offsets[rows]


def tokens_of(rows: Rows, offsets: Rows) -> Rows:
    """Return the index of every token of `rows`, in order."""
    lengths = lengths_of(rows, offsets)
    ends = np.cumsum(lengths)
    return np.repeat(offsets[rows + 1] - ends, lengths) + np.arange(ends[-1])


def _hold_out(rows: Rows, corpus: Corpus, fraction: float, random: np.random.RandomState) -> tuple[Rows, Rows]:
    """Hold out whole passages, at least one, until they cover the fraction of the rows."""
    _, passage, sizes = np.unique(corpus.passages[rows], return_inverse=True, return_counts=True)
    order = random.permutation(len(sizes))
    count = min(int(np.searchsorted(np.cumsum(sizes[order]), fraction * len(rows))) + 1, max(len(sizes) - 1, 1))
    held = np.isin(passage, order[:count])
    return rows[~held], rows[held]
