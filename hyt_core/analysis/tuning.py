"""Choose each cell's winner among the candidates of `tune`, and describe the winners. No test score is read here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hyt_core.analysis.curves import Selection, finite, variant_label
from hyt_core.analysis.formatting import counted
from hyt_core.analysis.sweep_metrics import maximized, names_its_scores, score_names
from hyt_core.settings.trial import declared
from hyt_core.settings.variant import Variant
from hyt_core.tasks.metrics import Metric, own_metric
from hyt_core.tasks.registry import task_kind
from hyt_core.training.result import deciding_score

_CELL = ["curvature", "tokens", "seed"]
_POINT = ["curvature", "tokens"]

Winners = dict[tuple[int, float, int], int]  # the candidate, by variant, curvature and token count


@dataclass(frozen=True, kw_only=True)
class Candidate:
    settings: dict[str, Any]  # its tuned values
    wins: int  # reported seeds whose score is this candidate's
    validation: float | None  # its mean over the seeds that chose, where it did not diverge
    diverged: int


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The candidates of one curve at one token count, with the most frequent winner first."""

    curvature: float
    vary: dict[str, Any]
    label: str
    tokens: int
    unit: str  # what that counts
    metric: str  # the validation column that decides
    candidates: list[Candidate]
    pilot_seeds: int = 0  # if there are any they chose, and else each seed chose for itself


def selected_rows(trials: pd.DataFrame, variants: Sequence[Variant]) -> NDArray[np.bool_]:
    """Mark the rows that curves use: untuned ones, and the best on validation of each cell that has all its results.

    A candidate that diverged loses, and a tie goes to the first. So a cell counts as diverged only if all did.
    With pilot seeds, the rows are the reported ones of the pilots' winners.
    """
    selected = trials.candidate.isna()
    winners = pilot_winners(trials, variants)
    for number, rows in trials[~selected & (trials.status != "failed")].groupby("variant"):
        variant = variants[number]
        if variant.pilot_seeds:
            winner = [winners.get((number, *point), -1) for point in zip(rows.curvature, rows.tokens, strict=True)]
            selected[rows.index] = (rows.candidate == winner) & ~rows.seed.isin(variant.pilot_seeds)
            continue
        complete = rows[rows.groupby(_CELL).candidate.transform("size") == len(variant.candidates)]
        ranked = _sorted_by(complete, _ranking(variant, rows, variants) | {"candidate": True})
        selected[ranked.drop_duplicates(_CELL).index] = True
    return np.asarray(selected)


def pilot_winners(trials: pd.DataFrame, variants: Sequence[Variant]) -> Winners:
    """Choose a candidate for each curve and token count whose pilots have all finished.

    The one that diverged least often wins, then the best mean on validation, then the first.
    """
    winners: Winners = {}
    for number, variant in enumerate(variants):
        if not variant.pilot_seeds:
            continue
        rows = trials[(trials.variant == number) & trials.seed.isin(variant.pilot_seeds) & (trials.status != "failed")]
        expected = len(variant.pilot_seeds) * len(variant.candidates)
        rows = rows[rows.groupby(_POINT).seed.transform("size") == expected].sort_values("seed")  # for equal sums
        by_candidate = rows.assign(diverged=rows.status == "diverged").groupby([*_POINT, "candidate"], as_index=False)
        scores = _ranking(variant, rows, variants)
        totals = by_candidate.agg({"diverged": "sum"} | dict.fromkeys(scores, "mean"))
        ranked = _sorted_by(totals, {"diverged": True} | scores | {"candidate": True})
        for best in ranked.drop_duplicates(_POINT).itertuples():
            winners[number, float(best.curvature), int(best.tokens)] = int(best.candidate)
    return winners


def deciding_metric(variant: Variant, trials: pd.DataFrame, every: Sequence[Variant]) -> Metric:
    """Return the validation score that ranks a variant's candidates, given its trials."""
    if names_its_scores(variant):
        return own_metric(deciding_score(score_names(trials)), maximized(every), largest=0)
    return deciding_metric_of_the_task(variant)


def deciding_metric_of_the_task(variant: Variant) -> Metric:
    """Return the score that ranks the candidates of any model but a function: `tune_by`, or the task's main one."""
    task = task_kind(variant.settings.task.kind)
    asked = (metric for metric in task.metrics() if metric.name == variant.tune_by)
    return next(asked, task.objective.main.metric("validation"))


def _ranking(variant: Variant, trials: pd.DataFrame, every: Sequence[Variant]) -> dict[str, bool]:
    """Map the scores that rank candidates to whether lower is better. The usual one breaks the ties of `tune_by`."""
    metrics = (deciding_metric(one, trials, every) for one in (variant, replace(variant, tune_by=None)))
    return {metric.name: not metric.rises for metric in metrics}


def _sorted_by(rows: pd.DataFrame, is_ascending: dict[str, bool]) -> pd.DataFrame:
    return rows.sort_values(
        list(is_ascending), ascending=list(is_ascending.values()), kind="stable", na_position="last"
    )


def choices(trials: pd.DataFrame, variants: Sequence[Variant]) -> list[Choice]:
    """List the candidates' wins and validation scores, for each tuned curve and token count."""
    found = []
    for number, rows in trials[trials.candidate.notna()].groupby("variant"):
        variant = variants[number]
        metric = deciding_metric(variant, rows, variants)
        chose = rows.seed.isin(variant.pilot_seeds) | (not variant.pilot_seeds)
        rows = rows.assign(
            wins=rows.selected & (rows.status == "ok"),
            validation=rows[metric.name].where(chose),
            diverged=chose & (rows.status == "diverged"),
        )
        totals = rows.groupby(["curvature", "tokens", "candidate"], as_index=False).agg(
            wins=("wins", "sum"), validation=("validation", "mean"), diverged=("diverged", "sum")
        )
        order = ["wins", "diverged", "validation"] if variant.pilot_seeds else ["wins", "validation"]
        ascending = {"wins": False, "diverged": True, "validation": not metric.rises}
        ranked = _sorted_by(totals, {name: ascending[name] for name in order})
        for (curvature, tokens), of_point in ranked.groupby(["curvature", "tokens"]):
            candidates = [
                Candidate(
                    settings=variant.candidates[int(row.candidate)],
                    wins=int(row.wins),
                    validation=finite(row.validation),
                    diverged=int(row.diverged),
                )
                for row in of_point.itertuples()
            ]
            choice = Choice(
                curvature=float(curvature),
                vary=variant.vary,
                label=variant_label(variant, curvature),
                tokens=int(tokens),
                unit=variant.settings.data.unit,
                metric=metric.name,
                candidates=candidates,
                pilot_seeds=len(variant.pilot_seeds),
            )
            found.append(choice)
    return found


def blind_choices(trials: pd.DataFrame, variants: Sequence[Variant]) -> list[str]:
    """Warn of winners that had no finite validation score, which only a user's function can give."""
    warnings = []
    winners = trials[trials.candidate.notna() & trials.selected & (trials.status == "ok") & trials.score_names.notna()]
    for number, rows in winners.groupby("variant"):
        name = deciding_metric(variants[number], rows, variants).name
        blind = int(rows[name].isna().sum())
        if blind:
            warnings.append(
                f"The function gave no finite {name} in {counted(blind, 'cell')}, so tuning was blind there."
            )
    return warnings


def range_warnings(trials: pd.DataFrame, variants: Sequence[Variant], selection: Selection) -> list[str]:
    """Warn of the curves whose winners sit at the end of a tuned range."""
    curves_at: dict[tuple[str, str, float], list[str]] = defaultdict(list)
    for (number, curvature), rows in trials[trials.candidate.notna()].groupby(["variant", "curvature"]):
        for end in ends_reached(rows, variants[number], selection):
            curves_at[end].append(variant_label(variants[number], curvature) or "the curve")
    return [
        f"The winners of {'; '.join(labels)} sit at the end of a tuned range: overall or at the largest t, most have "
        f"the {end} {name}, {value:g}. A better value may lie beyond it, so widen the range for all curves."
        for (name, end, value), labels in curves_at.items()
    ]


def ends_reached(rows: pd.DataFrame, variant: Variant, selection: Selection) -> list[tuple[str, str, float]]:
    """List (setting, end, value) where most of one curve's winners have that end: overall, or at the largest t."""
    winners = rows[rows.selected & (rows.status == "ok") & selection.in_range(rows.tokens)]
    is_largest = winners.tokens == max(filter(selection.in_range, variant.token_counts), default=0)
    found = []
    for name in variant.candidates[0]:
        tried = [candidate[name] for candidate in variant.candidates]
        for end, value in _open_ends(name, tried).items():
            at_end = winners.candidate.isin([place for place, one in enumerate(tried) if one == value])
            if at_end.mean() > 0.5 or at_end[is_largest].mean() > 0.5:
                found.append((name, end, value))
    return found


def _open_ends(name: str, tried: list[Any]) -> dict[str, float]:
    """Return the ends of a numeric range that it could be widened past. No decay is lower than 0, for example."""
    numbers = {value for value in tried if type(value) in (int, float)}
    if len(numbers) < 2:
        return {}
    bounds = declared()[name].metadata if name in declared() else {"ge": 0}
    ends = {"lowest": min(numbers), "highest": max(numbers)}
    if None in tried:  # for clip, patience and truncate, that is no limit at all
        del ends["highest"]
    return {end: value for end, value in ends.items() if value not in (bounds.get("ge"), bounds.get("le"))}
