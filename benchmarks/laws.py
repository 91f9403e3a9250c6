"""How often a joint law's intervals hold the truth, and how well it forecasts published runs.

    python -m benchmarks.laws [--draws 2000]

The published runs are read from ../shared, and left out without it.
"""

import argparse
import itertools

import numpy as np
import pandas as pd

from hyt_core.analysis import fit_law
from tests.support import SHARED

GRIDS = ((4, 4), (5, 6))  # sizes by amounts of data
LAWS = ((1.7, 400, 0.34, 410, 0.28), (0.5, 60, 0.25, 4000, 0.45))  # E, A, a, B, b
SPLITS = {"overtraining-rpj.csv": (1e9, 2e8, 2e9), "olmo-ladder.csv": (2e9, 1e9)}  # the largest size that is fitted


def simulated(random: np.random.Generator, number: int, seeds: int, *, uneven: bool) -> tuple[list[np.ndarray], tuple]:
    """Runs with 0.3% or 1% noise, which if uneven is up to three times that for small runs, and a third for large.

    Seeds also differ by a common factor. Gives the arguments of `fit_law`, and the law.
    """
    (sizes, amounts), law, noise = list(itertools.product(GRIDS, LAWS, (0.003, 0.01)))[number % 8]
    axes = np.geomspace(1e7, 1e9, sizes), np.geomspace(1e8, 1e11, amounts), np.arange(seeds)
    n, d, seed = (axis.ravel() for axis in np.meshgrid(*axes))
    floor, size_scale, a, data_scale, b = law
    sd = noise * (n * d / np.sqrt(1e15 * 1e20)) ** (-0.19 * uneven)
    errors = sd * random.standard_normal(len(n)) + noise * random.standard_normal(seeds)[seed] * (seeds > 1)
    return [n, d, (floor + size_scale * n**-a + data_scale * d**-b) * np.exp(errors), seed], law


def coverage(draws: int, seeds: int, *, uneven: bool, labelled: bool) -> np.ndarray:
    """The shares for a, b, E and b/(a + b); and the share of these true laws that is called poor_fit."""
    random, found = np.random.default_rng([seeds, uneven]), []
    for number in range(draws):
        runs, (floor, _, a, _, b) = simulated(random, number, seeds, uneven=uneven)
        law = fit_law(*runs[: 3 + labelled])
        truths = {"size_exponent": a, "data_exponent": b, "floor": floor, "allocation_exponent": b / (a + b)}
        ends = [[getattr(law, f"{name}_{end}") for end in ("low", "high")] for name in truths]
        held = [
            low is not None and low <= truth <= high for (low, high), truth in zip(ends, truths.values(), strict=True)
        ]
        found.append([*held, law.verdict == "poor_fit"])
    return np.mean(found, axis=0)


def forecast_errors(name: str, largest: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each run above a size: the relative error, the band's relative half-width, and whether the band holds it."""
    runs = pd.read_csv(SHARED / "data/laws" / name)
    small, large = runs[largest > runs.N], runs[largest < runs.N]
    band = fit_law(small.N, small.D, small.loss).predict(large.N, large.D)
    loss = large.loss.to_numpy()
    return np.abs(band.value / loss - 1), band.high / band.value - 1, (band.low <= loss) & (loss <= band.high)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2000)
    draws = parser.parse_args().draws
    for name, limits in SPLITS.items() if SHARED.is_dir() else ():
        for largest in limits:
            errors, widths, held = forecast_errors(name, largest)
            print(
                f"| {name} | {largest:g} | {errors.mean():.2%} | ±{widths.mean():.0%} | {held.sum()} of {len(held)} |"
            )
    for (seeds, labelled), uneven in itertools.product(((1, False), (3, False), (3, True), (5, True)), (False, True)):
        shares = " | ".join(f"{share:.1%}" for share in coverage(draws, seeds, uneven=uneven, labelled=labelled))
        print(f"| {seeds}{', named' * labelled} | {'uneven' if uneven else 'even'} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
