"""Keeps every test away from the user's store, cache, cluster and network."""

import gc
import json
import os
from collections import Counter

# Tests run side by side, and the idle threads of a pool would spin on each other's cores.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
import torch

from tests.support import ROOT, letter_tokenizer

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it when it is first imported, which torch may do


def pytest_collection_modifyitems(items):
    """Puts first the files that start Ray, and then the largest: a slow one left for last would run alone."""
    on_ray = {item.path for item in items if item.get_closest_marker("ray")}
    sizes = Counter(item.path for item in items)
    items.sort(key=lambda item: (item.path in on_ray, sizes[item.path]), reverse=True)


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all that the test modules imported


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    of_all_workers = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base  # so that one compiles the kernels
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("RAY_", "AWS_", "HYT_"))]:
            if name != "HYT_REQUIRE_PROGRAMS":
                patch.delenv(name)
        patch.setenv("HYT_CACHE", str(of_all_workers / "cache"))
        patch.setenv("HYT_STORE", str(tmp_path_factory.mktemp("default-store")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_PROXY", "127.0.0.1,localhost")
        patch.chdir(ROOT)
        yield


@pytest.fixture
def small_test_sets(monkeypatch):
    monkeypatch.setattr("hyt_core.tasks.samples.held_out_samples", lambda settings: 200)


@pytest.fixture(scope="session")
def tokenizer(tmp_path_factory):
    path = tmp_path_factory.mktemp("tokenizer") / "tokenizer.json"
    path.write_text(json.dumps(letter_tokenizer()))
    return str(path)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    from tests.programs import seaweedfs

    with seaweedfs(tmp_path_factory.mktemp("s3")) as variables, pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        yield "s3://results"
