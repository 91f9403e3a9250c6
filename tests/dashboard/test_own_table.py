"""The page for one's own table of results, from the upload to the downloads, in a real browser."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import downloaded, look, press

T = 1000 * 2 ** np.arange(6)
RUNS = pd.DataFrame(
    [
        (decay, t, seed, 1 - (2 + seed / 100) * t**-rate)
        for decay, rate in (("λ=0.1", 0.2), ("µP", 0.3))
        for t in T
        for seed in range(3)
    ],
    columns=["recipe", "n_train", "seed", "top1"],
)


@pytest.fixture
def upload(page, service):
    def upload(table, name="my runs.csv"):
        page.goto(f"{service.url}/#/table")
        file = {"name": name, "mimeType": "text/csv", "buffer": table.to_csv(index=False).encode()}
        page.get_by_label("Table of results").set_input_files(file)
        expect(page.get_by_role("heading", level=1)).to_have_text(name)

    return upload


def test_a_table_is_read_by_its_advice_and_pickers_and_gets_a_sweep_s_view(page, upload):
    upload(RUNS)
    problem = page.get_by_role("alert")
    expect(problem).to_contain_text("cannot tell which column holds the error")
    look(page, "table-question")
    press(page, "value: top1; Higher is better")
    expect(problem).to_contain_text("my runs.csv line 2 and my runs.csv line 20")
    page.get_by_label("Part of recipe").select_option("group")
    expect(page.locator("#details tbody").first.locator("td:nth-child(2)")).to_have_text(
        [re.compile("0.2"), re.compile("0.3")]
    )
    expect(page.get_by_label("Part of n_train").locator("option:checked")).to_have_text("found: amount of data")
    expect(page.locator("#answer")).to_contain_text("so recipe = µP saves data")

    press(page, "Forecast")
    page.get_by_label("to reach top1 of").fill("0.85")
    press(page, "Ask")
    expect(page.locator("#answer")).to_contain_text(re.compile(r"recipe = µP needs the least data: about 5\.7\dk"))
    look(page, "table")
    assert not re.search(r"--[a-z]|upload\.csv", page.locator("main").inner_text())

    page.get_by_label("From t").select_option("2000")
    page.get_by_label("recipe = µP").uncheck()
    expect(page.locator(".point > *")).to_have_count(5)
    page.reload()
    expect(page.locator(".point > *")).to_have_count(5)
    points = pd.read_csv(downloaded(page, "Points CSV"))
    assert list(points["1 − top1"]) == pytest.approx(2.01 * T[1:] ** -0.2)
    assert (r"$\lambda$=0.1" in (latex := downloaded(page, "LaTeX").read_text()), r"\mu" in latex) == (True, False)
    assert "<h1>my runs.csv</h1>" in downloaded(page, "Report").read_text()
    assert downloaded(page, "PDF").read_bytes().startswith(b"%PDF")


def test_a_dropped_ladder_gives_a_joint_law_and_its_forecasts(page, service):
    grid = pd.DataFrame(
        [(n, d) for n in (1e7, 3e7, 1e8, 4e8) for d in (1e9, 4e9, 2e10, 6e10)], columns=["params", "tokens"]
    )
    text = grid.assign(loss=2 + 300 * grid.params**-0.32 + 500 * grid.tokens**-0.27).to_csv(index=False)
    page.goto(f"{service.url}/#/table")
    dropped = page.evaluate_handle(
        "text => { const data = new DataTransfer(); data.items.add(new File([text], 'ladder.csv')); return data }", text
    )
    page.get_by_text("Drop a table").dispatch_event("drop", {"dataTransfer": dropped})
    press(page, "model size: params")
    expect(page.locator("#answer")).to_contain_text("the size exponent is 0.32")
    page.get_by_label("Forecast the sizes").fill("7B")
    page.get_by_label("at the amounts of data").fill("140B")
    press(page, "Ask")
    truth = 2 + 300 * 7e9**-0.32 + 500 * 1.4e11**-0.27
    page.get_by_text("Forecasts", exact=True).click()
    expect(page.get_by_role("group", name="Forecasts")).to_contain_text(f"{truth:.2f}"[:3])
    expect(page.locator("#details img")).to_have_count(3)
    look(page, "table-law")
    page.get_by_label("params = 10000000", exact=True).uncheck()
    expect(page.locator("#details")).to_contain_text("over 12 runs")


def test_every_one_of_many_columns_can_be_picked_and_a_sign_says_that_there_are_more(page, upload):
    upload(RUNS.assign(**{f"a rather long name {number}": number for number in range(33)}))
    expect(page.locator("#preview select[aria-label^=Part]")).to_have_count(37)
    expect(page.get_by_text("Scroll for more to the right.")).to_be_visible()
    look(page, "table-wide")
