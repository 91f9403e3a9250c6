"""The routes, over sweeps whose results follow a known law."""

import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pandas as pd
import pytest

from hyt_service.api import lanes
from hyt_service.api.routes import results, sweeps, tables
from hyt_service.cli import main
from tests.analysis.test_imported import LONG
from tests.filling import SPEC, by_a_known_law, fill
from tests.support import wait_for

HOSTILE = "=1+1 <script>alert(1)</script> $\\frac$ 100% & _"


def test_a_sweep_s_life_while_ray_is_away(http):
    plan = http.post("/sweeps?dry_run=true", json=SPEC).json()
    steps = 6 * 20 * sum(-(-tokens // 32) for tokens in SPEC["token_counts"])
    assert (plan["cells"], plan["reused"], plan["steps"], http.get("/sweeps").json()) == (30, 0, steps, {"sweeps": []})
    answer = http.post("/sweeps", json=SPEC)
    path = answer.headers["location"]
    assert (answer.status_code, path, answer.json()["state"]) == (202, f"/sweeps/{plan['id']}", "queued")
    for route in ("curves", "fits", "trials", "history", "forecast", "logs", "plot.png", "report", "fits.tex"):
        assert http.get(f"{path}/{route}").status_code == 200, route
    states = [http.post(f"{path}/{verb}").json()["state"] for verb in ("cancel", "cancel", "resume", "resume")]
    assert states == ["cancelled", "cancelled", "queued", "queued"]
    assert (http.delete(path).status_code, http.get(path).status_code) == (204, 404)
    health = http.get("/healthz")
    assert (health.status_code, health.json()["store"], "cannot be reached" in health.json()["ray"]) == (
        503,
        "ok",
        True,
    )
    assert 'hyt_up{part="ray"} 0.0' in http.get("/metrics").text


def test_errors_are_problem_documents_that_name_the_field(http, store):
    path = f"/sweeps/{fill(store).id}"
    answers = {
        "train.lr": http.post("/sweeps", json=SPEC | {"train": {"lr": -1}}),
        "metric": http.get(f"{path}/curves?metric=loss"),
        "compare_by": http.get(f"{path}/fits?compare_by=model.dim"),
        "epoch": http.get(f"{path}/fits?epoch=3"),
        "dryrun": http.post("/sweeps?dryrun=true", json=SPEC),
        "dim": http.get("/theory?dim=0"),
    }
    for field, answer in answers.items():
        assert (answer.status_code, answer.headers["content-type"]) == (422, "application/problem+json")
        assert answer.json()["field"] == field


def test_fits_recover_the_law_for_any_metric_epoch_range_and_axis(http, store):
    path = f"/sweeps/{fill(store, SPEC | {'vary': {'model.dim': [2, 4]}}).id}"

    def fitted(query, name):
        return [fit[name] for fit in http.get(f"{path}/fits?{query}").json()["fits"]]

    for query, name in (("", "alpha"), ("metric=excess_rmse", "exponent"), ("epoch=1&min_tokens=2k", "exponent")):
        assert fitted(query, name) == pytest.approx([0.3, 0.4] * 2, abs=0.015)
    assert fitted("min_tokens=2k&max_tokens=8k", "n_points") == [3] * 4
    assert fitted("", "reference_exponent") == [1 / 5, 1 / 5, 1 / 9, 1 / 9]
    gaps = [one["exponent"]["estimate"] for one in http.get(f"{path}/fits?metric=excess_rmse").json()["comparisons"]]
    assert gaps == pytest.approx([0.1, 0.1], abs=0.005)
    line = http.get(f"{path}/curves").json()["reference"][0]
    assert line["values"][-1] / line["values"][0] == pytest.approx(16**-0.2)
    (ahead,) = http.get(f"{path}/forecast?at=64k").json()["forecasts"][0]["points"]
    assert ahead["low"] < 0.1 + 64**-0.3 < ahead["high"]


def test_missing_and_diverged_seeds_are_disclosed_and_bad_signs_are_warned_of(http, store):
    def train(cell, _):
        result = replace(by_a_known_law(cell), radius=5 * cell.curvature)
        result.scores["baseline_rmse"] = 0.5
        if cell.seed == 2 and cell.tokens == 1000:
            return replace(result, status="diverged", scores={})
        return result

    sweep = fill(store, train=train)
    curve = http.get(f"/sweeps/{sweep.id}/curves").json()["curves"][0]
    assert [(point["n"], point["diverged"]) for point in curve["points"][:2]] == [(2, 1), (3, 0)]
    assert len(curve["fit"]["notes"]) == 2
    assert (curve["fit"]["n_diverged"], curve["points"][0]["fitted"]) == (1, None)
    assert "3 (1 run diverged)" in http.get(f"/sweeps/{sweep.id}/fits.tex").text
    assert "1 diverged" in sweep.plot(metric="test_rmse").legends[0].get_texts()[0].get_text()
    first, second = sweep.status.warnings
    assert first.startswith("c = 0: at the largest t the RMSE")
    assert "switches the residual branches off" in second


def test_600_cells_are_not_cut_by_paging(http, store):
    sweep = fill(store, SPEC | {"seeds": 60})
    for table, rows in (("trials", sweep.trials), ("history", sweep.history)):
        path, paged = f"/sweeps/{sweep.id}/{table}", []
        following = f"{path}?limit=250"
        while following:
            page = http.get(following).json()
            paged, following = paged + page[table], page["next"]
        assert [row["test_rmse"] for row in paged] == list(rows.test_rmse)
        assert pd.read_parquet(io.BytesIO(http.get(f"{path}?format=parquet").content)).equals(rows)
        assert len(pd.read_csv(io.BytesIO(http.get(f"{path}?format=csv").content))) == len(rows) >= 600


def test_users_text_stays_text_in_figures_reports_and_csv(http, store):
    spec = SPEC | {"name": HOSTILE}
    path = f"/sweeps/{fill(store, spec, lambda cell, _: replace(by_a_known_law(cell), note=HOSTILE)).id}"
    report = http.get(f"{path}/report").text
    assert ("<script" in report, "&lt;script&gt;" in report, report.count("<img")) == (False, True, 5)
    assert set(pd.read_csv(io.BytesIO(http.get(f"{path}/trials?format=csv").content)).note) == {f"'{HOSTILE}"}
    for extension, start in (("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")):
        content = http.get(f"{path}/plot.{extension}?band=sd").content
        assert (content.startswith(start), b"<script" in content) == (True, False)


def test_an_upload_becomes_a_source_whatever_its_name(http, tokenizer, tmp_path, monkeypatch):
    monkeypatch.setenv("HYT_DATA_DIR", tokenizer.removesuffix("tokenizer.json"))
    content = "Text;Score\n" + "".join(f"row {i};{i},5\n" for i in range(50))
    answer = http.post("/datasets?tokenizer=tokenizer.json", files={"file": ("../../x;rm.csv", content)})
    assert (answer.status_code, answer.json()["inspection"]["with_target"]) == (201, 50)
    data = {"source": answer.json()["source"], "tokenizer": "tokenizer.json"}
    spec = {"data": data, "task": {"kind": "regress"}, "token_counts": "all"}
    assert http.post("/sweeps", json=spec).json()["trials"]["total"] == 20
    assert not list(tmp_path.rglob("*rm*.csv"))


def test_the_queue_has_a_limit_and_a_repeat_does_not_count(http, monkeypatch):
    monkeypatch.setattr(sweeps, "MAX_QUEUED", 2)
    assert [http.post("/sweeps", json=SPEC | {"name": name}).status_code for name in "abca"] == [202, 202, 429, 202]


def test_the_command_line_prints_what_the_routes_return(http, store, tmp_path, capsys):
    def printed(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    path = f"/sweeps/{(sweep := fill(store)).id}"
    assert printed("list", "--store", store.uri) == http.get("/sweeps").json()
    assert printed("show", sweep.id, "--store", store.uri) == http.get(path).json() | http.get(f"{path}/fits").json()
    assert printed("theory", "--dim", 4) == http.get("/theory?dim=4").json()
    LONG.to_csv(table := tmp_path / "table.csv")
    assert printed("fit", table) == http.post("/fits", content=table.read_bytes()).json()


def test_the_service_is_ready_without_ray_and_not_without_its_store(http, store):
    assert (http.get("/readyz").status_code, http.get("/healthz").status_code) == (204, 503)
    store.files.write("format.json", b'{"format": 2}')
    assert http.get("/readyz").status_code == 503


def test_a_queue_of_figures_holds_up_neither_a_cancel_nor_the_fits(http, store, monkeypatch):
    path, go = f"/sweeps/{fill(store).id}", threading.Event()
    monkeypatch.setattr(results, "render", lambda *_: b"drawn" if go.wait(60) else b"")
    monkeypatch.setattr(results, "figure", lambda *_: None)
    with http, ThreadPoolExecutor(48) as pool:
        figures = [pool.submit(http.get, f"{path}/plot.png") for _ in range(48)]
        wait_for(lambda: lanes.figures._threads._work_queue.qsize() == 47)
        assert (http.post(f"{path}/cancel").status_code, http.get(f"{path}/fits").status_code) == (200, 200)
        go.set()
    assert {figure.result().content for figure in figures} == {b"drawn"}


def test_tables_are_the_same_in_whatever_pieces_they_are_sent(http, store, monkeypatch):
    path = f"/sweeps/{fill(store).id}"
    queries = ["trials?format=csv", "history?offset=7&limit=31", "history?offset=999", "trials?columns=seed,tokens"]
    whole = [http.get(f"{path}/{query}").text for query in queries]
    monkeypatch.setattr(tables, "_CELLS_A_PIECE", 5)
    assert [http.get(f"{path}/{query}").text for query in queries] == whole
    assert (len(json.loads(whole[1])["history"]), json.loads(whole[2])["history"]) == (31, [])
