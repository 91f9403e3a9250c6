import pytest

from tests.models.kinds import PLUG_IN, write_sources
from tests.support import ROOT


@pytest.fixture
def listed(monkeypatch):
    monkeypatch.setenv("HYT_MODELS", PLUG_IN)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


@pytest.fixture(scope="session")
def tasks(tmp_path_factory, tokenizer):
    """The part of a spec that gives each task a small source."""
    return write_sources(tmp_path_factory.mktemp("sources"), tokenizer)
