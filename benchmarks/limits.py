"""The least time that this core's arithmetic and memory allow for a step of the default model on TweetQA at t = 400k.

    HYT_DATA_DIR=... python -m benchmarks.limits

Peak arithmetic is taken from a large matrix product, and bandwidth from an update in place. A square root or a division
counts as one operation, so the limit cannot be reached.
"""

import timeit

import numpy as np
import torch

from benchmarks.step import REGRESSION, Case
from hyt_core.data.loading import load_corpus
from hyt_core.settings import DataSettings, Settings
from hyt_core.tasks.prepare import build_task, resolve_task
from hyt_core.tasks.splits import lengths_of, tokens_of
from hyt_core.training.isolation import isolated

ADAM_OPERATIONS = 13  # for each weight


def main() -> None:
    corpus = load_corpus(data := DataSettings(source="tweetqa"))
    settings = resolve_task(Settings(data=data), corpus)
    task, model, batch = build_task(settings, corpus, 400_000, 0), settings.model, settings.train.batch_size
    weights = model.dim * len(np.unique(task.inputs[tokens_of(np.concatenate([task.train, task.test]), task.offsets)]))
    lengths, basis = lengths_of(task.train, task.offsets), 4 * model.heads * model.head_dim + 2 * model.hidden + 2
    network = batch * (6 * model.dim * basis * lengths.mean() + 15 * model.heads * (lengths**2).mean())

    with isolated(0, "cpu", 1):
        square, state = np.ones((1024, 1024), np.float32), torch.ones(3 * weights)
        flops = 2 * 1024**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=20))
        streaming = min(timeit.repeat(lambda: state.mul_(1.0), number=1, repeat=20))
        step = Case(REGRESSION["answer, t = 400k"]).compiled() / 1e3
    least = (ADAM_OPERATIONS * weights + network) / flops
    print(f"Adam: {ADAM_OPERATIONS * weights / 1e6:.0f} MFLOP a step. The network: {network / 1e6:.0f} MFLOP.")
    print(f"At {flops / 1e9:.0f} GFLOP/s: {least * 1e3:.2f} ms. A step: {step * 1e3:.2f} ms, {step / least:.1f}×.")
    print(f"Reading and writing Adam's {state.nbytes / 1e6:.0f} MB of state once would take {streaming * 1e3:.2f} ms.")


if __name__ == "__main__":
    main()
