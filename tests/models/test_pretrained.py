"""`frozen` and `finetune`: their vectors against transformers, their files, and the cache."""

import copy
import importlib.util
import json
import os
import re
import shutil
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from hyt_core import InputError
from hyt_core.models.kind import Runtime
from hyt_core.models.pretrained.encoder import Encoder
from hyt_core.models.pretrained.kind import load_encoder
from hyt_core.models.pretrained.vectors import cached_vectors
from hyt_core.models.registry import run_trial
from hyt_core.store import Store
from hyt_core.sweep.planning.grid import trials_of
from tests.filling import first_task, plan_of, run_here
from tests.models.encoders import WIDTH, copy_of_the_encoder, tiny_encoder
from tests.models.labelled import write_labelled
from tests.support import ROOT, client_without_ray

TEXTS = ["a", "Why is my card lost?", "x " * 90, "the fee", "ü"]


@pytest.fixture(scope="module")
def spec_of(tmp_path_factory):
    source = write_labelled(tmp_path_factory.mktemp("labelled") / "rows.csv")

    def spec(pretrained, kind="frozen", **more):
        model = {"kind": kind, "pretrained": str(pretrained)} | more.pop("model", {})
        grid = {"token_counts": None, "train_sizes": [100], "seeds": 1, "curvatures": [0]}
        return {"data": {"source": source}, "task": {"kind": "classify"}, "model": model} | grid | more

    return spec


def ids_of(spec):
    return [trial.id for trial in trials_of(plan_of(Store(), spec).definition)]


def states_by_hand(texts):
    """Each text's states, encoded alone, so that there is no padding to get wrong."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_encoder())
    network = transformers.AutoModel.from_pretrained(tiny_encoder())
    with torch.no_grad():
        inputs = (tokenizer(text, truncation=True, max_length=64, return_tensors="pt") for text in texts)
        return [network(**one).last_hidden_state[0] for one in inputs]


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        (None, lambda states: states.mean(0)),
        ({"pooling_mode_cls_token": True}, lambda states: states[0]),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, lambda states: states.sum(0) / len(states) ** 0.5),
        (
            {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True},
            lambda states: torch.cat([states.amax(0), states.mean(0)]),
        ),
    ],
)
def test_vectors_are_pooled_as_the_model_prescribes(pooling, pool, spec_of, tmp_path):
    folder = copy_of_the_encoder(tmp_path / "m", "Pooling", **{"1_Pooling__config": pooling}) if pooling else None
    encoder = load_encoder(first_task(spec_of(folder or tiny_encoder()))[1].settings, Runtime())
    expected = torch.stack(list(map(pool, states_by_hand(TEXTS))))
    assert encoder.sentence_vectors(TEXTS) == pytest.approx(expected.numpy(), abs=1e-5)


def test_a_prompt_a_dense_layer_and_normalisation_are_applied(spec_of, tmp_path):
    files = {
        "1_Pooling__config": {"pooling_mode_mean_tokens": True},
        "2_Dense__config": {"activation_function": "torch.nn.modules.activation.Tanh"},
        "config_sentence_transformers": {"prompts": {"q": "query: "}, "default_prompt_name": "q"},
    }
    folder = copy_of_the_encoder(tmp_path / "m", "Pooling", "Dense", "Normalize", **files)
    layer = torch.nn.Linear(WIDTH, 5).requires_grad_(False)
    weights = {f"linear.{name}": weight for name, weight in layer.state_dict().items()}
    safetensors.torch.save_file(weights, folder / "2_Dense/model.safetensors")
    pooled = torch.stack([states.mean(0) for states in states_by_hand([f"query: {text}" for text in TEXTS])])
    found = load_encoder(first_task(spec_of(folder))[1].settings, Runtime()).sentence_vectors(TEXTS)
    assert found == pytest.approx(torch.nn.functional.normalize(layer(pooled).tanh()).numpy(), abs=1e-5)


def test_frozen_scores_as_scikit_learn_does_and_encodes_each_text_once(spec_of, tmp_path, monkeypatch):
    monkeypatch.setenv("HYT_CACHE", str(tmp_path / "cache"))
    encoded = []
    encode = Encoder.sentence_vectors
    monkeypatch.setattr(Encoder, "sentence_vectors", lambda self, texts: encoded.extend(texts) or encode(self, texts))
    spec = spec_of(tiny_encoder(), train={"keep_weights": True})
    sweep = run_here(Store(tmp_path / "one"), spec)
    run_here(Store(tmp_path / "two"), spec | {"seeds": 3, "curvatures": [0, 1e-6], "train_sizes": [190]})
    assert len(encoded) == len(set(encoded)) > 230

    task = first_task(spec)[0]
    table = pd.read_csv(spec["data"]["source"])
    vectors = torch.stack([states.mean(0) for states in states_by_hand(table.text)]).numpy()
    head = LogisticRegression(C=20, max_iter=1000).fit(vectors[task.train], table.label[task.train])
    true, predicted = table.label[task.test], head.predict(vectors[task.test])
    (row,) = sweep.trials.itertuples()
    assert row.test_accuracy == pytest.approx(metrics.accuracy_score(true, predicted))
    assert row.test_macro_f1 == pytest.approx(metrics.f1_score(true, predicted, average="macro"))
    model = sweep.load_model(row.trial_id)
    assert np.array(model.labels)[model.predict(table.text[task.test].tolist()).argmax(1)].tolist() == [*predicted]


def test_workers_share_out_the_encoding_and_a_damaged_cache_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("HYT_CACHE", str(tmp_path))
    texts = ["x" * length for length in range(1, 400)]
    encoded, shown = [], []
    both_at_work = threading.Barrier(2)
    started = set()

    def encode(some):
        if threading.get_ident() not in started:
            started.add(threading.get_ident())
            both_at_work.wait(30)
        encoded.extend(some)
        return np.array([[len(text)] for text in some], np.float32)

    def lengths(texts):
        return cached_vectors("key", texts, encode, shown.append)[:, 0].tolist()

    with ThreadPoolExecutor(2) as workers:
        assert list(workers.map(lengths, [texts, texts[::-1] * 2])) == [[*range(1, 400)], [*range(399, 0, -1)] * 2]
    assert sorted(encoded) == texts
    assert ({activity.total for activity in shown if activity}, shown[-1]) == ({399}, None)

    started.add(threading.get_ident())
    next(tmp_path.glob("vectors-key/*.sqlite")).write_bytes(b"no database" * 500)
    assert lengths(texts) == [*range(1, 400)]
    assert 399 < len(encoded) < 500


def test_finetuning_learns_has_enough_steps_when_small_and_keeps_its_weights(spec_of, tmp_path):
    train = {"lr": 0.01, "min_steps": 120, "keep_weights": True}
    sweep = run_here(Store(tmp_path), spec_of(tiny_encoder(), "finetune", train=train, train_sizes=[160]))
    (row,) = sweep.trials.itertuples()
    assert (row.steps, len(sweep.history), row.train_optimizer) == (120, 1, "adamw")
    assert row.test_accuracy > row.baseline_accuracy + 0.15
    test = pd.read_csv(sweep.spec["data"]["source"]).iloc[first_task(spec_of(tiny_encoder()))[0].test]
    model = sweep.load_model(row.trial_id)
    probabilities = model.predict(test.text.tolist())[:, np.argsort(model.labels)]
    assert metrics.log_loss(test.label, probabilities) == pytest.approx(row.test_loss, 1e-4)
    assert row.model_revision in sweep.methods()


def test_grouping_a_batch_by_length_changes_no_gradient(spec_of, tmp_path):
    no_dropout = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    settings = first_task(spec_of(copy_of_the_encoder(tmp_path / "m", config=no_dropout)))[1].settings
    whole = load_encoder(settings, Runtime())
    grouped = copy.deepcopy(whole).train()
    passes = []
    grouped.network.register_forward_hook(lambda *_: passes.append(1))
    mask = torch.arange(60) < torch.tensor([4, 60, 3, 5, 30, 31, 4, 4, 6, 2, 3, 29])[:, None]
    ids = torch.arange(12 * 60).reshape(12, 60) % 30 + 4
    for encoder in (whole, grouped):
        encoder(ids, mask)[mask][:, 0].square().sum().backward()
    assert len(passes) > 1
    for ours, theirs in zip(grouped.parameters(), whole.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, rtol=1e-3, atol=1e-3)


def test_a_trial_s_id_follows_the_model_s_files_and_not_their_place(spec_of, tmp_path):
    moved = copy_of_the_encoder(tmp_path / "moved")
    assert ids_of(spec_of(moved)) == ids_of(spec_of(tiny_encoder()))
    cell = first_task(spec_of(moved))[1]
    weights = safetensors.torch.load_file(moved / "model.safetensors")
    safetensors.torch.save_file({name: 2 * weight for name, weight in weights.items()}, moved / "model.safetensors")
    assert ids_of(spec_of(moved)) != ids_of(spec_of(tiny_encoder()))
    with pytest.raises(InputError, match="have the revision"):
        load_encoder(cell.settings, Runtime())


def test_a_model_of_the_hub_is_pinned_to_its_commit_and_needs_no_network_once_fetched(spec_of, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"could not be fetched.*hf download some/encoder --local-dir FOLDER"):
        first_task(spec_of("some/encoder"))

    repository = tmp_path / "models--some--encoder"
    (repository / "refs").mkdir(parents=True)
    ids = []
    for commit in ("a" * 40, "b" * 40):
        shutil.copytree(tiny_encoder(), repository / "snapshots" / commit)
        (repository / "refs/main").write_text(commit)
        ids += ids_of(spec_of("some/encoder"))
    assert ids_of(spec_of("some/encoder", model={"revision": "a" * 40})) == ids[:1] != ids[1:]
    assert plan_of(Store(), spec_of("some/encoder")).definition.spec["model"]["revision"] == "b" * 40
    assert run_trial(*first_task(spec_of("some/encoder"))[1:]).status == "ok"
    (repository / "snapshots" / commit / "model.safetensors").unlink()
    with pytest.raises(InputError, match="hf download some/encoder"):
        load_encoder(first_task(spec_of("some/encoder"))[1].settings, Runtime())


def test_without_transformers_the_message_says_what_to_install(spec_of, monkeypatch):
    spec = spec_of(tiny_encoder())
    find = importlib.util.find_spec
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None if name == "transformers" else find(name))
    (extra,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["transformers"]
    with pytest.raises(InputError, match=re.escape(f"pip install '{extra}'")):
        first_task(spec)


@pytest.mark.parametrize(
    "files",
    [
        {"config": {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}},
        {"config": {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}},
        {"tokenizer_config": {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", None]}}},
        {"modules": [{"path": "", "type": "own.Module"}]},
    ],
)
def test_code_in_a_model_s_files_is_never_run(files, spec_of, tmp_path):
    folder = copy_of_the_encoder(tmp_path / "m", **files)
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    try:
        load_encoder(first_task(spec_of(folder))[1].settings, Runtime())
    except InputError as error:
        assert error.field == "model.pretrained"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda folder: (folder / "config.json").write_text("{"), "config.json cannot be read"),
        (lambda folder: (folder / "model.safetensors").unlink(), "has no weights"),
        (lambda folder: [file.unlink() for file in folder.glob("tokenizer*")], "has no tokenizer"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "has no tokenizer"),
        (lambda folder: safetensors.torch.save_file({"x": torch.ones(1)}, folder / "model.safetensors"), "lack"),
    ],
)
def test_a_folder_that_lacks_a_part_is_refused_and_never_filled_in_at_random(damage, reason, spec_of, tmp_path):
    damage(copy_of_the_encoder(tmp_path / "m"))
    with pytest.raises(InputError, match=reason):
        load_encoder(first_task(spec_of(tmp_path / "m"))[1].settings, Runtime())


def test_the_service_reads_a_model_s_folder_only_in_its_data_directory(spec_of, tmp_path, monkeypatch):
    inside = tmp_path / "data"
    copy_of_the_encoder(inside / "model")
    linked = copy_of_the_encoder(inside / "linked")
    (linked / "model.safetensors").unlink()
    (linked / "model.safetensors").symlink_to(Path(tiny_encoder()) / "model.safetensors")
    shutil.copy(spec_of("")["data"]["source"], inside / "rows.csv")
    monkeypatch.setenv("HYT_DATA_DIR", str(inside))
    with client_without_ray(Store(tmp_path / "store")) as client:

        def post(pretrained):
            spec = spec_of(pretrained, data={"source": "rows.csv"})
            return client.post("/sweeps?dry_run=true", content=json.dumps(spec))

        assert post("model").status_code == 200
        for outside in (tiny_encoder(), os.path.relpath(tiny_encoder(), inside), "linked"):
            refused = post(outside)
            assert (refused.status_code, "outside the service's data directory" in refused.text) == (422, True)
