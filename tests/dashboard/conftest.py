import pytest
from playwright.sync_api import expect

from hyt_core.store import Store
from hyt_core.sweep.cluster.node import free_port
from tests.dashboard.browser import chromium, new_page
from tests.dashboard.sweeps import fill_all
from tests.programs import Service

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with new_page(browser) as page:
        yield page


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """It has the awkward sweeps as `ids`, and its Ray is away."""
    ids = fill_all(Store(folder := tmp_path_factory.mktemp("store")))
    with Service(folder, "--ray-address", f"http://127.0.0.1:{free_port()}") as service:
        service.ids = ids
        yield service


@pytest.fixture
def form(page, service):
    page.goto(f"{service.url}/#/new")
    expect(page.locator("#estimate")).to_contain_text("trials")
    return page


@pytest.fixture
def visit(page, service):
    def visit(*names, view=""):
        ids = "/".join(service.ids[name] for name in names)
        page.goto(f"{service.url}/#/{'overlay' if len(names) > 1 else 'sweeps'}/{ids}?{view}")
        expect(page.locator(".study[aria-busy=false]")).to_be_visible()

    return visit
