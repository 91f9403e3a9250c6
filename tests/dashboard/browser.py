"""Headless Chromium, for tests and benchmarks. Set HYT_SCREENSHOTS to a folder to see what each test saw."""

import os
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.programs import program

SCREENSHOTS = os.environ.get("HYT_SCREENSHOTS")
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}

_ONLY_LOOPBACK = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=program("chromium"), args=_ONLY_LOOPBACK))
        browser.close()


@contextmanager
def new_page(browser):
    """Fails on a script error, a dialog that nobody asked for, a server error, or a request to any other host."""
    page, troubles = browser.new_context(viewport=DESKTOP).new_page(), []
    page.on("pageerror", troubles.append)
    page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else troubles.append(dialog))
    page.on("request", lambda request: "://127.0.0.1:" in request.url or troubles.append(request.url))
    page.on("response", lambda response: response.status != 500 or troubles.append(response.url))
    yield page
    page.context.close()
    assert troubles == []


def look(page, name):
    """Check that nothing is wider than the screen, on a desktop and on a phone."""
    for device, size in (("phone", PHONE), ("desktop", DESKTOP)):
        page.set_viewport_size(size)
        page.wait_for_timeout(400 if SCREENSHOTS else 50)
        if SCREENSHOTS:
            page.screenshot(path=Path(SCREENSHOTS, f"{name}-{device}.png"), full_page=True)
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth", timeout=5000)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def tab_to(page, target):
    for _ in range(90):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError("Tab never reaches it")


def downloaded(page, name):
    with page.expect_download() as download:
        page.locator("#chart").get_by_role("button", name=name, exact=True).click()
    return Path(download.value.path())
