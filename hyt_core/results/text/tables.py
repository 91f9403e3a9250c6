"""Present a sweep's results as sentences and as rows of tables."""

from collections.abc import Sequence

from hyt_core.analysis.comparisons import Comparison
from hyt_core.analysis.curves import Curve, CurveFit, Point
from hyt_core.analysis.formatting import as_count, as_factor, counted, with_interval
from hyt_core.analysis.stats.verdicts import IN_WORDS, local_span
from hyt_core.analysis.tuning import Choice
from hyt_core.analysis.units import Unit
from hyt_core.results.documents import Fits
from hyt_core.tasks.metrics import Metric

Rows = list[list[str]]  # the first is the header

_CURVES_SIDE_BY_SIDE = 4


def exponent_text(fit: CurveFit) -> str:
    """Return the exponent with its interval, or for a curve that is no power law, the span of its local exponents."""
    if fit.verdict == "poor_fit":
        return f"locally {local_span([fit])}"
    if fit.exponent is not None and fit.exponent_low is None:
        return f"{fit.exponent:.3g} on average"
    return with_interval(fit.exponent, fit.exponent_low, fit.exponent_high)


def fit_rows(fits: Sequence[CurveFit], metric: Metric, *, in_words: bool = False) -> Rows:
    """Return a row for each curve. α is shown only where it is identified, and a column that is empty is dropped."""
    rows = [
        [
            "Curve",
            f"Exponent of {metric.as_error.name} [95%]",
            "α [95%]",
            "Floor [95%]",
            "Verdict",
            "Seeds",
            "Diverged runs",
            "Minimax",
        ]
    ]
    for fit in fits:
        alpha = with_interval(fit.alpha if fit.verdict == "identified" else None, fit.alpha_low, fit.alpha_high)
        floor = with_interval(fit.floor, fit.floor_low, fit.floor_high)
        verdict = IN_WORDS[fit.verdict] if in_words else fit.verdict
        if fit.n_diverged and not fit.n_seeds:
            verdict = "diverged"
        more = [str(fit.n_seeds), str(fit.n_diverged or "–"), with_interval(fit.minimax_exponent, None, None)]
        rows.append([fit.label, exponent_text(fit), alpha, floor, verdict, *more])
    return without_empty_columns(rows, keep=2)


def error_tables(curves: Sequence[Curve]) -> list[Rows]:
    """Return the measured means, with a row for each t and a column for each of a few curves."""
    tables = []
    for start in range(0, len(curves), _CURVES_SIDE_BY_SIDE):
        shown = curves[start : start + _CURVES_SIDE_BY_SIDE]
        by_tokens = [{point.tokens: point for point in curve.points} for curve in shown]
        rows = [[Unit(shown[0].unit).heading, *(curve.label for curve in shown), "Baseline"]]
        for tokens in sorted({tokens for points in by_tokens for tokens in points}):
            points = [points.get(tokens) for points in by_tokens]
            baselines = dict.fromkeys(f"{point.baseline:.4g}" for point in points if point and point.baseline)
            rows.append([as_count(tokens), *map(_measured, points), ", ".join(baselines) or "–"])
        tables.append(without_empty_columns(rows, keep=1 + len(shown)))
    return [rows for rows in tables if len(rows) > 1]


def local_exponent_rows(fits: Sequence[CurveFit]) -> Rows:
    rows = [["Curve", "From t", "To t", "Local exponent [95%]"]]
    for fit in fits:
        for local in fit.local_exponents:
            estimate = with_interval(local.estimate, local.low, local.high)
            rows.append([fit.label, as_count(local.tokens_from), Unit(fit.unit).of(local.tokens_to), estimate])
    return rows


def multiplier_rows(comparisons: Sequence[Comparison]) -> Rows:
    """Return each comparison's data multiplier at five of its levels."""
    rows = [["Comparison", "At the level", "The reference needs [95%]"]]
    for comparison in comparisons:
        for at in comparison.data_multiplier_by_level[::5]:
            rows.append([comparison.label, f"{at.level:.4g}", as_factor(at.estimate, at.low, at.high)])
    return rows


def winner_rows(choices: Sequence[Choice]) -> Rows:
    """Return a row for each candidate that won in some seed. Its score is on validation, never on the test set."""
    amount = Unit(choices[0].unit).heading if choices else ""
    scores = f"Mean {' or '.join(dict.fromkeys(choice.metric for choice in choices))}"
    rows = [["Curve", amount, "Winner", "Chosen by", scores, "Candidates' runs that diverged"]]
    for choice in choices:
        seeds = sum(candidate.wins for candidate in choice.candidates)
        diverged = str(sum(candidate.diverged for candidate in choice.candidates) or "–")
        for winner in (candidate for candidate in choice.candidates if candidate.wins):
            settings = ", ".join(
                f"{name} = {f'{v:g}' if isinstance(v, float) else v}" for name, v in winner.settings.items()
            )
            score = with_interval(winner.validation, None, None)
            chosen_by = f"{winner.wins} of {counted(seeds, 'seed')}"
            if choice.pilot_seeds:
                chosen_by = counted(choice.pilot_seeds, "pilot seed")
            rows.append([choice.label, as_count(choice.tokens), settings, chosen_by, score, diverged])
            diverged = "–"  # it is given once for each size
    return without_empty_columns(rows, keep=5)


def findings(document: Fits) -> list[str]:
    """Return what there is to say of each curve and each comparison, beyond the document's answer."""
    fitted = [fit for fit in document.fits if fit.n_points != 1]
    lines = [" ".join(filter(None, [f"{fit.label}:", fit.summary, fit.advice, *fit.notes])) for fit in fitted]
    for comparison in document.comparisons:
        rest = [comparison.summary.removeprefix(comparison.short_summary).strip(), *comparison.notes]
        if comparison.short_summary not in document.answer:
            lines.append(" ".join(filter(None, [comparison.short_summary, *rest])))
        elif any(rest):
            lines.append(" ".join(filter(None, [f"{comparison.label}:", *rest])))
    return [*lines, *document.comparison_notes, *filter(None, [document.reference_note if fitted else None])]


def without_empty_columns(rows: Rows, keep: int) -> Rows:
    """Drop the columns, after the first `keep`, that hold no value."""
    kept = [i for i in range(len(rows[0])) if i < keep or any(row[i] != "–" for row in rows[1:])]
    return [[row[i] for i in kept] for row in rows]


def _measured(point: Point | None) -> str:
    if point is None:
        return "–"
    diverged = f" ({point.diverged} diverged)" if point.diverged else ""
    return with_interval(point.mean, point.low, point.high) + diverged
