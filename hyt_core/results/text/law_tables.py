"""Present joint laws, and the exponent against width, as sentences and as rows of tables."""

from collections.abc import Sequence

from hyt_core.analysis.formatting import as_amount, listed, with_interval
from hyt_core.analysis.laws.documents import LawReport
from hyt_core.analysis.laws.widths import WidthTrend
from hyt_core.analysis.units import Unit
from hyt_core.results.text.tables import Rows

_MOST_BACK_TESTS = 10


def law_sentences(law: LawReport) -> list[str]:
    """Return what there is to say of a law beyond its summary."""
    sentences = []
    if law.size_coefficient and law.data_coefficient:
        of_size = f"{law.size_coefficient:.4g}·N^−{law.size_exponent:.4f}"
        terms = f"{of_size} + {law.data_coefficient:.4g}·D^−{law.data_exponent:.4f}"
        growth = with_interval(law.allocation_exponent, law.allocation_exponent_low, law.allocation_exponent_high)
        sentences += [f"L = {law.floor:.4g} + {terms}", f"The best size for a budget grows as N ∝ C^{growth}."]
    if law.rms_residual is not None:
        source = f" Intervals come from the {law.intervals_from}." if law.intervals_from else ""
        sentences.append(
            f"Verdict: {law.verdict}. The RMS residual is {law.rms_residual:.2%}, over {law.n_runs:,} runs at "
            f"{law.n_points:,} points.{source}"
        )
    if law.back_test_error is not None:
        held = sum(run.low <= run.measured <= run.high for run in law.back_test)
        sentences.append(
            f"Forecast from the smaller runs, the largest are missed by {law.back_test_error:.1%} on average, and the "
            f"bands hold {held} of {len(law.back_test)}."
        )
    return [*sentences, *_carrier(law.forecast_shares), *filter(None, [law.advice]), *law.notes]


def _carrier(shares: dict[str, float]) -> list[str]:
    """Say which form of law carries the forecasts."""
    if not shares:
        return []
    ranked = sorted(shares, key=shares.__getitem__, reverse=True)
    each = listed([f"{form} {shares[form]:.0%}" for form in ranked])
    lead = f"The {ranked[0]} form carries" if shares[ranked[0]] > 0.6 else "No one form carries"
    return [f"{lead} the forecasts. The shares are {each}."]


def law_tables(law: LawReport) -> dict[str, Rows]:
    """Return the tables by their headings."""
    amount = Unit(law.unit).heading
    back_test = [["Size", amount, "Measured", "Forecast [95%]", "Error"]]
    for run in law.back_test[-_MOST_BACK_TESTS:]:
        place = map(as_amount, (run.parameters, run.tokens))
        error = f"{run.value / run.measured - 1:+z.1%}"
        back_test.append([*place, f"{run.measured:.4g}", with_interval(run.value, run.low, run.high), error])
    forecasts = [["Size", amount, f"Forecast of {law.metric} [95%]"]]
    for one in law.predictions:
        band = with_interval(one.value, one.low, one.high) if one.value else "none: off the line of the runs"
        forecasts.append([as_amount(one.parameters), as_amount(one.tokens), band])
    budgets = [["FLOPs", "Size [95%]", "Tokens [95%]", f"{law.metric} [95%]"]]
    for best in law.allocations:
        size = _amounts(best.parameters, best.parameters_low, best.parameters_high)
        tokens = _amounts(best.tokens, best.tokens_low, best.tokens_high)
        budgets.append([f"{best.flops:.3g}", size, tokens, with_interval(best.loss, best.loss_low, best.loss_high)])
    return {"Back-test on the largest runs": back_test, "Forecasts": forecasts, "The best use of C = 6ND": budgets}


def width_rows(trends: Sequence[WidthTrend]) -> Rows:
    rows = [["Curve", "d", "Exponent [95%]", "The paper's 1/(2d)"]]
    for trend in trends:
        for point in trend.points:
            exponent = with_interval(point.exponent, point.low, point.high)
            if point.verdict == "poor_fit":
                exponent += " on average"
            rows.append([trend.label, str(point.dim), exponent, f"{point.paper:.3g}"])
    return rows


def _amounts(value: float, low: float, high: float) -> str:
    return f"{as_amount(value)} [{as_amount(low)}, {as_amount(high)}]"
