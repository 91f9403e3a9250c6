"""Starting, finding and managing sweeps, in a real browser against a real service."""

import re

import pandas as pd
import pytest
import yaml
from playwright.sync_api import expect

from hyt_core.sweep.cluster.node import free_port
from tests.dashboard.browser import downloaded, look, press, tab_to
from tests.programs import Service

REVIEWS = "note,grade\n" + "".join(f"<i>the {i}th kettle</i> works well,{i % 5}\n" for i in range(200))


def started(page, service):
    press(page, "Start the sweep")
    page.wait_for_url(re.compile("sweeps/"))
    return service.status(page.url.rpartition("/")[2])


@pytest.mark.ray
def test_a_new_user_submits_watches_reads_the_answer_and_downloads(page, tmp_path):
    with Service(tmp_path) as service:
        page.goto(service.url)
        expect(page.get_by_text("No sweeps yet")).to_be_visible()
        look(page, "empty")
        page.get_by_text("Start with the demo").click()
        page.get_by_label("Start from").select_option("known-rate")
        page.get_by_label("Token counts").fill("1k to 64k num 4")
        page.get_by_label("Seeds", exact=True).fill("4")
        sweep = started(page, service)
        expect(page.get_by_text("The curves appear when the first cell")).to_be_visible()
        look(page, "queued")
        expect(page.locator(".state")).to_have_text("succeeded", timeout=240_000)
        expect(page.locator(".point > *")).to_have_count(4)
        trials = pd.read_parquet(downloaded(page, "Trials Parquet"))
        assert len(trials) == 16
        means = list(trials.groupby("tokens").excess_rmse.mean())
        assert list(pd.read_csv(downloaded(page, "Points CSV"))["Excess RMSE"]) == pytest.approx(means)
        fits = service.http.get(f"/sweeps/{sweep['id']}/fits?metric=excess_rmse").json()
        expect(page.locator("#answer p")).to_have_text(fits["answer"])


def test_the_form_and_its_yaml_stay_in_step_and_say_vary_tune_and_precision(form, service):
    form.get_by_label("Start from").select_option("tree")
    expect(form.get_by_label("Tune train.lr")).to_have_value("0.003, 0.01, 0.03, 0.1, 0.3")
    form.get_by_label("Setting to vary").select_option("model.dim")
    press(form, "Add to vary")
    expect(form.get_by_label("Vary model.dim")).to_be_focused()
    form.keyboard.type("2, 4")
    expect(form.locator("[id='model.dim-said']")).to_have_text("Not used: vary sets this.")
    form.get_by_label("tune_seeds").fill("1")
    text = form.get_by_label("As YAML")
    expect(text).to_have_value(re.compile(r"model.dim: \[2, 4\]\ntune_seeds: 1"))
    assert yaml.safe_load(text.input_value())["tune"]["train.lr"][0] == 0.003

    typed = text.input_value().replace("seeds: 5", "seeds: [3, 9]  # mine") + "precision: {max_seeds: 7}\n"
    text.fill(typed + "oops: [")
    expect(form.locator("#yaml-said")).to_contain_text("line")
    press(form, "Start the sweep")
    expect(text).to_be_focused()
    text.fill(typed)
    expect(form.get_by_label("Seeds", exact=True)).to_have_value("3, 9")
    expect(form.locator("#estimate")).to_contain_text("176 trials")
    expect(text).to_have_value(typed)
    look(form, "form")
    spec = started(form, service)["spec"]
    assert (spec["vary"], spec["seeds"], spec["precision"]["max_seeds"]) == ({"model.dim": [2, 4]}, [3, 9], 7)


def test_a_sweep_is_written_and_started_by_keyboard_alone(form, service):
    tab_to(form, form.get_by_label("Setting to vary"))
    form.keyboard.type("model.dim")
    tab_to(form, form.get_by_role("button", name="Add to vary"))
    form.keyboard.press("Enter")
    expect(form.get_by_label("Vary model.dim")).to_be_focused()
    form.keyboard.type("3, 5")
    tab_to(form, form.get_by_label("Seeds", exact=True))
    form.keyboard.press("Control+A")
    form.keyboard.type("11, 12")
    expect(form.get_by_label("As YAML")).to_have_value(re.compile(r"seeds: \[11, 12\]"))
    tab_to(form, form.get_by_role("button", name="Start the sweep"))
    form.keyboard.press("Enter")
    form.wait_for_url(re.compile("sweeps/"))
    spec = service.status(form.url.rpartition("/")[2])["spec"]
    assert (spec["vary"], spec["seeds"]) == ({"model.dim": [3, 5]}, [11, 12])


def test_each_list_says_how_it_was_read_and_a_draft_survives_a_reload(form):
    for label, typed, said in (
        ("Curvatures", "0,1,10", "Read as 3 values: 0, 1 and 10."),
        ("Curvatures", "0.5,1", "Read as 2 values: 0.5 and 1."),
        ("Curvatures", "-1", "write 1 for −1"),
        ("Curvatures", "0,5; 1", "0,5 could be one number or two. Write 0.5"),
        ("Token counts", "1,000,000", "Write 1000"),
        ("Token counts", "1k to 4k num 3", "Read as 3 values: 1000, 2000 and 4000."),
        ("Seeds", "2", "Read as 2 values: 0 and 1."),
        ("Curvatures", "0,5", "0,5 could be one number or two"),
    ):
        (field := form.get_by_label(label, exact=True)).fill(typed)
        expect(form.locator(f"#{field.get_attribute('id')}-said")).to_contain_text(said)
    form.get_by_label("As YAML").fill("[")
    form.get_by_label("Seeds", exact=True).fill("3")
    form.reload()
    expect(form.get_by_label("Token counts")).to_have_value("1k to 4k num 3")
    press(form, "Start the sweep")
    expect(form.get_by_label("Curvatures")).to_be_focused()
    expect(form.get_by_label("Curvatures")).to_have_value("0,5")


def test_an_upload_shows_its_rows_takes_columns_and_stays_through_a_preset(form, service):
    form.get_by_text("More: data").click()
    form.get_by_label("data.tokenizer").fill("bytes")
    form.get_by_label("data.columns.text").fill("of an earlier file")
    form.get_by_label("Upload your data").set_input_files(
        {"name": "kettles.csv", "mimeType": "text/csv", "buffer": REVIEWS.encode()}
    )
    preview = form.locator("#preview")
    expect(preview.get_by_role("cell").first).to_have_text("<i>the 0th kettle</i> works well")
    expect(preview.get_by_role("alert")).to_contain_text("cannot tell which columns")
    expect(form.get_by_label("data.columns.text")).to_have_value("")
    form.get_by_label("Part of note").select_option("text")
    form.get_by_label("Part of grade").select_option("label")
    form.get_by_label("Start from").select_option("banking77")
    expect(preview).to_contain_text(re.compile("kettles.csv.*200 rows, and 0 skipped. The task is classify"))
    form.get_by_label("Token counts").fill("1k, 2k")
    expect(form.locator("#estimate")).to_contain_text("12 trials")
    look(form, "upload")

    source = form.get_by_label("Data", exact=True).input_value()
    form.get_by_label("Data", exact=True).fill("synthetic")
    expect(preview).to_have_count(0)
    form.get_by_label("Data", exact=True).fill(source)
    data = started(form, service)["spec"]["data"]
    assert (data["source"], data["columns"]["label"], data["test_source"]) == (source, "grade", None)


@pytest.mark.parametrize("name", ["wide", "tuned"])
def test_starting_from_an_earlier_sweep_gives_that_sweep(name, page, visit, service):
    visit(name)
    page.get_by_text("More", exact=True).click()
    page.get_by_text("Start a new sweep from this one").click()
    expect(page.locator("#estimate")).to_contain_text("Nothing to train")
    assert "batch_size" not in page.get_by_label("As YAML").input_value()
    assert started(page, service)["id"] == service.ids[name]


def test_the_list_is_searched_and_filtered_and_sweeps_are_managed(page, service):
    page.goto(service.url)
    expect(page.locator("#health")).to_contain_text("Ray is unavailable")
    expect(page.get_by_text("every trial diverged")).to_be_visible()
    look(page, "list")
    page.get_by_label("Search").fill("HOLDER norm")
    expect(page.locator("tbody a")).to_have_text(["wide"])
    page.get_by_label("Choose wide").check()
    page.get_by_label("Search").fill("")
    page.get_by_label("State").select_option("failed")
    page.get_by_label("Choose broken").check()
    expect(page.locator("tbody a")).to_have_text(["broken"])
    press(page, "Overlay")
    page.get_by_role("link", name="broken").click()

    expect(page.get_by_role("alert")).to_contain_text("<b>RuntimeError</b>")
    for button, state in (("Resume", "queued"), ("Cancel", "cancelled")):
        press(page, button)
        expect(page.locator(".state")).to_have_text(state)
    page.get_by_text("More", exact=True).click()
    press(page, "Add seeds")
    expect(page.get_by_text(re.compile("10 of 50 trials.*waiting for the cluster"))).to_be_visible()
    larger = re.search(r"sweeps/(\w+)", page.url)[1]
    page.get_by_text("More", exact=True).click()
    press(page, "Delete")
    expect(page.get_by_label("Search")).to_be_visible()
    assert service.http.get(f"/sweeps/{larger}").status_code == 404


def test_whatever_is_pasted_as_the_token_one_can_sign_in_again(page, tmp_path):
    with Service(tmp_path, "--ray-address", f"http://127.0.0.1:{free_port()}", env={"HYT_TOKEN": "secret"}) as service:
        page.goto(service.url)
        for token, answer in (("wröng…", "That token was refused."), (" “secret” ", "No sweeps yet")):
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.get_by_text(answer)).to_be_visible()
            look(page, f"sign-in-{len(answer)}")
        page.evaluate("sessionStorage.setItem('token', '“stale”\\n')")
        expect(page.get_by_text("That token was refused.")).to_be_visible()
