"""Time of an optimiser step on one thread: the compiled engine against plain torch and the baseline, in one run.

    HYT_DATA_DIR=... python -m benchmarks.step

The compiled engine defers part of Adam's work until a row is read, so it is timed over whole epochs, after a first one,
and including a final read of every row that training or testing uses.
"""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.baseline import baseline_engine
from benchmarks.hardware import hardware
from hyt_core.store import Store
from hyt_core.sweep.planning.grid import trials_of
from hyt_core.sweep.planning.plan import Access, make_plan
from hyt_core.sweep.planning.spec import parse_spec
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.splits import tokens_of
from hyt_core.training.engine import Engine
from hyt_core.training.isolation import isolated
from hyt_core.training.loop import TrainingLoop
from hyt_service.presets import PRESETS
from tests.building import build_engine, build_model

PAPER = {"data": {"source": "tweetqa"}, "task": {"kind": "denoise"}, "token_counts": ["200k"]}
WIDE = {"heads": 4, "head_dim": 8, "hidden": 64}
REGRESSION = {
    **{f"denoise, t = {t}": PAPER | {"token_counts": [t]} for t in ("20k", "100k", "400k")},
    "answer, t = 400k": PAPER | {"task": {"kind": "answer"}, "token_counts": ["400k"]},
    "answer on SQuAD, t = 400k": {"data": {"source": "squad"}, "token_counts": ["400k"]},
    "denoise, depth 6": PAPER | {"model": {"depth": 6}},
    "denoise, 4 heads of 8, hidden 64": PAPER | {"model": WIDE},
    "denoise, 4 heads of 32, hidden 512": PAPER | {"model": WIDE | {"head_dim": 32, "hidden": 512}},
}
OTHERS = {
    "next_token": PRESETS["next-token"] | {"token_counts": ["80k"]},
    "next_token, layer norm and learned c": PRESETS["next-token"]
    | {"token_counts": ["80k"], "model": WIDE | {"dim": 32, "norm": "layer", "learn_curvature": True}},
    "masked": PRESETS["next-token"] | {"task": {"kind": "masked"}, "token_counts": ["80k"]},
    "classify": PRESETS["banking77"] | {"token_counts": ["64k"]},
    "distance": PRESETS["tree"] | {"token_counts": [5120], "tune": {}},
}


class Case:
    def __init__(self, spec: dict[str, Any]) -> None:
        plan = make_plan(parse_spec(spec | {"curvatures": [1], "seeds": 1}), Store(), Access())
        (trial,), (corpus,) = trials_of(plan.definition), plan.corpora.values()
        self.cell, self.task = trial.cell, build_task(trial.cell.settings, corpus, trial.cell.tokens, 0)
        loop = TrainingLoop(self.cell, self.task)
        self.warm_up, self.timed = loop.next_epoch(), []
        while len(self.timed) < 300:
            self.timed += loop.next_epoch()

    def compiled(self) -> float:
        task = self.task
        used = np.unique(task.inputs[tokens_of(np.concatenate([task.train, task.test]), task.offsets)]).astype(np.int64)
        engine = build_engine("compiled", build_model(self.cell, task), task, self.cell.settings)
        engine.train(self.warm_up)
        engine._weights["embedding"].read(used)
        started = time.perf_counter()
        engine.train(self.timed)
        engine._weights["embedding"].read(used)
        return 1e3 * (time.perf_counter() - started) / len(self.timed)

    def reference(self, curvature: float) -> float:
        model = build_model(replace(self.cell, curvature=curvature), self.task)
        return self.in_torch(build_engine("reference", model, self.task, self.cell.settings))

    def in_torch(self, engine: Engine) -> float:
        engine.train(self.warm_up[:5])
        started = time.perf_counter()
        engine.train(self.timed[:40])
        return 1e3 * (time.perf_counter() - started) / 40


def main() -> None:
    print(hardware())
    with isolated(0, "cpu", 1):
        print("| Task | Plain torch at c = 0, ms | At c = 1 | Compiled at c = 1 | Ratios |\n|---|---|---|---|---|")
        for name, spec in OTHERS.items():
            case = Case(spec)
            flat, curved, ours = case.reference(0), case.reference(1), case.compiled()
            ratios = f"{flat / ours:.1f}× and {curved / ours:.1f}×"
            print(f"| {name} | {flat:.1f} | {curved:.1f} | {ours:.2f} | {ratios} |", flush=True)
        print("\n| Task | Baseline, ms | Compiled, ms | Ratio |\n|---|---|---|---|")
        for name, spec in REGRESSION.items():
            case = Case(spec)
            baseline, ours = case.in_torch(baseline_engine(case.cell, case.task)), case.compiled()
            print(f"| {name} | {baseline:.1f} | {ours:.2f} | {baseline / ours:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
