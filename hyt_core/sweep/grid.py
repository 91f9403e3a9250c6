"""A sweep's cells, and their ids."""

from dataclasses import dataclass

from hyt_core.analysis.curves import Variant
from hyt_core.settings import Cell, Settings
from hyt_core.settings.digest import digest
from hyt_core.store.records import Definition
from hyt_core.training.engine import NUMERICS_VERSION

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


def variant_id(variant: Variant) -> str:
    """Settings at their default are left out, so that a release that adds one keeps the old ids."""
    defaults = Settings().flat()
    chosen = {
        name: value
        for name, value in variant.settings.flat().items()
        if value != defaults[name] and (not name.startswith("data.") or name in _DATA_IN_THE_ID)
    }
    return digest([chosen, variant.fingerprint, variant.factory_digest, NUMERICS_VERSION], 64)
