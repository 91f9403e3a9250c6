"""Train one published cell of each sweep again, in an empty store, and compare the two values.

Another processor rounds differently, and over many steps that grows as any small change does. So what is promised is
the same trial id, and a value that differs by less than the cell's seeds do.
"""

import argparse
import sys
import tempfile
from typing import Any, NamedTuple

import pandas as pd

from hyt_core import InputError, run_sweep
from study.tables import SPECS, column_of, has_run, metric_of, read_reported, read_spec, sizes_key

_LONE_SEED_SHARE = 0.03


class Rerun(NamedTuple):
    published: float
    again: float
    seed_spread: float  # the standard deviation of the cell's published seeds

    @property
    def agrees(self) -> bool:
        return abs(self.again - self.published) <= self.seed_spread


def spec_of_cell(name: str, row: pd.Series) -> dict[str, Any]:
    """Narrow a sweep's spec to one row of its table, with the settings that tuning chose for that row."""
    spec = read_spec(name)
    arm = spec["arms"][row.arm] if row.arm else spec
    spec.pop("tune_seeds", None)
    for axes in ("tune", "vary"):
        for setting, values in arm.get(axes, {}).items():
            arm[axes][setting] = [value for value in values if _is_the_same(value, row[column_of(setting)])]
    arm["curvatures"] = [row.curvature]
    if row.arm:
        spec["arms"] = {row.arm: arm}
        spec.setdefault("train", {})["validate"] = True  # an untuned arm held out the others' validation set too
    return spec | {sizes_key(spec): [row.tokens], "seeds": [row.seed]}


def _is_the_same(written: Any, stored: Any) -> bool:
    """YAML leaves 1e-4 as text, and a table has NaN for null."""
    if written is None:
        return bool(pd.isna(stored))
    return bool(written == stored or (isinstance(stored, float) and float(written) == stored))


def choose_row(name: str, trial_id: str | None) -> pd.Series:
    """Return the named trial, or else the first seed at the smallest t and the largest curvature."""
    rows = (
        read_reported(name)
        .query("status == 'ok'")
        .sort_values(["tokens", "curvature", "seed"], ascending=[True, False, True])
    )
    if trial_id is not None:
        rows = rows[rows.trial_id == trial_id]
    if not len(rows):
        raise InputError(f"no reported trial has the id {trial_id!r}")
    return rows.iloc[0]


def seed_spread(name: str, row: pd.Series) -> float:
    """Return the standard deviation over a cell's seeds. A sweep with one seed has none, and gets a share of it."""
    rows = read_reported(name)
    for column in ("variant", "curvature", "tokens"):
        rows = rows[rows[column] == row[column]]
    values = rows[metric_of(name)].dropna()
    return float(values.std() if len(values) > 1 else _LONE_SEED_SHARE * values.iloc[0])


def rerun(name: str, trial_id: str | None = None) -> Rerun:
    row, metric = choose_row(name, trial_id), metric_of(name)
    with tempfile.TemporaryDirectory() as store:
        again = run_sweep(spec_of_cell(name, row), store, progress=False).trials.iloc[0]
    if again.trial_id != row.trial_id:
        raise InputError("the data or the settings differ from the published ones, since the trial has another id")
    return Rerun(float(row[metric]), float(again[metric]), seed_spread(name, row))


def main() -> None:
    have_run = list(filter(has_run, SPECS))
    parser = argparse.ArgumentParser(prog="python -m study.rerun", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all of {', '.join(have_run)}")
    parser.add_argument("--trial-id", help="from the sweep's table; by default a cheap one")
    arguments = parser.parse_args()
    unknown = set(arguments.names) - set(have_run)
    if unknown:
        parser.error(f"no table has the name {min(unknown)!r}")
    all_agree = True
    for name in arguments.names or have_run:
        try:
            found = rerun(name, arguments.trial_id)
        except InputError as error:
            parser.error(f"{name}: {error}")
        all_agree &= found.agrees
        published, again, spread = found
        verdict = "identical" if again == published else f"{again - published:+.2g}, where seeds differ by {spread:.2g}"
        print(f"{name}: {metric_of(name)} was {published:.9g} and is {again:.9g}: {verdict}", flush=True)
    sys.exit(not all_agree)


if __name__ == "__main__":
    main()
