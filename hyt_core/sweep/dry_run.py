"""Estimate what a sweep would train, and for how long, without running it."""

from dataclasses import dataclass
from typing import Any

from hyt_core.models.registry import model_kind
from hyt_core.store import Store
from hyt_core.store.records import Definition
from hyt_core.sweep.planning.cost import work
from hyt_core.sweep.planning.placement import Capacity, place
from hyt_core.sweep.planning.plan import Plan
from hyt_core.sweep.scheduling.ledger import Ledger

_START_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class DryRun:
    id: str
    cells: int  # with `tune`, each candidate of a cell counts
    candidates: int  # of a cell; 1 without `tune`
    reused: int  # cells already in the store
    to_run: int
    steps: int  # optimiser steps of the cells to run, from the mean length of a row
    estimated_seconds: float
    workers: int
    spec: dict[str, Any]
    warnings: list[str]


def _growth(definition: Definition) -> list[str]:
    if definition.precision is None:
        return []
    most = sum(variant.trial_count(definition.precision.max_seeds) for variant in definition.variants)
    return [f"precision may add seeds that this estimate leaves out, up to {most:,} trials in all."]


def estimate(store: Store, plan: Plan, capacity: Capacity | None) -> DryRun:
    """Count the cells to train and estimate their time. With an unknown capacity, it is that of one CPU."""
    definition = plan.definition
    workers, device = 1, "cpu"
    if capacity:
        placement = place(definition, capacity)
        workers = max(placement.slots(capacity), 1)
        device = placement.device
    ledger = Ledger(store, definition)
    counts = ledger.counts()
    missing = ledger.foreseen()
    corpora = [plan.corpora.get(variant.fingerprint or "") for variant in definition.variants]
    seconds = sum(work(trial.cell, corpora[trial.variant]) for trial in missing) * store.read_pace(device)
    return DryRun(
        id=definition.id,
        cells=counts.total,
        candidates=max(len(variant.candidates) for variant in definition.variants) or 1,
        reused=counts.total - len(missing),
        to_run=len(missing),
        steps=sum(model_kind(trial.cell.settings).steps(trial.cell, corpora[trial.variant]) for trial in missing),
        estimated_seconds=round(_START_SECONDS + seconds / min(workers, len(missing)), 1) if missing else 0,
        workers=workers,
        spec=definition.spec,
        warnings=definition.notices + _growth(definition),
    )
