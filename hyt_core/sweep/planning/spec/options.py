"""Parse `model.options`, the free-form keywords of a model."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

MAX_CHARACTERS = 4096  # as JSON

_MAX_DEPTH = 8
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d{0,17})(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def parse_options(raw: object, path: str) -> dict[str, Any]:
    """Return the options as JSON values, sorted by name. As elsewhere in a spec, a number may be written as text."""
    if raw is None:
        return {}
    if not isinstance(raw, Mapping):
        raise InputError(f"must map keywords to values, such as {{dropout: 0.1}}, got {quoted(raw)}", path)
    for name in raw:
        if not (isinstance(name, str) and name.isidentifier()):
            raise InputError(f"{quoted(name)} cannot be a Python keyword argument", path)
    options: dict[str, Any] = _json_value(raw, path, depth=0)
    if len(json.dumps(options)) > MAX_CHARACTERS:
        raise InputError(f"is over the limit of {MAX_CHARACTERS:,} characters as JSON", path)
    return options


def _json_value(raw: object, path: str, depth: int) -> Any:
    value = raw.tolist() if isinstance(raw, np.generic | np.ndarray) else raw
    if depth > _MAX_DEPTH:
        raise InputError(f"is nested more than {_MAX_DEPTH} levels deep", path)
    if isinstance(value, Mapping) and all(map(_is_text, value)):
        return {key: _json_value(value[key], path, depth + 1) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [_json_value(item, path, depth + 1) for item in value]
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        value = int(value) if value.lstrip("+-").isdigit() else float(value)
    finite = isinstance(value, float) and math.isfinite(value)
    if value is None or _is_text(value) or finite or (isinstance(value, int) and abs(value) < 2**63):
        return value
    raise InputError(f"may hold finite numbers, text, true, false, null, lists and mappings, got {quoted(raw)}", path)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and value == value.encode(errors="replace").decode()
