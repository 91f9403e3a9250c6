"""What a running trial tells its worker between steps: how far it has come, and now and then a checkpoint."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hyt_core.settings import InputError
from hyt_core.training.checkpoints import Checkpoint, State, UnusableCheckpoint, decode_state, encode_state, result_from
from hyt_core.training.result import Result, Scores

_POSITION_SECONDS = 2  # between two positions. A shorter trial sends nothing
_STRETCH_SECONDS = 0.1  # of steps that an engine takes in one call


@dataclass(frozen=True, kw_only=True)
class Position:
    """How far one cell has come."""

    step: int
    steps: int | None  # unless it stops early. None for a function
    scores: Scores  # the latest of each
    seconds: float  # so far, with those before its checkpoint
    seconds_left: float | None


Positions = dict[int, Position]  # by the cell's place in its work item
Standing = tuple[int, int | None, Scores]  # a cell's step, its steps and its latest scores


class Monitor:
    """Serves one work item. `send` is given `Positions` and checkpoints, and `resume` is one to go on from."""

    def __init__(
        self,
        send: Callable[[Positions | Checkpoint], None] | None = None,
        interval: float = math.inf,
        resume: Checkpoint | None = None,
        device: str = "cpu",
    ) -> None:
        self.send = send
        self._interval = interval
        self._device = device
        self._resume = resume
        self._saved: State | None = None
        self.setbacks = resume.setbacks if resume else 0
        self.note: str | None = None  # on a checkpoint that was dropped, or could not be taken
        self.steps_at_once = 1
        self.turn_to([], members=1)

    def earlier(self) -> tuple[list[Result], int] | None:
        """Return what `turn_to` had been given when the checkpoint was taken, if there is one."""
        saved = self._decoded()
        return (list(map(result_from, saved["finished"])), saved["members"]) if saved else None

    def start_again(self, note: str) -> None:
        self._resume = self._saved = None
        self.note = note
        self.setbacks += 1
        self.turn_to([], members=1)

    def turn_to(self, finished: Sequence[Result], members: int) -> None:
        """Start the clock for the next cells of a work item. Checkpoints carry the results of those before them."""
        self._finished = list(finished)
        self._members = members
        self._started = self._last_checkpoint = self._last_position = time.monotonic()
        self.seconds_before = 0.0  # that these cells had taken by their checkpoint
        self._first_tick: tuple[float, int] | None = None

    def restore(self, engine: str, load: Callable[[State], None]) -> None:
        """Pass the checkpoint's state to `load`, if there is one that has not been used yet."""
        saved = self._decoded()
        self._resume = self._saved = None
        self._engine = engine
        if saved is None:
            return
        if saved["engine"] != engine:
            raise UnusableCheckpoint(f"it is of the {saved['engine']} engine, and this is the {engine} engine")
        try:
            load(saved["trial"])
        except (LookupError, ValueError, TypeError, RuntimeError) as error:
            if "out of memory" in str(error):  # on a GPU; the checkpoint is sound
                raise
            raise UnusableCheckpoint(f"it does not fit the model ({type(error).__name__})") from error
        self.seconds_before = saved["seconds"]

    def took(self, steps: int, seconds: float) -> None:
        """Choose how many steps to take next, so that ticks come often and cost little."""
        self.steps_at_once = max(min(int(_STRETCH_SECONDS * steps / max(seconds, 1e-9)), 8 * self.steps_at_once), 1)

    def tick(self, step: int, standings: Callable[[], list[Standing]], state: Callable[[], State | None]) -> None:
        """Send what is due. Call it where the state is whole; the two functions are called only when needed."""
        if self.send is None:
            return
        now = time.monotonic()
        self._first_tick = self._first_tick or (now, step)
        seconds = self.seconds_before + now - self._started
        if now - self._last_position >= _POSITION_SECONDS:
            self._last_position = now
            self.send(self._positions(standings(), step, now, seconds))
        if now - self._last_checkpoint >= self._interval:
            try:
                checkpoint = self._checkpoint(step, seconds, state)
            except Exception as error:  # which must not cost the trial. It is tried again after the interval
                why = error.reason if isinstance(error, InputError) else f"of a {type(error).__name__}: {error}"
                self.note = f"A trial could not take a checkpoint, because {why}."
                self._last_checkpoint = now
                return
            if checkpoint:
                self._last_checkpoint = now
                self.send(checkpoint)

    def _positions(self, standings: list[Standing], step: int, now: float, seconds: float) -> Positions:
        assert self._first_tick
        since, first_step = self._first_tick
        pace = (now - since) / (step - first_step) if step > first_step else None
        positions = {}
        for place, (own, steps, scores) in enumerate(standings, len(self._finished)):
            left = None if steps is None or pace is None else round((steps - own) * pace, 1)
            finite = {name: score for name, score in scores.items() if math.isfinite(score)}
            positions[place] = Position(step=own, steps=steps, scores=finite, seconds=seconds, seconds_left=left)
        return positions

    def _checkpoint(self, step: int, seconds: float, state: Callable[[], State | None]) -> Checkpoint | None:
        trial = state()
        if trial is None:
            return None
        around = {"finished": list(map(vars, self._finished)), "members": self._members, "seconds": seconds}
        return Checkpoint(
            setbacks=self.setbacks,
            finished=len(self._finished),
            step=step,
            seconds=seconds + sum(result.trial_seconds or 0 for result in self._finished),
            device=self._device,
            content=encode_state(around | {"engine": self._engine, "trial": trial}),
        )

    def _decoded(self) -> State | None:
        if self._resume and self._saved is None:
            try:
                self._saved = decode_state(self._resume.content)
            except (ValueError, EOFError, LookupError) as error:
                raise UnusableCheckpoint("it cannot be read") from error
        return self._saved
