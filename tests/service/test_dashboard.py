"""The dashboard in headless Chromium. Set HYT_SCREENSHOTS to a folder to see what each test saw."""

import os
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from hyt_core.store import Store
from hyt_core.sweep.cluster.node import free_port
from hyt_core.sweep.scheduling import lifecycle
from tests.filling import SPEC, by_a_known_law, fill
from tests.programs import Service, program
from tests.service.test_routes import HOSTILE

SCREENSHOTS = os.environ.get("HYT_SCREENSHOTS")
ONLY_LOOPBACK = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]

expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    """Fails the test on a script error, a dialog that nobody asked for, or a request to any other host."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=ONLY_LOOPBACK)
        page, troubles = browser.new_page(viewport={"width": 1200, "height": 800}), []
        page.on("pageerror", troubles.append)
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else troubles.append(dialog))
        page.on("request", lambda request: "://127.0.0.1:" in request.url or troubles.append(request.url))
        yield page
        browser.close()
    assert troubles == []


def look(page, name):
    if SCREENSHOTS:
        page.screenshot(path=Path(SCREENSHOTS, f"{name}.png"), full_page=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@pytest.mark.ray
def test_a_new_user_submits_watches_reads_the_exponent_and_downloads(page, tmp_path):
    with Service(tmp_path) as service:
        page.goto(service.url)
        expect(page.get_by_text("No sweeps yet")).to_be_visible()
        look(page, "empty")
        page.get_by_text("Start with the demo").click()
        expect(page.locator("#estimate")).to_contain_text("45 trials")
        page.get_by_label("Curvatures").fill("-1")
        page.keyboard.press("Tab")
        expect(page.locator("#curvatures-error")).to_contain_text("write 1 for −1")
        look(page, "form")

        page.get_by_label("Curvatures").fill("0, 1")
        page.get_by_label("Token counts").fill("1k to 8k num 4")
        page.get_by_label("Seeds", exact=True).fill("2")
        press(page, "Start the sweep")
        expect(page.locator(".grid .cell.pending")).to_have_count(16)
        look(page, "queued")
        expect(page.locator(".grid .cell.ok")).to_have_count(16, timeout=240_000)
        expect(page.locator(".state")).to_have_text("succeeded")
        with page.expect_download() as download:
            press(page, "Parquet")
        assert len(pd.read_parquet(download.value.path())) == 16
        (fits,) = tmp_path.glob("sweeps/*/fits.parquet")
        shown = [float(text.split()[0]) for text in page.locator("#fits strong").all_inner_texts()]
        assert shown == pytest.approx(list(pd.read_parquet(fits).exponent), abs=6e-4)
        look(page, "succeeded")


def test_signing_in_and_managing_sweeps_while_ray_is_away(page, tmp_path):
    def badly(cell, _):
        result = by_a_known_law(cell)
        return result if cell.seed == 0 else replace(result, status="diverged", scores={}) if cell.curvature else None

    store = Store(tmp_path)
    whole = fill(store, SPEC | {"name": HOSTILE})
    broken = fill(store, SPEC | {"name": "broken", "model": {"dim": 4}}, badly)
    lifecycle.fail(store, store.record(broken.id), "10 of 30 trials failed. The first: <b>RuntimeError</b>")
    away = f"http://127.0.0.1:{free_port()}"
    with Service(tmp_path, "--ray-address", away, env={"HYT_TOKEN": "secret"}) as service:
        page.goto(service.url)
        for token, answer in (("wrong", "That token was refused."), ("secret", HOSTILE)):
            page.get_by_label("Token").fill(token)
            press(page, "Sign in")
            expect(page.get_by_text(answer)).to_be_visible()
        expect(page.locator("#health")).to_contain_text("Ray is unavailable")
        for box in page.get_by_role("checkbox").all():
            box.check()
        look(page, "list")
        press(page, "Overlay")
        expect(page.locator("tbody tr strong")).to_have_count(4)
        look(page, "overlay")

        page.goto(f"{service.url}/#/sweeps/{broken.id}")
        expect(page.get_by_role("alert")).to_contain_text("<b>RuntimeError</b>")
        expect(page.locator(".grid .cell.diverged")).to_have_count(10)
        look(page, "failed")
        for button, state in (("Resume", "queued"), ("Cancel", "cancelled")):
            press(page, button)
            expect(page.locator(".state")).to_have_text(state)
        press(page, "Delete")
        expect(page.locator("tbody tr")).to_have_count(1)

        page.goto(f"{service.url}/#/sweeps/{whole.id}")
        page.get_by_label("Log t").uncheck()
        page.locator("canvas").hover()
        chart = "Chart.getChart(document.querySelector('canvas'))"
        page.wait_for_function(f"() => {chart}.tooltip.getActiveElements().length > 0")
        assert page.evaluate(f"() => [{chart}.scales.x.type, {chart}.scales.y.type]") == ["linear", "logarithmic"]
        press(page, "Add seeds")
        expect(page.get_by_text("30 of 50 trials")).to_be_visible()
