"""`data.vocabulary`: keep the most frequent ids of the training pool, and give all the others one id."""

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.settings import DataSettings
from hyt_core.tasks.splits import Rows


def most_frequent_ids(corpus: Corpus, pool: Rows, count: int) -> NDArray[np.int64]:
    """Return up to `count` ids that occur in the pool, most frequent first. Held-out rows have no say."""
    in_pool = np.zeros(len(corpus.passages), bool)
    in_pool[pool] = True
    counts = np.bincount(corpus.ids[in_pool.repeat(np.diff(corpus.offsets))])
    return np.argsort(-counts, kind="stable")[: min(count, np.count_nonzero(counts))]


def renumbering(kept_ids: NDArray[np.int64], vocab_size: int) -> NDArray[np.int32]:
    """Return the new number of each of the tokenizer's ids. The unknown id follows the kept ones."""
    numbers = np.full(vocab_size, len(kept_ids), np.int32)
    numbers[kept_ids] = np.arange(len(kept_ids))
    return numbers


def largest_vocabulary(data: DataSettings, corpus: Corpus | None) -> int:
    """Return the most ids that a model can need, for estimates of size and time."""
    return min(corpus.vocab_size, data.vocabulary or corpus.vocab_size) if corpus else 0
