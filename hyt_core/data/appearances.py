"""Judge a file of examples by how its rows look: whether the first is data, and whether they are examples at all."""

import re
from collections.abc import Sequence

from hyt_core.readers.numbers import is_number
from hyt_core.readers.records import Record, plain_name
from hyt_core.settings.errors import quoted

_TOTAL = re.compile(r"(grand_|sub_?)?totals?|sum|mean|average|overall")
_TAGGED_WORD = re.compile(r"\S+(\s+\S+){0,9}?\s+(O|[BIES]-\S+|_|[A-Z$.,:]{1,6})")


def starts_with_data(rows: Sequence[Sequence[str]]) -> bool:
    """Tell whether a table's first row is like those below it: a number over numbers, or a label that recurs."""
    first, below = rows[0], [row for row in rows[1:] if row != rows[0]]
    if len(first) < 2 or not below or all(cell.isdecimal() for cell in first if cell):
        return False
    for place, cell in enumerate(first):
        column = [row[place] for row in below if place < len(row)]
        if cell and (cell in column or (is_number(cell) and all(map(is_number, filter(None, column))))):
            return True
    return False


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


def total_warning(where: str, text: str, texts: Sequence[str]) -> list[str]:
    """Warn of a last row that is a spreadsheet's total, under rows of sentences."""
    if _TOTAL.fullmatch(plain_name(text[:30])) and sum(len(one.split()) for one in texts) > 1.5 * len(texts):
        return [f"{where} says {quoted(text)} and is read as an example. If it is a row of totals, delete it."]
    return []
