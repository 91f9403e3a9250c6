"""`transformer` and `lorentz`: the standard transformer, and the same on the hyperboloid."""

from types import MappingProxyType
from typing import TYPE_CHECKING

from hyt_core.data.corpus import Corpus
from hyt_core.models.kind import Derived, logits_per_token, row_length
from hyt_core.models.stepped import (
    LOOP_SETTINGS,
    MIXED_PRECISION,
    SIZE_PHRASES,
    SteppedKind,
    activations,
    check_batch,
    training_bytes,
)
from hyt_core.settings import Cell, InputError, ModelSettings, Settings
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.shape import Shape
from hyt_core.tasks.task import Task
from hyt_core.tasks.vocabulary import largest_vocabulary
from hyt_core.training.engine import Engine

if TYPE_CHECKING:
    from hyt_core.models.transformer.standard import Block
    from hyt_core.training.predictor import Predictor


def _head_dim(settings: Settings) -> int:
    return min(2 * max(settings.model.dim // settings.model.heads // 2, 1), 256)


def _learning_rate(settings: Settings) -> float:
    return float(f"{0.005 * min(64 / settings.model.dim, 1):.2g}")


def _min_steps(settings: Settings) -> int:
    return 0 if task_kind(settings.task.kind).has_windows else 300


class StandardTransformer(SteppedKind):
    name = "transformer"
    description = "a standard transformer with pre-norm, RMSNorm, rotary positions and SwiGLU"
    tasks = ("next_token", "masked", "classify", "regress")
    usual_task = "next_token"
    phrases = MappingProxyType(SIZE_PHRASES | {"model.init_scale": "initial scale {}"})
    settings: tuple[str, ...] = (*phrases, *LOOP_SETTINGS, MIXED_PRECISION)
    engines = ("reference", "compiled")
    can_be_graphed = True
    defaults = MappingProxyType(
        {
            "model.dim": 64,
            "model.depth": 2,
            "model.heads": 4,
            "model.head_dim": Derived("dim / heads", _head_dim),
            "model.hidden": Derived("8/3 of dim", lambda settings: 8 * max(round(settings.model.dim / 3), 1)),
            "model.init_scale": 1.0,
            "train.optimizer": "adamw",
            "train.lr": Derived("0.005, and less above a width of 64", _learning_rate),
            "train.weight_decay": 0.1,
            "train.schedule": "linear",
            "train.warmup": 0.05,
            "train.clip": 1.0,
            "train.epochs": Derived("10; 4 on next_token", lambda one: 4 if one.task.kind == "next_token" else 10),
            "train.min_steps": Derived("300; 0 on a corpus", _min_steps),
        }
    )
    max_parameters = 1_000_000_000

    def block(self) -> "type[Block]":
        from hyt_core.models.transformer.standard import Block

        return Block

    def predictor(self, settings: ModelSettings, curvature: float, shape: Shape, source: str | None) -> "Predictor":
        from hyt_core.models.transformer.standard import Transformer, rms_norm
        from hyt_core.training.predictor import Predictor

        body = Transformer(settings, curvature, shape, self.block())
        return Predictor(body, settings.dim, curvature, shape, rms_norm(settings.dim))

    def build_engine(
        self, name: str, model: "Predictor", task: Task, settings: Settings, device: str = "cpu"
    ) -> Engine:
        if name != "compiled":
            return super().build_engine(name, model, task, settings, device)
        from hyt_core.models.transformer.engine import PackedEngine

        return PackedEngine(model, task, settings)

    def _unsupported(self, engine: str, settings: Settings) -> str | None:
        if engine == "compiled" and settings.model.learn_curvature:
            return "a Lorentz transformer that learns its curvature"
        return super()._unsupported(engine, settings)

    def check(self, settings: Settings, corpus: Corpus | None, source: str | None) -> None:
        model = settings.model
        if model.head_dim % 2:
            reason = f"must be even, since rotary positions turn pairs of coordinates, got {model.head_dim}"
            raise InputError(reason, "model.head_dim")
        check_batch(settings, corpus, _weight_vectors(model))

    def parameters(self, settings: Settings, corpus: Corpus | None) -> int:
        tables = 2 if logits_per_token(settings, corpus) else 1  # the read-out is one too
        norms = 2 * settings.model.depth + 1
        vocabulary = largest_vocabulary(settings.data, corpus)
        return settings.model.dim * (_weight_vectors(settings.model) + norms + tables * vocabulary)

    def memory(self, cell: Cell, corpus: Corpus | None) -> float:
        settings = cell.settings
        copies = 2 if self.has_curvature else 1.5  # with what autograd keeps of the steps between the products
        numbers = copies * activations(settings, corpus, _weight_vectors(settings.model))
        return training_bytes(self.parameters(settings, corpus), numbers)

    def step_seconds(self, cell: Cell, corpus: Corpus | None) -> tuple[float, float]:
        model = cell.settings.model
        weights = model.dim * _weight_vectors(model)
        attention = model.depth * model.heads * (3 + model.head_dim) * row_length(cell, corpus)
        per_step, per_token = super().step_seconds(cell, corpus)
        is_compiled = self.engine(cell.settings, "cpu") == "compiled"
        slowdown = 1.5 if self.has_curvature and not is_compiled else 1
        per_step += 1.5e-3 * model.depth * slowdown + 5e-9 * weights
        per_token += 1e-9 * (0.15 * weights + slowdown * (0.4 * attention + 50 * model.dim * model.depth))
        share = 0.55 if is_compiled else 1
        return share * per_step, share * per_token


class LorentzTransformer(StandardTransformer):
    name = "lorentz"
    description = "a Lorentz transformer with pre-norm, RMSNorm, rotary positions and SwiGLU"
    phrases = MappingProxyType(StandardTransformer.phrases | {"model.learn_curvature": "learned curvature: {}"})
    settings = (*phrases, *LOOP_SETTINGS, MIXED_PRECISION)
    has_curvature = True

    def block(self) -> "type[Block]":
        from hyt_core.models.transformer.lorentz import LorentzBlock

        return LorentzBlock


def _weight_vectors(model: ModelSettings) -> int:
    """Count the blocks' weights, in vectors of the model's width."""
    return model.depth * (4 * model.heads * model.head_dim + 3 * model.hidden)
