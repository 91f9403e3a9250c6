"""How often the data multiplier, local exponents, floors and forecasts cover the truth, and a true law is rejected.

    python -m benchmarks.verdicts [--draws 30]

Curves are E + (1 − E)·t^(−α), with relative noise that is correlated along t. The second curve of a pair is the first
with k times the data, and shares half of its noise. The truth of a multiplier is then k at every level.
"""

import argparse
import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hyt_core.analysis import compare_curves, fit_decay, forecast
from hyt_core.analysis.stats.sample import Floats

GRIDS = (np.linspace(1, 20, 20), np.geomspace(1, 100, 8), np.geomspace(1, 16, 5))
SETTINGS = list(itertools.product((0, 0.4), (0.1, 0.25, 0.5), GRIDS, (0.003, 0.02), (0.3, 0.9)))

Outcomes = Iterator[tuple[str, bool]]


def simulate(seeds: int, draws: int, random: np.random.RandomState, *, forecasts: bool = True) -> dict[str, float]:
    """Return the share of draws in which each thing happened."""
    outcomes = defaultdict(list)
    for setting, _ in itertools.product(SETTINGS, range(draws)):
        for name, happened in one_draw(seeds, *setting, random, forecasts):
            outcomes[name].append(happened)
    return {name: float(np.mean(values)) for name, values in outcomes.items()}


def one_draw(
    seeds: int,
    floor: float,
    alpha: float,
    t: Floats,
    noise: float,
    link: float,
    random: np.random.RandomState,
    forecasts: bool,
) -> Outcomes:
    def law(t: Floats) -> Floats:
        return floor + (1 - floor) * t**-alpha

    apart, k = np.abs(np.subtract.outer(*[np.arange(len(t))] * 2)), random.choice([0.5, 1, 1.3, 3])
    shared, first, second = random.multivariate_normal(np.zeros(len(t)), noise**2 / 2 * link**apart, (3, seeds))
    reference, other = law(t) * (1 + shared + first), law(k * t) * (1 + shared + second)
    if forecasts:
        band = forecast(t, reference, t[-1] * np.array([2, 8]))
        yield from (("Forecast", covered) for covered in (band.low <= law(band.at)) & (law(band.at) <= band.high))
    if seeds == 1:
        return

    fit, found = fit_decay(t, reference), compare_curves(t, reference, other)
    yield "Called poor_fit", fit.verdict == "poor_fit"
    for local, truth in zip(fit.local_exponents, -np.diff(np.log(law(t))) / np.diff(np.log(t)), strict=True):
        yield "Local exponent", local.low <= truth <= local.high
    if fit.floor:
        yield "Floor, where given", fit.floor_low <= floor <= fit.floor_high
    yield "Multiplier given", found.data_multiplier is not None
    if multiplier := found.data_multiplier:
        yield "Multiplier", (multiplier.low or 0) <= k <= (multiplier.high or np.inf)
    for level in found.data_multiplier_by_level:
        yield "By level", (level.low or 0) <= k <= (level.high or np.inf)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=30, help=f"for each of {len(SETTINGS)} settings")
    draws, random = parser.parse_args().draws, np.random.RandomState(0)
    names = [
        "Multiplier",
        "By level",
        "Multiplier given",
        "Local exponent",
        "Floor, where given",
        "Forecast",
        "Called poor_fit",
    ]
    print(f"| Seeds | {' | '.join(names)} |\n{'|---' * (len(names) + 1)}|")
    for seeds in (1, 3, 5, 10):
        shares = simulate(seeds, draws, random)
        print(
            f"| {seeds} | {' | '.join(f'{shares[name]:.1%}' if name in shares else '' for name in names)} |", flush=True
        )


if __name__ == "__main__":
    main()
