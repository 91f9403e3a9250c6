"""Named byte strings, and a folder of them. A write is atomic and durable, or raises `StoreError`."""

import errno
import io
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Protocol, TypeVar

from hyt_core.settings import InputError

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")

BLOCK = 2**23  # bytes that are copied at a time
_NEED_A_PERSON = {errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR}
_S3_REFUSAL = re.compile(r"AWS Error (ACCESS_DENIED|NO_SUCH_BUCKET|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH)")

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
        is_refusal = self.errno in _NEED_A_PERSON or _S3_REFUSAL.search(str(self.__cause__))
        return isinstance(self.__cause__, OSError) and not is_refusal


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


@contextmanager
def explained(action: str, where: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"cannot {action} {where}: {error.strerror or error}") from error


def copy(content: Content, sink: IO[bytes]) -> None:
    source = io.BytesIO(content) if isinstance(content, bytes) else content
    source.seek(0)
    shutil.copyfileobj(source, sink, BLOCK)


class Folder:
    def __init__(self, root: Path) -> None:
        if root.exists() and not root.is_dir():
            raise InputError(f"{root} is a file, not a folder", "store")
        self.root = root
        self.uri = str(root)

    def locate(self, name: str) -> str:
        return f"{self.uri}/{name}"

    def read(self, name: str) -> bytes | None:
        with explained("read", self.locate(name)), suppress(FileNotFoundError), open(self.locate(name), "rb") as file:  # noqa: PTH123
            return file.read()
        return None

    def open(self, name: str) -> IO[bytes] | None:
        with explained("read", self.locate(name)), suppress(FileNotFoundError):
            return open(self.locate(name), "rb")  # noqa: PTH123
        return None

    def write(self, name: str, content: Content) -> None:
        path = self.root / name
        scratch = path.with_name(f".{uuid.uuid4().hex}.tmp")
        with explained("write", str(path)):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with scratch.open("wb") as file:
                    copy(content, file)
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

    def check_room(self, size: int) -> None:
        with explained("write", self.uri):
            if shutil.disk_usage(self.root).free < size:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def stamps(self, folder: str) -> dict[str, Stamp]:
        found: dict[str, Stamp] = {}
        with (
            explained("list", self.locate(folder)),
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
        with explained("delete", str(path)), suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def map(self, function: Callable[[_Item], _Value], items: Iterable[_Item]) -> list[_Value]:
        return [function(item) for item in items]
