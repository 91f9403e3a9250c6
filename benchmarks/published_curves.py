"""The published learning curves that the statistics are checked on, from `$HYT_DATA_DIR/curves`.

`benchmark.*.csv` are from Alabdulmohsin, Neyshabur and Zhai 2022, `lcdb.csv` from Mohr, Viering, Loog and
van Rijn 2022, and `finetuning-flan.csv` from Lin et al. 2024.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from hyt_core.analysis.stats.sample import Floats


@dataclass(frozen=True)
class Case:
    group: str  # cases of one group are too alike to validate each other
    tokens: Floats
    values: Floats  # [seeds, len(tokens)]
    at: Floats
    truth: Floats


def _table(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(os.environ["HYT_DATA_DIR"]) / "curves" / name)


def scaling_cases() -> dict[str, list[Case]]:
    """By domain. Each curve is fitted on the rows that its authors mark for training."""
    table, cases = pd.concat([_table("benchmark.vision-part.csv"), _table("benchmark.lang.csv")]), {}
    for (domain, task, _), rows in table.groupby(["Domain", "Task", "Model"]):
        seen, held = rows[rows.Training == 1].groupby("Seen Examples").Loss.mean(), rows[rows.Training == 0]
        arrays = (seen.index, seen.to_numpy()[None], held["Seen Examples"], held.Loss)
        cases.setdefault(domain, []).append(Case(task.split("_")[0], *(np.asarray(array, float) for array in arrays)))
    return cases


def finetuning_cases(ahead: int = 8) -> list[Case]:
    """Each of 30 pretrained models on FLAN, up to an eighth of the largest size, against the largest."""
    table = _table("finetuning-flan.csv")
    columns = [name for name in table if name.isdigit() and int(name) > 0]
    sizes = np.array(columns, float)
    seen = sizes <= sizes[-1] / ahead
    rows = zip(table.family, table[columns].to_numpy(), strict=True)
    return [Case(family, sizes[seen], losses[None, seen], sizes[-1:], losses[-1:]) for family, losses in rows]


def lcdb_curves() -> Iterator[tuple[str, Floats, Floats]]:
    """Name, sizes, and errors [seeds, sizes]."""
    for (data_set, learner), rows in _table("lcdb.csv").groupby(["openmlid", "learner"]):
        errors = 1 - rows.pivot_table("score_test", ["outer_seed", "inner_seed"], "size_train").dropna()
        yield f"{data_set} {learner}", errors.columns.to_numpy(float), errors.to_numpy()


def lcdb_cases(draws: int, seeds: int = 5, ahead: float = 8) -> list[Case]:
    """A few seeds, up to an eighth of the largest size, against the mean of all seeds at the sizes beyond."""
    random, cases = np.random.RandomState(0), []
    for name, sizes, errors in lcdb_curves():
        seen = sizes <= sizes[-1] / ahead * 1.01
        for _ in range(draws):
            drawn = errors[random.choice(len(errors), seeds, replace=False)]
            cases.append(Case(name, sizes[seen], drawn[:, seen], sizes[~seen], errors.mean(0)[~seen]))
    return cases


def random_lcdb_cases(database: Path, curves: int = 500, seeds: int = 5, ahead: float = 8) -> list[Case]:
    """The same for curves drawn at random from all of LCDB, apart from those that the ensemble was designed on.

    A curve needs `seeds` complete seeds with errors above 0, and five sizes to forecast from.
    """
    random, cases, designed_on = np.random.RandomState(0), [], {name for name, _, _ in lcdb_curves()}
    groups = list(pd.read_csv(database).groupby(["openmlid", "learner"]))
    for (data_set, learner), rows in (groups[place] for place in random.permutation(len(groups))):
        table = 1 - rows.pivot_table("score_test", ["outer_seed", "inner_seed"], "size_train")
        table = table.loc[:, table.count() >= 0.8 * table.count().max()].dropna()
        sizes, errors, name = table.columns.to_numpy(float), table.to_numpy(), f"{data_set} {learner}"
        errors, seen = errors[(errors > 0).all(1)], sizes <= sizes.max(initial=0) / ahead * 1.01
        if name not in designed_on and len(errors) >= seeds and seen.sum() >= 5:
            drawn = errors[random.choice(len(errors), seeds, replace=False)]
            cases.append(Case(name, sizes[seen], drawn[:, seen], sizes[~seen], errors.mean(0)[~seen]))
        if len(cases) == curves:
            break
    return cases
