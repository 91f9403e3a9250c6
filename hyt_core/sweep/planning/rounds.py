"""Split a sweep into rounds, each of which follows from the results of those before it.

- With `tune_seeds`, the first round trains every candidate on the pilot seeds, and later ones only the winners.
- With `precision`, rounds add seeds to every curve until the exponents are known well enough.

A round is chosen only when the one before it is complete. So timing, restarts and the number of workers change nothing.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from hyt_core.analysis.curves import Selection, Series
from hyt_core.analysis.stats.stopping import half_width_of, seeds_to_add
from hyt_core.analysis.sweep_metrics import sweep_metrics
from hyt_core.analysis.sweep_series import sweep_series
from hyt_core.analysis.tuning import pilot_winners
from hyt_core.store.records import Definition
from hyt_core.sweep.planning.grid import Trial, pilot_trials, reported_trials


def rounds(definition: Definition, results: Callable[[], pd.DataFrame]) -> Iterator[list[Trial]]:
    """Yield each round's trials. Ask for the next only when `results` has a finished row for each of the last."""
    winners = {}
    pilots = pilot_trials(definition)
    if pilots:
        yield pilots
        winners = pilot_winners(results(), definition.variants)
    seeds = definition.seeds
    yield reported_trials(definition, seeds, winners)
    while definition.precision and len(seeds) < len(definition.possible_seeds):
        unused = definition.possible_seeds[len(seeds) :]
        curves = [one.sample for one in _watched_series(definition, results())]
        added = unused[: seeds_to_add(curves, seeds[-1], definition.precision.half_width)]
        if not added:
            return
        seeds = seeds + added
        yield reported_trials(definition, added, winners)


def trials_after_the_pilots(definition: Definition) -> list[Trial]:
    """List the second round of `tune_seeds` for an estimate of its cost, as if the first candidates had won."""
    points = (
        (number, c, tokens)
        for number, variant in enumerate(definition.variants)
        if variant.pilot_seeds
        for c, tokens in itertools.product(variant.curvatures, variant.token_counts)
    )
    return reported_trials(definition, definition.seeds, dict.fromkeys(points, 0))


def precision_warnings(definition: Definition, trials: pd.DataFrame) -> list[str]:
    """Name the curves that `max_seeds` left less precise than was asked."""
    precision = definition.precision
    if precision is None or trials.seed[trials.selected].nunique() < precision.max_seeds:
        return []
    widths = [(one, half_width_of(one.sample)) for one in _watched_series(definition, trials)]
    return [
        f"{one.label}: with all {precision.max_seeds} seeds of precision.max_seeds, the exponent of {one.metric.name} "
        f"is known to ±{width:.2g}, and ±{precision.half_width:g} was asked for."
        for one, width in widths
        if width is not None and width > precision.half_width
    ]


def _watched_series(definition: Definition, trials: pd.DataFrame) -> Sequence[Series]:
    """Return the curves whose exponents `precision` is about."""
    return [
        one
        for metric in sweep_metrics(definition.variants, trials).reported
        for one in sweep_series(trials, definition.variants, definition.seeds, Selection(metric=metric))
    ]
