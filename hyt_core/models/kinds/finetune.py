"""`finetune`: a pretrained encoder, trained whole, with the task's read-out on the mean over its tokens."""

from collections.abc import Callable
from dataclasses import replace
from types import MappingProxyType

from hyt_core.data.corpus import Corpus
from hyt_core.models.kind import Runtime, training_rows
from hyt_core.models.pretrained import kind
from hyt_core.models.stepped import LOOP_SETTINGS, MIXED_PRECISION, training_bytes
from hyt_core.models.text.kept import TextModel
from hyt_core.settings import Cell, Settings
from hyt_core.tasks.registry import task_kind
from hyt_core.training.result import Result
from hyt_core.training.schedule import total_steps

_EVALUATIONS = 1  # of a trial without early stopping. On few labels, each costs as much as several epochs


class Finetune(kind.PretrainedKind):
    name = "finetune"
    description = "a pretrained encoder, by fine-tuning all of it"
    settings = (*kind.SETTINGS, *(name for name in LOOP_SETTINGS if name != "train.engine"), MIXED_PRECISION)
    defaults = MappingProxyType(
        {
            "model.pretrained": kind.USUAL_ENCODER,
            "train.optimizer": "adamw",
            "train.lr": 1e-4,
            "train.weight_decay": 0.01,
            "train.schedule": "linear",
            "train.warmup": 0.1,
            "train.clip": 1.0,
            "train.epochs": 4,
            "train.min_steps": 400,
        }
    )
    phrases = kind.PHRASES
    has_epochs = True

    def train(self, cell: Cell, corpus: Corpus | None, runtime: Runtime) -> Result:
        from hyt_core.models.pretrained.finetuning import finetune

        assert corpus is not None
        result = finetune(cell, corpus, runtime, _EVALUATIONS, self.packages)
        return replace(result, device=runtime.device, engine=self.engine(cell.settings, runtime.device))

    def load(self, weights: bytes, cell: Cell, source: str | None, read_corpus: Callable[[], Corpus]) -> TextModel:
        from hyt_core.models.pretrained.finetuning import load_finetuned

        return load_finetuned(weights, cell.settings)

    def parameters(self, settings: Settings, corpus: Corpus | None) -> int:
        size = kind.size_of(settings)
        return size.layer_weights + size.embedding_weights

    def memory(self, cell: Cell, corpus: Corpus | None) -> float:
        return training_bytes(self.parameters(cell.settings, corpus), numbers=0)

    def steps(self, cell: Cell, corpus: Corpus | None) -> int:
        return total_steps(cell.settings.train, training_rows(cell, corpus))

    def seconds(self, cell: Cell, corpus: Corpus | None) -> float:
        assert corpus is not None
        settings = cell.settings
        steps = self.steps(cell, corpus)
        trained = steps * min(settings.train.batch_size, training_rows(cell, corpus))
        test_share = task_kind(settings.task.kind).test_tokens(settings, corpus) / len(corpus.ids)
        tested = _EVALUATIONS * test_share * len(corpus.passages)
        optimiser = 4e-9 * steps * self.parameters(settings, corpus)
        return 2 + optimiser + (4 * trained + tested) * self.forward_seconds(settings, corpus)
