"""The base class of a model kind: what it serves, reads, needs and costs, and how it trains one cell."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hyt_core.data.corpus import Corpus
from hyt_core.settings import Cell, InputError, Settings
from hyt_core.settings.trial import OPTION
from hyt_core.tasks.registry import task_kind
from hyt_core.training.monitor import Monitor
from hyt_core.training.result import Result


@dataclass(frozen=True)
class Activity:
    """Long work inside a trial, which the sweep's status shows."""

    what: str  # such as "encoding texts"
    done: int = 0
    total: int = 0  # 0 if it cannot be counted


class Preparation(Activity):
    """Work that a worker does once for many trials, such as compiling. `resources.trial_timeout` does not count it."""


def unwatched(activity: Activity | None) -> None:
    """Show an activity to no one."""


@dataclass(frozen=True)
class Derived:
    """A default that follows from the task, or from settings whose own defaults are plain values."""

    rule: str  # in a few words, for the form
    value: Callable[[Settings], Any]


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """What a worker gives a trial."""

    device: str = "cpu"
    threads: int = 1
    gpu_share: float = 1.0
    factory_source: str | None = None  # what the kind's `source` gave when the sweep was planned
    show: Callable[[Activity | None], None] = unwatched  # takes None once the activity has ended
    monitor: Monitor = field(default_factory=Monitor)  # for positions and checkpoints


class ModelKind(ABC):
    """One value of `model.kind`. A subclass needs a `name` and `train`; the rest has defaults.

    Most start from `SteppedKind`, for a torch module, or from `OnePassKind`, for a model that is fitted in one call.
    """

    name: str
    description = ""  # completes "We trained …" in the methods paragraph
    tasks: tuple[str, ...] | None = None  # that it serves; None for all
    usual_task: str | None = None  # with one, the default task is the source's own, as in `hyt compare`
    settings: tuple[str, ...] = ()  # that it reads, under model and train. model.options.k is one keyword
    defaults: Mapping[str, Any] = {}  # of its settings, where the declared ones do not suit it. Some may be `Derived`
    phrases: Mapping[str, str] | None = None  # how the methods paragraph gives its settings; by default, name = value
    has_curvature: bool | None = False  # without one it has a single curve, at c = 0. None leaves it to `is_curved`
    has_epochs = False  # whether its history is worth drawing
    has_embeddings = False  # whether its kept weights can be drawn, which must not run a user's code
    is_opaque = False  # its scores and cost are known only once it has run. It may do without data, and without torch
    leaves_cpus_out = False  # where there is a GPU, since a CPU that helped would hold it up
    max_parameters = 100_000_000
    max_tokens = math.inf  # that a trial can train on, if it holds them all in memory
    slow_imports: tuple[str, ...] = ()  # modules that a worker imports before its first trial
    packages: tuple[str, ...] = ()  # whose versions its trials record, beside the usual ones

    @abstractmethod
    def train(self, cell: Cell, corpus: Corpus | None, runtime: Runtime) -> Result:
        """Train one cell and score it. A non-finite loss is a result with status `diverged`; other trouble raises."""

    def reads(self, setting: str) -> bool:
        return setting in self.settings or (setting.startswith(OPTION) and "model.options" in self.settings)

    def defaults_for(self, settings: Settings) -> dict[str, Any]:
        """Return its own defaults, with those that are derived worked out."""
        return {name: one.value(settings) if isinstance(one, Derived) else one for name, one in self.defaults.items()}

    def describe(self, settings: Settings) -> str:
        """Name the model for the methods paragraph, if that depends on the settings."""
        return self.description or self.name

    def reads_text(self, task: str | None) -> bool:
        """Tell whether it takes text in place of tokens, from `TaskKind.table`. `task` is None while that is open."""
        return False

    def resolved(self, settings: Settings, *, confined: bool) -> Settings:
        """Fill in the settings that follow from the task, or from files. With `confined`, as in `SourceAccess`."""
        return settings

    def source(
        self, settings: Settings, allowed: Collection[str] | None, stored: Callable[[str], bytes | None]
    ) -> str | None:
        """Return the user's code that the settings name. It is hashed into the ids, stored, and sent to the workers.

        `allowed` are the names that a service accepts, or None if any will do. `stored` reads an input of the store.
        """
        return None

    def check(self, settings: Settings, corpus: Corpus | None, source: str | None) -> None:  # noqa: B027
        """Raise `InputError` if these settings could not be trained."""

    def is_curved(self, settings: Settings, source: str | None) -> bool:
        return bool(self.has_curvature)

    def notices(self, settings: Settings, corpus: Corpus | None, source: str | None) -> list[str]:
        """Return what the user should know before these settings are trained."""
        return []

    def rehearse(self, cell: Cell, corpus: Corpus | None, source: str | None) -> None:  # noqa: B027
        """For a dry run: load the user's code, and raise `InputError` if it could not be called as it will be."""

    def parameters(self, settings: Settings, corpus: Corpus | None) -> int | None:
        """Estimate the model's size, or return None if that is not known before it is built."""
        return None

    def steps(self, cell: Cell, corpus: Corpus | None) -> int:
        """Estimate a trial's optimiser steps."""
        return 0

    def seconds(self, cell: Cell, corpus: Corpus | None) -> float:
        """Estimate a trial's time on one core of the machine in docs/performance.md."""
        drawing_samples = 0 if corpus else 1e-7 * training_tokens(cell, corpus)
        return 0.2 + drawing_samples

    def memory(self, cell: Cell, corpus: Corpus | None) -> float | None:
        """Estimate the bytes that a trial holds at its peak, beside its process' own. None if that is not known."""
        return None

    def shared_seconds(self, cell: Cell, corpus: Corpus | None) -> float:
        """Estimate the work that a variant's trials do only once between them, given its largest cell."""
        return 0.0

    def engine(self, settings: Settings, device: str) -> str:
        """Name what will train these settings, for the `engine` column. Raises if `train.engine` cannot."""
        return self.name

    def compiles(self, settings: Settings, device: str) -> bool:
        """Tell whether its trials need kernels, which a machine compiles once."""
        return False

    def can_use_a_gpu(self, settings: Settings) -> bool:
        return False

    def trains_in_cohorts(self, settings: Settings, device: str) -> bool:
        """Tell whether `train_together` is faster than one cell at a time."""
        return False

    def cohort_key(self, cell: Cell) -> object:
        """Return what the members of a cohort must share."""
        return cell

    def train_together(self, cells: Sequence[Cell], corpus: Corpus | None, runtime: Runtime) -> list[Result]:
        return [self.train(cell, corpus, runtime) for cell in cells]

    def check_gpu_kernels(self) -> str | None:
        """Run the kind's own kernels on this machine's GPU, and return what went wrong, if anything."""
        return None

    def load(self, weights: bytes, cell: Cell, source: str | None, read_corpus: Callable[[], Corpus]) -> Any:
        """Rebuild a model, with `predict` and `labels`, from a result's `weights`. `train.keep_weights` needs this."""
        raise InputError(f"the {self.name} model has no trained weights")

    def reference_exponent(self, settings: Settings) -> float | None:
        """Return the decay exponent that the model's own theory gives for RMSE, if it has one."""
        return None


def row_length(cell: Cell, corpus: Corpus | None) -> float:
    """Return the mean number of tokens in a row."""
    return len(corpus.ids) / len(corpus.passages) if corpus else cell.settings.task.n


def training_tokens(cell: Cell, corpus: Corpus | None) -> int:
    """Estimate the tokens that a cell trains on, whatever its size counts."""
    unit = cell.settings.data.unit
    if unit == "tokens":
        return cell.tokens
    classes = len(corpus.report.classes) if corpus and unit == "examples_per_class" else 1
    return round(cell.tokens * classes * row_length(cell, corpus))


def training_rows(cell: Cell, corpus: Corpus | None) -> float:
    return training_tokens(cell, corpus) / row_length(cell, corpus)


def logits_per_token(settings: Settings, corpus: Corpus | None) -> float:
    return task_kind(settings.task.kind).logits_per_token(settings, corpus)
