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
from hyt_core.training.checkpoints import State, UnusableCheckpoint, result_from
from hyt_core.training.engine import Engine, steps_until_diverged
from hyt_core.training.monitor import Monitor, Standing
from hyt_core.training.predictor import Body, CurvedModel, Predictor
from hyt_core.training.result import Epoch, Result, Scores, TaskFacts
from hyt_core.training.schedule import evaluations, total_steps
from hyt_core.training.trained import serialise_model

_RADIUS_ROWS = 64
_RECENT_STEPS = 50
_COUNTERS = ("_epoch", "_step", "_rows_trained", "_train_seconds", "_best", "_stopped")  # that a checkpoint holds


def train_in_steps(
    cell: Cell,
    corpus: Corpus | None,
    build_model: Callable[[Task], Predictor],
    build_engine: Callable[[Predictor, Task], Engine],
    monitor: Monitor,
) -> Result:
    """Build a cell's task, model and engine, and run the loop to its end."""
    started = time.perf_counter()
    task = build_task(cell.settings, corpus, cell.tokens, cell.seed)
    model = build_model(task)
    result = TrainingLoop(cell, task).run(build_engine(model, task), model, monitor)
    result = TaskFacts(task, cell.settings).added_to(result)
    return replace(result, trial_seconds=monitor.seconds_before + time.perf_counter() - started)


class TrainingLoop:
    """Decides what an engine trains on and when it is evaluated. The caller steps it, so a cohort can run many.

    Train on some `upcoming` batches, pass their losses to `record`, and repeat until there are none. How many are taken
    at a time changes nothing.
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
        self._order_before = self._order.get_state(legacy=False)  # from which this epoch's batches were drawn
        self._losses: list[float] = []  # of those that have been trained on
        self._train_seconds = 0.0
        self._history: list[Epoch] = []
        self._tested = Sums()  # at the latest evaluation
        self._best = math.inf
        self._stopped = False
        self._outcome = Result(status="ok")

    def run(self, engine: Engine, model: Predictor, monitor: Monitor) -> Result:
        """Step one engine to the end, from the monitor's checkpoint if it has one."""

        def load(state: State) -> None:
            self.load_state_dict(state["loop"])
            engine.load_state_dict(state["engine"])

        def state() -> State:
            return {"loop": self.state_dict(), "engine": engine.state_dict()}

        monitor.restore(engine.name, load)
        for batches in iter(lambda: self.upcoming(monitor.steps_at_once), []):
            before = time.perf_counter()
            losses = engine.train(batches)
            seconds = time.perf_counter() - before
            monitor.took(len(losses), seconds)
            self.record(losses, engine, seconds, has_diverged=not math.isfinite(losses[-1]))
            monitor.tick(self.step, lambda: [self.standing()], state)
        return replace(self.result(model), note=engine.note)

    @property
    def step(self) -> int:
        return self._step + len(self._losses)

    def upcoming(self, most: int) -> list[Rows]:
        """Return the next batches, up to the end of an epoch, or none if the trial has ended."""
        if not self._batches:
            self.next_epoch()
        return self._batches[len(self._losses) : len(self._losses) + most]

    def next_epoch(self) -> list[Rows]:
        """Draw the next epoch's batches, or none if the trial has ended."""
        if self._stopped:
            return []
        self._order_before = self._order.get_state(legacy=False)
        rows = self._order.permutation(self._task.train)
        size = self._train.batch_size
        self._batches = [rows[i : i + size] for i in range(0, len(rows), size)[: self._last_step - self._step]]
        return self._batches

    def record(self, losses: NDArray[np.float64], engine: Engine, seconds: float, *, has_diverged: bool) -> None:
        """Take the summed loss of each step. With `has_diverged`, the epoch ends here."""
        self._losses += losses.tolist()
        self._train_seconds += seconds
        if has_diverged or len(self._losses) == len(self._batches):
            self._epoch += 1
            self._end_epoch(steps_until_diverged(self._losses), engine)
            self._batches = []
            self._losses = []

    def standing(self) -> Standing:
        """Return the step, the steps, and the latest scores. The training loss is that of the last few steps."""
        scores = dict(self._history[-1].scores) if self._history else {}
        done = len(self._losses)
        if done:
            recent = slice(max(done - _RECENT_STEPS, 0), done)
            total = Sums({self._loss.name: sum(self._losses[recent])})
            scores |= self._scores("train", total, np.concatenate(self._batches[recent]))
        return self.step, self._step if self._stopped else self._last_step, scores

    def state_dict(self) -> State:
        """In the middle of an epoch it holds the generator as it was at the start, and the batches are drawn again."""
        return {name: getattr(self, name) for name in _COUNTERS} | {
            "order": self._order_before if self._batches else self._order.get_state(legacy=False),
            "losses": np.array(self._losses),
            "history": self._history,
            "outcome": vars(self._outcome),
        }

    def load_state_dict(self, state: State) -> None:
        for name in _COUNTERS:
            setattr(self, name, state[name])
        self._order.set_state(state["order"])
        self._history = [Epoch(*epoch) for epoch in state["history"]]
        self._outcome = result_from(state["outcome"])
        if self._outcome.scores and self._train.keep_weights and self._outcome.weights is None:
            raise UnusableCheckpoint("it lacks the best epoch's weights, which are now to be kept")
        self._losses = state["losses"].tolist()
        if self._losses:
            self.next_epoch()

    def _end_epoch(self, losses: NDArray[np.float64], engine: Engine) -> None:
        """Evaluate if that is due, and decide whether to stop."""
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
        result = replace(self._outcome, steps=self._step, history=self._history, train_seconds=self._train_seconds)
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
