"""Turn a user's texts or token ids into the ids that a kept model was trained on, and name those ids."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyt_core.data.corpus import Corpus
from hyt_core.data.tokenizer import Tokenizer, find_tokenizer, load_tokenizer
from hyt_core.settings import DataSettings, InputError
from hyt_core.tasks.shape import Shape
from hyt_core.tasks.vocabulary import renumbering

UNKNOWN = "<unknown>"  # the name of the id that `data.vocabulary` adds


def check_is_a_list(inputs: Sequence[Any]) -> None:
    if isinstance(inputs, str):
        raise InputError("must be a list of inputs; put a single text in a list", "inputs")


def text_parts(item: Any) -> list[str] | None:
    """Return a text, or a question and its passage, trimmed as a source's are. None if `item` is neither."""
    parts = [item] if isinstance(item, str) else list(item) if isinstance(item, Iterable) else []
    is_text = len(parts) in (1, 2) and all(isinstance(part, str) for part in parts)
    return [part.strip() for part in parts] if is_text else None


class TokenInputs:
    """`kept_ids` are those of `data.vocabulary`, if it was set."""

    def __init__(
        self, data: DataSettings, shape: Shape, kept_ids: NDArray[np.int64] | None, read_corpus: Callable[[], Corpus]
    ) -> None:
        self._data = data
        self._shape = shape
        self._kept_ids = kept_ids
        self._read_corpus = read_corpus

    def row(self, item: Any) -> NDArray[np.int64]:
        """Return the ids of a text, of a (question, passage) pair, or of the tokenizer's ids."""
        longest = self._shape.max_length
        texts = text_parts(item)
        if texts:
            *question, passage = self._tokenizer.encode(texts)
            if self._shape.predicts_tokens:
                item = passage[:longest]
            else:
                item = self._tokenizer.join(question[0] if question else None, passage, longest)[0]
        return self.checked(item, "inputs", longest)

    def checked(self, given: ArrayLike, name: str, most: int) -> NDArray[np.int64]:
        """Check ids of the tokenizer, and return the model's own for them."""
        ids = np.asarray(given)
        size = self._tokenizer_size
        is_a_row = ids.ndim == 1 and ids.dtype.kind in "iu" and 0 < len(ids) <= most
        if not is_a_row or ids.min() < 0 or ids.max() >= size:
            raise InputError(f"needs from 1 to {most} token ids, each from 0 to {size - 1}", name)
        return self.renumbered(ids).astype(np.int64)

    def renumbered(self, ids: NDArray[Any]) -> NDArray[Any]:
        return ids if self._kept_ids is None else renumbering(self._kept_ids, self._tokenizer_size)[ids]

    def names(self) -> list[str]:
        """Spell each of the model's ids. Without the tokenizer, a name is the tokenizer's id."""
        try:
            spellings = self._tokenizer.spellings()
        except InputError:
            spellings = {}
        ids = range(self._tokenizer_size) if self._kept_ids is None else self._kept_ids.tolist()
        names = [spellings.get(number, str(number)) for number in ids]
        return names if self._kept_ids is None else [*names, UNKNOWN]

    @cached_property
    def _tokenizer_size(self) -> int:
        if self._kept_ids is not None:
            return self._read_corpus().vocab_size
        return self._shape.outputs if self._shape.predicts_tokens else self._shape.vocab_size

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        data = self._data
        tokenizer = None if data.source == "synthetic" else load_tokenizer(find_tokenizer(data.tokenizer))
        if tokenizer is None or tokenizer.vocab_size != self._tokenizer_size:
            raise InputError("the tokenizer that this model was trained with is not at hand; pass token ids", "inputs")
        return tokenizer
