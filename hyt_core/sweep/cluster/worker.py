"""The Tune trainable: trains a group of cells and hands the results back. It touches no file of the store's."""

import importlib
import os
import socket
import sys
import traceback
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import ray
from ray import tune

from hyt_core.data.corpus import Corpus
from hyt_core.models.kind import Runtime
from hyt_core.models.registry import model_kind
from hyt_core.settings import InputError
from hyt_core.sweep.cluster.work_item import Outcome, WorkItem
from hyt_core.training.result import Result


class Worker(tune.Trainable):  # type: ignore[misc]
    def setup(self, config: dict[str, Any]) -> None:
        os.environ.update(config["item"].environment)
        workplace = config["item"].worker.workplace
        if workplace:
            sys.path[:0] = [folder for folder in workplace.import_path if folder not in sys.path]
            with suppress(OSError):  # this node may not have it
                os.chdir(workplace.folder)
        importlib.import_module("hyt_core.training.loop")  # takes seconds, which no trial's timeout should count

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        with suppress(OSError):
            Path(self.logdir).rmdir()  # Tune would leave one on this node for every trial
        return {"done": True, "outcome": _outcome(self.config.pop("item"))}


def _outcome(item: WorkItem) -> Outcome:
    """Train a work item. An exception becomes failed rows; only a worker's death leads to another attempt."""
    from hyt_core.training.devices import cuda_context_is_dead

    try:
        problem = _gpu_problem() if item.worker.gpus else None
        if problem:
            if item.needs_cuda:
                raise InputError(problem, "resources.device")
            return Outcome(gpu_problem=problem)
        results = _train(item)
    except (Exception, SystemExit) as error:
        if cuda_context_is_dead():  # every later trial would fail too, so let Tune start a new worker
            traceback.print_exc()
            os._exit(1)
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = "" if isinstance(error, InputError) else f" (in {place.name}, line {place.lineno})"
        message = f"{type(error).__name__}: {error}"[:1000] + where
        results = [Result(status="failed", error=message) for _ in item.cells]
    for result in results:
        result.gpus = item.worker.gpus
    return Outcome(results)


def _train(item: WorkItem) -> list[Result]:
    runtime = Runtime(
        device="cuda" if item.worker.gpus else "cpu",
        threads=max(int(item.worker.cpus), 1),
        gpu_share=item.worker.gpus,
        factory_source=item.factory_source,
    )
    corpus = item.corpus and _corpus(item.corpus)
    return model_kind(item.cells[0].settings).train_together(item.cells, corpus, runtime)


@lru_cache(4)
def _corpus(reference: Any) -> Corpus:
    corpus: Corpus = ray.get(reference)
    return corpus


def _gpu_problem() -> str | None:
    """Ask torch about the GPU that Ray gave this worker, since Ray counts cards that torch cannot use."""
    from hyt_core.training.devices import cuda_problem

    cause = cuda_problem()
    if cause is None:
        return None
    own = next(node for node in ray.nodes() if node["NodeID"] == ray.get_runtime_context().get_node_id())
    kinds = [f" ({name.partition(':')[2]})" for name in own["Resources"] if name.startswith("accelerator_type:")]
    gpu = ", ".join(map(str, ray.get_gpu_ids())) + "".join(kinds)
    return f"Ray counts GPU {gpu} on {socket.gethostname()}, but {cause}"
