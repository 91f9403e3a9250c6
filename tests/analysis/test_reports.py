"""The answer, figures, LaTeX and methods: ready for a paper, and true to the flags that they were asked with."""

import base64
import re
from dataclasses import replace

import pandas as pd
import pytest

from hyt_core.results.charts.drawing import render
from hyt_core.store import Store
from hyt_service.cli import main
from tests.filling import SPEC, by_a_known_law, fill
from tests.support import client_without_ray


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    spec = SPEC | {"curvatures": [0, 0.5, 1, 2, 3], "seeds": 2, "vary": {"model.dim": [1, 2, 3, 4, 5, 6]}}
    return fill(Store(tmp_path_factory.mktemp("wide")), spec)


def test_show_opens_with_the_answer_and_then_the_measured_errors(tmp_path, capsys):
    sweep = fill(Store(tmp_path))
    assert main(["show", sweep.id, "--store", str(tmp_path)]) == 0
    opening, errors = (" ".join(part.split()) for part in capsys.readouterr().out.split("\n\n")[:2])
    assert re.match(
        r"c = 1, the best of 2 curves, ends with test RMSE 0\.4\d+ at t = 16,000\. That is 78\.\d% better than", opening
    )
    assert re.search(
        r"falls, with exponent 0\.[23]\d+ \[.* at c = 0 and .* c = 0 needs 1\.\d+× \[.*saves data", opening
    )
    assert re.search(r"^Excess RMSE: means .* 16,000 0\.43\d+ \[.*\] 0\.3\d+ \[", errors)


@pytest.mark.parametrize("kind", ["tokens", "epochs", "residuals"])
def test_thirty_curves_are_told_apart_and_all_in_a_legend_that_fits_a_column(wide, kind):
    figure = wide.plot(kind, width="column")
    legend, box = figure.legends[0], figure.bbox
    curves = [
        h for h, text in zip(legend.legend_handles, legend.get_texts(), strict=True) if "model.dim" in text.get_text()
    ]
    assert len({(handle.get_color(), handle.get_marker()) for handle in curves}) == len(curves) == 30
    figure.draw_without_rendering()
    assert all(box.contains(*corner) for corner in legend.get_window_extent().get_points())
    assert (figure.get_figwidth(), figure.axes[0].get_window_extent().height / figure.dpi > 1.5) == (3.25, True)
    assert not legend.get_window_extent().overlaps(figure.axes[0].get_tightbbox())


def test_vector_files_have_a_column_s_width_and_no_bitmap_or_type_3_font(wide):
    http = client_without_ray(wide._stored.store)
    pdf, svg = (http.get(f"/sweeps/{wide.id}/plot.{kind}").content for kind in ("pdf", "svg"))
    assert (b"/MediaBox [ 0 0 234 " in pdf, b"/Type3" in pdf, b'width="234pt"' in svg, b"<image" in svg) == (
        True,
        False,
        True,
        False,
    )


def test_a_report_follows_its_flags_and_warns_of_those_that_do_nothing(wide, tmp_path, capsys):
    def report(name, *flags):
        assert main(["report", wide.id, "--store", wide._stored.store.uri, "-o", str(tmp_path / name), *flags]) == 0
        return (tmp_path / name).read_text(), capsys.readouterr().err

    page, said = report("a.html", "--compare-by", "model.dim", "--band", "sd", "--min-tokens", "8k")
    banded = render(wide.plot(band="sd", min_tokens=8000), "svg")
    assert ("against model.dim = 1" in page, "<td>4,000</td>" in page, "Warning" in said) == (True, False, False)
    assert base64.b64encode(banded).decode() in page
    assert "--band has no effect on a .tex file" in report("a.tex", "--band", "sd")[1]
    assert "--compare-by has no effect on the figure of tokens" in report("a.svg", "--compare-by", "model.dim")[1]


def test_a_table_s_figures_and_latex_name_its_columns_and_use_words_and_true_minus_signs(tmp_path, capsys):
    shapes = {"a_b & 5%": [1, 0.98, 0.9, 0.6, 0.52, 0.5], "_up": [1e-6 * 1.1**i for i in range(6)]}
    rows = [
        (name, seed, 10 * 2**i, y * (1 + seed * (i % 3 + 1) / 1000))
        for name, ys in shapes.items()
        for i, y in enumerate(ys)
        for seed in range(3)
    ]
    pd.DataFrame(rows, columns=["model", "seed", "size_train", "val_loss"]).to_csv(tmp_path / "a.csv", index=False)
    fit = ["fit", str(tmp_path / "a.csv"), "--group", "model", "--plot", str(tmp_path / "a.svg")]
    assert main([*fit, "--latex", str(tmp_path / "a.tex")]) == 0
    texts, latex = re.findall(r"<!-- (.*) -->", (tmp_path / "a.svg").read_text()), (tmp_path / "a.tex").read_text()
    assert {"size_train", "val_loss", "model = a_b &amp; 5%: not a power law"} <= set(texts)
    assert (r"model = a\_b \& 5\% & \raggedright 0.50" in latex, "not a power law" in latex, " $-0.1" in latex) == (
        True,
        True,
        True,
    )
    assert not re.search(r"poor|inf|e-0|[ \[]-\d", latex)
    assert main([*fit, "--kind", "residuals"]) == 0
    assert "Residual of val_loss (%)" in (tmp_path / "a.svg").read_text()


def test_the_methods_paragraph_states_what_was_run(tmp_path):
    def train(cell, corpus):
        return None if (cell.seed, cell.tokens) == (0, 1000) else replace(by_a_known_law(cell), versions="torch 9")

    spec = SPEC | {
        "data": {"source": "synthetic", "resplit": True},
        "task": {"kind": "denoise"},
        "train": {"steps": 70},
    }
    text = fill(Store(tmp_path), spec | {"tune": {"train.lr": [0.01, 0.1]}}, train).methods()
    stated = (
        "on synthetic",
        "noise of 0.1",
        "anew for each seed",
        "curvatures {0, 1}",
        "8,000 and 16,000 tokens, for 3 seeds",
        "70 steps of Adam",
        "train.lr {0.01, 0.1}",
        "Of 30 cells, 2 have no result",
        "torch 9",
    )
    assert ([words for words in stated if words not in text], "epochs" in text, "0.001" in text) == ([], False, False)
