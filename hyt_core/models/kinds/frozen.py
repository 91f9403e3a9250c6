"""`frozen`: a linear head, flat or on the Poincaré ball, on the sentence vectors of a pretrained encoder."""

import time
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from types import MappingProxyType
from typing import Any

import numpy as np

from hyt_core.data.corpus import Corpus
from hyt_core.models.kind import Runtime, training_rows
from hyt_core.models.one_pass import Fitted, OnePassKind
from hyt_core.models.pretrained import kind
from hyt_core.models.pretrained.vectors import Encode, cached_vectors
from hyt_core.models.text.heads import NOT_CONVERGED, Head, fit_head, regularisation
from hyt_core.models.text.kept import TextModel, pack, unpack
from hyt_core.settings import Cell, Settings
from hyt_core.settings.digest import digest
from hyt_core.settings.trial import with_values
from hyt_core.tasks.task import Task


class Frozen(kind.PretrainedKind, OnePassKind):
    name = "frozen"
    description = "a linear head on a frozen encoder"
    settings = (*kind.SETTINGS, "model.regularisation", "train.keep_weights")
    defaults = MappingProxyType({"model.pretrained": kind.USUAL_ENCODER})
    phrases = MappingProxyType(kind.PHRASES | {"model.regularisation": "regularisation {}"})
    has_curvature = True
    packages = ("scikit-learn", "transformers")

    def resolved(self, settings: Settings, *, confined: bool) -> Settings:
        settings = super().resolved(settings, confined=confined)
        return with_values(settings, {"model.regularisation": regularisation(settings)})

    def fit(self, cell: Cell, task: Task, corpus: Corpus | None, runtime: Runtime) -> Fitted:
        from hyt_core.training.isolation import isolated

        assert corpus is not None
        settings = cell.settings
        rows = np.sort(np.concatenate([task.train, task.validation, task.test]))
        key = digest([settings.model.revision, asdict(kind.recipe_of(settings))], 32)
        with isolated(cell.seed, runtime.device, runtime.threads):
            started = time.perf_counter()
            vectors = cached_vectors(key, corpus.whole_texts(rows), _encoding(settings, runtime), runtime.show)
            shared_seconds = time.perf_counter() - started
            # In single precision, L-BFGS would amplify the rounding that depends on a text's batch.
            features = vectors[np.searchsorted(rows, task.train)].astype(np.float64)
            head = fit_head(features, task, regularisation(settings), cell.curvature)
        return Fitted(
            lambda some: head.outputs(vectors[np.searchsorted(rows, some)]),
            parameters=head.parameters,
            weights=pack(head.arrays(), task) if settings.train.keep_weights else None,
            shared_seconds=shared_seconds,
            note=None if head.has_converged else NOT_CONVERGED,
        )

    def load(self, weights: bytes, cell: Cell, source: str | None, read_corpus: Callable[[], Corpus]) -> TextModel:
        arrays, about = unpack(weights)
        head = Head.from_arrays(arrays, cell.curvature)
        encode = _encoding(cell.settings, Runtime())
        return TextModel(lambda texts: head.outputs(encode(texts)), about)

    def seconds(self, cell: Cell, corpus: Corpus | None) -> float:
        assert corpus is not None
        products = training_rows(cell, corpus) * max(len(corpus.report.classes), 8)
        return 0.2 + products * (3e-5 if cell.curvature else 2e-6)

    def memory(self, cell: Cell, corpus: Corpus | None) -> float:
        size = kind.size_of(cell.settings)
        return 4 * (size.layer_weights + size.embedding_weights) + 10_000 * training_rows(cell, corpus)

    def shared_seconds(self, cell: Cell, corpus: Corpus | None) -> float:
        """Count the encoding as if nothing were cached. The seeds between them draw a few times the largest size."""
        assert corpus is not None
        rows = len(corpus.passages)
        held_out = int(corpus.held_out.sum()) or rows * cell.settings.data.test_fraction
        return min(rows, held_out + 3 * training_rows(cell, corpus)) * self.forward_seconds(cell.settings, corpus)


def _encoding(settings: Settings, runtime: Runtime) -> Encode:
    """Return a function from texts to vectors. It loads the encoder at its first call, which most trials never make."""

    @cache
    def encoder() -> Any:
        return kind.load_encoder(settings, runtime).to(runtime.device)

    return lambda texts: encoder().sentence_vectors(texts)
