"""The file format of one finished trial: JSON, with a checksum."""

import dataclasses
import hashlib
import json
from typing import Any

from hyt_core.training.result import Epoch, Result

_FIELDS = {item.name for item in dataclasses.fields(Result)} - {"scores", "history", "weights"}
_LISTED_SCORES = ("train_rmse", "test_rmse", "validation_rmse")  # of an epoch, as the first release wrote it


def encode_trial(trial_id: str, result: Result, origin: str) -> bytes:
    """Serialise a result without its weights. `origin` marks the sweep that trained it."""
    columns = {name: value for name, value in vars(result).items() if name in _FIELDS} | result.scores
    trial = {"id": trial_id, "origin": origin, "result": columns | {"history": result.history}}
    return json.dumps({"sha256": _checksum(trial), "trial": trial}).encode()


def decode_trial(trial_id: str, content: bytes) -> tuple[Result, str]:
    """Return the result and its origin. What a later release may have added is no damage, and is passed over."""
    stored = json.loads(content)
    trial = stored["trial"]
    if stored["sha256"] != _checksum(trial) or trial["id"] != trial_id:
        raise ValueError("its checksum does not match")
    columns = trial["result"]
    known = {name: value for name, value in columns.items() if name in _FIELDS}
    scores = {name: value for name, value in columns.items() if name not in _FIELDS and isinstance(value, float)}
    return Result(**known, scores=scores, history=[_epoch(*epoch) for epoch in columns["history"]]), trial["origin"]


def _epoch(epoch: int, step: int, *rest: Any) -> Epoch:
    if isinstance(rest[0], dict):
        return Epoch(epoch, step, rest[0])
    listed = zip(_LISTED_SCORES, rest, strict=True)
    return Epoch(epoch, step, {name: score for name, score in listed if score is not None})


def _checksum(trial: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(trial, sort_keys=True).encode()).hexdigest()
