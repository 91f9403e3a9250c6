"""The main paths in Debian's Firefox. Playwright cannot drive that build, so Selenium does."""

import pandas as pd
import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from hyt_core.sweep.cluster.node import free_port
from tests.dashboard.test_nothing_typed_is_lost import LABELLED
from tests.dashboard.test_own_table import RUNS
from tests.programs import program
from tests.support import wait_for


class Firefox:
    def __init__(self, downloads):
        options = webdriver.FirefoxOptions()
        options.binary_location = program("firefox-esr")
        options.add_argument("-headless")
        # All but loopback goes to a proxy that is not there.
        preferences = {"network.proxy.type": 1, "network.dns.disabled": True}
        for scheme in ("http", "ssl"):
            preferences |= {f"network.proxy.{scheme}": "127.0.0.1", f"network.proxy.{scheme}_port": free_port()}
        preferences |= {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
        for name, value in preferences.items():
            options.set_preference(name, value)
        self.downloads = downloads
        self.driver = webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))
        self.driver.set_window_size(1280, 900)
        self.driver.implicitly_wait(30)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def press(self, name):
        button = self.driver.find_element("xpath", f"//button[normalize-space()='{name}']")
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", button)
        button.click()

    def expect(self, selector, text, attribute="textContent"):
        waiting = WebDriverWait(self.driver, 30, 0.1, [StaleElementReferenceException])
        waiting.until(lambda _: text in self.find(selector).get_property(attribute), f"{selector} lacks {text!r}")

    def points(self):
        self.press("Points CSV")
        file = wait_for(lambda: next((one for one in self.downloads.glob("*points.csv") if one.stat().st_size), None))
        table = pd.read_csv(file)
        file.unlink()
        return table


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    browser = Firefox(tmp_path_factory.mktemp("downloads"))
    yield browser
    browser.driver.quit()


def test_a_sweep_is_found_read_narrowed_and_downloaded(firefox, service):
    firefox.driver.get(service.url)
    firefox.find("[aria-label=Search]").send_keys("wide")
    firefox.expect(".list [role=status]", "1 of")
    firefox.find("tbody a").click()
    firefox.expect("#answer", "comparisons along curvature")
    firefox.find("[aria-label='curvature = 10']").click()
    firefox.expect("#answer", "Of 6 untuned comparisons")
    assert len(firefox.points()) == 12 * 5
    firefox.find(".plot").send_keys(Keys.ARROW_RIGHT)
    firefox.expect(".tooltip", "3 seeds")
    firefox.find(".plot").send_keys(Keys.ENTER)
    firefox.expect("dialog", "Excess RMSE")


def test_a_sweep_is_written_for_an_upload_and_started(firefox, service, tmp_path):
    (tmp_path / "kettles.csv").write_text(LABELLED)
    firefox.driver.get(f"{service.url}/#/new")
    firefox.expect("#yaml", "seeds: 5", "value")
    firefox.find("#yaml").send_keys("  tokenizer: bytes  # offline\n")
    firefox.expect("[id='data.tokenizer']", "bytes", "value")
    Select(firefox.find("[id='task.kind']")).select_by_value("classify")
    firefox.find("#upload").send_keys(str(tmp_path / "kettles.csv"))
    firefox.expect("#preview", "200 rows")
    firefox.find("#token_counts").send_keys(Keys.BACKSPACE * 30, "1k, 2k")
    firefox.expect("#estimate", "100 trials of the classify task")
    firefox.expect("#yaml", "# offline", "value")
    firefox.press("Start the sweep")
    firefox.expect(".state", "queued")


def test_a_table_is_fitted_and_downloaded(firefox, service, tmp_path):
    RUNS.to_csv(tmp_path / "runs.csv", index=False)
    firefox.driver.get(f"{service.url}/#/table")
    firefox.find("[aria-label='The table'] input[type=file]").send_keys(str(tmp_path / "runs.csv"))
    firefox.press("value: top1; Higher is better")
    firefox.press("curve: recipe")
    firefox.expect("#answer", "saves data")
    assert len(firefox.points()) == 12
