"""How often 95% intervals for α cover the truth: ours, curve_fit's and the bootstrap's, on the same samples.

    HYT_DATA_DIR=... python -m benchmarks.intervals [--draws 30]

A fit that fails counts as a miss. On LCDB, seeds are drawn with replacement, and the truth is the fit to all seeds.
"""

import argparse
import itertools
import time
import warnings
from collections.abc import Iterator

import numpy as np
from scipy import optimize

from benchmarks.published_curves import lcdb_curves
from hyt_core.analysis import fit_decay
from hyt_core.analysis.stats.power_law import basis
from hyt_core.analysis.stats.sample import Floats

Draw = tuple[Floats, Floats, float, float]  # t, values [seeds, T], the true α and the true exponent

RANDOM = np.random.RandomState(0)
SCAN = np.linspace(-1, 3, 2001)


def simulated(seeds: int, draws: int) -> Iterator[list[Draw]]:
    """144 settings: floor, α, spacing of t, size of the noise, and its correlation between neighbouring t."""
    grids = (np.linspace(1, 20, 20), np.geomspace(1, 100, 8))
    alphas = (0.004, 0.03, 0.1, 0.2, 0.35, 0.5)
    for floor, alpha, t, noise, link in itertools.product((0, 0.4, 0.85), alphas, grids, (0.003, 0.02), (0.3, 0.9)):
        truth, apart = floor + (1 - floor) * t**-alpha, np.abs(np.subtract.outer(*[np.arange(len(t))] * 2))
        errors = RANDOM.multivariate_normal(np.zeros(len(t)), noise**2 * link**apart, (draws, seeds))
        yield [(t, truth * (1 + error), alpha, fit_decay(t, truth).exponent) for error in errors]


def lcdb(seeds: int, draws: int) -> Iterator[list[Draw]]:
    for _, t, errors in lcdb_curves():
        errors = errors[(errors > 0).all(1)]
        whole = fit_decay(t, errors)
        yield [(t, errors[RANDOM.choice(len(errors), seeds)], whole.alpha, whole.exponent) for _ in range(5 * draws)]


def by_curve_fit(t: Floats, values: Floats) -> tuple[float, float]:
    def law(t: Floats, floor: float, scale: float, alpha: float) -> Floats:
        return floor + scale * t**-alpha

    try:
        start = (values.min() / 2, values.max() / 2, 0.3)
        found, covariance = optimize.curve_fit(law, np.tile(t / t[0], len(values)), values.ravel(), start)
    except RuntimeError:
        return np.nan, np.nan
    return found[2] - 1.96 * covariance[2, 2] ** 0.5, found[2] + 1.96 * covariance[2, 2] ** 0.5


def by_bootstrap(t: Floats, values: Floats) -> tuple[float, float]:
    """Percentiles over 200 resamples of the seeds, of the same weighted fit as ours."""
    means, g = values[RANDOM.randint(len(values), size=(200, len(values)))].mean(1), basis(SCAN, np.log(t / t[0]))[0].T
    weights = means**-2 / (means**-2).sum(1, keepdims=True)
    centred = means - (weights * means).sum(1, keepdims=True)
    explained = ((weights * centred) @ g) ** 2 / (weights @ g**2 - (weights @ g) ** 2)
    return tuple(np.percentile(SCAN[explained.argmax(1)], [2.5, 97.5]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=30, help="for each simulated setting; five times as many on LCDB")
    draws, seconds = parser.parse_args().draws, []
    warnings.simplefilter("ignore")
    print("| Curves | Seeds | α, ours | α, curve_fit | α, bootstrap | Exponent, ours |\n|---|---|---|---|---|---|")
    for (name, source), seeds in itertools.product({"Simulated": simulated, "LCDB": lcdb}.items(), (3, 5, 10)):
        hits = []
        for t, values, alpha, exponent in itertools.chain.from_iterable(source(seeds, draws)):
            started = time.process_time()
            fit = fit_decay(t, values)
            seconds.append(time.process_time() - started)
            ends = [(fit.alpha_low, fit.alpha_high), by_curve_fit(t, values), by_bootstrap(t, values)]
            checks = [*((end, alpha) for end in ends), ((fit.exponent_low, fit.exponent_high), exponent)]
            hits.append([low is not None and low <= truth <= high for (low, high), truth in checks])
        print(f"| {name} | {seeds} | {' | '.join(f'{share:.1%}' for share in np.mean(hits, 0))} |", flush=True)
    print("A fit takes {:.1f} ms, and 99% take under {:.1f} ms.".format(*np.percentile(seconds, [50, 99]) * 1e3))


if __name__ == "__main__":
    main()
