"""How often the 95% intervals for the data needed, and for a crossing, hold the true size.

    HYT_DATA_DIR=... python -m benchmarks.data_needed [--draws 10]

A true size is drawn, and the target is the true curve's error there. On LCDB the true curve is the mean of all seeds,
and the true size is one that is kept from the estimate. An unbounded end counts as holding the truth, so the share of
intervals with both ends is given too.
"""

import argparse
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.published_curves import lcdb_curves
from hyt_core.analysis import compare_curves, data_needed
from hyt_core.analysis.stats.sample import Floats

Law = Callable[[Floats], Floats]
Found = tuple[float | None, float | None, float]  # the interval's ends, and the truth

RANDOM = np.random.RandomState(0)
AHEAD = 8
GRIDS = (100 * 2.0 ** np.arange(7), 100 * 4.0 ** np.arange(4))
NOISES = list(itertools.product((0.003, 0.02, 0.08), (0.3, 0.9)))  # relative s.d., and correlation of neighbours


def laws() -> list[Law]:
    """Power laws with and without a floor, and curves that start flat and steepen, as fine-tuning's do."""
    powers = [
        lambda t, floor=floor, alpha=alpha: floor + 0.5 * (t / 100) ** -alpha
        for floor, alpha in itertools.product((0, 0.1), (0.1, 0.35, 0.7))
    ]
    return [*powers, *(lambda t, knee=knee: 0.05 + 0.9 / (1 + t / knee) for knee in (300, 2000))]


def noisy(truth: Floats, seeds: int, noise: float, link: float) -> Floats:
    apart = np.abs(np.subtract.outer(*[np.arange(len(truth))] * 2))
    return truth * np.exp(
        RANDOM.multivariate_normal(np.zeros(len(truth)), noise**2 * link**apart, seeds) - noise**2 / 2
    )


def log_uniform(low: float, high: float) -> float:
    return math.exp(RANDOM.uniform(math.log(low), math.log(high)))


def simulated(seeds: int, draws: int, *, beyond: bool) -> Iterator[Found]:
    for law, sizes, noise, _ in itertools.product(laws(), GRIDS, NOISES, range(draws)):
        true = log_uniform(sizes[-1], AHEAD * sizes[-1]) if beyond else log_uniform(sizes[0], sizes[-1])
        found = data_needed(sizes, noisy(law(sizes), seeds, *noise), float(law(np.array(true))))
        yield found.low, found.high, true


def lcdb(seeds: int, draws: int, *, beyond: bool) -> Iterator[Found]:
    """Draw seeds with replacement. Keep every other size, or with `beyond` those up to an eighth of the largest."""
    for (_, sizes, errors), _ in itertools.product(lcdb_curves(), range(3 * draws)):
        places = np.arange(len(sizes))
        seen = sizes <= sizes[-1] / AHEAD * 1.01 if beyond else places % 2 == 0
        true = RANDOM.choice(places[~seen & (beyond | (sizes < sizes[seen][-1]))])
        found = data_needed(sizes[seen], errors[RANDOM.choice(len(errors), seeds)][:, seen], errors[:, true].mean())
        yield found.low, found.high, sizes[true]


def crossing(seeds: int, draws: int) -> Iterator[Found]:
    """The second curve is the first, tilted about the true size. Only the crossings that are reported count."""
    for law, sizes, noise, tilt, _ in itertools.product(laws(), GRIDS, NOISES, (0.05, 0.2), range(draws // 2)):
        true = log_uniform(sizes[0], sizes[-1])
        curves = (noisy(law(sizes) * (sizes / true) ** -power, seeds, *noise) for power in (0, tilt))
        for found in compare_curves(sizes, *curves).crossings:
            yield found.low, found.high, true


def summary(cases: Iterator[Found]) -> str:
    found = list(cases)
    covered = np.mean([(low or 0) <= true <= (high or math.inf) for low, high, true in found])
    ratios = [high / low for low, high, _ in found if low and high]
    return f"{len(found):,} | {covered:.1%} | {len(ratios) / len(found):.0%} | {np.median(ratios):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=10)
    draws = parser.parse_args().draws
    print("| Curves | True size | Seeds | Intervals | Covered | With both ends | Median high/low |")
    print("|---" * 7 + "|")
    for (name, cases), beyond in itertools.product({"Simulated": simulated, "LCDB": lcdb}.items(), (False, True)):
        for seeds in (3, 5, 10):
            where = f"Up to {AHEAD}× beyond" if beyond else "Inside"
            print(f"| {name} | {where} | {seeds} | {summary(cases(seeds, draws, beyond=beyond))} |", flush=True)
    for seeds in (3, 5, 10):
        print(f"| Simulated | A crossing | {seeds} | {summary(crossing(seeds, draws))} |", flush=True)


if __name__ == "__main__":
    main()
