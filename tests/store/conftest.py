import uuid

import pytest

from hyt_core.store import Store


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    is_folder = request.param == "folder"
    return Store(tmp_path / "store" if is_folder else f"{request.getfixturevalue('s3_server')}/{uuid.uuid4()}")
