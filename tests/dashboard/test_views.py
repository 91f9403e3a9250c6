"""A sweep's page and an overlay, in a real browser against a real service."""

import re
from contextlib import suppress

import pandas as pd
import pytest
from playwright.sync_api import Error, expect

from hyt_core import load_sweep
from hyt_core.models.registry import run_trial
from hyt_core.store import Store
from tests.dashboard.browser import DESKTOP, PHONE, downloaded, look, press, tab_to
from tests.dashboard.sweeps import DIVERGED, tuned
from tests.filling import SPEC, fill
from tests.service.test_routes import HOSTILE

NARROWED = "metric=test_rmse&min_tokens=2000&hide=curvature%3D10&hide=model.norm%3Dlayer&off=band&compare_by=model.dim"


def settled(page):
    expect(page.locator(".study[aria-busy=false]")).to_be_visible()
    expect(page.get_by_text(re.compile("Comparing the curves|Working it out|Drawing…"))).to_have_count(0)


def rows(page):
    return [row.locator("td").all_inner_texts() for row in page.locator("#details tbody").first.locator("tr").all()]


def test_the_answer_and_the_chart_share_the_first_screen_and_18_curves_can_be_told_apart(page, visit):
    visit("wide")
    expect(page.locator("#answer")).to_contain_text("comparisons along curvature")
    expect(page.locator("#warnings summary")).to_have_text(["Curvature switches the model off: 6 warnings"])
    settled(page)
    look(page, "wide")
    for size in (PHONE, DESKTOP):
        page.set_viewport_size(size)
        page.wait_for_timeout(200)
        box = page.locator(".plot").first.bounding_box()
        assert (box["y"] + box["height"] < 800, box["height"] >= 200) == (True, True)
    styles = "lines => lines.map(line => line.getAttribute('stroke') + line.getAttribute('stroke-dasharray'))"
    panels = [one.locator(".curve").evaluate_all(styles) for one in page.locator(".panel").all()]
    assert [len(set(lines)) for lines in panels] == [6, 6, 6]


def test_the_view_is_in_the_address(page, visit, browser):
    visit("wide")
    page.get_by_label("Metric").select_option("test_rmse")
    page.get_by_label("From t").select_option("2000")
    page.get_by_label("curvature = 10").uncheck()
    page.get_by_label("Compare along").select_option("model.dim")
    page.get_by_label("Colour by").select_option("model.dim")
    press(page, "Comparisons")
    expect(page.locator("#details td").first).to_contain_text("against model.dim = 2")
    settled(page)
    look(page, "comparisons")
    colleague = browser.new_page(viewport=DESKTOP)
    colleague.goto(page.url)
    settled(colleague)
    expect(colleague.locator("main")).to_have_text(page.locator("main").text_content())
    assert colleague.locator(".point > *").count() == 12 * 4
    colleague.close()
    page.go_back()
    expect(page.get_by_role("button", name="Exponents")).to_have_attribute("aria-pressed", "true")


def test_every_download_is_what_the_page_shows(page, visit, service):
    visit("wide", view=NARROWED)
    settled(page)
    labels = [row[0] for row in rows(page)]
    assert (len(labels), page.locator("#warnings").count()) == (6, 0)

    every = load_sweep(service.ids["wide"], service.store).trials
    shown = every[(every.curvature < 10) & (every.model_norm == "none") & (every.tokens >= 2000)]
    assert list(pd.read_parquet(downloaded(page, "Trials Parquet")).trial_id) == list(shown.trial_id)
    assert list(pd.read_csv(downloaded(page, "Trials CSV")).test_rmse) == pytest.approx(list(shown.test_rmse))
    assert set(pd.read_parquet(downloaded(page, "History Parquet")).trial_id) == set(shown.trial_id)
    points = pd.read_csv(downloaded(page, "Points CSV"))
    means = shown.groupby(["model_dim", "curvature", "tokens"]).test_rmse.mean()
    assert (list(points["Test RMSE"]), len(points)) == (pytest.approx(list(means)), page.locator(".point > *").count())

    latex, report = (downloaded(page, name).read_text() for name in ("LaTeX", "Report"))
    assert (latex.count("model.norm = none"), "c = 10" in latex) == (6, False)
    assert all(row[1] in latex and row[1] in report for row in rows(page))
    assert all(sentence in report for sentence in page.locator("#answer .sentences p").all_inner_texts())
    assert ("Test RMSE: means" in report, "Excess RMSE" in report) == (True, False)

    svg = downloaded(page, "SVG").read_text()
    assert ("Test RMSE" in svg, "c = 1 " in svg, "c = 10" in svg, "PolyCollection" in svg) == (True, True, False, False)
    without_bands = downloaded(page, "PNG").read_bytes()
    page.get_by_label("95% bands").check()
    expect(page.locator(".band")).to_have_count(6)
    assert downloaded(page, "SVG").read_text().count('id="FillBetweenPolyCollection') == 6
    assert downloaded(page, "PNG").read_bytes() != without_bands
    assert downloaded(page, "PDF").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("names", [("single",), ("broken",), ("tuned", "wide")])
def test_all_that_is_offered_can_be_drawn_and_downloaded(names, page, visit):
    visit(*names)
    for metric in ("excess_rmse", "test_rmse"):
        page.get_by_label("Metric").select_option(metric)
        expect(page).to_have_url(re.compile(metric))
        settled(page)
        for kind in page.get_by_label("Chart", exact=True).last.locator("option").all_inner_texts():
            page.get_by_role("combobox", name="Chart").select_option(label=kind)
            settled(page)
            expect(page.locator(".plot").first).to_be_visible()
            if metric == "test_rmse":
                assert downloaded(page, "PNG").read_bytes().startswith(b"\x89PNG")
                look(page, f"{'-'.join(names)}-{kind.split()[-1]}")
    for tab in page.locator(".tabs button").all():
        tab.click()
        settled(page)
        expect(page.locator("#details [role=alert]")).to_have_count(0)
    assert "<h2>Fits" in downloaded(page, "Report").read_text()


def test_forecasts_winners_and_the_joint_law(page, visit):
    visit("tuned", view="tab=forecast")
    page.get_by_label("Forecast at t").fill("64k, soon")
    press(page, "Ask")
    expect(page.locator("#details [role=alert]")).to_contain_text("at:")
    page.get_by_label("Forecast at t").fill("64k")
    page.get_by_label("Tokens to reach").fill("0.3")
    press(page, "Ask")
    expect(page.locator("#details")).to_contain_text("To reach 0.3")
    assert [float(row[2].split()[0]) for row in rows(page)] == pytest.approx([64**-0.3, 64**-0.4], rel=0.03)
    assert len(pd.read_csv(downloaded(page, "Points CSV"))) == 12
    look(page, "forecast")
    press(page, "Tuning")
    expect(page.get_by_role("cell", name="train.lr = 0.01", exact=True)).to_have_count(10)
    look(page, "tuning")

    visit("wide", view="tab=law&metric=test_rmse&hide=curvature%3D10&hide=model.norm%3Dlayer")
    expect(page.locator("#details")).to_contain_text(re.compile(r"the size exponent is 0\.(49|50)"))
    expect(page.locator("#details img")).to_have_count(3)
    look(page, "law")


def test_a_slow_or_failed_change_of_metric_never_mislabels_the_numbers(page, visit):
    visit("plain")
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    held = []
    page.route(re.compile("overview.*test_rmse"), lambda route: held.append(route))
    page.get_by_label("Metric").select_option("test_rmse")
    expect(page.get_by_text("Updating…")).to_be_visible()
    for failed in (False, True):
        expect(page.locator("figcaption")).to_have_text("Excess RMSE")
        assert "Excess RMSE" in downloaded(page, "Points CSV").read_text()
        if not failed:
            held[0].abort()
            expect(page.locator("#chart [role=alert]")).to_contain_text("still shows the view before")
    expect(page.get_by_label("Metric")).to_have_value("excess_rmse")
    page.unroute_all()
    for route in held[1:]:  # it tries again by itself, once the service answers
        with suppress(Error):
            route.continue_()
    expect(page.locator("figcaption")).to_have_text("Test RMSE")


def test_divergence_rejected_fits_and_cut_bands_are_shown_for_what_they_are(page, visit):
    visit("diverged")
    expect(page.locator(".state.failed")).to_have_text("every trial diverged")
    expect(page.locator("#chart")).to_contain_text("Every run diverged, so there is nothing to draw")
    expect(page.get_by_role("button", name="PNG")).to_have_count(0)
    expect(page.get_by_label("train.lr = 1000", exact=True)).to_be_checked()
    settled(page)
    look(page, "diverged")

    visit("wide")
    expect(page.locator(".state")).to_have_text("finished, 4 diverged")
    expect(page.locator(".thinned > *")).to_have_count(1)
    expect(page.locator(".lost > *")).to_have_count(1)

    visit("bent")
    expect(page.locator("tr.doubted").first).to_contain_text(re.compile("c = 0locally .*not a power law"))
    expect(page.locator(".notes")).to_contain_text("▼ marks a band that reaches below the plot")
    expect(page.locator(".plot text").get_by_text("▼")).to_have_count(5)


def test_marks_of_dead_curves_lie_apart_and_losing_candidates_show_in_the_grid(page, visit, service):
    def train(cell, _):
        is_lost = cell.settings.train.lr == 10 or (cell.curvature > 0 and cell.tokens == 1000)
        return DIVERGED if is_lost else tuned(cell, None)

    spec = SPEC | {"curvatures": [0, 1, 2], "tune": {"train.lr": [0.01, 10]}, "model": {"dim": 13}}
    service.ids["risky"] = fill(Store(service.store), spec, train).id
    visit("risky", view="tab=trials")
    expect(page.locator(".state")).to_have_text("finished, 51 candidates diverged")
    expect(page.get_by_role("button", name="c = 0, t = 2,000: 3 ok, 3 losing candidates diverged")).to_be_visible()
    upper, lower = sorted((mark.bounding_box() for mark in page.locator(".lost > *").all()), key=lambda box: box["y"])
    assert upper["y"] + upper["height"] <= lower["y"]
    look(page, "risky")


def test_hiding_a_row_keeps_the_scroll_and_the_focus_and_the_legend_names_what_it_shows(page, visit):
    visit("wide", view="metric=test_rmse")
    settled(page)
    hiders = page.get_by_role("button", name=re.compile("^Hide"))
    label = rows(page)[12][0]
    hiders.nth(12).scroll_into_view_if_needed()
    before = hiders.nth(12).bounding_box()["y"]
    hiders.nth(12).click()
    expect(hiders).to_have_count(17)
    settled(page)
    expect(hiders.nth(12)).to_be_focused()
    assert hiders.nth(12).bounding_box()["y"] == pytest.approx(before, abs=40)
    expect(page.get_by_role("group", name="Guides")).to_contain_text("The HyT paper's")
    swatches = page.locator(".legend line").evaluate_all("all => all.map(one => one.outerHTML)")
    assert swatches.count(swatches[-1]) == 1
    look(page, "hidden-row")
    page.get_by_label(f"Show {label}").click()
    expect(hiders).to_have_count(18)
    page.get_by_role("combobox", name="Chart").select_option("differences")
    expect(page.locator(".notes")).to_contain_text("Each curve minus its like at c = 0")
    page.set_viewport_size(PHONE)
    expect(page.locator("#details .more").first).to_contain_text("to the right")


def test_every_point_has_a_tooltip_even_under_another(page, visit):
    visit("tuned", "plain")
    points = page.locator(".point > *")
    expect(points).to_have_count(20)
    for point in points.all():
        box = point.bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(page.get_by_role("tooltip").locator("div")).to_have_count(4)
    expect(page.get_by_role("tooltip")).to_contain_text("t = 16,000")


def test_an_overlay_has_comparisons_warnings_trials_and_downloads(page, visit, service):
    visit("plain", "wide", view="compare_by=sweep&tab=comparisons")
    expect(page.locator("#warnings summary")).to_have_count(1)
    settled(page)
    look(page, "overlay")
    visit("plain", "tuned", view="compare_by=sweep&tab=comparisons")
    expect(page.locator("#details tbody").first.locator("tr")).to_have_count(2)
    assert [row[1][:2] for row in rows(page)] == ["1×"] * 2
    trials = pd.read_parquet(downloaded(page, "Trials Parquet"))
    assert dict(trials.sweep_id.value_counts()) == {service.ids["plain"]: 30, service.ids["tuned"]: 90}


def test_a_cell_opens_to_its_trials_by_keyboard_alone(page, visit):
    visit("wide")
    tab_to(page, page.locator(".plot").first)
    page.keyboard.press("ArrowRight")
    expect(page.locator(".picked")).to_contain_text("c = 10: every run diverged")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("This trial diverged: the loss is not finite at step 3")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)

    tab_to(page, page.get_by_label("curvature = 0"))
    page.keyboard.press("Space")
    expect(page.locator("#details tbody").first.locator("tr")).to_have_count(12)
    tab_to(page, page.get_by_role("button", name="Trials", exact=True))
    page.keyboard.press("Enter")
    tab_to(page, page.locator(".cell").first)
    look(page, "grid")
    for key in ("ArrowRight", "ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("heading")).to_have_text("model.dim = 2, model.norm = none, c = 10, t = 4,000")
    expect(dialog).to_contain_text(re.compile("Test RMSE.*devicecpu"))
    expect(dialog.locator(".point > *")).to_have_count(4)
    page.reload()
    expect(dialog.get_by_label("Trial", exact=True).locator("option")).to_have_count(3)
    dialog.get_by_text("Settings").click()
    expect(dialog).to_contain_text("train.batch_size")
    look(page, "trial")


def test_a_failed_trial_says_why_and_a_kept_one_shows_its_embeddings(page, visit, service):
    visit("broken", view="tab=trials")
    page.get_by_role("button", name="c = 1, t = 1,000: 1 ok, 2 failed").click()
    expect(page.get_by_role("dialog")).to_contain_text("This trial failed: <b>RuntimeError</b>")

    spec = {
        "data": {"source": "synthetic:tree"},
        "model": {"dim": 2},
        "train": {"steps": 20, "keep_weights": True, "engine": "reference"},
    }
    service.ids["kept"] = fill(
        Store(service.store), spec | {"curvatures": [1], "token_counts": [500], "seeds": 1}, run_trial
    ).id
    visit("kept", view="tab=trials")
    page.locator(".cell").click()
    expect(page.get_by_alt_text("The trial's embeddings")).to_be_visible(timeout=90_000)
    look(page, "embeddings")


def test_a_sweep_with_no_trials_and_a_name_like_maths_spoils_no_download(page, visit, service):
    service.ids["queued"] = service.submit(SPEC | {"name": "a $x^^$ b", "model": {"dim": 7}})
    visit("queued", "plain")
    assert [len(pd.read_csv(downloaded(page, name))) for name in ("Trials CSV", "Points CSV")] == [30, 10]
    assert downloaded(page, "PNG").read_bytes().startswith(b"\x89PNG")
