"""Routes that need no sweep: uploading data, fitting someone's own table, and the paper's bounds."""

import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.datastructures import UploadFile

from hyt_core import theory
from hyt_core.analysis.documents import TableFits, table_document
from hyt_core.analysis.imported.columns import TableOptions
from hyt_core.analysis.imported.series import read_series
from hyt_core.data.sources import SourceAccess
from hyt_core.readers.records import SUFFIXES, suffix
from hyt_core.settings import DataSettings, InputError, Settings
from hyt_core.settings.trial import declared
from hyt_core.store.uploads import save_upload
from hyt_core.sweep.planning.spec import parse_section
from hyt_core.tasks.prepare import Inspection, inspect_source
from hyt_service.api.context import Positive, Service, json_response
from hyt_service.api.results import At, CompareBy, Target

router = APIRouter(tags=["Tools"])

_BINARY = {"type": "string", "format": "binary"}
_TABLE_EXAMPLE = "tokens,seed,rmse\n1000,0,0.51\n1000,1,0.49\n4000,0,0.36\n4000,1,0.35\n"


@dataclass(frozen=True, kw_only=True)
class Dataset:
    id: str
    source: str  # for a spec's data.source
    inspection: Inspection | None  # how it reads with the default settings
    problem: str | None  # or which setting a spec must give for it to be read


def _file_body(example: str) -> dict[str, Any]:
    form = {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
    content = {"text/csv": {"schema": {"type": "string"}, "example": example}, "multipart/form-data": {"schema": form}}
    return {"requestBody": {"required": True, "content": content | {"application/octet-stream": {"schema": _BINARY}}}}


async def _received_file(
    request: Request, filename: Annotated[str, Query(max_length=255, description="Only its suffix is used.")] = ""
) -> AsyncIterator[Path]:
    """The body, or the one file of a form, on disk. The user's file name never becomes a path."""
    media = request.headers.get("content-type", "")
    if media.startswith("multipart/form-data"):
        async with request.form(max_files=1, max_fields=0) as form:
            file = next(iter(form.values()), None)
            if not isinstance(file, UploadFile):
                raise InputError("the form must hold one file", "file")
            content, filename = await file.read(), filename or file.filename or ""
    else:
        content = await request.body()
    by_media = ".json" if "json" in media else ".txt" if media.startswith("text/plain") else ".csv"
    with tempfile.TemporaryDirectory(prefix="hyt-upload-") as folder:
        path = Path(folder, "upload" + (kind if (kind := suffix(Path(filename))) in SUFFIXES else by_media))
        path.write_bytes(content)
        yield path


File = Annotated[Path, Depends(_received_file)]
Names = Annotated[list[str] | None, Query(max_length=20)]


@router.post("/datasets", status_code=201, response_model=Dataset, openapi_extra=_file_body("text\nOne.\nTwo.\n"))
def upload_dataset(service: Service, file: File, tokenizer: str = DataSettings().tokenizer) -> Response:
    """Keeps a data file for `data.source`. A file that no setting could make readable is refused."""
    settings = Settings(data=parse_section(DataSettings, {"source": "dataset:new", "tokenizer": tokenizer}, "data"))
    inspection, problem = None, None
    try:
        inspection = inspect_source(settings, SourceAccess(confined=True, uploads=lambda _: file))
    except InputError as error:
        if error.field == "data.source":
            raise InputError(error.reason, "file") from None
        problem = str(error)
    upload = save_upload(service.store, file)
    return json_response(Dataset(id=upload, source=f"dataset:{upload}", inspection=inspection, problem=problem), 201)


@router.post("/fits", response_model=TableFits, openapi_extra=_file_body(_TABLE_EXAMPLE))
def fit_table(
    file: File,
    tokens: Annotated[str | None, Query(description="The column with the amount of data.")] = None,
    value: Annotated[str | None, Query(description="The column with the error.")] = None,
    seed: Names = None,
    group: Names = None,
    where: Names = None,
    complement: Annotated[bool, Query(description="Fit 1 − value, for an accuracy.")] = False,
    decimal: Literal[".", ","] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    min_tokens: Positive | None = None,
    max_tokens: Positive | None = None,
    compare_by: CompareBy = "curvature",
    at: At = None,
    rmse: Target = None,
) -> Response:
    """Fits a long or wide table. `seed` and `group` name columns; `where` is COLUMN=VALUE."""
    options = TableOptions(
        tokens=tokens,
        value=value,
        seed=seed or [],
        group=group or [],
        where=where or [],
        complement=complement,
        decimal=decimal,
        separator=separator,
        encoding=encoding,
        min_tokens=min_tokens,
        max_tokens=max_tokens,
    )
    return json_response(table_document(read_series(file, options), compare_by, at or (), rmse))


_THEORY_PARAMETERS = [
    {
        "name": name,
        "in": "query",
        "description": item.metadata["description"],
        "schema": {"type": "integer" if item.type is int else "number"},
        "example": item.default,
    }
    for name, item in declared(theory.TheorySettings).items()
]


@router.get("/theory", response_model=theory.Theory, openapi_extra={"parameters": _THEORY_PARAMETERS})
def get_theory(request: Request) -> Response:
    """The HyT paper's counts, bounds and conditions, as natural logarithms."""
    return json_response(theory.evaluate(parse_section(theory.TheorySettings, dict(request.query_params))))
