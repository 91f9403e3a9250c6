"""List a sweep's trials."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hyt_core.analysis.tuning import Winners
from hyt_core.settings import Cell, Settings
from hyt_core.settings.variant import Variant
from hyt_core.store.records import Definition
from hyt_core.sweep.planning.ids import trial_id, variant_id


@dataclass(frozen=True)
class Trial:
    id: str
    variant: int
    cell: Cell
    candidate: int | None = None  # its index among the variant's candidates
    code: str | None = None  # `Variant.code`


def trials_of(definition: Definition) -> list[Trial]:
    """List every trial that a sweep could come to train. A sweep in rounds trains only some of them."""
    return pilot_trials(definition) + reported_trials(definition, definition.possible_seeds)


def pilot_trials(definition: Definition) -> list[Trial]:
    """List the trials on which `tune_seeds` chooses."""
    seeds = sorted({seed for variant in definition.variants for seed in variant.pilot_seeds})
    return [trial for trial in _grid(definition, seeds, {}) if definition.variants[trial.variant].pilot_seeds]


def reported_trials(definition: Definition, seeds: Sequence[int], winners: Winners | None = None) -> list[Trial]:
    """List the trials of some reported seeds. A point that has a winner trains only that candidate."""
    return _grid(definition, seeds, winners or {})


def _grid(definition: Definition, seeds: Sequence[int], winners: Winners) -> list[Trial]:
    """List trials in the order of training.

    They go arm by arm, and then seed by seed, so that whole curves appear early. Within a seed the longest go first, so
    that the last worker does not finish alone.
    """
    candidates = [_candidates(variant, definition.numerics_version) for variant in definition.variants if seeds]
    trials = []
    for seed, (number, variant) in itertools.product(seeds, enumerate(definition.variants)):
        for tokens, c in itertools.product(reversed(variant.token_counts), variant.curvatures):
            winner = winners.get((number, c, tokens))
            for candidate, settings, base in candidates[number] if winner is None else [candidates[number][winner]]:
                cell = Cell(settings=settings, curvature=c, tokens=tokens, seed=seed)
                trials.append(Trial(trial_id(base, c, tokens, seed), number, cell, candidate, variant.code))
    arms = [variant.arm for variant in definition.variants]
    return sorted(trials, key=lambda trial: arms.index(arms[trial.variant]))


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
