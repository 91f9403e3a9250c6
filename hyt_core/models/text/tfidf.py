"""Word and character TF-IDF, with a linear head. All of it is learned from the training rows alone."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from hyt_core.data.corpus import Corpus
from hyt_core.models.one_pass import Fitted
from hyt_core.models.text.heads import NOT_CONVERGED, Head, fit_head, regularisation
from hyt_core.models.text.kept import TextModel, pack, unpack
from hyt_core.settings import Settings
from hyt_core.tasks.task import Task

MAX_FEATURES = 200_000  # of words, and as many of characters; the most frequent are kept
MAX_WEIGHTS = 2**25  # with many classes, this lowers that limit

_WORD = r"\w+|[^\w\s]"  # a mark or an emoji counts as one, so that no text is without words


def fit_tfidf(settings: Settings, order: int, task: Task, corpus: Corpus) -> Fitted:
    vectorizers = _vectorizers(order, max_features=min(MAX_FEATURES, MAX_WEIGHTS // (2 * task.outputs)))
    texts = corpus.whole_texts(task.train)
    features = sparse.hstack([vectorizer.fit_transform(texts) for vectorizer in vectorizers], "csr")
    head = fit_head(features, task, regularisation(settings))

    weights = None
    if settings.train.keep_weights:
        idf = {f"idf{number}": vectorizer.idf_ for number, vectorizer in enumerate(vectorizers)}
        terms = [vectorizer.get_feature_names_out().tolist() for vectorizer in vectorizers]
        weights = pack(head.arrays() | idf, task, terms=terms)
    return Fitted(
        lambda rows: head.outputs(_features(vectorizers, corpus.whole_texts(rows))),
        parameters=head.parameters,
        weights=weights,
        note=None if head.has_converged else NOT_CONVERGED,
    )


def load_tfidf(content: bytes, order: int) -> TextModel:
    arrays, about = unpack(content)
    vectorizers = _vectorizers(order)
    for number, vectorizer in enumerate(vectorizers):
        vectorizer.set_params(vocabulary=about["terms"][number]).idf_ = arrays[f"idf{number}"]
    head = Head.from_arrays(arrays, curvature=0.0)
    return TextModel(lambda texts: head.outputs(_features(vectorizers, texts)), about)


def _vectorizers(order: int, max_features: int | None = None) -> list[Any]:
    shared = {"sublinear_tf": True, "dtype": np.float32, "max_features": max_features}
    return [
        TfidfVectorizer(token_pattern=_WORD, ngram_range=(1, order), **shared),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), **shared),
    ]


def _features(vectorizers: list[Any], texts: list[str]) -> Any:
    return sparse.hstack([vectorizer.transform(texts) for vectorizer in vectorizers], "csr")
