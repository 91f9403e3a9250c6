"""A sweep's cells, and their ids."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyt_core.analysis.curves import Variant
from hyt_core.settings import Cell, Settings
from hyt_core.settings.digest import digest
from hyt_core.store.records import Definition
from hyt_core.training.engines.interface import NUMERICS_VERSION, choose_engine

MAX_COHORT = 64  # a killed worker loses its whole cohort

# The corpus' fingerprint stands for every other data setting, so a moved or re-saved file keeps its trials.
_DATA_IN_THE_ID = ("data.max_length", "data.test_fraction", "data.split_seed")


@dataclass(frozen=True)
class Trial:
    id: str
    variant: int
    cell: Cell


def trials_of(definition: Definition) -> list[Trial]:
    """In the order of training: seed by seed, so that whole curves appear early, and within a seed the longest first,
    so that the last worker does not finish alone."""
    bases = [variant_id(variant) for variant in definition.variants]
    trials = []
    for seed in definition.seeds:
        for number, variant in enumerate(definition.variants):
            for tokens in reversed(variant.token_counts):
                for c in variant.curvatures:
                    cell = Cell(settings=variant.settings, curvature=c, tokens=tokens, seed=seed)
                    trials.append(Trial(digest([bases[number], c, tokens, seed]), number, cell))
    return trials


def groups_of(trials: Sequence[Trial], device: str, workers: int) -> list[list[int]]:
    """Places in `trials`, a list for each Tune trial. Cells for the cohort engine go together if they share a variant
    and a token count, in groups small enough that every worker gets one."""
    alike: dict[object, list[int]] = {}
    for place, trial in enumerate(trials):
        settings = trial.cell.settings
        batched = settings.train.engine != "compiled" and choose_engine(settings, device) == "cohort"
        alike.setdefault((trial.variant, trial.cell.tokens) if batched else place, []).append(place)
    most = min(MAX_COHORT, math.ceil(len(trials) / max(workers, 1)))
    parts = (np.array_split(places, math.ceil(len(places) / most)) for places in alike.values())
    return [part.tolist() for split in parts for part in split]


def variant_id(variant: Variant) -> str:
    """Settings at their default are left out, so that a release that adds one keeps the old ids."""
    defaults = Settings().flat()
    chosen = {
        name: value
        for name, value in variant.settings.flat().items()
        if value != defaults[name] and (not name.startswith("data.") or name in _DATA_IN_THE_ID)
    }
    return digest([chosen, variant.fingerprint, variant.factory_digest, NUMERICS_VERSION], 64)
