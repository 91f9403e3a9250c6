"""How often the intervals that `precision` reports cover the true exponent, beside stopping at the first narrow one.

    python -m benchmarks.precision [--draws 2000]

A curve is a power law with log-normal noise, so the expected slope of a seed is the law's exponent exactly.
"""

import argparse
import itertools

import numpy as np

from hyt_core.analysis.stats.fit import fit_sample
from hyt_core.analysis.stats.sample import Context, Sample, mean_interval
from hyt_core.analysis.stats.stopping import half_width_of, seeds_to_add
from hyt_core.settings.sweep import FEWEST_SEEDS_FOR_PRECISION, Precision

TOKENS, EXPONENT, ASKED = np.geomspace(1e3, 1e5, 3), 0.3, Precision()


def draw(random: np.random.Generator, seeds_needed: float, noise: str) -> np.ndarray:
    """All the seeds that could be trained. With their spread known, `seeds_needed` would give the asked width."""
    shape = (ASKED.max_seeds, len(TOKENS))
    errors = random.standard_normal(shape) if noise == "normal" else random.standard_t(5, shape) / np.sqrt(5 / 3)
    slope_sd = ASKED.half_width * np.sqrt(seeds_needed) / 1.96
    return TOKENS**-EXPONENT * np.exp(errors * slope_sd * np.log(TOKENS).std() * np.sqrt(len(TOKENS)))


def sample_of(values: np.ndarray) -> Sample:
    return Sample(TOKENS, values, list(range(len(values))), [])


def by_our_rule(values: np.ndarray) -> tuple[bool, int]:
    """Whether the reported interval covers, and the seeds that it took."""
    seeds = FEWEST_SEEDS_FOR_PRECISION
    while seeds < len(values) and (more := seeds_to_add([sample_of(values[:seeds])], seeds - 1, ASKED.half_width)):
        seeds = min(seeds + more, len(values))
    fit, _ = fit_sample(sample_of(values[:seeds]), Context(least_half_width=ASKED.half_width))
    return fit.exponent_low <= EXPONENT <= fit.exponent_high, seeds


def by_the_first_narrow_interval(values: np.ndarray) -> bool:
    narrow = (seeds for seeds in range(3, len(values)) if half_width_of(sample_of(values[:seeds])) <= ASKED.half_width)
    _, low, high = mean_interval(sample_of(values[: next(narrow, len(values))]).slopes())
    return low <= EXPONENT <= high


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2000)
    draws, random = parser.parse_args().draws, np.random.default_rng(0)
    for noise, needed in itertools.product(("normal", "heavy-tailed"), (2, 5, 10, 15, 20, 30, 60)):
        curves = [draw(random, needed, noise) for _ in range(draws)]
        covered, seeds = np.mean([by_our_rule(values) for values in curves], axis=0)
        naive = np.mean([by_the_first_narrow_interval(values) for values in curves])
        print(f"{noise}, {needed} seeds needed: covers {covered:.1%} with {seeds:.1f} seeds; first narrow {naive:.1%}")


if __name__ == "__main__":
    main()
