"""Ids that depend on content alone."""

import hashlib
import json


def digest(value: object, length: int = 16) -> str:
    """A hash of JSON-like data that ignores key order, 1 against 1.0, and the sign of zero."""
    return hashlib.sha256(json.dumps(_canonical(value), sort_keys=True).encode()).hexdigest()[:length]


def _canonical(value: object) -> object:
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
