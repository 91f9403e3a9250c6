"""Judge a file of examples by how its rows look: which column has the text, and whether they are examples at all."""

import re
from collections.abc import Sequence

from hyt_core.readers.columns import plain_name
from hyt_core.readers.records import Record
from hyt_core.settings.errors import quoted

_TOTAL = re.compile(r"(grand_|sub_?)?totals?|sum|mean|average|overall")
_SENTENCE_ENDS = tuple('.!?"”')
_TAGGED_WORD = re.compile(r"\S+(\s+\S+){0,9}?\s+(O|[BIES]-\S+|_|[A-Z$.,:]{1,6})")


def sentence_column(records: Sequence[Record]) -> str | None:
    """Return the one column that has several times more words than any other, if there is one."""
    words = {name: sum(len(str(record.get(name, "")).split()) for record in records) for name in records[0]}
    most, *others = sorted(words, key=words.__getitem__, reverse=True)
    return most if all(words[most] >= 2 * words[other] for other in others) else None


def word_list_warning(name: str, texts: Sequence[str]) -> list[str]:
    """Warn of a file with a word on each line, as CoNLL has, since each word would be an example."""
    tagged = sum(bool(_TAGGED_WORD.fullmatch(text[:200])) for text in texts)
    single = sum(len(text.split()) == 1 and len(text) < 20 and text.isascii() for text in texts)
    if len(texts) < 10 or max(tagged, single) < 0.9 * len(texts):
        return []
    return [
        f"{name} looks like CoNLL, with a word a line, and each line is read as an example. Join them into sentences."
    ]


def are_wrapped(lines: Sequence[str]) -> bool:
    """Tell whether lines were broken at a margin, as a book's are: many reach it, and stop in mid-sentence."""
    margin = sorted(map(len, lines))[len(lines) * 9 // 10]
    broken = [line for line in lines if len(line) >= 0.85 * margin and not line.endswith(_SENTENCE_ENDS)]
    has_sentences = any(". " in line for line in broken)
    return len(lines) >= 10 and 30 <= margin <= 130 and has_sentences and len(broken) >= 0.4 * len(lines)


def total_warning(where: str, text: str, texts: Sequence[str]) -> list[str]:
    """Warn of a last row that is a spreadsheet's total, under rows of sentences."""
    if _TOTAL.fullmatch(plain_name(text[:30])) and sum(len(one.split()) for one in texts) > 1.5 * len(texts):
        return [f"{where} says {quoted(text)} and is read as an example. If it is a row of totals, delete it."]
    return []
