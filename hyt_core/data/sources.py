"""Find the files that `data.source` names."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hyt_core.data.hub import hub_files
from hyt_core.readers.files import MAX_FILE_BYTES
from hyt_core.readers.records import SUFFIXES, is_a_table, suffix
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest
from hyt_core.settings.paths import data_dir

NAMED = {"tweetqa": "ucsbnlp/tweet_qa", "boolq": "google/boolq", "squad": "rajpurkar/squad"}
SYNTHETIC_TREE, SYNTHETIC_PLANE = "synthetic:tree", "synthetic:plane"
MAX_FILES = 100_000

_TEST_SPLIT = re.compile(r"(?<![a-z])test")
_SPLIT_FOLDER = re.compile(r"train(ing)?|val(id(ation)?)?|dev|test(ing)?", re.I)
_NOT_DATA = re.compile(
    r"(readme|licen[cs]e)\.|dataset_infos?\.json|dataset_dict\.json|state\.json|cache-.*\.arrow", re.I
)


@dataclass(frozen=True, kw_only=True)
class SourceAccess:
    """What a source may refer to, and what is wanted of it."""

    confined: bool = False  # paths must lie in the data directory
    uploads: Callable[[str], Path] | None = None  # finds the file of a `dataset:<id>`
    keeps_text: bool = False


LOCAL = SourceAccess()


def find_files(source: str | tuple[str, ...], field: str, access: SourceAccess = LOCAL) -> list[Path]:
    """Return the files that a source names. `field` is its setting, for error messages."""
    if not isinstance(source, str):
        files = [file for item in source for file in find_files(item, field, access)]
        if not files or len({file.resolve() for file in files}) < len(files):
            raise InputError("the list is empty, or names a file twice", field)
        return files
    name = source.strip().lower()
    if name in NAMED:
        root = data_dir()
        if root and (root / name).is_dir():
            # These sets keep their test answers secret, so train and validation are all there is to pool.
            files = [file for file in _folder(root / name, field) if not _TEST_SPLIT.search(file.name.lower())]
            if files:
                return files
        remedy = f"put its original files in $HYT_DATA_DIR/{name}/ (HYT_DATA_DIR is {'set' if root else 'not set'})"
        return hub_files(NAMED[name], field, f"{remedy}, or give their path as the source")
    if source.startswith("dataset:") and access.uploads:
        try:
            return [access.uploads(source.removeprefix("dataset:"))]
        except InputError as error:
            raise InputError(error.reason, field) from None
    if source.startswith("hf:"):
        return hub_files(source[3:], field, "download its files and give their path as the source")
    path = find_path(source, field, confined=access.confined)
    if not path.exists():
        known = suggest(source, [*NAMED, "synthetic", SYNTHETIC_TREE, SYNTHETIC_PLANE])
        where = "the data directory" if access.confined else "the working directory or $HYT_DATA_DIR"
        raise InputError(f"{quoted(source, 200)} is no file or folder in {where}, nor a known data set; {known}", field)
    files = _folder(path, field) if path.is_dir() else [path]
    for file in files:
        find_path(str(file), field, confined=access.confined)  # a link in the folder may lead out of it
        if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{file.name} must be a regular file of at most {MAX_FILE_BYTES:,} bytes", field)
    return files


def find_path(text: str, field: str, *, confined: bool) -> Path:
    """Resolve a path against the working directory and then the data directory, or with `confined` only that."""
    root = data_dir()
    try:
        if not text.strip():
            raise ValueError("it is empty")
        if not confined:
            path = Path(text).expanduser()
            return (root / path if not path.exists() and root and (root / path).exists() else path).absolute()
        if root is None:
            raise InputError("this service reads no paths, as it has no data directory (HYT_DATA_DIR)", field)
        if not (root / text).resolve().is_relative_to(root):
            raise InputError(f"{quoted(text, 200)} is outside the service's data directory", field)
        (root / text).exists()  # raises OSError for a name that is too long
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{quoted(text)} is not a usable path: {getattr(error, 'strerror', error)}", field) from error
    return root / text


def class_folders(files: Sequence[Path]) -> Counter[Path]:
    """Count the files of each folder that may name a class: one of several, side by side, that hold plain text."""
    if not files or any(is_a_table(file) for file in files):
        return Counter()
    depth = Counter(len(file.parts) for file in files).most_common(1)[0][0]
    folders = Counter(file.parent for file in files if len(file.parts) == depth)
    names = {folder.name for folder in folders}
    return folders if len(names) > 1 and not all(map(_SPLIT_FOLDER.fullmatch, names)) else Counter()


def _folder(folder: Path, field: str) -> list[Path]:
    """List the data files in and below a folder, training files first. Texts in class folders may have any suffix."""
    files = []
    others: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__"))]
        visible = (name for name in names if not name.startswith((".", "~$")) and not _NOT_DATA.match(name))
        for path in (Path(parent, name) for name in visible):
            if suffix(path) in SUFFIXES:
                files.append(path)
            elif len(others) <= MAX_FILES:
                others.append(path)
        if len(files) > MAX_FILES:
            break
    if not files and class_folders(others):
        files = others
    if len(files) > MAX_FILES:
        raise InputError(f"{folder.name} holds more than the limit of {MAX_FILES:,} files", field)
    if not files:
        raise InputError(f"{folder.name} holds no file ending in {', '.join(SUFFIXES)}", field)
    return sorted(files, key=lambda file: ("train" not in str(file.relative_to(folder)).lower(), file))
