"""classify: labels of any type, its three measures, and how they reach every way in."""

import json
import math

import numpy as np
import pandas as pd
import pytest

from hyt_core import InputError
from hyt_core.models.registry import run_trial
from hyt_core.store import Store
from hyt_service.cli import main
from tests.filling import fill, first_task, plan_of, train_one
from tests.support import client_without_ray

TRAIN = {"epochs": 4, "lr": 0.05, "weight_decay": 0}


def frame(labels, rows=300):
    """A row's first letter gives its label away."""
    classes = np.random.RandomState(0).choice(
        len(labels), rows, p=np.arange(1, len(labels) + 1) / sum(range(len(labels) + 1))
    )
    return pd.DataFrame(
        {"text": [f"{'abcdef'[k] * 3} {i}" for i, k in enumerate(classes)], "kind": [labels[k] for k in classes]}
    )


def spec_for(path, **data):
    data = {"source": str(path), "tokenizer": "bytes", "columns": {"label": "kind"}} | data
    return {"data": data, "model": {"dim": 8}, "train": TRAIN}


@pytest.mark.parametrize("labels", [["spam", "naïve, ham", "=1+1"], [3, 10, -1], [True, False], [0.5, 2.0]], ids=str)
def test_labels_of_any_type_read_alike_from_every_format(labels, tmp_path):
    table = frame(labels)
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_parquet(tmp_path / "a.parquet")
    table.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    corpora = [first_task(spec_for(path))[2] for path in sorted(tmp_path.iterdir())]
    assert len({corpus.fingerprint for corpus in corpora}) == 1
    assert sorted(corpora[0].report.classes.values()) == sorted(table.kind.value_counts())


def test_a_file_without_a_header_is_read_by_column_number(tmp_path):
    frame(["cat", "dog"]).to_csv(tmp_path / "a.csv", index=False)
    frame(["cat", "dog"])[["kind", "text"]].to_csv(tmp_path / "b.tsv", index=False, header=False, sep="\t")
    numbered = first_task(spec_for(tmp_path / "b.tsv", columns={"label": 1, "text": 2}))[2]
    assert numbered.fingerprint == first_task(spec_for(tmp_path / "a.csv"))[2].fingerprint


def test_a_class_seen_only_in_the_test_set_costs_a_finite_loss_and_a_warning(tmp_path):
    frame(["x", "y"]).to_csv(tmp_path / "a.csv")
    (tmp_path / "test.csv").write_text("text,kind\naaa,x\nbbb,y\nccc,new\nddd,\n")
    spec = spec_for(tmp_path / "a.csv", test_source=str(tmp_path / "test.csv"))
    scores = train_one(spec).scores
    assert (math.isfinite(scores["test_loss"] + scores["baseline_loss"]), scores["test_error"]) == (True, 1 / 3)
    notices = " ".join(plan_of(Store(), spec | {"token_counts": "all"}).definition.notices)
    assert "1 of 3 test rows have a class that the training pool lacks, such as 'new'" in notices
    assert "1 of 304 rows have no label" in notices


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("text,kind\na,x\nb,x\n", "at least two classes"),
        ("text,kind\na,1\nb,2\nc,3\n", "its own value"),
        ("text,kin\na,x\n", "no column 'kind'"),
    ],
)
def test_labels_that_cannot_be_learned_are_refused(content, reason, tmp_path):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match=rf"data\.columns\.label: .*{reason}"):
        first_task(spec_for(tmp_path / "a.csv"))


def test_inspect_shows_the_classes_and_their_counts(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("text,label\na,cat\nb,Cat\nc,dog\nd,dog\n")
    assert main(["data", "inspect", str(tmp_path / "a.csv"), "--tokenizer", "bytes", "--task", "classify"]) == 0
    printed = capsys.readouterr()
    assert "3 classes:\ndog  2  50.0%\nCat  1  25.0%\ncat  1  25.0%\n" in printed.out
    assert "differ only in case" in printed.err


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classify")
    frame(["x", "y", "z"]).to_csv(folder / "a.csv")
    frame(["x", "y", "z"], 360)[300:].to_csv(folder / "test.csv")
    spec = spec_for(folder / "a.csv", test_source=str(folder / "test.csv"))
    spec |= {"curvatures": [0, 1], "token_counts": [100, 200, 400, 800], "seeds": 2}
    return fill(Store(folder / "store"), spec | {"train": TRAIN | {"lr": 0.02, "keep_weights": True}}, run_trial)


def test_the_reported_measures_are_those_of_the_model_s_probabilities(sweep):
    row, test = sweep.trials.iloc[-3], frame(["x", "y", "z"], 360)[300:]
    model = sweep.load_model(row.trial_id)
    p, one_hot = model.predict(test.text), pd.get_dummies(test.kind)[model.labels].to_numpy()
    expected = (
        -np.log(p[one_hot]).mean(),
        (p.argmax(1) != one_hot.argmax(1)).mean(),
        ((p - one_hot) ** 2).sum(1).mean() ** 0.5,
    )
    assert (row.test_loss, row.test_error, row.test_rmse) == pytest.approx(expected, rel=1e-5)
    body = 4 * 8 * 2 + (8 * 4 + 4) + 4 * 8 + 8
    assert (row.parameters, row.parameters_non_embedding) == (257 * 8 + body + 27, body + 27)


def test_loss_is_the_default_metric_with_its_unit_by_every_way_in(sweep, capsys):
    store = sweep._stored.store
    assert (set(sweep.fits.metric), sweep.plot().axes[0].get_ylabel()) == ({"test_loss"}, "Test loss (nats)")
    assert sweep.plot(metric="test_error").axes[0].get_ylabel() == "Test error rate"
    http = client_without_ray(store)
    assert " nats" in http.get(f"/sweeps/{sweep.id}/fits").json()["comparisons"][0]["summary"]
    for metric in http.get(f"/sweeps/{sweep.id}/metrics").json()["metrics"]:
        for route in ("curves", "fits", "forecast"):
            assert http.get(f"/sweeps/{sweep.id}/{route}?metric={metric['name']}").status_code == 200
    assert main(["fit", sweep.status.results, "--json"]) == 0
    assert [fit["exponent"] for fit in json.loads(capsys.readouterr().out)["fits"]] == pytest.approx(
        list(sweep.fits.exponent)
    )
    assert main(["fit", sweep.status.results, "--at", "2k", "--rmse", "0.01"]) == 0
    printed = capsys.readouterr().out
    assert ("RMSE" in printed, "To reach 0.01 nats" in printed) == (False, True)
