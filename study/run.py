"""Run the study's sweeps, and save their tables. Trials that the store has are not trained again."""

import argparse
import sys

from hyt_core import InputError, run_sweep
from study.tables import SPECS, TABLES


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m study.run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all of {', '.join(SPECS)}")
    names = parser.parse_args().names or list(SPECS)
    if unknown := set(names) - SPECS.keys():
        parser.error(f"there is no sweep {min(unknown)!r}")
    for name in names:
        try:
            sweep = run_sweep(SPECS[name])
        except InputError as error:
            parser.error(f"{name}: {error}")
        if sweep.state != "succeeded":
            sys.exit(f"{name} is {sweep.state}: {sweep.status.error}")
        sweep.trials.to_parquet(TABLES / f"{name}.parquet", index=False)
        if name.startswith("paper_figure1"):  # it is drawn against epochs
            sweep.history.to_parquet(TABLES / f"{name}.history.parquet", index=False)
        print(f"{name}: {len(sweep.trials):,} trials")


if __name__ == "__main__":
    main()
