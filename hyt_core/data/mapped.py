"""Arrays that stay on disk: an `.npz` file whose large members are mapped, and arrays that are never built at all."""

import mmap
import struct
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

LARGE_BYTES = 2**24  # a file or a corpus of more is mapped, and not read

_ALIGNMENT = 64
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a zip member, which ends with the lengths of its name and its extra field
_ZIP64_FIELD = 20
_PADDING_FIELD = struct.Struct("<HH")
_PADDING_ID = 0xD935  # the one that Android's zipalign uses


@dataclass(frozen=True)
class Computed:
    """Stands for an array with an entry for each token, and computes only those that an array of indices asks for."""

    entries: Callable[[NDArray[np.int64]], NDArray[Any]]
    shape: tuple[int, ...]

    def __getitem__(self, at: NDArray[np.int64]) -> NDArray[Any]:
        return self.entries(at)

    def __len__(self) -> int:
        return self.shape[0]


def save_arrays(file: IO[bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
    """Write what `np.savez` would, but with each array aligned in the file, so that it can be mapped."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            header = _LOCAL_HEADER.size + len(member.filename) + _PADDING_FIELD.size + _ZIP64_FIELD
            padding = -(file.tell() + header) % _ALIGNMENT
            member.extra = _PADDING_FIELD.pack(_PADDING_ID, padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as sink:
                np.lib.format.write_array(sink, values, allow_pickle=False)


def load_arrays(file: IO[bytes]) -> dict[str, NDArray[Any]]:
    """Read an `.npz` file, and check it. A large one must be a real file, which may be closed afterwards."""
    is_large = file.seek(0, 2) > LARGE_BYTES
    file.seek(0)
    if not is_large:
        return dict(np.load(file, allow_pickle=False))
    whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    with zipfile.ZipFile(file) as archive:
        return {one.filename.removesuffix(".npy"): _mapped(archive, one, whole) for one in archive.infolist()}


def _mapped(archive: zipfile.ZipFile, member: zipfile.ZipInfo, whole: memoryview) -> NDArray[Any]:
    with archive.open(member) as content:
        np.lib.format.read_magic(content)
        shape, is_by_column, dtype = np.lib.format.read_array_header_1_0(content)
        header = content.tell()
    start = member.header_offset + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(whole, member.header_offset))
    stored = whole[start : start + member.file_size]
    if zlib.crc32(stored) != member.CRC:
        raise zipfile.BadZipFile(f"{member.filename} is damaged")
    values = np.frombuffer(stored[header:], dtype).reshape(shape, order="F" if is_by_column else "C")
    return values if values.flags.aligned else values.copy()  # `np.savez` wrote it
