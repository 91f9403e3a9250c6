"""Write a sweep's errors, exponents and data multipliers as a LaTeX table, which needs the booktabs package."""

import re
from collections.abc import Sequence

from hyt_core.analysis.comparisons import Comparison
from hyt_core.analysis.curves import Series
from hyt_core.analysis.formatting import as_count, as_factor, with_interval
from hyt_core.analysis.stats.verdicts import IN_WORDS
from hyt_core.analysis.units import TOKENS
from hyt_core.results.text.tables import exponent_text, without_empty_columns

_ESCAPES = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "\n": " ",
    "−": "$-$",
    "–": "--",
    "×": r"$\times$",
}
_NUMBER = re.compile(r"(?<![\w.])(-?)(inf|\d+\.?\d*)(?:e([-+]\d+))?(?![\w.])")


def latex_table(series: Sequence[Series], comparisons: Sequence[Comparison] = ()) -> str:
    """Return a row for each curve. Brackets are 95% intervals, and a multiplier is against its reference curve."""
    lasts = [one.last_point for one in series]
    largest = {point.tokens for point in lasts if point}
    where = f"$t = {as_count(*largest).replace(',', '{,}')}$" if len(largest) == 1 else "the largest $t$"
    if series[0].unit.is_ours and series[0].unit != TOKENS:
        where += f" ({series[0].unit.plural})"
    untuned = " (untuned)" if any(comparison.tuned is False for comparison in comparisons) else ""
    multipliers = {(c.curvature, repr(c.vary)): c.data_multiplier for c in comparisons}
    measured = f"{_text(series[0].metric.label)} at {where}"
    rows = [["Curve", measured, "Baseline", "Exponent", f"Data multiplier{untuned}", "Shape", "Seeds", "Diverged runs"]]
    for one, last in zip(series, lasts, strict=True):
        fit = one.curve.fit
        multiplier = multipliers.get((one.curvature, repr(one.vary)))
        error = with_interval(last.mean, last.low, last.high) if last else "–"
        if last and last.n < len(one.seeds):
            error += f", $n = {last.n}$"
        cells = [
            error,
            with_interval(last.baseline if last else None, None, None),
            exponent_text(fit),
            as_factor(multiplier.estimate, multiplier.low, multiplier.high) if multiplier else "–",
            "diverged" if one.diverged_throughout else IN_WORDS[fit.verdict] if len(one.tokens) > 1 else "–",
            str(fit.n_seeds),
            str(fit.n_diverged or "–"),
        ]
        rows.append([_text(one.label), *cells])
    header, *body = without_empty_columns(rows, keep=2)
    lines = [" & ".join([label, *map(_numbers, cells)]) + r" \\" for label, *cells in body]
    top = [rf"\begin{{tabular}}{{{'l' * len(header)}}}", r"\toprule", " & ".join(header) + r" \\", r"\midrule"]
    return "\n".join([*top, *lines, r"\bottomrule", r"\end{tabular}", ""])


def _text(text: str) -> str:
    """Escape a user's text, and give the numbers after its equals signs a true minus."""
    return "".join(_ESCAPES.get(letter, letter) for letter in re.sub(r"(?<== )-(?=\d)", "−", text))


def _numbers(cell: str) -> str:
    """Typeset a cell of ours, with true minus signs and powers of ten."""

    def in_maths(number: re.Match[str]) -> str:
        sign, digits, power = number.groups()
        if digits == "inf":
            return rf"${sign}\infty$"
        if power:
            return rf"${sign}{digits} \cdot 10^{{{int(power)}}}$"
        return f"$-{digits}$" if sign else digits

    return _NUMBER.sub(in_maths, cell).replace("×", _ESCAPES["×"]).replace("–", "--")
