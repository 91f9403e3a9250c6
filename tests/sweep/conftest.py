import pytest

from tests.sweep.strings import FACTORY, FUNCTION, Strings


@pytest.fixture(scope="session")
def puppet_environment(tmp_path_factory):
    return {"PUPPET": tmp_path_factory.mktemp("puppet"), "HYT_FACTORIES": f"{FACTORY},{FUNCTION}"}


@pytest.fixture
def strings(puppet_environment):
    yield (strings := Strings(puppet_environment["PUPPET"]))
    for order in strings.folder.glob("wait-*"):
        order.unlink()
