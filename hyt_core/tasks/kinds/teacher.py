"""Targets from a frozen random HyT."""

from dataclasses import replace

import numpy as np
import torch

from hyt_core.data.random_streams import stream
from hyt_core.models.predictor import Shape, build_predictor
from hyt_core.settings import ModelSettings, Settings
from hyt_core.tasks.splits import lengths_of, tokens_of
from hyt_core.tasks.task import Task


@torch.no_grad()
def with_teacher_targets(task: Task, settings: Settings) -> Task:
    """The teacher is the default model at the student's width, whatever else the student is.

    Sinusoidal positions are not trained, so a teacher with any other `init_scale` would be beyond a default student.
    """
    shape = Shape(
        vocab_size=task.vocab_size,
        input_dim=0 if task.vocab_size else task.inputs.shape[1],
        max_length=int(np.diff(task.offsets).max()),
        outputs=0,
        pooled=False,
    )
    seed = int(stream("teacher", settings.task.seed).randint(2**32, 2**62, dtype=np.int64))
    teacher = build_predictor(ModelSettings(dim=settings.model.dim), settings.task.curvature, shape, seed)
    rows = np.concatenate([task.test, task.validation, task.train])
    table = np.empty((lengths_of(rows, task.offsets).sum(), settings.model.dim), np.float32)
    index, filled = np.zeros(len(task.inputs), np.int32), 0
    for piece in task.in_chunks(rows, 4096):
        outputs = teacher(*map(torch.from_numpy, task.padded(piece))).numpy()
        table[filled : filled + len(outputs)] = outputs
        index[tokens_of(piece, task.offsets)] = np.arange(filled, filled + len(outputs))
        filled += len(outputs)
    return replace(task, targets=replace(task.targets, table=table, index=index))
