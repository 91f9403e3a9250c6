"""`data.vocabulary`: keep the most frequent ids of the training pool, and give all the others one id."""

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.data.mapped import Computed
from hyt_core.settings import DataSettings
from hyt_core.tasks.splits import Rows

_ROWS_AT_ONCE = 2048


def id_counts(corpus: Corpus, rows: Rows) -> NDArray[np.int64]:
    """Count each id in some rows, in one pass over the corpus."""
    is_counted = np.zeros(len(corpus.passages), bool)
    is_counted[rows] = True
    counts = np.zeros(corpus.vocab_size, np.int64)
    for first in range(0, len(is_counted), _ROWS_AT_ONCE):
        offsets = corpus.offsets[first : first + _ROWS_AT_ONCE + 1]
        wanted = is_counted[first : first + _ROWS_AT_ONCE].repeat(np.diff(offsets))
        counts += np.bincount(corpus.ids[offsets[0] : offsets[-1]][wanted], minlength=len(counts))
    return counts


def renumbered(corpus: Corpus, kept_ids: NDArray[np.int64]) -> NDArray[np.int32] | Computed:
    """Return the corpus' tokens under their new numbers. Those of a large corpus are looked up as they are needed."""
    numbers = renumbering(kept_ids, corpus.vocab_size)
    return Computed(lambda at: numbers[corpus.ids[at]], corpus.ids.shape) if corpus.is_large else numbers[corpus.ids]


def most_frequent_ids(corpus: Corpus, pool: Rows, count: int) -> NDArray[np.int64]:
    """Return up to `count` ids that occur in the pool, most frequent first. Held-out rows have no say."""
    counts = id_counts(corpus, pool)
    return np.argsort(-counts, kind="stable")[: min(count, np.count_nonzero(counts))]


def renumbering(kept_ids: NDArray[np.int64], vocab_size: int) -> NDArray[np.int32]:
    """Return the new number of each of the tokenizer's ids. The unknown id follows the kept ones."""
    numbers = np.full(vocab_size, len(kept_ids), np.int32)
    numbers[kept_ids] = np.arange(len(kept_ids))
    return numbers


def largest_vocabulary(data: DataSettings, corpus: Corpus | None) -> int:
    """Return the most ids that a model can need, for estimates of size and time."""
    return min(corpus.vocab_size, data.vocabulary or corpus.vocab_size) if corpus else 0
