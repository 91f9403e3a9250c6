"""`function`: a user's own training function, which is given a cell and returns its scores."""

import copy
import inspect
import os
import random
import re
import sys
import tempfile
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from hyt_core.data.corpus import Corpus
from hyt_core.models.code.folder import SCRATCH, read_folder, write_folder
from hyt_core.models.code.packing import PackedFunction
from hyt_core.models.code.scores import Reports
from hyt_core.models.code.signatures import check_option, imported_signature, takes_any_keyword, written_signature
from hyt_core.models.code.sources import check_allowed, load, read_source
from hyt_core.models.kind import ModelKind, Runtime
from hyt_core.settings import Cell, InputError, Settings
from hyt_core.settings.digest import source_digest
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.registry import task_kind
from hyt_core.training.checkpoints import State
from hyt_core.training.monitor import Monitor
from hyt_core.training.result import Result, TaskFacts

_FIELD = "model.function"
_OF_THE_CELL = ("train_size", "seed", "curvature", "device", "report", "checkpoint_dir")
_SPLITS = ("train", "validation", "test")


class Function(ModelKind):
    name = "function"
    description = "a function of our own"
    tasks = ("classify", "regress", "answer", "next_token", "masked", "distance", "links", "holder")
    settings = (_FIELD, "model.options", "model.maximize")
    phrases = MappingProxyType({_FIELD: "{}", "model.options": "options {}"})
    has_curvature = None
    has_epochs = True
    is_opaque = True

    def train(self, cell: Cell, corpus: Corpus | None, runtime: Runtime) -> Result:
        with tempfile.TemporaryDirectory(prefix="checkpoint-", dir=os.environ.get(SCRATCH)) as folder:
            return self._call(cell, corpus, runtime, Path(folder))

    def _call(self, cell: Cell, corpus: Corpus | None, runtime: Runtime, folder: Path) -> Result:
        settings = cell.settings
        function = load(settings.model.function or "", runtime.factory_source, _FIELD)
        started = time.perf_counter()
        reports = Reports()
        report = _checkpointing(reports, folder, runtime.monitor)
        values = (cell.tokens, cell.seed, cell.curvature, runtime.device, report, folder)
        offered: dict[str, Any] = dict(zip(_OF_THE_CELL, values, strict=True)) | copy.deepcopy(settings.model.options)
        keywords = _keywords(inspect.signature(function), settings, corpus)
        task = build_task(settings, corpus, cell.tokens, cell.seed) if _has_rows(settings, corpus) else None
        for split in _SPLITS:
            if task and split in keywords:
                import pandas as pd  # a bare GPU image lacks it

                offered[split] = pd.DataFrame(task_kind(settings.task.kind).table(task, corpus, getattr(task, split)))

        _seed_global_generators(cell.seed)
        before = time.perf_counter()
        returned = function(**{name: offered[name] for name in keywords})
        earlier = runtime.monitor.seconds_before
        train_seconds = earlier + time.perf_counter() - before

        result = reports.result(returned)
        if task:
            result = TaskFacts(task, settings).added_to(result)
        seconds = {"train_seconds": train_seconds, "trial_seconds": earlier + time.perf_counter() - started}
        return replace(result, device=runtime.device, engine=self.name, **seconds)  # type: ignore[arg-type]

    def reads_text(self, task: str | None) -> bool:
        return True

    def source(self, settings: Settings, allowed: Collection[str] | None, stored: Callable[[str], bytes | None]) -> str:
        reference = settings.model.function
        if not reference:
            raise InputError("is required: package.module:function, or from Python the callable itself", _FIELD)
        check_allowed(reference, allowed, _FIELD)
        if isinstance(reference, PackedFunction):
            return reference.source
        packed = re.fullmatch(r".*@([0-9a-f]{16})", reference)  # as a stored spec names a callable
        if not packed:
            return read_source(reference, _FIELD)
        source = (stored(packed[1]) or b"").decode(errors="replace")
        if source_digest(source) != packed[1]:
            raise InputError(f"{reference} was a callable, and this store does not hold it; pass it again", _FIELD)
        return source

    def is_curved(self, settings: Settings, source: str | None) -> bool:
        return "curvature" in _signature(settings, source).parameters

    def check(self, settings: Settings, corpus: Corpus | None, source: str | None) -> None:
        _keywords(_signature(settings, source), settings, corpus)

    def notices(self, settings: Settings, corpus: Corpus | None, source: str | None) -> list[str]:
        keywords = _keywords(_signature(settings, source), settings, corpus)
        doubts = []
        if "train_size" not in keywords and "train" not in keywords:
            doubts.append("names neither train_size nor train, so it cannot know how much data to use")
        if "seed" not in keywords and "train" not in keywords:
            doubts.append("does not name seed, so its seeds differ only in the global generators, which are seeded")
        if corpus and "train" not in keywords:
            doubts.append("does not name train, so data.source has no effect on it")
        if "validation" in keywords and not settings.train.has_validation:
            doubts.append("is given an empty validation; set train.validate to hold some rows out")
        if "checkpoint_dir" in keywords and "report" not in keywords:
            doubts.append("names checkpoint_dir but not report, at whose calls that folder is saved")
        if corpus and corpus.report.truncated:
            doubts.append("is given whole rows, though t counts only their tokens up to data.max_length")
        return [f"The function {settings.model.function} {doubt}." for doubt in doubts]

    def rehearse(self, cell: Cell, corpus: Corpus | None, source: str | None) -> None:
        signature = imported_signature(cell.settings.model.function or "", source or "", _FIELD)
        _keywords(signature, cell.settings, corpus)

    def seconds(self, cell: Cell, corpus: Corpus | None) -> float:
        return 1e-3 * cell.tokens

    def can_use_a_gpu(self, settings: Settings) -> bool:
        return True


def _checkpointing(reports: Reports, folder: Path, monitor: Monitor) -> Callable[[Any, Any], None]:
    """Restore the folder and the reports from a checkpoint, and return the `report` that takes further ones."""

    def restore(state: State) -> None:
        write_folder(folder, state["files"])
        reports.load_state_dict(state["reports"])

    def state() -> State | None:
        files = read_folder(folder)
        return {"files": files, "reports": reports.state_dict()} if files else None

    def report(step: Any, scores: Any) -> None:
        reports(step, scores)
        monitor.tick(int(step), lambda: [(int(step), None, reports.latest)], state)

    monitor.restore("function", restore)
    return report


def _signature(settings: Settings, source: str | None) -> inspect.Signature:
    given = (settings.model.function or "", source or "", _FIELD)
    return written_signature(*given) or imported_signature(*given)


def _has_rows(settings: Settings, corpus: Corpus | None) -> bool:
    return corpus is not None or settings.task.kind is not None


def _keywords(signature: inspect.Signature, settings: Settings, corpus: Corpus | None) -> list[str]:
    """List the keywords that the function is called with. Raises `InputError` if the call would fail.

    `**kwargs` gets the options. It gets the size, the seed and the rows only if no name gives the function its size.
    """
    options = settings.model.options
    named = signature.parameters
    for option in options:
        if option in (*_OF_THE_CELL, *_SPLITS):
            raise InputError(
                f"{option} is given to the function by the sweep, and cannot be an option", "model.options"
            )
        check_option(option, signature, settings.model.function or "")
    splits = _SPLITS if _has_rows(settings, corpus) else ()
    keywords = [*(name for name in (*_OF_THE_CELL, *splits) if name in named), *options]
    if takes_any_keyword(signature) and "train_size" not in keywords and "train" not in keywords:
        keywords = list(dict.fromkeys([*keywords, "train_size", "seed", *splits]))
    try:
        signature.bind(**dict.fromkeys(keywords))
    except TypeError as error:
        offered = f"{', '.join(_OF_THE_CELL)}, each of model.options, and with a data.source {', '.join(_SPLITS)}"
        reason = f"{settings.model.function} cannot be called: {error}. It is given the keywords that it names"
        raise InputError(f"{reason} among {offered}", _FIELD) from error
    return keywords


def _seed_global_generators(seed: int) -> None:
    """A worker is reused, so without this a trial that draws from them would depend on the trials before it."""
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)
