"""Forecast error and band coverage on published curves, beside a power law fitted to the last half of the points.

    HYT_DATA_DIR=... python -m benchmarks.forecasts [--lcdb database-accuracy.csv]

The error is the mean over curves of the RMS error of ln y on held-out points. "Levelling alone" leaves out
the models that steepen. The constants were chosen with every row in view but the last. The whole of
LCDB is `database-accuracy.csv`, in the source archive of its authors' `lcdb` package, version 0.1.0.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from benchmarks.published_curves import Case, finetuning_cases, lcdb_cases, random_lcdb_cases, scaling_cases
from hyt_core.analysis import forecast
from hyt_core.analysis.stats.forecast_models import ensemble
from hyt_core.analysis.stats.forecasting import without_blow_ups
from hyt_core.analysis.stats.sample import Floats, complete_sample

NAMES = {
    "IC": "Vision",
    "NMT": "Translation",
    "LM": "Language models",
    "BB": "BIG-Bench",
    "FLAN": "Fine-tuning on FLAN",
    "LCDB": "LCDB, designed on",
    "random": "LCDB, at random",
    "unseen": "LCDB, at random and unseen",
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


def levelling_alone(case: Case) -> Floats:
    sample = without_blow_ups(complete_sample(case.tokens, case.values))[0]
    last = sample.tokens[-1]
    return ensemble(np.log(sample.tokens / last), sample.values.mean(0), np.log(case.at / last))[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lcdb", type=Path, help="also measure curves drawn at random from this file")
    domains = scaling_cases() | {"FLAN": finetuning_cases(), "LCDB": lcdb_cases(draws=20)}
    database = parser.parse_args().lcdb
    if database:
        drawn = random_lcdb_cases(database, curves=2000)
        domains |= {"random": drawn[:1000], "unseen": drawn[1000:]}
    print("| Curves | Cases | Last half | Levelling alone | Ours | Too high | Band covers |\n" + "|---" * 7 + "|")
    for name, title in ((name, title) for name, title in NAMES.items() if name in domains):
        cases = domains[name]
        bands = [(forecast(case.tokens, case.values, case.at), case) for case in cases]
        errors = [np.mean([error(peer(case), case) for case in cases]) for peer in (last_half, levelling_alone)]
        errors.append(np.mean([error(np.log(band.value), case) for band, case in bands]))
        too_high = np.mean([band.value[-1] > case.truth[-1] for band, case in bands])
        covered = np.mean([np.mean((band.low <= case.truth) & (case.truth <= band.high)) for band, case in bands])
        each = " | ".join(f"{one:.4f}" for one in errors)
        print(f"| {title} | {len(bands):,} | {each} | {too_high:.0%} | {covered:.0%} |")


if __name__ == "__main__":
    main()
