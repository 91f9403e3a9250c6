"""All that touches the private parts of Ray. `tests/sweep/test_tune_adapter.py` has a test for each thing it assumes.

A `Tuner` is for an experiment with an end: it keeps every trial, and releases a worker unless a trial is waiting for
it. So this steps Tune's controller itself, and changes those two habits. That is why Ray is held to one minor version.
"""

import logging
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ray
from ray import tune
from ray.autoscaler.v2.sdk import get_cluster_resource_state
from ray.exceptions import RayActorError, RayTaskError
from ray.train._internal.storage import StorageContext
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial

from hyt_core.sweep.cluster.work_item import News, Outcome, WorkerType, WorkItem
from hyt_core.sweep.cluster.worker import Worker

_TUNE_SETTINGS = {
    "TUNE_FORCE_TRIAL_CLEANUP_S": "1",
    "TUNE_MAX_PENDING_TRIALS_PG": "1000000",  # the allocator hands out only what fits
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}
_NODE_WAS_STOPPED = "node was terminated expectedly"  # in Ray's error, as after Slurm's or Kubernetes' SIGTERM


def others_wait_for_resources() -> bool:
    state = get_cluster_resource_state(ray._private.worker.global_worker.gcs_client)
    return bool(state.pending_resource_requests or state.pending_gang_resource_requests)


def _as_a_death(report: Callable[..., None], tracked_actor_task: Any, exception: Exception) -> None:
    """Tune knows two kinds of error, and any other would end the scheduler: that of Ray's memory monitor, say."""
    is_known = isinstance(exception, RayActorError | RayTaskError)
    report(tracked_actor_task, exception if is_known else RayActorError(error_msg=str(exception)[:500]))


class ItemTrial(Trial):  # type: ignore[misc]
    """The Tune trial of one work item."""

    error: BaseException | None = None

    def __init__(self, item: WorkItem, storage: StorageContext) -> None:
        super().__init__(
            "hyt",
            stub=True,
            config={"item": item},
            storage=storage,
            placement_group_factory=_Resources(item.worker),
            trial_dirname_creator=lambda trial: trial.trial_id,
        )
        self.news: list[News] = []  # that has not been taken yet

    @property
    def is_running(self) -> bool:
        return bool(self.status == Trial.RUNNING)

    def get_trainable_cls(self) -> type[Worker]:
        """Tune's own would ask the head for its trainable by name, several times a trial. `stub` skips the first."""
        return Worker

    def update_last_result(self, result: dict[str, Any]) -> None:
        if "news" in result:
            self.news.append(result.pop("news"))  # or Tune would hold on to a checkpoint
        super().update_last_result(result)

    def handle_error(self, exc: BaseException | None = None) -> None:
        self.error = exc

    def should_recover(self) -> bool:
        """Tune would start a pre-empted trial again by itself, from the checkpoint that its work item first had."""
        return False


class _Resources(tune.PlacementGroupFactory):  # type: ignore[misc]
    """Tune reuses a worker for equal resources, so these are equal only for equal types of worker."""

    def __init__(self, worker_type: WorkerType) -> None:
        super().__init__([{"CPU": worker_type.cpus, "GPU": worker_type.gpus}])
        self.worker_type = worker_type

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Resources) and self.worker_type == other.worker_type

    def __hash__(self) -> int:
        return hash(self.worker_type)


class Controller(TuneController):  # type: ignore[misc]
    """An experiment that never ends, to which trials are added from outside."""

    def __init__(self) -> None:
        os.environ.update(_TUNE_SETTINGS)
        logging.getLogger("ray.tune").setLevel(logging.ERROR)
        self._scratch = Path(tempfile.mkdtemp(prefix="tune-", dir=ray.get_runtime_context().get_temp_dir()))
        storage = StorageContext(str(self._scratch), self._scratch.name)  # checkpoints go to the store, and not there
        super().__init__(storage=storage, reuse_actors=True)
        # After a minute with no worker, Tune's own would warn about the first trial, and crash when there is none.
        self._insufficient_resources_manager = SimpleNamespace(on_no_available_trials=lambda trials: None)
        self._actor_manager._actor_task_failed = partial(_as_a_death, self._actor_manager._actor_task_failed)

    def start(self, item: WorkItem) -> ItemTrial:
        trial = ItemTrial(item, self._storage)
        self.add_trial(trial)
        return trial

    def remove_folders(self) -> None:
        """Remove Tune's folders, for a head may run for months."""
        for folder in (self._scratch, Path(self._storage.experiment_driver_staging_path).parent):
            shutil.rmtree(folder, ignore_errors=True)

    def idle_workers(self) -> Counter[WorkerType]:
        return +Counter({key.worker_type: len(workers) for key, workers in self._actor_cache._cached_objects.items()})

    def is_placed(self, trial: Trial) -> bool:
        """Tell whether Ray has placed a trial's worker, which may still be starting."""
        return trial in self._trial_to_actor and bool(self._actor_manager.is_actor_started(self._trial_to_actor[trial]))

    def release(self, types: set[WorkerType]) -> None:
        for worker_type in types:
            for worker in iter(partial(self._actor_cache.pop_cached_object, _Resources(worker_type)), None):
                worker.set_on_error(None)
                self._actor_manager.remove_actor(worker, kill=True)
                self._started_actors.discard(worker)

    def abandon(self, trial: Trial) -> None:
        if self.is_placed(trial):  # Tune would ask the worker to stop, which it does only after the trial
            ray.kill(self._actor_manager._live_actors_to_ray_actors_resources[self._trial_to_actor[trial]][0])
            trial.config["abandoned"] = True
        elif not trial.is_finished():
            if trial in self._staged_trials:
                self._unstage_trial_with_resources(trial)
            self.stop_trial(trial)

    def outcome(self, trial: ItemTrial) -> Outcome:
        if trial.status == Trial.TERMINATED:
            outcome: Outcome = trial.last_result["outcome"]
            return outcome
        was_given_a_dead_worker = trial in self._resetting_trials
        cause = str(trial.error or "unknown").strip()
        was_preempted = isinstance(trial.error, RayActorError) and (trial.error.preempted or _NODE_WAS_STOPPED in cause)
        return Outcome(death="" if was_given_a_dead_worker or was_preempted else cause[-500:])

    def forget_finished_trials(self) -> None:
        finished = self._stopped_trials | self._failed_trials
        if finished:
            self._trials: list[Trial] = [trial for trial in self._trials if trial not in finished]
            for held in (self._live_trials, self._trials_to_cache, self._resetting_trials):
                held -= finished
            self._stopped_trials.clear()
            self._failed_trials.clear()
        for trial in finished:
            if trial.relative_logdir:
                shutil.rmtree(trial.local_path, ignore_errors=True)

    def is_finished(self) -> bool:
        return False

    def checkpoint(self, force: bool = False, wait: bool = False) -> None:
        """The store is the only record."""

    def _maybe_update_trial_queue(self) -> None:
        """There is no search algorithm to ask."""

    def _cleanup_cached_actors(self, force_all: bool = False) -> None:
        """The pool decides when to `release` workers."""

    def _maybe_cache_trial_actor(self, trial: Trial) -> bool:
        """Keep every sound worker, whether or not a trial is waiting for it."""
        self._actor_cache.increase_max(trial.placement_group_factory, 10**6)
        try:
            return not trial.config.get("abandoned") and bool(super()._maybe_cache_trial_actor(trial))
        finally:
            self._actor_cache.decrease_max(trial.placement_group_factory, 10**6)

    def _maybe_reuse_cached_actor(self, trial: Trial) -> bool:
        """Let a trial wait for its own worker once that is starting, or the second worker would never get warm."""
        return not self.is_placed(trial) and bool(super()._maybe_reuse_cached_actor(trial))

    def _schedule_trial_actor(self, trial: Trial) -> None:
        """Start the workers for a Ray job's custom model in that job's packages."""
        workplace = trial.placement_group_factory.worker_type.workplace
        usual = self._class_cache.get(trial.get_trainable_cls())
        if workplace and workplace.packages:
            environment = usual._default_options["runtime_env"] | workplace.packages
            self._class_cache._cache[trial.get_trainable_cls()] = ray.remote(runtime_env=environment)(Worker)
        try:
            super()._schedule_trial_actor(trial)
        finally:
            self._class_cache._cache[trial.get_trainable_cls()] = usual

    def _actor_failed(self, tracked_actor: Any, exception: Exception) -> None:
        with suppress(KeyError):  # a worker that had no trial
            super()._actor_failed(tracked_actor, exception)
