"""Reach into nested records by dotted paths, such as `data.text` or `annotations.0.result`."""

from collections.abc import Iterator, Sequence
from typing import Any

from hyt_core.readers.records import Record

_ABSENT = object()


def at_path(value: Any, steps: Sequence[str]) -> Any:
    """Follow keys and positions. A key that meets a list is looked up in each item, and gives a list of the finds."""
    if not steps:
        return value
    step, *rest = steps
    if isinstance(value, dict):
        return at_path(value[step], rest) if step in value else _ABSENT
    if not isinstance(value, list):
        return _ABSENT
    if step.isdecimal():
        return at_path(value[int(step)], rest) if int(step) < len(value) else _ABSENT
    finds = [found for found in (at_path(item, steps) for item in value) if found is not _ABSENT]
    if len(finds) <= 1:
        return finds[0] if finds else _ABSENT
    return [item for found in finds for item in (found if isinstance(found, list) else [found])]


def with_paths(record: Record, paths: Sequence[str]) -> Record:
    """Add a column for each of the paths that leads somewhere, and is not a column's name already."""
    found = {path: at_path(record, path.split(".")) for path in paths if path not in record}
    return record | {path: value for path, value in found.items() if value is not _ABSENT}


def nested_paths(value: Any, prefix: str = "") -> Iterator[str]:
    """Yield the path of each nested field that holds no further ones."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield from nested_paths(value[0], prefix)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from nested_paths(inner, f"{prefix}.{key}" if prefix else key)
    elif "." in prefix:
        yield prefix


def label_studio_task(record: Record) -> Record:
    """Give a task of Label Studio's export its data as columns, and its annotators' choices as the label."""
    annotations = record.get("annotations", record.get("completions"))
    if not (isinstance(record.get("data"), dict) and isinstance(annotations, list)):
        return record
    made = [one for one in annotations if isinstance(one, dict) and not one.get("was_cancelled")]
    choices = at_path(made, ["result", "value", "choices"])
    return dict(record["data"]) | record | {"label": None if choices is _ABSENT else choices}
