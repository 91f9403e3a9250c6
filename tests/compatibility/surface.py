"""The public surface as lines of text, one for each thing that a user's program can depend on."""

import contextlib
import dataclasses
import inspect
import io
import re
from importlib import import_module

from hyt_service.cli import main

PACKAGES = ["hyt_core", *(f"hyt_core.{name}" for name in ("analysis", "geometry", "settings", "models.kst"))]
COMMANDS = ["run", "demo", "serve", "ray", "list", "show", "report", "fit", "data inspect", "theory", "construct"]
COMMANDS += ["export", "import", "prune", "doctor"]


def surface(openapi, sweep):
    """`sweep` has kept its weights, so that the model that it gives can be looked at too."""
    model = sweep.load_model(sweep.trials.trial_id[0])
    lines = [*python_names(), *_members("TrainedModel", type(model)), *flags(), *routes(openapi)]
    tables = {"trials": sweep.trials, "history": sweep.history, "fits": sweep.fits, "compare": sweep.compare()}
    lines += [f"column {name}.{column}" for name, table in tables.items() for column in table]
    return sorted(set(lines))


def python_names():
    for package in map(import_module, [*PACKAGES, "hyt_service.cli"]):
        for name in package.__all__:
            value, path = getattr(package, name), f"{package.__name__}.{name}"
            yield from _members(path, value) if inspect.isclass(value) else _arguments(path, value)


def _members(path, cls):
    yield f"python {path}"
    if dataclasses.is_dataclass(cls):
        for field in (field for field in dataclasses.fields(cls) if not field.name.startswith("_")):
            default = "" if field.default is dataclasses.MISSING else f" = {field.default!r}"
            yield f"python {path}.{field.name}{default}"
    for name, member in vars(cls).items():
        if not name.startswith("_"):
            yield from _arguments(f"{path}.{name}", member) if inspect.isfunction(member) else [f"python {path}.{name}"]


def _arguments(path, function):
    yield f"python {path}"
    for position, argument in enumerate(inspect.signature(function).parameters.values()):
        yield f"python {path}({argument.name})"
        if argument.kind is not argument.KEYWORD_ONLY:
            yield f"python {path}({argument.name}) is argument {position}"
        if argument.default is not argument.empty:
            yield f"python {path}({argument.name}) is optional"


def flags():
    for command in COMMANDS:
        with contextlib.redirect_stdout(text := io.StringIO()), contextlib.suppress(SystemExit):
            main([*command.split(), "--help"])
        for options in re.findall(r"^  (-\S.*?)(?:  |$)", text.getvalue(), re.MULTILINE):
            yield from (f"flag hyt {command} {flag}" for flag in re.findall(r"(?<!\S)--?[a-z][\w-]*", options))


def routes(openapi):
    schemas = openapi["components"]["schemas"]
    yield from (f"spec {line}" for line in _fields(schemas["Spec"], schemas, ""))
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            route = f"route {method.upper()} {path}"
            yield route
            for parameter in operation.get("parameters", ()):
                yield f"{route} ?{parameter['name']}"
                yield from (f"{route} ?{line}" for line in _fields(parameter["schema"], schemas, parameter["name"]))
            for status, response in operation["responses"].items():
                body = response.get("content", {}).get("application/json", {}).get("schema", {})
                yield from (f"{route} {status} {line}" for line in _fields(body, schemas, ""))


def _fields(schema, schemas, path):
    """The dotted name of every field, and `name=value` for every choice."""
    schema = schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    yield from (f"{path}={value}" for value in schema.get("enum", ()))
    for part in [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from _fields(part, schemas, path)
    for name, part in schema.get("properties", {}).items():
        yield (inner := f"{path}.{name}".lstrip("."))
        yield from _fields(part, schemas, inner)
