"""`kst`: the Kolmogorov-Arnold transformer as a learner. `hyt_core.models.kst` has its construction."""

from hyt_core.data.corpus import Corpus
from hyt_core.models.kind import Runtime
from hyt_core.models.one_pass import Fitted, OnePassKind
from hyt_core.settings import Cell, InputError, Settings
from hyt_core.tasks.task import Task

MAX_INPUTS = 20  # dn: there are at least 2 to this power cells


class KolmogorovArnold(OnePassKind):
    name = "kst"
    description = "the Kolmogorov-Arnold transformer"
    tasks = ("holder",)

    def fit(self, cell: Cell, task: Task, corpus: Corpus | None, runtime: Runtime) -> Fitted:
        from hyt_core.models.kst.regressor import CellRegressor

        samples = task.inputs.reshape(len(task.offsets) - 1, -1)  # [rows, n·d]
        model = CellRegressor(samples[task.train], task.targets.values(task.train)[:, 0], cell.settings.task.beta)
        return Fitted(lambda rows: model.predict(samples[rows]))

    def check(self, settings: Settings, corpus: Corpus | None, source: str | None) -> None:
        inputs = settings.task.d * settings.task.n
        if inputs > MAX_INPUTS:
            reason = f"d·n = {inputs} would make 2^{inputs} cells; the kst model's limit is {MAX_INPUTS}"
            raise InputError(reason, "task.n")

    def engine(self, settings: Settings, device: str) -> str:
        return "cells"  # the value that released stores have in that column
