"""Save a function's `checkpoint_dir` into a checkpoint, and lay it out again."""

from pathlib import Path

from hyt_core.settings import InputError
from hyt_core.training.checkpoints import check_size

MAX_FILES = 10_000
SCRATCH = "HYT_SCRATCH"  # the variable that names a folder which is removed with the process, however that ends

Files = dict[str, bytes | None]  # by their paths inside the folder. None stands for a folder


def read_folder(folder: Path) -> Files:
    """A link to a file is saved as that file."""
    paths = sorted(folder.rglob("*"))
    if len(paths) > MAX_FILES:
        raise InputError(f"checkpoint_dir holds {len(paths):,} files, and the limit is {MAX_FILES:,}")
    check_size(sum(path.stat().st_size for path in paths))
    for path in paths:
        if not (path.is_file() or (path.is_dir() and not path.is_symlink())):
            raise InputError(f"{path.name} in checkpoint_dir is neither a file nor a folder of its own")
    return {path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None for path in paths}


def write_folder(folder: Path, files: Files) -> None:
    for name, content in files.items():
        path = (folder / name).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise ValueError("a file lies outside the folder")
        if content is None:
            path.mkdir()
        else:
            path.write_bytes(content)
