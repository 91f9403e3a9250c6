"""Health and metrics."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, get_args

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hyt_core.store import StoreError
from hyt_core.store.records import State
from hyt_core.sweep.cluster.jobs import ClusterError
from hyt_service.api.context import Context, Service, json_response

router = APIRouter(tags=["Operations"])


@dataclass(frozen=True, kw_only=True)
class Health:
    status: Literal["ok", "unavailable"]
    ray: str  # ok, or what is wrong
    store: str


@router.get("/healthz", response_model=Health, responses={503: {"model": Health}})
def get_health(request: Request, service: Service) -> Response:
    """200 only if a trial can be run and stored. Causes are told only to those with the token."""
    troubles = _troubles(service)
    told = {
        part: (cause if request.state.trusted else "unavailable") if cause else "ok" for part, cause in troubles.items()
    }
    healthy = not any(troubles.values())
    return json_response(Health(status="ok" if healthy else "unavailable", **told), 200 if healthy else 503)


@router.get("/readyz", status_code=204)
def get_readiness(request: Request, service: Service) -> None:
    """204 if the store takes a write. Without Ray the service still gives results and queues sweeps."""
    try:
        service.store.check()
    except StoreError as error:
        raise HTTPException(503, str(error) if request.state.trusted else "unavailable") from None


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> Response:
    """For Prometheus."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _troubles(service: Context) -> dict[str, str | None]:
    troubles: dict[str, str | None] = {"ray": None, "store": None}
    try:
        service.upkeep.jobs.check()
        with suppress(StoreError):  # which is told below
            troubles["ray"] = service.upkeep.scheduler_trouble()
    except ClusterError as error:
        troubles["ray"] = str(error)
    try:
        service.store.check()
    except StoreError as error:
        troubles["store"] = str(error)
    return troubles


class Metrics(Collector):
    """The gauges are read from the store at each scrape, so they survive a restart."""

    def __init__(self, service: Context) -> None:
        self._service = service
        self.registry = CollectorRegistry()
        labels = ["method", "route", "status"]
        self.requests = Histogram("hyt_request_seconds", "Time to answer.", labels, registry=self.registry)
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        troubles = _troubles(self._service)
        yield _gauge("hyt_up", "Whether it works.", "part", {part: not cause for part, cause in troubles.items()})
        try:
            sweeps = [record.status() for record in self._service.store.records()]
        except StoreError:
            return
        states = Counter(sweep.state for sweep in sweeps)
        yield _gauge("hyt_sweeps", "Sweeps in the store.", "state", {state: states[state] for state in get_args(State)})
        kinds = ("ok", "diverged", "failed", "pending")
        cells = {kind: sum(getattr(sweep.trials, kind) for sweep in sweeps) for kind in kinds}
        yield _gauge("hyt_trials", "Cells, summed over sweeps.", "status", cells)


def _gauge(name: str, meaning: str, label: str, values: dict[str, int]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class Timing:
    """Labels come from the route's pattern and never from the request, so their number is bounded."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                method = scope["method"] if scope["method"] in ("GET", "POST", "DELETE") else "other"
                route = getattr(scope.get("route"), "path", "other")
                self._metrics.requests.labels(method, route, message["status"]).observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, timed)
