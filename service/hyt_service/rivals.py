"""Write the spec that compares the built-in methods on someone's data. `hyt compare` and the dashboard both use it."""

import copy
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from hyt_core.analysis.units import Unit
from hyt_core.data.graphs.edge_files import edge_names
from hyt_core.data.loading import glance, source_files, task_of_the_format
from hyt_core.data.reading import Reading
from hyt_core.data.sources import SourceAccess
from hyt_core.models.kind import ModelKind
from hyt_core.models.registry import MODELS
from hyt_core.readers.columns import plain_name
from hyt_core.settings import DataSettings, InputError, Settings, TaskSettings, TrainSettings
from hyt_core.settings.errors import quoted, suggest
from hyt_core.settings.trial import with_values
from hyt_core.store import Store
from hyt_core.sweep.planning.plan import Access, make_plan
from hyt_core.sweep.planning.spec import parse_spec
from hyt_core.sweep.planning.spec.values import parse_section
from hyt_core.sweep.planning.unused import is_unread
from hyt_core.tasks.metrics import ACCURACY, Metric
from hyt_core.tasks.prepare import implied_kind, task_for_rivals
from hyt_core.tasks.registry import task_kind
from hyt_service.contests import CONTESTS, OTHERWISE, Contest, Mappings

SIZES = 6  # each is twice the one before
_FEWEST_SIZES = 3
_MOST_TOKENS = 320_000


TASKS = tuple(CONTESTS)


def task_of(data: Mapping[str, Any], asked: str | None, store: Store, access: Access) -> str:
    """Return the task that was asked for, or else the one that the source's columns suggest."""
    settings = Settings(data=parse_section(DataSettings, data, "data"), task=TaskSettings(kind=asked))
    sources = access.to_sources(store)
    try:
        implied = implied_kind(settings) or task_of_the_format(settings.data, sources)
        return task_kind(implied or task_for_rivals(settings.data, sources)).name
    except InputError as error:
        if error.field == "data.columns.text" and _has_a_header_of_edges(settings.data, sources):
            return "distance"
        raise


def _has_a_header_of_edges(data: DataSettings, access: SourceAccess) -> bool:
    """Tell whether columns are named as a parent and its child are. A `source` and a `target` may be sentences."""
    names = edge_names(data.columns)
    path = source_files(data, access)[0][0]
    _, first = next(Reading().open(path, data, names).records, ("", {}))
    return sum(names.is_usual(name) and plain_name(name) not in ("source", "target") for name in first) >= 2


def with_passages(data: Mappings, task: str, store: Store, access: Access) -> Mappings:
    """Read books by paragraphs if their lines are wrapped, unless the user has chosen."""
    if not task_kind(task).has_windows or "passages" in data or data.get("source") == "synthetic":
        return data
    reading = glance(parse_section(DataSettings, data, "data"), access.to_sources(store))
    return data | {"passages": "paragraphs"} if reading.is_wrapped else data


def _contest(task: str) -> Contest:
    return CONTESTS.get(task, OTHERWISE)


def arms_of(task: str) -> Mappings:
    return _contest(task).arms


def usual_arms(task: str) -> list[str]:
    return [name for name in arms_of(task) if name not in _contest(task).on_request]


def metric_of(task: str) -> Metric:
    """Return the metric of the answer, and of a target."""
    return ACCURACY.metric("test") if task == "classify" else task_kind(task).metrics()[0]


def spec_for(data: Mapping[str, Any], task: str, names: Sequence[str] | None = None) -> Mappings:
    """Return the spec, but for its sizes. It always holds out a validation set, so all choices of arms share trials."""
    contest = _contest(task)
    for name in names or ():
        if name not in contest.arms:
            raise InputError(f"{quoted(name)} is no arm for the {task} task; {suggest(name, contest.arms)}", "arms")
    arms = {name: arm for name, arm in contest.arms.items() if name in (names or usual_arms(task))}
    own_split = {} if data.get("test_source") else {"resplit": True}  # so that the intervals cover the test set's luck
    usual = {key: value for key, value in (contest.data | own_split).items() if key not in data}
    spec: Mappings = {
        "data": _without_unread({**data} | usual, task, arms),
        "task": {"kind": task},
        "train": {"validate": True},
        "arms": arms,
        "curvatures": [0, contest.curvature],
        "seeds": 5,
    }
    if not any(_kind(arm).has_curvature and "curvatures" not in arm for arm in arms.values()):
        del spec["curvatures"]
    return copy.deepcopy(spec)


def put_before_the_arms(spec: Mappings) -> None:
    """Let what a user has set, varied or tuned for the whole spec win over the arms' own values."""
    tuned = spec.pop("tune", None) or {}
    named = [f"{section}.{key}" for section in ("model", "train") for key in spec.get(section) or ()]
    named += [*(spec.get("vary") or ()), *tuned]
    if "train.steps" in named:
        named += ["train.epochs", "train.min_steps"]
    for arm, name in itertools.product(spec["arms"].values(), set(named) - {"model.kind"}):
        section, _, key = name.partition(".")
        arm.get(section, {}).pop(key, None)
        arm.get("tune", {}).pop(name, None)
    for name, values in tuned.items():
        readers = [arm for arm in spec["arms"].values() if _kind(arm).reads(name)]
        for place in readers or [spec]:
            place.setdefault("tune", {})[name] = values


def with_tune_by(spec: Mappings) -> Mappings:
    """Tune classifiers by accuracy, in which they are compared. The best loss can cost a model several points of it."""
    is_tuned = any(place.get("tune") for place in (spec, *spec["arms"].values()))
    if is_tuned and spec["task"]["kind"] == "classify":
        return spec | {"tune_by": spec.get("tune_by") or ACCURACY.column("validation")}
    return spec


def _kind(arm: Mappings) -> ModelKind:
    return MODELS.named(arm.get("model", {}).get("kind", "hyt"))


def _without_unread(data: Mappings, task: str, arms: Mappings) -> Mappings:
    """Leave out the settings of a tokenizer that none of these arms has a use for."""
    base = with_values(Settings(), {"task.kind": task, "data.unit": data.get("unit", _contest(task).unit)})
    every = [with_values(base, {"model.kind": _kind(arm).name}) for arm in arms.values()]
    return {key: value for key, value in data.items() if not all(is_unread(f"data.{key}", one) for one in every)}


def with_sizes(spec: Mappings, store: Store, access: Access) -> Mappings:
    """Give a spec doubling sizes that end near the whole training pool, unless it has sizes already.

    Of a large source only a part is used, and the held-out sets shrink with it.
    """
    if spec.keys() & {"train_sizes", "token_counts"}:
        return spec
    task = spec["task"]["kind"]
    contest = _contest(task)
    unit = spec["data"].get("unit", contest.unit)
    key = "token_counts" if unit == "tokens" else "train_sizes"
    cheapest = dict([next(iter(contest.arms.items()))])
    whole = {
        "data": _without_unread(spec["data"], task, cheapest),
        "task": spec["task"],
        "train": {name: value for name, value in spec["train"].items() if name.startswith("validat")},
        "arms": cheapest,
        "seeds": spec["seeds"],
    }
    plan = make_plan(parse_spec(whole | {key: "all"}), store, access)
    (corpus,) = plan.corpora.values()
    shortest, pool = plan.definition.variants[0].token_range or (1, 1)

    classes = len(corpus.report.classes) if task == "classify" else 1
    smallest, largest = {
        "tokens": (shortest, _MOST_TOKENS),
        "examples": (max(classes, 8), contest.most_examples),
        "examples_per_class": (1, max(contest.most_examples // classes, 2**SIZES)),
    }[unit]
    halved = [_two_digits(min(pool, largest)) // 2**halvings for halvings in range(SIZES)]
    sizes = [size for place, size in enumerate(halved) if size >= smallest or place < _FEWEST_SIZES]
    if sizes[-1] < shortest:
        left = f"leaves {pool:,} {Unit(unit).plural} to train on once the test and validation sets are held out"
        raise InputError(f"{left}, which is too few for a curve", "data.source")
    if pool > 2 * largest and not spec["task"].get("reconstruct"):
        spec = _holding_out_less(spec, largest / pool)
    return spec | {key: sorted(sizes)}


def _holding_out_less(spec: Mappings, share: float) -> Mappings:
    """Scale the usual shares of the held-out sets, unless the spec has its own."""
    data = dict(spec["data"])
    train = dict(spec["train"])
    if not data.get("test_source"):
        data.setdefault("test_fraction", float(f"{share * DataSettings.test_fraction:.2g}"))
    train.setdefault("validation_fraction", float(f"{share * TrainSettings.validation_fraction:.2g}"))
    return spec | {"data": data, "train": train}


def _two_digits(count: int) -> int:
    """Round down to two significant digits."""
    step: int = 10 ** max(len(str(count)) - 2, 0)
    return count // step * step
