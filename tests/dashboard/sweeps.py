"""Made-up sweeps that are awkward to show."""

from dataclasses import replace

import numpy as np

from hyt_core.sweep.scheduling import lifecycle
from hyt_core.training.result import Result
from tests.filling import SPEC, by_a_known_law, fill
from tests.service.test_routes import HOSTILE

DIVERGED = Result(status="diverged", error="the loss is not finite at step 3")
WIDE = SPEC | {
    "name": "wide",
    "curvatures": [0, 1, 10],
    "vary": {"model.dim": [2, 4, 8], "model.norm": ["none", "layer"]},
}


def by_every_axis(cell, _):
    """18 curves with a joint law, a radius to warn of at c = 10, one thinned point and one lost."""
    model, result = cell.settings.model, by_a_known_law(replace(cell, curvature=min(cell.curvature, 2)))
    if (cell.curvature, model.dim, model.norm) == (10, 2, "none") and cell.tokens <= (2000 if cell.seed == 0 else 1000):
        return DIVERGED
    excess = result.scores["excess_rmse"] * (0.8 if model.norm == "layer" else 1)
    scores = {"excess_rmse": excess * model.dim**-0.2, "test_rmse": 0.1 + excess + model.dim**-0.5}
    return replace(
        result, scores=result.scores | scores, parameters=50 * model.dim, radius=0.5 * cell.curvature, device="cpu"
    )


def tuned(cell, _):
    result = by_a_known_law(cell)
    return replace(result, scores=result.scores | {"validation_rmse": 1 + abs(np.log(cell.settings.train.lr / 0.01))})


def bent(cell, _):
    """An S-shaped curve at c = 0, and at c = 1 one so noisy that its band reaches 0."""
    result = by_a_known_law(cell)
    shape = 1 + 1 / (1 + (cell.tokens / 4000) ** 4) + cell.seed / 500 * np.log(cell.tokens) / 9
    return replace(
        result,
        scores=result.scores | {"excess_rmse": 0.2 * 4.0**cell.seed / cell.tokens**0.1 if cell.curvature else shape},
    )


def broken(cell, _):
    failed = Result(status="failed", error="<b>RuntimeError</b>")
    return by_a_known_law(cell) if cell.seed == 0 else failed if cell.curvature else None


def fill_all(store):
    """Gives each one's id."""
    every = {
        "wide": (WIDE, by_every_axis),
        "plain": (SPEC | {"name": HOSTILE}, lambda cell, _: by_a_known_law(cell)),
        "tuned": (SPEC | {"name": "tuned", "tune": {"train.lr": [0.001, 0.01, 0.1]}}, tuned),
        "bent": (SPEC | {"name": "bent", "model": {"dim": 3}}, bent),
        "diverged": (SPEC | {"name": "diverged", "vary": {"train.lr": [100, 1000]}}, lambda *_: DIVERGED),
        "single": (SPEC | {"name": "single", "token_counts": [1000]}, by_a_known_law),
        "broken": (SPEC | {"name": "broken", "model": {"dim": 5}}, broken),
    }
    ids = {name: fill(store, *how).id for name, how in every.items()}
    ledger = lifecycle.Ledger(store, (record := store.record(ids["broken"])).definition)
    for trial in ledger.missing:
        if result := broken(trial.cell, None):
            ledger.add(trial, result)
    ledger.publish()
    lifecycle.fail(store, record, "10 of 30 trials failed. The first: <b>RuntimeError</b>")
    return ids
