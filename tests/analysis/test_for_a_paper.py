"""The LaTeX table compiles and fits its page, and figures draw any label that an installed font can."""

import subprocess
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager

from hyt_core.results.charts import fonts
from hyt_core.results.charts.chart import Look
from hyt_core.results.charts.figures import figure
from hyt_core.results.imported.options import TableOptions
from hyt_core.results.imported.table import read_curves
from hyt_core.results.view import View
from hyt_core.store import Store
from hyt_service.cli import main
from tests.dashboard.sweeps import WIDE, by_every_axis, tuned
from tests.filling import SPEC, fill
from tests.programs import program

GREEK = [chr(code) for code in range(ord("Α"), ord("ω") + 1) if chr(code).isalpha()]
LABELS = [
    "λ=0.1",
    "µP",
    "L² ≤ L₂",
    "wd 10⁻³",
    "naïve łódź ą",
    "模型 мир 🙂",
    r"a_b & 5% {$#^~\}",
    "[x]*",
    "W" * 40,
    "".join(GREEK),
]


def compiled(folder, table):
    """Returns pdflatex's log."""
    page = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{%s}\end{document}"
    (folder / "paper.tex").write_text(page % table.name)
    done = subprocess.run(
        [program("pdflatex"), "-halt-on-error", "-no-shell-escape", "-interaction=nonstopmode", "paper.tex"],
        cwd=folder,
        capture_output=True,
    )
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]
    return (folder / "paper.log").read_text(errors="replace")


def table_with(labels, folder, scale=1.0):
    t = 10.0 ** np.arange(9, 14)
    noise = np.random.default_rng(0).normal(1, 1e-3, (len(labels), 3, len(t)))
    rows = [
        (label, seed, amount, scale * (1 + number / 7) * (amount / 1e9) ** -0.2 * noise[number, seed, place])
        for number, label in enumerate(labels)
        for seed in range(3)
        for place, amount in enumerate(t)
    ]
    pd.DataFrame(rows, columns=["method", "seed", "tokens", "validation_loss_σ"]).to_csv(
        folder / "runs.csv", index=False
    )
    return folder / "runs.csv"


@pytest.mark.parametrize(
    ("spec", "train"),
    [(WIDE | {"curvatures": [0, 10]}, by_every_axis), (SPEC | {"tune": {"train.lr": [0.001, 0.01]}}, tuned)],
)
def test_a_sweep_s_table_fits_an_article(tmp_path, spec, train):
    sweep = fill(Store(tmp_path / "store"), spec, train)
    assert main(["report", sweep.id, "--store", str(tmp_path / "store"), "-o", str(tmp_path / "table.tex")]) == 0
    assert "Overfull" not in compiled(tmp_path, tmp_path / "table.tex")


@pytest.mark.parametrize("scale", [1, 1e-9, 1e7])
def test_a_table_with_any_labels_and_numbers_compiles_and_fits(tmp_path, scale):
    runs = table_with(LABELS, tmp_path, scale)
    assert main(["fit", str(runs), "--compare-by", "method", "--latex", str(tmp_path / "table.tex")]) == 0
    log = compiled(tmp_path, tmp_path / "table.tex")
    assert ("Overfull" in log, "Missing character" in log) == (False, False), log
    assert (tmp_path / "table.tex").read_text().startswith("% Some letters need XeLaTeX")


def test_chinese_labels_use_an_installed_font_or_say_once_what_to_install(tmp_path, monkeypatch, caplog):
    view = View(table=read_curves(table_with(["模型一", "模型二"], tmp_path), TableOptions()))
    installed = font_manager.findSystemFonts()
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    fonts._warn_once.cache_clear()
    for _ in range(2):
        assert "fonts-noto-cjk" in figure(replace(view), "tokens", Look()).texts[-1].get_text()
    assert caplog.text.count("fonts-noto-cjk") == 1

    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: installed)
    if not any(ord("模") in fonts._letters_of(path) for path in installed):
        pytest.skip("no font with Chinese letters is installed")
    drawn = figure(view, "tokens", Look())
    with warnings.catch_warnings(action="error"):  # matplotlib warns of each letter that it cannot draw
        drawn.savefig(tmp_path / "figure.pdf")
    assert not drawn.texts
