"""A variant: the part of a sweep that is in one arm, and has one value on every `vary` axis."""

from dataclasses import dataclass, field
from typing import Any

from hyt_core.settings.trial import Settings, with_values

ARM = "arm"  # the axis whose values are the names of the arms
SWEEP_AXIS = "sweep"  # and in an overlay, that of the sweeps
SHARED_BY_ARMS = ("data.", "task.")


@dataclass(frozen=True, kw_only=True)
class Variant:
    vary: dict[str, Any]  # its value on each axis. Arms may have different axes
    settings: Settings
    curvatures: list[float]
    token_counts: list[int]
    fingerprint: str | None  # of the corpus
    factory_digest: str | None  # of the user's own model: a factory's module, a function, or a module from $HYT_MODELS
    task_digest: str | None = None  # of the module of a task from $HYT_TASKS
    candidates: list[dict[str, Any]] = field(default_factory=list)  # the values that `tune` tries; none if untuned
    token_range: list[int] | None = None  # the smallest and the largest t that its corpus allows
    pilot_seeds: list[int] = field(default_factory=list)  # on which `tune_seeds` chooses among the candidates
    tune_by: str | None = None  # the validation column that ranks its candidates, if it is not the usual one
    has_curvature: bool = True  # if not, its one curve is stored at c = 0, and its label does not say so

    @property
    def arm(self) -> str | None:
        return self.vary.get(ARM)

    @property
    def has_rows(self) -> bool:
        """Whether the sweep supplies its data. If not, a user's function does."""
        return bool(self.fingerprint or self.settings.task.kind)

    @property
    def code(self) -> str | None:
        """A name for the user's own code that its trials run: a model, a task or both. None if all is built in."""
        parts = (self.settings.model.factory, self.settings.model.function, self.factory_digest, self.task_digest)
        return " ".join(filter(None, parts)) or None

    def trial_count(self, seeds: int) -> int:
        """Count the trials that it takes to report this many seeds."""
        points = len(self.curvatures) * len(self.token_counts)
        candidates = max(len(self.candidates), 1)
        if self.pilot_seeds:
            return points * (len(self.pilot_seeds) * candidates + seeds)
        return points * candidates * seeds

    def candidate_settings(self) -> list[Settings]:
        """Return the settings of the trials that each cell trains: one for each candidate, or the variant's own."""
        return [with_values(self.settings, values) for values in self.candidates or [{}]]
