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
SPLITS = (  # a file, the runs that are fitted, and those that are forecast.
    ("overtraining-rpj.csv", "N < 1e9", "N > 1e9"),
    ("overtraining-rpj.csv", "N < 2e8", "N > 2e8"),
    ("overtraining-rpj.csv", "N < 2e9", "N > 2e9"),
    ("olmo-ladder.csv", "N < 2e9", "N > 2e9"),
    ("olmo-ladder.csv", "N < 1e9", "N > 1e9"),
    ("gemstones.csv", "N < 1.2e9 and D <= 1.1e11", "N > 1.8e9 and D >= 2.5e11"),
    ("gemstones.csv", "N < 6e8 and D <= 6e10", "N > 9e8 and D >= 1.5e11"),
    ("gemstones.csv", "N < 1.2e9", "N > 1.8e9"),
)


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


def forecast_errors(name: str, fitted: str, forecast: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict]:
    """For each forecast run: the relative error, the band's half-width, and whether it holds. Also the shares."""
    runs = pd.read_csv(SHARED / "data/laws" / name)
    small, large = runs.query(fitted), runs.query(forecast)
    law = fit_law(small.N, small.D, small.loss)
    band = law.predict(large.N, large.D)
    loss = large.loss.to_numpy()
    held = (band.low <= loss) & (loss <= band.high)
    return np.abs(band.value / loss - 1), band.high / band.value - 1, held, law.forecast_shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2000)
    draws = parser.parse_args().draws
    for name, fitted, forecast in SPLITS if SHARED.is_dir() else ():
        errors, widths, held, by_form = forecast_errors(name, fitted, forecast)
        form = max(by_form, key=by_form.get)
        bands = f"±{widths.mean():.0%} | {held.sum()} of {len(held)}"
        print(f"| {name} | {fitted} | {errors.mean():.2%} | {bands} | {form}, {by_form[form]:.0%} |")
    for (seeds, labelled), uneven in itertools.product(((1, False), (3, False), (3, True), (5, True)), (False, True)):
        shares = " | ".join(f"{share:.1%}" for share in coverage(draws, seeds, uneven=uneven, labelled=labelled))
        print(f"| {seeds}{', named' * labelled} | {'uneven' if uneven else 'even'} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
