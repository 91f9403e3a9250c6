"""Parse and check a spec. One schema serves YAML files, JSON bodies and Python dicts."""

import dataclasses
import math
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, get_args, get_origin

import numpy as np
from pydantic import TypeAdapter, ValidationError

from hyt_core.models.registry import MODELS
from hyt_core.readers.numbers import parse_number
from hyt_core.settings import InputError, Settings
from hyt_core.settings.errors import quoted, suggest
from hyt_core.settings.fields import choices
from hyt_core.settings.sweep import MAX_CELLS, MAX_TOKENS, PAPER_CURVATURES, Precision, Spec, TokenRange
from hyt_core.settings.trial import MAX_CURVATURE, MAX_SEED, OPTION, declared, with_values
from hyt_core.sweep.planning.options import parse_options
from hyt_core.tasks.registry import task_kind

MAX_VARIANTS = 256
MAX_TEXT = 4096

_KINDS = {bool: "true or false", int: "a whole number", float: "a number"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ParsedSpec(Spec):
    given: frozenset[str]  # the settings that it names. Each kind of model has its own defaults for the others


def parse_spec(raw: object) -> ParsedSpec:
    """Check all of a spec that can be checked without the data. Sizes are checked before any axis is expanded."""
    given = _mapping(Spec, raw, "")
    sections = {
        item.name: parse_section(item.type, given.get(item.name), item.name)
        for item in dataclasses.fields(Spec)
        if dataclasses.is_dataclass(item.type)
    }
    name = given.get("name")
    name = _value(str | None, str(name) if type(name) is int else name, "name")
    if name is not None and (len(name) > 200 or any(ord(letter) < 32 for letter in name)):
        raise InputError("must be one line of at most 200 characters", "name")
    vary, tune = _axes(given.get("vary"), "vary"), _axes(given.get("tune"), "tune")
    for kind in (sections["task"].kind, *vary.get("task.kind", ())):
        if kind is not None:
            task_kind(kind)
    models = [MODELS.named(kind) for kind in vary.get("model.kind", [sections["model"].kind])]
    usual_curvatures = PAPER_CURVATURES if any(model.has_curvature for model in models) else [0]
    curvatures = _axis(float, given.get("curvatures", usual_curvatures), "curvatures", 0, MAX_CURVATURE)
    token_counts = _token_counts(given.get("token_counts"))
    seeds = _seeds(given.get("seeds", 5))

    spec = ParsedSpec(
        given=frozenset(f"{section}.{key}" for section in sections for key in given.get(section) or ()),
        name=name,
        curvatures=curvatures,
        token_counts=token_counts,
        seeds=seeds,
        vary=vary,
        tune=tune,
        tune_seeds=_tune_seeds(given.get("tune_seeds"), tune),
        precision=_precision(given.get("precision"), seeds, token_counts),
        **sections,
    )
    _check_size(spec, 1 if token_counts == "all" else len(token_counts), len(seeds))
    return spec


def _check_size(spec: Spec, token_counts: int, listed_seeds: int) -> None:
    """Refuse a sweep that could come to more than `MAX_CELLS` trials, and blame its longest axis."""
    candidates = math.prod(map(len, spec.tune.values()))
    seeds_key, seeds = ("precision.max_seeds", spec.precision.max_seeds) if spec.precision else ("seeds", listed_seeds)
    axes = {
        "vary": math.prod(map(len, spec.vary.values())),
        "curvatures": len(spec.curvatures),
        "token_counts": token_counts,
    }
    per_point = spec.tune_seeds * candidates + seeds if spec.tune_seeds else candidates * seeds
    cells = math.prod(axes.values()) * per_point
    if cells > MAX_CELLS:
        axes |= {seeds_key: seeds, "tune": candidates, "tune_seeds": spec.tune_seeds or 0}
        counted = "cells, counting each candidate" if spec.tune else "cells"
        has = "could grow to" if spec.precision else "has"
        longest = max(axes, key=axes.__getitem__)
        raise InputError(f"the grid {has} {cells:,} {counted}, and the limit is {MAX_CELLS:,}", longest)


def _tune_seeds(raw: object, tune: Mapping[str, object]) -> int | None:
    if raw is None:
        return None
    if not tune:
        raise InputError("has nothing to choose between; list the candidates under tune", "tune_seeds")
    count = int(_value(int, raw, "tune_seeds"))
    if not 1 <= count <= MAX_CELLS:
        raise InputError(f"must be from 1 to {MAX_CELLS:,}, got {quoted(count)}", "tune_seeds")
    return count


def _precision(raw: object, seeds: list[int], token_counts: list[int] | Literal["all"]) -> Precision | None:
    if raw is None:
        return None
    precision: Precision = parse_section(Precision, raw, "precision")
    if token_counts == "all" or len(token_counts) < 2:
        raise InputError("is about exponents, which need at least two token counts", "precision")
    if precision.max_seeds < len(seeds):
        raise InputError(f"is {precision.max_seeds}, but the sweep starts with {len(seeds)}", "precision.max_seeds")
    return precision


def _mapping(cls: Any, raw: object, path: str) -> Mapping[str, Any]:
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
    given = _mapping(cls, {} if raw is None else raw, path)
    values = {}
    for item in dataclasses.fields(cls):
        if item.name in given:
            read = parse_section if dataclasses.is_dataclass(item.type) else _value
            values[item.name] = read(item.type, given[item.name], f"{path}.{item.name}".lstrip("."))
    try:
        return cls(**values)
    except InputError as error:
        raise InputError(error.reason, f"{path}.{error.field}".lstrip(".")) from None


def _value(annotation: Any, raw: Any, path: str) -> Any:
    """Convert one setting to its annotated type. Numbers may be written as text; the dataclass checks choices."""
    if get_origin(annotation) is dict:
        return parse_options(raw, path)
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


def _items(raw: Any, path: str) -> list[Any]:
    items = raw if isinstance(raw, list | tuple | range) or (isinstance(raw, np.ndarray) and raw.ndim) else [raw]
    if not 0 < len(items) <= MAX_CELLS:
        raise InputError(f"must have from 1 to {MAX_CELLS:,} values, got {len(items):,}", path)
    return list(items)


def _axis(kind: type, raw: object, path: str, least: float, most: float) -> list[Any]:
    values = [_value(kind, item, path) for item in _items(raw, path)]
    for value in values:
        if not least <= value <= most:
            hint = "; the ball has curvature −c, so write 1 for −1" if path == "curvatures" and value < 0 else ""
            raise InputError(f"must be from {least:,} to {most:,}, got {quoted(value)}{hint}", path)
    return sorted(set(values))


def _seeds(raw: object) -> list[int]:
    if isinstance(raw, list | tuple | range | np.ndarray):
        return _axis(int, raw, "seeds", 0, MAX_SEED)
    return list(range(_axis(int, raw, "seeds", 1, MAX_CELLS)[0]))


def _token_counts(raw: object) -> list[int] | Literal["all"]:
    if raw is None:
        raise InputError("is required: a list, {start, stop, step}, {start, stop, num} or all", "token_counts")
    if isinstance(raw, str) and raw == "all":
        return "all"
    if isinstance(raw, Mapping):
        span = parse_section(TokenRange, raw, "token_counts")
        if not (span.start and span.stop and span.start <= span.stop) or (span.step is None) == (span.num is None):
            raise InputError("a range needs start ≤ stop, and either step or num", "token_counts")
        if span.num:
            raw = [round(count) for count in np.geomspace(span.start, span.stop, span.num)]
        else:
            raw = [*_items(range(span.start, span.stop + 1, span.step), "token_counts"), span.stop]
    return _axis(int, raw, "token_counts", 1, MAX_TOKENS)


def _axes(raw: object, section: str) -> dict[str, list[Any]]:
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
    if isinstance(name, str) and name.startswith(OPTION):
        keyword = name.removeprefix(OPTION)
        values = [parse_options({keyword: item}, path)[keyword] for item in _items(raw, path)]
    elif name in declared():
        values = [_value(declared()[name].type, item, path) for item in _items(raw, path)]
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
