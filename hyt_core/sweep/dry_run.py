"""Estimate what a sweep would train, and for how long, without running it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hyt_core.models.registry import model_kind
from hyt_core.settings import Cell, InputError
from hyt_core.settings.variant import Variant
from hyt_core.store import Store
from hyt_core.store.records import Definition
from hyt_core.sweep.planning.cost import work
from hyt_core.sweep.planning.placement import Capacity, Placement, placements
from hyt_core.sweep.planning.plan import Plan
from hyt_core.sweep.planning.spec.arms import blaming
from hyt_core.sweep.scheduling.ledger import Ledger
from hyt_core.tasks.registry import task_kind

_START_SECONDS = 10
_PROCESS_BYTES = 400e6  # of a worker that has imported torch


@dataclass(frozen=True, kw_only=True)
class DryRun:
    id: str
    cells: int  # with `tune`, each candidate of a cell counts
    candidates: int  # of a cell; 1 without `tune`
    reused: int  # cells already in the store
    to_run: int
    steps: int  # optimiser steps of the cells to run, from the mean length of a row
    estimated_seconds: float | None  # None if a function has cells to run, since only running it would tell
    workers: int
    peak_memory_bytes: int | None  # of the largest trial on a CPU, with its process. None if no model's is known
    spec: dict[str, Any]
    warnings: list[str]
    unit: str  # what the training sizes count


def _growth(definition: Definition) -> list[str]:
    if definition.precision is None:
        return []
    most = sum(variant.trial_count(definition.precision.max_seeds) for variant in definition.variants)
    return [f"precision may add seeds that this estimate leaves out, up to {most:,} trials in all."]


def _peak_memory(plan: Plan) -> Iterator[tuple[int, Variant]]:
    """Estimate the bytes of each candidate's largest trial, where its model can."""
    for variant in plan.definition.variants:
        corpus = plan.corpora.get(variant.fingerprint or "")
        of_the_task = task_kind(variant.settings.task.kind).own_bytes(corpus)
        for settings in variant.candidate_settings():
            cell = Cell(settings=settings, curvature=max(variant.curvatures), tokens=variant.token_counts[-1], seed=0)
            of_the_model = model_kind(settings).memory(cell, corpus)
            if of_the_model is not None:
                yield round(_PROCESS_BYTES + of_the_task + of_the_model), variant


def check_capacity(plan: Plan, capacity: Capacity) -> Placement:
    """Raise `InputError` if no node could run some trial. Returns the first placement."""
    chosen = placements(plan.definition, capacity)
    most = 0 if capacity.autoscales else capacity.most_memory
    for size, variant in _peak_memory(plan) if most else ():
        if size > most and not chosen[plan.definition.resources(variant)].gpus:
            with blaming(variant.arm):
                need = f"a trial would need about {size / 1e9:.1f} GB, and the largest node has {most / 1e9:.1f} GB"
                raise InputError(f"{need}. Lower its size, train.batch_size or data.max_length", "model")
    return next(iter(chosen.values()))


def estimate(store: Store, plan: Plan, capacity: Capacity | None) -> DryRun:
    """Count the cells to train, see that a user's code can be called, and estimate the time.

    With an unknown capacity, the time is that of one CPU.
    """
    definition = plan.definition
    workers, device = 1, "cpu"
    if capacity:
        placement = check_capacity(plan, capacity)
        workers = max(placement.slots(capacity), 1)
        device = placement.device
    ledger = Ledger(store, definition)
    counts = ledger.counts()
    missing = ledger.foreseen()
    corpora = [plan.corpora.get(variant.fingerprint or "") for variant in definition.variants]
    for trial in {(trial.variant, trial.candidate): trial for trial in missing}.values():
        variant = definition.variants[trial.variant]
        source = plan.factory_sources.get(variant.factory_digest or "")
        with blaming(variant.arm):
            model_kind(variant.settings).rehearse(trial.cell, corpora[trial.variant], source)
    is_unknown = any(model_kind(trial.cell.settings).is_opaque for trial in missing)
    seconds = sum(work(trial.cell, corpora[trial.variant]) for trial in missing)
    for number, trial in {trial.variant: trial for trial in sorted(missing, key=lambda one: one.cell.tokens)}.items():
        seconds += model_kind(trial.cell.settings).shared_seconds(trial.cell, corpora[number])
    seconds *= store.read_pace(device)
    wall_seconds = round(_START_SECONDS + seconds / min(workers, len(missing)), 1) if missing else 0
    return DryRun(
        id=definition.id,
        cells=counts.total,
        candidates=max(len(variant.candidates) for variant in definition.variants) or 1,
        reused=counts.total - len(missing),
        to_run=len(missing),
        steps=sum(model_kind(trial.cell.settings).steps(trial.cell, corpora[trial.variant]) for trial in missing),
        estimated_seconds=None if is_unknown else wall_seconds,
        unit=definition.unit,
        workers=workers,
        peak_memory_bytes=max((size for size, _ in _peak_memory(plan)), default=None),
        spec=definition.spec,
        warnings=definition.notices + _growth(definition),
    )
