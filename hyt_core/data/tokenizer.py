"""Turn text into token ids, with `tokenizers` before and after its 1.0."""

import json
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import tokenizers

from hyt_core.data.hub import HUB_ID, hub_file
from hyt_core.data.sources import find_path
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

_FIELD = "data.tokenizer"
_MAX_BYTES = 2**27


def find_tokenizer(name: str, *, confined: bool = False) -> Path | None:
    """Find the tokenizer.json at a path, in a folder, or of a model on the hub. `bytes` has no file."""
    if name == "bytes":
        return None
    is_a_hub_id = re.fullmatch(rf"{HUB_ID}(/{HUB_ID})?", name) and not name.endswith(".json")
    if not is_a_hub_id or (not confined and Path(name).is_dir()):
        path = find_path(name, _FIELD, confined=confined)
        path = find_path(str(path / "tokenizer.json"), _FIELD, confined=confined) if path.is_dir() else path
        if not path.is_file() or path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{quoted(name, 200)} is not a tokenizer.json of at most {_MAX_BYTES:,} bytes", _FIELD)
        return path
    try:
        return hub_file(name, "tokenizer.json", _MAX_BYTES)
    except Exception as error:
        cause = error.reason if isinstance(error, InputError) else type(error).__name__
        raise InputError(
            f"{name} could not be fetched from the Hugging Face hub ({cause}). To use a local copy, "
            "give the path of its tokenizer.json. The tokenizer `bytes` needs no download",
            _FIELD,
        ) from error


def load_tokenizer(path: Path | None) -> "Tokenizer":
    """Load what `find_tokenizer` found."""
    return HubTokenizer(path) if path else ByteTokenizer()


class Tokenizer(ABC):
    opening: list[int]  # the special tokens before a text, and after it
    closing: list[int]
    vocab_size: int

    @abstractmethod
    def encode(self, texts: list[str]) -> list[list[int]]:
        """Return each text's ids, without special tokens."""

    @abstractmethod
    def decode(self, ids: list[int]) -> str:
        """Return the text that some ids stand for, as the tokenizer normalises it."""

    @abstractmethod
    def spellings(self) -> dict[int, str]:
        """Return how each id is written."""

    def join(self, question: list[int] | None, passage: list[int], max_length: int) -> tuple[list[int], slice]:
        """Return `[CLS] question [SEP] passage [SEP]`, and where the passage lies in it. The passage is cut first."""
        room = max_length - len(self.opening) - len(self.closing)
        lead = [] if question is None else question[: max(room - len(self.closing) - 1, 0)] + self.closing
        kept = passage[: room - len(lead)]
        start = len(self.opening) + len(lead)
        return self.opening + lead + kept + self.closing, slice(start, start + len(kept))


class ByteTokenizer(Tokenizer):
    """UTF-8 bytes, and one more id that ends a question or a passage."""

    def __init__(self) -> None:
        self.opening, self.closing = [], [256]
        self.vocab_size = 257

    def encode(self, texts: list[str]) -> list[list[int]]:
        return [list(text.encode(errors="replace")) for text in texts]

    def decode(self, ids: list[int]) -> str:
        return bytes(ids).decode(errors="ignore")  # a window may end inside a letter

    def spellings(self) -> dict[int, str]:
        return {byte: repr(bytes([byte]))[2:-1] for byte in range(256)} | {256: "<end>"}


class NoTokenizer(ByteTokenizer):
    """Stands in where nothing counts or reads tokens: every text is one placeholder."""

    def __init__(self) -> None:
        self.opening, self.closing = [], []
        self.vocab_size = 1

    def encode(self, texts: list[str]) -> list[list[int]]:
        return [[0] for _ in texts]


class HubTokenizer(Tokenizer):
    """A Hugging Face tokenizer. A literal "[SEP]" in a text is spelled out, and is not the special token."""

    def __init__(self, path: Path) -> None:
        self._options: dict[str, Any] = {}
        try:
            unlimited = json.loads(path.read_bytes()) | {"truncation": None, "padding": None}
            self._backend = tokenizers.Tokenizer.from_str(json.dumps(unlimited))
            if hasattr(self._backend, "compile"):
                self._backend = self._backend.compile()
                self._options = {"encode_special_tokens": True}
            else:
                self._backend.encode_special_tokens = True
            bare, wrapped = self.encode(["a"])[0], list(self._backend.encode("a").ids)
            start = next(i for i in range(len(wrapped) + 1) if wrapped[i : i + len(bare)] == bare)
        except Exception as error:  # the library raises plain Exception
            raise InputError(f"{path.name} is not a usable tokenizer.json: {str(error)[:200]}", _FIELD) from error
        self.opening, self.closing = wrapped[:start], wrapped[start + len(bare) :]  # [CLS] and [SEP] for BERT
        self.vocab_size = max(self._backend.get_vocab().values()) + 1

    def encode(self, texts: list[str]) -> list[list[int]]:
        return [item.ids for item in self._backend.encode_batch(texts, add_special_tokens=False, **self._options)]

    def decode(self, ids: list[int]) -> str:
        return str(self._backend.decode(ids, skip_special_tokens=False))

    def spellings(self) -> dict[int, str]:
        return {number: piece for piece, number in self._backend.get_vocab().items()}
