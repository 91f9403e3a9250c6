"""The training loop of one trial: its batches, its evaluations, when it stops and what it reports."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.data.random_streams import stream
from hyt_core.settings import Cell
from hyt_core.tasks.metrics import Part
from hyt_core.tasks.objectives import Sums
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.splits import Rows, lengths_of
from hyt_core.tasks.task import Task
from hyt_core.training.engine import Engine
from hyt_core.training.predictor import Body, CurvedModel, Predictor
from hyt_core.training.result import Epoch, Result, Scores, TaskFacts
from hyt_core.training.schedule import evaluations, total_steps
from hyt_core.training.trained import serialise_model

_RADIUS_ROWS = 64


def train_in_steps(
    cell: Cell,
    corpus: Corpus | None,
    build_model: Callable[[Task], Predictor],
    build_engine: Callable[[Predictor, Task], Engine],
) -> Result:
    """Build a cell's task, model and engine, and run the loop to its end."""
    started = time.perf_counter()
    task = build_task(cell.settings, corpus, cell.tokens, cell.seed)
    model = build_model(task)
    result = TaskFacts(task, cell.settings).added_to(TrainingLoop(cell, task).run(build_engine(model, task), model))
    return replace(result, trial_seconds=time.perf_counter() - started)


class TrainingLoop:
    """Decides what an engine trains on and when it is evaluated. The caller steps it, so a cohort can run many.

    Call `next_epoch`, train on its batches, pass their losses to `record`, and repeat until there are no batches.
    """

    def __init__(
        self,
        cell: Cell,
        task: Task,
        most_evaluations: float = math.inf,
        serialise: Callable[[Predictor, Task], bytes] = serialise_model,
    ) -> None:
        self._serialise = serialise
        self._task, self._train = task, cell.settings.train
        self._kind = task_kind(cell.settings.task.kind)
        self._loss = self._kind.objective.measures[0]
        self._order = stream("batches", cell.seed)
        per_epoch = math.ceil(len(task.train) / self._train.batch_size)
        self._last_step = total_steps(self._train, len(task.train))
        epochs = self._last_step / per_epoch
        most_evaluations = min(most_evaluations, evaluations(self._train), task.most_evaluations)
        self._evaluate_every = math.ceil(epochs / most_evaluations)
        if self._train.patience:
            self._evaluate_every = 1
        self._epoch = self._step = self._rows_trained = 0
        self._batches: list[Rows] = []
        self._history: list[Epoch] = []
        self._tested = Sums()  # at the latest evaluation
        self._best = math.inf
        self._stopped = False
        self._outcome = Result(status="ok")

    def run(self, engine: Engine, model: Predictor) -> Result:
        """Step one engine to the end."""
        train_seconds = 0.0
        for batches in iter(self.next_epoch, []):
            before = time.perf_counter()
            losses = engine.train(batches)
            train_seconds += time.perf_counter() - before
            self.record(losses, engine)
        return replace(self.result(model), train_seconds=train_seconds)

    def next_epoch(self) -> list[Rows]:
        """Return the next epoch's batches, or none if the trial has ended."""
        if self._stopped:
            return []
        rows = self._order.permutation(self._task.train)
        size = self._train.batch_size
        self._batches = [rows[i : i + size] for i in range(0, len(rows), size)[: self._last_step - self._step]]
        self._epoch += 1
        return self._batches

    def record(self, losses: NDArray[np.float64], engine: Engine) -> None:
        """Take the summed loss of each of the epoch's steps, evaluate if it is due, and decide whether to stop."""
        self._step += len(losses)
        self._stopped = self._step == self._last_step
        self._rows_trained += sum(map(len, self._batches[: len(losses)]))
        trained = self._scores("train", Sums({self._loss.name: losses.sum()}), np.concatenate(self._batches))
        if not _all_finite(trained):
            return self._diverge("training loss")
        if self._epoch % self._evaluate_every and not self._stopped:
            return None
        held_out = self._evaluate(engine)
        if not _all_finite(held_out):
            return self._diverge("held-out error")
        self._history.append(Epoch(self._epoch, self._step, trained | held_out))
        if self._train.patience:
            deciding = self._kind.objective.main.metric("validation")
            self._stop_early(deciding.flipped(held_out[deciding.name]), engine)
        elif self._stopped:
            self._outcome = self._measure(engine)
        return None

    def result(self, model: Predictor) -> Result:
        result = replace(self._outcome, steps=self._step, history=self._history)
        result.parameters, result.parameters_non_embedding = model.count_parameters()
        task = self._task
        lengths = lengths_of(task.train, task.offsets)
        an_epoch = model.training_flops(lengths, task.count_targets(task.train), task.negatives)
        result.train_flops = an_epoch * self._rows_trained / len(task.train)
        return result

    def _evaluate(self, engine: Engine) -> Scores:
        task = self._task
        self._tested = engine.evaluate(task.test)
        scores = self._scores("test", self._tested, task.test)
        if len(task.validation):
            scores |= self._scores("validation", engine.evaluate(task.validation), task.validation)
        return scores

    def _scores(self, part: Part, sums: Sums, rows: Rows) -> Scores:
        return self._kind.objective.scores_from_sums(part, sums, self._task, rows)

    def _stop_early(self, validation_error: float, engine: Engine) -> None:
        """Keep the result of the best epoch so far, and stop `patience` epochs after it."""
        if validation_error < self._best:
            self._best = validation_error
            self._outcome = replace(self._measure(engine), best_epoch=self._epoch)
        elif self._epoch - (self._outcome.best_epoch or 0) == self._train.patience:
            self._stopped = True

    def _diverge(self, what: str) -> None:
        self._stopped = True
        self._outcome = Result(status="diverged", error=f"the {what} is not finite at step {self._step}")

    @torch.no_grad()
    def _measure(self, engine: Engine) -> Result:
        """Return the result that the trial would have if it ended with the current weights."""
        task, sample = self._task, self._task.test[:_RADIUS_ROWS]
        result = Result(
            status="ok", scores=dict(self._history[-1].scores), worst_classes=self._tested.worst_classes(task)
        )
        if self._kind.truth_known:
            result.scores[self._loss.column("excess")] = self._excess(engine)
        model = engine.model(None if self._train.keep_weights else sample)
        if isinstance(model.body, CurvedModel) and model.body.blocks:  # the radius tells of their residual branches
            device = next(model.parameters()).device
            inputs, mask = (torch.from_numpy(array).to(device) for array in task.padded(sample))
            if task.pairwise:  # each node is encoded alone
                inputs = inputs.reshape(-1, 1)
                mask = mask.reshape(-1, 1)
            curvature = model.body.current_curvature()
            result.radius = math.sqrt(curvature) * model.body.embed(inputs)[mask].norm(dim=-1).mean().item()
        if isinstance(model.body, Body) and model.body.log_curvature_ratio is not None:
            result.learned_curvature = model.body.current_curvature()
        if self._train.keep_weights:
            result.weights = self._serialise(model, task)
        return result

    def _excess(self, engine: Engine) -> float:
        """Score the test set against its targets without their noise."""
        task = self._task
        column = self._loss.column("test")
        if not task.targets.noise:
            return self._history[-1].scores[column]
        return self._scores("test", engine.evaluate(task.test, clean=True), task.test)[column]


def _all_finite(scores: Scores) -> bool:
    return all(map(math.isfinite, scores.values()))
