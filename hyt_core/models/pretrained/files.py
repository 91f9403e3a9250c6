"""Find a pretrained model's files, on the Hugging Face hub or in a folder, and pin their revision.

Planning fetches only the small configuration files. The weights are fetched by the workers that need them.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from hyt_core.data.hub import HUB_ID
from hyt_core.data.sources import find_path
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted
from hyt_core.settings.paths import data_dir

FIELD = "model.pretrained"

_CONFIGURATION = [
    "config*.json",
    "modules.json",
    "sentence_*_config.json",
    "tokenizer_config.json",
    "[0-9]_*/config.json",
]
_TOKENIZER = [
    "tokenizer*",
    "vocab.*",
    "merges.txt",
    "*.codes",
    "s*.model",
    "special_tokens_map.json",
    "added_tokens.json",
]
_SAFETENSORS = ["model*.safetensors*", "[0-9]_*/model.safetensors"]
_OLDER_WEIGHTS = ["pytorch_model*.bin*"]  # torch reads these as bare tensors
_WEIGHTS = [_SAFETENSORS[0], *_OLDER_WEIGHTS]


@dataclass(frozen=True)
class Pretrained:
    name: str  # on the hub, or a folder's absolute path
    revision: str  # the hub's commit, or a hash of the folder's files

    def configuration(self) -> Path:
        """Return a folder that has at least the configuration."""
        folder = Path(self.name)
        return folder if folder.is_absolute() else _download(self.name, self.revision, _CONFIGURATION)

    def whole(self) -> Path:
        """Return a folder that has the tokenizer and the weights too."""
        if Path(self.name).is_absolute():
            return Path(pin(self.name, self.revision, confined=False).name)
        folder = _download(self.name, self.revision, [*_CONFIGURATION, *_TOKENIZER, *_SAFETENSORS])
        if not any(folder.glob(_SAFETENSORS[0])):
            _download(self.name, self.revision, _OLDER_WEIGHTS)
        with _fetching(self.name, self.revision):  # without a network, the hub's client returns whatever it has
            if not any(any(folder.glob(pattern)) for pattern in _WEIGHTS):
                raise FileNotFoundError("its weights for torch did not arrive")
        return folder


def pin(name: str, revision: str | None, *, confined: bool) -> Pretrained:
    """Find a model, and its exact revision. With `confined`, a folder must lie in the data directory."""
    is_a_hub_id = re.fullmatch(rf"{HUB_ID}(/{HUB_ID})?", name)
    if is_a_hub_id and ((confined and data_dir() is None) or not find_path(name, FIELD, confined=confined).is_dir()):
        return Pretrained(name, _commit(name, revision or "main"))
    folder = find_path(name, FIELD, confined=confined)
    if not (folder / "config.json").is_file():
        raise InputError(f"{quoted(name, 200)} is no name on the hub, and no folder with a config.json", FIELD)
    for part, names in {"weights": _WEIGHTS, "tokenizer": _TOKENIZER}.items():
        if not any(any(folder.glob(pattern)) for pattern in names):
            raise InputError(f"{quoted(name, 200)} has no {part}; save both there, with save_pretrained", FIELD)
    patterns = [*_CONFIGURATION, *_TOKENIZER, *_SAFETENSORS, *_OLDER_WEIGHTS]
    files = sorted({file for pattern in patterns for file in folder.glob(pattern) if file.is_file()})
    for file in files:
        find_path(str(file), FIELD, confined=confined)  # a link in the folder may lead out of it
    hashes = [(str(file.relative_to(folder)), _file_hash(file, file.stat().st_ctime_ns)) for file in files]
    found = hashlib.sha256(json.dumps(hashes).encode()).hexdigest()[:40]
    if revision not in (None, found):
        raise InputError(f"the files in {quoted(name, 200)} have the revision {found}, and not this", "model.revision")
    return Pretrained(str(folder), found)


def read_json(path: Path, absent: Any) -> Any:
    """Read a configuration file. `absent` stands in if there is none, and gives the type that it must hold."""
    try:
        content = json.loads(path.read_bytes()) if path.exists() else absent
    except (OSError, ValueError) as error:
        raise InputError(f"its {path.name} cannot be read: {error}", FIELD) from None
    if not isinstance(content, type(absent)):
        raise InputError(f"its {path.name} does not hold a {type(absent).__name__}", FIELD)
    return content


@lru_cache(256)
def _file_hash(path: Path, changed_at: int) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"its {path.name} cannot be read: {error.strerror}", FIELD) from None


def _commit(name: str, revision: str) -> str:
    """Return the commit that this machine has for a branch or a tag, or else the hub's. So ids stay as they were."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    if not re.fullmatch(rf"{HUB_ID}(/{HUB_ID}){{0,4}}", revision):
        raise InputError(f"must be a branch, a tag or a commit, got {quoted(revision)}", "model.revision")
    with _fetching(name, revision):
        path = try_to_load_from_cache(name, "config.json", revision=revision)
        if not isinstance(path, str):
            # Without a network this fails at once, where the download would try again for half a minute.
            get_hf_file_metadata(hf_hub_url(name, "config.json", revision=revision))
            path = hf_hub_download(name, "config.json", revision=revision, tqdm_class=_NoBar)
    return Path(path).parent.name


class _NoBar(tqdm):  # type: ignore[type-arg]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["disable"] = True
        super().__init__(*arguments, **options)


def _download(name: str, revision: str, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    with _fetching(name, revision):
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns, tqdm_class=_NoBar))


@contextmanager
def _fetching(name: str, revision: str) -> Iterator[None]:
    """Turn any failure of the hub into a message that says what to do."""
    try:
        yield
    except Exception as error:  # the library has many kinds, and passes on those of its HTTP client
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200] or type(error).__name__
        raise InputError(
            f"{name} is no folder here, and its revision {revision} could not be fetched from the Hugging Face hub "
            f"({cause.rstrip('.')}). Check the name, and for a private model HF_TOKEN. Without a network, run "
            f"`hf download {name} --local-dir FOLDER` elsewhere, and give that folder's path",
            FIELD,
        ) from None
