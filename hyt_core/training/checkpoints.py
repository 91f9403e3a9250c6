"""A trial's state as bytes: JSON, and the arrays that it refers to. Nothing is pickled, so loading runs no code."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hyt_core.settings import InputError
from hyt_core.training.result import Epoch, Result

MAX_BYTES = 2**32

State = dict[str, Any]  # of JSON's types, arrays and bytes, nested

_MOST_SETBACKS = 3  # that count, or a trial that always had to start again would seem to advance for ever
_ARRAY, _BYTES = "\0array", "\0bytes"  # keys that no weight's or file's name can be


class UnusableCheckpoint(Exception):
    """The trial has to start again. Its text says why."""


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """The state of one work item, whose cells may train together or one after another."""

    setbacks: int = 0  # times that it has had to start again, after which earlier checkpoints are no measure
    finished: int  # cells
    step: int  # of those that follow them
    seconds: float  # that the work item had taken
    device: str
    content: bytes = field(repr=False)

    @property
    def _place(self) -> tuple[int, int, int]:
        return min(self.setbacks, _MOST_SETBACKS), self.finished, self.step

    def is_past(self, other: "Checkpoint | None") -> bool:
        return other is None or self._place > other._place


def dropped_note(why: str) -> str:
    return f"A checkpoint was dropped, since {why}. Its trial started again."


def encode_state(state: State) -> bytes:
    arrays: list[np.ndarray] = []

    def refer(value: object) -> dict[str, int]:
        if not isinstance(value, np.ndarray | bytes):
            raise InputError(f"its state holds a {type(value).__name__}, which is no tensor or number")
        arrays.append(np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value)
        return {_BYTES if isinstance(value, bytes) else _ARRAY: len(arrays) - 1}

    outline = json.dumps(state, default=refer)
    check_size(sum(array.nbytes for array in arrays))
    file = io.BytesIO()
    for array in (np.frombuffer(outline.encode(), np.uint8), *arrays):
        np.save(file, array, allow_pickle=False)
    return file.getvalue()


def decode_state(content: bytes) -> State:
    file = io.BytesIO(content)
    outline = np.load(file, allow_pickle=False).tobytes()
    arrays = []
    while file.tell() < len(content):
        arrays.append(np.load(file, allow_pickle=False))

    def resolve(found: dict[str, Any]) -> Any:
        if _BYTES in found:
            return arrays[found[_BYTES]].tobytes()
        return arrays[found[_ARRAY]] if _ARRAY in found else found

    state: State = json.loads(outline, object_hook=resolve)
    return state


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"its state has {size:,} bytes, and the limit is {MAX_BYTES:,}")


def with_leaves(tree: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    """Copy nested dicts and lists, and convert the values of one type, such as tensors."""
    if isinstance(tree, dict):
        return {key: with_leaves(value, kind, convert) for key, value in tree.items()}
    if isinstance(tree, list):
        return [with_leaves(value, kind, convert) for value in tree]
    return convert(tree) if isinstance(tree, kind) else tree


def result_from(state: State) -> Result:
    """Rebuild a result from its `vars`."""
    return replace(Result(**state), history=[Epoch(*epoch) for epoch in state["history"]])
