"""Routes that submit sweeps, follow them and change their state."""

import asyncio
import logging
from collections.abc import AsyncIterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent

from hyt_core.settings import InputError
from hyt_core.store import NoSuchSweep, StoreError
from hyt_core.store.records import Status, SweepRecord
from hyt_core.sweep.cluster.jobs import ClusterError
from hyt_core.sweep.dry_run import DryRun, check_capacity, estimate
from hyt_core.sweep.planning.placement import Capacity
from hyt_core.sweep.planning.plan import make_plan
from hyt_core.sweep.planning.spec import parse_spec
from hyt_core.sweep.planning.spec.files import parse_spec_text
from hyt_core.sweep.scheduling import lifecycle
from hyt_service.api import lanes
from hyt_service.api.context import Context, Service, SweepId, json_response
from hyt_service.presets import PRESETS
from hyt_service.serialise import json_bytes

log = logging.getLogger(__name__)
router = APIRouter(prefix="/sweeps", tags=["Sweeps"])

MAX_QUEUED = 100

_SPEC = {
    "schema": {"$ref": "#/components/schemas/Spec"},
    "examples": {name: {"value": spec} for name, spec in PRESETS.items()},
}


@dataclass(frozen=True)
class Sweeps:
    sweeps: list[Status]


async def spec_in_body(request: Request) -> object:
    name = "body.json" if "json" in request.headers.get("content-type", "") else "the body"
    try:
        return await run_in_threadpool(parse_spec_text, (await request.body()).decode("utf-8-sig"), name)
    except (InputError, UnicodeDecodeError) as error:
        raise HTTPException(400, str(error).replace("body.json", "the body")) from None


def _record(service: Service, sweep_id: SweepId) -> SweepRecord:
    return service.store.record(sweep_id)


Existing = Annotated[SweepRecord, Depends(_record)]


@router.post(
    "",
    status_code=202,
    response_model=Status,
    responses={200: {"model": DryRun, "description": "The plan of a dry run"}},
    openapi_extra={"requestBody": {"required": True, "content": {"application/json": _SPEC}}},
)
@lanes.submissions
def submit_sweep(
    service: Service,
    spec: Annotated[object, Depends(spec_in_body)],
    dry_run: Annotated[bool, Query(description="Only check the spec and estimate its cost.")] = False,
) -> Response:
    """Queues a sweep, given as JSON or YAML. The same spec again gives the same sweep, and resumes it."""
    plan = make_plan(parse_spec(spec), service.store, service.access)
    capacity = _capacity(service)
    if dry_run:
        return json_response(estimate(service.store, plan, capacity))
    _check_queue(service, plan.definition.id)
    record = lifecycle.submit(service.store, plan, None, lambda: capacity and check_capacity(plan, capacity))
    log.info("sweep %s: submitted with %d cells, %s", record.id, plan.definition.total, record.state)
    return json_response(_announced(service, record), 202, {"Location": f"/sweeps/{record.id}"})


@router.get("", response_model=Sweeps)
def list_sweeps(service: Service) -> Response:
    """Every sweep in the store, newest first, however it was started."""
    return json_response(Sweeps([record.status() for record in service.store.records()]))


@router.get("/{sweep_id}", response_model=Status)
def get_sweep(record: Existing) -> Response:
    return json_response(record.status())


@router.post("/{sweep_id}/cancel", response_model=Status)
def cancel_sweep(service: Service, sweep_id: SweepId) -> Response:
    """Finished trials stay. It answers once its trials have stopped."""
    record = lifecycle.cancel(service.store, sweep_id)
    log.info("sweep %s: cancel requested, %s", record.id, record.state)
    return json_response(record.status())


@router.post("/{sweep_id}/resume", status_code=202, response_model=Status)
@lanes.submissions
def resume_sweep(service: Service, record: Existing) -> Response:
    """Queues the cells that are missing or failed. If there are none, it only rebuilds the tables."""
    _check_queue(service, record.id)
    record = lifecycle.resume(service.store, record.id, None)
    log.info("sweep %s: resume requested, %s", record.id, record.state)
    return json_response(_announced(service, record), 202)


@router.delete("/{sweep_id}", status_code=204)
def delete_sweep(service: Service, sweep_id: SweepId) -> None:
    """Cancels the sweep and removes its tables. Its trials stay in the store, since other sweeps may share them."""
    lifecycle.delete(service.store, sweep_id)
    log.info("sweep %r: deleted", sweep_id[:32])


@router.get("/{sweep_id}/logs", response_class=PlainTextResponse)
def get_logs(service: Service, record: Existing) -> bytes:
    """The scheduler's last 2,000 lines about this sweep."""
    return service.store.read(record.id, "driver.log") or b""


@router.get("/{sweep_id}/events", response_class=EventSourceResponse)
async def stream_events(service: Service, record: Existing) -> AsyncIterable[ServerSentEvent]:
    """The sweep, as GET /sweeps/{id} gives it, each time that it changes, until it has ended."""
    last = None
    with suppress(NoSuchSweep, StoreError):
        while True:
            status = record.status()
            if status != last:
                last = status
                yield ServerSentEvent(raw_data=json_bytes(status).decode())
            if status.state in lifecycle.ENDED:
                return
            await asyncio.sleep(0.5)
            record = await run_in_threadpool(service.store.record, record.id)


def _announced(service: Context, record: SweepRecord) -> Status:
    """Have a queued sweep attended to, and return its status with what it now waits for."""
    if not record.is_waiting:
        return record.status()
    service.upkeep.wake()
    return service.store.record(record.id).status()


def _capacity(service: Context) -> Capacity | None:
    """None while the cluster is away: the queue is durable, and the scheduler checks the resources again."""
    with suppress(ClusterError):
        capacity = service.upkeep.jobs.capacity()
        return capacity if capacity.nodes else None
    return None


def _check_queue(service: Context, sweep_id: str) -> None:
    states = {record.id: record.state for record in service.store.records()}
    if (
        states.get(sweep_id) not in (*lifecycle.ACTIVE, "succeeded")
        and list(states.values()).count("queued") >= MAX_QUEUED
    ):
        raise HTTPException(429, f"the queue is at its limit of {MAX_QUEUED} sweeps", {"Retry-After": "60"})
