"""Every error leaves as an RFC 9457 problem document."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from hyt_core.settings import InputError
from hyt_core.store import NoSuchSweep, StoreError
from hyt_core.sweep.cluster.jobs import ClusterError
from hyt_service.serialise import json_bytes

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"


@dataclass(frozen=True, kw_only=True)
class Problem:
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    field: str | None = None  # the spec key or query parameter at fault


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}}
    for status, meaning in (("4XX", "The request is at fault"), ("503", "The store or Ray is out of reach"))
}


def problem(status: int, detail: str, field: str | None = None, headers: Mapping[str, str] | None = None) -> Response:
    detail = _printable(detail)
    field = field and _printable(field)
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, field=field)
    return Response(json_bytes(document), status, headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    for kind in (InputError, RequestValidationError, HTTPException, StoreError, ClusterError, Exception):
        app.add_exception_handler(kind, _answer)


def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, InputError):
        return problem(404 if isinstance(error, NoSuchSweep) else 422, str(error), error.field)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        field = str(first["loc"][:2][-1])
        return problem(422, f"{field}: {first['msg'].removeprefix('Value error, ')}", field)
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, headers=error.headers)
    if isinstance(error, StoreError | ClusterError):
        log.error("%s", error)
        return problem(503, str(error))
    return problem(500, "This is a fault in the service. Its log has the details.")


def _printable(text: str) -> str:
    """A message may quote a request's lone surrogates, which UTF-8 cannot carry."""
    return text.encode(errors="backslashreplace").decode()
