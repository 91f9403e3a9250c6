"""The rows that a trial gets: counted as examples, balanced, kept together by group, and as text."""

from pathlib import Path

import pandas as pd
import pytest

from examples.own_training import tfidf
from hyt_core import InputError
from hyt_core.sweep.planning.grid import trials_of
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.registry import task_kind
from tests.filling import plan_of, run_here
from tests.functions.specs import model

SPLITS = ("train", "validation", "test")
HYT = {"model": {"dim": 4}, "train": {"epochs": 1}, "curvatures": [0]}


def tables(store, data, sizes, **rest):
    """What a function is given, by size and seed."""
    given = {"data": data, "model": model("by_the_rows"), "train": {"validate": True}, "seeds": 2, "train_sizes": sizes}
    plan = plan_of(store, given | rest)
    (corpus,) = plan.corpora.values()
    found = {}
    for cell in (trial.cell for trial in trials_of(plan.definition)):
        task, kind = build_task(cell.settings, corpus, cell.tokens, cell.seed), task_kind(cell.settings.task.kind)
        found[cell.tokens, cell.seed] = {
            name: pd.DataFrame(kind.table(task, corpus, getattr(task, name))) for name in SPLITS
        }
    return found


def test_examples_are_nested_disjoint_from_the_held_out_rows_and_as_the_file_has_them(store, tickets):
    found = tables(store, {"source": tickets}, [10, 50])
    small, large, other_seed = found[10, 0], found[50, 0], found[50, 1]
    assert (len(small["train"]), len(large["train"]), len(large["test"])) == (10, 50, 120)
    assert small["train"].equals(large["train"][:10])
    assert (other_seed["test"].equals(large["test"]), other_seed["train"].equals(large["train"])) == (True, False)
    every = pd.concat(large.values())
    assert every.text.is_unique
    assert list(every.label) == list(pd.read_csv(tickets, index_col="text").label[every.text])


def test_examples_per_class_are_balanced_and_nested(store, tickets):
    found = tables(store, {"source": tickets, "unit": "examples_per_class"}, [1, 4, 30])
    for (size, _), splits in found.items():
        assert list(splits["train"].label.value_counts()) == [size] * 3
    assert set(found[1, 0]["train"].text) < set(found[4, 0]["train"].text) < set(found[30, 0]["train"].text)


def test_a_class_with_too_few_rows_is_named_and_all_is_what_it_can_give(store, tickets):
    data = {"source": tickets, "unit": "examples_per_class"}
    ((most, _), _) = tables(store, data, "all")
    reason = (
        f"train_sizes: 99 is more than the class 'tax, émigré' can give: the training pool has {most} of its 100 rows"
    )
    with pytest.raises(InputError, match=reason):
        tables(store, data, [2, 99])


@pytest.mark.parametrize("more", [{}, {"resplit": True}, {"unit": "examples_per_class"}])
def test_a_group_stays_on_one_side_of_every_split(more, store, tickets):
    user_of = pd.read_csv(tickets, index_col="text").user

    def users_on_two_sides(columns):
        found = tables(store, {"source": tickets, "columns": columns} | more, [20]).values()
        return sum(
            pd.concat([user_of[rows.text].drop_duplicates() for rows in one.values()]).duplicated().sum()
            for one in found
        )

    assert users_on_two_sides({"group": "user"}) == 0 < users_on_two_sides({})


def test_a_group_in_the_test_file_is_not_trained_on(store, tickets, tmp_path):
    rows = pd.read_csv(tickets)
    rows[:30].assign(text=rows.text + " again").to_csv(test := tmp_path / "test.csv", index=False)
    data = {"source": tickets, "test_source": str(test), "columns": {"group": "user"}}
    (splits,) = tables(store, data, "all", seeds=1).values()
    assert set(rows.set_index("text").user[splits["train"].text]).isdisjoint(rows.user[:30])


@pytest.mark.parametrize(("unit", "size"), [("tokens", 900), ("examples", 30), ("examples_per_class", 5)])
def test_a_function_and_hyt_get_the_same_rows(unit, size, store, tickets):
    data = {"source": tickets, "unit": unit, "tokenizer": "bytes", "columns": {"group": "user"}}
    arms = {"mine": {"model": model("by_the_rows")}, "hyt": HYT | {"tune": {"train.lr": [0.1, 0.2]}}}
    plan = plan_of(store, {"data": data, "arms": arms, "train_sizes": [size], "seeds": 1})
    found = []
    for variant in plan.definition.variants:
        task = build_task(variant.settings, plan.corpora[variant.fingerprint], size, 0)
        found.append([getattr(task, name).tolist() for name in SPLITS])
    assert found[0] == found[1]
    assert all(found[0])


@pytest.mark.parametrize("needs_it", [{"train": {"patience": 3}}, {"tune": {"train.lr": [0.1, 0.2]}}])
@pytest.mark.parametrize(
    "methods",
    [{"arms": {"a": {"model": {"kind": "function"}}, "b": {}}}, {"vary": {"model.kind": ["function", "hyt"]}}],
)
def test_a_function_holds_out_the_validation_set_that_only_hyt_needs(needs_it, methods, store, tickets):
    shared = {
        "data": {"source": tickets, "tokenizer": "bytes"},
        "model": {"function": model("by_the_rows")["function"]},
    }
    plan = plan_of(store, shared | {"train_sizes": [20]} | needs_it | methods)
    mine, hyt = (build_task(one.settings, plan.corpora[one.fingerprint], 20, 0) for one in plan.definition.variants)
    assert (mine.train.tolist(), mine.validation.tolist()) == (hyt.train.tolist(), hyt.validation.tolist())
    assert len(mine.validation) == 48


def test_its_scores_equal_those_of_a_call_by_hand_on_the_same_rows(store, tickets):
    data = {"source": tickets}
    tuned = {
        "model": {"kind": "function", "function": "examples.own_training.tfidf:train"},
        "tune": {"model.options.C": [1, 30]},
    }
    sweep = run_here(store, {"data": data, "train_sizes": [20, 200], "seeds": 2} | tuned)
    splits = tables(store, data, [20, 200])
    for row in sweep.trials.itertuples():
        by_hand = tfidf.train(**splits[row.train_size, row.seed], C=row.model_options_C)
        assert by_hand == {"test_accuracy": row.test_accuracy, "validation_accuracy": row.validation_accuracy}
        most_frequent = splits[row.train_size, row.seed]["train"].label.mode()
        shares = [(splits[row.train_size, row.seed]["test"].label == label).mean() for label in most_frequent]
        assert any(row.baseline_accuracy == pytest.approx(share) for share in shares)


def test_the_store_holds_the_text_only_for_a_model_that_reads_it(store, tickets):
    def holds_the_text():
        return any(
            b"Ticket 17: " in path.read_bytes() for path in Path(store.uri, "inputs").rglob("*") if path.is_file()
        )

    data = {"data": {"source": tickets}, "train_sizes": [10], "seeds": 1}
    run_here(store, HYT | data | {"data": {"source": tickets, "tokenizer": "bytes"}, "task": {"kind": "classify"}})
    assert not holds_the_text()
    run_here(store, data | {"model": model("by_the_rows")})
    assert holds_the_text()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"token_counts": [10]}, "give only one of the two"),
        ({"train_sizes": [10**6]}, "more than the training pool, which has 480 examples"),
        ({"data": {"source": "synthetic", "unit": "examples_per_class"}}, "needs the classify task"),
        ({"vary": {"data.unit": ["examples"]}}, "cannot be an axis"),
    ],
)
def test_sizes_that_cannot_be_had_are_refused(changes, reason, store, tickets):
    with pytest.raises(InputError, match=reason):
        plan_of(store, HYT | {"data": {"source": tickets, "tokenizer": "bytes"}, "train_sizes": [10]} | changes)
