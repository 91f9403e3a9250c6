"""Who may call the service, and what a request may reach."""

import pytest

from hyt_service.cli import main
from tests.filling import SPEC

TEXT = {"token_counts": "all"}


def test_a_token_guards_everything_but_the_sign_in_page_and_health(connect):
    http = connect(token="secret")
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "secret"}):
        assert [http.get(path, headers=headers).status_code for path in ("/sweeps", "/metrics", "/")] == [401, 401, 200]
        assert http.post("/sweeps", json=SPEC, headers=headers).status_code == 401
    assert http.get("/healthz").json()["ray"] == "unavailable"
    assert http.get("/sweeps", headers={"Authorization": "Bearer secret", "Host": "lab.example"}).status_code == 200


def test_listening_beyond_loopback_needs_a_token(capsys):
    assert main(["serve", "--host", "0.0.0.0"]) == 2
    assert "HYT_TOKEN" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://127.0.0.1:8000"}, 202),
        ({"Host": "localhost:8000"}, 202),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9999"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "rebound.example:8000", "Origin": "http://rebound.example:8000"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_another_site_s_page_cannot_drive_a_loopback_service(http, headers, status):
    assert http.post("/sweeps", json=SPEC, headers=headers).status_code == status


@pytest.mark.parametrize("key", ["source", "test_source", "tokenizer"])
def test_no_request_reads_outside_the_data_directory(key, http, tmp_path, monkeypatch):
    (data := tmp_path / "data").mkdir()
    (data / "inside.txt").write_text("a\nb\n")
    (outside := tmp_path / "outside.json").write_text('["private"]')
    (data / "folder").mkdir()
    (data / "folder/tokenizer.json").symlink_to(outside)
    monkeypatch.setenv("HYT_DATA_DIR", str(data))
    for path in (str(outside), "../outside.json", "folder/tokenizer.json", "./folder"):
        problem = http.post("/sweeps", json=TEXT | {"data": {"source": "inside.txt", key: path}}).json()
        assert (problem["field"], "outside the service's data directory" in problem["detail"]) == (f"data.{key}", True)


def test_only_listed_factories_are_accepted_even_through_vary(connect):
    http, listed = connect(factories=["tests.sweep.puppet:build"]), "tests.sweep.puppet:build"
    model = {"kind": "custom", "factory": listed}
    assert http.post("/sweeps", json=SPEC | {"model": model}).status_code == 202
    for changes in (
        {"model": model | {"factory": "os:getcwd"}},
        {"model": model, "vary": {"model.factory": ["os:getcwd"]}},
    ):
        assert "HYT_FACTORIES" in http.post("/sweeps", json=SPEC | changes).json()["detail"]


def test_a_large_body_is_refused_with_or_without_its_length(http):
    for content in (b" " * 2**21, iter([b" " * 2**20] * 2)):
        assert http.post("/sweeps", content=content).status_code == 413
