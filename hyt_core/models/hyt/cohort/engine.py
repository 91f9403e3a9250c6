"""A cohort's weights, optimiser and step; and each member, seen as an engine."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hyt_core.models.hyt.cohort.data import Batch, DeviceData
from hyt_core.models.hyt.cohort.model import BatchedPredictor, take_rows
from hyt_core.models.hyt.cohort.operations import Operations
from hyt_core.models.hyt.cohort.tables import Table
from hyt_core.settings import Settings
from hyt_core.tasks.objectives import Sums
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.task import Task
from hyt_core.training.checkpoints import State
from hyt_core.training.cuda_graphs import GraphedStep
from hyt_core.training.engine import steps_until_diverged
from hyt_core.training.numerics import CLIP_EPSILON
from hyt_core.training.predictor import Predictor
from hyt_core.training.schedule import total_steps

_EMBEDDING, _POSITIONS, _CURVATURE = "body.embedding.weight", "body.positions", "body.log_curvature_ratio"
_DENSE = "dense"  # a table of all the other parameters, end to end
_DENSE_WIDTH = 128
_SLOTS_AT_ONCE = 2**21  # that are packed together, over steps and members
_MOST_TOKENS_KEPT = 500_000  # of a held-out set; 136 bytes each
_NUMBERS_AT_ONCE = {"cpu": 2**20, "cuda": 2**25}  # in one tensor of an evaluation


class Cohort:
    """All members take every step, each on a batch of its own.

    They share a model's shape, and may differ in curvature, seed, initial scale, learning rate and weight decay.
    """

    def __init__(
        self,
        models: Sequence[Predictor],
        tasks: Sequence[Task],
        settings: Sequence[Settings],
        device: str,
        operations: Operations,
    ) -> None:
        self._models, self._tasks, self._settings, self._operations = models, tasks, settings[0], operations
        self._shape = models[0].shape
        self._objective = task_kind(settings[0].task.kind).objective
        self._every_token = tasks[0].scored(tasks[0].train[:1], 0) is None
        self._data = DeviceData(tasks, device, every_id=settings[0].train.keep_weights)  # other ids affect nothing
        self._held_out: dict[tuple[Task, bytes], list[Batch]] = {}
        self._steps_taken = 0
        self._step_count = torch.zeros((), dtype=torch.int64, device=device)
        self._log_c = torch.tensor([model.curvature for model in models], dtype=torch.float64).log().float().to(device)

        parameters = dict(models[0].named_parameters())
        looked_up = [
            name
            for name in ((_EMBEDDING, _POSITIONS) if self._shape.vocab_size else (_POSITIONS,))
            if name in parameters
        ]
        self._dense_shapes = {
            name: value.shape for name, value in parameters.items() if name not in (*looked_up, _CURVATURE)
        }
        self._fixed = {name: self._stacked(name).to(device) for name, _ in models[0].named_buffers()}
        trains = [one.train for one in settings]
        steps = [total_steps(train, len(task.train)) for train, task in zip(trains, tasks, strict=True)]
        initial = {name: self._stacked(name) for name in looked_up} | {_DENSE: self._dense_rows()}
        self.tables = {name: Table.of(weights, trains, steps, self._step_count) for name, weights in initial.items()}
        if settings[0].model.learn_curvature:
            ratios = torch.stack([model.state_dict().get(_CURVATURE, torch.zeros(())) for model in models])
            undecayed = [replace(train, weight_decay=0) for train in trains]
            self.tables[_CURVATURE] = Table.of(ratios.view(-1, 1, 1), undecayed, steps, self._step_count)
        self._every_row = {name: table.every_row() for name, table in self.tables.items()}
        self._losses = torch.zeros(len(models), device=device)
        self._graphed: GraphedStep[Batch] = GraphedStep(enabled=device == "cuda" and operations.can_be_graphed)

    @property
    def note(self) -> str | None:
        return self._graphed.note

    def train(self, batches: Sequence[Sequence[Rows]]) -> NDArray[np.float64]:
        """Return losses [members, steps] for each member's batches; one that has ended gives none."""
        task = self._tasks[0]
        count = max(map(len, batches))
        tokens = len(batches) * self._settings.train.batch_size * task.count_tokens(task.train) / len(task.train)
        losses = self._losses.new_empty(count, len(batches))
        rows = min(self._settings.train.batch_size, max(len(one.train) for one in self._tasks))
        at_once = max(int(_SLOTS_AT_ONCE / tokens), 1)
        for start in range(0, count, at_once):
            numbers = range(self._steps_taken + 1, self._steps_taken + 1 + min(at_once, count - start))
            steps = self._data.pack(self._tasks, [own[start : start + at_once] for own in batches], numbers, rows)
            for step in range(len(numbers)):
                self._graphed(self._step, steps[step])
                losses[start + step].copy_(self._losses)
            self._steps_taken += len(numbers)
        return losses.T.cpu().double().numpy()

    @torch.no_grad()
    def evaluate(self, member: int, rows: Rows, clean: bool) -> Sums:
        task = self._tasks[member]
        own = slice(member, member + 1)
        sums = Sums()
        on_the_device = defaultdict(list)
        budget = _NUMBERS_AT_ONCE[self._losses.device.type]
        for batch in self._held_out_batches(task, rows, budget):
            predictor, features = self._forward(self._inputs(batch, own), batch, own)
            real = batch.targets.real[0].bool()
            targets = self._data.target_values(batch.targets, None if clean else self._data.noise_scales[own])[0, real]
            at_once = max(budget // max(task.outputs, 1), 1)
            for some, wanted in zip(features[:, real].split(at_once, 1), targets.split(at_once), strict=True):
                outputs = predictor.read_out(some)[0]
                sums.add_classes(task, outputs, wanted)
                for name, total in self._objective.sums(outputs, wanted).items():
                    on_the_device[name].append(total)
        sums.add({name: torch.stack(totals).double().sum() for name, totals in on_the_device.items()})
        return sums

    @torch.no_grad()
    def model(self, member: int) -> Predictor:
        model = self._models[member]
        own = slice(member, member + 1)
        current = {}
        for name, table in self.tables.items():
            self._operations.advance(table.part(own), self._every_row[name][own], None)
            current[name] = table.weights[own].cpu()
        current |= self._split(current[_DENSE])
        for name, parameter in model.named_parameters():
            kept = self._kept(name)
            parameter[kept] = current[name].view_as(parameter[kept])
        return model

    def state_dict(self) -> State:
        tables = {name: [one.numpy(force=True) for one in table.changing()] for name, table in self.tables.items()}
        return {"steps": self._steps_taken, "tables": tables}

    def load_state_dict(self, state: State) -> None:
        self._steps_taken = state["steps"]
        for name, table in self.tables.items():
            for tensor, saved in zip(table.changing(), state["tables"][name], strict=True):
                tensor.copy_(torch.from_numpy(saved))

    def _held_out_batches(self, task: Task, rows: Rows, budget: int) -> Iterable[Batch]:
        """Pack a held-out set in chunks. One of moderate size is packed once, for all epochs and members."""
        key = (task, rows.tobytes())
        if key not in self._held_out:
            model = self._settings.model
            chunks = task.in_chunks(rows, budget // max(model.dim, model.hidden, 3 * model.heads * model.head_dim, 64))
            batches = (self._data.pack([task], [[chunk]], [0])[0].compact() for chunk in chunks)
            if task.count_tokens(rows) > _MOST_TOKENS_KEPT:
                return batches
            self._held_out[key] = list(batches)
        return self._held_out[key]

    def _step(self, batch: Batch) -> None:
        everyone = slice(None)
        inputs = {
            name: value.requires_grad_(name in self.tables) for name, value in self._inputs(batch, everyone).items()
        }
        predictor, features = self._forward(inputs, batch, everyone)
        targets = self._data.target_values(batch.targets, self._data.noise_scales)
        real = batch.targets.real
        losses = torch.where(real.bool(), self._each_loss(predictor.read_out(features), targets), 0).sum(1)
        loss = (losses / real.sum(1).clamp_min(1)).sum()
        trained = [inputs[name] for name in self.tables]
        found = torch.autograd.grad(loss, trained, materialize_grads=True)  # on a line, the curvature has no part
        self._losses.copy_(losses.detach())

        rows, gradients = dict(self._every_row), dict(zip(self.tables, found, strict=True))
        for name, lookup in ((_EMBEDDING, batch.inputs), (_POSITIONS, batch.positions)):
            if name in self.tables:
                rows[name] = lookup.rows
                gradients[name] = self._operations.sum_runs(
                    gradients[name], lookup.order, batch.slots.number, lookup.runs
                )
        clip = self._settings.train.clip
        if clip:
            norms = torch.stack([gradient.norm(dim=(1, 2)) for gradient in gradients.values()]).norm(dim=0)
            scales = (clip / (norms + CLIP_EPSILON)).clamp_max(1)[:, None, None]
            gradients = {name: gradient * scales for name, gradient in gradients.items()}
        for name, table in self.tables.items():
            self._operations.advance(table, rows[name], gradients[name])
        self._step_count.add_(1)

    def _each_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        losses: Tensor
        if self._shape.categorical:
            losses = nn.functional.cross_entropy(outputs.flatten(0, 1), targets.flatten().long(), reduction="none")
        else:
            losses = nn.functional.mse_loss(outputs, targets, reduction="none").sum(-1)
        return losses.view(outputs.shape[:2])

    def _inputs(self, batch: Batch, members: slice) -> dict[str, Tensor]:
        """Return what a forward pass reads of each table: all of it, or its rows for the batch's slots."""
        read = {name: table.weights[members].detach() for name, table in self.tables.items()}
        for name, lookup in ((_EMBEDDING, batch.inputs), (_POSITIONS, batch.positions)):
            if name in self.tables:
                self._operations.advance(self.tables[name].part(members), lookup.rows, None)
                read[name] = take_rows(read[name], lookup.read)
            elif name == _POSITIONS:
                read[name] = take_rows(self._fixed[name][members], lookup.read)
            else:
                read[name] = self._data.inputs[lookup.read]
        return read

    def _forward(self, inputs: dict[str, Tensor], batch: Batch, members: slice) -> tuple[BatchedPredictor, Tensor]:
        weights = self._split(inputs[_DENSE]) | {name: value[members] for name, value in self._fixed.items()}
        log_c = self._log_c[members] + inputs[_CURVATURE].flatten() if _CURVATURE in inputs else self._log_c[members]
        predictor = BatchedPredictor(weights, log_c, self._settings.model, self._shape, self._operations)
        return predictor, predictor.features(
            inputs[_EMBEDDING], inputs[_POSITIONS], batch, every_token=self._every_token
        )

    def _split(self, dense: Tensor) -> dict[str, Tensor]:
        flat = dense.flatten(1)
        sizes = [shape.numel() for shape in self._dense_shapes.values()]
        parts = flat.split([*sizes, flat.shape[1] - sum(sizes)], dim=1)
        return {
            name: part.view(len(flat), *shape)
            for (name, shape), part in zip(self._dense_shapes.items(), parts, strict=False)
        }

    def _dense_rows(self) -> Tensor:
        flat = torch.cat([self._stacked(name).view(len(self._models), -1) for name in self._dense_shapes], dim=1)
        return nn.functional.pad(flat, (0, -flat.shape[1] % _DENSE_WIDTH)).view(len(flat), -1, _DENSE_WIDTH)

    def _stacked(self, name: str) -> Tensor:
        tensors = (dict(model.named_buffers()) | dict(model.named_parameters()) for model in self._models)
        return torch.stack([own[name].detach()[self._kept(name)] for own in tensors])

    def _kept(self, name: str) -> Tensor | EllipsisType:
        return torch.from_numpy(self._data.vocabulary).long() if name == _EMBEDDING and self._shape.vocab_size else ...


@dataclass(frozen=True)
class Member:
    name: ClassVar[str] = "cohort"
    cohort: Cohort
    number: int

    @property
    def note(self) -> str | None:
        return self.cohort.note

    def train(self, batches: Sequence[Rows]) -> NDArray[np.float64]:
        """For a cohort of one."""
        return steps_until_diverged(self.cohort.train([batches])[0])

    def evaluate(self, rows: Rows, *, clean: bool = False) -> Sums:
        return self.cohort.evaluate(self.number, rows, clean)

    def model(self, rows: Rows | None = None) -> Predictor:
        return self.cohort.model(self.number)

    def state_dict(self) -> State:
        return self.cohort.state_dict()

    def load_state_dict(self, state: State) -> None:
        self.cohort.load_state_dict(state)
