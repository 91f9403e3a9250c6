"""Present a sweep's fits as sentences, as rows of a table, and as LaTeX."""

from collections.abc import Sequence

from hyt_core.analysis.comparisons import Comparison
from hyt_core.analysis.curves import CurveFit, curve_label
from hyt_core.analysis.stats.fit import with_interval

_LATEX = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "α": r"$\alpha$",
    "–": "--",
}


def fit_rows(fits: Sequence[CurveFit]) -> list[list[str]]:
    """Return a header, and then a row for each curve."""
    minimax, diverged = any(fit.minimax_exponent for fit in fits), any(fit.n_diverged for fit in fits)
    first = ["Curve", f"Exponent of {fits[0].metric} [95%]", "α [95%]", "Floor", "Verdict", "Seeds"]
    rows = [first + ["Diverged runs"] * diverged + ["Minimax"] * minimax]
    for fit in fits:
        exponent = with_interval(fit.exponent, fit.exponent_low, fit.exponent_high)
        alpha, floor = with_interval(fit.alpha, fit.alpha_low, fit.alpha_high), f"{fit.floor:.4g}" if fit.floor else "–"
        more = [str(fit.n_diverged)] * diverged + [with_interval(fit.minimax_exponent, None, None)] * minimax
        rows.append([_label(fit), exponent, alpha, floor, fit.verdict, str(fit.n_seeds), *more])
    return rows


def findings(fits: Sequence[CurveFit], comparisons: Sequence[Comparison]) -> list[str]:
    lines = [" ".join(filter(None, [f"{_label(fit)}:", fit.summary, fit.advice, *fit.notes])) for fit in fits]
    return lines + [" ".join([comparison.summary, *comparison.notes]) for comparison in comparisons]


def reference_note(fits: Sequence[CurveFit]) -> str | None:
    exponents = sorted({fit.reference_exponent for fit in fits if fit.reference_exponent})
    if not exponents:
        return None
    return (
        f"The HyT paper's reference exponent 1/(2d+1) is {', '.join(f'{value:.3g}' for value in exponents)} here, just "
        f"under its limit 1/(2d). It asks for at most a {1 - 10 ** -exponents[-1]:.1%} fall in error for ten times the "
        "data, and it is argued for a gap in squared error, not for RMSE. A curve that falls faster is no proof of it."
    )


def latex_table(fits: Sequence[CurveFit]) -> str:
    """Return the fits as a LaTeX table, which needs the booktabs package."""
    header, *rows = (
        " & ".join("".join(_LATEX.get(c, c) for c in cell) for cell in row) + r" \\" for row in fit_rows(fits)
    )
    opening = r"\begin{tabular}{" + "l" * (header.count(" & ") + 1) + "}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def _label(fit: CurveFit) -> str:
    return curve_label(fit.curvature, fit.vary) or fit.metric
