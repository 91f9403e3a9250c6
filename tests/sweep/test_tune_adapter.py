"""Each thing that the adapter assumes of Ray's private parts. These read Ray's classes, and start no Ray.

What the parts do together is tested on a real Ray in `test_service_on_ray.py` and `test_cluster.py`.
"""

import ast
import inspect
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import ray
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.core.generated.common_pb2 import ActorDiedErrorContext, NodeDeathInfo
from ray.exceptions import ActorDiedError, OutOfMemoryError
from ray.train import constants
from ray.train._internal.storage import StorageContext
from ray.tune.execution import tune_controller
from ray.tune.execution.class_cache import _ActorClassCache
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial
from ray.tune.utils.object_cache import _ObjectCache

from hyt_core.sweep.cluster import tune_adapter
from hyt_core.sweep.cluster.tune_adapter import Controller, ItemTrial
from tests.support import ROOT

OVERRIDDEN = {
    Controller: "is_finished checkpoint _maybe_update_trial_queue _cleanup_cached_actors _maybe_cache_trial_actor "
    "_maybe_reuse_cached_actor _schedule_trial_actor _actor_failed",
    ItemTrial: "get_trainable_cls update_last_result handle_error should_recover",
}
ATTRIBUTES = {
    TuneController: "_storage _actor_cache _class_cache _actor_manager _trial_to_actor _started_actors _staged_trials "
    "_resetting_trials _stopped_trials _failed_trials _trials _live_trials _trials_to_cache "
    "_insufficient_resources_manager _unstage_trial_with_resources",
    RayActorManager: "_live_actors_to_ray_actors_resources _actor_task_failed",
    _ObjectCache: "_cached_objects",
    _ActorClassCache: "_cache",
}
CALLS = [  # where Tune calls what the adapter overrides, or relies on
    (TuneController.step, "self._maybe_update_trial_queue()"),
    (TuneController.step, "self.checkpoint()"),
    (TuneController.step, "self.is_finished()"),
    (TuneController.step, "self._insufficient_resources_manager.on_no_available_trials("),
    (TuneController._process_trial_result, "trial.update_last_result(result)"),
    (TuneController._process_trial_failure, "trial.handle_error(exception)"),
    (TuneController._process_trial_failure, "trial.should_recover()"),
    (TuneController._schedule_trial_stop, "self._maybe_cache_trial_actor(trial)"),
    (TuneController._maybe_add_actors, "self._maybe_reuse_cached_actor("),
    (TuneController._schedule_trial_actor, "self._class_cache.get(trainable_cls)"),
    (TuneController._maybe_cache_trial_actor, "self._actor_cache.cache_object("),
    (ray.actor.ActorClass.remote, "self._default_options"),
    (StorageContext.experiment_driver_staging_path.fget, "Path(self._get_session_path(),"),
    (ray._private.worker.connect, "worker.gcs_client ="),
]


def each(table):
    return [(owner, name) for owner, names in table.items() for name in names.split()]


@pytest.mark.parametrize(("ours", "name"), each(OVERRIDDEN))
def test_an_overridden_method_exists_with_the_same_parameters(ours, name):
    own, inherited = (list(inspect.signature(getattr(cls, name)).parameters) for cls in (ours, ours.__base__))
    assert own == inherited


@pytest.mark.parametrize(("owner", "name"), each(ATTRIBUTES))
def test_a_private_attribute_exists(owner, name):
    assert hasattr(owner, name) or f"self.{name}" in inspect.getsource(owner.__init__)


@pytest.mark.parametrize(("function", "call"), CALLS, ids=[call for _, call in CALLS])
def test_tune_makes_a_call_that_the_adapter_relies_on(function, call):
    assert call in inspect.getsource(function)


@pytest.mark.parametrize("variable", tune_adapter._TUNE_SETTINGS)
def test_tune_reads_a_variable(variable):
    assert any(variable in inspect.getsource(module) for module in (tune_controller, constants))


def test_the_lists_above_have_every_private_name_that_the_adapter_uses():
    tree = ast.parse(inspect.getsource(tune_adapter))
    used = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    private = {name for name in used if name.startswith("_") and not name.startswith("__")}
    listed = {name for _, name in each(ATTRIBUTES) + each(OVERRIDDEN)}
    assert private - listed == {"_scratch", "_default_options", "_private"}  # our own, and two of `CALLS`
    for ours, names in OVERRIDDEN.items():
        overriding = {name for name in vars(ours) if hasattr(ours.__base__, name) and not name.startswith("__")}
        assert overriding == set(names.split())


def test_no_other_module_imports_a_private_part_of_tune():
    parts = ("ray.tune.execution", "ray.tune.experiment", "ray.train", "ray.air", "ray.autoscaler")
    importers = [path.name for path in ROOT.glob("hyt_core/**/*.py") if any(one in path.read_text() for one in parts)]
    assert importers == ["tune_adapter.py"]


def test_the_cache_keeps_a_worker_only_while_its_maximum_is_raised():
    cache = _ObjectCache(may_keep_one=False)
    assert not cache.cache_object("type", "first")
    cache.increase_max("type", 10)
    assert cache.cache_object("type", "second")
    cache.decrease_max("type", 10)
    assert (cache.pop_cached_object("type"), cache.pop_cached_object("type")) == ("second", None)


@pytest.mark.parametrize(
    ("reason", "message", "counts"),
    [
        (NodeDeathInfo.AUTOSCALER_DRAIN_PREEMPTED, "its node has died", False),
        (NodeDeathInfo.EXPECTED_TERMINATION, "the actor's node was terminated expectedly: received SIGTERM", False),
        (NodeDeathInfo.UNEXPECTED_TERMINATION, "the actor's node was terminated unexpectedly", True),
    ],
)
def test_only_a_death_without_notice_has_a_cause_that_counts(reason, message, counts):
    cause = ActorDiedErrorContext(
        actor_id=bytes(16), error_message=message, node_death_info=NodeDeathInfo(reason=reason)
    )
    trial = SimpleNamespace(status=Trial.ERROR, error=ActorDiedError(cause))
    assert bool(Controller.outcome(SimpleNamespace(_resetting_trials=[]), trial).death) == counts


def test_an_error_that_tune_does_not_know_is_a_worker_s_death():
    manager, task = mock.Mock(), mock.Mock()
    report, error = partial(RayActorManager._actor_task_failed, manager), OutOfMemoryError("it ran low on memory")
    with pytest.raises(RuntimeError, match="unexpected exception"):
        report(mock.Mock(), error)
    tune_adapter._as_a_death(report, tracked_actor_task=task, exception=error)
    assert "ran low on memory" in str(task._on_error.call_args.args[1])


def test_ray_s_head_words_an_orderly_stop_as_the_adapter_expects():
    program = Path(ray.__file__).parent / "core/src/ray/gcs/gcs_server"
    assert tune_adapter._NODE_WAS_STOPPED.encode() in program.read_bytes()
