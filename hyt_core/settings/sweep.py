"""The settings of a sweep: its grid and its resources, on top of those of a trial."""

from dataclasses import dataclass, field
from typing import Any, Literal

from hyt_core.settings.fields import Checked, setting
from hyt_core.settings.trial import Settings

MAX_CELLS = 20_000
MAX_TOKENS = 10**9
PAPER_CURVATURES = (0.0, 1e-4, 1.0, 10.0)


@dataclass(frozen=True, kw_only=True)
class Resources(Checked):
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "auto uses both GPUs and CPUs.")
    cpus: float = setting(1.0, "CPUs reserved for each trial.", ge=0.1, le=1024)
    gpus: float | None = setting(None, "Share of a GPU reserved for each trial.", ge=0, le=1)
    max_concurrent: int | None = setting(None, "The most trials to run at once.", ge=1, le=10**5)


@dataclass(frozen=True, kw_only=True)
class TokenRange(Checked):
    """Evenly spaced with `step`, or log-spaced with `num`. `stop` is included."""

    start: int | None = setting(None, "The smallest count.", ge=1, le=MAX_TOKENS)
    stop: int | None = setting(None, "The largest count.", ge=1, le=MAX_TOKENS)
    step: int | None = setting(None, "Even spacing.", ge=1)
    num: int | None = setting(None, "Number of log-spaced counts.", ge=2, le=MAX_CELLS)


@dataclass(frozen=True, kw_only=True)
class Spec(Settings):
    """A sweep. After `parse_spec`, every axis is a sorted list without repeats, apart from `token_counts: all`."""

    name: str | None = None
    curvatures: list[float] = field(default_factory=lambda: list(PAPER_CURVATURES))
    token_counts: list[int] | TokenRange | Literal["all"]
    seeds: int | list[int] = 5
    vary: dict[str, list[Any]] = field(default_factory=dict)
    tune: dict[str, list[Any]] = field(default_factory=dict)
    resources: Resources = field(default_factory=Resources)
