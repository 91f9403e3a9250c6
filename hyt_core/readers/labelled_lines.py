"""Read lines that carry their own labels: fastText's `__label__spam some text`, and `spam some text`."""

import re
from collections.abc import Sequence

from hyt_core.readers.files import TextFile
from hyt_core.readers.records import Record, Records

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+),?(?!\S)")
_LABEL_AND_TEXT = re.compile(r"([\w:.+/-]{1,60}) +(\S.*)")
_SENTENCE_OPENERS = frozenset({"the", "this", "it", "i", "he", "she", "we", "what", "how"})


def is_fasttext(start: str) -> bool:
    """Tell whether a text's first line starts or ends with one of fastText's labels."""
    words = start.partition("\n")[0].split()
    return bool(words) and any(map(_FASTTEXT_LABEL.fullmatch, (words[0], words[-1])))


def read_fasttext(file: TextFile) -> Records:
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            labels = _FASTTEXT_LABEL.findall(line)
            text = _FASTTEXT_LABEL.sub("", line).strip().removeprefix(", ")
            yield f"{file.name} line {number}", {"text": text, "label": labels[0] if len(labels) == 1 else labels}


def start_with_labels(lines: Sequence[str]) -> bool:
    """Tell whether the first words of lines are few, recur, and are not the words with which sentences open."""
    matches = [_LABEL_AND_TEXT.match(line) for line in lines]
    words = [match[1] for match in matches if match]
    is_mostly_so = len(words) >= 0.95 * len(lines)
    return is_mostly_so and 4 * len(set(words)) <= len(lines) and _SENTENCE_OPENERS.isdisjoint(map(str.lower, words))


def with_label_split_off(record: Record) -> Record:
    label, _, text = record["text"].strip().partition(" ")
    return record | {"label": label, "text": text}
