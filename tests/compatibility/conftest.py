import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from hyt_core.store import Store

RELEASES = sorted((Path(__file__).parent / "releases").iterdir())


@dataclass
class Release:
    folder: Path  # its committed files
    root: Path  # a copy of its store
    store: Store
    sweeps: dict  # by name: its spec, id, answers and predictions


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path, monkeypatch):
    """What a release left behind, with its data directory in use."""
    shutil.unpack_archive(request.param / "store.tar.xz", tmp_path, filter="data")
    monkeypatch.setenv("HYT_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path / "data")
    root = tmp_path / "store"
    return Release(request.param, root, Store(root), json.loads((tmp_path / "sweeps.json").read_text()))
