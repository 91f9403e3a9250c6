"""A bad spec gets one message that names the field; a good one has ids that follow its meaning."""

import pytest

from hyt_core import InputError
from hyt_core.store import Store
from hyt_core.sweep.planning.grid import trials_of
from hyt_core.sweep.planning.placement import Capacity, placements
from hyt_core.sweep.planning.spec import parse_spec
from hyt_core.sweep.planning.spec.files import parse_spec_text, read_spec_file
from hyt_service.presets import PRESETS
from tests.filling import plan_of
from tests.support import ROOT

BASE = {"data": {"source": "synthetic"}, "token_counts": [1000], "curvatures": [0, 1], "seeds": 1}


def define(**changes):
    return plan_of(Store(), BASE | changes).definition


def trial_ids(**changes):
    return {trial.id for trial in trials_of(define(**changes))}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"curvature": [1]}, "^curvature: "),
        ({"model": {"dims": 4}}, "^model.dims: .*did you mean 'dim'"),
        ({"epochs": 4}, "^epochs: .*belongs under 'train'"),
        ({"train": {"epochs": 1.5}}, "^train.epochs: must be a whole number"),
        ({"train": {"epochs": True}}, "^train.epochs: must be a whole number"),
        ({"train": {"lr": "0,001"}}, "^train.lr: must be a number"),
        ({"train": {"lr": float("nan")}}, "^train.lr: must be finite"),
        ({"train": {"optimizer": "adan"}}, "^train.optimizer: .*did you mean 'adam'"),
        ({"curvatures": [-1]}, "^curvatures: .*write 1 for −1"),
        ({"curvatures": []}, "^curvatures: "),
        ({"token_counts": None}, "^token_counts: is required"),
        ({"token_counts": ["900M"]}, r"^token_counts: .*pool, which has \d+ tokens"),
        ({"token_counts": [5]}, "^token_counts: .*longest sequence"),
        ({"token_counts": {"start": 1, "stop": 10**9, "step": 1}}, "^token_counts: must have from 1 to 20,000"),
        ({"seeds": 15_000}, "^seeds: the grid has 30,000 cells"),
        ({"vary": {"model.dims": [2]}}, "^vary: .*did you mean 'model.dim'"),
        ({"vary": {"model.dim": [0]}}, "^vary.model.dim: must be at least 1"),
        ({"model": {"dim": 2048, "hidden": 8192, "depth": 48}}, "^model: has about"),
        ({"model": {"kind": "kst"}}, "^task.kind: the kst model needs the holder task"),
        ({"model": {"kind": "hyp"}}, "^model.kind: 'hyp' is not known; did you mean 'hyt'"),
        ({"model": {"kind": "custom", "factory": "absent:f"}}, "^model.factory: no module"),
        ({"task": {"kind": "answer"}}, "^task.kind: answer needs labelled rows"),
        ({"data": {"source": "tweetq"}}, "^data.source: .*did you mean 'tweetqa'"),
        ({"data": {}}, "^data.source: is required"),
    ],
)
def test_a_bad_spec_names_its_field(changes, message):
    with pytest.raises(InputError, match=message):
        define(**changes)


def test_numbers_as_people_write_them():
    text = "curvatures: [1e-4, 010]\ntoken_counts: [1_000, 20k, 1.5M]\ntrain: {lr: 3E-3}\nname: 2026-01-01"
    spec = parse_spec(parse_spec_text(text, "spec.yaml"))
    assert (spec.curvatures, spec.token_counts) == ([1e-4, 10], [1000, 20_000, 1_500_000])
    assert (spec.train.lr, spec.name) == (3e-3, "2026-01-01")


@pytest.mark.parametrize(
    ("span", "counts"), [({"step": 400}, [100, 500, 900, 1300, 1600]), ({"num": 3}, [100, 400, 1600])]
)
def test_a_range_includes_its_stop(span, counts):
    assert parse_spec({"token_counts": {"start": 100, "stop": 1600} | span}).token_counts == counts


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds: 1\nseeds: 2", "line 2: the key 'seeds' appears twice"),
        ('{"seeds": 1, "seeds": 2}', "appears twice"),
        ("token_counts: [20,000]", "would be two numbers"),
        ("name: !!python/object/apply:os.getcwd []", "line 1"),
        ("a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)), "expands"),
    ],
    ids=range(5),
)
def test_a_misleading_spec_file_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_spec_text(text, "spec")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_spec_saved_on_windows(encoding, tmp_path):
    (path := tmp_path / "spec.yaml").write_bytes("name: café\r\nseeds: 2\r\n".encode(encoding))
    assert read_spec_file(path) == {"name": "café", "seeds": 2}


def test_ids_follow_meaning_and_not_spelling():
    assert define(curvatures=["1e0", -0.0, 1.0], seeds=[0], train={"lr": "1e-3"}).id == define().id
    assert define(**define().spec).id == define().id
    assert trial_ids(name="other", resources={"device": "cpu", "cpus": 2}) == trial_ids()
    assert trial_ids(vary={"model.dim": [4, 128]}) > trial_ids()
    for changes in ({"train": {"engine": "reference"}}, {"task": {"noise": 0}}, {"model": {"depth": 2}}):
        assert not trial_ids(**changes) & trial_ids()


def test_a_custom_model_s_source_is_part_of_the_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = []
    for text in ("WIDTH = 1", "WIDTH = 2"):
        (tmp_path / "mine.py").write_text(f"{text}\ndef build(): ...")
        found.append(trial_ids(model={"kind": "custom", "factory": "mine:build"}))
    assert not found[0] & found[1]


def test_placement_follows_the_cluster():
    cpus, gpus = Capacity([{"CPU": 8}]), Capacity([{"CPU": 8}, {"CPU": 16, "GPU": 2}])
    assert (place(define(), cpus).gpus, place(define(), gpus).gpus, place(define(), gpus).slots(gpus)) == (0, 1, 2)
    assert place(define(resources={"device": "cpu"}), gpus).gpus == 0
    with pytest.raises(InputError, match=r"resources\.device: cuda needs a GPU"):
        place(define(resources={"device": "cuda"}), cpus)
    assert place(define(resources={"device": "cuda"}), Capacity([{"CPU": 8}], autoscales=True)).gpus == 1
    assert place(define(train={"engine": "reference"}), gpus).slots(gpus) == 8


def place(definition, capacity):
    (placement,) = placements(definition, capacity).values()
    return placement


def test_the_examples_and_presets_are_valid():
    specs = {path.stem: parse_spec(read_spec_file(path)) for path in (ROOT / "examples").glob("*.yaml")}
    presets = {name: parse_spec(spec) for name, spec in PRESETS.items()}
    for name in ("known-rate", "next-token", "masked", "banking77", "tree", "plane"):
        assert specs[name.replace("-", "_")] == presets[name]
    figure = specs["paper_figure2"]
    assert len(figure.curvatures) * len(figure.token_counts) * len(figure.seeds) == 600
