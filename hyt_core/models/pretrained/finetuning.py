"""Fine-tune a pretrained encoder with the training loop, and load the result."""

import itertools
import time
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.models.kind import Runtime
from hyt_core.models.pretrained.encoder import Encoder
from hyt_core.models.pretrained.kind import load_encoder
from hyt_core.models.text.kept import TextModel, pack, unpack
from hyt_core.settings import Cell, Settings
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.shape import Shape
from hyt_core.tasks.task import Task
from hyt_core.training.isolation import isolated
from hyt_core.training.loop import TrainingLoop
from hyt_core.training.predictor import Predictor, seeded
from hyt_core.training.reference import ReferenceEngine
from hyt_core.training.result import Result, TaskFacts


def finetune(cell: Cell, corpus: Corpus, runtime: Runtime, evaluations: int, packages: tuple[str, ...]) -> Result:
    settings = cell.settings
    with isolated(cell.seed, runtime.device, runtime.threads):
        with seeded(cell.seed):  # transformers draws the weights that the files need not have
            encoder = load_encoder(settings, runtime)
        started = time.perf_counter()
        asked = build_task(settings, corpus, cell.tokens, cell.seed)
        task = _in_its_own_tokens(asked, corpus, encoder)
        shape = task.shape(settings.data.max_length)
        with seeded(cell.seed):
            model = Predictor(encoder, encoder.width, 0.0, shape).starting_from(task.prior)

        def serialise(model: Predictor, task: Task) -> bytes:
            arrays = {name: weight.cpu().numpy() for name, weight in model.state_dict().items()}
            return pack(arrays, task, shape=vars(shape))

        loop = TrainingLoop(cell, task, evaluations, serialise)
        result = loop.run(ReferenceEngine(model, task, settings, runtime.device), model, runtime.monitor)
    result = TaskFacts(asked, settings).added_to(result, packages)
    return replace(result, trial_seconds=runtime.monitor.seconds_before + time.perf_counter() - started)


def load_finetuned(content: bytes, settings: Settings) -> TextModel:
    """Rebuild the model. Its configuration and its tokenizer are still those of `model.pretrained`."""
    arrays, about = unpack(content)
    with seeded(0):
        encoder = load_encoder(settings, Runtime())
        model = Predictor(encoder, encoder.width, 0.0, Shape(**about["shape"])).eval()
    model.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})

    @torch.no_grad()
    def outputs(texts: list[str]) -> NDArray[np.float32]:
        found = np.empty((len(texts), model.shape.outputs), np.float32)
        for places, ids, mask in encoder.batches(texts):
            found[places] = model(ids, mask).numpy()
        return found

    return TextModel(outputs, about)


def _in_its_own_tokens(task: Task, corpus: Corpus, encoder: Encoder) -> Task:
    """Give a task the encoder's ids as its inputs. The rows that it does not use stay empty."""
    rows = np.sort(np.concatenate([task.train, task.validation, task.test]))
    ids = encoder.tokenize(corpus.whole_texts(rows))
    lengths = np.zeros(len(task.offsets), np.int64)
    lengths[rows + 1] = list(map(len, ids))
    inputs = np.fromiter(itertools.chain.from_iterable(ids), np.int64)
    return replace(task, inputs=inputs, offsets=np.cumsum(lengths), vocab_size=int(inputs.max()) + 1)
