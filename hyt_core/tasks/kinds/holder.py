"""`holder`: learn a β-Hölder function of random vectors. Its best rate is known, so it checks the instrument."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.data.sources import LOCAL, SourceAccess
from hyt_core.settings import DataSettings, InputError, Settings
from hyt_core.tasks.kind import ALL_ENGINES, TaskKind
from hyt_core.tasks.objectives import SquaredError
from hyt_core.tasks.samples import check_generated, uniform_samples
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.task import Task


class Holder(TaskKind):
    name = "holder"
    description = "regression on a Hölder function of random vectors"
    own_settings = ("task.beta", "task.d", "task.n")
    objective = SquaredError()
    engines = ALL_ENGINES
    default_noise = 0.1
    truth_known = True
    headline = "excess"

    def load(self, data: DataSettings, access: SourceAccess = LOCAL) -> None:
        if data.source not in (None, "synthetic"):
            raise InputError("the holder task draws its own samples; leave the source out", "data.source")

    def build(self, settings: Settings, corpus: Corpus | None, tokens: int, seed: int) -> Task:
        task = uniform_samples(settings, tokens, seed, width=settings.task.d, pooled=True)
        samples = task.inputs.reshape(len(task.offsets) - 1, -1)  # [rows, n·d]
        values = holder_function(samples, settings.task.beta).astype(np.float32)[:, None]
        return replace(task, targets=replace(task.targets, table=values), outputs=1)

    def table(self, task: Task, corpus: Corpus | None, rows: Rows) -> dict[str, Any]:
        samples = task.inputs.reshape(len(task.offsets) - 1, -1)[rows]  # [rows, n·d]
        inputs = {f"x{number}": column for number, column in enumerate(samples.T, 1)}
        return inputs | {"target": task.targets.values(rows)[:, 0]}

    def check_size(self, settings: Settings, corpus: Corpus | None, tokens: int) -> None:
        check_generated(settings, tokens, self.test_tokens(settings, corpus), settings.task.d)

    def minimax_exponent(self, settings: Settings) -> float:
        task = settings.task
        return task.beta / (2 * task.beta + task.d * task.n)


def holder_function(x: NDArray[np.float32], beta: float) -> NDArray[np.float64]:
    """Return Σ_p g(x_p)/√D over the last axis. g(x) = x at β = 1, and below that a rough Takagi function."""
    wide = x.astype(np.float64)
    if beta < 1:
        wide = sum((2 ** (1 - k * beta) * np.abs(2**k * wide - np.round(2**k * wide)) for k in range(24)), wide * 0)
    return np.asarray(wide.sum(-1) / np.sqrt(x.shape[-1]))
