"""Routes that give a sweep's rows. They read a piece at a time, since a history can have millions."""

import tempfile
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import pyarrow as pa
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest
from hyt_core.store.table_files import PIECE_ROWS, TableFile, completed, write_pieces
from hyt_core.store.tables import TableName
from hyt_service.api import lanes
from hyt_service.api.context import Service
from hyt_service.api.routes.sweeps import Existing
from hyt_service.serialise import csv_bytes, json_bytes

router = APIRouter(prefix="/sweeps/{sweep_id}", tags=["Results"])

MAX_PAGE = 20_000

_CELLS_A_PIECE = 50_000  # that become Python objects at once
_JSON = "application/json"
FILES = {"parquet": "application/vnd.apache.parquet", "csv": "text/csv"}
_TABLE: dict[int | str, dict[str, Any]] = {200: {"content": {media: {} for media in FILES.values()}}}

Chunks = Generator[bytes, None, None]


@dataclass(frozen=True, kw_only=True)
class Page:
    total: int
    offset: int
    next: str | None  # the following page, if there is one


@dataclass(frozen=True, kw_only=True)
class TrialsPage(Page):
    trials: list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class HistoryPage(Page):
    history: list[dict[str, Any]]


@dataclass
class _TableQuery:
    format: Annotated[Literal["json", "parquet", "csv"], Query(description="A file holds every row.")] = "json"
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 1000
    columns: Annotated[str | None, Query(description="For JSON and CSV: names, with commas between them.")] = None


TableQuery = Annotated[_TableQuery, Depends()]


@router.get("/trials", response_model=TrialsPage, responses=_TABLE)
def get_trials(request: Request, service: Service, record: Existing, query: TableQuery) -> Response:
    """One row for each finished cell."""
    return _table("trials", request, service, record.id, query)


@router.get("/history", response_model=HistoryPage, responses=_TABLE)
def get_history(request: Request, service: Service, record: Existing, query: TableQuery) -> Response:
    """One row for each evaluated epoch of each finished cell."""
    return _table("history", request, service, record.id, query)


def _table(name: TableName, request: Request, service: Service, sweep_id: str, query: _TableQuery) -> Response:
    file = service.store.open_table(sweep_id, name)
    columns = list(dict.fromkeys(query.columns.split(","))) if query.columns and query.format != "parquet" else None
    unknown = [column for column in columns or () if column not in file.schema.names]
    if unknown:
        with file:
            raise InputError(f"there is no {quoted(unknown[0])}; {suggest(unknown[0], file.schema.names)}", "columns")
    size = max(_CELLS_A_PIECE // len(columns or file.schema.names), 1)
    if query.format == "json":
        end = query.offset + query.limit
        url = request.url.include_query_params(offset=end)
        page = Page(total=file.rows, offset=query.offset, next=f"{url.path}?{url.query}" if end < file.rows else None)
        return StreamingResponse(lanes.tables.stream(_json(file, name, page, end, columns, size)), media_type=_JSON)
    pieces = _closing(file, columns, size if query.format == "csv" else PIECE_ROWS)
    schema = file.empty(columns).schema
    chunks = (csv_chunks if query.format == "csv" else parquet_chunks)(pieces, schema)
    attachment = {"Content-Disposition": f'attachment; filename="{sweep_id}-{name}.{query.format}"'}
    return StreamingResponse(lanes.tables.stream(chunks), 200, attachment, FILES[query.format])


def _json(file: TableFile, name: str, page: Page, end: int, columns: list[str] | None, size: int) -> Chunks:
    with file:
        yield json_bytes(vars(page) | {name: []}).removesuffix(b"]}")
        for number, piece in enumerate(file.pieces(columns, page.offset, end, size)):
            yield (b"," if number else b"") + json_bytes(piece.to_pylist())[1:-1]
        yield b"]}"


def _closing(file: TableFile, columns: list[str] | None, size: int) -> Iterator[pa.Table]:
    with file:
        yield from file.pieces(columns, size=size)


def csv_chunks(pieces: Iterable[pa.Table], schema: pa.Schema) -> Chunks:
    yield csv_bytes(schema.empty_table().to_pandas())
    for piece in pieces:
        yield csv_bytes(completed(piece, schema).to_pandas(integer_object_nulls=True), header=False)


def parquet_chunks(pieces: Iterable[pa.Table], schema: pa.Schema) -> Chunks:
    """Write the table anew, so that one from an earlier release has today's columns."""
    with tempfile.TemporaryFile() as copy:
        write_pieces(pieces, schema, copy)
        copy.seek(0)
        yield from iter(lambda: copy.read(2**20), b"")
