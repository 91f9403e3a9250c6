"""A whole sweep of 60 trials, from the command to the fits, against the baseline's time for the same work.

    HYT_DATA_DIR=... python -m benchmarks.sweep

The sweep is a part of the paper's Figure 2. The baseline would take over an hour, so its step and its evaluation are
timed with every core busy, and multiplied by the sweep's counts. It is charged nothing for start-up or idling.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from benchmarks.baseline import baseline_engine
from benchmarks.hardware import hardware
from hyt_core import load_sweep
from hyt_core.data.loading import load_corpus
from hyt_core.settings import Cell, DataSettings, Settings
from hyt_core.tasks.prepare import build_task, resolve_task
from hyt_core.training.isolation import isolated
from hyt_core.training.loop import TrainingLoop


def baseline_seconds(seed: int) -> tuple[float, float]:
    """For a step, and for one evaluation. Neither depends on t."""
    corpus = load_corpus(data := DataSettings(source="tweetqa"))
    cell = Cell(settings=resolve_task(Settings(data=data), corpus), curvature=1.0, tokens=400_000, seed=seed)
    task = build_task(cell.settings, corpus, cell.tokens, seed)
    with isolated(seed, "cpu", 1):
        engine, batches = baseline_engine(cell, task), TrainingLoop(cell, task).next_epoch()
        engine.train(batches[:10])
        started = time.perf_counter()
        engine.train(batches[10:])
        trained = time.perf_counter()
        for _ in range(3):
            engine.evaluate(task.test)
    return (trained - started) / len(batches[10:]), (time.perf_counter() - trained) / 3


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    with multiprocessing.get_context("spawn").Pool(cores) as pool:
        step, evaluation = np.mean(pool.map(baseline_seconds, range(cores)), 0)
    with tempfile.TemporaryDirectory() as store:
        command = [sys.executable, "-m", "hyt_service.cli", "run", "examples/paper_figure2.yaml", "--seeds", "4"]
        command += ["--token-counts", "20k", "40k", "80k", "160k", "320k"]
        started = time.perf_counter()
        done = json.loads(subprocess.check_output([*command, "--device", "cpu", "--store", store, "--json"]))
        ours, sweep = time.perf_counter() - started, load_sweep(done["id"], store)
        trials, evaluations = sweep.trials, len(sweep.history)
    baseline = (trials.steps.sum() * step + evaluations * evaluation) / cores
    print(
        f"{hardware()}, {cores} cores. {len(trials)} trials, {trials.steps.sum():,} steps, {evaluations:,} evaluations."
    )
    print(f"Baseline: {step * 1e3:.1f} ms a step and {evaluation:.2f} s an evaluation, so {baseline:,.0f} s.")
    print(
        f"Ours: {ours:.0f} s, {trials.train_seconds.sum() / cores / ours:.0%} of it in steps. {baseline / ours:.1f}×."
    )


if __name__ == "__main__":
    main()
