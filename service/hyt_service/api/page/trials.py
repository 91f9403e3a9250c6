"""Routes for the grid of a view's cells, the trials of one cell, and one trial."""

import math
import textwrap
from collections import Counter
from typing import Any

import pandas as pd
from fastapi import APIRouter, Response

from hyt_core.analysis.curves import curve_label, finite, variant_label
from hyt_core.analysis.formatting import as_setting
from hyt_core.analysis.units import Unit
from hyt_core.models.registry import MODELS
from hyt_core.results.charts.chart import Chart, Mark, Panel, Style, Trace
from hyt_core.results.charts.encoding import COLOURS
from hyt_core.results.mistakes import mistakes
from hyt_core.results.stored import StoredSweep
from hyt_core.results.text.failures import failure_details
from hyt_core.settings import InputError
from hyt_core.settings.trial import declared
from hyt_core.store.tables import column_name
from hyt_core.sweep.planning.unused import is_unread
from hyt_core.tasks.metrics import Metric
from hyt_service.api import lanes
from hyt_service.api.context import Results, json_response
from hyt_service.api.page.query import Viewed

router = APIRouter()

_WORST_FIRST = {"failed": 0, "diverged": 1, "ok": 2}


@router.get("/grid")
@lanes.analyses
def get_grid(asked: Viewed) -> Response:
    """For each curve and t, how many seeds have each status. A tuned cell counts by its winner."""
    view = asked.view
    rows = []
    tallies = {sweep: _tallies(sweep) for sweep in view.sweeps}
    counts = sorted(
        {tokens for member in view.shown for tokens in member.token_counts if view.selection.in_range(tokens)}
    )
    for member in view.shown:
        one = member.series
        cells = []
        for tokens in counts:
            found = {
                status: tallies[member.sweep][member.variant, one.curvature, tokens, status] for status in _WORST_FIRST
            }
            found["pending"] = max(len(one.seeds) - sum(found.values()), 0)
            found["lost_candidates"] = tallies[member.sweep][member.variant, one.curvature, tokens, "lost candidates"]
            cells.append(found if tokens in member.token_counts else None)
        place = {"sweep": member.sweep.id, "variant": member.variant, "curvature": one.curvature}
        rows.append({"label": one.label, "place": place, "cells": cells})
    return json_response({"token_counts": counts, "unit": view.unit.plural, "rows": rows})


@router.get("/sweeps/{sweep_id}/cell")
@lanes.analyses
def get_cell(sweep: Results, variant: int, curvature: float, tokens: int, metric: str) -> Response:
    """Every trial of one curve at one t, with those that failed or diverged first."""
    trials = sweep.trials
    variants = sweep.variants
    chosen = sweep.metrics.named(metric)
    if not 0 <= variant < len(variants):
        raise InputError("this sweep has no such variant", "variant")
    trials = trials[(trials.variant == variant) & (trials.curvature == curvature) & (trials.tokens == tokens)]
    is_counted = trials.selected | (trials.status == "failed")
    ranked = trials.assign(later=~is_counted, rank=trials.status.map(_WORST_FIRST)).sort_values(
        ["later", "rank", "seed"]
    )
    listed = []
    for row in ranked.to_dict("records"):
        tuned = variants[variant].candidates[int(row["candidate"])] if pd.notna(row["candidate"]) else {}
        parts = [f"Seed {row['seed']}", curve_label(None, tuned), "winner" if tuned and row["selected"] else ""]
        score = f"{chosen.label} {row[chosen.name]:.4g}" if pd.notna(row[chosen.name]) else row["status"]
        listed.append({"id": row["trial_id"], "text": f"{', '.join(filter(None, parts))}: {score}"})
    place = [variant_label(variants[variant], curvature), f"t = {Unit(sweep.definition.unit).of(tokens)}"]
    title = ", ".join(filter(None, place))
    return json_response({"title": title, "trials": listed})


@router.get("/sweeps/{sweep_id}/trials/{trial_id}")
@lanes.analyses
def get_trial(sweep: Results, trial_id: str) -> Response:
    rows = sweep.trials[sweep.trials.trial_id == trial_id].to_dict("records")
    if not rows:
        raise InputError("this sweep has no such trial", "trial_id")
    row = {name: value for name, value in rows[0].items() if pd.notna(value)}
    settings = {name: row[column_name(name)] for name in declared() if column_name(name) in row}
    variant = sweep.variants[row["variant"]]
    read = {name: value for name, value in settings.items() if not is_unread(name, variant.settings)}
    scores = {metric.label: row[metric.name] for metric in sweep.metrics.metrics if metric.name in row}
    told = {*map(column_name, settings), *(metric.name for metric in sweep.metrics.metrics), "status", "error"}
    told |= {"traceback", "output", "score_names", "worst_classes"}
    facts = {"Scores": scores, "The run": {name: value for name, value in row.items() if name not in told}}
    kind = MODELS.named(row["model_kind"])
    has_picture = row["status"] == "ok" and kind.has_embeddings and sweep.store.has_weights(trial_id)
    return json_response(
        {
            "status": row["status"],
            "error": row.get("error"),
            "details": textwrap.dedent("\n".join(failure_details(row.get("traceback"), row.get("output")))),
            "facts": {name: _as_text(found, 5) for name, found in facts.items()} | {"Settings": _as_text(read, 10)},
            "history": _history(sweep, trial_id, sweep.metrics.named(None)) if kind.has_epochs else None,
            "worst_classes": mistakes(sweep, trial_id).rows() if "worst_classes" in row else [],
            "has_picture": bool(has_picture and row["train_keep_weights"]),
        }
    )


def _tallies(sweep: StoredSweep) -> Counter[tuple[Any, ...]]:
    """Count each cell's seeds by status, and the candidates of `tune` that diverged and lost."""
    every = sweep.trials
    counted = every[every.selected | (every.status == "failed")]
    lost = every[~every.selected & (every.status == "diverged")].assign(status="lost candidates")
    key = ["variant", "curvature", "tokens", "status"]
    return Counter(counted.groupby(key).seed.nunique().to_dict() | lost.groupby(key).size().to_dict())


def _as_text(values: dict[str, Any], digits: int) -> dict[str, str]:
    def written(value: object) -> str:
        is_inexact = isinstance(value, float) and not value.is_integer()
        return f"{value:.{digits}g}" if is_inexact else as_setting(value)

    return {name: written(value) for name, value in values.items()}


def _history(sweep: StoredSweep, trial_id: str, loss: Metric) -> Chart | None:
    """Chart the task's loss on each split against the epochs, or what a function has reported against its steps."""
    try:
        stored = sweep.store.read_trial(trial_id)
    except ValueError:  # its file is damaged
        return None
    history = stored[0].history if stored else []
    is_reported = bool(stored and stored[0].score_names)
    names = {name for one in history for name in one.scores}
    recorded = [metric for metric in sweep.metrics.metrics if metric.name in names]
    nouns = [metric.noun for metric in recorded]
    if not nouns:
        return None
    noun = loss.noun if loss.noun in nouns else nouns[0]
    traces = []
    for metric, colour in zip((metric for metric in recorded if metric.noun == noun), COLOURS, strict=False):
        scores = (
            (one.step if is_reported else one.epoch, finite(one.scores.get(metric.name, math.nan))) for one in history
        )
        line = [(float(x), score) for x, score in scores if score is not None]
        marks = [Mark(x=x, y=score, text=f"{score:.5g}") for x, score in line]
        if line:
            traces.append(Trace(label=metric.label, style=Style(colour), marks=marks, line=line))
    across = "Step" if is_reported else "Epoch"
    chart = Chart(x_label=across, x_name=across, y_label=noun, log_x=False, log_y=False, panels=[Panel("", traces)])
    return chart.framed() if traces else None
