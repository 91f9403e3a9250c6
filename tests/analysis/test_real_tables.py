"""`hyt fit` on tables in the shapes that people keep. Unless a test says otherwise, the error is 4·t^(−0.3)."""

import json
import re
import shlex
import zipfile

import numpy as np
import pandas as pd
import pytest

from hyt_core.readers.numbers import parse_number

T = 1000 * 2 ** np.arange(6)
CURVE = pd.DataFrame({"tokens": T, "loss": 4 * T**-0.3})
SEEDS = pd.concat([CURVE.assign(seed=seed, loss=CURVE.loss * (1 + seed / 100)) for seed in range(3)], ignore_index=True)
GRID = pd.DataFrame([(n, d) for n in (1e7, 3e7, 1e8, 4e8) for d in (1e9, 4e9, 2e10)], columns=["N", "D"])
GRID["loss"] = 2 + 300 * GRID.N**-0.32 + 500 * GRID.D**-0.27


def csv(table, **options):
    return table.to_csv(index=False, **options)


def renamed(tokens, loss="loss", table=CURVE):
    return csv(table.rename(columns={"tokens": tokens, "loss": loss}))


def interleaved(step):
    """A log with rows of training loss between those of validation loss."""
    rows = [[{step: t - 1, "loss": 9.0, "epoch": 0}, {step: t, "val_loss": y, "epoch": 0}] for t, y in CURVE.to_numpy()]
    return [row for pair in rows for row in pair]


def exported(runs):
    columns = {
        f"{run} - eval/loss{end}": CURVE.loss * (1 + i / 50) for i, run in enumerate(runs) for end in ("", "__MIN")
    }
    return pd.DataFrame({"trainer/global_step": T} | columns)


def exponents(found):
    assert not isinstance(found, str), found
    return [round(one["exponent"], 3) for one in found["fits"]]


def said(found):
    return " ".join([*found["reading"], *(note for one in (*found["fits"], *found["laws"]) for note in one["notes"])])


KINDS = {
    "no header": (csv(CURVE, header=False), "", "first row is data"),
    "no header, with seeds": (csv(SEEDS, header=False), "--tokens 1 --value 2 --seed 3", "'3' is the seed"),
    "numpy's savetxt": (
        "# t loss\n" + csv(CURVE, header=False, sep=" ", float_format="%.18e"),
        "",
        "first row is data",
    ),
    "pandas' numbers for names": (renamed(0, 1), "", "'0' is the amount of data"),
    "a lone n": (renamed("n"), "", "no other column could be"),
    "billions": (csv(CURVE.assign(tokens=[f"{t / 4000:g}B" for t in T])), "", "Read 6 rows"),
    "lower-case millions": (csv(CURVE.assign(tokens=[f"{t // 100}m" for t in T])), "", "Read 6 rows"),
    "powers": (csv(CURVE.assign(tokens=["2¹⁰", "2^11", "2**12", "8.192×10³", "$2^{14}$", "32768"])), "", "Read 6 rows"),
    "a unit in the name": (renamed("Tokens (M)"), "", "units of 1,000,000"),
    "logarithms": (renamed("log2_tokens", table=CURVE.assign(tokens=np.log2(T))), "", "to the base 2"),
    "percentages": (csv(CURVE.assign(loss=[f"{100 * y:.3f}%" for y in CURVE.loss])), "", "Read 6 rows"),
    "a row of units": (csv(CURVE).replace("\n", "\n[count],[nats]\n", 1), "", "1 row of units"),
    "a total and a footnote": (csv(CURVE) + "Total,1.9\nSource: run 7,\n", "", "1 row of totals"),
    "a total under a label": (csv(CURVE.assign(model="a")) + "63000,1.9,Total\n", "", "1 row of totals"),
    "bold cells": (
        csv(CURVE.assign(loss=[f"**{y}**" if y < 0.3 else rf"\textbf{{{y}}}" for y in CURVE.loss])),
        "",
        "Read 6",
    ),
    "an error bar": (
        csv(CURVE.assign(loss=1 - CURVE.loss, se=0.01).set_axis(["n_train", "acc", "acc_err"], axis=1)),
        "--complement",
        "'acc' is the value",
    ),
    "tokens of each batch": (
        csv(CURVE.rename(columns={"tokens": "step"}).assign(num_tokens=4096 + T % 7)),
        "",
        "'step' is the amount",
    ),
    "one test at the end": (csv(CURVE.assign(test_loss=[None] * 5 + [0.1])), "", "'loss' is the value"),
    "epochs from 0": (renamed("epoch") + "0,9\n", "", "add 1 to that column"),
    "step 0": (renamed("Step", "Value") + "0,11.0\n", "", "1 row at Step = 0"),
    "a score in percent": (
        renamed("n_train", "acc", CURVE.assign(loss=100 - 100 * CURVE.loss)),
        "--value acc --complement",
        "percentage",
    ),
    "a negated error": (
        renamed("train_sizes", "mean_test_score", CURVE.assign(loss=-CURVE.loss)),
        "--value mean_test_score",
        "minus it",
    ),
    "Lightning": (csv(pd.DataFrame(interleaved("step"))), "", "6 rows in which 'val_loss' was not logged"),
    "the Hugging Face trainer": (
        json.dumps({"epoch": 3, "log_history": interleaved("step")}, indent=1),
        "",
        "'val_loss' is the value",
    ),
    "W&B, as seeds": (csv(exported(["a - b", "c"])), "--seed run", "'run' is the seed"),
    "Optuna": (
        csv(
            pd.concat([SEEDS.assign(state="COMPLETE"), CURVE[:2].assign(seed=3, loss=7, state="PRUNED")]).set_axis(
                ["params_n_samples", "value", "params_seed", "state"], axis=1
            )
        ),
        "",
        "2 rows whose state is PRUNED",
    ),
    "Ray Tune's frame": (
        csv(
            SEEDS.add_prefix("config/")
            .rename(columns={"config/loss": "loss"})
            .assign(trial_id=range(18), training_iteration=5)
        ),
        "",
        "'config/seed' is the seed",
    ),
    "Ray Tune's result.json": (
        "".join(json.dumps({"loss": y, "config": {"train_size": t}}) + "\n" for t, y in CURVE.to_numpy()),
        "",
        "'config/train_size' is the amount",
    ),
    "the best over a setting": (
        csv(
            pd.concat(
                [SEEDS.assign(lr=lr, loss=SEEDS.loss * (1 + abs(np.log(lr * SEEDS.tokens / 32)))) for lr in 32 / T]
            )
        ),
        "--best-over lr",
        "90 rows with a worse 'lr'",
    ),
    "a setting that follows t": (csv(CURVE.assign(params=T * 20)), "", "Runs that differ in 'params'"),
    "a setting that alternates": (csv(CURVE.assign(gpu=["A100", "H100"] * 3)), "", "Runs that differ in 'gpu'"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_gives_the_exponent_and_says_how_it_was_read(kind, fit):
    text, flags, words = KINDS[kind]
    assert exponents(found := fit(text, *flags.split())) == [0.3]
    assert words in said(found)


def test_the_columns_and_the_skipped_rows_are_in_the_json(fit):
    found = fit(csv(SEEDS.assign(c=1, note="x")) + "0,9,0,1,x\n")
    played = {part: name for part, name in found["columns"].items() if name}
    assert played == {"tokens": "tokens", "value": "loss", "seed": ["seed"], "curvature": "c"}
    assert (list(found["skipped"].values()), "Not used: 'note'" in found["reading"][0]) == ([1], True)


HALVES = CURVE.assign(loss=CURVE.loss * np.repeat([1, 0.5], 3))
QUESTIONS = {
    "N and D": (csv(GRID.assign(D=GRID.D * (1 + GRID.N / 1e9), C=6 * GRID.N * GRID.D)), 3),
    "size and step": (renamed("size", table=CURVE.assign(step=T // 8)), 2),
    "two counts": (renamed("n_samples", table=CURVE.assign(tokens_seen=T * 9)), 2),
    "two errors": (csv(CURVE.assign(mae=CURVE.loss / 2)), 2),
    "a score": (renamed("tokens", "top 1 accuracy", CURVE.assign(loss=1 - CURVE.loss)), 1),
    "a setting": (csv(pd.concat([SEEDS.assign(lr=lr, loss=SEEDS.loss + lr) for lr in (0.1, 0.2)])), 3),
    "repeats": (csv(SEEDS.drop(columns="seed")), 1),
    "epochs": (csv(pd.concat([CURVE.assign(epoch=epoch, loss=CURVE.loss / epoch) for epoch in (1, 2)])), 3),
    "sizes": (csv(GRID.set_axis(["n_params", "tokens", "loss"], axis=1)), 4),
    "a curve made of two": (csv(HALVES.assign(net=np.repeat(["small", "wide"], 3))), 2),
    "two metrics from W&B": (csv(exported("ab").assign(**{"a - train/loss": 1 / T})), 2),
}


@pytest.mark.parametrize("kind", QUESTIONS)
def test_where_the_evidence_is_poor_it_asks_and_every_answer_that_it_offers_works(kind, fit):
    text, count = QUESTIONS[kind]
    offers = re.findall("`(--.*?)`", fit(text))
    assert len(offers) >= count
    for offer in offers:
        found = fit(text, *shlex.split(offer))
        if isinstance(found, str) and kind == "N and D":  # which leads to a further question
            found = fit(text, *shlex.split(offer), *shlex.split(re.findall("`(--.*?)`", found)[-1]))
        assert isinstance(found, dict), (offer, found)


def test_models_and_versions_are_never_one_curve(fit):
    assert exponents(fit(csv(HALVES.assign(Method=np.repeat(["ours", "theirs"], 3))))) == [0.3, 0.3]
    assert exponents(fit(csv(exported("abc")))) == [0.3] * 3
    text = csv(pd.concat([CURVE.assign(build="2.1"), CURVE.assign(build="2.10", loss=CURVE.loss**2)]))
    assert (exponents(fit(text, "--group", "build")), exponents(fit(text, "--where", "build=2.10"))) == (
        [0.3, 0.6],
        [0.6],
    )


def test_an_unnamed_logarithm_is_warned_of(fit):
    assert "looks like a logarithm" in said(fit(csv(CURVE.assign(tokens=np.log10(T)))))


def test_means_with_their_spread_get_the_same_interval_however_they_are_written(fit):
    sd = CURVE.loss / 50
    joined = CURVE.assign(loss=[f"{mean:.6f} ± {spread:.8f}" for mean, spread in zip(CURVE.loss, sd, strict=True)])
    forms = [
        fit(csv(CURVE.assign(loss_std=sd, n=4))),
        fit(renamed("samples", "mean", CURVE.assign(sem=sd / 2, runs=4))),
        fit(csv(joined), "--runs", "4"),
        fit(csv(joined).replace("± ", "(").replace("\n", ")\n").replace("loss)", "loss"), "--runs", "4"),
    ]
    error = 0.01 / np.linalg.norm(np.log(T) - np.log(T).mean())  # of a slope through independent points
    for found in forms:
        assert 1.96 * error < found["fits"][0]["exponent_high"] - 0.3 < 2.3 * error
        assert (found["curves"][0]["points"][0]["n"], "independent" in said(found)) == (4, True)
    assert "--runs N" in said(fit(csv(joined)))


def test_a_zip_of_one_table_is_read_and_one_of_two_is_refused(fit, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "made.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("results/curve.tsv", csv(CURVE, sep="\t"))
        archive.writestr("__MACOSX/results/._curve.tsv", "junk")
    assert exponents(fit(path.read_bytes(), name="table.zip")) == [0.3]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("other.csv", csv(CURVE))
    assert "holds 2 files" in fit(path.read_bytes(), name="table.zip")


@pytest.mark.parametrize(
    ("table", "flags"),
    [
        (GRID.assign(C=6 * GRID.N * GRID.D), "--size N"),
        (GRID.assign(D=6 * GRID.N * GRID.D).rename(columns={"D": "FLOPs"}), "--size N"),
        (GRID.assign(D=6 * GRID.N * GRID.D).rename(columns={"D": "budget"}), "--size N --compute budget"),
        (GRID.assign(N=[f"{n / 1e6:g}M" for n in GRID.N], model=GRID.N.map("gpt-{:g}".format)), "--size N"),
        (
            GRID.assign(N=GRID.N / 1e6, D=GRID.D / 1e9).set_axis(["Params (M)", "Tokens (B)", "loss"], axis=1),
            "--size params_m",
        ),
        (
            GRID.assign(N=GRID.N / 1e6, D=GRID.D / 1e9).set_axis(["Params (×10⁶)", "Btokens", "loss"], axis=1),
            "--size Params(×10⁶)",
        ),
        (GRID.assign(D=6 * GRID.N * GRID.D / 8.64e19).rename(columns={"D": "PF-days"}), "--size N"),
        (GRID.assign(D=6 * GRID.N * GRID.D / 1e9).rename(columns={"D": "GFLOPs"}), "--size N"),
        (
            pd.concat([pd.DataFrame([{"N": "(millions)", "D": "bn"}]), GRID.assign(N=GRID.N / 1e6, D=GRID.D / 1e9)]),
            "--size N",
        ),
        (GRID.assign(N=GRID.N.mask(GRID.N.duplicated())), "--size N"),
        (pd.concat([GRID.assign(loss=GRID.loss * scale) for scale in (0.99, 1.01)]), "--size N"),
    ],
)
def test_a_size_gives_the_joint_law(table, flags, fit):
    found = fit(csv(table), *flags.split(), "--at-size", "7B", "--at", "1T")
    law = found["law"]
    assert [law[name] for name in ("size_exponent", "data_exponent", "floor")] == pytest.approx(
        [0.32, 0.27, 2], abs=1e-4
    )
    assert law["predictions"][0]["value"] == pytest.approx(2 + 300 * 7e9**-0.32 + 500 * 1e12**-0.27, rel=1e-4)
    assert "pooled" not in said(found)


def test_steps_give_a_law_and_no_budget(fit):
    law = fit(csv(GRID.assign(D=GRID.D / 1e6).rename(columns={"D": "step"})), "--size", "N")["law"]
    assert (round(law["data_exponent"], 3), law["allocations"], "no budget" in law["notes"][0]) == (0.27, [], True)


def test_spaced_columns_without_names_are_not_a_wide_table(fit):
    text = "".join(f"{1700000000000 + t} {y} {t}\n" for t, y in zip(T, CURVE.loss, strict=True))
    assert "have no names" in fit(text, name="metric.txt")
    assert exponents(fit(text, "--tokens", "3", "--value", "2", name="metric.txt")) == [0.3]


def test_each_data_set_has_a_law_of_its_own(fit):
    found = fit(csv(pd.concat([GRID.assign(dataset="a"), GRID.assign(dataset="b", loss=GRID.loss + 1)])), "--size", "N")
    assert (found["law"], [round(law["floor"], 3) for law in found["laws"]]) == (None, [2, 3])


def test_a_point_before_a_suffix_is_never_taken_for_thousands(fit):
    found = fit("tokens,loss\n500,3\n1.125B,2\n2.250B,1\n")
    assert [point["tokens"] for point in found["curves"][0]["points"]] == [500, 1.125e9, 2.25e9]


def test_spellings_of_numbers():
    spelt = {"10³": 1e3, "10⁻³": 1e-3, "2.5 x 10^4": 25e3, "1.5B": 1.5e9, "3 billion": 3e9, "2T": 2e12, "0.52²": None}
    assert {text: parse_number(text) for text in spelt} == spelt
