"""An interpolated Kneser-Ney language model, with the three discounts of Chen and Goodman (1998).

For a context h, its suffix h′, and the counts n of what followed it, with discounts D and a pseudo-count θ:

    P(w | h) = (n(h, w) − D(n(h, w)))/(n(h) + θ) + backoff(h)·P(w | h′),    backoff(h) = (θ + Σ D)/(n(h) + θ).

Below the highest order, n counts the distinct tokens that came before. The lowest order backs off to the uniform.
Scoring needs no array of tokens × vocabulary: each context's Σ P² and likeliest token are worked out in training.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.models.one_pass import Fitted
from hyt_core.models.text.kept import pack, unpack
from hyt_core.settings import Settings
from hyt_core.tasks.metrics import ERROR, LOSS, RMSE
from hyt_core.tasks.objectives import Sums
from hyt_core.tasks.shape import Shape
from hyt_core.tasks.splits import Rows, lengths_of, tokens_of
from hyt_core.tasks.task import Task
from hyt_core.training.token_inputs import TokenInputs, check_is_a_list

Ids = NDArray[np.int64]
Floats = NDArray[np.float64]

_USUAL_DISCOUNTS = np.array([0.5, 1.0, 1.5])  # where the counts are too few to estimate them


@dataclass(frozen=True)
class Level:
    """The n-grams of one order. A context is numbered by its place in `contexts`."""

    contexts: Ids  # sorted keys: its suffix' number × (vocabulary + 1) + its oldest token
    backoff: Floats  # [contexts]
    square: Floats  # [contexts]: Σ P² over the vocabulary
    likeliest: Ids  # [contexts]
    ngrams: Ids  # sorted keys: its context's number × vocabulary + its last token
    probability: Floats  # [ngrams]


class KneserNey:
    """Its methods take histories [targets, order]: a 0, and then the tokens before each target, the latest first."""

    def __init__(self, levels: list[Level], vocabulary: int) -> None:
        self.levels = levels
        self._vocabulary = vocabulary

    def sums(self, histories: Ids, targets: Ids) -> dict[str, float]:
        """Return the summed cross-entropy, misses and |p − one-hot|²."""
        p = np.full(len(targets), 1 / self._vocabulary)
        square = np.zeros(len(targets))
        likeliest = np.zeros_like(targets)
        for level, known, context in self._walk(histories):
            ngram, is_seen = _find(level.ngrams, context * self._vocabulary + targets[known])
            p[known] = np.where(is_seen, level.probability[ngram], level.backoff[context] * p[known])
            square[known] = level.square[context]
            likeliest[known] = level.likeliest[context]
        misses = (likeliest != targets).sum()
        return {LOSS.name: -np.log(p).sum(), ERROR.name: misses, RMSE.name: (square - 2 * p + 1).sum()}

    def probabilities(self, histories: Ids) -> Floats:
        """Return whole distributions [targets, vocabulary]."""
        size = self._vocabulary
        p = np.full((len(histories), size), 1 / size)
        for level, known, contexts in self._walk(histories):
            for row, context in zip(known, contexts, strict=True):
                seen = slice(*np.searchsorted(level.ngrams, [context * size, (context + 1) * size]))
                p[row] *= level.backoff[context]
                p[row, level.ngrams[seen] % size] = level.probability[seen]
        return p

    def _walk(self, histories: Ids) -> Iterator[tuple[Level, Ids, Ids]]:
        """Yield each level, with the histories whose context it knows, and the numbers of those contexts."""
        known = np.arange(len(histories))
        context = np.zeros(len(histories), np.int64)
        for back, level in enumerate(self.levels):
            context, is_known = _find(level.contexts, context * (self._vocabulary + 1) + histories[known, back])
            known, context = known[is_known], context[is_known]
            yield level, known, context


def estimate(histories: Ids, targets: Ids, vocabulary: int, pseudo_count: float) -> KneserNey:
    """Count the n-grams of every order, and then interpolate from the lowest order up."""
    keys = []
    suffixes = []  # for each n-gram, the number of the one that lacks its oldest token
    context = ngram = np.zeros(len(targets), np.int64)
    for tokens in histories.T:
        contexts, context = np.unique(context * (vocabulary + 1) + tokens, return_inverse=True)
        ngrams, first, longer = np.unique(context * vocabulary + targets, return_index=True, return_inverse=True)
        keys.append((contexts, ngrams))
        suffixes.append(ngram[first])
        ngram = longer
    counts = [*map(np.bincount, suffixes[1:]), np.bincount(ngram)]

    levels = []
    probability = square = top = np.array([1 / vocabulary])  # of the level below, at first the uniform
    likeliest = np.zeros(1, np.int64)
    for (contexts, ngrams), suffix, count in zip(keys, suffixes, counts, strict=True):
        context = ngrams // vocabulary
        shorter = contexts // (vocabulary + 1)
        discount = _discounts(count)[count.clip(max=3) - 1]
        total = np.bincount(context, count) + pseudo_count
        backoff = (np.bincount(context, discount) + pseudo_count) / total

        inherited = backoff[context] * probability[suffix]
        probability = (count - discount) / total[context] + inherited
        square = backoff**2 * square[shorter] + np.bincount(context, probability**2 - inherited**2)
        best = np.lexsort((-probability, context))[np.searchsorted(context, np.arange(len(contexts)))]
        inherited_top = backoff * top[shorter]
        likeliest = np.where(probability[best] >= inherited_top, ngrams[best] % vocabulary, likeliest[shorter])
        top = np.maximum(probability[best], inherited_top)
        levels.append(Level(contexts, backoff, square, likeliest, ngrams, probability))
    return KneserNey(levels, vocabulary)


def _discounts(counts: Ids) -> Floats:
    """Estimate the discounts of the counts 1, 2, and 3 or more, from how many n-grams have each count."""
    having = np.bincount(counts.clip(max=5), minlength=5)[1:5]
    if not having.all():
        return _USUAL_DISCOUNTS
    count = np.arange(1, 4)
    discounts = count - (count + 1) * having[0] / (having[0] + 2 * having[1]) * having[1:] / having[:-1]
    return discounts if (discounts > 0).all() else _USUAL_DISCOUNTS


def _find(keys: Ids, wanted: Ids) -> tuple[Ids, NDArray[np.bool_]]:
    place = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return place, keys[place] == wanted


def _histories(ids: NDArray[Any], lengths: Ids, order: int, vocabulary: int) -> Ids:
    """Return the history that ends with each token of some windows. Before a window lies the id `vocabulary`."""
    place = np.arange(len(ids)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    earlier = (np.where(place >= back, np.roll(ids, back), vocabulary) for back in range(order - 1))
    return np.column_stack([np.zeros(len(ids), np.int64), *earlier])


def fit_kneser_ney(settings: Settings, order: int, task: Task) -> Fitted:
    """Train on the same targets as a transformer would, each with no context beyond its own window."""

    def examples(rows: Rows) -> tuple[Ids, Ids]:
        ids = task.inputs[tokens_of(rows, task.offsets)]
        histories = _histories(ids, lengths_of(rows, task.offsets), order, task.outputs)
        return histories[task.scored(rows, 0)], task.targets.values(task.targets_at(rows))[:, 0].astype(np.int64)

    def sums(rows: Rows) -> Sums:
        totals = Sums()
        for chunk in task.in_chunks(rows, 2**20):
            totals.add(model.sums(*examples(chunk)))
        return totals

    model = estimate(*examples(task.train), task.outputs, settings.model.regularisation or 0.0)
    weights = None
    if settings.train.keep_weights:
        arrays = {f"{name}{n}": array for n, level in enumerate(model.levels) for name, array in vars(level).items()}
        if task.kept_ids is not None:
            arrays["kept_ids"] = task.kept_ids
        weights = pack(arrays, task, shape=vars(task.shape(settings.data.max_length)))
    return Fitted(
        lambda rows: np.log(model.probabilities(examples(rows)[0])),
        parameters=sum(len(level.ngrams) for level in model.levels),
        weights=weights,
        sums=sums,
    )


class NgramModel:
    """A trained Kneser-Ney model. `labels` names the columns of its probabilities."""

    def __init__(self, content: bytes, settings: Settings, order: int, read_corpus: Callable[[], Corpus]) -> None:
        arrays, about = unpack(content)
        shape = Shape(**about["shape"])
        levels = [Level(*(arrays[f"{item.name}{n}"] for item in fields(Level))) for n in range(order)]
        self._vocabulary = shape.outputs
        self._model = KneserNey(levels, shape.outputs)
        self._tokens = TokenInputs(settings.data, shape, arrays.get("kept_ids"), read_corpus)

    @cached_property
    def labels(self) -> list[str]:
        return self._tokens.names()

    def predict(self, inputs: Sequence[Any]) -> list[NDArray[np.float32]]:
        """For each text or list of token ids, give the next token's probabilities [tokens, vocabulary]."""
        check_is_a_list(inputs)
        order = len(self._model.levels)
        rows = map(self._tokens.row, inputs)
        histories = (_histories(ids, np.array([len(ids)]), order, self._vocabulary) for ids in rows)
        return [self._model.probabilities(each).astype(np.float32) for each in histories]
