"""Where things live on this machine."""

import os
from pathlib import Path


def cache_dir() -> Path:
    """`$HYT_CACHE`, else `hyt` in the user's cache folder. Everything in it can be rebuilt."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hyt"
    path = Path(os.environ.get("HYT_CACHE") or default).expanduser().absolute()
    path.mkdir(parents=True, exist_ok=True)
    return path


def data_dir() -> Path | None:
    """`$HYT_DATA_DIR`: where named data sets are looked for, and all that a REST request may read."""
    value = os.environ.get("HYT_DATA_DIR")
    return Path(value).expanduser().resolve() if value else None
