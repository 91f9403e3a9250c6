"""The settings of a trial: data, task, model and training."""

import copy
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import Any, Literal, Self, TypeVar, cast

from hyt_core.settings.errors import InputError, NeedsNewerRelease, quoted
from hyt_core.settings.fields import Checked, is_section, setting
from hyt_core.settings.first_defaults import FIRST_RELEASE, first_default

MAX_CURVATURE = 1_000_000
MAX_SEED = 2**32 - 1
SIZE_SETTINGS = ("model.dim", "model.hidden", "model.depth", "model.heads", "model.head_dim")
OPTION = "model.options."  # an axis of this name and a keyword varies that one keyword

UnitName = Literal["tokens", "examples", "examples_per_class"]
Section = TypeVar("Section")


@dataclass(frozen=True, kw_only=True)
class Columns(Checked):
    """Which column plays which part, where its name is not one of the usual ones."""

    question: str | None = setting(None, "The question.")
    passage: str | None = setting(None, "The passage that the question is about.")
    answer: str | None = setting(None, "The answer: text, a list of texts, or a yes/no label.")
    text: str | None = setting(None, "The text, in data without questions.")
    target: str | None = setting(None, "The number that the regress task predicts.")
    label: str | None = setting(None, "The class that the classify task predicts.")
    from_node: str | None = setting(None, "A graph: one end of an edge. For links, the child.")
    to_node: str | None = setting(None, "A graph: its other end. For links, the parent.")
    weight: str | None = setting(None, "distance: its length.")
    group: str | None = setting(None, "Rows of one group, such as a user's, stay on one side of every split.")


@dataclass(frozen=True, kw_only=True)
class DataSettings(Checked):
    source: str | tuple[str, ...] | None = setting(
        None,
        "tweetqa, boolq, squad, synthetic, synthetic:tree, synthetic:plane, hf:owner/name, dataset:<id>, a path or "
        "a list of paths.",
    )
    tokenizer: str = setting(
        "google-bert/bert-base-uncased", "A model on the Hugging Face hub, a tokenizer.json, or bytes."
    )
    max_length: int = setting(
        512, "Longer sequences are cut to this many tokens, or for language modelling into windows.", ge=8, le=4096
    )
    test_fraction: float = setting(0.2, "Share of the rows held out, by passage.", gt=0, lt=1)
    split_seed: int = setting(0, "Fixes the split.", ge=0, le=MAX_SEED)
    resplit: bool = setting(False, "Each seed draws its own test split, so that intervals cover that too.")
    test_source: str | tuple[str, ...] | None = setting(None, "A separate test set, in place of the split.")
    columns: Columns = field(default_factory=Columns)
    answers: Literal["auto", "text", "yes_no"] = setting("auto", "Whether answers are texts or yes/no labels.")
    encoding: str | None = setting(None, "Text encoding of the files, such as cp1251; detected when unset.")
    separator: str | None = setting(None, "Column separator of a text table; detected when unset.")
    decimal: Literal[".", ","] | None = setting(None, "Decimal mark of targets and edge lengths; detected when unset.")
    header: bool | None = setting(None, "Whether a table has a header; detected when unset. Else columns are 1, 2, …")
    vocabulary: int | None = setting(
        None, "n: keep the n − 1 most frequent ids of the training pool, and give the rest one id.", ge=2, le=10**7
    )
    passages: Literal["lines", "paragraphs", "files"] = setting(
        "lines", "What one example is in plain text. Paragraphs have an empty line between them."
    )
    closure: Literal["reduce", "keep"] = setting(
        "reduce", "distance: whether a transitive closure is reduced to the edges that no path implies."
    )
    unit: UnitName = setting("tokens", "What the training sizes count. With train_sizes, the default is examples.")


@dataclass(frozen=True, kw_only=True)
class TaskSettings(Checked):
    kind: str | None = setting(None, "What the model predicts. The default follows the source.")
    noise: float | None = setting(
        None,
        "σ: RMS of the Gaussian noise on each target. Default 0.1 for denoise, teacher and holder, else 0.",
        ge=0,
        le=10**6,
    )
    seed: int = setting(0, "Fixes the targets, their noise, and the test masks.", ge=0, le=MAX_SEED)
    curvature: float = setting(1.0, "teacher: the teacher's own curvature.", ge=0, le=MAX_CURVATURE)
    beta: float = setting(1.0, "holder: smoothness β of the function.", ge=0.1, le=1)
    d: int = setting(1, "holder: coordinates of a token.", ge=1, le=16)
    n: int = setting(2, "holder, and teacher without a source: tokens in a sample.", ge=1, le=64)
    negatives: int = setting(50, "links: other nodes that are drawn against each true pair.", ge=1, le=1000)
    reconstruct: bool = setting(False, "links: hold nothing out, and score the training pairs.")


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Checked):
    kind: str = setting("hyt", "HyT, one of its rivals, your torch module, or your function.")
    dim: int = setting(128, "d: width of the residual stream.", ge=1, le=2048)
    heads: int = setting(2, "h: attention heads.", ge=1, le=64)
    head_dim: int = setting(1, "s: size of a head.", ge=1, le=256)
    hidden: int = setting(4, "r: hidden units of the feed-forward layer.", ge=1, le=8192)
    depth: int = setting(1, "Number of blocks.", ge=1, le=48)
    positions: Literal["sinusoidal", "learned", "none"] = setting(
        "sinusoidal", "Learned positions start as the sinusoids. With none, a text is a bag of tokens."
    )
    init_scale: float = setting(0.5, "Initial norm of embedding rows and of positions.", gt=0, le=100)
    truncate: float | None = setting(None, "M′: clamp each coordinate of the tangent output to ±M′.", gt=0)
    factory: str | None = setting(None, "custom: package.module:function that builds the torch module.")
    norm: Literal["none", "layer"] = setting("none", "layer normalises the input of each branch and of the read-out.")
    learn_curvature: bool = setting(False, "Train the curvature too, starting at the grid's. c = 0 stays 0.")
    options: dict[str, Any] = field(
        default_factory=dict, hash=False, metadata={"description": "Further keywords for the model."}
    )
    function: str | None = setting(None, "function: package.module:function that trains, and returns its scores.")
    maximize: tuple[str, ...] = setting((), "function: further scores for which higher is better, such as r2.")
    pretrained: str | None = setting(None, "frozen and finetune: an encoder on the Hugging Face hub, or its folder.")
    revision: str | None = setting(None, "Its branch, tag or commit. The one that is found is recorded.")
    regularisation: float | None = setting(
        None, "ngrams and frozen: the strength of the L2 penalty. Default 0.05 for classes, and 1 for numbers.", gt=0
    )
    order: int | None = setting(
        None, "ngrams: the longest n-gram. Default 1 word, beside characters; on next_token 5.", ge=1, le=8
    )
    node_bias: bool = setting(False, "On a graph: one of the dim coordinates is a node's own term in every distance.")


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Checked):
    epochs: int = setting(20, "Passes over the training subset.", ge=1, le=2000)
    batch_size: int = setting(16, "Sequences in a step.", ge=1, le=4096)
    optimizer: Literal["adam", "adamw"] = setting("adam", "adam couples weight decay to the gradient; adamw does not.")
    lr: float = setting(1e-3, "Learning rate.", gt=0)
    weight_decay: float = setting(5e-4, "Applies to every parameter but a learned curvature.", ge=0)
    engine: Literal["auto", "reference", "compiled", "cohort"] = setting(
        "auto", "auto picks the fastest engine that fits."
    )
    steps: int | None = setting(None, "A fixed number of optimiser steps, in place of epochs.", ge=1, le=10**7)
    patience: int | None = setting(
        None, "Stop after this many epochs without a better validation loss, and report the best.", ge=1, le=2000
    )
    validate: bool = setting(False, "Hold out a validation set and score it. patience and tune imply this.")
    validation_fraction: float = setting(0.1, "Share of the pool held out for validation, by passage.", gt=0, lt=1)
    keep_weights: bool = setting(False, "Save each trial's weights in the store.")
    schedule: Literal["constant", "linear", "cosine"] = setting(
        "constant", "The learning rate after warmup. linear and cosine fall to 0 over the remaining steps."
    )
    warmup: float = setting(0.0, "Share of the steps over which the learning rate rises to lr.", ge=0, le=1)
    clip: float | None = setting(None, "Clip the norm of the whole gradient to this.", gt=0)
    min_steps: int = setting(0, "A small training set gets further epochs, up to this many steps.", ge=0, le=10**7)
    dtype: Literal["float32", "bfloat16"] = setting(
        "float32", "Of matrix products. bfloat16 is faster on a GPU, and on a processor that has it."
    )

    @property
    def has_validation(self) -> bool:
        return self.validate or self.patience is not None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything that the cells of one curve share, apart from the curvature."""

    data: DataSettings = field(default_factory=DataSettings)
    task: TaskSettings = field(default_factory=TaskSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    train: TrainSettings = field(default_factory=TrainSettings)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Rebuild settings from `dataclasses.asdict`, as this or an earlier release stored them in JSON."""
        settings: Self = from_stored(cls, stored)
        return settings

    def flat(self) -> dict[str, Any]:
        """Return the values by dotted name, such as `model.dim`."""
        cls: type = type(self)
        return {name: attrgetter(name)(self) for name in declared(cls)}

    def value(self, name: str) -> Any:
        """Return one setting by its dotted name, or one keyword of `model.options`."""
        return self.model.options.get(name.removeprefix(OPTION)) if name.startswith(OPTION) else attrgetter(name)(self)


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One point of a grid: what a trial trains."""

    settings: Settings
    curvature: float
    tokens: int  # the amount of data, in `settings.data.unit`
    seed: int


@cache
def declared(cls: type = Settings, prefix: str = "") -> dict[str, dataclasses.Field[Any]]:
    """Return the declaration of every setting, by dotted name."""
    found: dict[str, dataclasses.Field[Any]] = {}
    for item in dataclasses.fields(cls):
        if is_section(item.type):
            found.update(declared(item.type, f"{prefix}{item.name}."))
        else:
            found[prefix + item.name] = item
    return found


def with_values(settings: Section, values: Mapping[str, Any]) -> Section:
    """Return a copy of a settings dataclass with some dotted names changed."""
    original: Any = settings
    if isinstance(original, dict):
        return cast(Section, dict(sorted({**original, **values}.items())))
    changes: dict[str, Any] = {}
    for name, value in values.items():
        head, _, rest = name.partition(".")
        changes[head] = with_values(changes.get(head, getattr(settings, head)), {rest: value}) if rest else value
    return cast(Section, dataclasses.replace(original, **changes))


def from_stored(cls: type, stored: dict[str, Any], prefix: str = "") -> Any:
    """Build a settings dataclass from stored JSON. A setting that was added later gets its first default.

    Raises `NeedsNewerRelease` for a key or a value that this release would refuse.
    """
    check_known_keys(cls, stored, prefix)
    values = {}
    for item in dataclasses.fields(cls):
        if is_section(item.type):
            values[item.name] = from_stored(item.type, stored.get(item.name, {}), f"{prefix}{item.name}.")
        elif item.name in stored:
            value = stored[item.name]
            values[item.name] = tuple(value) if isinstance(value, list) else value
        elif prefix + item.name in FIRST_RELEASE:
            raise KeyError(prefix + item.name)
        else:
            values[item.name] = copy.copy(first_default(prefix + item.name, item))
    try:
        return cls(**values)
    except InputError as error:
        raise NeedsNewerRelease(f"{prefix}{error.field} = {quoted(values.get(error.field or ''))}") from error


def check_known_keys(cls: type, stored: dict[str, Any], prefix: str = "") -> None:
    """Raise `KeyError` if stored JSON lacks a required key, and `NeedsNewerRelease` if it has an unknown one."""
    fields = dataclasses.fields(cls)
    for item in fields:
        if item.default is item.default_factory is dataclasses.MISSING and item.name not in stored:
            raise KeyError(prefix + item.name)  # damaged, not newer
    unknown = stored.keys() - {item.name for item in fields}
    if unknown:
        raise NeedsNewerRelease(quoted(prefix + min(unknown)))
