"""Read a source of text as a corpus. It is tokenised once, and then comes from the cache."""

import dataclasses
import hashlib
import itertools
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np

from hyt_core.data.cache import read_cached, replacing
from hyt_core.data.corpus import Corpus, OptionalColumns, Report
from hyt_core.data.examples import read_examples
from hyt_core.data.passages import encode_passages
from hyt_core.data.random_streams import stream
from hyt_core.data.reading import Reading, common_folder
from hyt_core.data.sources import LOCAL, NAMED, SYNTHETIC_PLANE, SYNTHETIC_TREE, SourceAccess, class_folders, find_files
from hyt_core.data.tokenizer import NoTokenizer, Tokenizer, find_tokenizer, load_tokenizer
from hyt_core.data.tokenizing import encode_examples
from hyt_core.readers.files import unpack
from hyt_core.readers.graph_formats import graph_format
from hyt_core.readers.labelled_lines import is_fasttext
from hyt_core.readers.records import suffix
from hyt_core.settings import DataSettings, InputError
from hyt_core.settings.digest import digest
from hyt_core.settings.paths import cache_dir
from hyt_core.settings.trial import UnitName

_READER_VERSION = 8  # raise it when the same file would be read differently
_FILES_AT_A_GLANCE = 20
_BYTES_OF_AN_EXAMPLE = 8000  # a median file that is longer is more likely a chapter or a book

Files = Sequence[Path]
Encoder = Callable[[Files, Files, DataSettings, Tokenizer, OptionalColumns], Corpus]


def load_corpus(data: DataSettings, access: SourceAccess = LOCAL) -> Corpus:
    """Read the source with a row for each example, and its answers and numeric targets."""
    return _load_text("examples", encode_examples, data, access)


def load_classes(data: DataSettings, access: SourceAccess = LOCAL) -> Corpus:
    """Read the source with a row for each example, and its class."""
    return _load_text("classes", partial(encode_examples, for_classes=True), data, access)


def load_passages(data: DataSettings, access: SourceAccess = LOCAL) -> Corpus:
    """Read the source with a row for each window of each distinct passage."""
    return _load_text("passages", encode_passages, data, access)


def reading_settings(data: DataSettings) -> DataSettings:
    """Reset the settings that act only after the corpus has been read, so that equal corpora get equal settings."""
    unit: UnitName = "tokens" if data.unit == "tokens" else "examples"
    return dataclasses.replace(data, test_fraction=0.5, split_seed=0, resplit=False, vocabulary=None, unit=unit)


def source_files(data: DataSettings, access: SourceAccess) -> tuple[Files, Files]:
    """Return the files of the source and of the test source. A file in both is a test file."""
    if data.source is None:
        raise InputError("is required: tweetqa, boolq, squad, synthetic, hf:owner/name or a path", "data.source")
    files = find_files(data.source, "data.source", access)
    test_files = [] if data.test_source is None else find_files(data.test_source, "data.test_source", access)
    tested = {file.resolve() for file in test_files}
    return [file for file in files if file.resolve() not in tested], test_files


def glance(data: DataSettings, access: SourceAccess) -> Reading:
    """Read the start of a source's first files, which tells its columns without reading a large corpus whole."""
    reading = Reading()
    for path in itertools.islice(itertools.chain(*source_files(data, access)), _FILES_AT_A_GLANCE):
        with _blaming_the_source():
            next(read_examples(path, data, reading), None)
    return reading


def task_of_the_format(data: DataSettings, access: SourceAccess) -> str | None:
    """Name the task for which a source's format exists: a graph's, fastText's, or a folder of texts for each class."""
    is_built_in = isinstance(data.source, str) and (
        data.source.startswith(("synthetic", "hf:")) or data.source in NAMED
    )
    if data.source is None or is_built_in or data.passages != "lines":
        return None
    files = [*itertools.chain(*source_files(data, access))]
    with _blaming_the_source():
        name, content = unpack(files[0], whole=False)
    start = bytes(content).decode("ascii", "ignore").replace("\0", "").lstrip()  # the formats' marks are all ASCII
    if graph_format(start, suffix(Path(name))):
        return "distance"
    folders = class_folders(files)
    are_examples = folders and min(folders.values()) > 1 and _median_size(files) < _BYTES_OF_AN_EXAMPLE
    return "classify" if is_fasttext(start) or (are_examples and not data.columns.group) else None


def _median_size(files: Files) -> float:
    return statistics.median(file.stat().st_size for file in files)


def cached_corpus(
    form: str, data: DataSettings, files: tuple[Files, Files], read: Callable[[Files, Files], Corpus], also: Files = ()
) -> Corpus:
    """Call `read` on the files, unless the cache has the result. The key is their names and content, and `also`'s."""
    settings = dataclasses.replace(reading_settings(data), source=None, test_source=None, tokenizer="")
    with _blaming_the_source():
        contents = [[(file.name, _hash(file)) for file in group] for group in (*files, also)]
        every = [*files[0], *files[1]]
        folder = common_folder(every)
        places = [str(file.relative_to(folder)) for file in every]  # they may be groups or classes
        key = digest([_READER_VERSION, form, dataclasses.asdict(settings), contents, places], 32)
        cached = cache_dir() / f"corpus-{key}.npz"
        corpus = read_cached(cached)
        if corpus:
            return corpus
        corpus = read(*files)
    with suppress(OSError), replacing(cached) as file:  # a full disk costs only time
        corpus.save(file)
    return (read_cached(cached) if corpus.is_large else None) or corpus


def zipf_corpus(rows: int = 20_000, vocab_size: int = 4000, longest: int = 40, shortest: int = 8) -> Corpus:
    """Generate the `synthetic` source: independent tokens whose frequencies fall as 1/rank."""
    random = stream("synthetic")
    offsets = np.concatenate([[0], np.cumsum(random.randint(shortest, longest + 1, rows))]).astype(np.int64)
    weights = 1 / np.arange(1, vocab_size + 1)
    tokens = int(offsets[-1])
    report = Report(
        rows=rows,
        tokens=tokens,
        text_tokens=tokens,
        passages=rows,
        target_problem="task.kind: the synthetic source has no numeric target",
        target_setting="task.kind",
    )
    ids = random.choice(vocab_size, tokens, p=weights / weights.sum()).astype(np.int32)
    return Corpus.from_tokens(ids, offsets, vocab_size=vocab_size, report=report)


def _load_text(form: str, encode: Encoder, data: DataSettings, access: SourceAccess) -> Corpus:
    if data.source in (SYNTHETIC_TREE, SYNTHETIC_PLANE):
        also = ", and links" if data.source == SYNTHETIC_TREE else ""
        raise InputError(f"{data.source} has no text, and serves only the distance task{also}", "task.kind")
    if data.source == "synthetic":
        if access.keeps_text:
            raise InputError("synthetic is made of token ids, and this model reads text", "data.source")
        if data.test_source is not None:
            raise InputError("cannot be combined with the synthetic source", "data.test_source")
        return zipf_corpus(longest=min(40, data.max_length))
    files = source_files(data, access)
    needs_tokens = not access.keeps_text or data.unit == "tokens" or encode is encode_passages
    tokenizer = find_tokenizer(data.tokenizer, confined=access.confined) if needs_tokens else None

    def read(files: Files, test_files: Files) -> Corpus:
        optional = OptionalColumns(keeps_text=access.keeps_text)
        return encode(files, test_files, data, load_tokenizer(tokenizer) if needs_tokens else NoTokenizer(), optional)

    if access.keeps_text:
        form += " with text"
    return cached_corpus(form, data, files, read, also=[tokenizer] if tokenizer else [])


@contextmanager
def _blaming_the_source() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(error.reason, error.field or "data.source") from error
    except OSError as error:
        raise InputError(f"cannot be read through the cache, $HYT_CACHE: {error.strerror}", "data.source") from error


def _hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}") from error
