"""What the scheduler gives a worker, and what it gets back."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

from hyt_core.models.kind import Activity
from hyt_core.settings import Cell
from hyt_core.store.records import Workplace
from hyt_core.training.checkpoints import Checkpoint
from hyt_core.training.monitor import Positions
from hyt_core.training.result import Result


@dataclass(frozen=True)
class WorkerType:
    """The resources that a worker holds, and the code that it runs. It is reused only for work of its own type.

    A user's code can change any state of its process, such as torch's autocast, and no list of flags to reset would be
    complete. So a worker that has run some never trains anything else.
    """

    cpus: float
    gpus: float
    code: str | None = None  # `Variant.code`
    workplace: Workplace | None = field(default=None, hash=False)  # where that code finds its imports


@dataclass(frozen=True, kw_only=True, eq=False)
class WorkItem:
    """One Tune trial: a cell, or a cohort of them."""

    cells: list[Cell]
    worker: WorkerType
    corpus: Any = None  # from `inputs.broadcast`, so that a node's workers share the arrays
    source: Any = None  # the same, for the user's code
    environment: dict[str, str] = field(default_factory=dict)  # names the plug-ins of `worker.code`, and no others
    needs_cuda: bool = False
    timeout: float | None = None  # seconds, with those before its checkpoint
    checkpoint_seconds: float = math.inf
    resume: Checkpoint | None = None

    def __deepcopy__(self, memo: object) -> Self:
        """Tune copies a trial's configuration several times, and a work item never changes."""
        return self


@dataclass(frozen=True, kw_only=True)
class News:
    """What a running work item has to tell."""

    activity: Activity | None = None
    positions: Positions = field(default_factory=dict)
    checkpoint: Checkpoint | None = None  # only if it is new


@dataclass
class Outcome:
    """How a work item ended. It has results, or one of the two reasons for having none."""

    results: list[Result] = field(default_factory=list)  # one for each cell
    gpu_problem: str | None = None  # the cells should go to a CPU
    death: str | None = None  # of its worker; empty if the work item cannot have been the cause, as in a pre-emption
    traceback: str | None = None  # of that death
    output: str | None = None  # the end of what was printed before it
