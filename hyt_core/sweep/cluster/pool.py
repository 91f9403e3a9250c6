"""Ray Tune as a pool of warm workers, which lives as long as the scheduler and takes work items of any size.

`tune.run` expects an experiment with an end: it keeps every trial, and releases a worker unless a trial is waiting for
it. So this steps Tune's controller itself, and changes those two habits. That touches private parts of Tune, which is
why pyproject.toml holds Ray to one minor version.
"""

import logging
import os
import shutil
import tempfile
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ray
from ray import tune
from ray.autoscaler.v2.sdk import get_cluster_resource_state
from ray.train._internal.storage import StorageContext
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial

from hyt_core.data.corpus import Corpus
from hyt_core.models.kind import Activity
from hyt_core.sweep.cluster import inputs
from hyt_core.sweep.cluster.jobs import autoscales
from hyt_core.sweep.cluster.work_item import Outcome, WorkerType, WorkItem
from hyt_core.sweep.cluster.worker import Worker
from hyt_core.sweep.planning.placement import Capacity
from hyt_core.training.result import Result

_PLACING_SECONDS = 0.3  # after which a waiting trial gets the resources of idle workers of other types
_PAID_IDLE_SECONDS = 60  # for which an idle worker is kept where nodes come and go

_TUNE_SETTINGS = {
    "TUNE_FORCE_TRIAL_CLEANUP_S": "1",
    "TUNE_MAX_PENDING_TRIALS_PG": "1000000",  # the allocator hands out only what fits
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


class Pool:
    """Only `broadcast` may be called from other threads than the one that calls `step`."""

    def __init__(self) -> None:
        os.environ.update(_TUNE_SETTINGS)
        logging.getLogger("ray.tune").setLevel(logging.ERROR)
        self._scratch = Path(tempfile.mkdtemp(prefix="tune-", dir=ray.get_runtime_context().get_temp_dir()))
        self._storage = StorageContext(str(self._scratch), self._scratch.name)  # no checkpoint is ever written there
        self._tune = _Controller(self._storage)
        self._trials: dict[WorkItem, Trial] = {}
        self._since: dict[WorkItem, float] = {}  # when it was added, or once it runs, when it started
        self._last_busy = self._last_look = time.monotonic()
        self.running: set[WorkItem] = set()  # the others wait for a worker

    def capacity(self) -> Capacity:
        return Capacity([node["Resources"] for node in ray.nodes() if node["Alive"]], autoscales())

    def broadcast(self, held: Corpus | str) -> Any:
        return inputs.broadcast(held)

    def idle_workers(self) -> Counter[WorkerType]:
        return self._tune.idle_workers()

    def start(self, item: WorkItem) -> None:
        trial = _Trial(
            "hyt",
            stub=True,
            config={"item": item},
            storage=self._storage,
            placement_group_factory=_Resources(item.worker),
            trial_dirname_creator=lambda trial: trial.trial_id,
        )
        self._trials[item] = trial
        self._since[item] = time.monotonic()
        self._tune.add_trial(trial)

    def abandon(self, item: WorkItem) -> None:
        """Stop a work item at once. If it has a worker, that is killed."""
        self._tune.abandon(self._trials.pop(item))
        del self._since[item]
        self.running.discard(item)

    def step(self) -> list[tuple[WorkItem, Outcome]]:
        """Wait up to 0.1 s for Ray, and return the items that have ended."""
        self._tune.step()
        now = time.monotonic()
        ended = []
        for item, trial in list(self._trials.items()):
            if trial.status == Trial.RUNNING and item not in self.running:
                self.running.add(item)
                self._since[item] = now
            if trial.is_finished():
                ended.append((item, self._tune.outcome(trial)))
            elif item in self.running and item.timeout and now - self._since[item] > item.timeout:
                error = f"stopped after {item.timeout:g} s, by resources.trial_timeout"
                ended.append((item, Outcome([Result(status="failed", error=error) for _ in item.cells])))
        for item, _ in ended:
            self.abandon(item)
        self._tune.forget_finished_trials()
        self._release_workers(now)
        return ended

    def activities(self) -> dict[WorkItem, Activity | None]:
        """Return what each running item has last said that it is doing."""
        return {item: self._trials[item].last_result.get("activity") for item in self.running}

    def close(self) -> None:
        """Remove Tune's folders, for a head may run for months. The workers end with this process."""
        for folder in (self._scratch, Path(self._storage.experiment_driver_staging_path).parent):
            shutil.rmtree(folder, ignore_errors=True)

    def _release_workers(self, now: float) -> None:
        """Keep idle workers warm, unless our trials or another program on the cluster want their resources."""
        if self._trials:
            self._last_busy = now
        idle = self.idle_workers()
        if not idle:
            return
        waiting = (item for item, since in self._since.items() if now - since > _PLACING_SECONDS)
        unplaced = {item.worker for item in waiting if not self._tune.is_placed(self._trials[item])}
        if unplaced:
            self._tune.release(idle.keys() - unplaced)
        elif now - self._last_look > 1 and now - self._last_busy > 1:
            self._last_look = now
            if _others_wait_for_resources() or (autoscales() and now - self._last_busy > _PAID_IDLE_SECONDS):
                self._tune.release(set(idle))


def _others_wait_for_resources() -> bool:
    state = get_cluster_resource_state(ray._private.worker.global_worker.gcs_client)
    return bool(state.pending_resource_requests or state.pending_gang_resource_requests)


class _Trial(Trial):  # type: ignore[misc]
    """Tune's own would ask the head for its trainable by name, several times a trial. `stub` skips the first."""

    def get_trainable_cls(self) -> type[Worker]:
        return Worker


class _Resources(tune.PlacementGroupFactory):  # type: ignore[misc]
    """Tune reuses a worker for equal resources, so these are equal only for equal types of worker."""

    def __init__(self, worker_type: WorkerType) -> None:
        super().__init__([{"CPU": worker_type.cpus, "GPU": worker_type.gpus}])
        self.worker_type = worker_type

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Resources) and self.worker_type == other.worker_type

    def __hash__(self) -> int:
        return hash(self.worker_type)


class _Controller(TuneController):  # type: ignore[misc]
    """An experiment that never ends, to which trials are added from outside."""

    def __init__(self, storage: StorageContext) -> None:
        super().__init__(storage=storage, reuse_actors=True)
        # After a minute with no worker, Tune's own would warn about the first trial, and crash when there is none.
        self._insufficient_resources_manager = SimpleNamespace(on_no_available_trials=lambda trials: None)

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

    def outcome(self, trial: Trial) -> Outcome:
        if trial.status == Trial.TERMINATED:
            outcome: Outcome = trial.last_result["outcome"]
            return outcome
        if trial in self._resetting_trials:  # it was given an idle worker that had died
            return Outcome(death="")
        return Outcome(death=str(trial.get_pickled_error() or trial.get_error() or "unknown").strip()[-500:])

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
