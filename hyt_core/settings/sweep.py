"""The settings of a sweep: its grid and its resources, on top of those of a trial."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from hyt_core.settings.fields import Checked, setting
from hyt_core.settings.trial import Settings

MAX_CELLS = 20_000
MAX_TOKENS = 2 * 10**9
PAPER_CURVATURES = (0.0, 1e-4, 1.0, 10.0)
FEWEST_SEEDS_FOR_PRECISION = 6  # the width must hold twice in a row, from five seeds on
FIRST_PILOT_SEED = 10**6


@dataclass(frozen=True, kw_only=True)
class Resources(Checked):
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "auto uses both GPUs and CPUs.")
    cpus: float = setting(1.0, "CPUs reserved for each trial.", ge=0.1, le=1024)
    gpus: float | None = setting(None, "Share of a GPU reserved for each trial.", ge=0, le=1)
    max_concurrent: int | None = setting(None, "The most trials to run at once.", ge=1, le=10**5)
    trial_timeout: float | None = setting(None, "Seconds after which a trial is stopped, and fails.", gt=0, le=10**7)
    checkpoint_seconds: float = setting(300.0, "Seconds between a running trial's checkpoints.", gt=0, le=10**7)


@dataclass(frozen=True, kw_only=True)
class Precision(Checked):
    """Add seeds until every exponent's 95% interval is narrow enough."""

    half_width: float = setting(0.01, "How far an exponent's interval may reach to either side.", gt=0, le=1)
    max_seeds: int = setting(30, "The most seeds to train.", ge=FEWEST_SEEDS_FOR_PRECISION, le=1000)


@dataclass(frozen=True, kw_only=True)
class TokenRange(Checked):
    """Evenly spaced with `step`, or log-spaced with `num`. `stop` is included."""

    start: int | None = setting(None, "The smallest count.", ge=1, le=MAX_TOKENS)
    stop: int | None = setting(None, "The largest count.", ge=1, le=MAX_TOKENS)
    step: int | None = setting(None, "Even spacing.", ge=1)
    num: int | None = setting(None, "Number of log-spaced counts.", ge=2, le=MAX_CELLS)


@dataclass(frozen=True, kw_only=True)
class Arm:
    """A named method. Its model, train and resources change single keys of the spec's, and its axes replace them."""

    model: dict[str, Any] = field(default_factory=dict)
    train: dict[str, Any] = field(default_factory=dict)
    resources: dict[str, Any] = field(default_factory=dict)
    curvatures: list[float] | None = None
    vary: dict[str, list[Any]] | None = None
    tune: dict[str, list[Any]] | None = None


@dataclass(frozen=True, kw_only=True)
class Spec(Settings):
    """A sweep. After `parse_spec`, every axis is a sorted list without repeats, apart from `token_counts: all`."""

    name: str | None = None
    curvatures: list[float] = field(default_factory=lambda: list(PAPER_CURVATURES))
    token_counts: list[int] | TokenRange | Literal["all"] | None = None  # once parsed, the sizes in any unit
    train_sizes: list[int] | TokenRange | Literal["all"] | None = None  # once parsed, the same unless they are tokens
    seeds: int | list[int] = 5
    vary: dict[str, list[Any]] = field(default_factory=dict)
    tune: dict[str, list[Any]] = field(default_factory=dict)
    arms: dict[str, Arm] = field(default_factory=dict)
    tune_seeds: int | None = None
    tune_by: str | None = None
    precision: Precision | None = None
    resources: Resources = field(default_factory=Resources)


def possible_seeds(listed: Sequence[int], precision: Precision | None) -> list[int]:
    """List every seed that a sweep may report, in the order in which `precision` adds them."""
    return [*listed, *_unused(0, precision.max_seeds - len(listed), listed)] if precision else list(listed)


def first_seeds(listed: Sequence[int], precision: Precision | None) -> list[int]:
    """List the seeds that a sweep reports whatever its results."""
    return possible_seeds(listed, precision)[: max(len(listed), FEWEST_SEEDS_FOR_PRECISION)]


def pilot_seeds(count: int, reported: Sequence[int]) -> list[int]:
    """List the seeds on which `tune_seeds` chooses. They stay the same when a sweep gets more reported seeds."""
    return _unused(FIRST_PILOT_SEED, count, reported)


def _unused(start: int, count: int, used: Sequence[int]) -> list[int]:
    taken = set(used)
    return list(itertools.islice((seed for seed in itertools.count(start) if seed not in taken), count))
