"""Named byte strings under an S3 prefix."""

import configparser
import os
import re
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, TypeVar
from urllib.parse import parse_qsl, urlsplit

import pyarrow.fs

from hyt_core.settings import InputError
from hyt_core.store.files import BLOCK, Content, Stamp, copy, explained

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")

_READ_ATTEMPTS = 10


class Bucket:
    """Credentials, region and endpoint come from the AWS variables or profile, or `?endpoint_override=URL`."""

    def __init__(self, uri: str) -> None:
        parts = urlsplit(uri)
        options = dict(parse_qsl(parts.query))
        if not parts.netloc or "@" in parts.netloc or options.keys() - {"endpoint_override", "region", "scheme"}:
            raise InputError("must be s3://bucket/prefix, with credentials in the AWS_* variables", "store")
        self._root = (parts.netloc + parts.path).rstrip("/")
        self._query = f"?{parts.query}" if parts.query else ""
        self.uri = f"s3://{self._root}{self._query}"
        endpoint, region = _endpoint_and_region()
        endpoint = options.get("endpoint_override") or endpoint
        region = options.get("region") or region
        if os.environ.get("AWS_ACCESS_KEY_ID"):  # then the SDK has no reason to look for an instance role
            os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        scheme, _, host = (endpoint or "").rpartition("://")
        with explained("reach", self.uri):
            self._fs = pyarrow.fs.S3FileSystem(
                endpoint_override=host or None,
                scheme=scheme or options.get("scheme"),
                region=region or ("us-east-1" if endpoint else pyarrow.fs.resolve_s3_region(parts.netloc)),
                connect_timeout=5,
                request_timeout=30,
                allow_delayed_open=True,  # a small object is then one PUT
            )
            self._list("claims")  # a read in a bucket that does not exist would look like one in an empty store

    def locate(self, name: str) -> str:
        return f"s3://{self._root}/{name}{self._query}"

    def read(self, name: str) -> bytes | None:
        file = self.open(name)
        if file is None:
            return None
        with file:
            return file.read()

    def open(self, name: str) -> IO[bytes] | None:
        """pyarrow asks for an object's size and then for that many bytes, so a write in between would tear it."""
        path = f"{self._root}/{name}"
        with explained("read", self.locate(name)), suppress(FileNotFoundError):
            for attempts_left in reversed(range(_READ_ATTEMPTS)):
                try:
                    with self._fs.open_input_file(path) as before:
                        spool = tempfile.SpooledTemporaryFile(BLOCK)  # noqa: SIM115
                        for _ in range(0, before.size(), BLOCK):
                            spool.write(before.read(BLOCK))
                        spool.seek(0)
                        with self._fs.open_input_file(path) as after:
                            if before.metadata().get("ETag") == after.metadata().get("ETag"):
                                return spool
                except OSError as error:
                    is_final = isinstance(error, FileNotFoundError) or re.search(
                        "NETWORK_CONN|ACCESS_DENIED", str(error)
                    )
                    if is_final or not attempts_left:
                        raise
            raise OSError("it keeps changing while it is read")
        return None

    def write(self, name: str, content: Content) -> None:
        """Closing pyarrow's stream commits it, even after an exception. So only a whole file is handed to pyarrow."""
        with explained("write", self.locate(name)), tempfile.NamedTemporaryFile() as staged:
            copy(content, staged)
            staged.flush()
            filesystems = {"source_filesystem": pyarrow.fs.LocalFileSystem(), "destination_filesystem": self._fs}
            pyarrow.fs.copy_files(
                staged.name, f"{self._root}/{name}", chunk_size=BLOCK, use_threads=False, **filesystems
            )

    def stamps(self, folder: str) -> dict[str, Stamp]:
        base = f"{self._root}/{folder}"
        with explained("list", self.locate(folder)):
            found = self._list(folder)
        return {info.path[len(base) + 1 :]: (info.mtime_ns / 1e9, info.size) for info in found if info.is_file}

    def delete(self, name: str) -> None:
        path = f"{self._root}/{name}"
        with explained("delete", self.locate(name)), suppress(FileNotFoundError):
            info = self._fs.get_file_info(path)
            if info.type != pyarrow.fs.FileType.NotFound:
                self._fs.delete_file(path) if info.is_file else self._fs.delete_dir(path)

    def map(self, function: Callable[[_Item], _Value], items: Iterable[_Item]) -> list[_Value]:
        with ThreadPoolExecutor(16) as pool:
            return list(pool.map(function, items))

    def _list(self, folder: str) -> list[pyarrow.fs.FileInfo]:
        with suppress(FileNotFoundError):  # pyarrow's own `allow_not_found` would hide a missing bucket too
            return list(self._fs.get_file_info(pyarrow.fs.FileSelector(f"{self._root}/{folder}", recursive=True)))
        return []


def _endpoint_and_region() -> tuple[str | None, str | None]:
    """Look where the AWS tools do: in the variables, and then in the profile. pyarrow reads only a profile's keys."""
    given = os.environ.get
    config = configparser.RawConfigParser()
    path = Path(given("AWS_CONFIG_FILE") or "~/.aws/config").expanduser()
    try:
        config.read(path, "utf-8")
    except (configparser.Error, UnicodeError) as error:
        raise InputError(f"{path} cannot be read ({type(error).__name__})", "store") from None
    name = given("AWS_PROFILE") or given("AWS_DEFAULT_PROFILE") or "default"
    profile = "default" if name == "default" and "default" in config else f"profile {name}"

    def setting(key: str, section: str = profile) -> str:
        return config.get(section, key, fallback="")

    for_s3 = re.search(r"endpoint_url\s*=\s*(\S+)", setting("s3", f"services {setting('services')}"))
    endpoints = given("AWS_ENDPOINT_URL_S3"), given("AWS_ENDPOINT_URL"), for_s3 and for_s3[1], setting("endpoint_url")
    region = given("AWS_REGION") or given("AWS_DEFAULT_REGION") or setting("region")
    return next(filter(None, endpoints), None), region or None
