"""Convert the values of a spec to the types that their settings declare, or say what is wrong with them."""

import dataclasses
import math
from collections.abc import Mapping
from functools import cache
from typing import Any, get_args, get_origin

import numpy as np
from pydantic import TypeAdapter, ValidationError

from hyt_core.models.code.packing import pack
from hyt_core.readers.numbers import parse_number
from hyt_core.settings import InputError, Settings
from hyt_core.settings.errors import quoted, suggest
from hyt_core.settings.fields import choices
from hyt_core.settings.sweep import MAX_CELLS
from hyt_core.settings.trial import OPTION, declared, with_values
from hyt_core.sweep.planning.spec.options import parse_options

MAX_VARIANTS = 256
MAX_TEXT = 4096

_KINDS = {bool: "true or false", int: "a whole number", float: "a number"}


def known_keys(cls: Any, raw: object, path: str) -> Mapping[str, Any]:
    if not isinstance(raw, Mapping):
        raise InputError(f"must be a mapping of keys to values, got {quoted(raw)}", path or "spec")
    names = [item.name for item in dataclasses.fields(cls)]
    for key in raw:
        if key not in names:
            elsewhere = [name for name in declared() if name == key or name.endswith(f".{key}")]
            hint = f"it belongs under {elsewhere[0].rpartition('.')[0]!r}" if elsewhere else suggest(key, names)
            raise InputError(f"is not a known key; {hint}", f"{path}.{quoted(key).strip(chr(39))}".lstrip("."))
    return raw


def parse_section(cls: Any, raw: object, path: str = "") -> Any:
    """Build a settings dataclass from a mapping. `path` is its place in the spec, for messages."""
    given = known_keys(cls, {} if raw is None else raw, path)
    values = {}
    for item in dataclasses.fields(cls):
        if item.name in given:
            read = parse_section if dataclasses.is_dataclass(item.type) else parse_value
            values[item.name] = read(item.type, given[item.name], f"{path}.{item.name}".lstrip("."))
    try:
        return cls(**values)
    except InputError as error:
        raise InputError(error.reason, f"{path}.{error.field}".lstrip(".")) from None


def parse_value(annotation: Any, raw: Any, path: str) -> Any:
    """Convert one setting to its annotated type. Numbers may be written as text; the dataclass checks choices."""
    if get_origin(annotation) is dict:
        return parse_options(raw, path)
    if callable(raw) and path.endswith("model.function"):
        return pack(raw, path)
    if get_origin(annotation) is tuple and isinstance(raw, str):
        raw = [raw]
    kinds = {annotation, *get_args(annotation)}
    kind = next((kind for kind in _KINDS if kind in kinds), str)
    value = raw.item() if isinstance(raw, np.generic) else tuple(raw) if isinstance(raw, list) else raw
    if kind in (int, float) and isinstance(value, str):
        # 1,000 or 0,001 could be read two ways, so a comma is never part of a number here.
        number = None if "," in value else parse_number(value)
        value = raw if number is None else number
    if kind is str and type(value) is int and ".columns." in path:  # a column of a table without a header
        value = str(value)
    if kind is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    for text in value if isinstance(value, tuple) else [value]:
        if isinstance(text, str) and (
            len(text) > MAX_TEXT or text != text.encode(errors="replace").decode() or "\0" in text
        ):
            raise InputError(f"must be valid text of at most {MAX_TEXT:,} characters", path)
    if choices(annotation) and isinstance(value, str):
        return value
    try:
        value = _adapter(annotation).validate_python(value, strict=True)
    except (ValidationError, OverflowError):
        wanted = f"one of {', '.join(choices(annotation))}" if choices(annotation) else _KINDS.get(kind, "text")
        raise InputError(f"must be {wanted}, got {quoted(raw)}", path) from None
    return value + 0.0 if isinstance(value, float) else value  # −0.0 becomes 0.0


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)


def listed_items(raw: Any, path: str) -> list[Any]:
    items = raw if isinstance(raw, list | tuple | range) or (isinstance(raw, np.ndarray) and raw.ndim) else [raw]
    if not 0 < len(items) <= MAX_CELLS:
        raise InputError(f"must have from 1 to {MAX_CELLS:,} values, got {len(items):,}", path)
    return list(items)


def number_axis(kind: type, raw: object, path: str, least: float, most: float) -> list[Any]:
    values = [parse_value(kind, item, path) for item in listed_items(raw, path)]
    for value in values:
        if not least <= value <= most:
            hint = "; the ball has curvature −c, so write 1 for −1" if path.endswith("curvatures") and value < 0 else ""
            raise InputError(f"must be from {least:,} to {most:,}, got {quoted(value)}{hint}", path)
    return sorted(set(values))


def setting_axes(raw: object, section: str) -> dict[str, list[Any]]:
    """Parse `vary` or `tune`."""
    if raw is None:
        return {}
    if not isinstance(raw, Mapping):
        raise InputError(f"must map settings to lists, such as {{model.dim: [4, 16]}}, got {quoted(raw)}", section)
    axes = {}
    for name, values in raw.items():
        axes[name] = _setting_axis(name, values, section)
        count = math.prod(map(len, axes.values()))
        if count > MAX_VARIANTS:
            raise InputError(f"gives at least {count:,} combinations, and the limit is {MAX_VARIANTS}", section)
    return dict(sorted(axes.items()))


def _setting_axis(name: Any, raw: object, section: str) -> list[Any]:
    """Return the distinct values of one setting. Numbers are sorted, and others keep their order."""
    path = f"{section}.{name}"
    if name in ("data.unit", "model.maximize"):
        raise InputError("says how to read the curves, so it cannot be an axis", path)
    if isinstance(name, str) and name.startswith(OPTION):
        keyword = name.removeprefix(OPTION)
        values = [parse_options({keyword: item}, path)[keyword] for item in listed_items(raw, path)]
    elif name in declared():
        values = [parse_value(declared()[name].type, item, path) for item in listed_items(raw, path)]
    else:
        raise InputError(f"{quoted(name)} is not a setting; {suggest(name, declared())}", section)
    values = list({repr(value): value for value in values}.values())
    if all(isinstance(value, int | float) for value in values):
        values.sort()
    for value in values[: MAX_VARIANTS + 1]:
        try:
            with_values(Settings(), {name: value})
        except InputError as error:
            raise InputError(error.reason, path) from None
    return values
