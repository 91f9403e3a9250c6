"""Every registered kind of model, with a small spec for each task that it serves."""

import os
import random
from unittest import mock

from hyt_core.models.kind import Runtime
from hyt_core.models.registry import MODELS, model_kind
from hyt_core.settings.trial import OPTION
from hyt_core.store import Store
from hyt_core.sweep.planning.grid import trials_of
from hyt_core.tasks.registry import TASKS
from tests.filling import plan_of
from tests.models.encoders import tiny_encoder

PLUG_IN = "tests.models.neighbours"

with mock.patch.dict(os.environ, HYT_MODELS=PLUG_IN, HYT_TASKS=""):
    KINDS = MODELS.all()
    SERVED = [(name, task) for name, kind in KINDS.items() for task in kind.tasks or TASKS.all()]
WITH_THE_TASK_S_SCORES = [(name, task) for name, task in SERVED if not KINDS[name].is_opaque]

_SMALL = {
    "model.dim": 4,
    "model.factory": "examples.layer_norm_transformer:build",
    "model.function": "tests.models.functions:by_the_rows",
    "train.epochs": 2,
    "train.batch_size": 32,
    "train.lr": 0.02,
    "train.min_steps": 0,
    "train.weight_decay": 5e-4,
}


def write_sources(folder, tokenizer):
    chance, lines = random.Random(0), ["question,passage,answer,score,label,length"]
    for _ in range(150):
        question, passage = (" ".join(chance.choices("abcdefgh", k=chance.randint(3, 9))) for _ in range(2))
        lines.append(
            f"{question},{passage},{passage[0]},{passage.count('a') / 8},{'xy'['a' in passage]},{len(passage)}"
        )
    (folder / "rows.csv").write_text("\n".join(lines[:121]))
    (folder / "other.csv").write_text("\n".join(lines[:1] + lines[121:]))
    (folder / "edges.csv").write_text("source,target,weight\n" + "".join(f"n{i // 2},n{i},1.5\n" for i in range(2, 40)))
    (folder / "links.csv").write_text("parent,child\n" + "".join(f"n{i // 2},n{i}\n" for i in range(2, 100)))
    text = {"data.source": str(folder / "rows.csv"), "data.tokenizer": tokenizer}
    parts = dict.fromkeys(TASKS.all(), text) | {
        "regress": text | {"data.columns.target": "score"},
        "classify": text | {"data.columns.label": "label"},
        "distance": {"data.source": str(folder / "edges.csv")},
        "links": {"data.source": str(folder / "links.csv")},
        "holder": {},
    }
    return {name: part | {"task.kind": name} for name, part in parts.items()}


def small_spec(kind, task_part, changes=(), **grid):
    """`changes` are by dotted name."""
    own = {name: value for name, value in _SMALL.items() if KINDS[kind].reads(name)}
    if KINDS[kind].reads("model.pretrained"):
        own["model.pretrained"] = tiny_encoder()
    spec = {"token_counts": [400], "seeds": 1, "curvatures": [1 if KINDS[kind].has_curvature else 0]}
    for name, value in ({"model.kind": kind} | own | task_part | dict(changes)).items():
        *sections, key = name.split(".")
        place = spec
        for section in sections:
            place = place.setdefault(section, {})
        place[key] = value
    return spec | grid


def simplest_task(kind):
    return next(task for task in ("holder", "regress", "distance") if task in (KINDS[kind].tasks or [task]))


def planned(spec):
    """The definition, and its cells with what `train_together` needs for them."""
    plan = plan_of(Store(), spec)
    runtime = Runtime(factory_source=next(iter(plan.factory_sources.values()), None))
    cells = [trial.cell for trial in trials_of(plan.definition)]
    return plan.definition, cells, next(iter(plan.corpora.values()), None), runtime


def trained(cells, corpus, runtime):
    return model_kind(cells[0].settings).train_together(cells, corpus, runtime)


def own_options(kind):
    return [name for name in KINDS[kind].settings if name.startswith(OPTION)]
