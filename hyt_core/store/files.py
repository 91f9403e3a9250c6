"""Named byte strings in a folder or under an S3 prefix. A write is atomic and durable, or raises `StoreError`."""

import errno
import io
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Protocol, TypeVar
from urllib.parse import parse_qsl, urlsplit

import pyarrow.fs

from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")

_READ_ATTEMPTS = 10
_BLOCK = 2**23  # bytes that are copied at a time
_NEED_A_PERSON = {errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR}

Content = bytes | IO[bytes]  # a file is copied from its start
Stamp = tuple[float, int]  # time of the last write, and size


class StoreError(RuntimeError):
    """The store could not be read or written."""

    @property
    def errno(self) -> int | None:
        """The operating system's; a bucket gives none."""
        return getattr(self.__cause__, "errno", None)

    @property
    def may_pass(self) -> bool:
        """Whether it could be an outage, unlike a full disk or a missing permission."""
        return isinstance(self.__cause__, OSError) and self.errno not in _NEED_A_PERSON


class Files(Protocol):
    uri: str

    def locate(self, name: str) -> str:
        """A path or URI that pandas can open."""

    def read(self, name: str) -> bytes | None: ...

    def open(self, name: str) -> IO[bytes] | None:
        """One version of a large file, to read without holding it in memory. The caller closes it."""

    def write(self, name: str, content: Content) -> None: ...

    def stamps(self, folder: str) -> dict[str, Stamp]:
        """Every file in and below a folder, by its name relative to that folder."""

    def delete(self, name: str) -> None:
        """A file, or a folder with all in it. It need not exist."""

    def map(self, function: Callable[[_Item], _Value], items: Iterable[_Item]) -> list[_Value]:
        """For many small reads: in parallel where each has a round trip to wait for."""


def open_files(location: str | os.PathLike[str] | None) -> Files:
    """By default `$HYT_STORE`, else `~/hyt-results`."""
    text = os.fspath(location or os.environ.get("HYT_STORE") or "~/hyt-results")
    if text.startswith("s3://"):
        return Bucket(text)
    if "://" in text:
        raise InputError(f"must be a folder or an s3:// URI, got {quoted(text)}", "store")
    return Folder(Path(text).expanduser().resolve())


@contextmanager
def _explained(action: str, where: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"cannot {action} {where}: {error.strerror or error}") from error


def _copy(content: Content, sink: IO[bytes]) -> None:
    source = io.BytesIO(content) if isinstance(content, bytes) else content
    source.seek(0)
    shutil.copyfileobj(source, sink, _BLOCK)


class Folder:
    def __init__(self, root: Path) -> None:
        if root.exists() and not root.is_dir():
            raise InputError(f"{root} is a file, not a folder", "store")
        self.root, self.uri = root, str(root)

    def locate(self, name: str) -> str:
        return f"{self.uri}/{name}"

    def read(self, name: str) -> bytes | None:
        with _explained("read", self.locate(name)), suppress(FileNotFoundError), open(self.locate(name), "rb") as file:  # noqa: PTH123
            return file.read()
        return None

    def open(self, name: str) -> IO[bytes] | None:
        with _explained("read", self.locate(name)), suppress(FileNotFoundError):
            return open(self.locate(name), "rb")  # noqa: PTH123
        return None

    def write(self, name: str, content: Content) -> None:
        path = self.root / name
        scratch = path.with_name(f".{uuid.uuid4().hex}.tmp")
        with _explained("write", str(path)):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with scratch.open("wb") as file:
                    _copy(content, file)
                    file.flush()
                    os.fsync(file.fileno())
                scratch.replace(path)
            finally:
                scratch.unlink(missing_ok=True)
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)  # makes the new name survive a power cut
            finally:
                os.close(folder)

    def stamps(self, folder: str) -> dict[str, Stamp]:
        found: dict[str, Stamp] = {}
        with (
            _explained("list", self.locate(folder)),
            suppress(FileNotFoundError),
            os.scandir(self.locate(folder)) as entries,
        ):
            for entry in entries:
                if entry.is_dir():
                    if not os.access(entry.path, os.R_OK | os.X_OK):
                        continue  # someone's private folder must not hide the others
                    found.update(
                        {f"{entry.name}/{name}": s for name, s in self.stamps(f"{folder}/{entry.name}").items()}
                    )
                elif not entry.name.startswith("."):
                    with suppress(FileNotFoundError):
                        found[entry.name] = entry.stat().st_mtime, entry.stat().st_size
        return found

    def delete(self, name: str) -> None:
        path = self.root / name
        with _explained("delete", str(path)), suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def map(self, function: Callable[[_Item], _Value], items: Iterable[_Item]) -> list[_Value]:
        return [function(item) for item in items]


class Bucket:
    """Credentials, region and endpoint come from the usual AWS variables; `?endpoint_override=URL` also works."""

    def __init__(self, uri: str) -> None:
        parts = urlsplit(uri)
        options = dict(parse_qsl(parts.query))
        if not parts.netloc or "@" in parts.netloc or options.keys() - {"endpoint_override", "region", "scheme"}:
            raise InputError("must be s3://bucket/prefix, with credentials in the AWS_* variables", "store")
        self._root, self._query = (parts.netloc + parts.path).rstrip("/"), f"?{parts.query}" if parts.query else ""
        self.uri = f"s3://{self._root}{self._query}"
        environment = os.environ.get
        endpoint = (
            options.get("endpoint_override") or environment("AWS_ENDPOINT_URL_S3") or environment("AWS_ENDPOINT_URL")
        )
        region = options.get("region") or environment("AWS_REGION") or environment("AWS_DEFAULT_REGION")
        if endpoint or environment("AWS_ACCESS_KEY_ID"):  # then the SDK has no reason to look for an EC2 role
            os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        scheme, _, host = (endpoint or "").rpartition("://")
        with _explained("reach", self.uri):
            self._fs = pyarrow.fs.S3FileSystem(
                endpoint_override=host or None,
                scheme=scheme or options.get("scheme"),
                region=region or ("us-east-1" if endpoint else pyarrow.fs.resolve_s3_region(parts.netloc)),
                connect_timeout=5,
                request_timeout=30,
                allow_delayed_open=True,  # a small object is then one PUT
            )

    def locate(self, name: str) -> str:
        return f"s3://{self._root}/{name}{self._query}"

    def read(self, name: str) -> bytes | None:
        if (file := self.open(name)) is None:
            return None
        with file:
            return file.read()

    def open(self, name: str) -> IO[bytes] | None:
        """pyarrow asks for an object's size and then for that many bytes, so a write in between would tear it."""
        path = f"{self._root}/{name}"
        with _explained("read", self.locate(name)), suppress(FileNotFoundError):
            for attempts_left in reversed(range(_READ_ATTEMPTS)):
                try:
                    with self._fs.open_input_file(path) as before:
                        copy = tempfile.SpooledTemporaryFile(_BLOCK)  # noqa: SIM115
                        for _ in range(0, before.size(), _BLOCK):
                            copy.write(before.read(_BLOCK))
                        copy.seek(0)
                        with self._fs.open_input_file(path) as after:
                            if before.metadata().get("ETag") == after.metadata().get("ETag"):
                                return copy
                except OSError as error:
                    if not attempts_left or isinstance(error, FileNotFoundError) or "NETWORK_CONNECTION" in str(error):
                        raise
            raise OSError("it keeps changing while it is read")
        return None

    def write(self, name: str, content: Content) -> None:
        with _explained("write", self.locate(name)), self._fs.open_output_stream(f"{self._root}/{name}", None) as file:
            _copy(content, file)

    def stamps(self, folder: str) -> dict[str, Stamp]:
        base = f"{self._root}/{folder}"
        with _explained("list", self.locate(folder)):
            found = self._fs.get_file_info(pyarrow.fs.FileSelector(base, allow_not_found=True, recursive=True))
        return {info.path[len(base) + 1 :]: (info.mtime_ns / 1e9, info.size) for info in found if info.is_file}

    def delete(self, name: str) -> None:
        path = f"{self._root}/{name}"
        with _explained("delete", self.locate(name)), suppress(FileNotFoundError):
            info = self._fs.get_file_info(path)
            if info.type != pyarrow.fs.FileType.NotFound:
                self._fs.delete_file(path) if info.is_file else self._fs.delete_dir(path)

    def map(self, function: Callable[[_Item], _Value], items: Iterable[_Item]) -> list[_Value]:
        with ThreadPoolExecutor(16) as pool:
            return list(pool.map(function, items))
