"""How a setting is declared: default, meaning and range in one place.

The metadata keys are those of pydantic's `Field`, so the spec's JSON schema picks them up.
"""

import dataclasses
import math
import operator
from typing import Any, Literal, TypeGuard, get_args, get_origin

from hyt_core.settings.errors import InputError, quoted, suggest

_BOUNDS = {
    "ge": (operator.ge, "at least"),
    "gt": (operator.gt, "above"),
    "le": (operator.le, "at most"),
    "lt": (operator.lt, "below"),
}


def setting(default: Any, description: str, **bounds: float) -> Any:
    return dataclasses.field(default=default, metadata={"description": description, **bounds})


def is_section(annotation: Any) -> TypeGuard[type]:
    """Tell whether a field holds further settings, as `data` and `data.columns` do."""
    return isinstance(annotation, type) and dataclasses.is_dataclass(annotation)


def choices(annotation: Any) -> tuple[str, ...]:
    """Return the values of a `Literal` annotation, optional or not; empty for any other."""
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(value for part in get_args(annotation) for value in choices(part))


class Checked:
    """Base of the settings dataclasses: construction checks every declared range and choice."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if value is None:
                continue
            allowed = choices(field.type)
            if allowed and value not in allowed:
                raise InputError(f"{quoted(value)} is not known; {suggest(value, allowed)}", field.name)
            if isinstance(value, float) and not math.isfinite(value):
                raise InputError(f"must be finite, got {value}", field.name)
            for key, (holds, words) in _BOUNDS.items():
                if key in field.metadata and not holds(value, field.metadata[key]):
                    raise InputError(f"must be {words} {field.metadata[key]:,}, got {quoted(value)}", field.name)
