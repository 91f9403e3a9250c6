"""Forecast error and band coverage on published curves, beside a power law fitted to the last half of the points.

    HYT_DATA_DIR=... python -m benchmarks.forecasts [--lcdb database-accuracy.csv]

The error is the mean over curves of the RMS error of ln y on held-out points. "Left out" repeats the choice of the
ensemble's two constants without each group of curves in turn, and scores that choice on the group. The whole of
LCDB is `database-accuracy.csv`, in the source archive of its authors' `lcdb` package, version 0.1.0.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from benchmarks.published_curves import Case, lcdb_cases, random_lcdb_cases, scaling_cases
from hyt_core.analysis import forecast
from hyt_core.analysis.stats.forecasting import ensemble
from hyt_core.analysis.stats.sample import Floats

CHOICES = list(
    itertools.product([(0.0,), (1.0,), (2.0,), (5.0,), (1.0, 2.0, 3.0)], [(), (0.2,), (0.5,), (0.2, 0.5), (1.0,)])
)
NAMES = {
    "IC": "Vision",
    "NMT": "Translation",
    "LM": "Language models",
    "BB": "BIG-Bench",
    "LCDB": "LCDB, designed on",
    "random": "LCDB, at random",
}


def last_half(case: Case) -> Floats:
    """E + A·t^(−α) with E, A ≥ 0 and weights 1/y², on the last half of the points and at least five."""
    keep = max(5, len(case.tokens) - len(case.tokens) // 2)
    t, y = case.tokens[-keep:] / case.tokens[-1], case.values.mean(0)[-keep:]
    fits = [(*nnls(np.stack([1 / y, t**-a / y], 1), np.ones(len(y))), a) for a in np.geomspace(0.002, 3, 200)]
    (floor, scale), _, alpha = min(fits, key=lambda fit: fit[1])
    return np.log(floor + scale * (case.at / case.tokens[-1]) ** -alpha)


def error(log_prediction: Floats, case: Case) -> float:
    return float(np.sqrt(np.mean((log_prediction - np.log(case.truth)) ** 2)))


def errors_by_choice(case: Case) -> list[float]:
    x, target = np.log(case.tokens / case.tokens[-1]), np.log(case.at / case.tokens[-1])
    return [error(ensemble(x, case.values.mean(0), target, *choice)[0], case) for choice in CHOICES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lcdb", type=Path, help="also measure 1,000 curves drawn at random from this file")
    domains = scaling_cases() | {"LCDB": lcdb_cases(draws=20)}
    if database := parser.parse_args().lcdb:
        domains["random"] = random_lcdb_cases(database, curves=1000)
    peer = {name: np.array([error(last_half(case), case) for case in cases]) for name, cases in domains.items()}
    table = {name: np.array([errors_by_choice(case) for case in cases]) for name, cases in domains.items()}
    groups = {name: np.array([case.group for case in cases]) for name, cases in domains.items()}

    def left_out(name: str, group: str) -> Floats:
        keep = {other: (groups[other] != group) | (other != name) for other in ("IC", "LCDB")}
        score = sum(table[other][rows].mean(0) / peer[other][rows].mean() for other, rows in keep.items())
        return table[name][groups[name] == group, np.argmin(score)]

    print(
        "| Curves | Cases | Last half | Ours | Ratio | Ratio, left out | Band covers |\n|---|---|---|---|---|---|---|"
    )
    for name, title in ((name, title) for name, title in NAMES.items() if name in domains):
        bands = [(forecast(case.tokens, case.values, case.at), case) for case in domains[name]]
        ours, base = np.mean([error(np.log(band.value), case) for band, case in bands]), peer[name].mean()
        covered = np.mean([np.mean((band.low <= case.truth) & (case.truth <= band.high)) for band, case in bands])
        unseen = ours if name == "random" else np.concatenate([left_out(name, g) for g in set(groups[name])]).mean()
        errors = f"{base:.4f} | {ours:.4f} | {ours / base:.2f} | {unseen / base:.2f}"
        print(f"| {title} | {len(bands)} | {errors} | {covered:.0%} |")


if __name__ == "__main__":
    main()
