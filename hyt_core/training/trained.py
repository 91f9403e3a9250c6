"""Save a trial's weights, and load them as a model that predicts."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from hyt_core.data.classes import label_text
from hyt_core.data.corpus import Corpus
from hyt_core.geometry import tangent_add
from hyt_core.geometry.hyperbolicity import MAX_POINTS, four_point_delta
from hyt_core.settings import InputError, Settings
from hyt_core.settings.errors import quoted
from hyt_core.tasks.shape import Shape
from hyt_core.tasks.task import Task
from hyt_core.tasks.vocabulary import id_counts
from hyt_core.training.disk import Disk, graph_disk, token_disk
from hyt_core.training.predictor import Body, CurvedModel, Predictor, points_and_terms, seeded
from hyt_core.training.token_inputs import TokenInputs, check_is_a_list

_SAMPLED_IDS = 128


def serialise_model(model: Predictor, task: Task) -> bytes:
    """Return the weights as safetensors, with all that `TrainedModel` needs to rebuild the model."""
    import safetensors.torch  # a bare GPU image lacks it

    ids = np.flatnonzero(task.seen_in_training())
    state = model.portable_state(task.center, task.unit) | {"trained_ids": torch.from_numpy(ids).long()}
    if task.kept_ids is not None:
        state["kept_ids"] = torch.tensor(task.kept_ids)
    return safetensors.torch.save(state, {"shape": json.dumps(vars(model.shape))})


class TrainedModel:
    """`module` is the torch module, with the read-out in the target's own units. `curvature` is the final one."""

    def __init__(
        self, content: bytes, settings: Settings, build: Callable[[Shape], Predictor], read_corpus: Callable[[], Corpus]
    ) -> None:
        import safetensors.torch

        state = safetensors.torch.load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])  # `load` leaves the metadata out
        self._shape = Shape(**json.loads(header["__metadata__"]["shape"]))
        self._trained_ids: NDArray[np.int64] = state.pop("trained_ids").numpy()
        kept_ids = state.pop("kept_ids").numpy() if "kept_ids" in state else None
        self._tokens = TokenInputs(settings.data, self._shape, kept_ids, lambda: self._corpus)
        self._read_corpus = read_corpus
        with seeded(0):
            self.module = build(self._shape).eval()
        self.module.load_state_dict(state)
        body = self.module.body
        self.curvature = body.current_curvature() if isinstance(body, Body) else self.module.curvature

    @cached_property
    def labels(self) -> list[str]:
        """Name the columns of the probabilities that `predict` gives: classes or tokens. On a graph, the nodes."""
        if self._shape.predicts_tokens:
            return self._tokens.names()
        return list(self._corpus.names or ()) if self._shape.vocab_size else []

    @torch.no_grad()
    def predict(self, inputs: Sequence[Any]) -> NDArray[np.float32] | list[NDArray[np.float32]]:
        """Predict for each input: a text, a (question, passage) pair, token ids, two nodes, or [tokens, input_dim].

        With one target a row, it gives a number for each input, or probabilities [inputs, classes]. Otherwise it gives
        a list with an array [tokens, width] for each. In language modelling those are probabilities: of the next
        token, or of each token when it alone is hidden.
        """
        check_is_a_list(inputs)
        rows = [torch.from_numpy(self._row(item)) for item in inputs]
        if self._shape.pairwise and rows:
            batches = torch.stack(rows).split(4096)
            return torch.cat([self.module(pairs, pairs >= 0) for pairs in batches]).numpy().ravel()
        outputs = [self._predict_row(row).numpy() for row in rows]
        if not self._shape.pooled:
            return outputs
        stacked = np.array(outputs, np.float32)
        return stacked.reshape(-1, self._shape.outputs) if self._shape.categorical else stacked.ravel()

    def delta_hyperbolicity(
        self, ids: ArrayLike | None = None, *, relative: bool = False, curvature: float | None = None
    ) -> float:
        """Measure Gromov's δ of token embeddings or node encodings; with `relative`, 2δ over their diameter.

        It is exact for the given ids, at most 256. By default they are a fixed sample of 128 that occurred in training,
        which gives a lower bound for the whole table. Distances are at the model's own curvature, or at `curvature`.
        """
        sampled = np.random.RandomState(0).permutation(self._trained_ids)[:_SAMPLED_IDS]
        chosen = sampled if ids is None or not len(sampled) else self._tokens.checked(ids, "ids", MAX_POINTS)
        points = self._embeddings(chosen)
        c = self.curvature if curvature is None else curvature
        distances = 2 * tangent_add(-points[:, None], points[None], c).norm(dim=-1)
        delta = four_point_delta(distances)
        return 2 * delta / distances.max().item() if relative and delta else delta

    @torch.no_grad()
    def _embeddings(self, ids: NDArray[np.int64]) -> Tensor:
        """Return tangent vectors [ids, dim]: on a graph the nodes' encodings, and else rows of the token table."""
        if self._shape.pairwise:
            nodes = torch.cat([self.module.encode_alone(some) for some in torch.from_numpy(ids).split(4096)])
            return points_and_terms(nodes.double(), self.module.node_bias)[0]
        body = self.module.body
        if not isinstance(body, CurvedModel) or not self._shape.vocab_size:
            raise InputError("this needs a table of token embeddings on the Poincaré ball, and this model has none")
        return body.embedding.weight[ids].double()

    @cached_property
    def _corpus(self) -> Corpus:
        return self._read_corpus()

    @cached_property
    def _node_numbers(self) -> dict[str | None, int]:
        return {name: number for number, name in enumerate(self.labels)}

    def _predict_row(self, row: Tensor) -> Tensor:
        shape = self._shape
        mask = torch.ones(1, len(row), dtype=torch.bool)
        if shape.predicts_tokens and not shape.causal:
            each_hidden = row.repeat(len(row), 1).fill_diagonal_(shape.vocab_size - 1)
            features = torch.stack([self.module.features(ids[None], mask)[i] for i, ids in enumerate(each_hidden)])
        else:
            features = self.module.features(row[None], mask)
        outputs: Tensor = self.module.readout(features)
        return outputs.softmax(-1) if shape.categorical else outputs

    def _row(self, item: Any) -> NDArray[Any]:
        if self._shape.input_dim:
            return self._vectors(item)
        if self._shape.pairwise:
            return self._pair(item)
        return self._tokens.row(item)

    def _vectors(self, item: Any) -> NDArray[np.float32]:
        vectors = np.array(item, np.float32)
        shape = self._shape
        if vectors.shape[1:] != (shape.input_dim,) or not 0 < len(vectors) <= shape.max_length:
            reason = f"each must be [1 to {shape.max_length}, {shape.input_dim}], got {vectors.shape}"
            raise InputError(reason, "inputs")
        return vectors

    def _pair(self, item: Any) -> NDArray[np.int64]:
        if np.shape(item) != (2,):
            raise InputError(f"each must be the names of two nodes, got {quoted(item)}", "inputs")
        for node in item:
            if label_text(node) not in self._node_numbers:
                raise InputError(f"the graph has no node {quoted(node)}", "inputs")
        return np.array([self._node_numbers[label_text(node)] for node in item])

    def disk(self) -> Disk:
        """Lay the embeddings out in two dimensions, for `Sweep.plot`."""
        if not self._shape.vocab_size:
            raise InputError("this task's inputs are real vectors, so it has no embeddings to draw", "kind")
        corpus = self._corpus
        if self._shape.pairwise and corpus.edges is not None:
            disk = graph_disk(self._embeddings(np.arange(corpus.vocab_size)), self.curvature, self.labels, corpus.edges)
            without_terms = ", without their own terms" if self.module.node_bias else ""
            return replace(disk, description=disk.description + without_terms)
        own_ids = self._tokens.renumbered(np.arange(corpus.vocab_size))
        counts = np.bincount(own_ids, id_counts(corpus, np.arange(len(corpus.passages))))
        by_frequency = self._trained_ids[np.argsort(-counts[self._trained_ids], kind="stable")]
        names = self._tokens.names()
        return token_disk(self._embeddings(by_frequency), self.curvature, [names[i] for i in by_frequency])
