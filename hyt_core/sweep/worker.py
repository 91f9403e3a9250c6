"""The Tune trainable: trains a cell and hands the result back. It touches no file of the driver's or the store's."""

import traceback
from dataclasses import dataclass
from typing import Any

import ray
from ray import tune

from hyt_core.data.corpus import Corpus
from hyt_core.settings import Cell, InputError
from hyt_core.sweep.placement import Placement
from hyt_core.training.result import Result


@dataclass(frozen=True)
class Shipment:
    """What every worker needs. It crosses the object store once, and a node's workers share its arrays."""

    cells: list[tuple[Cell, int]]  # with the variant's number
    corpora: list[Corpus | None]  # by variant
    factory_sources: list[str | None]
    placement: Placement


@dataclass
class Envelope:
    """Tune keeps every report for ever. The driver takes the contents out of this one."""

    results: dict[int, Result]  # by the cell's place in the shipment


class Worker(tune.Trainable):  # type: ignore[misc]
    def setup(self, config: dict[str, Any], shipment: Shipment) -> None:
        self._shipment = shipment

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        return {"done": True, "envelope": Envelope({self.config["cell"]: self._train(self.config["cell"])})}

    def _train(self, number: int) -> Result:
        """An exception becomes a failed row. Only a worker's death reaches Tune, which then tries again."""
        shipment = self._shipment
        cell, variant = shipment.cells[number]
        try:
            from hyt_core.training.trial import run_trial

            result = run_trial(
                cell,
                shipment.corpora[variant],
                device=self._device(cell),
                threads=max(int(shipment.placement.cpus), 1),
                factory_source=shipment.factory_sources[variant],
            )
        except (Exception, SystemExit) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = "" if isinstance(error, InputError) else f" (in {place.name}, line {place.lineno})"
            result = Result(status="failed", error=f"{type(error).__name__}: {error}"[:1000] + where)
        result.gpus = shipment.placement.gpus
        return result

    def _device(self, cell: Cell) -> str:
        """From torch, since a node can claim a GPU that it does not have."""
        import torch

        placement, settings = self._shipment.placement, cell.settings
        if not placement.gpus or settings.train.engine == "compiled" or settings.model.kind == "kst":
            return "cpu"
        if placement.needs_cuda and not torch.cuda.is_available():
            raise InputError(f"Ray gave the trial GPU {ray.get_gpu_ids()}, but torch finds no CUDA device", "resources.device")
        return "cuda" if torch.cuda.is_available() else "cpu"
