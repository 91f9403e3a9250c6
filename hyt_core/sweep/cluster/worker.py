"""The Tune trainable: trains a group of cells and hands the results back. It touches no file of the store's."""

import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray import tune

from hyt_core.data.corpus import Corpus
from hyt_core.settings import Cell, InputError
from hyt_core.sweep.planning.placement import Placement
from hyt_core.training.engines.interface import choose_engine
from hyt_core.training.result import Result


@dataclass(frozen=True)
class TrialInputs:
    """What every worker needs. It crosses the object store once, and a node's workers share its arrays."""

    cells: list[tuple[Cell, int]]  # with the variant's number
    groups: list[list[int]]  # places in `cells`; each group is one Tune trial
    corpora: list[Corpus | None]  # by variant
    factory_sources: list[str | None]
    placement: Placement


@dataclass
class WorkerResults:
    """A worker's report. Tune keeps every report for ever, so the driver empties this one."""

    results: dict[int, Result]  # by the cell's place in the inputs


class Worker(tune.Trainable):  # type: ignore[misc]
    def setup(self, config: dict[str, Any], inputs: TrialInputs) -> None:
        self._inputs = inputs

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        """Train one group. An exception becomes failed rows; only a worker's death makes Tune try again."""
        with suppress(OSError):
            Path(self.logdir).rmdir()  # Tune would leave one on this node for every trial
        inputs = self._inputs
        group = inputs.groups[self.config["group"]]
        try:
            results = self._train([inputs.cells[number][0] for number in group], inputs.cells[group[0]][1])
        except (Exception, SystemExit) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = "" if isinstance(error, InputError) else f" (in {place.name}, line {place.lineno})"
            results = [Result(status="failed", error=f"{type(error).__name__}: {error}"[:1000] + where) for _ in group]
        for result in results:
            result.gpus = inputs.placement.gpus
        return {"done": True, "worker_results": WorkerResults(dict(zip(group, results, strict=True)))}

    def _train(self, cells: list[Cell], variant: int) -> list[Result]:
        from hyt_core.training.cohorts import run_cohorts
        from hyt_core.training.trial import run_trial

        inputs, device = self._inputs, self._device(cells[0])
        corpus, threads = inputs.corpora[variant], max(int(inputs.placement.cpus), 1)
        if choose_engine(cells[0].settings, device) == "cohort":
            return run_cohorts(cells, corpus, device=device, threads=threads, gpu_share=inputs.placement.gpus)
        source = inputs.factory_sources[variant]
        return [run_trial(cell, corpus, device=device, threads=threads, factory_source=source) for cell in cells]

    def _device(self, cell: Cell) -> str:
        """Choose the device by asking torch, since a node can claim a GPU that it does not have."""
        import torch

        placement, settings = self._inputs.placement, cell.settings
        if not placement.gpus or settings.train.engine == "compiled" or settings.model.kind == "kst":
            return "cpu"
        if placement.needs_cuda and not torch.cuda.is_available():
            raise InputError(
                f"Ray gave the trial GPU {ray.get_gpu_ids()}, but torch finds no CUDA device", "resources.device"
            )
        return "cuda" if torch.cuda.is_available() else "cpu"
