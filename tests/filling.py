"""Sweeps put into a store without Ray."""

import numpy as np

from hyt_core.models.kind import Runtime
from hyt_core.models.registry import run_trial
from hyt_core.results.sweep import Sweep
from hyt_core.store import Store
from hyt_core.sweep.cluster.attempt import attempt
from hyt_core.sweep.planning.grid import trials_of
from hyt_core.sweep.planning.plan import Access, make_plan
from hyt_core.sweep.planning.spec import parse_spec
from hyt_core.sweep.scheduling import lifecycle
from hyt_core.sweep.scheduling.ledger import Ledger
from hyt_core.tasks.prepare import build_task
from hyt_core.training.result import Epoch, Result

SPEC = {
    "task": {"kind": "holder"},
    "curvatures": [0, 1],
    "token_counts": [1000, 2000, 4000, 8000, 16000],
    "seeds": 3,
}


def plan_of(store, spec):
    return make_plan(parse_spec(spec), store, Access())


def by_a_known_law(cell, corpus=None):
    """The excess is (t/1000)^−(0.3 + c/10) with 0.2% noise, over a floor of 0.1."""
    noise = np.random.default_rng([cell.seed, cell.tokens, int(cell.curvature)]).normal(1, 0.002)
    excess = (cell.tokens / 1000) ** -(0.3 + cell.curvature / 10) * noise
    history = [
        Epoch(1, 5, {"train_rmse": 2.0, "test_rmse": 2 * excess}),
        Epoch(2, 10, {"train_rmse": 0.1, "test_rmse": 0.1 + excess}),
    ]
    scores = history[-1].scores | {"excess_rmse": excess, "baseline_rmse": 2.0}
    return Result(status="ok", history=history, trial_seconds=1.0, scores=scores, radius=0.5)


def fill(store, spec=SPEC, train=by_a_known_law):
    """`train` gives a cell's result, or None to leave the cell pending."""
    plan = plan_of(store, spec)
    ledger = Ledger(store, plan.definition)
    while ledger.missing:
        trained = 0
        for trial in ledger.missing:
            corpus = plan.corpora.get(plan.definition.variants[trial.variant].fingerprint)
            if result := train(trial.cell, corpus):
                ledger.add(trial, result)
                trained += result.status != "failed"
        if trained < len(ledger.missing):
            break
        ledger.next_round()
    return Sweep(store, lifecycle.submit(store, plan, None).id)


def run_here(store, spec):
    """Train a sweep in this process, as its workers would."""
    plan = plan_of(store, spec)
    ledger = Ledger(store, plan.definition)
    while ledger.missing and not ledger.counts().failed:
        for trial in ledger.missing:
            variant = plan.definition.variants[trial.variant]
            runtime = Runtime(factory_source=plan.factory_sources.get(variant.factory_digest))
            ledger.add(trial, *attempt([trial.cell], plan.corpora.get(variant.fingerprint), runtime).results)
        if not ledger.counts().failed:
            ledger.next_round()
    sweep_id = lifecycle.submit(store, plan, None).id
    ledger.publish()  # with the failed rows, which the store has no files for
    return Sweep(store, sweep_id)


def first_task(spec):
    """The task and the cell of a spec's first trial, with its corpus."""
    plan = plan_of(Store(), {"curvatures": [0], "token_counts": "all", "seeds": 1} | spec)
    cell, corpus = trials_of(plan.definition)[0].cell, next(iter(plan.corpora.values()), None)
    return build_task(cell.settings, corpus, cell.tokens, cell.seed), cell, corpus


def train_one(spec):
    return run_trial(*first_task(spec)[1:])
