"""What the training loop asks of an engine."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from hyt_core.tasks.objectives import Sums
from hyt_core.tasks.splits import Rows
from hyt_core.training.checkpoints import State

if TYPE_CHECKING:
    from hyt_core.training.predictor import Predictor


class Engine(Protocol):
    name: ClassVar[str]  # as in the column `engine`

    @property
    def note(self) -> str | None:
        """What it had to do without, if anything."""

    def train(self, batches: Sequence[Rows]) -> NDArray[np.float64]:
        """Take one step a batch. Returns each batch's summed loss before its step, up to the first non-finite one."""

    def evaluate(self, rows: Rows, *, clean: bool = False) -> Sums:
        """Return each measure of the objective, summed over the targets of `rows`. `clean` leaves out their noise."""

    def model(self, rows: Rows | None = None) -> "Predictor":
        """Return the torch model with the current weights. Given `rows`, it need be right only for their tokens."""

    def state_dict(self) -> State:
        """Return all that its further steps depend on. Its arrays may be views, and taking them changes nothing."""

    def load_state_dict(self, state: State) -> None:
        """Go on from a state of an engine that was built in the same way."""


def steps_until_diverged(losses: Iterable[float]) -> NDArray[np.float64]:
    """Collect losses up to and including the first that is not finite."""
    taken = []
    for loss in losses:
        taken.append(loss)
        if not math.isfinite(loss):
            break
    return np.array(taken)
