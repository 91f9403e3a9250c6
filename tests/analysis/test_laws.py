"""Joint laws, against known ones, a general optimiser and published runs."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

from benchmarks.laws import SPLITS, coverage, forecast_errors
from hyt_core import InputError
from hyt_core.analysis import fit_law
from hyt_core.store import Store
from hyt_service.cli import main
from tests.filling import SPEC, by_a_known_law, fill
from tests.support import client_without_ray, needs_shared

N, D = (axis.ravel() for axis in np.meshgrid(np.geomspace(1e7, 1e9, 5), np.geomspace(1e8, 1e11, 6)))
NOISE = np.exp(np.random.default_rng(0).normal(0, 0.003, len(N)))


def loss(n, d):
    return 1.7 + 400 * n**-0.34 + 410 * d**-0.28


def test_the_estimates_are_those_of_a_general_optimiser():
    def log_loss(_, floor, size, a, data, b):
        return np.log(floor + np.exp(size) * N**-a + np.exp(data) * D**-b)

    floor, size, a, data, b = optimize.curve_fit(log_loss, N, np.log(loss(N, D) * NOISE), [1.7, 6, 0.34, 6, 0.28])[0]
    law = fit_law(N, D, loss(N, D) * NOISE)
    found = law.floor, law.size_coefficient, law.size_exponent, law.data_coefficient, law.data_exponent
    assert (found, law.verdict) == (pytest.approx([floor, np.exp(size), a, np.exp(data), b], rel=1e-4), "identified")
    assert all(run.low < run.measured < run.high for run in law.back_test)
    assert min(run.parameters * run.tokens for run in law.back_test) >= np.quantile(N * D, 0.8)


def test_a_budget_goes_where_a_search_of_the_true_law_puts_it():
    sizes = np.geomspace(1e8, 1e11, 100_001)
    best = sizes[loss(sizes, 1e22 / 6 / sizes).argmin()]
    exact, noisy = (fit_law(N, D, loss(N, D) * noise).allocate(1e22) for noise in (1, NOISE))
    assert (exact.parameters, exact.loss) == pytest.approx((best, loss(best, 1e22 / 6 / best)), rel=1e-3)
    assert noisy.parameters_low < best < noisy.parameters_high
    assert 6 * noisy.parameters_low * noisy.tokens_high == pytest.approx(1e22)
    assert fit_law(N, D, loss(N, D)).allocate([1e20, 1e22]).parameters[1] == exact.parameters


@pytest.mark.parametrize(("seeds", "uneven"), [(1, False), (1, True), (3, True)])
def test_the_intervals_cover(seeds, uneven):
    of_size, of_data, *_, rejected = coverage(160, seeds, uneven=uneven, labelled=True)
    assert (0.91 < (of_size + of_data) / 2 < 0.99, rejected < 0.04) == (True, True)


@needs_shared
@pytest.mark.parametrize(("split", "most"), [(SPLITS[0], 0.02), (SPLITS[3], 0.02), (SPLITS[5], 0.009)])
def test_published_large_models_are_forecast_from_the_small(split, most):
    errors, _, held, _ = forecast_errors(*split)
    assert (errors.mean() < most, held.all()) == (True, True)


@pytest.mark.parametrize(("k", "carriers"), [(0.35, {"coupled"}), (1, {"additive", "coupled"})])
def test_the_form_that_forecasts_the_largest_models_carries_the_forecast(k, carriers, tmp_path, capsys):
    def truth(n, d):
        return 1.7 + ((400 * n**-0.4) ** (1 / k) + (150 * d**-0.25) ** (1 / k)) ** k

    n, d = (axis.ravel() for axis in np.meshgrid(np.geomspace(1e6, 1e9, 7), np.geomspace(1e8, 1e11, 7)))
    loss = truth(n, d) * np.exp(0.001 * np.random.default_rng(0).standard_normal(len(n)))
    law = fit_law(n, d, loss)
    assert sum(law.forecast_shares[form] for form in carriers) > 0.99
    assert law.predict(1e10, 1e12).value == pytest.approx(truth(1e10, 1e12), rel=0.005)
    pd.DataFrame({"params": n, "tokens": d, "loss": loss}).to_csv(tmp_path / "runs.csv", index=False)
    assert main(["fit", str(tmp_path / "runs.csv"), "--size", "params"]) == 0
    assert f"The {max(law.forecast_shares, key=law.forecast_shares.get)} form carries" in capsys.readouterr().out


def test_no_floor_lies_above_the_smallest_loss():
    n, d = (axis.ravel() for axis in np.meshgrid([6e7, 1.2e8, 2.4e8], [2e9, 6e9, 2e10]))
    loss = (1.2 + 9 * n**-0.11 + 170 * d**-0.27) * np.exp(0.01 * np.random.default_rng(1).standard_normal(9))
    law = fit_law(n, d, loss)
    assert law.floor_low <= law.floor <= law.floor_high == pytest.approx(loss.min())


def test_one_ratio_of_tokens_to_size_separates_nothing_and_forecasts_only_along_itself():
    sizes = np.geomspace(1e7, 1e9, 8)
    law = fit_law(sizes, 20 * sizes, loss(sizes, 20 * sizes) * NOISE[:8])
    assert (law.verdict, law.size_exponent, "cannot be separated" in law.summary) == ("not_separable", None, True)
    along, across = law.predict(3e9, [6e10, 6e12]).value
    assert (along, np.isnan(across)) == (pytest.approx(loss(3e9, 6e10), rel=0.02), True)
    with pytest.raises(InputError, match="needs both exponents"):
        law.allocate(1e21)
    assert fit_law(sizes[:4], 20 * sizes[:4], sizes[:4] ** -0.1).verdict == "not_separable"


@pytest.mark.parametrize(
    ("values", "verdict", "words"),
    [
        (50 * N**-0.1 * D**-0.1 * NOISE, "poor_fit", "departs from a joint power law"),
        (loss(1e9, D) * N**0.001 * NOISE, "not_identifiable", "does not fall with size"),
        (np.ones(len(N)), "not_identifiable", "does not fall with data"),
        (np.where(N < 5e7, loss(N, D), np.nan), "insufficient_data", "these runs have 2, 6 and 12"),
        (np.full(len(N), np.nan), "insufficient_data", "these runs have 0, 0 and 0"),
    ],
)
def test_what_is_no_law_is_not_called_one(values, verdict, words):
    assert ((law := fit_law(N, D, values)).verdict, words in law.summary) == (verdict, True), law.summary


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ((N[1:], D, N), "parameters"),
        ((N, -D, N), "tokens"),
        ((N, D, -N), "loss"),
        ((N, D, ["x"] * 30), "loss"),
        ((N, D, N, [0]), "seeds"),
    ],
)
def test_bad_arguments_are_named(arguments, field):
    with pytest.raises(InputError, match=f"^{field}:"):
        fit_law(*arguments)


def by_width(cell, _):
    """The excess falls as t^(−1/(2d)), and the test error follows a joint law."""
    result, dim = by_a_known_law(cell), cell.settings.model.dim
    noise = np.random.default_rng([cell.seed, cell.tokens, dim]).normal(1, 1e-4)
    scores = {"test_rmse": noise * (0.2 + cell.curvature + (50 * dim) ** -0.4 + 9 * cell.tokens**-0.5)}
    scores["excess_rmse"] = noise * cell.tokens ** (-1 / (2 * dim))
    return replace(result, scores=result.scores | scores, parameters=50 * dim, parameters_non_embedding=40 * dim)


def test_a_sweep_over_widths_gives_one_law_through_python_rest_the_command_line_and_its_parquet(tmp_path, capsys):
    sweep = fill(store := Store(tmp_path), SPEC | {"vary": {"model.dim": [2, 4, 8]}}, by_width)
    law, http, path = sweep.law(curvature=1), client_without_ray(store), f"/sweeps/{sweep.id}"
    assert (law.size_exponent, law.data_exponent, law.floor) == pytest.approx((0.4, 0.5, 1.2), abs=0.02)
    assert law.intervals_from == "seeds"
    documents = [http.get(f"{path}/law").json()]
    for command in (
        ["show", sweep.id, "--law", "--store", store.uri],
        ["fit", sweep.status.results, "--size", "parameters"],
    ):
        assert main([*command, "--json"]) == 0
        documents.append(json.loads(capsys.readouterr().out))
    assert [one["laws"][1]["data_exponent_low"] for one in documents] == pytest.approx([law.data_exponent_low] * 3)
    with pytest.raises(InputError, match="among: c = 0; c = 1"):
        sweep.law()

    trend = http.get(f"{path}/fits?metric=excess_rmse").json()["by_width"][0]
    assert [point["exponent"] for point in trend["points"]] == pytest.approx(
        [p["paper"] for p in trend["points"]], abs=1e-3
    )
    assert trend["power"] == pytest.approx(-1, abs=0.01)
    for kind in ("widths", "law", "isoflop", "law_residuals"):
        assert len(sweep.plot(kind, metric="test_rmse").legends[0].get_texts()) >= 3
    assert "several sizes" in http.get(f"/sweeps/{fill(store).id}/law").json()["detail"]


def test_a_table_gives_its_law_and_figure_without_torch_or_ray(tmp_path):
    pd.DataFrame({"N": N, "D": D, "loss": loss(N, D)}).to_csv(tmp_path / "runs.csv")
    script = (
        "import sys; from hyt_service.cli import main; main('fit runs.csv --size N --plot law.png'.split()); "
        "print({'torch', 'ray'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert ("size exponent is 0.34" in printed, printed.endswith("set()\n")) == (True, True)
