"""Read a spec from YAML or JSON, and write one as YAML."""

import re
from pathlib import Path
from typing import Any

import yaml

from hyt_core.readers.files import TextFile, read_bytes
from hyt_core.readers.json_records import parse_json
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

MAX_SPEC_BYTES = 2**20
_MAX_NODES = 100_000


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, and gives up YAML 1.1's surprises: 010 as eight, 1:30 as ninety, and dates."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"the key {quoted(key.value)} appears twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list[Any]:
        for before, item in zip(node.value, node.value[1:], strict=False):
            joined = item.start_mark.index == before.end_mark.index + 1
            if joined and isinstance(item.value, str) and re.fullmatch(r"0\d\d+", item.value):
                problem = f"{before.value},{item.value} would be two numbers; write one without the comma"
                raise yaml.MarkedYAMLError(None, None, problem, item.start_mark)
        return super().construct_sequence(node, deep)

    def construct_number(self, node: yaml.ScalarNode) -> object:
        text = str(node.value)
        return int(text) if re.fullmatch(r"[+-]?\d{1,30}", text) else text  # the spec reads other numbers from text


for _tag in ("int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_number)


class _Dumper(yaml.SafeDumper):
    """Writes lists on one line, and leaves 0.01 unquoted although a spec's loader holds it as text."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [rule for rule in rules if not rule[0].endswith(":float")]
        for first, rules in yaml.SafeDumper.yaml_implicit_resolvers.items()
    }

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(list, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True))
_Dumper.add_representer(
    float, lambda dumper, number: dumper.represent_data(int(number) if number.is_integer() else repr(number))
)


def spec_as_yaml(spec: object) -> str:
    return yaml.dump(spec, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def read_spec_file(path: Path) -> object:
    if not path.exists():
        raise InputError(f"there is no spec file {path}")
    with TextFile.detect(path, read_bytes(path)).open() as file:
        return parse_spec_text(file.read(MAX_SPEC_BYTES + 1), path.name)


def parse_spec_text(text: str, name: str) -> object:
    if len(text) > MAX_SPEC_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_SPEC_BYTES:,} bytes for a spec")
    if name.lower().endswith(".json") or re.match(r'\s*\{\s*"', text):
        return parse_json(text, name)
    try:
        _count_nodes(yaml.compose(text, _Loader), name)
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError, ValueError, KeyError, TypeError) as error:
        if isinstance(error, InputError):
            raise
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or "it is not valid YAML"
        raise InputError(f"{name}{f' line {mark.line + 1}' if mark else ''}: {problem}") from error


def _count_nodes(root: yaml.Node | None, name: str) -> None:
    """Refuse a document with too many values: aliases let a small file stand for an enormous value."""
    waiting = [root]
    seen = 0
    while waiting:
        node = waiting.pop()
        seen = seen + 1
        if seen + len(waiting) > _MAX_NODES:
            raise InputError(f"{name} expands to more than {_MAX_NODES:,} values")
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            waiting += [part for pair in node.value for part in pair]
