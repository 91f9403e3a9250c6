"""List a sweep's trials, and group them for the workers."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hyt_core.settings import Cell, Settings
from hyt_core.settings.variant import Variant
from hyt_core.store.records import Definition
from hyt_core.sweep.planning.ids import trial_id, variant_id
from hyt_core.training.engines.interface import choose_engine

MAX_COHORT = 64  # a killed worker loses its whole cohort


@dataclass(frozen=True)
class Trial:
    id: str
    variant: int
    cell: Cell
    candidate: int | None = None  # its place among the variant's candidates


def trials_of(definition: Definition) -> list[Trial]:
    """List the trials in the order of training.

    They go seed by seed, so that whole curves appear early. Within a seed the longest go first, so that the last worker
    does not finish alone.
    """
    candidates = [_candidates(variant, definition.numerics_version) for variant in definition.variants]
    trials = []
    for seed, (number, variant) in itertools.product(definition.seeds, enumerate(definition.variants)):
        for tokens, c in itertools.product(reversed(variant.token_counts), variant.curvatures):
            for candidate, settings, base in candidates[number]:
                cell = Cell(settings=settings, curvature=c, tokens=tokens, seed=seed)
                trials.append(Trial(trial_id(base, c, tokens, seed), number, cell, candidate))
    return trials


def _candidates(variant: Variant, numerics_version: int) -> list[tuple[int | None, Settings, str]]:
    """List each candidate's number, its settings, and the hash that its trials' ids share."""
    return [
        (
            number if variant.candidates else None,
            settings,
            variant_id(replace(variant, settings=settings), numerics_version),
        )
        for number, settings in enumerate(variant.candidate_settings())
    ]


def groups_of(trials: Sequence[Trial], device: str, workers: int) -> list[list[int]]:
    """Group positions in `trials`, one list for each Tune trial.

    Cells for the cohort engine go together if they share their settings and token count, in groups small enough that
    every worker gets one.
    """
    alike: dict[object, list[int]] = {}
    for place, trial in enumerate(trials):
        settings = trial.cell.settings
        batched = settings.train.engine != "compiled" and choose_engine(settings, device) == "cohort"
        alike.setdefault((trial.variant, trial.candidate, trial.cell.tokens) if batched else place, []).append(place)
    most = min(MAX_COHORT, math.ceil(len(trials) / max(workers, 1)))
    parts = (np.array_split(places, math.ceil(len(places) / most)) for places in alike.values())
    return [part.tolist() for split in parts for part in split]
