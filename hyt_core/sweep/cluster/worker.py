"""The Tune trainable: trains a group of cells and hands the results back. It touches no file of the store's."""

import os
import socket
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray import tune

from hyt_core.data.corpus import Corpus
from hyt_core.settings import Cell, InputError
from hyt_core.sweep.cluster.work_queue import Group
from hyt_core.sweep.planning.placement import Placement
from hyt_core.training.engines.interface import choose_engine
from hyt_core.training.result import Result


@dataclass(frozen=True)
class TrialInputs:
    """What every worker needs. It crosses the object store once, and a node's workers share its arrays."""

    cells: list[tuple[Cell, int]]  # with the variant's number
    corpora: list[Corpus | None]  # by variant
    factory_sources: list[str | None]
    placement: Placement


@dataclass
class WorkerResults:
    """A worker's report. Tune keeps every report for ever, so the driver empties this one."""

    results: dict[int, Result]  # by the cell's place in the inputs
    gpu_problem: str | None = None  # why nothing was trained, so that the cells should go to a CPU


class Worker(tune.Trainable):  # type: ignore[misc]
    def setup(self, config: dict[str, Any], inputs: TrialInputs) -> None:
        self._inputs = inputs

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        with suppress(OSError):
            Path(self.logdir).rmdir()  # Tune would leave one on this node for every trial
        return {"done": True, "worker_results": self._results(self.config["group"])}

    def _results(self, group: Group) -> WorkerResults:
        """Train one group. An exception becomes failed rows; only a worker's death makes Tune try again."""
        from hyt_core.training.devices import cuda_context_is_dead

        placement = self._inputs.placement
        try:
            if group.device == "cuda" and (problem := _gpu_problem()):
                if placement.needs_cuda:
                    raise InputError(problem, "resources.device")
                return WorkerResults({}, problem)
            results = self._train(group)
        except (Exception, SystemExit) as error:
            if cuda_context_is_dead():  # every later trial would fail too, so let Tune start a new worker
                traceback.print_exc()
                os._exit(1)
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = "" if isinstance(error, InputError) else f" (in {place.name}, line {place.lineno})"
            message = f"{type(error).__name__}: {error}"[:1000] + where
            results = [Result(status="failed", error=message) for _ in group.places]
        for result in results:
            result.gpus = placement.gpus if group.device == "cuda" else 0.0
        return WorkerResults(dict(zip(group.places, results, strict=True)))

    def _train(self, group: Group) -> list[Result]:
        from hyt_core.training.cohorts import run_cohorts
        from hyt_core.training.trial import run_trial

        inputs, device = self._inputs, group.device
        cells, variant = [inputs.cells[place][0] for place in group.places], inputs.cells[group.places[0]][1]
        corpus, threads = inputs.corpora[variant], max(int(inputs.placement.cpus), 1)
        if choose_engine(cells[0].settings, device) == "cohort":
            return run_cohorts(cells, corpus, device=device, threads=threads, gpu_share=inputs.placement.gpus)
        source = inputs.factory_sources[variant]
        return [run_trial(cell, corpus, device=device, threads=threads, factory_source=source) for cell in cells]


def _gpu_problem() -> str | None:
    """Ask torch about the GPU that Ray gave this worker, since Ray counts cards that torch cannot use."""
    from hyt_core.training.devices import cuda_problem

    if (cause := cuda_problem()) is None:
        return None
    own = next(node for node in ray.nodes() if node["NodeID"] == ray.get_runtime_context().get_node_id())
    kinds = [f" ({name.partition(':')[2]})" for name in own["Resources"] if name.startswith("accelerator_type:")]
    gpu = ", ".join(map(str, ray.get_gpu_ids())) + "".join(kinds)
    return f"Ray counts GPU {gpu} on {socket.gethostname()}, but {cause}"
