"""The base class of a task kind: its data, its objective, and the engines that can train it."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.data.loading import load_corpus
from hyt_core.data.sources import LOCAL, SYNTHETIC_PLANE, SYNTHETIC_TREE, SourceAccess
from hyt_core.settings import DataSettings, InputError, Settings
from hyt_core.settings.trial import declared
from hyt_core.tasks.metrics import ACCURACY, ACCURACY_PARTS, ERROR, Metric, Part
from hyt_core.tasks.objectives import CrossEntropy, Objective
from hyt_core.tasks.samples import held_out_samples
from hyt_core.tasks.splits import Rows, Split, split_corpus, training_subset, with_split_of
from hyt_core.tasks.targets import Targets
from hyt_core.tasks.task import Task
from hyt_core.tasks.vocabulary import most_frequent_ids, renumbered

ALL_ENGINES = ("reference", "compiled", "cohort")

_OF_GRAPHS = ("data.columns.from_node", "data.columns.to_node", "data.columns.weight", "data.closure")
_OF_LINKS = ("task.negatives", "task.reconstruct")
_COLUMNS = [name for name in declared() if name.startswith("data.columns.")]
_OF_FILES = (
    *_COLUMNS,
    "data.tokenizer",
    "data.answers",
    "data.encoding",
    "data.separator",
    "data.decimal",
    "data.header",
    "data.passages",
)
_OF_A_CORPUS = ("data.source", "data.test_source", "data.max_length", "data.test_fraction", "data.split_seed")
_OF_TARGETS = ("data.columns.answer", "data.columns.target", "data.columns.label", "data.answers", "data.decimal")
_OF_SOME_TASKS = ("task.curvature", "task.beta", "task.d", "task.n", *_OF_LINKS, *_OF_GRAPHS, *_OF_TARGETS)


class TaskKind(ABC):
    """One value of `task.kind`. A subclass needs a `name`, an `objective` and `build`; the rest has defaults."""

    name: str
    objective: Objective
    description = ""  # completes "The task was …" in the methods paragraph
    own_settings: tuple[str, ...] = ()  # those of `_OF_SOME_TASKS` that it reads
    foreign_settings: tuple[str, ...] = ()  # those that most tasks read, and it does not
    has_random_targets = True  # so that `task.seed` matters even without noise
    engines: tuple[str, ...] = ("reference",)
    default_noise = 0.0
    truth_known = False  # the targets without their noise are the best predictor, so the excess error can be measured
    target_settings: tuple[str, ...] = ()  # settings of the model that its targets depend on, which cannot be tuned
    has_windows = False  # whether its rows are cut from the text by the tokenizer
    reads_edges = False  # whether its source is a graph
    headline: Part = "test"  # what figures and printed tables show by default

    @abstractmethod
    def build(self, settings: Settings, corpus: Corpus | None, tokens: int, seed: int) -> Task:
        """Build the inputs and targets of one trial. `tokens` is its amount of data, in `data.unit`."""

    def table(self, task: Task, corpus: Corpus | None, rows: Rows) -> dict[str, Any]:
        """Return some rows by column, with their targets, for a model that reads text in place of tokens."""
        assert corpus is not None
        parts = ("question", "passage") if "question" in corpus.report.columns else ()
        return {"text": corpus.whole_texts(rows)} | {part: corpus.texts(part, rows) for part in parts}

    def load(self, data: DataSettings, access: SourceAccess = LOCAL) -> Corpus | None:
        """Read the source. Returns None if the task draws its own samples."""
        return load_corpus(data, access)

    def check(self, settings: Settings, corpus: Corpus | None) -> None:  # noqa: B027
        """Raise `InputError` if the data or the settings cannot serve this task."""

    def check_size(self, settings: Settings, corpus: Corpus | None, tokens: int) -> None:  # noqa: B027
        """Raise `InputError` if `build` would take too much memory at this token count."""

    def unused_settings(self, settings: Settings, corpus: Corpus | None) -> dict[str, str]:
        """Return the settings of the data and the task that would change nothing here, each with the reason."""
        unread = [name for name in (*_OF_SOME_TASKS, *self.foreign_settings) if name not in self.own_settings]
        unused = dict.fromkeys(unread, f"the {self.name} task does not read it")
        if corpus and not corpus.report.columns.keys() & {"target", "weight"}:
            unused["data.decimal"] = "the source has no column of numbers"
        if settings.data.passages != "lines" and not self.reads_edges:
            unused |= dict.fromkeys(("data.separator", "data.header"), "plain text is no table")
        if not (self.has_random_targets or settings.task.noise):
            unused["task.seed"] = f"the targets of {self.name} have no noise"
        if corpus is None:
            unused.pop("task.n", None)
            of_a_source = (*_OF_FILES, *_OF_A_CORPUS, "train.validation_fraction")
            unused |= dict.fromkeys(of_a_source, f"the {self.name} task draws its own samples")
        elif settings.data.source in ("synthetic", SYNTHETIC_TREE, SYNTHETIC_PLANE):
            unused |= dict.fromkeys(_OF_FILES, f"{settings.data.source} is generated, and not read from a file")
        elif settings.data.test_source is not None:
            unused["data.test_fraction"] = "data.test_source is the test set"
            if not settings.train.has_validation:
                unused["data.split_seed"] = "data.test_source is the test set"
        if not settings.train.has_validation:
            unused["train.validation_fraction"] = "no validation set is held out"
        return unused

    def test_tokens(self, settings: Settings, corpus: Corpus | None) -> float:
        """Return the rough size of the test set, for estimates of size and time."""
        if corpus is None:
            return held_out_samples(settings) * settings.task.n
        return len(corpus.ids) * (float(corpus.held_out.mean()) or settings.data.test_fraction)

    def logits_per_token(self, settings: Settings, corpus: Corpus | None) -> float:
        """Return the mean number of logits computed for an input token, for estimates of size and time."""
        return 0

    def most_evaluations(self, corpus: Corpus | None) -> float:
        """Return `Task.most_evaluations`, for estimates of time."""
        return math.inf

    def own_seconds(self, settings: Settings, corpus: Corpus | None, trained_tokens: float, engine: str) -> float:
        """Estimate the work that the task adds to a model's own, in a trial that steps over that many tokens."""
        return 0

    def own_bytes(self, corpus: Corpus | None) -> float:
        """Estimate the memory that a trial needs beside its model's: by default, that of the split."""
        return 30 * len(corpus.passages) if corpus else 0

    def usable_rows(self, corpus: Corpus) -> NDArray[np.bool_]:
        """Return a mask of the rows that have what the task needs."""
        return np.ones(len(corpus.passages), bool)

    def notices(self, settings: Settings, corpus: Corpus) -> list[str]:
        """Return what the user should know about how the task uses this corpus."""
        return []

    def minimax_exponent(self, settings: Settings) -> float | None:
        """Return the best possible decay exponent, where theory gives one."""
        return None

    def split(self, settings: Settings, corpus: Corpus) -> Split:
        return split_corpus(corpus, settings, self.usable_rows(corpus))

    def corpus_task(self, settings: Settings, corpus: Corpus, tokens: int, seed: int) -> Task:
        """Return the corpus' tokens and this trial's rows as a task without targets, for `build` to complete."""
        split = self.split(with_split_of(settings, seed), corpus)
        inputs: Any = corpus.ids
        vocab_size = corpus.vocab_size
        kept_ids = None
        if settings.data.vocabulary:
            kept_ids = most_frequent_ids(corpus, split.pool, settings.data.vocabulary - 1)
            inputs = renumbered(corpus, kept_ids)
            vocab_size = len(kept_ids) + 1
        return Task(
            inputs=inputs,
            offsets=corpus.offsets,
            vocab_size=vocab_size,
            kept_ids=kept_ids,
            targets=Targets(
                table=np.zeros((0, 0), np.float32), noise=settings.task.noise or 0.0, seed=settings.task.seed
            ),
            train=training_subset(split.pool, corpus, tokens, settings.data.unit, seed),
            validation=split.validation,
            test=split.test,
        )

    def metrics(self) -> list[Metric]:
        """List every metric that its trials can report. The first is the default."""
        loss, *others = self.objective.measures
        tested = [measure.metric("test") for measure in dict.fromkeys([self.objective.main, loss, *others])]
        excess = [loss.metric("excess")] if self.truth_known else []
        baselines = [measure.metric("baseline") for measure in (loss, *others)]
        validated = [measure.metric("validation") for measure in (loss, *others)]
        accuracies = [ACCURACY.metric(part) for part in ACCURACY_PARTS if ERROR in others]
        return [*tested, loss.metric("train"), *baselines, *excess, *validated, *accuracies]


class CategoricalKind(TaskKind):
    """A task that predicts classes or token ids, and is trained on cross-entropy."""

    objective = CrossEntropy()
    engines = ALL_ENGINES

    def check(self, settings: Settings, corpus: Corpus | None) -> None:
        if settings.task.noise:
            raise InputError(f"is Gaussian noise on numbers, and the targets of {self.name} are classes", "task.noise")


class GraphKind(TaskKind):
    """A task whose rows are pairs of a graph's nodes."""

    reads_edges = True
    foreign_settings: tuple[str, ...] = (
        "data.tokenizer",
        "data.max_length",
        "data.passages",
        *(f"data.columns.{part}" for part in ("question", "passage", "text", "group")),
    )

    def table(self, task: Task, corpus: Corpus | None, rows: Rows) -> dict[str, Any]:
        assert corpus is not None
        pairs = corpus.ids.reshape(-1, 2)[rows]
        nodes = np.array(corpus.names, object)[pairs] if corpus.names else pairs
        return {"from_node": nodes[:, 0], "to_node": nodes[:, 1]}

    def check(self, settings: Settings, corpus: Corpus | None) -> None:
        if settings.data.vocabulary:
            raise InputError("would merge different nodes into one; leave it out on a graph", "data.vocabulary")


class NoTask(TaskKind):
    """Stands in where a function has no source, or text without targets. It is what `task.kind: null` comes to."""

    name = "function's own"
    description = "one that the training code defines"
    has_random_targets = False
    foreign_settings = ("task.noise",)

    def build(self, settings: Settings, corpus: Corpus | None, tokens: int, seed: int) -> Task:
        assert corpus is not None
        return self.corpus_task(settings, corpus, tokens, seed)

    def unused_settings(self, settings: Settings, corpus: Corpus | None) -> dict[str, str]:
        unused = super().unused_settings(settings, corpus)
        if corpus is None:
            return dict.fromkeys([*unused, "task.n", "data.resplit", "train.validate"], "there is no data.source")
        return unused

    def metrics(self) -> list[Metric]:
        return []
