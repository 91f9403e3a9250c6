"""Download from the Hugging Face hub, within a limit on size."""

import re
from pathlib import Path
from typing import Any

from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

HUB_ID = r"[A-Za-z0-9][\w.-]{0,95}"
MAX_DOWNLOAD_BYTES = 2**31  # of a data set, with all its splits

_LABELLED_SPLIT = re.compile(r"(?<![a-z])(train|validation|valid|val|dev)(?![a-z])", re.I)


def hub_files(name: str, field: str, remedy: str) -> list[Path]:
    """Download a data set, and list the Arrow files of its train and validation splits, or else of all its splits."""
    match = re.fullmatch(rf"({HUB_ID}/{HUB_ID})(?::({HUB_ID}))?", name)
    if not match or Path(match[1]).exists():  # `datasets` would prefer a local folder of that name
        raise InputError(f"hf:{quoted(name)} must be hf:owner/name or hf:owner/name:config, and no local path", field)
    try:
        import datasets

        _check_size(datasets.load_dataset_builder(match[1], match[2]))
        splits = datasets.load_dataset(match[1], match[2], keep_in_memory=False)  # or there might be no files
    except Exception as error:
        cause = " ".join(str(error).partition("Example of usage")[0].split())[:600] or type(error).__name__
        advice = f"Write hf:{match[1]}:<config>" if "config" in cause.lower() else f"To use a local copy, {remedy}"
        reason = f"{match[1]} could not be loaded from the Hugging Face hub: {cause.rstrip('.')}. {advice}"
        raise InputError(reason, field) from error
    chosen = [split for split in splits if _LABELLED_SPLIT.search(split)]
    chosen = sorted(chosen, key=lambda split: "train" not in split) or list(splits)
    return [Path(file["filename"]) for split in chosen for file in splits[split].cache_files]


def hub_file(repository: str, name: str, limit: int) -> Path:
    """Return a model's file from the cache, or download it if it has at most `limit` bytes."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, name)
    if isinstance(cached, str):
        return Path(cached)
    if (get_hf_file_metadata(hf_hub_url(repository, name), timeout=10).size or 0) > limit:
        raise InputError(f"its {name} is over the limit of {limit:,} bytes")
    return Path(hf_hub_download(repository, name, etag_timeout=10))


def _check_size(builder: Any) -> None:
    """Add up the sizes of the files themselves, since a data set's card need not state them, or state them rightly."""
    import fsspec

    total = 0
    for url in (url for urls in (builder.config.data_files or {}).values() for url in urls):
        files, path = fsspec.url_to_fs(url)
        total += files.size(path)
        if total > MAX_DOWNLOAD_BYTES:
            raise InputError(f"its files are over the limit of {MAX_DOWNLOAD_BYTES:,} bytes for a download")
