"""How soon the page of a sweep with 60 curves and 20,000 trials can be used, in Chromium on the service's machine.

    python -m benchmarks.dashboard

The results are made up, since only their size matters. "Cold" is a new service, and every visit is a new browser tab.
"""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace

from playwright.sync_api import Page

from hyt_core.settings import Cell
from hyt_core.store import Store
from hyt_core.sweep.cluster.node import free_port
from hyt_core.training.result import Result
from tests.dashboard.browser import chromium, look, new_page, press
from tests.filling import by_a_known_law, fill
from tests.programs import Service

SPEC = {
    "name": "60 curves",
    "task": {"kind": "holder"},
    "curvatures": [0, 1, 2, 3, 4],
    "vary": {"model.dim": [2, 4, 8, 16], "model.depth": [1, 2, 3]},
    "token_counts": {"start": 1000, "stop": 256_000, "num": 9},
    "seeds": 37,
}


def made_up(cell: Cell, _: object) -> Result:
    """A third of the curves are no power law, which takes longer to fit."""
    result, model = by_a_known_law(cell), cell.settings.model
    bend = 1 + (model.depth == 3) / (1 + (cell.tokens / 16_000) ** 3)
    return replace(
        result, scores=result.scores | {"excess_rmse": result.scores["excess_rmse"] * bend * model.dim**-0.3}
    )


def seconds(action: Callable[[], object], then: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    then()
    return time.perf_counter() - started


def visit(page: Page, url: str) -> str:
    def drawn(count: int) -> Callable[[], object]:
        return lambda: page.wait_for_function(f"() => document.querySelectorAll('.point > *').length === {count}")

    usable = seconds(lambda: page.goto(url, wait_until="commit"), drawn(540))
    compared = usable + seconds(lambda: None, page.locator("#answer").get_by_text("comparisons along").wait_for)
    look(page, "sixty")
    filtered = seconds(page.get_by_label("curvature = 4").click, drawn(432))
    grid = seconds(lambda: press(page, "Trials"), page.locator(".cell").last.wait_for)
    return f"{usable:.1f} | {compared:.1f} | {filtered:.1f} | {grid:.1f}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        sweep = fill(Store(folder), SPEC, made_up)
        print(f"{len(sweep.trials):,} trials. Seconds to: the chart | the comparisons | a filter | the grid")
        for _ in range(3):
            with Service(folder, "--ray-address", f"http://127.0.0.1:{free_port()}") as service:
                for label in ("Cold", "Warm"):
                    with new_page(browser) as page:
                        print(f"| {label} | {visit(page, f'{service.url}/#/sweeps/{sweep.id}')} |", flush=True)


if __name__ == "__main__":
    main()
