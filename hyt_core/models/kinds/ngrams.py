"""`ngrams`: TF-IDF with logistic or ridge regression, or on `next_token` a Kneser-Ney model."""

from collections.abc import Callable
from types import MappingProxyType
from typing import Any

from hyt_core.data.corpus import Corpus
from hyt_core.models.kind import Runtime, training_rows, training_tokens
from hyt_core.models.one_pass import Fitted, OnePassKind
from hyt_core.models.text.heads import regularisation
from hyt_core.models.text.kneser_ney import NgramModel, fit_kneser_ney
from hyt_core.settings import Cell, Settings
from hyt_core.settings.trial import with_values
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.task import Task


class Ngrams(OnePassKind):
    name = "ngrams"
    description = "an n-gram model"
    tasks = ("classify", "regress", "next_token")
    usual_task = "next_token"
    settings = ("model.order", "model.regularisation", "train.keep_weights")
    phrases = MappingProxyType({"model.order": "order {}", "model.regularisation": "regularisation {}"})
    max_tokens = 50_000_000
    slow_imports = ("hyt_core.models.text.tfidf", "torch")
    packages = ("scikit-learn",)

    def describe(self, settings: Settings) -> str:
        if not self.reads_text(settings.task.kind):
            return "an interpolated Kneser-Ney model"
        return f"{'logistic' if settings.task.kind == 'classify' else 'ridge'} regression on word and character TF-IDF"

    def reads_text(self, task: str | None) -> bool:
        return task != "next_token"

    def resolved(self, settings: Settings, *, confined: bool) -> Settings:
        settings = with_values(settings, {"model.order": self._order(settings)})
        if self.reads_text(settings.task.kind):
            settings = with_values(settings, {"model.regularisation": regularisation(settings)})
        return settings

    def fit(self, cell: Cell, task: Task, corpus: Corpus | None, runtime: Runtime) -> Fitted:
        settings = cell.settings
        if not self.reads_text(settings.task.kind):
            return fit_kneser_ney(settings, self._order(settings), task)
        from hyt_core.models.text.tfidf import fit_tfidf
        from hyt_core.training.isolation import isolated

        assert corpus is not None
        with isolated(cell.seed, "cpu", runtime.threads):
            return fit_tfidf(settings, self._order(settings), task, corpus)

    def load(self, weights: bytes, cell: Cell, source: str | None, read_corpus: Callable[[], Corpus]) -> Any:
        settings = cell.settings
        if not self.reads_text(settings.task.kind):
            return NgramModel(weights, settings, self._order(settings), read_corpus)
        from hyt_core.models.text.tfidf import load_tfidf

        return load_tfidf(weights, self._order(settings))

    def seconds(self, cell: Cell, corpus: Corpus | None) -> float:
        assert corpus is not None
        settings = cell.settings
        test_tokens = task_kind(settings.task.kind).test_tokens(settings, corpus)
        if not self.reads_text(settings.task.kind):
            return 0.2 + 5e-7 * self._order(settings) * (2 * training_tokens(cell, corpus) + test_tokens)
        letters = training_rows(cell, corpus) * corpus.letters_per_row
        test_letters = test_tokens / len(corpus.ids) * len(corpus.passages) * corpus.letters_per_row
        return 0.1 + 2e-6 * (2 * letters + test_letters) + 5e-8 * letters * len(corpus.report.classes)

    def memory(self, cell: Cell, corpus: Corpus | None) -> float:
        assert corpus is not None
        if not self.reads_text(cell.settings.task.kind):
            return 40 * self._order(cell.settings) * training_tokens(cell, corpus)
        return 100 * training_rows(cell, corpus) * corpus.letters_per_row

    def _order(self, settings: Settings) -> int:
        return settings.model.order or (1 if self.reads_text(settings.task.kind) else 5)
