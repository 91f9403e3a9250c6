"""List a sweep's trials, and group them for the workers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyt_core.settings import Cell
from hyt_core.store.records import Definition
from hyt_core.sweep.planning.ids import trial_id, variant_id
from hyt_core.training.engines.interface import choose_engine

MAX_COHORT = 64  # a killed worker loses its whole cohort


@dataclass(frozen=True)
class Trial:
    id: str
    variant: int
    cell: Cell


def trials_of(definition: Definition) -> list[Trial]:
    """List the trials in the order of training.

    They go seed by seed, so that whole curves appear early. Within a seed the longest go first, so that the last worker
    does not finish alone.
    """
    bases = [variant_id(variant, definition.numerics_version) for variant in definition.variants]
    trials = []
    for seed in definition.seeds:
        for number, variant in enumerate(definition.variants):
            for tokens in reversed(variant.token_counts):
                for c in variant.curvatures:
                    cell = Cell(settings=variant.settings, curvature=c, tokens=tokens, seed=seed)
                    trials.append(Trial(trial_id(bases[number], c, tokens, seed), number, cell))
    return trials


def groups_of(trials: Sequence[Trial], device: str, workers: int) -> list[list[int]]:
    """Group positions in `trials`, one list for each Tune trial.

    Cells for the cohort engine go together if they share a variant and a token count, in groups small enough that every
    worker gets one.
    """
    alike: dict[object, list[int]] = {}
    for place, trial in enumerate(trials):
        settings = trial.cell.settings
        batched = settings.train.engine != "compiled" and choose_engine(settings, device) == "cohort"
        alike.setdefault((trial.variant, trial.cell.tokens) if batched else place, []).append(place)
    most = min(MAX_COHORT, math.ceil(len(trials) / max(workers, 1)))
    parts = (np.array_split(places, math.ceil(len(places) / most)) for places in alike.values())
    return [part.tolist() for split in parts for part in split]
