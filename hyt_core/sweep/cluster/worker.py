"""The Tune trainable: trains a group of cells and hands the results back. It touches no file of the store's."""

import importlib
import os
import socket
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import ray
from ray import tune

from hyt_core.data.corpus import Corpus
from hyt_core.settings import Cell, InputError
from hyt_core.store.records import Workplace
from hyt_core.training.engines.interface import choose_engine
from hyt_core.training.result import Result


@dataclass(frozen=True)
class Shape:
    """What a worker holds. It is reused by any trial of the same shape."""

    cpus: float
    gpus: float
    workplace: Workplace | None = field(default=None, hash=False)  # for one user's custom models only


@dataclass(frozen=True, kw_only=True, eq=False)
class Order:
    """One Tune trial: a cell, or a cohort of them."""

    cells: list[Cell]
    shape: Shape
    corpus: Any = None  # a reference into Ray's object store, so that a node's workers share the arrays
    factory_source: str | None = None
    needs_cuda: bool = False
    timeout: float | None = None  # seconds

    def __deepcopy__(self, memo: object) -> Self:
        """Tune copies a trial's configuration several times, and an order never changes."""
        return self


@dataclass
class Outcome:
    """How an order ended. It has results, or one of the two reasons for having none."""

    results: list[Result] = field(default_factory=list)  # one for each cell
    gpu_problem: str | None = None  # the cells should go to a CPU
    death: str | None = None  # of its worker; empty if the order cannot have been the cause


class Worker(tune.Trainable):  # type: ignore[misc]
    def setup(self, config: dict[str, Any]) -> None:
        if workplace := config["order"].shape.workplace:
            sys.path[:0] = [folder for folder in workplace.import_path if folder not in sys.path]
            with suppress(OSError):  # this node may not have it
                os.chdir(workplace.folder)
        importlib.import_module("hyt_core.training.trial")  # takes seconds, which no trial's timeout should count

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        with suppress(OSError):
            Path(self.logdir).rmdir()  # Tune would leave one on this node for every trial
        return {"done": True, "outcome": _outcome(self.config.pop("order"))}


def _outcome(order: Order) -> Outcome:
    """Train an order. An exception becomes failed rows; only a worker's death leads to another attempt."""
    from hyt_core.training.devices import cuda_context_is_dead

    try:
        if order.shape.gpus and (problem := _gpu_problem()):
            if order.needs_cuda:
                raise InputError(problem, "resources.device")
            return Outcome(gpu_problem=problem)
        results = _train(order)
    except (Exception, SystemExit) as error:
        if cuda_context_is_dead():  # every later trial would fail too, so let Tune start a new worker
            traceback.print_exc()
            os._exit(1)
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = "" if isinstance(error, InputError) else f" (in {place.name}, line {place.lineno})"
        message = f"{type(error).__name__}: {error}"[:1000] + where
        results = [Result(status="failed", error=message) for _ in order.cells]
    for result in results:
        result.gpus = order.shape.gpus
    return Outcome(results)


def _train(order: Order) -> list[Result]:
    from hyt_core.training.cohorts import run_cohorts
    from hyt_core.training.trial import run_trial

    cells, shape, corpus = order.cells, order.shape, order.corpus and _corpus(order.corpus)
    device, threads = "cuda" if shape.gpus else "cpu", max(int(shape.cpus), 1)
    if choose_engine(cells[0].settings, device) == "cohort":
        return run_cohorts(cells, corpus, device=device, threads=threads, gpu_share=shape.gpus)
    source = order.factory_source
    return [run_trial(cell, corpus, device=device, threads=threads, factory_source=source) for cell in cells]


@lru_cache(4)
def _corpus(reference: Any) -> Corpus:
    corpus: Corpus = ray.get(reference)
    return corpus


def _gpu_problem() -> str | None:
    """Ask torch about the GPU that Ray gave this worker, since Ray counts cards that torch cannot use."""
    from hyt_core.training.devices import cuda_problem

    if (cause := cuda_problem()) is None:
        return None
    own = next(node for node in ray.nodes() if node["NodeID"] == ray.get_runtime_context().get_node_id())
    kinds = [f" ({name.partition(':')[2]})" for name in own["Resources"] if name.startswith("accelerator_type:")]
    gpu = ", ".join(map(str, ray.get_gpu_ids())) + "".join(kinds)
    return f"Ray counts GPU {gpu} on {socket.gethostname()}, but {cause}"
