"""Read records as examples: a passage, and perhaps a question, an answer and a numeric target."""

import ast
import itertools
import math
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hyt_core.data import appearances
from hyt_core.data.classes import label_text
from hyt_core.data.columns import assign_columns, example_names
from hyt_core.data.reading import Reading
from hyt_core.readers.columns import plain_name
from hyt_core.readers.files import MAX_ROW_CHARACTERS
from hyt_core.readers.json_records import parse_json
from hyt_core.readers.labelled_lines import start_with_labels, with_label_split_off
from hyt_core.readers.nested import nested_paths
from hyt_core.readers.numbers import is_number
from hyt_core.readers.records import Records
from hyt_core.settings import Columns, DataSettings, InputError
from hyt_core.settings.errors import quoted

YES_NO = dict.fromkeys(("yes", "true", "y", "t", "1", "1.0"), 1.0)
YES_NO |= dict.fromkeys(("no", "false", "n", "f", "0", "0.0"), 0.0)
_STRING = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""


@dataclass(frozen=True)
class Example:
    where: str
    question: str | None
    passage: str
    answer: str | None  # None when unlabelled; empty when the passage is known to hold no answer
    answer_start: int | None
    target: object  # the raw cell: its decimal mark is settled over the whole column
    label: object
    group: str | None


def read_examples(path: Path, data: DataSettings, reading: Reading, *, answers: bool = True) -> Iterator[Example]:
    """Yield the examples of one file, and note in `reading` how it was read. `answers` is as in `assign_columns`."""
    table = reading.open(path, data, example_names(data.columns))
    head = list(itertools.islice(table.records, 1000))
    if not head and table.is_prose:
        reading.skip("no text", path.name)
        return
    if not head:
        raise InputError(f"{path.name} has no rows")
    records: Records = itertools.chain(head, table.records)
    if table.is_prose and data.passages == "lines" and not reading.class_folders:
        records = _lines(records, [record["text"].strip() for _, record in head], data, reading)
    known = {plain_name(name): name for _, record in head for name in record}
    reading.other_columns = _other_columns(head[0][1], table.is_prose)
    is_numbered = not table.has_names or list(known)[:2] == ["1", "2"]
    if is_numbered and not any(vars(data.columns).values()):
        data = replace(data, columns=_by_content([record for _, record in head], path, reading))
    parts: dict[str, str] = {}
    first_texts: list[str] = []
    for where, record in records:
        if not record:
            reading.repeated_headers += 1
            continue
        cells = {plain_name(name): value for name, value in record.items()}
        if not parts or not cells.keys() <= known.keys():
            known = {plain_name(name): name for name in record} | known
            parts = _assign(list(known.values()), path, data, reading, answers)
        if len(cells) < len(record):
            _refuse_twins(record, parts, where)
        texts: dict[str, str] = {
            part: _text(cells.get(parts[part]), where) for part in ("question", "passage", "text") if part in parts
        }
        if "group" in parts:
            texts["group"] = label_text(cells.get(parts["group"])) or ""
        empty = [part for part, text in texts.items() if not text.strip()]
        if empty:
            if any(value not in (None, "") for value in record.values()):
                reading.skip(f"empty {empty[-1]}", where)
            continue
        passage = (texts.get("passage") or texts["text"]).strip()
        answer, start = _answer(cells, parts.get("answer"), where) if answers else (None, None)
        question = texts["question"].strip() if "question" in texts else None
        target, label = (cells.get(parts[part]) if part in parts else None for part in ("target", "label"))
        if len(first_texts) < 200:
            first_texts.append(passage)
        last_where = where
        yield Example(
            where, question, passage, answer, _located(answer, start, passage), target, label, texts.get("group")
        )
    if first_texts and len(known) == 1:
        reading.notes += appearances.word_list_warning(path.name, first_texts)
    elif first_texts:
        reading.notes += appearances.total_warning(last_where, passage, first_texts)


def in_batches(examples: Iterator[Example]) -> Iterator[list[Example]]:
    """Group examples for a tokenizer to encode together: a few hundred, or fewer if they are as long as books."""
    batch: list[Example] = []
    letters = 0
    for example in examples:
        batch.append(example)
        letters += len(example.passage)
        if len(batch) == 256 or letters > 2**19:
            yield batch
            batch = []
            letters = 0
    if batch:
        yield batch


def _lines(records: Records, head: list[str], data: DataSettings, reading: Reading) -> Records:
    """Look at how plain text's first lines are written, and for classification split off the labels that open them."""
    if data.columns.label or not start_with_labels(head) or appearances.word_list_warning("", head):
        reading.is_wrapped |= appearances.are_wrapped(head)
        return records
    first = quoted(head[0].split()[0])
    if reading.wants_classes:
        reading.notes.append(f"The first word of each line, such as {first}, is taken as its label.")
        return ((where, with_label_split_off(record)) for where, record in records)
    if len({line.split()[0] for line in head}) > 1:
        reading.notes.append(f"Lines seem to start with a label, such as {first}. If so, set task.kind to classify.")
    return records


def _other_columns(record: dict[str, Any], is_prose: bool) -> str:
    """Say what else may be named as a column, as the end of an error's sentence."""
    if is_prose:
        return ". Plain text has only `file` and `folder`, unless each line starts with its label"
    paths = [path for path in nested_paths(record) if path not in record]
    return f". A nested field is named by its path: {', '.join(map(repr, paths[:12]))}" if paths else ""


def _by_content(head: list[dict[str, Any]], path: Path, reading: Reading) -> Columns:
    """Give unnamed columns their parts: the one with the sentences is the text, and a single other is its label."""
    text = appearances.sentence_column(head)
    if text is None:
        return Columns()
    other = next(name for name in head[0] if name != text) if len(head[0]) == 2 else None
    reading.notes.append(f"{path.name} has no header, so its columns are named 1, 2 and so on. The text is {text}.")
    return Columns(text=text, label=other, target=other if other and is_number(head[0][other]) else None)


def _assign(names: list[str], path: Path, data: DataSettings, reading: Reading, answers: bool) -> dict[str, str]:
    try:
        found = assign_columns(names, data.columns, path.name, answers=answers)
    except InputError as error:
        raise InputError(error.reason.rstrip(".") + reading.other_columns, error.field) from None
    if reading.columns and ("question" in reading.columns) != ("question" in found):
        raise InputError(f"{path.name} and the rows before it differ: only some have questions")
    for part in ("target", "label"):
        if len(found.get(part, ())) > 1:
            reading.candidates[part] = found.pop(part)
        across_files = [*filter(None, [reading.columns.get(part)]), *found.get(part, ())]
        if len(set(map(plain_name, across_files))) > 1:
            reading.candidates[part] = across_files
    reading.columns = {part: names[0] for part, names in found.items()} | reading.columns
    return {part: plain_name(names[0]) for part, names in found.items()}


def _refuse_twins(record: dict[str, Any], parts: dict[str, str], where: str) -> None:
    for plain in parts.values():
        twins = [name for name in record if plain_name(name) == plain]
        if len(twins) > 1:
            raise InputError(f"{where} has columns {twins[0]!r} and {twins[1]!r}, which read alike; rename one")


def _text(cell: object, where: str) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, bytes):
        try:
            cell = cell.decode()
        except UnicodeDecodeError:
            raise InputError(f"{where} holds bytes that are not UTF-8 where text is expected") from None
    if isinstance(cell, list) and all(isinstance(turn, dict) for turn in cell):
        cell = "\n".join(filter(None, (_turn(turn, where) for turn in cell)))
    if isinstance(cell, dict | list):
        raise InputError(f"{where} holds {quoted(cell)} where text is expected")
    text = str(cell)
    if len(text) > MAX_ROW_CHARACTERS:
        raise InputError(f"{where} is over the limit of {MAX_ROW_CHARACTERS:,} characters")
    text = text.replace("\r\n", "\n")
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def _turn(turn: dict[str, Any], where: str) -> str:
    """Write one message of a chat as `role: content`. A part of a message, which has no role, is just its text."""
    keys = [key for key in ("content", "value", "text") if key in turn]
    if not keys and "type" not in turn:
        raise InputError(f"{where} holds {quoted(turn)} where text or a chat's message is expected")
    text = _text(turn[keys[0]], where) if keys else ""
    role = turn.get("role") or turn.get("from")
    return f"{role}: {text}" if role and text else text


def _answer(cells: dict[str, Any], column: str | None, where: str) -> tuple[str | None, object]:
    """Return the first answer, and where the data says that it starts."""
    if str(cells.get("is_impossible")).strip().lower() in ("true", "1"):
        return "", None
    value = cells.get(column) if column else None
    start = cells.get("answer_start", cells.get("answers_answer_start"))
    if isinstance(value, str):
        value = _unprinted(value.strip())
    if isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, dict):
        fields = {plain_name(key): item for key, item in value.items()}
        if "text" not in fields:
            raise InputError(f"{where}: the answer {quoted(value)} has no 'text'")
        value, start = fields["text"], fields.get("answer_start")
        if value == []:
            return "", None
    if isinstance(value, list):
        value = value[0] if value else None
    return _text(value, where).strip() or None, start


def _unprinted(cell: str) -> object:
    """Parse a list or dict of answers that a cell holds as JSON, or as Python or numpy prints it. Other text stays."""
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return cell
    try:
        value = parse_json(cell, "")
    except InputError:
        key = r"""['"]%s['"]:\s*(?:array\()?\[?\s*"""
        if re.search(key % "text" + r"\]", cell):
            return {"text": []}
        text = re.search(key % "text" + f"({_STRING})", cell) or re.match(rf"\[\s*({_STRING})", cell)
        if not text:
            return cell
        start = re.search(key % "answer_start" + r"(\d+)", cell)
        try:
            with warnings.catch_warnings(action="ignore"):
                return {"text": ast.literal_eval(text[1]), "answer_start": start and start[1]}
        except (SyntaxError, ValueError):
            return cell
    is_list_of_others = isinstance(value, list) and value and not isinstance(value[0], str | dict)
    return cell if is_list_of_others or value == {} else value


def _located(answer: str | None, start: object, passage: str) -> int | None:
    """Find the answer nearest its stated offset, which trimmed spaces and changed line ends may have shifted."""
    stated = re.search(r"-?\d{1,9}", str(start))
    if not answer or not stated or int(stated[0]) < 0:
        return None
    near = int(stated[0])
    found = passage.find(answer, near), passage.rfind(answer, 0, near + len(answer))
    places = [place for place in found if place >= 0]
    return min(places, key=lambda place: abs(place - near), default=None)
