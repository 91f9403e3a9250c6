"""Routes for the page of someone's own table: keep the file, and say how it is read."""

import itertools
import json
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path

from fastapi import APIRouter, Response

from hyt_core.results.imported.cells import load_cells
from hyt_core.results.imported.options import TableOptions
from hyt_core.results.imported.table import ImportedTable, read_curves
from hyt_core.settings import InputError
from hyt_core.store import Store
from hyt_core.store.uploads import save_upload, upload_name, with_uploads
from hyt_service.api import lanes
from hyt_service.api.context import Service, json_response
from hyt_service.api.page.previews import ROWS, preview
from hyt_service.api.received_files import File
from hyt_service.api.routes.tools import HowToRead

router = APIRouter()


@router.post("/tables")
@lanes.files
def upload_table(service: Service, file: File) -> Response:
    """Keeps the file among the uploads, so that an address can name it."""
    return json_response(save_upload(service.store, file.path, file.name))


@router.get("/table")
@lanes.files
def describe_table(service: Service, table: str, options: HowToRead) -> Response:
    """Its first rows, the part that each column plays, and what there is to say of the reading or why it fails."""
    path = with_uploads(service.store)(table)
    found: dict[str, object] = {
        "name": upload_name(service.store, table),
        "columns": [],
        "rows": [],
        "parts": {},
        "reading": [],
    }
    try:
        found |= _first_rows(path, options.header, options.encoding, options.separator)
        read = uploaded_table(service.store, table, options)
    except InputError as error:
        return json_response(found | {"problem": error.reason, "field": (error.field or "").removeprefix("data.")})
    return json_response(found | {"parts": read.columns, "reading": read.reading})


def uploaded_table(store: Store, upload_id: str, options: TableOptions) -> ImportedTable:
    """Read an upload as a table. The same object comes back for the same options, with the fits that it has made."""
    path = with_uploads(store)(upload_id)
    return _read(path, upload_name(store, upload_id), json.dumps(asdict(options)))


@lru_cache(6)
def _read(path: Path, name: str, options: str) -> ImportedTable:
    table = read_curves(path, TableOptions(**json.loads(options)))
    return replace(table, name=name, reading=[sentence.replace(path.name, name) for sentence in table.reading])


@lru_cache(6)
def _first_rows(path: Path, header: bool | None, encoding: str | None, separator: str | None) -> dict[str, object]:
    cells, _ = load_cells(path, TableOptions(header=header, encoding=encoding, separator=separator))
    rows = itertools.islice(range(len(cells)), ROWS)
    return preview([{name: one.cells[one.codes[row]] for name, one in cells.columns.items()} for row in rows])
