"""What the store knows about a sweep, and the state that follows from it.

No file has two kinds of writer, so none needs a lock:

- `sweep.json`, the definition, never changes;
- `request.json` is written by whoever submits or resumes, with a new token each time;
- `cancel.json` names a token that is no longer wanted;
- `progress.json` is written by the scheduler, and names the token that it serves.

A state is never stored as the truth. It is derived from these, and from whether their writers are still alive.
"""

import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import psutil

from hyt_core.models.kind import Activity
from hyt_core.models.registry import MODELS
from hyt_core.settings import InputError, Settings
from hyt_core.settings.errors import NeedsNewerRelease, quoted
from hyt_core.settings.sweep import Precision, Resources, Spec, first_seeds, possible_seeds
from hyt_core.settings.trial import UnitName, check_known_keys, from_stored
from hyt_core.settings.variant import Variant
from hyt_core.tasks.registry import TASKS

State = Literal["queued", "running", "succeeded", "failed", "cancelled", "interrupted"]

_Part = TypeVar("_Part")

HEARTBEAT_SECONDS = 2
SILENT_SECONDS = 20  # a writer that has been silent for this long is taken for dead
FOR_THE_SERVICE = "service"


@dataclass(frozen=True, kw_only=True)
class Definition:
    id: str
    created: float
    spec: dict[str, Any]  # resolved
    variants: list[Variant]
    notices: list[str]  # about how the data was read
    numerics_version: int = 1

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Parse `sweep.json`. Raises `NeedsNewerRelease` if it holds anything that this release does not know."""
        definition = _build(cls, stored)
        variants = [_build(Variant, item, settings=Settings.from_dict(item["settings"])) for item in stored["variants"]]
        for variant in variants:
            for registry in (TASKS, MODELS):
                name = variant.settings.value(registry.setting)
                if name is not None and name not in registry.all():
                    advice = f"if it is your own, list its module in {registry.variable}"
                    raise NeedsNewerRelease(f"the {registry.setting.removesuffix('.kind')} {quoted(name)} ({advice})")
        of_a_variant = stored["variants"][0]["settings"]  # it has the defaults that a spec of several models leaves out
        whole = {section: of_a_variant[section] | definition.spec[section] for section in ("model", "train")}
        from_stored(Spec, definition.spec | whole)
        from_stored(Precision, definition.spec.get("precision") or {}, "precision.")
        return replace(definition, variants=variants)

    @property
    def precision(self) -> Precision | None:
        stored = self.spec.get("precision")
        return from_stored(Precision, stored, "precision.") if stored else None

    @property
    def seeds(self) -> list[int]:
        """The seeds that it reports whatever the results. `precision` may add more."""
        return first_seeds(self.spec["seeds"], self.precision)

    @property
    def possible_seeds(self) -> list[int]:
        return possible_seeds(self.spec["seeds"], self.precision)

    @property
    def unit(self) -> UnitName:
        return self.variants[0].settings.data.unit

    def resources(self, variant: Variant) -> Resources:
        """Return what a variant's trials ask for: the spec's resources, with its arm's changes."""
        of_the_arm = self.spec["arms"][variant.arm].get("resources", {}) if variant.arm else {}
        return Resources(**self.spec["resources"] | of_the_arm)

    @property
    def inputs(self) -> list[str]:
        """The digests of its corpora, and of its custom models' source."""
        return sorted(
            {name for variant in self.variants for name in (variant.fingerprint, variant.factory_digest) if name}
        )

    @property
    def total(self) -> int:
        """The number of trials, with each candidate of `tune` that is trained. `precision` may add more."""
        seeds = len(self.seeds)
        return sum(variant.trial_count(seeds) for variant in self.variants)


@dataclass(frozen=True, kw_only=True)
class Counts:
    total: int = 0
    ok: int = 0
    diverged: int = 0
    failed: int = 0
    pending: int = 0
    reused: int = 0  # of the ok and diverged, those that another sweep trained


@dataclass(frozen=True, kw_only=True)
class Heartbeat:
    """A process, and when it last showed a sign of life."""

    host: str
    pid: int
    seen: float

    @classmethod
    def now(cls) -> Self:
        return cls(host=_host(), pid=os.getpid(), seen=time.time())

    def is_alive(self) -> bool:
        return time.time() - self.seen <= SILENT_SECONDS and not self.is_gone()

    def is_gone(self) -> bool:
        """Tell whether the process is known to have ended, which only its own machine can know."""
        if self.host != _host():
            return False
        try:
            process = psutil.Process(self.pid)
            is_another = bool(self.seen) and process.create_time() > self.seen + 60  # which has been given the same id
            return bool(is_another or process.status() == psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            return True


def _host() -> str:
    """Name this machine and its PID namespace, since containers may share a host name and not their process ids."""
    with suppress(OSError):
        return f"{socket.gethostname()} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()


@dataclass(frozen=True, kw_only=True)
class Presence:
    """What a live scheduler or service tells the store's readers."""

    writer: Heartbeat
    waits_for: str | None = None  # what holds up every sweep
    started_for: str | None = None  # a scheduler's sweep, or FOR_THE_SERVICE
    sweeps: list[str] = field(default_factory=list)  # that the scheduler has taken up
    declined: dict[str, str] = field(default_factory=dict)  # sweeps that it cannot train, and why

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Parse the file. What a later release may have added is passed over."""
        known = {item.name: stored[item.name] for item in fields(cls) if item.name in stored}
        known["writer"] = Heartbeat(**stored["writer"])
        return cls(**known)


@dataclass(frozen=True, kw_only=True)
class Workplace:
    """Where a custom model was submitted from, so that a scheduler started elsewhere finds what it imports."""

    folder: str
    import_path: list[str]
    packages: dict[str, Any]  # of a Ray job's runtime environment: working_dir and py_modules
    is_portable: bool  # false if the job's environment holds more, such as variables, which may be secret


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    token: str
    queued_at: float
    counts: Counts
    owner: Heartbeat | None  # the process that sees to a scheduler; None leaves that to the service
    workplace: Workplace | None = None

    @property
    def owner_has_left(self) -> bool:
        """Whether its owner stopped it on purpose, as with Ctrl-C."""
        return self.owner is not None and self.owner.seen == 0


@dataclass(frozen=True, kw_only=True)
class RunningTrial:
    """A trial that has been on a worker for some seconds. One that takes no steps, or reports none, has no step."""

    trial_id: str
    arm: str | None
    curvature: float
    tokens: int
    seed: int
    step: int | None = None
    steps: int | None = None  # unless it stops early. A function's are not known
    scores: dict[str, float] = field(default_factory=dict)  # the latest of each
    seconds_left: float | None = None
    checkpoint_step: int | None = None  # from which it would go on


@dataclass(frozen=True, kw_only=True)
class Progress:
    token: str
    state: State
    counts: Counts
    writer: Heartbeat
    error: str | None = None
    error_field: str | None = None  # the spec's key at fault
    waiting_for: str | None = None
    seconds_left: float | None = None
    warnings: list[str] = field(default_factory=list)
    activity: Activity | None = None
    running: list[RunningTrial] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Status:
    id: str
    name: str | None
    state: State
    spec: dict[str, Any]
    trials: Counts
    error: str | None = None
    created: float = 0  # seconds since 1970
    seconds_left: float | None = None
    waiting_for: str | None = None
    warnings: list[str] = field(default_factory=list)
    results: str = ""  # where trials.parquet is
    unit: UnitName = "tokens"  # what its training sizes count
    activity: Activity | None = None  # long work inside a running trial, such as encoding
    running: list[RunningTrial] = field(default_factory=list)  # up to 32, those with the longest to go first


@dataclass(frozen=True, kw_only=True)
class SweepRecord:
    id: str
    definition: Definition | None = None  # None if its file is damaged, unreadable or too new
    request: RunRequest | None = None
    cancelled_token: str | None = None
    progress: Progress | None = None
    results: str = ""
    unreadable: str | None = None  # why its files could not be read
    too_new: NeedsNewerRelease | None = None  # a later release wrote it, so nothing may change it
    waits_for: str | None = None  # why no scheduler is running it yet

    @property
    def current(self) -> Progress | None:
        """Progress on the latest request."""
        return self.progress if self.progress and self.request and self.progress.token == self.request.token else None

    @property
    def is_being_run(self) -> bool:
        return bool(self.progress and self.progress.state == "running" and self.progress.writer.is_alive())

    @property
    def state(self) -> State:
        request, current = self.request, self.current
        if self.definition is None:
            return "failed"
        if request is None:
            return "interrupted"
        if current and current.state in ("succeeded", "failed"):
            return current.state
        if self.cancelled_token == request.token:
            return "cancelled"
        if current:
            return "running" if self.is_being_run else "interrupted"
        return "queued" if request.owner is None or request.owner.is_alive() else "interrupted"

    @property
    def is_waiting(self) -> bool:
        """Whether it is unfinished and still wanted, and no scheduler runs it. One stopped on purpose stays stopped."""
        return self.state in ("queued", "interrupted") and self.request is not None and not self.request.owner_has_left

    @property
    def awaits_its_owner(self) -> bool:
        return bool(self.is_waiting and self.request and self.request.owner and self.request.owner.is_alive())

    @property
    def awaits_the_service(self) -> bool:
        """Whether it is the service's own sweep, or one whose scheduler and owner have both crashed."""
        crashed = self.current is not None and self.current.state == "running" and not self.awaits_its_owner
        return self.is_waiting and (crashed or (self.request is not None and self.request.owner is None))

    def with_reason_for_waiting(self, scheduler: Presence | None, service: Presence | None, silent: str | None) -> Self:
        starter = None if self.awaits_its_owner else service
        is_served = scheduler is not None and (scheduler.started_for == FOR_THE_SERVICE or self.id in scheduler.sweeps)
        if not (self.awaits_its_owner or service or is_served):
            reason = "a service on this store; none is running"
        elif scheduler is None:
            reason = (starter and starter.waits_for) or silent or "the scheduler to start"
        elif self.id in scheduler.declined:
            reason = (
                f"the running scheduler to finish its sweeps. It cannot train this one: {scheduler.declined[self.id]}"
            )
        elif self.id in scheduler.sweeps:
            reason = "the scheduler to read its stored trials"
        else:
            reason = scheduler.waits_for or "the scheduler to take it up"
        return replace(self, waits_for=reason)

    def status(self) -> Status:
        definition, state, current = self.definition, self.state, self.current
        if definition is None:
            damaged = "sweep.json is damaged. Submit the same spec again to restore it; its trials are kept."
            error = str(self.too_new or self.unreadable or damaged)
            return Status(id=self.id, name=None, state=state, spec={}, trials=Counts(), error=error)
        latest = current or self.request or self.progress
        running = current if state == "running" else None
        return Status(
            id=self.id,
            name=definition.spec["name"],
            state=state,
            spec=definition.spec,
            trials=latest.counts if latest else Counts(total=definition.total, pending=definition.total),
            error=current.error if current else None,
            created=definition.created,
            seconds_left=running.seconds_left if running else None,
            waiting_for=running.waiting_for if running else self.waits_for,
            warnings=definition.notices + (current.warnings if current else []),
            results=self.results,
            unit=definition.unit,
            activity=running.activity if running else None,
            running=running.running if running else [],
        )


def definition_of(record: SweepRecord) -> Definition:
    if record.definition is None:
        raise InputError(f"sweep {record.id}: {record.status().error}")
    return record.definition


def parse_part(name: str, stored: Any) -> Any:
    """Build the object in one of a sweep's record files."""
    if name == "sweep.json":
        return Definition.from_dict(stored)
    if name == "cancel.json":
        return str(stored["token"])
    counts = _build(Counts, stored["counts"])
    if name == "request.json":
        owner = stored["owner"] and _build(Heartbeat, stored["owner"])
        workplace = stored.get("workplace") and _build(Workplace, stored["workplace"])
        return _build(RunRequest, stored, counts=counts, owner=owner, workplace=workplace)
    activity = stored.get("activity") and _build(Activity, stored["activity"])
    running = [_build(RunningTrial, one) for one in stored.get("running", ())]
    writer = _build(Heartbeat, stored["writer"])
    return _build(Progress, stored, counts=counts, writer=writer, activity=activity, running=running)


def _build(cls: type[_Part], stored: dict[str, Any], **parsed: Any) -> _Part:
    check_known_keys(cls, stored)
    return cls(**stored | parsed)
