from functools import partial

import pytest

from hyt_core.store import Store
from tests.support import client_without_ray


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def connect(store):
    return partial(client_without_ray, store)


@pytest.fixture
def http(connect):
    return connect()
