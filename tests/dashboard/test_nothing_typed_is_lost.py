"""The form loses nothing and changes nothing in silence, in a real browser against a real service."""

import re

import pytest
import yaml
from playwright.sync_api import expect

from tests.dashboard.browser import look, press
from tests.filling import SPEC

LABELLED = "text,label\n" + "".join(f"kettle number {i} works,{'abc'[i % 3]}\n" for i in range(200))
KETTLES = {"name": "kettles.csv", "mimeType": "text/csv", "buffer": LABELLED.encode()}


@pytest.fixture
def text(form):
    expect(form.get_by_label("As YAML")).to_have_value(re.compile("seeds: 5"))
    return form.get_by_label("As YAML")


def test_yaml_that_cannot_be_read_outlasts_an_edit_in_a_field_and_then_takes_it_in(form, text):
    sound = text.input_value() + "resources:\n  cpus: 1  # one is enough\n"
    text.fill(sound + " max_concurrent: 2\n")
    expect(form.locator("#yaml-said")).to_contain_text("line")
    form.get_by_label("Width", exact=True).fill("9")
    form.reload()
    expect(text).to_have_value(sound + " max_concurrent: 2\n")
    text.fill(sound + "  max_concurrent: 2\n")
    expect(text).to_have_value(re.compile(r"dim: 9.*cpus: 1  # one is enough\n  max_concurrent: 2", re.DOTALL))


def test_a_refused_list_outlasts_an_edit_in_the_yaml_and_no_half_of_it_gets_into_the_spec(form, text):
    counts = form.get_by_label("Token counts")
    counts.select_text()
    counts.press_sequentially("4,000, 8,000")
    expect(text).to_have_value(re.compile(r"token_counts: \[1250, 2500, 5000, 10000\]"))
    text.fill(text.input_value().replace("seeds: 5", "seeds: 2"))
    expect(form.get_by_label("Seeds", exact=True)).to_have_value("2")
    expect(counts).to_have_value("4,000, 8,000")
    press(form, "Start the sweep")
    expect(counts).to_be_focused()


def test_comments_stay_beside_their_keys(form, text):
    commented = text.input_value().replace("name: tree", 'name: "tree #2"').replace("seeds: 5", "seeds: 5 # too few?")
    text.fill("# for the paper\n" + commented.replace("  dim: 6", "  # as narrow as it gets\n  dim: 6") + "# the end\n")
    expect(form.get_by_label("Name", exact=True)).to_have_value("tree #2")
    form.get_by_label("Seeds", exact=True).fill("7")
    form.get_by_label("Width", exact=True).fill("")
    expect(text).to_have_value(
        re.compile(r"^# for the paper\n(?!.*dim).*seeds: 7  # too few\?\n.*# the end", re.DOTALL)
    )
    assert "# as narrow as it gets\nmodel:" in text.input_value()
    assert (text.input_value().count("#2"), yaml.safe_load(text.input_value())["name"]) == (1, "tree #2")


def test_a_replaced_draft_comes_back_also_in_another_tab(form, service):
    form.get_by_label("Name", exact=True).fill("mine")
    form.get_by_label("Start from").select_option("denoise")
    form.get_by_label("Start from").select_option("plane")
    press(form, "Back to my earlier draft")
    expect(form.get_by_label("Name", exact=True)).to_have_value("mine")
    other = form.context.new_page()
    other.goto(f"{service.url}/#/new?from={service.ids['wide']}")
    expect(other.get_by_label("Name", exact=True)).to_have_value("wide")
    form.reload()
    expect(form.get_by_label("Name", exact=True)).to_have_value("mine")
    press(other, "Back to my earlier draft")
    expect(other.get_by_label("Name", exact=True)).to_have_value("mine")


def test_the_form_and_the_tabs_catch_up_after_a_network_cut(form, text, visit):
    form.context.set_offline(True)
    form.get_by_label("Seeds", exact=True).fill("2")
    expect(form.locator("#yaml-said")).to_contain_text("out of date")
    form.context.set_offline(False)
    expect(form.locator("#estimate")).to_contain_text("80 trials")
    expect(text).to_have_value(re.compile("seeds: 2"))
    visit("tuned")
    form.context.set_offline(True)
    press(form, "Tuning")
    expect(form.locator("#details [role=alert]")).to_contain_text("cannot be reached")
    form.context.set_offline(False)
    expect(form.locator("#details")).to_contain_text("3 of 3 seeds")


def test_an_upload_keeps_a_chosen_task_and_offers_a_range_that_tuning_allows(form):
    form.get_by_text("More: data").click()
    form.get_by_label("data.tokenizer").fill("bytes")
    form.get_by_label("Task", exact=True).select_option("classify")
    form.get_by_label("Upload your data").set_input_files(KETTLES)
    expect(form.locator("#preview")).to_contain_text("The task is classify")
    offered = re.search(r"from ([\d,]+) to ([\d,]+),", form.locator("#preview").inner_text()).groups()
    form.get_by_label("Token counts").fill(" ".join(offered).replace(",", ""))
    expect(form.locator("#estimate")).to_contain_text("100 trials of the classify task")


def test_an_upload_says_what_it_unset_and_warnings_are_in_view_and_name_the_file(form, service):
    form.get_by_text("More: data").click()
    form.get_by_label("data.tokenizer").fill("bytes")
    form.get_by_label("Token counts").fill("1k, 2k")
    form.get_by_label("Upload your data").set_input_files(KETTLES | {"buffer": f"{LABELLED},a\n".encode()})
    expect(form.get_by_text('now unset: task.kind "distance"')).to_be_visible()
    expect(form.locator("#estimate")).to_contain_text("of the denoise task")
    form.evaluate("scrollTo(0, 0)")
    expect(form.get_by_text("the first at kettles.csv line 202")).to_be_in_viewport()
    look(form, "form-warnings")
    press(form, "Set the task to classify")
    expect(form.locator("#estimate")).to_contain_text("of the classify task")
    press(form, "Start the sweep")
    expect(form.get_by_role("heading", level=1)).to_have_text("tree")
    form.goto(service.url)
    expect(form.get_by_role("cell", name="kettles.csv, classify")).to_be_visible()


def test_a_copy_s_noise_follows_its_task(page, service):
    page.goto(f"{service.url}/#/new?from={service.ids['plain']}")
    expect(page.get_by_label("As YAML")).to_have_value(re.compile("kind: holder"))
    assert "noise" not in page.get_by_label("As YAML").input_value()


def test_each_wrong_value_has_its_message_and_an_overruled_one_says_so(form):
    expect(form.locator("[id='train.epochs-said']")).to_contain_text("Not used: train.steps is set")
    wrong = {"Width": "0", "Epochs": "many", "Seeds": "-2", "Token counts": "0", "Tune train.lr": "-1"}
    for label, typed in wrong.items():
        form.get_by_label(label, exact=True).fill(typed)
    expect(form.locator("[aria-invalid=true]")).to_have_count(5)
    expect(form.locator("#estimate")).to_contain_text("and 4 more")


def test_search_keeps_the_focus_without_a_fragment_and_namesakes_are_told_apart(page, service):
    for seeds in (2, 4):
        service.submit(SPEC | {"name": "twin", "seeds": seeds, "model": {"dim": 11}})
    page.goto(service.url)
    page.get_by_label("Search").click()
    page.keyboard.type("twin", delay=60)
    expect(page.get_by_label("Search")).to_have_value("twin")
    expect(page.locator("tbody small")).to_have_text([re.compile(r"^\w{6}; seeds 4$"), re.compile("seeds 2$")])


def test_adding_seeds_to_a_running_sweep_says_so_and_leaves_one_sweep_to_cancel(page, service):
    first = service.submit(SPEC | {"name": "growing", "model": {"dim": 12}})
    page.goto(f"{service.url}/#/sweeps/{first}")
    page.get_by_text("More", exact=True).click()
    press(page, "Add seeds")
    expect(page.get_by_text("With more seeds this is a new sweep")).to_be_visible()
    press(page, "Cancel")
    expect(page.locator(".state")).to_have_text("cancelled")
    assert service.status(first)["state"] == "cancelled"
