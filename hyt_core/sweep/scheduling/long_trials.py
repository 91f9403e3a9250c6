"""A sweep's long trials: their checkpoints in the store, and what the sweep's status says of them."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from hyt_core.store import Store, StoreError
from hyt_core.store.checkpoints import TrialIds, delete_checkpoint, read_checkpoint, write_checkpoint
from hyt_core.store.records import Definition, RunningTrial
from hyt_core.sweep.planning.cost import Clock
from hyt_core.sweep.planning.grid import Trial
from hyt_core.sweep.scheduling.shares import HandedOut
from hyt_core.training.checkpoints import Checkpoint, dropped_note

_LONG_SECONDS = 2  # a shorter trial is not shown
_RETRY_SECONDS = 30


@dataclass
class Resumed:
    """What the store holds of some unfinished trials."""

    checkpoints: dict[TrialIds, Checkpoint] = field(default_factory=dict)
    groups: dict[tuple[int, ...], str] = field(default_factory=dict)  # each one's indices among them, and its device
    notes: dict[int, str] = field(default_factory=dict)  # by index


class Checkpoints:
    """One sweep's access to the store's checkpoints. Failing to write one costs only what it would have saved."""

    def __init__(self, store: Store, log: logging.Logger) -> None:
        self._store = store
        self._log = log
        self._stored: set[str] = set()  # the first ids that are known to have a file
        self._unsaved: dict[TrialIds, Checkpoint] = {}
        self._next_try = 0.0
        self.warnings: list[str] = []

    def read(self, trials: Sequence[Trial], *, has_gpus: bool) -> Resumed:
        """Read those whose trials are all among these, and drop any that is damaged."""
        resumed = Resumed()
        index_of = {trial.id: index for index, trial in enumerate(trials)}
        self._stored = set(self._store.files.stamps("checkpoints"))
        for first_id in sorted(self._stored):
            try:
                found = read_checkpoint(self._store, first_id) if first_id in index_of else None
            except ValueError as error:
                self._log.warning("checkpoints/%s is damaged (%s); that trial starts again", first_id, error)
                resumed.notes[index_of[first_id]] = dropped_note("it was damaged")
                self.finished(first_id, had_one=True)
                continue
            if found and index_of.keys() >= set(found[0]):
                ids, checkpoint = found
                if len(ids) > 1 and checkpoint.device == "cuda" and not has_gpus:
                    resumed.notes[index_of[first_id]] = dropped_note("it is of a cohort on a GPU, and none is up")
                resumed.checkpoints[ids] = checkpoint
                resumed.groups[tuple(map(index_of.pop, ids))] = checkpoint.device
        return resumed

    def save(self, new: Mapping[TrialIds, Checkpoint], *, is_last: bool = False) -> None:
        """Write these, and now and then try again those that the store has refused."""
        self._unsaved |= new
        if not (new or is_last or time.monotonic() > self._next_try):
            return
        self.warnings = []
        self._next_try = time.monotonic() + _RETRY_SECONDS
        for ids, checkpoint in list(self._unsaved.items()):
            try:
                write_checkpoint(self._store, ids, checkpoint)
            except StoreError as error:
                self._log.warning("%s", error)
                self.warnings = [f"The latest checkpoint is only in the scheduler's memory: {error}."]
            else:
                self._stored.add(ids[0])
                del self._unsaved[ids]

    def finished(self, trial_id: str, *, had_one: bool) -> None:
        """Delete a finished trial's checkpoint. Most have none, and then the store is not asked."""
        self._unsaved = {ids: checkpoint for ids, checkpoint in self._unsaved.items() if ids[0] != trial_id}
        if had_one or trial_id in self._stored:
            with suppress(StoreError):  # `hyt prune` removes what is left
                delete_checkpoint(self._store, trial_id)


def running_trials(
    items: Sequence[tuple[HandedOut, Checkpoint | None]], own: Mapping[str, Trial], definition: Definition, clock: Clock
) -> list[RunningTrial]:
    """Describe the sweep's `own` trials among the running items. Those with the longest to go come first."""
    found = []
    for item, checkpoint in items:
        seconds = time.monotonic() - (item.since or math.inf)
        for place, trial_id in enumerate(item.ids if seconds >= _LONG_SECONDS else ()):
            trial = own.get(trial_id)
            if trial is None or (item.news.positions and place not in item.news.positions):  # a cohort in parts
                continue
            position = item.news.positions.get(place)
            left = position.seconds_left if position else None
            if left is None:
                left = clock.seconds_left_of(trial, position.seconds if position else seconds)
            shown = RunningTrial(
                trial_id=trial_id,
                arm=definition.variants[trial.variant].arm,
                curvature=trial.cell.curvature,
                tokens=trial.cell.tokens,
                seed=trial.cell.seed,
                step=position.step if position else None,
                steps=position.steps if position else None,
                scores=position.scores if position else {},
                seconds_left=left,
                checkpoint_step=checkpoint.step if checkpoint and checkpoint.finished <= place else None,
            )
            found.append(shown)
    return sorted(found, key=lambda one: -(one.seconds_left or 0))
