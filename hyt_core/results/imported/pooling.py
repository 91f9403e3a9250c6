"""Decide which runs make one curve. Runs that differ in a setting are kept apart, asked about, or pointed out."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hyt_core.analysis.formatting import listed
from hyt_core.analysis.stats.sample import Floats
from hyt_core.readers.columns import says
from hyt_core.results.imported import names
from hyt_core.results.imported.cells import Codes, combined
from hyt_core.results.imported.columns import Parts, is_measurement
from hyt_core.results.imported.options import flag
from hyt_core.results.imported.runs import Reading, Runs
from hyt_core.results.imported.wide import ROW
from hyt_core.settings import InputError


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


def best_runs(runs: Runs, parts: Parts, reading: Reading) -> Runs:
    """At each point keep the setting with the lowest mean over seeds. One that diverged in some seed comes last."""
    points = _points(runs, parts)
    settings = runs.cells.keys(parts.best_over)
    frame = pd.DataFrame({"point": points, "setting": settings, "value": runs["value"]})
    scores = frame.groupby(["point", "setting"]).value.agg(["mean", "count"]).fillna(np.inf).reset_index()
    winners = scores.sort_values(["count", "mean"], ascending=[False, True]).drop_duplicates("point")
    is_best = settings == winners.set_index("point").setting.loc[points].to_numpy()
    what = listed(list(map(repr, parts.best_over)))
    reading.notes.append(
        f"Each point takes the best {what}, chosen on the fitted values, which flatters them a little."
    )
    for name in parts.best_over:
        tried, won = runs.cells[name].sample(), runs.cells[name].take(is_best).sample()
        if len(tried) > 2 and len(won) and (won[0] == tried[0] or won[-1] == tried[-1]):
            reading.notes.append(f"Some winners are at an end of the range of {name!r}, so better may lie beyond it.")
    return runs.without(~is_best, f"with a worse {what}", reading)


def told_apart(runs: Runs, parts: Parts) -> Parts:
    """Raise if two different values fall on one point of one seed, with the options that would separate them."""
    runs = runs.take(np.isfinite(runs["value"]))
    keys = combined(len(runs), _points(runs, parts), runs.cells.keys(parts.seed))
    clash = _clash(runs, keys)
    if clash is None:
        return parts
    separating: list[str] = []
    counters = [name for name in parts.unused(runs.cells.columns) if says(name, names.STEP, names.EPOCH)]
    for name in [*settings_in(runs, parts), *counters]:
        finer = combined(len(runs), keys, runs.cells.keys([name]))
        if finer.max() > keys.max() and _clash(runs, keys):
            keys = finer
            separating.append(name)
    if parts.size and not separating and not parts.seed:  # a law needs no pairs
        return replace(parts, seed=[ROW])
    first, second = runs.cells.places[list(clash)]
    raise InputError(
        f"{first} and {second} give two values for one seed at t = {runs['t'][clash[0]]:.10g}. "
        + _advice(parts, separating, needs_rows=_clash(runs, keys) is not None),
        "group",
    )


def pooled_notes(runs: Runs, parts: Parts, settings: list[str]) -> list[str]:
    """Name the settings that differ among the runs of one curve, or of one law."""
    notes = []
    for name in settings:
        levels = runs.cells.keys([name])
        if levels.max() > 0 and not any(_is_function_of(levels, key) for key in _harmless_keys(runs, parts, name)):
            advice = f"To keep them apart, add {flag('group', *parts.group, name)}"
            if names.SIZE(name) and not parts.size:
                advice = f"If that is the model's size, add {flag('size', name)} for a joint law"
            notes.append(f"Runs that differ in {name!r} ({_levels(runs, name)}) are pooled. {advice}.")
    return notes


def _harmless_keys(runs: Runs, parts: Parts, name: str) -> list[Floats]:
    """List the quantities that a column may merely restate: t, or for a law N, D, their product or their ratio."""
    if not parts.size:
        return [runs["t"]] if says(name, names.STEP, names.EPOCH) else []
    size, tokens = np.log(runs["size"]), np.log(runs["t"])
    is_numeric = len(runs.cells[name].sample()) > 0 and not names.HYPERPARAMETER(name)
    return [size, *(np.round(key, 2) for key in (tokens, tokens + size, tokens - size) if is_numeric)]


def _points(runs: Runs, parts: Parts) -> Codes:
    axes = [runs["t"], runs["size"]] if parts.size else [runs["t"]]
    return combined(len(runs), runs.cells.keys(parts.curve_columns), *axes)


def _could_be_a_group(runs: Runs, parts: Parts, name: str) -> bool:
    """Tell whether most of a column's values have a curve or a law of their own, and do not just go with the seed."""
    curves = runs.cells.keys(parts.curve_columns)
    levels = runs.cells.keys([name])
    along = pd.Series(runs["size" if parts.size else "t"]).groupby(levels).nunique()
    seeds = combined(len(runs), curves, runs.cells.keys(parts.seed))
    goes_with_the_seed = seeds.max() + 1 < len(runs) and _is_function_of(levels, seeds)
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


def _advice(parts: Parts, separating: list[str], *, needs_rows: bool) -> str:
    as_rows = flag("seed", *parts.seed, ROW)
    if not separating:
        return f"No setting tells them apart. If they are independent runs, add {as_rows}"
    options = [
        f"{flag('group', *parts.group, *separating)} to keep them apart",
        f"{flag('best-over', *parts.best_over, *separating)} to take the best",
        f"{flag('seed', *parts.seed, *separating)} if they are repeats",
    ]
    if len(separating) == 1 and names.SIZE(separating[0]) and not parts.size:
        options.insert(0, f"{flag('size', *separating)} for a joint law")
    also = f". Some rows differ in no setting, so add {as_rows} too" if needs_rows else ""
    return f"They differ in {listed(list(map(repr, separating)))}. Add {listed(options, joiner='or')}{also}"


def _levels(runs: Runs, name: str) -> str:
    return listed([str(label)[:30] or "none" for label in runs.cells[name].labels()[1]], 4)
