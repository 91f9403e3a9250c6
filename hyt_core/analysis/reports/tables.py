"""A sweep's findings for people: the table of fits as text and as LaTeX, and a report in one HTML file."""

import base64
import json
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from hyt_core.analysis.comparisons import Comparison
from hyt_core.analysis.curves import Curve, CurveFit, curve_label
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
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; color: #1c2330 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0 }
th, td { padding: .25rem .8rem; border-bottom: 1px solid #d9dee6; text-align: left }
img { width: 100%; max-width: 44rem } pre { background: #f4f6f9; padding: 1rem; overflow: auto }
"""


def fit_rows(fits: Sequence[CurveFit]) -> list[list[str]]:
    """A header, then a row a curve."""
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
    """Needs the booktabs package."""
    header, *rows = (
        " & ".join("".join(_LATEX.get(c, c) for c in cell) for cell in row) + r" \\" for row in fit_rows(fits)
    )
    opening = r"\begin{tabular}{" + "l" * (header.count(" & ") + 1) + "}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def html_report(
    *,
    title: str,
    warnings: Sequence[str],
    curves: Sequence[Curve],
    comparisons: Sequence[Comparison],
    figures: Mapping[str, bytes],
    spec: Mapping[str, Any],
    provenance: Mapping[str, object],
) -> str:
    """`figures` are SVG, by caption."""
    fits = [curve.fit for curve in curves]
    points = [["Curve", "Tokens", "Seeds", "Mean [95%]", "Diverged", "Missing"]] + [
        [curve.label, f"{p.tokens:,}", str(p.n), with_interval(p.mean, p.low, p.high), str(p.diverged), str(p.missing)]
        for curve in curves
        for p in curve.points
    ]
    images = (
        f'<h3>{escape(caption)}</h3><img alt="{escape(caption)}" '
        f'src="data:image/svg+xml;base64,{base64.b64encode(svg).decode()}">'
        for caption, svg in figures.items()
    )
    sections = {
        "Warnings": _items(warnings),
        "Fits": _table(fit_rows(fits)) + _items([*findings(fits, comparisons), *filter(None, [reference_note(fits)])]),
        "Figures": "".join(images),
        "Points": _table(points),
        "Fits as LaTeX": f"<pre>{escape(latex_table(fits))}</pre>",
        "Spec": f"<pre>{escape(json.dumps(spec, indent=2, ensure_ascii=False))}</pre>",
        "Provenance": _items([f"{name}: {value}" for name, value in provenance.items()]),
    }
    body = "".join(f"<h2>{heading}</h2>{content}" for heading, content in sections.items() if content)
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>'
    return f'<!doctype html><html lang="en"><head>{head}</head><body><h1>{escape(title)}</h1>{body}</body></html>'


def _label(fit: CurveFit) -> str:
    return curve_label(fit.curvature, fit.vary) or fit.metric


def _items(lines: Sequence[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>" if lines else ""


def _table(rows: Sequence[Sequence[str]]) -> str:
    cells = (
        "".join(f"<t{'d' if i else 'h'}>{escape(cell)}</t{'d' if i else 'h'}>" for cell in row)
        for i, row in enumerate(rows)
    )
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"
