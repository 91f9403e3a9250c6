"""`hyt fit`: one table, in the forms that people save it in."""

import json

import numpy as np
import pandas as pd
import pytest

from hyt_core import InputError
from hyt_core.results.imported.options import TableOptions
from hyt_core.results.imported.table import read_curves
from hyt_service.cli import main
from tests.analysis.test_fit import T, Y
from tests.support import SHARED, needs_shared

LONG = pd.DataFrame({"tokens": np.tile(T, 3).astype(int), "seed": np.repeat(range(3), 6), "rmse": Y.ravel()})
GROUPED = LONG.assign(tokens=LONG.tokens.map("{:,}".format))
FORMS = {
    "plain.csv": lambda path: LONG.to_csv(path, index=False),
    "indexed.csv": LONG.to_csv,
    "shuffled.csv.gz": lambda path: LONG.sort_values(["seed", "rmse"]).to_csv(path),
    "four-times.csv": lambda path: pd.concat([LONG] * 4).to_csv(path),
    "european.csv": lambda path: LONG.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n"),
    "thousands.csv": lambda path: GROUPED.to_csv(path, index=False),
    "dotted-thousands.csv": lambda path: GROUPED.replace(",", ".", regex=True).to_csv(path, sep=";", decimal=","),
    "unicode.txt": lambda path: LONG.rename(columns=str.upper).to_csv(path, sep="\t", encoding="utf-16", index=False),
    "titled.csv": lambda path: path.write_text("My results,,\n\n" + LONG.to_csv(index=False) + ",,\n"),
    "run-names.csv": lambda path: LONG.assign(run=[f"run-{i}" for i in range(18)]).to_csv(path),
    "fresh-seeds.csv": lambda path: LONG.assign(seed=range(18)).to_csv(path),
    "with-means.csv": lambda path: pd.concat([LONG, LONG[:6].assign(seed="Mean"), LONG[:6].assign(seed="SD")]).to_csv(
        path
    ),
    "lettered.csv": lambda path: pd.DataFrame(Y, pd.Index(list("ABC"), name="run"), T.astype(int)).to_csv(path),
    "default.json": LONG.to_json,
    "lines.jsonl": lambda path: LONG.to_json(path, orient="records", lines=True),
    "table.parquet": LONG.to_parquet,
    "by-seed.csv": lambda path: (
        LONG.pivot(index="tokens", columns="seed", values="rmse").add_prefix("seed_").to_csv(path)
    ),
    "by-tokens.csv": lambda path: LONG.pivot(index="seed", columns="tokens", values="rmse").to_csv(path),
}


def read_series(path, options):
    return read_curves(path, options).series


@pytest.mark.parametrize("name", FORMS)
def test_every_form_reads_like_the_clean_one(name, tmp_path):
    FORMS[name](path := tmp_path / name)
    (found,) = read_series(path, TableOptions(decimal="," if "dotted" in name else None))
    assert (found.tokens.tolist(), found.values.tolist()) == (T.tolist(), Y.tolist())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tokens,rmse\n10,0.5\n10,0.6\n", "line 2 and .* line 3 give two values"),
        ("tokens,rmse\n10,0.5\n-1,0.4\n", "line 3 gives -1: t must be positive"),
        ("tokens,rmse\n10,0.5\n20,-0.4\n", "line 3 gives -0.4: an error cannot be negative"),
        ("tokens,rmse\n10,0.5\nmany,0.4\n", "line 3: 'many'"),
        ("tokens,rmse\n10,0.5\n20,oops\n", "line 3: 'oops'"),
        ("tokens;rmse\n10;1,250\n20;1,125\n", "may be 1250 or 1.25"),
        ("tokens,rmse\n1.125,0.5\n9,0.4\n", "may be 1.125 or 1125"),
        ("tokens;rmse\n10;1.000\n20;900\n", "may be 1 or 1000"),
        ("tokens,0,1,0.001\n10,0.5,0.5,0.5\n", "would not be named '0.001'"),
        ("c,tokens,rmse\n1,10,0.5\n,20,0.4\n", "line 3: the curvature '' is not a number"),
        ("tokens,seed,rmse\n1,2,0.\0\n3,4,5\n", "is not a number|is not text"),
        ("tokens,quality\n10,0.5\n", "which column holds the error. Add `--value quality`"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(text, message, tmp_path):
    (path := tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_series(path, TableOptions())


def test_a_diverged_run_is_told_from_a_missing_one(tmp_path):
    table = LONG.assign(status="ok")
    table.loc[[0, 7], "rmse"], table.loc[[0, 7], "status"] = np.nan, ["diverged", "failed"]
    table.to_parquet(path := tmp_path / "trials.parquet")
    curve = read_series(path, TableOptions())[0].curve
    assert [(point.diverged, point.missing) for point in curve.points[:3]] == [(1, 0), (0, 1), (0, 0)]
    assert curve.fit.n_diverged == 1


def test_nearly_equal_counts_merge_and_that_is_disclosed(tmp_path):
    LONG.assign(tokens=LONG.tokens - 7 * LONG.seed).to_csv(path := tmp_path / "table.csv")
    (found,) = read_series(path, TableOptions())
    assert (found.values.tolist(), "within 1%" in found.curve.fit.notes[0]) == (Y.tolist(), True)


def test_counts_may_mix_bare_and_grouped_numbers(tmp_path):
    (path := tmp_path / "table.csv").write_text("tokens;accuracy\n512;0,5\n1.024;0,75\n")
    (found,) = read_series(path, TableOptions(value="accuracy", complement=True))
    assert (found.tokens.tolist(), found.values.tolist(), found.metric.name) == (
        [512, 1024],
        [[0.5, 0.25]],
        "1 − accuracy",
    )


def test_pooling_unlike_seeds_is_disclosed(tmp_path):
    pd.concat([LONG.assign(model="a"), LONG.assign(model="b", seed=LONG.seed + 3)]).to_csv(
        path := tmp_path / "table.csv"
    )
    assert "differ in 'model' (a and b) are pooled" in read_series(path, TableOptions())[0].notes[0]


def test_the_command_fits_groups_forecasts_and_draws(tmp_path, capsys):
    table = pd.concat([LONG.assign(model="a"), LONG.assign(model="b", rmse=LONG.rmse**2)])
    table.to_csv(path := tmp_path / "table.csv")
    flags = ["--group", "model", "--compare-by", "model", "--at", "1M", "--plot", str(tmp_path / "fit.pdf"), "--json"]
    assert main(["fit", str(path), *flags]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [fit["exponent"] for fit in found["fits"]] == pytest.approx([0.1956, 0.3912], abs=1e-4)
    assert found["comparisons"][0]["exponent"]["estimate"] == pytest.approx(0.1956, abs=1e-4)
    assert found["forecasts"][0]["points"][0]["value"] == pytest.approx(0.4 + 0.6 * 100**-0.5, rel=0.02)
    assert (tmp_path / "fit.pdf").read_bytes().startswith(b"%PDF")


@needs_shared
def test_published_curves_are_read_whole():
    options = TableOptions(value="score_test", complement=True, group=["openmlid", "learner"])
    assert len(read_series(SHARED / "data/curves/lcdb.csv", options)) == 30
    path, names = SHARED / "data/curves/benchmark.vision-part.csv", ["Domain", "Task", "Model"]
    assert len(read_series(path, TableOptions(group=names))) == pd.read_csv(path).groupby(names).ngroups


def fitted(path, table, capsys, *flags):
    pd.DataFrame(table).to_csv(path, index=False)
    assert main(["fit", str(path), *flags, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_spread_of_logarithms_gives_the_interval_of_the_same_runs_unlogged(tmp_path, capsys):
    logs, shared = np.array([2.5, 2.2, 2.1]), {"tokens": [100, 200, 400], "n": 5}
    logged = fitted(tmp_path / "a.csv", shared | {"log10_loss": logs, "sd": 0.01}, capsys)
    plain = fitted(tmp_path / "b.csv", shared | {"loss": 10**logs, "sd": 10**logs * (10**0.01 - 1)}, capsys)
    assert logged["fits"][0]["exponent_low"] == pytest.approx(plain["fits"][0]["exponent_low"], abs=1e-3)


def test_the_complement_of_logarithms_is_fitted_and_not_advised_again(tmp_path, capsys):
    table = {"tokens": [100, 200, 400], "log10_acc": np.log10([0.9, 0.8, 0.6])}
    found = fitted(tmp_path / "a.csv", table, capsys, "--value", "log10_acc", "--complement")
    assert found["fits"][0]["exponent"] == pytest.approx(-1)
    assert "--complement" not in " ".join(found["answer"] + found["reading"])


def test_the_smallest_number_is_the_reference_whatever_else_names_a_curve(tmp_path, capsys):
    table = pd.concat([LONG.assign(model="a", lr=lr) for lr in (0.1, 0.01)])
    found = fitted(tmp_path / "a.csv", table, capsys, "--group", "model", "lr", "--compare-by", "lr")
    assert [(one["value"], one["reference"]) for one in found["comparisons"]] == [(0.1, 0.01)]


def test_close_curvatures_keep_labels_of_their_own(tmp_path, capsys):
    table = pd.concat([LONG.assign(curvature=c) for c in (1.0000001, 1.0000002)])
    assert fitted(tmp_path / "a.csv", table, capsys)["comparisons"][0]["label"] == "c = 1.0000002 against c = 1.0000001"
