"""`run_sweep`: submit a sweep, see that the store has a scheduler, and follow the sweep to the end."""

import os
import socket
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from hyt_core.models.code.sources import RUNS_FOR_A_SWEEP
from hyt_core.models.kind import Activity
from hyt_core.results.sweep import Sweep
from hyt_core.results.text.failures import failure_lines
from hyt_core.results.text.running import running_lines
from hyt_core.settings import InputError
from hyt_core.store import Store, StoreError
from hyt_core.store.records import HEARTBEAT_SECONDS, Definition, Heartbeat, Status, SweepRecord
from hyt_core.sweep.cluster.child_process import ChildProcess
from hyt_core.sweep.cluster.jobs import ClusterError, Jobs, SchedulerJob, given_address, scheduler_arguments
from hyt_core.sweep.cluster.offline import client_variables, offline_environment
from hyt_core.sweep.dry_run import DryRun, check_capacity, estimate
from hyt_core.sweep.head_start import compiling_ahead
from hyt_core.sweep.planning.placement import Capacity, usable_cpus, usable_memory
from hyt_core.sweep.planning.plan import Access, Plan, make_plan
from hyt_core.sweep.planning.spec import parse_spec
from hyt_core.sweep.planning.spec.files import read_spec_file
from hyt_core.sweep.scheduling import lifecycle
from hyt_core.sweep.scheduling.supervisor import Supervisor

_MOST_LINES = 8

SpecSource = Mapping[str, Any] | str | os.PathLike[str]
Watcher = Callable[[Status], list[str]]  # gives lines to print above the progress bar


def run_sweep(spec: SpecSource, store: str | os.PathLike[str] | None = None, *, progress: bool = True) -> Sweep:
    """Train the cells of `spec`, a mapping or a YAML or JSON file, that are not in the store yet.

    If the store has a scheduler at work, the sweep shares its workers. Otherwise it runs on `$RAY_ADDRESS`, or else on
    a Ray of its own. A bad spec raises `InputError`. Failed trials do not raise: check the result's `state`. After a
    `KeyboardInterrupt`, the same call carries on.
    """
    return follow_sweep(*plan_sweep(spec, store), progress=progress)


def follow_sweep(opened: Store, plan: Plan, *, progress: bool = True, watch: Watcher | None = None) -> Sweep:
    """Submit a planned sweep, and wait for its end."""
    address = given_address()

    def admit() -> None:
        capacity = None if opened.read_presence("scheduler") else _capacity(plan, address)
        if capacity:
            check_capacity(plan, capacity)

    record = lifecycle.submit(opened, plan, Heartbeat.now(), admit)
    sweep_id = record.id
    trains_here = address is None and record.state not in lifecycle.ENDED and not opened.read_presence("scheduler")
    with (
        compiling_ahead(opened, plan.definition) if trains_here else nullcontext(),
        _Bar(plan, watch, disable=not progress) as bar,
    ):
        _follow(opened, sweep_id, address, bar)
    sweep = Sweep(opened, sweep_id)
    if progress and sweep.status.trials.failed:
        print(*failure_lines(sweep.trials), sep="\n", file=sys.stderr)
    return sweep


def estimate_sweep(spec: SpecSource, store: str | os.PathLike[str] | None = None) -> DryRun:
    opened, plan = plan_sweep(spec, store)
    return estimate(opened, plan, _capacity(plan, given_address()))


def plan_sweep(spec: SpecSource, store: str | os.PathLike[str] | None) -> tuple[Store, Plan]:
    if os.environ.get(RUNS_FOR_A_SWEEP):
        raise InputError('a trial cannot start a sweep; put run_sweep under `if __name__ == "__main__":`')
    parsed = parse_spec(read_spec_file(Path(spec)) if isinstance(spec, str | os.PathLike) else spec)
    opened = Store(store)
    return opened, make_plan(parsed, opened, Access())


def _capacity(plan: Plan, address: str | None) -> Capacity | None:
    """Return the cluster's resources, or None if it has no dashboard; the scheduler then checks them."""
    if address is None:
        return _local_capacity(plan.definition)
    host, _, port = address.rpartition(":")
    if "://" not in address and port.isdigit():
        try:
            socket.create_connection((host, int(port)), timeout=5).close()
        except OSError as error:
            raise ClusterError(
                f"Ray at {address} (RAY_ADDRESS) cannot be reached: {error.strerror or error}"
            ) from error
    try:
        return Jobs(address).capacity()
    except ClusterError:
        if "://" in address:
            raise
        return None


def _local_capacity(definition: Definition) -> Capacity:
    """Return what a Ray on this machine would find. Ray is slow to import, so it is asked only if it matters."""
    gpus = 0
    if any(asked.device == "cuda" or asked.gpus for asked in map(definition.resources, definition.variants)):
        from hyt_core.sweep.cluster.driver import local_gpus

        gpus = local_gpus()[0]
    return Capacity([{"CPU": usable_cpus(), "GPU": gpus, "memory": usable_memory()}])


def _start_scheduler(store: Store, sweep_id: str, address: str | None) -> ChildProcess | SchedulerJob:
    if address and "://" in address:
        return SchedulerJob(Jobs(address), store.uri, sweep_id)
    command = [sys.executable, *scheduler_arguments(store.uri, sweep_id)]
    if address:
        return ChildProcess(lambda _: (command, {**os.environ, **client_variables(address), "RAY_ADDRESS": address}))
    return ChildProcess(lambda scratch: ([*command, "--local-ray", str(scratch)], offline_environment(scratch)))


def _follow(store: Store, sweep_id: str, address: str | None, bar: "_Bar") -> None:
    """Show progress until the sweep ends, starting a scheduler whenever the store has none."""
    supervisor = Supervisor(store, lambda: _start_scheduler(store, sweep_id, address))
    last_beat = time.monotonic()
    try:
        record = store.record(sweep_id)
        while record.state not in lifecycle.ENDED:
            bar.show(record.status())
            if record.state != "running" and time.monotonic() - last_beat > HEARTBEAT_SECONDS:
                last_beat = time.monotonic()
                _stay_attended(store, record)
            supervisor.step([record])
            time.sleep(0.2)
            record = store.record(sweep_id)
        bar.show(record.status())
        _raise_if_refused(record)
    finally:
        try:
            with suppress(StoreError, InputError):
                _stop_if_ours(store, sweep_id)
            with suppress(StoreError):
                supervisor.leave([sweep_id])
        finally:
            supervisor.stop()


def _stay_attended(store: Store, record: SweepRecord) -> None:
    """Renew this process' claim on a waiting sweep, or make one if its owner or its service has gone."""
    if record.awaits_its_owner or (record.awaits_the_service and store.read_presence("service")):
        lifecycle.renew_request(store, record)
    else:
        lifecycle.adopt(store, record)


def _stop_if_ours(store: Store, sweep_id: str) -> None:
    """Leave an unfinished sweep of this process `interrupted`, and wait until its tables are written."""
    record = store.record(sweep_id)
    if record.state not in lifecycle.ENDED:
        lifecycle.renew_request(store, record, leaving=True)
        lifecycle.wait_until_stopped(store, sweep_id)


def _raise_if_refused(record: SweepRecord) -> None:
    """Raise the scheduler's own `InputError` if the cluster could not give the resources that the spec asks for."""
    progress = record.current
    if progress and progress.error and progress.error_field:
        raise InputError(progress.error.removeprefix(f"{progress.error_field}: "), progress.error_field)


def _described(activity: Activity) -> str:
    if not activity.total:
        return activity.what
    layout = "{desc} |{bar:10}| {n:,}/{total:,}"
    return tqdm.format_meter(activity.done, activity.total, 0, prefix=activity.what, bar_format=layout)


class _Bar:
    """A progress bar on a terminal; in a log, a line now and then."""

    def __init__(self, plan: Plan, watch: Watcher | None, *, disable: bool) -> None:
        self._watch = watch
        self._live = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._disabled = disable
        self._last = (0.0, "")
        self._lines: list[Any] = []  # under the bar, one for each long trial
        layout = "{desc} {bar} {n}/{total} trials, {elapsed}{postfix}"
        definition = plan.definition
        self._bar = tqdm(
            total=definition.total, desc=definition.id, bar_format=layout, disable=disable or not self._live
        )

    def __enter__(self) -> "_Bar":
        return self

    def __exit__(self, *_: object) -> None:
        for bar in (*reversed(self._lines), self._bar):
            bar.close()

    def show(self, status: Status) -> None:
        for line in self._watch(status) if self._watch else ():
            tqdm.write(line, file=sys.stderr)
        done = status.trials.total - status.trials.pending
        note = str(status.state)
        if status.waiting_for:
            note = f"waiting for {status.waiting_for}"
        elif status.activity:
            note = _described(status.activity)
        elif status.seconds_left is not None:
            note = f"about {tqdm.format_interval(status.seconds_left)} left"
        lines = running_lines(status)[:_MOST_LINES]
        if self._live:
            for place in range(len(self._lines), 0 if self._disabled else len(lines)):
                self._lines.append(tqdm(bar_format="  {desc}", position=place + 1, leave=False, dynamic_ncols=True))
            for place, shown in enumerate(self._lines):
                shown.set_description_str(lines[place] if place < len(lines) else "")
            self._bar.n, self._bar.total = done, status.trials.total
            self._bar.set_postfix_str(note)
        elif not self._disabled and (status.state != self._last[1] or time.monotonic() - self._last[0] > 10):
            self._last = time.monotonic(), status.state
            print(f"{status.id} {done}/{status.trials.total} trials, {note}", file=sys.stderr)
            print(*(f"  {line}\n" for line in lines), sep="", end="", file=sys.stderr, flush=True)
