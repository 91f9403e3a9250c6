"""Train some cells, and turn whatever they raise into failed results that say where it came from."""

import importlib
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from hyt_core.data.corpus import Corpus
from hyt_core.models.code.fingerprint import is_installed
from hyt_core.models.kind import Runtime
from hyt_core.models.registry import model_kind
from hyt_core.settings.errors import InputError
from hyt_core.settings.trial import Cell
from hyt_core.sweep.cluster.work_item import Outcome
from hyt_core.training.checkpoints import UnusableCheckpoint, dropped_note
from hyt_core.training.result import Result

MAX_TRACEBACK = 6000  # characters


def warm_up(cell: Cell) -> None:
    """Import what takes seconds, which no trial's timeout should count."""
    for module in model_kind(cell.settings).slow_imports:
        importlib.import_module(module)


def attempt(cells: Sequence[Cell], corpus: Corpus | None, runtime: Runtime) -> Outcome:
    kind = model_kind(cells[0].settings)
    try:
        if runtime.device == "cuda" and not kind.is_opaque:
            problem = importlib.import_module("hyt_core.training.devices").cuda_problem()
            if problem:  # Ray counts cards that torch cannot use
                return Outcome(gpu_problem=problem)
        return Outcome(_train(cells, corpus, runtime))
    except BaseException as error:
        if "torch" in sys.modules and importlib.import_module("hyt_core.training.devices").cuda_context_is_dead():
            traceback.print_exc()  # every later trial would fail too, so let a new process take over
            os._exit(1)
        return Outcome([_failure(error) for _ in cells])


def _train(cells: Sequence[Cell], corpus: Corpus | None, runtime: Runtime) -> list[Result]:
    kind = model_kind(cells[0].settings)
    try:
        results = kind.train_together(cells, corpus, runtime)
    except UnusableCheckpoint as error:
        runtime.monitor.start_again(dropped_note(str(error)))
        results = kind.train_together(cells, corpus, runtime)
    for result in results:
        result.note = result.note or runtime.monitor.note
    return results


def _failure(error: BaseException) -> Result:
    frames = traceback.extract_tb(error.__traceback__)
    of_the_user = [frame for frame in frames if not is_installed(frame.filename)]
    if isinstance(error, InputError) and not (of_the_user or error.__cause__):
        return Result(status="failed", error=str(error)[:1000])
    place = (of_the_user or frames)[-1]
    where = f" (in {Path(place.filename).name}, line {place.lineno}, in {place.name})"
    summary = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}".removesuffix(": ")

    explained = traceback.TracebackException.from_exception(error)
    if of_the_user:
        del explained.stack[: frames.index(of_the_user[0])]
    whole = _printable("".join(explained.format()))
    if len(whole) > MAX_TRACEBACK:
        whole = f"{whole[: MAX_TRACEBACK // 2]}\n…\n{whole[3 - MAX_TRACEBACK // 2 :]}"
    is_located = of_the_user or not isinstance(error, InputError)
    return Result(status="failed", error=_printable(summary[:1000] + (where if is_located else "")), traceback=whole)


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
