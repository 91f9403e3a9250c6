"""Parse a spec's arms, and give each arm as a spec of its own."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from hyt_core.models.kind import ModelKind
from hyt_core.models.registry import MODELS
from hyt_core.settings.errors import InputError, quoted
from hyt_core.settings.sweep import Arm, Resources, Spec
from hyt_core.settings.trial import MAX_CURVATURE, OPTION, ModelSettings, TrainSettings, with_values
from hyt_core.settings.variant import SHARED_BY_ARMS
from hyt_core.sweep.planning.spec.values import known_keys, number_axis, parse_section, setting_axes

MAX_ARMS = 32
_SECTIONS = {"model": ModelSettings, "train": TrainSettings, "resources": Resources}


@dataclass(frozen=True, kw_only=True)
class ParsedSpec(Spec):
    given: frozenset[str]  # the keys that it names. Each kind of model has its own defaults for the others
    arm: str | None = None  # if it is one of another spec's `methods`
    own: frozenset[str] = frozenset()  # of `given`, those that the arm itself names

    @property
    def sizes_key(self) -> str:
        return "token_counts" if self.data.unit == "tokens" else "train_sizes"

    def model_kinds(self) -> list[ModelKind]:
        with blaming(self.arm):
            return [MODELS.named(name) for name in self.vary.get("model.kind", [self.model.kind])]

    def methods(self) -> list["ParsedSpec"]:
        """Return the spec of each arm, or without arms this one."""
        return [self._of_arm(name, arm) for name, arm in self.arms.items()] or [self]

    def _of_arm(self, name: str, arm: Arm) -> "ParsedSpec":
        values = {f"{section}.{key}": value for section in _SECTIONS for key, value in getattr(arm, section).items()}
        values |= {OPTION + keyword: value for keyword, value in values.pop("model.options", {}).items()}
        own = {*values, *(arm.vary or ()), *(arm.tune or ())}
        vary = {axis: tried for axis, tried in self.vary.items() if axis not in own}
        if arm.vary is not None:
            vary = {axis: tried for axis, tried in vary.items() if axis.startswith(SHARED_BY_ARMS)} | arm.vary
        tune = {axis: tried for axis, tried in self.tune.items() if axis not in own} if arm.tune is None else arm.tune
        if arm.curvatures:
            own.add("curvatures")
        return replace(
            with_values(self, values),
            curvatures=arm.curvatures or self.curvatures,
            vary=vary,
            tune=tune,
            arms={},
            arm=name,
            given=self.given | own,
            own=frozenset(own),
        )


@contextmanager
def blaming(arm: str | None) -> Iterator[None]:
    """Name the arm in an error about a key that an arm may have."""
    try:
        yield
    except InputError as error:
        section = (error.field or "").partition(".")[0]
        if arm is None or section not in {item.name for item in dataclasses.fields(Arm)}:
            raise
        raise InputError(error.reason, f"arms.{arm}.{error.field}") from error


def parse_arms(raw: object) -> dict[str, Arm]:
    if raw is None:
        return {}
    if not isinstance(raw, Mapping):
        raise InputError(
            f"must map names to changes, as in {{small: {{model: {{dim: 8}}}}}}, got {quoted(raw)}", "arms"
        )
    if len(raw) > MAX_ARMS:
        raise InputError(f"has {len(raw):,} arms, and the limit is {MAX_ARMS}", "arms")
    for name in raw:
        is_a_line = isinstance(name, str) and name.isprintable() and name == name.strip() and 0 < len(name) <= 64
        if not is_a_line or name.isdecimal():  # JavaScript would sort such keys, and the order counts
            raise InputError(f"a name must be 1 to 64 characters, and not a bare number; got {quoted(name)}", "arms")
    return {name: _parse_arm({} if changes is None else changes, f"arms.{name}") for name, changes in raw.items()}


def _parse_arm(raw: object, path: str) -> Arm:
    for key in raw if isinstance(raw, Mapping) else ():
        if key in {item.name for item in dataclasses.fields(Spec)} - {item.name for item in dataclasses.fields(Arm)}:
            raise InputError(
                "is shared by all arms, so that they can be compared; set it outside arms", f"{path}.{key}"
            )
    given = known_keys(Arm, raw, path)
    parts: dict[str, Any] = {}
    for section, cls in _SECTIONS.items():
        parsed = parse_section(cls, given.get(section), f"{path}.{section}")
        parts[section] = {key: getattr(parsed, key) for key in given.get(section) or ()}
    if given.get("curvatures") is not None:
        parts["curvatures"] = number_axis(float, given["curvatures"], f"{path}.curvatures", 0, MAX_CURVATURE)
    for section in ("vary", "tune"):
        if given.get(section) is not None:
            parts[section] = setting_axes(given[section], f"{path}.{section}")
    for axis in parts.get("vary", ()):
        if axis.startswith(SHARED_BY_ARMS):
            raise InputError("is shared by all arms; vary it outside arms", f"{path}.vary.{axis}")
    return Arm(**parts)
