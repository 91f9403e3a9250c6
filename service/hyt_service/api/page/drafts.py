"""Routes for the form: a draft of a spec as data and as YAML, and a look into its data."""

import copy
import dataclasses
import itertools
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Response

from hyt_core.analysis.formatting import as_count, as_setting, counted, listed
from hyt_core.data.columns import example_names
from hyt_core.data.graphs.edge_files import edge_names
from hyt_core.data.loading import task_of_the_format
from hyt_core.data.reading import Reading
from hyt_core.data.sources import find_files
from hyt_core.models.kind import Derived
from hyt_core.models.registry import model_kind
from hyt_core.settings import DataSettings, InputError, Settings, TaskSettings, TrainSettings
from hyt_core.settings.fields import is_section
from hyt_core.settings.sweep import Spec
from hyt_core.settings.trial import OPTION, declared, with_values
from hyt_core.store.records import definition_of
from hyt_core.sweep.planning.spec import parse_spec
from hyt_core.sweep.planning.spec.files import parse_spec_text, spec_as_yaml
from hyt_core.sweep.planning.spec.values import known_keys, parse_section
from hyt_core.sweep.planning.unused import is_unread
from hyt_core.tasks.prepare import inspect_source
from hyt_core.tasks.registry import task_kind
from hyt_service import rivals
from hyt_service.api import lanes
from hyt_service.api.context import Service, json_response
from hyt_service.api.page.comments import with_comments
from hyt_service.api.page.previews import ROWS, preview
from hyt_service.api.routes.sweeps import Existing, spec_in_body

router = APIRouter()

Draft = Annotated[Any, Depends(spec_in_body)]

_MOST_FAULTS = 40
_SOME_SIZES = [1000, 2000]


@router.post("/draft")
def read_draft(draft: Draft) -> Response:
    """A spec in JSON or YAML, whether or not it is sound, as data and as YAML, with remarks on its fields."""
    if not isinstance(draft, Mapping):
        raise InputError("a spec is a mapping of keys to values")
    text = spec_as_yaml(draft)
    try:
        remarks = {"lists": _lists(draft), "faults": _faults(draft)} | _of_its_models(draft)
        return json_response({"spec": draft, "yaml": text} | remarks)
    except (AttributeError, ValueError) as error:  # such as a set, or binary data
        raise InputError("a spec holds only numbers, text, lists and mappings") from error


@router.post("/yaml")
def write_yaml(spec: Annotated[dict[str, Any], Body()], earlier: Annotated[str, Body()]) -> Response:
    """A spec as YAML, with the comments of an earlier text of it."""
    parse_spec_text(earlier, "earlier")  # within the limits of a spec
    return json_response({"yaml": with_comments(spec_as_yaml(spec), earlier)})


@router.get("/sweeps/{sweep_id}/draft")
def get_draft(record: Existing) -> Response:
    """A sweep's spec without the keys that are at their defaults."""
    definition = definition_of(record)
    with_other_defaults = {name for variant in definition.variants for name in model_kind(variant.settings).defaults}
    spec = _without_defaults(definition.spec, Spec, with_other_defaults)
    if spec["seeds"] == list(range(len(spec["seeds"]))):
        spec["seeds"] = len(spec["seeds"])
    if "train_sizes" in spec:
        del spec["token_counts"]
    task = spec.get("task", {})
    if "noise" in task and task["noise"] == task_kind(task.get("kind")).default_noise:  # so that it follows the task
        del task["noise"]
    return json_response(spec)


@router.post("/preview")
@lanes.files
def preview_data(service: Service, draft: Draft) -> Response:
    """The first rows of a draft's source, and how they are read."""
    given = draft if isinstance(draft, Mapping) else {}
    data, task = (
        parse_section(DataSettings, given.get("data"), "data"),
        parse_section(TaskSettings, given.get("task"), "task"),
    )
    access = service.access.to_sources(service.store)
    path = find_files(data.source or "", "data.source", access)[0]
    reads_edges = task_kind(task.kind or task_of_the_format(data, access)).reads_edges
    table = Reading().open(path, data, edge_names(data.columns) if reads_edges else example_names(data.columns))
    shown = preview([record for _, record in itertools.islice(table.records, ROWS) if record])
    try:
        train = parse_section(TrainSettings, given.get("train"), "train")
        found = inspect_source(Settings(data=data, task=task, train=train), access)
    except InputError as error:
        return json_response(shown | {"parts": {}, "problem": str(error)})
    summary = f"{counted(found.rows, 'row')}, and {found.skipped:,} skipped. The task is {found.task}. "
    summary += f"Token counts may go from {as_count(found.min_tokens)} to {as_count(found.max_tokens)}, "
    summary += f"and examples up to {found.train_rows:,}"
    summary += ", once the validation set is held out." if train.has_validation else "."
    has_unused_classes = task.kind is None and found.task == "denoise" and len(found.classes) > 1
    offered = "classify" if has_unused_classes else None
    return json_response(shown | {"parts": found.columns, "summary": summary, "offered_task": offered})


@router.post("/rivals")
@lanes.files
def get_rivals(service: Service, draft: Draft, arm: Annotated[list[str] | None, Query()] = None) -> Response:
    """The spec that `hyt compare` would write for a draft's data, and the arms that it could have."""
    given = known_keys(Spec, draft, "")
    data = known_keys(DataSettings, given.get("data"), "data")
    asked = parse_section(TaskSettings, given.get("task"), "task").kind
    task = rivals.task_of(data, asked if asked in rivals.TASKS else None, service.store, service.access)
    data = rivals.with_passages(dict(data), task, service.store, service.access)
    spec = rivals.with_sizes(rivals.with_tune_by(rivals.spec_for(data, task, arm)), service.store, service.access)
    return json_response({"spec": spec, "arms": list(rivals.arms_of(task)), "metric": rivals.metric_of(task)})


def _lists(draft: Mapping[str, Any]) -> dict[str, str]:
    """Say how each list is read. Each is parsed by itself, so that a fault elsewhere hides none."""
    said = {}
    axes = [(key, None) for key in ("curvatures", "token_counts", "train_sizes", "seeds") if key in draft]
    axes += [(key, name) for key in ("vary", "tune") if isinstance(draft.get(key), Mapping) for name in draft[key]]
    for key, name in axes:
        try:
            least = {"train_sizes" if key == "train_sizes" else "token_counts": 1, "seeds": 1}
            spec = parse_spec(least | {key: {name: draft[key][name]} if name else draft[key]})
        except InputError:
            continue
        values = getattr(spec, key)[name] if name else getattr(spec, key)
        texts = ["the whole training pool"] if values == "all" else list(map(as_setting, values))
        said[f"{key}.{name}" if name else key] = f"Read as {counted(len(texts), 'value')}: {listed(texts, 12)}."
    return said


def _faults(draft: Mapping[str, Any]) -> dict[str, str]:
    """Find every value that is wrong by itself: take out the first that is refused, and try again."""
    faults: dict[str, str] = {}
    rest = copy.deepcopy(dict(draft))
    for _ in range(_MOST_FAULTS):
        try:
            parse_spec(rest)
            break
        except InputError as error:
            field = error.field or ""
            follows_another = field == "tune_seeds" and any("tune." in earlier for earlier in faults)
            if field in faults:
                break
            if not follows_another:
                faults[field] = error.reason
            if field in ("token_counts", "train_sizes"):
                rest[field] = _SOME_SIZES
            else:
                _take_out(rest, field)
    return faults


def _take_out(values: object, field: str) -> None:
    """Delete a dotted key. Keys may have dots of their own, as `model.dim` has under `vary`."""
    if isinstance(values, dict) and field in values:
        del values[field]
    elif isinstance(values, dict):
        for key in (key for key in values if field.startswith(f"{key}.")):
            _take_out(values[key], field.removeprefix(f"{key}."))


def _of_its_models(draft: Mapping[str, Any]) -> dict[str, Any]:
    """Return the defaults of a draft's models, and the settings that none of them reads."""
    try:
        spec = parse_spec({key: draft.get(key) for key in ("task", "model", "vary", "arms")} | {"token_counts": 1})
    except InputError:
        return {}
    base = Settings(task=spec.task)
    every = [with_values(base, {"model.kind": kind.name}) for method in spec.methods() for kind in method.model_kinds()]
    defaults = model_kind(every[0]).defaults if len(every) == 1 else {}
    hints = {name: one.rule if isinstance(one, Derived) else one for name, one in defaults.items()}
    of_models = (name for name in declared() if not name.startswith("data."))
    unread = [name for name in of_models if all(is_unread(name, settings) for settings in every)]
    if any(name.startswith(OPTION) for settings in every for name in model_kind(settings).settings):
        unread = [name for name in unread if name != "model.options"]
    if all(model_kind(settings).has_curvature is False for settings in every):
        unread.append("curvatures")
    return {"defaults": hints, "unread": unread}


def _without_defaults(values: dict[str, Any], section: type, always: set[str], prefix: str = "") -> dict[str, Any]:
    kept = {}
    for item in dataclasses.fields(section):
        name = prefix + item.name
        value = values.get(item.name)
        if is_section(item.type) and value:
            value = _without_defaults(value, item.type, always, f"{name}.")
        if item.name in values and (name in always or value not in (item.default, {}, [])):
            kept[item.name] = value
    return kept
