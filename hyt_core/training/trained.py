"""Save a trial's weights, and load them as a model that predicts."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import ArrayLike, NDArray

from hyt_core.data.tokenizer import Tokenizer, find_tokenizer
from hyt_core.geometry import tangent_add
from hyt_core.geometry.hyperbolicity import MAX_POINTS, four_point_delta
from hyt_core.models.hyt import HyT
from hyt_core.models.predictor import Predictor, build_predictor
from hyt_core.models.shape import Shape
from hyt_core.settings import InputError, Settings
from hyt_core.tasks.splits import tokens_of
from hyt_core.tasks.task import Task

_SAMPLED_IDS = 128


def serialise_model(model: Predictor, task: Task) -> bytes:
    """Return the weights as safetensors, with all that `TrainedModel` needs to rebuild the model."""
    ids = np.unique(task.inputs[tokens_of(task.train, task.offsets)]) if task.vocab_size else np.zeros(0)
    state = model.portable_state(task.center, task.unit) | {"trained_ids": torch.from_numpy(ids).long()}
    return safetensors.torch.save(state, {"shape": json.dumps(vars(model.shape))})


class TrainedModel:
    """`module` is the torch module, with the read-out in the target's own units."""

    def __init__(self, content: bytes, settings: Settings, curvature: float, factory_source: str | None) -> None:
        state = safetensors.torch.load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])  # `load` leaves the metadata out
        self._shape, self._settings = Shape(**json.loads(header["__metadata__"]["shape"])), settings
        self._trained_ids, self.curvature = state.pop("trained_ids").numpy(), curvature
        self.module = build_predictor(settings.model, curvature, self._shape, 0, factory_source).eval()
        self.module.load_state_dict(state)

    @torch.no_grad()
    def predict(self, inputs: Sequence[Any]) -> NDArray[np.float32] | list[NDArray[np.float32]]:
        """Each input is a text, a (question, passage) pair, a list of token ids, or an array [tokens, input_dim].

        Gives an array with a number for each input if the task has one target a row, and else a list with an array
        [tokens, width] for each, special tokens included.
        """
        if isinstance(inputs, str):
            raise InputError("must be a list of inputs; put a single text in a list", "inputs")
        rows = (torch.from_numpy(self._row(item))[None] for item in inputs)
        outputs = [self.module(row, torch.ones(row.shape[:2], dtype=torch.bool)).numpy() for row in rows]
        return np.array([output.item() for output in outputs], np.float32) if self._shape.pooled else outputs

    def delta_hyperbolicity(self, ids: ArrayLike | None = None, *, relative: bool = False) -> float:
        """Gromov's δ of token embeddings, in the model's own metric; with `relative`, 2δ over their diameter.

        It is exact for the given ids, at most 256. By default they are a fixed sample of 128 that occurred in training,
        which gives a lower bound for the whole table.
        """
        body = self.module.body
        if not isinstance(body, HyT) or not self._shape.vocab_size:
            raise InputError("δ is measured on HyT's table of token embeddings, and this model has none")
        sampled = np.random.RandomState(0).permutation(self._trained_ids)[:_SAMPLED_IDS]
        points = body.embedding.weight.detach()[self._ids(sampled if ids is None else ids, "ids", MAX_POINTS)].double()
        distances = 2 * tangent_add(-points[:, None], points[None], self.curvature).norm(dim=-1)
        delta = four_point_delta(distances)
        return 2 * delta / distances.max().item() if relative and delta else delta

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        data = self._settings.data
        tokenizer = None if data.source == "synthetic" else Tokenizer(find_tokenizer(data.tokenizer))
        if tokenizer is None or tokenizer.vocab_size != self._shape.vocab_size:
            raise InputError("the tokenizer that this model was trained with is not at hand; pass token ids", "inputs")
        return tokenizer

    def _row(self, item: Any) -> NDArray[Any]:
        shape = self._shape
        if shape.input_dim:
            vectors = np.array(item, np.float32)
            if vectors.shape[1:] != (shape.input_dim,) or not 0 < len(vectors) <= shape.max_length:
                raise InputError(
                    f"each must be [1 to {shape.max_length}, {shape.input_dim}], got {vectors.shape}", "inputs"
                )
            return vectors
        texts = [item] if isinstance(item, str) else list(item)
        if len(texts) in (1, 2) and all(isinstance(text, str) for text in texts):
            *question, passage = self._tokenizer.encode([text.strip() for text in texts])
            item = self._tokenizer.join(question[0] if question else None, passage, shape.max_length)[0]
        return self._ids(item, "inputs", shape.max_length)

    def _ids(self, given: ArrayLike, name: str, most: int) -> NDArray[np.int64]:
        ids, vocab_size = np.asarray(given), self._shape.vocab_size
        if (
            ids.ndim != 1
            or ids.dtype.kind not in "iu"
            or not 0 < len(ids) <= most
            or ids.min() < 0
            or ids.max() >= vocab_size
        ):
            raise InputError(f"needs from 1 to {most} token ids, each from 0 to {vocab_size - 1}", name)
        return ids.astype(np.int64)
