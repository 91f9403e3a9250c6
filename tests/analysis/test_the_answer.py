"""The answer summarises its own tables, and says what a reader must know before believing it."""

import itertools
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from hyt_core.analysis.curves import Selection, Series
from hyt_core.results.imported.columns import Parts
from hyt_core.results.imported.table import ImportedTable
from hyt_core.results.stored import StoredSweep
from hyt_core.results.text.latex import latex_table
from hyt_core.results.text.sections import section
from hyt_core.results.view import View
from hyt_core.store import Store
from hyt_core.tasks.metrics import Metric
from tests.dashboard.sweeps import DIVERGED, tuned
from tests.filling import SPEC, by_a_known_law, fill

T = 1250.0 * 2 ** np.arange(4)
COUNTED = {
    "saves data": "clearly saves? data",
    "costs data": "clearly costs? data",
    "unclear": "(?:is|are) unclear",
    "no multiplier": "ha(?:s|ve) no data multiplier",
}
RATES = {
    "falls,": {"power law", "falls", "falls; floor unclear"},
    "departs": {"not a power law"},
    "grows": {"rises"},
    "barely changes": {"flat"},
    "shows no clear fall": {"no clear fall"},
    "needs more seeds": {"too few runs"},
}


def random_view(seed):
    """Curves that fall, stall or rise, near each other or far apart, with little noise or much, and some diverged."""
    random = np.random.default_rng(seed)
    series = []
    for lr, curvature in itertools.product(range(random.integers(1, 5)), range(random.integers(2, 4))):
        rate = random.choice([0.3, 0.3, 0.3, 0.25, 0.004, -0.1])
        noise = random.choice([0.002, 0.02, 0.2]) * random.standard_normal((random.choice([3, 3, 3, 5]), len(T)))
        values = random.choice([1, 1, 1.02, 1.3, 0.2, 5]) * (T / T[0]) ** -rate * np.exp(noise)
        is_dead = random.random() < 0.08
        one = Series(
            curvature=float(curvature),
            vary={"lr": lr},
            metric=Metric(name="error", label="Error", noun="error"),
            tokens=T,
            seeds=list(range(len(values))),
            values=values * np.nan if is_dead else values,
            diverged=np.full(len(T), float(len(values) * is_dead)),
        )
        series.append(one)
    return View(table=ImportedTable(series=series, laws=[], columns=Parts(), skipped={}, reading=[]))


def table_of(name, view):
    header, *rows = section(name, view)[0].rows
    return [dict(zip(header, row, strict=True)) for row in rows]


def factor(text):
    return float(re.search(r"([\d.e+-]+)×", text)[1])


@pytest.mark.parametrize("seed", range(40))
def test_every_count_range_and_direction_agrees_with_the_tables(seed):
    view = random_view(seed)
    answer = " ".join(view.answer)
    compared = table_of("comparisons", view)
    for row in compared:
        saved = row.get("The reference needs this much data [95%]", "–")
        ends = [float(end) for end in re.findall(r"[\[ ]([\d.e+-]+)[,\]]", saved)]
        if row["Verdict"] == "saves data":
            assert saved.startswith("more than") or min(ends) >= 1
        elif row["Verdict"] == "costs data":
            assert saved.startswith("less than") or max(ends) <= 1
        else:
            assert (saved == "–", " than " in saved) == (row["Verdict"] == "no multiplier", False)

    if "comparisons along" in answer:
        assert f"Of {len(compared)} comparisons" in answer
        for verdict, words in COUNTED.items():
            alike = [row["The reference needs this much data [95%]"] for row in compared if row["Verdict"] == verdict]
            said = re.search(rf"(\d+) {words}(?: \(the reference needs (.*?) as much\))?", answer)
            assert (int(said[1]) if said else 0) == len(alike)
            if said and said[2]:
                span = [factor(end) for end in said[2].split(" to ")]
                assert [span[0], span[-1]] == pytest.approx(
                    [min(map(factor, alike)), max(map(factor, alike))], rel=0.03, abs=0.006
                )
    else:
        for verdict in ("saves data", "costs data"):
            clear = [row for row in compared if row["Verdict"] == verdict and " than " not in str(row)]
            assert answer.count(verdict) == len(clear)

    fits = table_of("exponents", view)
    verdicts = Counter(row["Verdict"] for row in fits)
    assert verdicts["diverged"] == sum(one.diverged_throughout for one in view.series)
    for words, of_the_table in RATES.items():
        said = re.search(rf"The error of (every curve|(\d+) curves|(?:(?!The error).)*?) {words}", answer)
        count = 0 if not said else len(fits) if said[1] == "every curve" else int(said[2] or said[1].count("lr ="))
        assert count == sum(verdicts[verdict] for verdict in of_the_table), words
    assert len(view.series) <= 4 or len(answer) < 1000


@pytest.fixture
def view_of(tmp_path):
    """Fills sweeps, each from its changes to the spec and its training, and views them together."""

    def view_of(*sweeps, **choices):
        store = Store(tmp_path)
        ids = [fill(store, SPEC | {"name": f"s{n}"} | spec, train).id for n, (spec, train) in enumerate(sweeps)]
        return View(tuple(StoredSweep(store, one) for one in ids), **choices)

    return view_of


def scaled(change):
    def train(cell, _):
        result = by_a_known_law(cell)
        return replace(result, scores=result.scores | {"test_rmse": change(result.scores["excess_rmse"], cell)})

    return train


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda excess, _: 1 + excess / 100, "fall too little"),
        (lambda excess, _: 1.9 + excess / 2, "neither curve clearly beats its baseline"),
    ],
)
def test_curves_that_barely_learn_get_no_multiplier(view_of, change, cause):
    view = view_of(({}, scaled(change)))
    assert (view.document.comparisons[0].data_multiplier, cause in view.answer[-1]) == (None, True)


def test_the_sentence_says_that_pilots_chose_and_that_winners_sit_at_an_end(view_of):
    spec = {"tune": {"train.lr": [0.001, 0.01]}, "tune_seeds": 1}
    for curvatures in ([0, 1], [0, 1, 2, 3, 4]):
        view = view_of((spec | {"curvatures": curvatures}, tuned))
        assert re.search(
            r"saves? data(?:(?!\. ).)*; but .* 1 pilot seed .* an end of the range of train.lr", view.answer[-1]
        )
    assert {row["Chosen by"] for row in table_of("tuning", view)} == {"1 pilot seed"}


def test_an_overlay_says_when_its_data_differ(view_of):
    one = {"curvatures": [0], "task": {"kind": "distance"}, "token_counts": [1250, 2500, 5000, 10000]}
    tree, plane = (one | {"data": {"source": f"synthetic:{name}"}} for name in ("tree", "plane"))
    view = view_of((tree, by_a_known_law), (plane, scaled(lambda excess, _: excess / 9)), compare_by="sweep")
    assert "different data or test sets (data.source)" in view.answer[-1]
    assert table_of("comparisons", view)[0]["Verdict"] == "different data"


def test_an_overlay_says_which_was_tuned_and_that_only_shared_seeds_count(view_of):
    with_tuning = {"seeds": 5, "tune": {"train.lr": [0.001, 0.01, 0.1]}}
    view = view_of(({}, by_a_known_law), (with_tuning, tuned))
    plain, careful = latex_table(view.series, view.document.comparisons).split("sweep = s1", 1)
    assert (plain.count("(untuned)"), "multiplier (untuned)" in plain, "(untuned)" in careful) == (1, False, False)
    across = replace(view, compare_by="sweep").answer[-1]
    assert "on only the 3 seeds that they share" in across and re.search("only sweep = s1.* was tuned", across)


def test_warnings_follow_the_chosen_range(view_of):
    view = view_of(({}, scaled(lambda excess, cell: 2.5 if cell.tokens < 4000 else excess)))
    (sweep,) = view.sweeps
    narrowed = replace(view, selection=Selection(max_tokens=2000))
    assert (view.warnings(sweep), ["is no better than" in one for one in narrowed.warnings(sweep)]) == ([], [True] * 2)


def test_a_curve_that_wholly_diverged_is_called_so(view_of):
    view = view_of(({}, lambda cell, _: DIVERGED if cell.curvature else by_a_known_law(cell)))
    assert table_of("exponents", view)[1]["Verdict"] == "diverged"
