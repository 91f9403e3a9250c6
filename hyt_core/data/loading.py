"""`load_corpus`: read a source as a corpus. It is tokenised once, and then comes from the cache."""

import dataclasses
import hashlib
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from hyt_core.data.corpus import Corpus, Report
from hyt_core.data.random_streams import stream
from hyt_core.data.sources import LOCAL, SourceAccess, find_files
from hyt_core.data.tokenizer import Tokenizer, find_tokenizer
from hyt_core.data.tokenizing import encode_files
from hyt_core.readers.records import suffix
from hyt_core.settings import DataSettings, InputError
from hyt_core.settings.digest import digest
from hyt_core.settings.paths import cache_dir

_READER_VERSION = 2  # raise it when the same file would be read differently


def load_corpus(data: DataSettings, access: SourceAccess = LOCAL) -> Corpus:
    """Read and tokenise the source, or take it from the cache."""
    if data.source is None:
        raise InputError("is required: tweetqa, boolq, squad, synthetic, hf:owner/name or a path", "data.source")
    if data.source == "synthetic":
        if data.test_source is not None:
            raise InputError("cannot be combined with the synthetic source", "data.test_source")
        return zipf_corpus(longest=min(40, data.max_length))
    files = find_files(data.source, "data.source", access)
    test_files = [] if data.test_source is None else find_files(data.test_source, "data.test_source", access)
    files = [file for file in files if file.resolve() not in {test.resolve() for test in test_files}]
    tokenizer = find_tokenizer(data.tokenizer, confined=access.confined)

    reading = dataclasses.replace(reading_settings(data), source=None, test_source=None, tokenizer="")
    try:
        contents = [[(suffix(file), _hash(file)) for file in group] for group in (files, test_files, [tokenizer])]
        cached = cache_dir() / f"corpus-{digest([_READER_VERSION, dataclasses.asdict(reading), contents], 32)}.npz"
        if cached.exists() and (corpus := Corpus.from_bytes(cached.read_bytes())):
            return corpus
        corpus = encode_files(files, test_files, data, Tokenizer(tokenizer))
    except InputError as error:
        raise InputError(error.reason, error.field or "data.source") from error
    with suppress(OSError), tempfile.TemporaryDirectory(dir=cached.parent) as scratch:  # a full disk costs only time
        (written := Path(scratch, "corpus")).write_bytes(corpus.to_bytes())
        written.replace(cached)
    return corpus


def reading_settings(data: DataSettings) -> DataSettings:
    """Reset the settings that act only after the corpus has been read, so that equal corpora get equal settings."""
    return dataclasses.replace(data, test_fraction=0.5, split_seed=0)


def _hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}") from error


def zipf_corpus(rows: int = 20_000, vocab_size: int = 4000, longest: int = 40, shortest: int = 8) -> Corpus:
    """Generate the `synthetic` source: independent tokens whose frequencies fall as 1/rank."""
    random = stream("synthetic")
    offsets = np.concatenate([[0], np.cumsum(random.randint(shortest, longest + 1, rows))]).astype(np.int64)
    weights, tokens = 1 / np.arange(1, vocab_size + 1), int(offsets[-1])
    return Corpus(
        ids=random.choice(vocab_size, tokens, p=weights / weights.sum()).astype(np.int32),
        marks=np.zeros(tokens, np.uint8),
        offsets=offsets,
        passages=np.arange(rows, dtype=np.int64),
        labels=np.full(rows, np.nan, np.float32),
        targets=np.full(rows, np.nan),
        held_out=np.zeros(rows, bool),
        vocab_size=vocab_size,
        report=Report(
            rows=rows,
            labelled=0,
            tokens=tokens,
            text_tokens=tokens,
            passages=rows,
            columns={},
            skipped=0,
            skipped_reasons={},
            first_skipped=None,
            repeated_headers=0,
            truncated=0,
            answers=None,
            unmatched=0,
            with_target=0,
            target_problem="task.kind: the synthetic source has no numeric target",
            target_setting="task.kind",
        ),
    )
