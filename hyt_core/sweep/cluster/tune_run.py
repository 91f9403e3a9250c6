"""Running cells on Ray Tune. Tune schedules them and replaces dead workers; it keeps no result of ours."""

import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray import tune

from hyt_core.sweep.cluster.jobs import autoscales
from hyt_core.sweep.cluster.work_queue import WorkQueue
from hyt_core.sweep.cluster.worker import TrialInputs, Worker
from hyt_core.sweep.planning.placement import Capacity
from hyt_core.training.result import Result

_DEATHS_ALLOWED = 4  # of the workers that run one cell

_TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # a snapshot of every trial, which nothing would restore
    "TUNE_FORCE_TRIAL_CLEANUP_S": "1",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


class _AllDelivered(Exception):
    """Leaves Tune before its closing snapshot, which would take 10 kB and 2 ms a trial."""


def cluster_capacity() -> Capacity:
    return Capacity([node["Resources"] for node in ray.nodes() if node["Alive"]], autoscales())


def run_cells(
    inputs: TrialInputs, work: WorkQueue, finished: Callable[[int, Result], None], tick: Callable[[int], None]
) -> None:
    """Calls `finished` once a cell, and `tick`, with the number of trials running, several times a second.

    Either may raise, which abandons the run; the workers then end with this process.
    """
    placement = inputs.placement
    slots = work.slots("cpu") + work.slots("cuda")
    # Each waiting trial holds a placement group. A few keep workers busy and let new nodes join; hundreds slow Tune.
    # With GPUs the queue itself holds trials back, and each kind of device needs its own to wait.
    waiting = 64 if autoscales() else slots + 2 if placement.gpus else max(2, slots // 4)
    os.environ.update(_TUNE_SETTINGS, TUNE_MAX_PENDING_TRIALS_PG=str(waiting))
    logging.getLogger("ray.tune").setLevel(logging.ERROR)
    listener = _Listener(work, len(inputs.cells), finished, tick)

    def resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
        gpus = placement.gpus if config["group"].device == "cuda" else 0
        return tune.PlacementGroupFactory([{"CPU": placement.cpus, "GPU": gpus}])

    scratch = Path(tempfile.mkdtemp(prefix="tune-", dir=ray.get_runtime_context().get_temp_dir()))
    try:
        with suppress(_AllDelivered):
            tune.run(
                tune.with_resources(tune.with_parameters(Worker, inputs=inputs), resources),
                name=scratch.name,
                search_alg=_Searcher(work),
                num_samples=-1,
                reuse_actors=True,
                max_failures=_DEATHS_ALLOWED,
                callbacks=[listener],
                storage_path=str(scratch),  # only checkpoints would need workers to see it, and there are none
                trial_dirname_creator=lambda trial: trial.trial_id,
                verbose=0,
                raise_on_failed_trial=False,
            )
    finally:
        for folder in filter(None, (scratch, listener.staging)):  # a head may run for months
            shutil.rmtree(folder, ignore_errors=True)


class _Searcher(tune.search.Searcher):  # type: ignore[misc]
    """Gives Tune the queue's next group whenever it asks for a trial."""

    def __init__(self, work: WorkQueue) -> None:
        super().__init__()
        self._work = work

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        return {"group": group} if (group := self._work.take()) else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The listener tells the queue."""

    def save(self, checkpoint_path: str) -> None:
        """The store is the only record."""


class _Listener(tune.Callback):  # type: ignore[misc]
    def __init__(
        self, work: WorkQueue, cells: int, finished: Callable[[int, Result], None], tick: Callable[[int], None]
    ) -> None:
        self._work, self._finished, self._tick = work, finished, tick
        self._raised: BaseException | None = None
        self._undelivered = set(range(cells))
        self._notes: dict[int, str] = {}
        self.staging: Path | None = None  # Tune's files for this run, in Ray's own folder

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._work.running.add(trial.config["group"])
        self.staging = Path(trial.storage.experiment_driver_staging_path).parent

    def on_trial_recover(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._work.running.discard(trial.config["group"])

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any) -> None:
        group, report = trial.config["group"], result["worker_results"]
        self._work.done(group)
        if report.gpu_problem:
            self._work.give_up_on_gpus(group)
            self._notes |= dict.fromkeys(group.places, f"{report.gpu_problem}. So the cells ran on CPUs.")
            report.gpu_problem = None  # Tune may show a result twice
        while report.results:
            self._deliver(*report.results.popitem())

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        cause = str(trial.get_pickled_error() or trial.get_error() or "").strip()[-500:]
        self._work.done(trial.config["group"])
        for number in trial.config["group"].places:
            self._deliver(number, Result(status="failed", error=f"its worker kept dying: {cause}"))

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        if self._raised:
            raise self._raised
        if not self._undelivered:
            raise _AllDelivered
        self._tick(len(self._work.running))

    def _deliver(self, number: int, result: Result) -> None:
        """Tune would take an exception here for the trial's own, and train it again."""
        if number not in self._undelivered:
            return
        self._undelivered.remove(number)
        result.note = self._notes.pop(number, result.note)
        try:
            self._finished(number, result)
        except Exception as error:
            self._raised = self._raised or error
