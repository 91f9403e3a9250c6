"""Decide which runs make one curve. Runs that differ in a setting are kept apart, asked about, or pointed out."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hyt_core.analysis.formatting import listed
from hyt_core.analysis.stats.sample import Floats
from hyt_core.readers.columns import match_columns, says
from hyt_core.results.imported import names, own_tables
from hyt_core.results.imported.cells import Codes, Mask, combined
from hyt_core.results.imported.columns import Parts, is_measurement
from hyt_core.results.imported.options import flag
from hyt_core.results.imported.runs import Reading, Runs
from hyt_core.results.imported.wide import ROW
from hyt_core.settings import InputError

_MOST_RESTARTS = 0.25  # as a share of a log's rows


def settings_in(runs: Runs, parts: Parts) -> list[str]:
    """List the unused columns that vary, and that look like settings rather than measurements or bookkeeping."""
    is_a_log = says(parts.tokens or "", names.STEP, names.EPOCH)
    found = []
    for name in parts.unused(runs.cells.columns):
        if name == ROW or is_measurement(name) or says(name, names.INCIDENTAL, names.AMOUNT, names.COMPUTE):
            continue
        levels = len(np.unique(runs.cells[name].codes))
        is_named = says(name, names.SIZE, names.KIND_OF_RUN) or (names.HYPERPARAMETER(name) and not is_a_log)
        if levels > 1 and (is_named or 1.5 * levels <= len(runs)):
            found.append(name)
    return found


def with_groups(runs: Runs, parts: Parts, settings: list[str], reading: Reading) -> Parts:
    """Group by the columns that name a model or a method. Ask about another whose values take turns along a curve."""
    for name in settings:
        if not _could_be_a_group(runs, parts, name):
            continue
        if names.KIND_OF_RUN(name):
            parts = replace(parts, group=[*parts.group, name])
            reading.notes.append(f"Each {name!r} has a {'law' if parts.size else 'curve'} of its own.")
        elif not parts.size and not len(runs.cells[name].sample()) and _takes_turns(runs, parts, name):
            raise InputError(
                f"{name!r} changes along the curve ({_levels(runs, name)}). Add {flag('group', name)} for a curve "
                f"each, or {flag('pool', name)} to fit them as one",
                "group",
            )
    return parts


def told_apart(runs: Runs, parts: Parts, reading: Reading) -> tuple[Runs, Parts]:
    """Settle two different values on one point of one seed, or raise with the options that would separate them."""
    measured = runs.take(np.isfinite(runs["value"]))
    keys = combined(len(measured), points_of(measured, parts), measured.cells.keys(parts.seed))
    clash = _clash(measured, keys)
    if clash is None:
        return runs, parts
    unused = parts.unused(runs.cells.columns)
    settings = sorted(settings_in(measured, parts), key=lambda name: not _could_be_a_size(measured, name))
    counters = [name for name in unused if says(name, names.STEP, names.EPOCH)]
    separating, keys = _separating(measured, keys, [*settings, *counters])
    ids, keys = _separating(
        measured, keys, [name for name in match_columns(unused, names.RUN_ID) if _recurs(runs, name)]
    )
    needs_rows = _clash(measured, keys) is not None

    if ids and not separating and not needs_rows:
        advice = f"If those runs differ in a setting, add {flag('group', *parts.group, *ids)}"
        reading.notes.append(f"Each {ids[0]!r} is taken as a seed. {advice}.")
        return runs, replace(parts, seed=[*parts.seed, *ids])
    if not separating and not ids:
        superseded = _before_a_restart(measured, parts)
        if superseded is not None:
            reason = "that a resumed run logged again, since the later value of each step is kept"
            return measured.without(superseded, reason, reading), parts
        if parts.size and not parts.seed:  # a law needs no pairs
            return runs, replace(parts, seed=[ROW])
    first, second = measured.cells.places[list(clash)]
    could_be_a_size = len(separating) == 1 and not parts.size and _could_be_a_size(measured, separating[0])
    raise InputError(
        f"{first} and {second} give two values for one seed at t = {measured['t'][clash[0]]:.10g}. "
        + _advice(parts, separating or ids, ids if separating else [], needs_rows, could_be_a_size),
        "group",
    )


def _separating(runs: Runs, keys: Codes, candidates: list[str]) -> tuple[list[str], Codes]:
    """Return the columns that separate clashing runs, in turn, and the keys with those columns in them."""
    found = []
    for name in candidates:
        finer = combined(len(runs), keys, runs.cells.keys([name]))
        if finer.max() > keys.max() and _clash(runs, keys):
            keys = finer
            found.append(name)
    return found, keys


def _recurs(runs: Runs, name: str) -> bool:
    return len(np.unique(runs.cells[name].codes)) < len(runs)


def _could_be_a_size(runs: Runs, name: str) -> bool:
    numbers = runs.cells[name].sample()
    is_a_large_count = len(numbers) > 2 and numbers[0] >= 1e5 and numbers[-1] >= 4 * numbers[0]
    return bool(len(numbers)) and (names.SIZE(name) or is_a_large_count)


def _before_a_restart(runs: Runs, parts: Parts) -> Mask | None:
    """Mark the rows of a log that were logged again, if its runs were resumed. A new run would start from the start."""
    clock = match_columns(parts.unused(runs.cells.columns), names.CLOCK)
    if not (clock or names.STEP(parts.tokens or "") or names.EPOCH(parts.tokens or "")):
        return None
    curves = runs.cells.keys([*parts.curve_columns, *parts.seed, *filter(None, [parts.size])])
    log = pd.DataFrame({"run": curves, "t": runs["t"], "value": runs["value"]})
    times = own_tables.numbers(runs.cells, clock[0] if clock else None)
    if np.isfinite(times).all():
        log = log.iloc[np.argsort(times, kind="stable")]
    by_run = log.groupby("run").t
    starts = log[log.t == by_run.transform("min")]
    goes_back = by_run.diff() <= 0
    if (starts.groupby("run").value.nunique() > 1).any() or goes_back.mean() > _MOST_RESTARTS:
        return None
    return np.asarray(log.duplicated(["run", "t"], keep="last").sort_index())


def pooled_notes(runs: Runs, parts: Parts, settings: list[str]) -> list[str]:
    """Name the settings that differ among the runs of one curve, or of one law."""
    notes = []
    for name in settings:
        levels = runs.cells.keys([name])
        if levels.max() > 0 and not any(_is_function_of(levels, key) for key in _harmless_keys(runs, parts, name)):
            advice = f"To keep them apart, add {flag('group', *parts.group, name)}"
            if _could_be_a_size(runs, name) and not parts.size:
                advice = f"If that is the model's size, add {flag('size', name)} for a joint law"
            notes.append(f"Runs that differ in {name!r} ({_levels(runs, name)}) are pooled. {advice}.")
    return notes


def _harmless_keys(runs: Runs, parts: Parts, name: str) -> list[Floats]:
    """List the quantities that a column may merely restate: t, or for a law N, D, their product or their ratio."""
    if not parts.size:
        is_one_to_one = _is_function_of(combined(len(runs), runs["t"]), runs.cells.keys([name]))
        may_follow_t = is_one_to_one and not says(name, names.SIZE, names.HYPERPARAMETER, names.KIND_OF_RUN)
        return [runs["t"]] if may_follow_t or says(name, names.STEP, names.EPOCH) else []
    size, tokens = np.log(runs["size"]), np.log(runs["t"])
    is_numeric = len(runs.cells[name].sample()) > 0 and not names.HYPERPARAMETER(name)
    return [size, *(np.round(key, 2) for key in (tokens, tokens + size, tokens - size) if is_numeric)]


def points_of(runs: Runs, parts: Parts) -> Codes:
    """Number the runs, so that those of one point of one curve get one number."""
    axes = [runs["t"], runs["size"]] if parts.size else [runs["t"]]
    return combined(len(runs), runs.cells.keys(parts.curve_columns), *axes)


def _could_be_a_group(runs: Runs, parts: Parts, name: str) -> bool:
    """Tell whether most of a column's values have a curve or a law of their own, and do not just go with the seed."""
    curves = runs.cells.keys(parts.curve_columns)
    levels = runs.cells.keys([name])
    along = pd.Series(runs["size" if parts.size else "t"]).groupby(levels).nunique()
    seeds = combined(len(runs), curves, runs.cells.keys(parts.seed))
    goes_with_the_seed = parts.seed != [ROW] and seeds.max() + 1 < len(runs) and _is_function_of(levels, seeds)
    return bool(along.median() > 1 and not goes_with_the_seed and not _is_function_of(levels, curves))


def _takes_turns(runs: Runs, parts: Parts, name: str) -> bool:
    keys = [runs.cells.keys(parts.curve_columns), runs.cells.keys([name])]
    ranges = pd.Series(runs["t"]).groupby(keys).agg(["min", "max"])
    before = ranges.sort_values("min").groupby(level=0)["max"].shift()
    return not (ranges["min"] <= before.reindex(ranges.index)).any()


def _is_function_of(levels: Codes, key: Codes | Floats) -> bool:
    return bool(combined(len(key), key, levels).max() == combined(len(key), key).max())


def _clash(runs: Runs, keys: Codes) -> tuple[int, int] | None:
    first = np.unique(keys, return_index=True)[1][keys]
    return next(((int(first[row]), int(row)) for row in np.flatnonzero(runs["value"] != runs["value"][first])), None)


def _advice(parts: Parts, separating: list[str], ids: list[str], needs_rows: bool, could_be_a_size: bool) -> str:
    as_rows = flag("seed", *parts.seed, *([ROW] if needs_rows else ids))
    if not separating:
        return f"No setting tells them apart. If they are independent runs, add {as_rows}"
    options = [
        f"{flag('group', *parts.group, *separating)} to keep them apart",
        f"{flag('best-over', *parts.best_over, *separating)} to take the best",
        f"{flag('seed', *parts.seed, *separating)} if they are repeats",
    ]
    if could_be_a_size:
        options.insert(0, f"{flag('size', *separating)} for a joint law")
    also = f". Some rows differ in no setting, so add {as_rows} too" if needs_rows or ids else ""
    return f"They differ in {listed(list(map(repr, separating)))}. Add {listed(options, joiner='or')}{also}"


def _levels(runs: Runs, name: str) -> str:
    return listed([str(label)[:30] or "none" for label in runs.cells[name].labels()[1]], 4)
