"""`teacher`: imitate a frozen random HyT, on a source's tokens or, without a source, on random vectors."""

from dataclasses import replace

import numpy as np

from hyt_core.data.corpus import Corpus
from hyt_core.data.random_streams import stream
from hyt_core.data.sources import LOCAL, SourceAccess
from hyt_core.settings import DataSettings, ModelSettings, Settings
from hyt_core.tasks.kind import ALL_ENGINES, TaskKind
from hyt_core.tasks.objectives import SquaredError
from hyt_core.tasks.samples import check_generated, uniform_samples
from hyt_core.tasks.splits import tokens_of
from hyt_core.tasks.targets import Targets
from hyt_core.tasks.task import Task


class Teacher(TaskKind):
    name = "teacher"
    description = "imitating a frozen random HyT"
    own_settings = ("task.curvature",)
    objective = SquaredError()
    engines = ALL_ENGINES
    default_noise = 0.1
    truth_known = True
    target_settings = ("model.dim",)
    headline = "excess"

    def load(self, data: DataSettings, access: SourceAccess = LOCAL) -> Corpus | None:
        return None if data.source is None else super().load(data, access)

    def build(self, settings: Settings, corpus: Corpus | None, tokens: int, seed: int) -> Task:
        if corpus is None:
            task = uniform_samples(settings, tokens, seed, width=settings.model.dim, pooled=False)
        else:
            task = self.corpus_task(settings, corpus, tokens, seed)
        return replace(task, targets=_teacher_outputs(task, settings))

    def check_size(self, settings: Settings, corpus: Corpus | None, tokens: int) -> None:
        check_generated(settings, tokens, self.test_tokens(settings, corpus), settings.model.dim)


def _teacher_outputs(task: Task, settings: Settings) -> Targets:
    """Run the teacher on every row that the trial uses.

    The teacher is the default model at the student's width, whatever else the student is. Sinusoidal positions are
    not trained, so a teacher with any other `init_scale` would be beyond a default student.
    """
    import torch

    from hyt_core.models.hyt.definition import hyt_predictor
    from hyt_core.training.predictor import seeded

    shape = task.shape(max_length=int(np.diff(task.offsets).max()))
    seed = int(stream("teacher", settings.task.seed).randint(2**32, 2**62, dtype=np.int64))
    with seeded(seed):
        teacher = hyt_predictor(ModelSettings(dim=settings.model.dim), settings.task.curvature, shape)
    rows = np.concatenate([task.test, task.validation, task.train])
    table = np.empty((task.count_tokens(rows), settings.model.dim), np.float32)
    index = np.zeros(len(task.inputs), np.int32)
    filled = 0
    for chunk in task.in_chunks(rows, 4096):
        with torch.no_grad():
            outputs = teacher(*map(torch.from_numpy, task.padded(chunk))).numpy()
        table[filled : filled + len(outputs)] = outputs
        index[tokens_of(chunk, task.offsets)] = np.arange(filled, filled + len(outputs))
        filled += len(outputs)
    return replace(task.targets, table=table, index=index)
