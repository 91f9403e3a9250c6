"""The manual keeps up with the code."""

import re

import pytest

from hyt_core.settings.trial import declared
from hyt_core.store.tables import trials_schema
from tests.support import ROOT

DOCS = ROOT / "docs"


def test_every_setting_and_measured_column_is_documented():
    spec, results = (DOCS / "spec.md").read_text(), (DOCS / "results.md").read_text()
    assert [name for name in declared() if f"`{name}`" not in spec] == []
    settings = {name.replace(".", "_") for name in declared()}
    assert [name for name in trials_schema().names if name not in settings and f"`{name}`" not in results] == []


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", ROOT / "study" / "README.md", *DOCS.rglob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", ["statistics.md", "own-runs.md", "kst.md", "model.md"])
def test_the_samples_that_need_no_data_run(page):
    (sample,) = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    exec(sample, names := {})
    assert names.keys() & {"fit_decay", "fit_law", "construct", "tangent_add"}


def test_the_worked_examples_have_the_numbers_that_the_program_gives():
    page = (DOCS / "statistics.md").read_text()
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], names := {})
    fit, multiplier, band = names["fit"], names["multiplier"], names["band"]
    assert f"**{fit.exponent:.4f} [{fit.exponent_low:.4f}, {fit.exponent_high:.4f}]**" in page
    assert f"**{multiplier.estimate:.2f}× [{multiplier.low:.2f}, {multiplier.high:.2f}]**" in page
    assert f"**{band.value[0]:.3f} [{band.low[0]:.3f}, {band.high[0]:.3f}]**" in page
