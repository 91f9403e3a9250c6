"""Find out which arguments a user's function takes, without running their code in this process."""

import ast
import json
import re
import subprocess
import sys
import tempfile
from functools import lru_cache
from inspect import Parameter, Signature
from pathlib import Path

from hyt_core.models.code.packing import Parameters, packed_parameters, parameters_of
from hyt_core.models.code.sources import child_environment, load
from hyt_core.settings import InputError
from hyt_core.settings.digest import PACKED
from hyt_core.settings.errors import suggest

_IMPORT_SECONDS = 300


def written_signature(reference: str, source: str, field: str) -> Signature | None:
    """Read the signature from the text. Returns None unless the function is a plain `def`, or is packed."""
    if source.startswith(PACKED):
        return _signature(packed_parameters(source))
    module_name, _, name = reference.partition(":")
    try:
        statements = ast.parse(source).body
    except SyntaxError as error:
        raise InputError(f"{module_name} has a syntax error on line {error.lineno}: {error.msg}", field) from error
    if not re.search(rf"\b{name}\b|import\s*\*|__getattr__|globals\(", source):
        raise InputError(f"module {module_name} has no function {name!r}", field)
    defined = [item for item in statements if isinstance(item, ast.FunctionDef) and item.name == name]
    if not defined or defined[-1].decorator_list or re.search(rf"^{name}\s*=", source, re.MULTILINE):
        return None
    arguments = defined[-1].args
    positional = [*arguments.posonlyargs, *arguments.args]
    parameters: Parameters = []
    for place, argument in enumerate(positional):
        kind = Parameter.POSITIONAL_ONLY if place < len(arguments.posonlyargs) else Parameter.POSITIONAL_OR_KEYWORD
        parameters.append((argument.arg, kind, place >= len(positional) - len(arguments.defaults)))
    if arguments.vararg:
        parameters.append((arguments.vararg.arg, Parameter.VAR_POSITIONAL, False))
    for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        parameters.append((argument.arg, Parameter.KEYWORD_ONLY, default is not None))
    if arguments.kwarg:
        parameters.append((arguments.kwarg.arg, Parameter.VAR_KEYWORD, False))
    return _signature(parameters)


@lru_cache(8)
def imported_signature(reference: str, source: str, field: str) -> Signature:
    """Load the function in a process of its own, as a worker would. Raises `InputError` if that fails."""
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer.json")
        command = [sys.executable, "-m", __name__, reference, str(answer)]
        try:
            ran = subprocess.run(
                command, input=source.encode(), env=child_environment(), capture_output=True, timeout=_IMPORT_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"importing it took over {_IMPORT_SECONDS} s", field) from None
        if not answer.exists():
            last_words = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2][:500]
            raise InputError(f"loading it ended the process, with code {ran.returncode}. {last_words}".strip(), field)
        found = json.loads(answer.read_text())
    if isinstance(found, str):
        raise InputError(found, field)
    return _signature(found)


def takes_any_keyword(signature: Signature) -> bool:
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())


def check_option(option: str, signature: Signature, reference: str) -> None:
    """Raise `InputError` if the function has no keyword for one of `model.options`."""
    if option not in signature.parameters and not takes_any_keyword(signature):
        reason = f"{reference} takes no keyword {option!r}; {suggest(option, signature.parameters)}"
        raise InputError(reason, "model.options")


def _signature(parameters: Parameters) -> Signature:
    return Signature(
        [Parameter(name, kind, default=None if optional else Parameter.empty) for name, kind, optional in parameters]  # type: ignore[arg-type]
    )


def _write_parameters(reference: str, answer: str) -> None:
    try:
        found: Parameters | str = parameters_of(load(reference, sys.stdin.buffer.read().decode(), ""))
    except InputError as error:
        found = error.reason
    Path(answer).write_text(json.dumps(found))


if __name__ == "__main__":
    _write_parameters(*sys.argv[1:])
