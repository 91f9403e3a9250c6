import pytest
from fastapi.testclient import TestClient

from hyt_core.store import Store
from hyt_core.sweep.cluster.jobs import Jobs
from hyt_core.sweep.cluster.node import free_port
from hyt_core.sweep.scheduling.dispatcher import Dispatcher
from hyt_service.api.app import create_app


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def connect(store):
    """Makes a client of a service whose Ray is away, so that sweeps stay queued."""

    def client(**options):
        app = create_app(store, Dispatcher(store, Jobs(f"http://127.0.0.1:{free_port()}")), **options)
        return TestClient(app, base_url="http://127.0.0.1:8000")

    return client


@pytest.fixture
def http(connect):
    return connect()
