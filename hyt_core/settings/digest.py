"""Ids that depend on content alone."""

import hashlib
import json

PACKED = "<packed callable>"  # which no module can start with


def digest(value: object, length: int = 16) -> str:
    """A hash of JSON-like data that ignores key order, 1 against 1.0, and the sign of zero."""
    return hashlib.sha256(json.dumps(_canonical(value), sort_keys=True).encode()).hexdigest()[:length]


def _canonical(value: object) -> object:
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def source_digest(source: str) -> str:
    """Hash a user's code, which is a module's text or a packed callable.

    Pickles of one callable differ from run to run, so only the first line of a packed one counts. That line says what
    it does, and the second is the checksum of the pickle in the third.
    """
    if source.startswith(PACKED):
        about, _, rest = source.partition("\n")
        checksum, _, pickled = rest.partition("\n")
        if checksum == digest(pickled):
            return digest(about)
    return digest(source)
