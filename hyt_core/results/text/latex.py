"""Write a sweep's errors, exponents and data multipliers as a LaTeX table, which needs the booktabs package.

Its columns are shares of the line's width, and their text wraps, so it fits the page of `article`.
"""

import re
from collections.abc import Sequence

from hyt_core.analysis.comparisons import Comparison
from hyt_core.analysis.curves import Series
from hyt_core.analysis.formatting import as_count, as_factor, counted, with_interval
from hyt_core.analysis.stats.verdicts import IN_WORDS
from hyt_core.analysis.units import TOKENS
from hyt_core.results.text.latex_text import NEEDS_UNICODE, latex_text
from hyt_core.results.text.tables import exponent_text, without_empty_columns

_NUMBER = re.compile(r"(?<![\w.])(-?)(inf|\d+\.?\d*)(?:e([-+]\d+))?(?![\w.])")
_WIDEST_LABELS = 0.4  # as a share of the line, like each column's width
_NEEDS_UNICODE = "% Some letters need XeLaTeX or LuaLaTeX, and a font that has them. pdflatex prints their codes."


def latex_table(series: Sequence[Series], comparisons: Sequence[Comparison] = ()) -> str:
    """Return a row for each curve. Brackets are 95% intervals, and a multiplier is against its reference curve."""
    by_curve = {(found.curvature, repr(found.vary)): found for found in comparisons}
    all_untuned = all(found.tuned is False for found in comparisons)
    baselines = {with_interval(one.last_point.baseline, None, None) for one in series if one.last_point} - {"–"}
    widths = {
        "Curve": 0.0,
        f"{latex_text(series[0].metric.label)} at {_where(series)}": 0.2,
        "Exponent": 0.18,
        f"Data multiplier{' (untuned)' if all_untuned else ''}": 0.16,
        "Shape": 0.11,
        "Seeds": 0.11 if any(one.n_diverged for one in series) else 0.08,
    }
    rows = [list(widths)]
    for one in series:
        compared = by_curve.get((one.curvature, repr(one.vary)))
        cells = [_error(one, len(baselines) > 1), exponent_text(one.curve.fit), _multiplier(compared, all_untuned)]
        rows.append([latex_text(one.label), *map(_numbers, [*cells, *_shape_and_seeds(one)])])
    header, *body = without_empty_columns(rows, keep=2)
    shares = [widths[name] for name in header[1:]]
    shares.insert(0, min(1 - sum(shares), _WIDEST_LABELS))
    lines = [
        r"{\footnotesize\setlength{\tabcolsep}{3pt}\noindent",
        r"\begin{tabular}{@{}" + "".join(rf"p{{\dimexpr{share:.2f}\linewidth-6pt}}" for share in shares) + "@{}}",
        r"\toprule",
        _row(header),
        r"\midrule",
        *map(_row, body),
        r"\bottomrule",
    ]
    if len(baselines) == 1:
        lines.append(rf"\multicolumn{{{len(header)}}}{{@{{}}l}}{{Baseline: {_numbers(*baselines)}}}")
    table = "\n".join([*lines, r"\end{tabular}}", ""])
    return f"{_NEEDS_UNICODE}\n{table}" if NEEDS_UNICODE in table else table


def _where(series: Sequence[Series]) -> str:
    largest = {one.last_point.tokens for one in series if one.last_point}
    where = f"$t = {as_count(*largest).replace(',', '{,}')}$" if len(largest) == 1 else "the largest $t$"
    unit = series[0].unit
    if len(largest) == 1 and max(largest) >= 1e10:
        where = f"$t$ = {_numbers(f'{max(largest):.4g}')}"
    return f"{where} ({unit.plural})" if unit.is_ours and unit != TOKENS else where


def _error(one: Series, with_baseline: bool) -> str:
    last = one.last_point
    if last is None:
        return "–"
    parts = [with_interval(last.mean, last.low, last.high)]
    if last.n < len(one.seeds):
        parts.append(f"$n = {last.n}$")
    if with_baseline and last.baseline is not None:
        parts.append(f"baseline {last.baseline:.4g}")
    return ", ".join(parts)


def _multiplier(compared: Comparison | None, all_untuned: bool) -> str:
    saved = compared.data_multiplier if compared else None
    if compared is None or saved is None:
        return "–"
    factor = as_factor(saved.estimate, saved.low, saved.high)
    if compared.verdict == "different_data":
        return f"{factor} (different data)"
    return f"{factor} (untuned)" if compared.tuned is False and not all_untuned else factor


def _shape_and_seeds(one: Series) -> list[str]:
    fit = one.curve.fit
    shape = "diverged" if one.diverged_throughout else IN_WORDS[fit.verdict] if len(one.tokens) > 1 else "–"
    return [shape, f"{fit.n_seeds} ({counted(fit.n_diverged, 'run')} diverged)" if fit.n_diverged else str(fit.n_seeds)]


def _row(cells: Sequence[str]) -> str:
    return " & ".join(rf"\raggedright {cell.replace('–', '--')}" for cell in cells) + r" \tabularnewline"


def _numbers(cell: str) -> str:
    """Typeset a cell of ours, with true minus signs and powers of ten."""

    def in_maths(number: re.Match[str]) -> str:
        sign, digits, power = number.groups()
        if digits == "inf":
            return rf"${sign}\infty$"
        if power:
            return rf"${sign}{digits} \cdot 10^{{{int(power)}}}$"
        return f"$-{digits}$" if sign else digits

    return _NUMBER.sub(in_maths, cell).replace("×", r"$\times$")
