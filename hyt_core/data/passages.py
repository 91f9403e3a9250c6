"""Tokenise a source for language modelling: each distinct passage once, whole, in windows of `max_length`."""

from array import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hyt_core.data.corpus import Corpus, OptionalColumns, check_corpus_size, passage_key
from hyt_core.data.examples import in_batches, read_examples
from hyt_core.data.reading import Reading
from hyt_core.data.tokenizer import Tokenizer
from hyt_core.settings import DataSettings, InputError

_SECTIONS = 50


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
    reading = Reading()
    rows = 0
    seen = set()
    ids = array("i")
    offsets = array("q", [0])
    passages = array("q")
    held_out = bytearray()
    for path, is_test in [*((path, False) for path in files), *((path, True) for path in test_files)]:
        for batch in in_batches(read_examples(path, data, reading, answers=False)):
            for example, tokens in zip(batch, tokenizer.encode([example.passage for example in batch]), strict=True):
                if not tokens:
                    reading.skip("no tokens", example.where)
                    continue
                rows += 1
                key = passage_key(tokens)
                if (key, is_test) not in seen:
                    seen.add((key, is_test))
                    for start in range(0, len(tokens), data.max_length):
                        window = tokens[start : start + data.max_length]
                        optional.add(example.group, None, tokenizer.decode(window) if optional.keeps_text else "", None)
                        ids.extend(window)
                        offsets.append(len(ids))
                        passages.append(key)
                        held_out.append(is_test)
            check_corpus_size(len(ids), rows)
    if not rows:
        raise InputError(f"no row is usable: {dict(reading.skipped) or 'all are empty'}")
    reading.columns = {part: name for part, name in reading.columns.items() if part in ("passage", "text", "group")}
    if len(set(passages)) == 1 and len(passages) > 1 and not test_files:
        passages = array("q", (window * _SECTIONS // len(passages) for window in range(len(passages))))
        reading.notes.append(f"The text is one passage, so it is split as {len(set(passages))} consecutive sections.")
    return Corpus.from_tokens(
        np.frombuffer(ids, np.int32),
        np.array(offsets, np.int64),
        passages=np.array(passages, np.int64),
        held_out=np.array(held_out, bool),
        vocab_size=tokenizer.vocab_size,
        report=reading.report(rows=rows, tokens=len(ids), text_tokens=len(ids), passages=len(set(passages))),
        **optional.arrays(),
    )
