"""The base of the kinds that are torch modules, and that the training loop steps with Adam."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from hyt_core.data.corpus import Corpus
from hyt_core.models.kind import (
    ModelKind,
    Preparation,
    Runtime,
    logits_per_token,
    row_length,
    training_rows,
    training_tokens,
)
from hyt_core.settings import Cell, InputError, ModelSettings, Settings, TrainSettings
from hyt_core.settings.trial import declared
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.shape import Shape
from hyt_core.tasks.task import Task
from hyt_core.tasks.vocabulary import largest_vocabulary
from hyt_core.training.engine import Engine
from hyt_core.training.result import Result
from hyt_core.training.schedule import evaluations, total_steps

if TYPE_CHECKING:
    from hyt_core.training.predictor import Predictor
    from hyt_core.training.trained import TrainedModel

MIXED_PRECISION = "train.dtype"  # for the kinds whose time goes to matrix products
LOOP_SETTINGS = tuple(name for name in declared(TrainSettings, "train.") if name != MIXED_PRECISION)
SIZE_PHRASES = {  # of every built-in transformer
    "model.dim": "width {}",
    "model.depth": "depth {}",
    "model.heads": "{} heads",
    "model.head_dim": "head size {}",
    "model.hidden": "{} hidden units",
}
MAX_ACTIVATIONS = 2**30  # numbers that a batch holds across the layers


def batch_tokens(settings: Settings, corpus: Corpus | None) -> int:
    """Return the most tokens that a batch can have, with its padding."""
    return settings.train.batch_size * (corpus.longest_row if corpus else settings.task.n)


def activations(settings: Settings, corpus: Corpus | None, weight_vectors: int) -> int:
    """Count the numbers that a batch holds across the layers. A token has one for each weight vector, and more."""
    return batch_tokens(settings, corpus) * (weight_vectors + 8 * settings.model.dim * settings.model.depth)


def training_bytes(parameters: int, numbers: float) -> float:
    """Estimate the memory of weights, gradients, Adam's moments and a checkpoint's two copies, and of activations."""
    return 40 * parameters + 4 * numbers


def check_batch(settings: Settings, corpus: Corpus | None, weight_vectors: int) -> None:
    if activations(settings, corpus, weight_vectors) > MAX_ACTIVATIONS:
        raise InputError(f"a batch of this model would hold over {MAX_ACTIVATIONS:,} numbers", "train.batch_size")


class SteppedKind(ModelKind):
    """A subclass needs a `name` and `predictor`. Its `settings` include `model.dim` and `LOOP_SETTINGS`."""

    has_epochs = True
    slow_imports = ("hyt_core.training.loop",)
    engines: tuple[str, ...] = ("reference",)
    can_be_graphed = False  # whether its forward pass has fixed shapes, and never waits for a value on the card

    @abstractmethod
    def predictor(self, settings: ModelSettings, curvature: float, shape: Shape, source: str | None) -> "Predictor":
        """Build the module, with the task's read-out. torch's generator has been seeded."""

    def build_model(self, cell: Cell, task: Task, source: str | None = None) -> "Predictor":
        """Build a cell's model with its initial weights."""
        from hyt_core.training.predictor import seeded

        settings = cell.settings
        shape = task.shape(max_length=settings.data.max_length if task.vocab_size else settings.task.n)
        with seeded(cell.seed):
            return self.predictor(settings.model, cell.curvature, shape, source).starting_from(task.prior)

    def build_engine(
        self, name: str, model: "Predictor", task: Task, settings: Settings, device: str = "cpu"
    ) -> Engine:
        from hyt_core.training.graphed import GraphedEngine
        from hyt_core.training.reference import ReferenceEngine

        return (GraphedEngine if name == "graphed" else ReferenceEngine)(model, task, settings, device)

    def train(self, cell: Cell, corpus: Corpus | None, runtime: Runtime) -> Result:
        from hyt_core.training.isolation import isolated
        from hyt_core.training.loop import train_in_steps

        name = self.engine(cell.settings, runtime.device)
        if name == "compiled":
            self._compile(cell.settings, runtime)
            runtime = replace(runtime, threads=self.compiled_threads(runtime.threads))
        build_model = partial(self.build_model, cell, source=runtime.factory_source)
        build_engine = partial(self.build_engine, name, settings=cell.settings, device=runtime.device)
        with isolated(cell.seed, runtime.device, runtime.threads):
            result = train_in_steps(cell, corpus, build_model, build_engine, runtime.monitor)
        result.device, result.engine = runtime.device, name
        return result

    def compiled_threads(self, allowed: int) -> int:
        return allowed

    def compiles(self, settings: Settings, device: str) -> bool:
        return self.engine(settings, device) == "compiled"

    def _compile(self, settings: Settings, runtime: Runtime) -> None:
        """Compile or load the kernels before the trial's clock starts, unless this process has them."""
        from hyt_core.models.compiling import compile_kernels, has_kernels

        if not has_kernels(settings):
            runtime.show(Preparation("compiling kernels"))
            compile_kernels(self, settings)
            runtime.show(None)
            runtime.monitor.turn_to([], members=1)

    def load(self, weights: bytes, cell: Cell, source: str | None, read_corpus: Callable[[], Corpus]) -> "TrainedModel":
        from hyt_core.training.trained import TrainedModel

        build = partial(self.predictor, cell.settings.model, cell.curvature, source=source)
        return TrainedModel(weights, cell.settings, build, read_corpus)

    def engine(self, settings: Settings, device: str) -> str:
        asked = settings.train.engine
        if asked == "auto":
            fastest = "compiled" if device == "cpu" else "cohort"
            otherwise = "graphed" if device == "cuda" and self.can_be_graphed else "reference"
            return otherwise if self._unsupported(fastest, settings) else fastest
        unsupported = self._unsupported(asked, settings)
        if unsupported:
            raise InputError(f"{asked} cannot train {unsupported}; use auto or reference", "train.engine")
        if asked == "compiled" and device != "cpu":
            raise InputError("compiled runs on the CPU only; use auto for a GPU", "train.engine")
        return asked

    def can_use_a_gpu(self, settings: Settings) -> bool:
        return settings.train.engine != "compiled"

    def steps(self, cell: Cell, corpus: Corpus | None) -> int:
        return total_steps(cell.settings.train, training_rows(cell, corpus))

    def seconds(self, cell: Cell, corpus: Corpus | None) -> float:
        settings = cell.settings
        tokens = training_tokens(cell, corpus)
        steps = self.steps(cell, corpus)
        per_step, per_token = self.step_seconds(cell, corpus)
        trained_tokens = steps * min(settings.train.batch_size * row_length(cell, corpus), tokens)
        task = task_kind(settings.task.kind)
        tests = min(trained_tokens / tokens, evaluations(settings.train), task.most_evaluations(corpus))
        evaluated_tokens = tests * task.test_tokens(settings, corpus)
        of_the_model = steps * per_step + (trained_tokens + 0.7 * evaluated_tokens) * per_token
        of_the_task = task.own_seconds(settings, corpus, trained_tokens, self.engine(settings, "cpu"))
        return super().seconds(cell, corpus) + of_the_model + of_the_task

    def step_seconds(self, cell: Cell, corpus: Corpus | None) -> tuple[float, float]:
        """Return the fixed cost of a step in plain torch, and that of each token in it.

        This counts what every model has: an embedding and a read-out. The pace of its first trials corrects the rest.
        """
        dim = cell.settings.model.dim
        logits = logits_per_token(cell.settings, corpus)
        weights = dim * (largest_vocabulary(cell.settings.data, corpus) + logits)
        return 2e-3 + 5e-9 * weights, 1e-9 * (1000 + 20 * dim + logits * (5 + 0.1 * dim))

    def _unsupported(self, engine: str, settings: Settings) -> str | None:
        """Name the part of the settings that an engine cannot train, if any."""
        if engine not in task_kind(settings.task.kind).engines:
            return f"the {settings.task.kind} task"
        return None if engine in self.engines else self.description or self.name
