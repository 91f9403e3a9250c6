"""Tokenise a source for language modelling: each distinct passage once, whole, in windows of `max_length`.

The tokens go to a file as they are made, so memory holds only a few numbers for each window.
"""

import tempfile
from array import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hyt_core.data import mapped
from hyt_core.data.corpus import Corpus, OptionalColumns, check_corpus_size, passage_key
from hyt_core.data.examples import in_batches, read_examples
from hyt_core.data.reading import Reading, common_folder
from hyt_core.data.tokenizer import Tokenizer
from hyt_core.readers.files import mapped_content
from hyt_core.settings import DataSettings, InputError
from hyt_core.settings.paths import cache_dir
from hyt_core.settings.sweep import MAX_TOKENS

MAX_WINDOWS = 20_000_000

_SECTIONS = 50
_RECENT_KEYS = 2**19


class _Keys:
    """A set of passages' keys. All but the latest are in a sorted array, at a tenth of the memory."""

    def __init__(self) -> None:
        self._recent: set[int] = set()
        self._earlier = np.zeros(0, np.int64)

    def add(self, key: int) -> bool:
        """Add a key, and tell whether it is new."""
        place = self._earlier.searchsorted(key)
        if key in self._recent or (place < len(self._earlier) and self._earlier[place] == key):
            return False
        self._recent.add(key)
        if len(self._recent) == _RECENT_KEYS:
            self._earlier = np.concatenate([self._earlier, np.fromiter(self._recent, np.int64)])
            self._earlier.sort()
            self._recent.clear()
        return True


def encode_passages(
    files: Sequence[Path],
    test_files: Sequence[Path],
    data: DataSettings,
    tokenizer: Tokenizer,
    optional: OptionalColumns,
) -> Corpus:
    """Return a corpus with a row for each window. A passage's windows are adjacent, and have no special tokens.

    Questions are left out: they repeat their passage's words, and a passage has many.
    """
    reading = Reading(folder=common_folder([*files, *test_files]))
    rows = 0
    seen = {False: _Keys(), True: _Keys()}  # in the source, and in the test source
    offsets = array("q", [0])
    passages = array("q")
    held_out = bytearray()
    with tempfile.SpooledTemporaryFile(mapped.LARGE_BYTES, dir=str(cache_dir())) as written:
        for path, is_test in [*((path, False) for path in files), *((path, True) for path in test_files)]:
            for batch in in_batches(read_examples(path, data, reading, answers=False)):
                for example, ids in zip(batch, tokenizer.encode([example.passage for example in batch]), strict=True):
                    if not ids:
                        reading.skip("no tokens", example.where)
                        continue
                    rows += 1
                    tokens = array("i", ids)
                    key = passage_key(tokens)
                    if not seen[is_test].add(key):
                        continue
                    written.write(tokens)
                    for start in range(0, len(ids), data.max_length):
                        window = ids[start : start + data.max_length]
                        optional.add(example.group, None, tokenizer.decode(window) if optional.keeps_text else "", None)
                        offsets.append(offsets[-1] + len(window))
                        passages.append(key)
                        held_out.append(is_test)
                check_corpus_size(offsets[-1], len(passages), MAX_TOKENS, MAX_WINDOWS, "windows of data.max_length")
        every_id = np.frombuffer(mapped_content(written, mapped.LARGE_BYTES), np.int32)
    del seen
    if not rows:
        raise InputError(f"no row is usable: {dict(reading.skipped) or 'all are empty'}")
    reading.columns = {part: name for part, name in reading.columns.items() if part in ("passage", "text", "group")}
    keys = np.frombuffer(passages, np.int64)
    if len(keys) > 1 and (keys == keys[0]).all() and not test_files:
        keys = np.arange(len(keys)) * _SECTIONS // len(keys)
        reading.notes.append(f"The text is one passage, so it is split as {_distinct(keys)} consecutive sections.")
    return Corpus.from_tokens(
        every_id,
        np.frombuffer(offsets, np.int64),
        passages=keys,
        held_out=np.array(held_out, bool),
        vocab_size=tokenizer.vocab_size,
        report=reading.report(rows=rows, tokens=len(every_id), text_tokens=len(every_id), passages=_distinct(keys)),
        **optional.arrays(),
    )


def _distinct(keys: NDArray[np.int64]) -> int:
    ordered = np.sort(keys)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
