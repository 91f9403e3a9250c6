"""Turn a long table's rows into runs: leave out the rows that are none, and read the numbers of the rest."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hyt_core.analysis.formatting import listed
from hyt_core.analysis.stats.sample import Floats
from hyt_core.readers.columns import says
from hyt_core.readers.numbers import MISSING, loosely, split_spread
from hyt_core.results.imported import names, own_tables
from hyt_core.results.imported.cells import Cells, Column, Mask
from hyt_core.results.imported.columns import Parts, is_measurement
from hyt_core.results.imported.options import TableOptions, flag
from hyt_core.results.imported.wide import HEADER, UNNAMED
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

_CLEAR_TREND = 0.5
_UNFINISHED = {"pruned", "fail", "failed", "error", "crashed", "killed", "running", "waiting", "pending", "paused"}


@dataclass
class Reading:
    """What reading has left out, and what else it has to say."""

    notes: list[str]
    skipped: Counter[str] = field(default_factory=Counter)  # rows, by reason
    first: dict[str, str] = field(default_factory=dict)  # the first row for each reason

    def count(self, cells: Cells, rows: Mask, reason: str) -> None:
        if rows.any():
            self.skipped[reason] += len(set(cells.places[rows]))
            self.first.setdefault(reason, cells.places[rows][0])


@dataclass(frozen=True)
class Runs:
    cells: Cells
    numbers: pd.DataFrame  # t, value and is_unfinished; and where the table has them, size, sd and runs

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, name: str) -> Floats:
        return np.asarray(self.numbers[name].to_numpy())

    def take(self, rows: Any) -> "Runs":
        return Runs(self.cells.take(rows), self.numbers.iloc[rows])

    def without(self, rows: Mask, reason: str, reading: Reading) -> "Runs":
        reading.count(self.cells, rows, reason)
        return self.take(~rows) if rows.any() else self


def matching(cells: Cells, conditions: list[str], reading: Reading) -> Cells:
    """Keep the rows that meet each COLUMN=VALUE."""
    for condition in conditions:
        name, equals, wanted = condition.partition("=")
        if not equals:
            raise InputError(f"must look like COLUMN=VALUE, got {quoted(condition)}", "where")
        column = cells[cells.named(name, "where")]
        *labels, label = column.as_labels([*column.cells, wanted])
        kept = np.array([one == label for one in labels])[column.codes]
        if not kept.any() and not isinstance(labels[column.codes[0]], str):
            kept = np.array([one == loosely(wanted) for one in labels])[column.codes]  # 70M for 70000000
        if not kept.any():
            raise InputError(f"no row has {quoted(condition)}", "where")
        reading.count(cells, ~kept, f"without {condition}")
        cells = cells.take(kept)
    return cells


def _check_one_metric(cells: Cells, parts: Parts) -> None:
    """Refuse a log that has a row for each of several metrics, as MLflow's and TensorBoard's have."""
    for name in filter(names.METRIC_NAME, parts.unused(cells.columns)):
        metrics = [str(label) for label in cells[name].labels()[1]]
        measured = [metric for metric in metrics if says(metric, names.ERROR, names.SCORE)]
        if len(metrics) > 1 and measured and names.VAGUE_VALUE(parts.value or ""):
            flags = listed([flag("where", f"{name}={metric}") for metric in measured], 12, "or")
            raise InputError(f"{parts.value!r} holds several metrics, which {name!r} names. Add {flags}", "where")


def read_runs(cells: Cells, parts: Parts, options: TableOptions, reading: Reading) -> Runs:
    amount = parts.tokens or parts.compute
    value = parts.value
    assert amount and value
    units = {name: _unit(cells[name]) for name in (amount, parts.size) if name}
    cells = _without_other_rows(cells, parts, reading)
    if not len(cells):
        raise InputError(f"no row has a number in both {amount!r} and {value!r}")
    _check_one_metric(cells, parts)
    numbers: dict[str, Any] = {
        "t": _amounts(cells, amount, units[amount], options, reading),
        "is_unfinished": _unfinished(cells, parts, options, reading),
    }
    numbers["value"] = cells[value].mapped(lambda cell: split_spread(cell)[0]).numbers(cells.places, options.decimal)
    numbers["value"][numbers["is_unfinished"]] = np.nan
    if parts.size:
        numbers["size"] = _amounts(cells, parts.size, units[parts.size], options, reading)
    runs = Runs(cells, pd.DataFrame(numbers | _spread(cells, parts, options, reading)))
    if parts.size:
        runs = runs.without(np.isnan(runs["size"]), f"without {parts.size!r}", reading)
        _check(runs, (runs["size"] > 0) & (runs["size"] < 1e30), "size", "a model's size must be positive")
    if parts.compute:
        runs = _with_tokens_from_compute(runs, parts)
    if names.EPOCH(amount) and (runs["t"] == 0).any():
        reading.notes.append(
            "If epoch 0 is the first that was trained, as in Keras and Lightning, add 1 to that column: as it stands, "
            "every t is one too small, which lowers the exponent."
        )
    runs = runs.without(runs["t"] == 0, f"at {amount} = 0, which a log scale has no place for", reading)
    in_range = (runs["t"] >= (options.min_tokens or -math.inf)) & (runs["t"] <= (options.max_tokens or math.inf))
    runs = runs.without(~in_range, "outside the chosen range of t", reading)
    if not len(runs):
        raise InputError("no run lies in the chosen range of t", "min_tokens")
    _check(runs, (runs["t"] > 0) & (runs["t"] < 1e30), "t", "t must be positive for a log scale")
    return _as_errors(runs, value, options, reading)


def _without_other_rows(cells: Cells, parts: Parts, reading: Reading) -> Cells:
    """Leave out rows of units, of totals and of remarks, and the rows of a log that hold other metrics."""
    amount = cells[parts.tokens or parts.compute or ""]
    value = cells[parts.value or ""]
    labels = [
        amount.name,
        *parts.seed,
        *([*parts.group, *parts.unused(cells.columns)] if amount.name == HEADER else ()),
    ]
    is_summary = np.any([cells[name].where(names.is_a_summary) for name in labels], axis=0)
    for column in cells.columns.values():  # under any other name, only a last row that is alone in its word
        last = column.codes[-1]
        is_summary[-1] |= names.is_a_summary(column.cells[last]) and (column.codes == last).sum() == 1
    has_no_amount = amount.where(lambda cell: loosely(cell) is None)
    has_no_number = has_no_amount.copy()
    has_no_number[has_no_amount] = value.take(has_no_amount).where(lambda cell: loosely(split_spread(cell)[0]) is None)
    reasons = {
        "of totals, means or deviations": is_summary,
        "of units or remarks, with no numbers": has_no_number,
        f"without {amount.name!r}": amount.where(_is_empty),
    }
    is_log = says(amount.name, names.STEP, names.EPOCH)
    if not parts.seed or is_log:
        others = [cells[name] for name in parts.unused(cells.columns) if is_measurement(name)]
        is_logged = np.any([~column.where(_is_empty) for column in others], axis=0) if others else False
        reasons[f"in which {value.name!r} was not logged"] = value.where(lambda cell: cell == "") & (is_logged | is_log)
    kept = np.ones(len(cells), bool)
    for reason, rows in reasons.items():
        reading.count(cells, rows & kept, reason)
        kept &= ~rows
    return cells.take(kept)


def _is_empty(cell: object) -> bool:
    return isinstance(cell, str) and cell.lower() in MISSING


def _unit(column: Column) -> float:
    """Return the unit that a column's name states, or else the row of units under it."""
    first = column.cells[column.codes[0]]
    below = names.unit_of(f"amount {first}") if isinstance(first, str) and loosely(first) is None else 1.0
    return max(names.unit_of(column.name), below)


def _amounts(cells: Cells, name: str, unit: float, options: TableOptions, reading: Reading) -> Floats:
    base = names.base_of(name)
    numbers = cells[name].numbers(cells.places, options.decimal, whole=base is None and unit == 1)
    if base:
        reading.notes.append(f"{name!r} is read as logarithms to the base {base:.4g}.")
        return np.array([float(f"{amount:.5g}") for amount in unit * base ** numbers.clip(max=200)])
    if unit > 1:
        reading.notes.append(f"{name!r} is read in units of {unit:,.0f}.")
    return numbers * unit


def _unfinished(cells: Cells, parts: Parts, options: TableOptions, reading: Reading) -> Mask:
    """Mark the runs that were stopped early, whose values are no results. `where` may ask for them by name."""
    found = np.zeros(len(cells), bool)
    if parts.state and parts.state not in (cells.find(condition.partition("=")[0]) for condition in options.where):
        codes, states = cells[parts.state].labels()
        for code, state in enumerate(states):
            if str(state).lower().rpartition(".")[2] in _UNFINISHED:
                reading.count(cells, codes == code, f"whose {parts.state} is {state}")
                found |= codes == code
    return found


def _spread(cells: Cells, parts: Parts, options: TableOptions, reading: Reading) -> dict[str, Floats]:
    """Read the standard deviation and the count behind each mean, if the table has both."""
    spread: Column = cells[parts.spread or parts.value or ""]
    spread = spread if parts.spread else spread.mapped(lambda cell: split_spread(cell)[1] or "")
    name = repr(parts.spread) if parts.spread else "The number after each value"
    if not any(spread.cells):
        return {}
    if parts.seed or parts.size or parts.best_over:
        reading.notes.append(f"{name} is a spread, and is not used.")
        return {}
    if not (options.runs or parts.runs):
        reading.notes.append(f"{name} is a spread. For an interval, add `--runs N`: the runs behind each mean.")
        return {}
    counts = cells[parts.runs].numbers(cells.places, None) if parts.runs and not options.runs else options.runs
    counts = np.broadcast_to(np.asarray(counts, float), len(cells))
    sd = spread.numbers(cells.places, options.decimal)
    is_of_the_mean = parts.spread is not None and names.SEM(parts.spread)
    reading.notes.append(f"{name} is read as a standard {'error' if is_of_the_mean else 'deviation between runs'}.")
    return {"sd": sd * np.sqrt(counts.clip(0)) if is_of_the_mean else sd, "runs": counts}


def _with_tokens_from_compute(runs: Runs, parts: Parts) -> Runs:
    runs = Runs(runs.cells, runs.numbers.assign(t=runs["t"] / (6 * runs["size"])))
    advice = f"{parts.compute!r} must be in FLOPs and {parts.size!r} in parameters, so that C/6N is at least one token"
    _check(runs, (runs["t"] >= 1) | (runs["t"] == 0), "t", advice)
    return runs


def _as_errors(runs: Runs, name: str, options: TableOptions, reading: Reading) -> Runs:
    """Bring the values to a scale on which lower is better and 0 is perfect."""
    if own_tables.is_named_score(runs.cells, name) and not options.complement:
        return runs  # its metric says how
    values = runs["value"]
    scale = np.ones(len(runs))  # the conversion's slope, which a spread follows
    base = names.base_of(name)
    if base:
        reading.notes.append(f"{name!r} is read as logarithms to the base {base:.4g}.")
        values = base ** values.clip(max=200)
        scale = values * math.log(base)
    finite = values[np.isfinite(values)]
    if options.complement and 2 < finite.max(initial=0) <= 100:
        reading.notes.append(f"{name!r} is read as a percentage.")
        values, scale = 1 - values / 100, scale / 100
    elif options.complement:
        _check(runs, ~(values > 1), "value", "needs a share of at most 1, or a percentage", "complement")
        values = 1 - values
    elif finite.min(initial=0) < 0 and _trend(runs) < -_CLEAR_TREND and not names.SCORE(name) and _stays_below_0(runs):
        raise InputError(
            f"{name!r} is negative and falls as t grows, so it is a loss with an offset, and has no logarithm. Add a "
            f"constant of more than {-finite.min():.3g} to the column. That changes the exponent, but not α",
            "value",
        )
    elif len(finite) and finite.max() <= 0 > finite.min():
        reading.notes.append(f"{name!r} is negative throughout, so minus it is fitted, as scikit-learn negates errors.")
        values = -values
    elif names.SCORE(name) and not names.ERROR(name) and not own_tables.is_ours(runs.cells):
        advice = f"If higher is better, add `--complement`, which fits 1 − {name}"
        reading.notes.append(f"{name!r} is named like a score, and is fitted as an error. {advice}.")
    elif _rises_like_a_share(runs, name):
        advice = "If it is a score such as an accuracy, add `--complement`, which fits 1 minus it"
        reading.notes.append(f"The values rise with t and stay under {1 if finite.max() <= 1 else 100}. {advice}.")
    as_a_score = f"If it is a score such as R², add {flag('value', name, complement=True)}"
    is_a_score = names.SCORE(name) and finite.max(initial=0) <= 1
    advice = as_a_score if is_a_score else "If that marks a missing run, empty the cell"
    _check(runs, ~(values < 0), "value", f"an error cannot be negative. {advice}")
    numbers = runs.numbers.assign(value=values)
    return Runs(runs.cells, numbers.assign(sd=numbers.sd * scale) if "sd" in numbers else numbers)


def _trend(runs: Runs) -> float:
    """Return the rank correlation of t and the values' median at that t, or NaN if there is none."""
    medians = runs.numbers.groupby("t").value.median().dropna()
    return float(np.corrcoef(np.arange(len(medians)), medians.rank())[0, 1]) if medians.nunique() > 1 else math.nan


def _stays_below_0(runs: Runs) -> bool:
    """Tell values that are really negative from a mark for a missing run, such as −1."""
    return len(np.unique(runs["value"][runs["value"] < 0])) > 1


def _rises_like_a_share(runs: Runs, name: str) -> bool:
    is_an_error = names.ERROR(name) and not (name == UNNAMED and HEADER in runs.cells.columns)
    is_bounded = not (runs["value"] > 100).any()
    return not is_an_error and not own_tables.is_ours(runs.cells) and is_bounded and _trend(runs) > _CLEAR_TREND


def _check(runs: Runs, is_sound: Mask, column: str, rule: str, option: str | None = None) -> None:
    if not is_sound.all():
        row = np.argmin(is_sound)
        raise InputError(f"{runs.cells.places[row]} gives {runs[column][row]:g}: {rule}", option)
