"""A file in a request's body, written to disk as it arrives."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from starlette.datastructures import UploadFile

from hyt_core.readers.records import SUFFIXES, suffix
from hyt_core.settings import InputError

_BINARY = {"type": "string", "format": "binary"}


@dataclass(frozen=True)
class ReceivedFile:
    path: Path
    name: str  # the user's, which never becomes a path


def file_body(example: str) -> dict[str, Any]:
    """Describe such a body for OpenAPI."""
    form = {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
    content = {"text/csv": {"schema": {"type": "string"}, "example": example}, "multipart/form-data": {"schema": form}}
    return {"requestBody": {"required": True, "content": content | {"application/octet-stream": {"schema": _BINARY}}}}


async def _received_file(
    request: Request, filename: Annotated[str, Query(max_length=255, description="Its suffix tells the format.")] = ""
) -> AsyncIterator[ReceivedFile]:
    """Take the body, or the one file of a form."""
    media = request.headers.get("content-type", "")
    with tempfile.TemporaryDirectory(prefix="hyt-upload-") as folder:
        path = Path(folder, "upload")
        if media.startswith("multipart/form-data"):
            async with request.form(max_files=1, max_fields=0) as form:
                file = next(iter(form.values()), None)
                if not isinstance(file, UploadFile):
                    raise InputError("the form must hold one file", "file")
                filename = filename or file.filename or ""
                await _save(_chunks(file), path)
        else:
            await _save(request.stream(), path)
        by_media = ".json" if "json" in media else ".txt" if media.startswith("text/plain") else ".csv"
        given = suffix(Path(filename))
        kind = given if given in SUFFIXES else by_media
        yield ReceivedFile(path.rename(path.with_suffix(kind)), filename[:255])


async def _chunks(file: UploadFile) -> AsyncIterator[bytes]:
    chunk = await file.read(2**20)
    while chunk:
        yield chunk
        chunk = await file.read(2**20)


async def _save(chunks: AsyncIterator[bytes], path: Path) -> None:
    with path.open("wb") as file:
        async for chunk in chunks:
            await asyncio.to_thread(file.write, chunk)


File = Annotated[ReceivedFile, Depends(_received_file)]
