"""The FastAPI application: routes, guards, the dashboard's files and the OpenAPI document."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from pydantic import TypeAdapter

from hyt_core.models.registry import MODELS
from hyt_core.settings import InputError
from hyt_core.settings.errors import suggest
from hyt_core.settings.sweep import Spec
from hyt_core.store import Store
from hyt_core.sweep.planning.plan import Access
from hyt_core.tasks.registry import TASKS, all_metrics
from hyt_service.api import problems
from hyt_service.api.context import Context, json_response
from hyt_service.api.guard import Guard
from hyt_service.api.page import downloads, drafts, trials, views
from hyt_service.api.page import tables as own_tables
from hyt_service.api.routes import datasets, operations, results, sweeps, tables, tools
from hyt_service.api.upkeep import Upkeep
from hyt_service.presets import PRESETS

_DASHBOARD = Path(__file__).parent.parent / "dashboard"


def create_app(store: Store, upkeep: Upkeep, *, token: str | None = None, factories: Collection[str] = ()) -> FastAPI:
    """The upkeep runs for as long as the application does."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        upkeep.start()
        yield
        await run_in_threadpool(upkeep.stop)

    app: FastAPI = FastAPIOffline(  # serves Swagger UI itself
        title="HyT Sweeps",
        summary="How fast does test error fall with data, and does hyperbolic geometry change that?",
        version=metadata.version("hyt-sweeps"),
        lifespan=lifespan,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = Context(store, upkeep, Access(confined=True, factories=factories))
    app.state.metrics = operations.Metrics(app.state.context)
    for module in (sweeps, results, tables, datasets, tools):
        app.include_router(module.router, responses=problems.RESPONSES, dependencies=[Depends(_known_parameters)])
    for module in (views, downloads, trials, drafts, own_tables):
        app.include_router(module.router, prefix="/page", include_in_schema=False)
    app.include_router(operations.router, responses=problems.RESPONSES)
    app.get("/", include_in_schema=False)(_dashboard)
    app.get("/static/presets.json", include_in_schema=False)(_presets)
    app.mount("/static", StaticFiles(directory=_DASHBOARD))
    problems.install(app)
    app.add_middleware(Guard, token=token)
    app.add_middleware(operations.Timing, metrics=app.state.metrics)
    document = app.openapi()
    _complete(document, needs_token=bool(token))
    app.openapi = lambda: document  # type: ignore[method-assign]
    return app


async def _known_parameters(request: Request) -> None:
    """FastAPI would ignore a misspelt parameter, and answer a question that was not asked."""
    operation = request.app.openapi()["paths"][request.scope["route"].path][request.method.lower()]
    known = [parameter["name"] for parameter in operation.get("parameters", ()) if parameter["in"] == "query"]
    for name in request.query_params:
        if name not in known:
            hint = suggest(name, known) if known else "it takes none"
            raise InputError(f"is not a parameter of this route; {hint}", name[:60])


def _dashboard() -> Response:
    return FileResponse(_DASHBOARD / "index.html")


def _presets() -> Response:
    return json_response(PRESETS)


def _complete(document: dict[str, Any], *, needs_token: bool) -> None:
    """Add what FastAPI cannot see: the bodies that the routes parse themselves, the registry, and the guard."""
    components = document["components"]
    for cls in (Spec, problems.Problem):
        schema = TypeAdapter(cls).json_schema(ref_template="#/components/schemas/{model}")
        for name, part in (schema.pop("$defs", {}) | {cls.__name__: schema}).items():
            components["schemas"][name] = part | {"additionalProperties": False}
    components["schemas"]["TaskSettings"]["properties"]["kind"]["anyOf"][0]["enum"] = list(TASKS.all())
    components["schemas"]["ModelSettings"]["properties"]["kind"]["enum"] = list(MODELS.all())
    for operations_of_path in document["paths"].values():
        for parameter in operations_of_path.get("get", {}).get("parameters", ()):
            if parameter["name"] == "metric":
                # Any other text stays allowed, since a function names its own scores.
                parameter["schema"]["anyOf"].insert(0, {"type": "string", "enum": list(all_metrics())})
    if needs_token:
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
