"""Time of an optimiser step on one thread: the compiled engine against the baseline, in one run.

    HYT_DATA_DIR=... python -m benchmarks.step [--quick]

The compiled engine defers part of Adam's work until a row is read, so it is timed over whole epochs, after a first one,
and including a final read of every row that training or testing uses.
"""

import argparse
import time

import numpy as np

from benchmarks.baseline import baseline_engine, hardware
from hyt_core.data.loading import load_corpus
from hyt_core.settings import Cell, DataSettings, ModelSettings, Settings, TaskSettings
from hyt_core.tasks.prepare import build_task, resolve_task
from hyt_core.tasks.splits import tokens_of
from hyt_core.training.isolation import isolated
from hyt_core.training.loop import TrainingLoop
from hyt_core.training.trial import build_engine, build_model, compile_kernels

CASES = [
    *(("tweetqa", "denoise", tokens, {}) for tokens in (20_000, 100_000, 200_000, 400_000)),
    ("tweetqa", "answer", 400_000, {}),
    ("squad", "denoise", 400_000, {}),
    ("squad", "answer", 400_000, {}),
    ("tweetqa", "denoise", 200_000, {"depth": 2}),
    ("tweetqa", "denoise", 200_000, {"depth": 6}),
    ("tweetqa", "denoise", 200_000, {"heads": 4, "head_dim": 8, "hidden": 64}),
    ("tweetqa", "denoise", 200_000, {"heads": 4, "head_dim": 32, "hidden": 512}),
]


def measure(source: str, kind: str, tokens: int, model: dict[str, int]) -> tuple[float, float]:
    settings = Settings(data=DataSettings(source=source), task=TaskSettings(kind=kind), model=ModelSettings(**model))
    corpus = load_corpus(settings.data)
    cell = Cell(settings=resolve_task(settings, corpus), curvature=1.0, tokens=tokens, seed=0)
    task = build_task(cell.settings, corpus, tokens, 0)
    loop = TrainingLoop(cell, task)
    warm_up, timed = loop.next_epoch(), []
    while len(timed) < 400:
        timed += loop.next_epoch()
    used = np.unique(task.inputs[tokens_of(np.concatenate([task.train, task.test]), task.offsets)]).astype(np.int64)

    ours = build_engine("compiled", build_model(cell, task), task, cell.settings)
    ours.train(warm_up)
    ours._weights["embedding"].read(used)
    started = time.perf_counter()
    ours.train(timed)
    ours._weights["embedding"].read(used)
    our_seconds = (time.perf_counter() - started) / len(timed)

    baseline = baseline_engine(cell, task)
    baseline.train(warm_up[:5])
    started = time.perf_counter()
    baseline.train(timed[:40])
    return (time.perf_counter() - started) / 40, our_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the default model on TweetQA only")
    cases = CASES[:5] if parser.parse_args().quick else CASES
    compile_kernels()
    print(hardware())
    print("| Data | Task | t | Model | Baseline, ms | Compiled, ms | Ratio |\n|---|---|---|---|---|---|---|")
    with isolated(0, "cpu", 1):
        for source, kind, tokens, model in cases:
            baseline, ours = measure(source, kind, tokens, model)
            shape = ", ".join(f"{name} {value}" for name, value in model.items()) or "default"
            figures = f"{baseline * 1e3:.1f} | {ours * 1e3:.2f} | {baseline / ours:.1f}×"
            print(f"| {source} | {kind} | {tokens // 1000}k | {shape} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
