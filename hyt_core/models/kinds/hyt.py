"""`hyt`: the hyperbolic transformer. `hyt_core.models.hyt` has its definition and its engines."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from hyt_core.data.corpus import Corpus
from hyt_core.models.kind import Runtime, logits_per_token, row_length, training_tokens
from hyt_core.models.stepped import LOOP_SETTINGS, SIZE_PHRASES, SteppedKind, activations, check_batch, training_bytes
from hyt_core.settings import Cell, InputError, ModelSettings, Settings
from hyt_core.settings.trial import with_values
from hyt_core.tasks.kind import ALL_ENGINES
from hyt_core.tasks.shape import Shape
from hyt_core.tasks.task import Task
from hyt_core.tasks.vocabulary import largest_vocabulary
from hyt_core.training.engine import Engine
from hyt_core.training.result import Result

if TYPE_CHECKING:
    from hyt_core.training.predictor import Predictor

_PHRASES = {
    **SIZE_PHRASES,
    "model.positions": "{} positions",
    "model.init_scale": "initial scale {}",
    "model.norm": "normalisation: {}",
    "model.truncate": "outputs clamped to ±{}",
    "model.learn_curvature": "learned curvature: {}",
    "model.node_bias": "a term for each node: {}",
}


class Hyperbolic(SteppedKind):
    name = "hyt"
    description = "the hyperbolic transformer HyT"
    settings: tuple[str, ...] = (*_PHRASES, *LOOP_SETTINGS)
    phrases: Mapping[str, str] = _PHRASES
    engines = ALL_ENGINES
    has_curvature = True
    has_embeddings = True

    def predictor(self, settings: ModelSettings, curvature: float, shape: Shape, source: str | None) -> "Predictor":
        from hyt_core.models.hyt.definition import hyt_predictor

        return hyt_predictor(settings, curvature, shape)

    def build_engine(
        self, name: str, model: "Predictor", task: Task, settings: Settings, device: str = "cpu"
    ) -> Engine:
        if name == "compiled":
            from hyt_core.models.hyt.compiled.engine import CompiledEngine, TableEngine

            return (CompiledEngine if self.blocks(settings.model) else TableEngine)(model, task, settings)
        if name == "cohort":
            from hyt_core.models.hyt.cohorts import cohort_of_one

            return cohort_of_one(model, task, settings, device)
        return super().build_engine(name, model, task, settings, device)

    def compiled_threads(self, allowed: int) -> int:
        return 1

    def trains_in_cohorts(self, settings: Settings, device: str) -> bool:
        return self.engine(settings, device) == "cohort"

    def cohort_key(self, cell: Cell) -> object:
        free = {"train.lr": 1.0, "train.weight_decay": 0.0, "model.init_scale": 1.0}
        own_vocabulary = cell.settings.data.resplit and cell.settings.data.vocabulary
        return with_values(cell.settings, free), cell.tokens, cell.seed if own_vocabulary else None

    def train_together(self, cells: Sequence[Cell], corpus: Corpus | None, runtime: Runtime) -> list[Result]:
        if not self.trains_in_cohorts(cells[0].settings, runtime.device):
            return super().train_together(cells, corpus, runtime)
        from hyt_core.models.hyt.cohorts import run_cohorts

        return run_cohorts(self, cells, corpus, runtime)

    def check_gpu_kernels(self) -> str | None:
        from hyt_core.models.hyt.cohort.self_check import check_default_kernels

        return check_default_kernels(self.build_model)

    def check(self, settings: Settings, corpus: Corpus | None, source: str | None) -> None:
        model = settings.model
        if model.norm == "layer" and model.dim == 1:
            raise InputError("layer norm would turn a single coordinate into a constant; raise model.dim", "model.norm")
        if model.node_bias and model.dim == 1:
            raise InputError("would leave no coordinate for the distance itself; raise model.dim", "model.node_bias")
        check_batch(settings, corpus, self.weight_vectors(model))

    def notices(self, settings: Settings, corpus: Corpus | None, source: str | None) -> list[str]:
        if settings.model.node_bias and settings.model.dim == 2:
            return [
                "With model.node_bias at a width of 2, the points lie on a line, whose distances no curvature changes."
            ]
        return []

    def blocks(self, model: ModelSettings) -> int:
        return model.depth

    def weight_vectors(self, model: ModelSettings) -> int:
        """Count the blocks' weights, in vectors of the model's width."""
        return self.blocks(model) * (4 * model.heads * model.head_dim + 2 * model.hidden)

    def parameters(self, settings: Settings, corpus: Corpus | None) -> int:
        tables = 2 if logits_per_token(settings, corpus) else 1  # the read-out is one too
        vocabulary = largest_vocabulary(settings.data, corpus)
        return settings.model.dim * (self.weight_vectors(settings.model) + tables * vocabulary)

    def memory(self, cell: Cell, corpus: Corpus | None) -> float:
        settings = cell.settings
        copies = 1 if self.engine(settings, "cpu") == "compiled" or not cell.curvature else 4  # of plain torch's sums
        numbers = copies * activations(settings, corpus, self.weight_vectors(settings.model))
        return training_bytes(self.parameters(settings, corpus), numbers)

    def step_seconds(self, cell: Cell, corpus: Corpus | None) -> tuple[float, float]:
        model = cell.settings.model
        blocks = self.blocks(model)
        weights = model.dim * self.weight_vectors(model)
        attention = blocks * model.heads * (3 + model.head_dim) * row_length(cell, corpus)
        if self.engine(cell.settings, "cpu") == "compiled":
            logits = logits_per_token(cell.settings, corpus) * (1.5 + 0.09 * model.dim)
            by_heaps_law = 18 * training_tokens(cell, corpus) ** 0.52
            rows_in_use = min(largest_vocabulary(cell.settings.data, corpus), by_heaps_law)
            nanoseconds = 300 + 2 * model.dim + 0.2 * weights + 0.4 * attention + logits
            return 1.5e-4 + 4e-10 * rows_in_use * max(model.dim, 64), 1e-9 * nanoseconds
        per_step, per_token = super().step_seconds(cell, corpus)
        curved_additions = 1 + 3 * blocks if cell.curvature else 0  # at which plain torch is slow
        per_step += 1e-3 * (blocks + 4.5 * curved_additions) + 5e-9 * weights
        per_token += 1e-9 * (0.2 * weights + attention + curved_additions * (1000 + 25 * model.dim))
        return per_step, per_token

    def reference_exponent(self, settings: Settings) -> float | None:
        return 1 / (2 * settings.model.dim + 1)
