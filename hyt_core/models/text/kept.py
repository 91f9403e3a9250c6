"""Keep the weights of a model of text, and load them as a model that predicts. Both are arrays and JSON, never code."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted
from hyt_core.tasks.task import Task
from hyt_core.training.token_inputs import check_is_a_list, text_parts

Arrays = dict[str, NDArray[Any]]


def pack(arrays: Arrays, task: Task, **about: Any) -> bytes:
    """Write arrays as safetensors, with what `TextModel` needs of the task, and any further JSON."""
    import safetensors.numpy  # a bare GPU image lacks it

    about |= {"labels": task.class_names or [], "center": task.center, "unit": task.unit}
    in_order = {name: np.require(array, requirements="C") for name, array in arrays.items()}  # it ignores strides
    return safetensors.numpy.save(in_order | {"about": np.frombuffer(json.dumps(about).encode(), np.uint8)})


def unpack(content: bytes) -> tuple[Arrays, dict[str, Any]]:
    import safetensors.numpy  # a bare GPU image lacks it

    arrays = safetensors.numpy.load(content)
    return arrays, json.loads(arrays.pop("about").tobytes())


class TextModel:
    """A trained classifier or regression of texts. `labels` names the columns of its probabilities."""

    def __init__(self, outputs: Callable[[list[str]], NDArray[Any]], about: dict[str, Any]) -> None:
        self._outputs = outputs
        self._center = about["center"]
        self._unit = about["unit"]
        self.labels: list[str] = about["labels"]

    def predict(self, inputs: Sequence[Any]) -> NDArray[np.float32]:
        """For texts or (question, passage) pairs, give probabilities [inputs, classes], or a number for each."""
        check_is_a_list(inputs)
        texts = list(map(_text, inputs))
        outputs = self._outputs(texts) if texts else np.zeros((0, len(self.labels) or 1))
        predicted = special.softmax(outputs, axis=1) if self.labels else self._center + self._unit * outputs[:, 0]
        return np.asarray(predicted, np.float32)


def _text(item: Any) -> str:
    parts = text_parts(item)
    if parts is None:
        raise InputError(f"each must be a text or a (question, passage) pair, got {quoted(item)}", "inputs")
    return "\n".join(parts)  # as `Corpus.whole_texts` does
