"""Run the study's sweeps, and save their tables. Trials that the store has are not trained again.

Settings are chosen for each curve and size, so a long sweep can be run in parts, on several machines or days.
A part replaces its own rows of the table, and leaves the others.
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from hyt_core import InputError, run_sweep
from hyt_core.settings import Settings
from hyt_core.sweep.planning.spec import parse_spec
from hyt_core.tasks.prepare import inspect_source
from study.tables import SPECS, TABLES, read_spec, sizes_key


def spec_of_part(name: str, arms: Sequence[str] | None, sizes: Sequence[str] | None) -> dict[str, Any]:
    """Narrow a sweep's spec to some of its arms and sizes, named as the spec writes them."""
    spec = read_spec(name)
    if arms:
        _check_known("arm", arms, list(spec.get("arms", ())))
        spec["arms"] = {arm: own for arm, own in spec["arms"].items() if arm in arms}
    if sizes:
        key = sizes_key(spec)
        _check_known("size", sizes, list(map(str, spec[key])))
        spec[key] = [size for size in spec[key] if str(size) in sizes]
    return spec


def with_part(table: pd.DataFrame, part: pd.DataFrame, arms: Sequence[str]) -> pd.DataFrame:
    """Put a part's rows in place of those of its arms and sizes, and number the variants as the whole sweep does."""
    replaced = table.arm.isin(part.arm) & table.train_size.isin(part.train_size)
    pieces = [_numbered_within_arms(rows) for rows in (table[~replaced], part)]
    joined = pd.concat(pieces, ignore_index=True)
    joined["variant"] = joined.groupby([joined.arm.map(list(arms).index), joined.variant]).ngroup()
    return joined.sort_values(["variant", "curvature", "train_size", "seed"], kind="stable", ignore_index=True)


def _numbered_within_arms(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(variant=rows.variant - rows.groupby("arm").variant.transform("min"))


def with_unknown_share(trials: pd.DataFrame, name: str) -> pd.DataFrame:
    """Add the share of the test tokens that fall outside `data.vocabulary`, if the sweep has one."""
    spec = parse_spec(read_spec(name))
    if not spec.data.vocabulary:
        return trials
    train = replace(spec.train, validate=bool(trials.train_validate.any()))  # held-out rows do not choose the ids
    found = inspect_source(Settings(data=spec.data, task=spec.task, train=train))
    return trials.assign(unknown_share=found.unknown_share)


def _check_known(what: str, asked: Sequence[str], known: Sequence[str]) -> None:
    if unknown := set(asked) - set(known):
        raise InputError(f"there is no {what} {min(unknown)!r}; choose from {', '.join(known)}")


def run(name: str, arms: Sequence[str] | None = None, sizes: Sequence[str] | None = None) -> None:
    is_a_part = bool(arms or sizes)
    if is_a_part and "arms" not in read_spec(name):
        raise InputError("only a sweep with arms is run in parts")
    sweep = run_sweep(spec_of_part(name, arms, sizes) if is_a_part else SPECS[name])
    if sweep.state != "succeeded":
        sys.exit(f"{name} is {sweep.state}: {sweep.status.error}")
    trials, path = sweep.trials, TABLES / f"{name}.parquet"
    if is_a_part and path.exists():
        trials = with_part(pd.read_parquet(path), trials, list(read_spec(name)["arms"]))
    with_unknown_share(trials, name).to_parquet(path, index=False)
    if name.startswith("paper_figure1"):  # it is drawn against epochs
        sweep.history.to_parquet(TABLES / f"{name}.history.parquet", index=False)
    print(f"{name}: {len(trials):,} trials")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m study.run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all of {', '.join(SPECS)}")
    parser.add_argument("--arms", nargs="+", metavar="ARM", help="run only these arms")
    parser.add_argument("--sizes", nargs="+", metavar="SIZE", help="run only these sizes, as the spec writes them")
    arguments = parser.parse_args()
    names = arguments.names or list(SPECS)
    if unknown := set(names) - SPECS.keys():
        parser.error(f"there is no sweep {min(unknown)!r}")
    for name in names:
        try:
            run(name, arguments.arms, arguments.sizes)
        except InputError as error:
            parser.error(f"{name}: {error}")


if __name__ == "__main__":
    main()
