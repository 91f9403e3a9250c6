"""`hyt compare`, without Ray: the spec that it writes, and what it says of results whose laws are known."""

import argparse
import importlib.util
import json
import re
from pathlib import Path

import numpy as np
import pytest

from hyt_core.sweep.planning.spec.files import read_spec_file
from hyt_core.training.result import Result
from hyt_service.cli import main
from hyt_service.cli.commands.compare import _FirstAnswers
from tests.data.books import write_books
from tests.filling import fill, plan_of, run_here
from tests.models.encoders import tiny_encoder
from tests.models.labelled import write_labelled


@pytest.fixture
def compare(store, tmp_path, monkeypatch, capsys):
    """Runs in a folder with intents.csv. Returns the exit code and what was printed."""
    write_labelled(tmp_path / "intents.csv", 1000)
    monkeypatch.chdir(tmp_path)

    def compare(*arguments):
        code = main(["compare", *map(str, arguments), "--store", store.uri])
        return code, *capsys.readouterr()

    return compare


@pytest.fixture
def written(compare):
    def written(*arguments):
        code, out, err = compare(*arguments, "--dry-run")
        assert code == 0, err
        return read_spec_file(Path(re.search("Spec +(.*)", out)[1]))

    return written


@pytest.fixture
def usual():
    return "intents.csv", "--label", "label", "--tokenizer", "bytes", "--set", f"model.pretrained={tiny_encoder()}"


def by_known_laws(cell, corpus):
    """frozen reaches an error of 0.2 at 100 examples, and ngrams at 200. ngrams overtakes frozen at 400."""
    error = {
        "ngrams": 0.2 * (cell.tokens / 200) ** -0.6,
        "frozen": 0.2 * (cell.tokens / 100) ** -0.3,
        "hyt": 0.7 * (cell.tokens / 22) ** -0.1,
    }[cell.settings.model.kind]
    error *= np.random.default_rng([cell.seed, cell.tokens, len(cell.settings.model.kind)]).normal(1, 0.005)
    return Result(status="ok", scores={"test_error": error, "validation_loss": 1.0, "baseline_error": 0.9})


def test_it_names_the_method_that_needs_the_fewest_labels_and_where_methods_cross(compare, written, usual, store):
    spec = written(*usual)
    assert (list(spec["arms"]), spec["train_sizes"]) == (["ngrams", "frozen", "hyt"], [22, 45, 90, 180, 360, 720])
    sweep = fill(store, spec, by_known_laws)
    code, out, _ = compare(*usual, "--target", 0.8)
    said = " ".join(out.split())
    found = re.search(
        r"accuracy 0.8, frozen \(c = 0\) needs the fewest examples: about (\S+) .*? (\S+) to (\S+)\)", said
    )
    estimate, low, high = map(float, found.groups())
    assert (code, 90 < low <= min(estimate, 100) <= max(estimate, 100) <= high < 110) == (0, True), said
    assert re.search(r"ngrams needs about (199|20\d) examples", said)
    assert re.search(r"ngrams overtakes frozen \(c = 0\) at about (39|40)\d examples", said)
    assert Path(re.search("Plot +(.*)", out)[1]).read_bytes().startswith(b"\x89PNG")
    assert sweep.id in out

    document = json.loads(compare(*usual, "--target", 0.92, "--json")[1])
    needed = document["forecasts"][0]["tokens_needed"]
    assert (needed["outcome"], needed["low"] < 200 * 2.5 ** (1 / 0.6) < needed["high"]) == ("forecast", True)
    assert needed["more"] == needed["tokens"] - needed["available"] > 0
    assert f"more than the {needed['available']} in the training pool" in document["answer"][0]


def test_the_cheap_arms_train_first_and_give_a_first_answer(written, usual, store):
    spec = written(*usual)
    order = []

    def without_hyt(cell, corpus):
        order.append(cell.settings.model.kind)
        return None if order[-1] == "hyt" else by_known_laws(cell, corpus)

    status = fill(store, spec, without_hyt).status
    assert order == sorted(order, key=["ngrams", "frozen", "hyt"].index)
    arguments = argparse.Namespace(metric="test_accuracy", target=0.8, json=False)
    watch = _FirstAnswers(store, plan_of(store, spec).definition, arguments)
    heading, first, *others = watch(status)
    assert (heading, "frozen (c = 0) needs the fewest" in first) == ("So far, from ngrams and frozen:", True)
    assert ("hyt" in " ".join(others), watch(status)) == (False, [])


def test_the_written_spec_runs_from_any_folder_and_shares_trials_with_other_choices_of_arms(written, usual, store):
    alone = written("intents.csv", "--label", "label", "--arms", "ngrams", "--train-sizes", 30, 60, "--seeds", 2)
    assert Path(alone["data"]["source"]).is_absolute()
    sweep = run_here(store, alone)
    assert sweep.fits.metric[0] == "test_accuracy"
    beside_others = fill(store, written(*usual, "--train-sizes", 30, 60, "--seeds", 2), lambda *_: None)
    assert set(beside_others.trials.trial_id) == set(sweep.trials.trial_id)


def test_a_trial_s_worst_classes_are_the_same_in_python_in_the_terminal_and_over_rest(written, store, http, capsys):
    sweep = run_here(store, written("intents.csv", "--label", "label", "--arms", "ngrams", "--train-sizes", 30, 60))
    default = http.get(f"/sweeps/{sweep.id}/worst-classes").json()
    assert (default["cell"], default["classes"]) == (
        "ngrams, t = 60 examples, seed 0",
        sweep.worst_classes().to_dict("records"),
    )
    trial = sweep.trials.trial_id[sweep.trials.tokens == 30].iloc[1]
    assert main(["show", sweep.id, "--store", store.uri, "--worst-classes", trial]) == 0
    worst = sweep.worst_classes(trial).iloc[0]
    assert re.search(rf"taken for\n{re.escape(worst.label)} +{worst.wrong} +{worst.rows} ", capsys.readouterr().out)
    assert "no trial" in http.get(f"/sweeps/{sweep.id}/worst-classes?trial_id=x").json()["detail"]
    assert "no mistakes were recorded" in http.get(f"/sweeps/{fill(store).id}/worst-classes").json()["detail"]


def test_flags_win_over_an_arm_s_own_values(written, usual, store):
    spec = written(
        *usual,
        "--epochs",
        2,
        "--set",
        "train.lr=0.5",
        "--curvatures",
        0,
        3,
        "--test-source",
        write_labelled(Path("test.csv"), 30),
    )
    _, frozen, hyt = plan_of(store, spec).definition.variants
    assert (frozen.curvatures, hyt.curvatures, "resplit" in spec["data"]) == ([0, 3], [0, 3], False)
    assert {(one.train.epochs, one.train.lr) for one in hyt.candidate_settings()} == {(2, 0.5)}


def test_a_flag_may_tune_or_fix_what_an_arm_has_set(written, usual, store):
    changes = [
        "tune.train.weight_decay=[0, 1]",
        "tune.model.regularisation=[1, 2]",
        "train.steps=10",
        "arms.hyt.model.dim=8",
    ]
    spec = written(*usual, "--resplit", "false", *(part for change in changes for part in ("--set", change)))
    ngrams, frozen, hyt = plan_of(store, spec).definition.variants
    assert [len(one.candidates) for one in (ngrams, frozen, hyt)] == [2, 2, 12]
    assert (hyt.settings.train.steps, hyt.settings.model.dim, hyt.settings.data.resplit) == (10, 8, False)


def test_classifiers_are_tuned_by_the_accuracy_in_which_they_are_compared(written, usual):
    assert written(*usual)["tune_by"] == "validation_accuracy"
    assert written(*usual, "--set", "tune_by=validation_macro_f1")["tune_by"] == "validation_macro_f1"
    assert "tune_by" not in written(*usual, "--arms", "ngrams", "frozen")


def test_methods_of_text_need_no_tokenizer(compare, written, monkeypatch):
    assert "no effect" in compare("intents.csv", "--arms", "ngrams", "--tokenizer", "bytes", "--dry-run")[2]
    monkeypatch.setattr("hyt_core.data.loading.find_tokenizer", None)
    assert written("intents.csv", "--arms", "ngrams")["task"]["kind"] == "classify"


def test_with_too_few_sizes_for_a_forecast_none_is_claimed(compare, written, usual, store):
    flags = [*usual, "--train-sizes", 100, 200, "--target", 0.99]
    fill(store, written(*flags), by_known_laws)
    said = " ".join(compare(*flags)[1].split())
    assert "ngrams has not reached it. It has no estimate, but would need at least 200 examples." in said
    assert "by forecast" not in said


LANGUAGE_MODELS = ["transformer", "lorentz", "hyt"]


@pytest.mark.parametrize(
    ("arguments", "task", "arms", "sizes"),
    [
        (["intents.csv", "--target-column", "score", "--arms", "ngrams"], "regress", ["ngrams"], "train_sizes"),
        (
            ["intents.csv", "--label", "label", "--unit", "examples_per_class", "--arms", "ngrams"],
            "classify",
            ["ngrams"],
            "train_sizes",
        ),
        (["lines.txt", "--tokenizer", "bytes"], "next_token", ["ngrams", *LANGUAGE_MODELS], "token_counts"),
        (["synthetic"], "next_token", ["ngrams", *LANGUAGE_MODELS], "token_counts"),
        (["synthetic:tree"], "distance", ["flat", "curved"], "train_sizes"),
        (["edges.csv"], "distance", ["flat", "curved"], "train_sizes"),
        (
            ["edges.csv", "--task", "links", "--set", "task.reconstruct=true"],
            "links",
            ["flat", "curved"],
            "train_sizes",
        ),
        (["synthetic:tree", "--task", "links"], "links", ["flat", "curved"], "train_sizes"),
        (["lines.txt", "--tokenizer", "bytes", "--task", "masked"], "masked", LANGUAGE_MODELS, "token_counts"),
    ],
)
def test_other_data_get_their_own_task_s_rivals(arguments, task, arms, sizes, written):
    Path("lines.txt").write_text("\n".join(f"line {number} of the file" for number in range(400)))
    Path("edges.csv").write_text("parent,child\n" + "".join(f"n{i // 2},n{i}\n" for i in range(2, 40)))
    spec = written(*arguments)
    assert (spec["task"]["kind"], list(spec["arms"]), len(spec[sizes]) >= 3) == (task, arms, True)


def test_a_folder_of_wrapped_books_is_compared_by_paragraphs(written):
    write_books(Path("books"))
    spec = written("books", "--tokenizer", "bytes")
    assert (spec["task"]["kind"], spec["data"]["passages"]) == ("next_token", "paragraphs")


def test_a_language_model_does_not_learn_a_small_corpus_by_heart(written, store):
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnop"), (200, 31))
    Path("noise.txt").write_text("\n".join(map("".join, letters)))
    spec = written("noise.txt", "--tokenizer", "bytes", "--arms", "transformer")
    trials = run_here(store, spec | {"token_counts": [500], "seeds": 1}).trials
    assert trials.test_loss.max() < np.log(16) + 0.3


def test_a_large_source_gets_a_limit_on_its_sizes_and_on_its_held_out_sets(written):
    Path("large.csv").write_text("text,label\n" + "".join(f"row {i},{'ab'[i % 2]}\n" for i in range(60_000)))
    spec = written("large.csv", "--arms", "ngrams")
    assert (spec["train_sizes"][-1], 4000 < 60_000 * float(spec["data"]["test_fraction"]) < 5000) == (16_000, True)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--target", 90], "for 90%, write 0.9"),
        (["--arms", "ngram"], "did you mean 'ngrams'"),
        (["--label", "absent"], "with flags such as --label"),
        (["--set", "train=3"], "train: "),
        (["--set", "arms.ngrams=3"], "arms.ngrams: "),
        (["--metric", "test_acc"], "is not known"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(arguments, reason, compare, store):
    code, _, err = compare("intents.csv", "--label", "label", "--arms", "ngrams", *arguments)
    assert (code, reason in err, list(Path(store.uri).rglob("*.*"))) == (2, True, [])


def test_a_target_that_names_a_column_gets_a_hint(compare, capsys):
    with pytest.raises(SystemExit):
        compare("intents.csv", "--target", "score")
    assert "use --target-column score" in capsys.readouterr().err


def test_too_few_rows_and_a_missing_package_say_what_to_do(compare, usual, monkeypatch):
    Path("few.csv").write_text("text,label\na,x\nb,y\nc,x\nd,y\n")
    assert "too few for a curve" in compare("few.csv", "--arms", "ngrams")[2]
    find = importlib.util.find_spec
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None if name == "transformers" else find(name))
    assert re.search(r"pip install .* --arms ngrams hyt", compare(*usual)[2])
