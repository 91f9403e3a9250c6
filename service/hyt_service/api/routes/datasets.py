"""Routes that keep, list and delete uploaded data."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Path, Response

from hyt_core.data.sources import SourceAccess
from hyt_core.settings import DataSettings, InputError, Settings
from hyt_core.store.uploads import Upload, delete_upload, list_uploads, save_upload
from hyt_core.sweep.planning.spec.values import parse_section
from hyt_core.tasks.prepare import Inspection, inspect_source
from hyt_service.api import lanes
from hyt_service.api.context import Service, json_response
from hyt_service.api.received_files import File, file_body

router = APIRouter(prefix="/datasets", tags=["Data"])


@dataclass(frozen=True, kw_only=True)
class Dataset(Upload):
    inspection: Inspection | None  # how it reads with the default settings
    problem: str | None  # or which setting a spec must give for it to be read


@dataclass(frozen=True)
class Datasets:
    datasets: list[Upload]


@router.post("", status_code=201, response_model=Dataset, openapi_extra=file_body("text\nOne.\nTwo.\n"))
@lanes.files
def upload_dataset(service: Service, file: File, tokenizer: str = DataSettings().tokenizer) -> Response:
    """Keeps a data file for `data.source`. A file that no setting could make readable is refused."""
    settings = Settings(data=parse_section(DataSettings, {"source": "dataset:new", "tokenizer": tokenizer}, "data"))
    inspection, problem = None, None
    try:
        inspection = inspect_source(settings, SourceAccess(confined=True, uploads=lambda _: file.path))
    except InputError as error:
        if error.field == "data.source":
            raise InputError(error.reason, "file") from None
        problem = str(error)
    upload = save_upload(service.store, file.path, file.name)
    return json_response(Dataset(**vars(upload), inspection=inspection, problem=problem), 201)


@router.get("", response_model=Datasets)
def list_datasets(service: Service) -> Response:
    """The uploads, by file name."""
    return json_response(Datasets(list_uploads(service.store)))


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(service: Service, dataset_id: Annotated[str, Path(examples=["5f1c0e2a9b7d4c38"])]) -> None:
    """Sweeps that were made from it keep their own copy of its tokens or its text, and can still be resumed."""
    delete_upload(service.store, dataset_id)
