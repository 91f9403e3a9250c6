"""Decide which column of an imported table of curves plays which part."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from hyt_core.analysis.imported.own_tables import SETTING_COLUMNS, number_in, tuned_columns
from hyt_core.readers.numbers import parse_number
from hyt_core.readers.records import Record, plain_name
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest
from hyt_core.tasks.metrics import RMSE, Metric
from hyt_core.tasks.registry import all_metrics

_TOKENS = (
    "tokens",
    "token_count",
    "token_counts",
    "n_tokens",
    "num_tokens",
    "t",
    "seen_examples",
    "size_train",
    "train_size",
    "samples",
    "examples",
    "size",
    "n",
    "x",
)
_VALUES = ("test_rmse", "rmse", "test_error", "error", "test_loss", "val_loss", "loss", "y")
_SEEDS = ("seed", "outer_seed", "inner_seed", "random_seed", "repeat", "replicate", "fold")
_CURVATURES = ("curvature", "c")
USUAL = frozenset({*_TOKENS, *_VALUES, *_SEEDS, *_CURVATURES, "run"})
_SUMMARIES = re.compile(r"mean|avg|average|median|sd|std|st_?dev|std_dev|sem?|min|max|total|sum")


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to read a table. Columns with the usual names need no option."""

    tokens: str | None = None
    value: str | None = None
    seed: list[str] = field(default_factory=list)  # columns that together name a seed
    group: list[str] = field(default_factory=list)  # columns that together name a curve
    where: list[str] = field(default_factory=list)  # COLUMN=VALUE: keep only such rows
    complement: bool = False  # fit 1 − value, for an accuracy
    decimal: Literal[".", ","] | None = None
    separator: str | None = None
    encoding: str | None = None
    min_tokens: float | None = None
    max_tokens: float | None = None


@dataclass(frozen=True)
class Entry:
    where: str
    group: tuple[Any, ...]
    seed: tuple[Any, ...]
    tokens: object
    value: object
    record: Record


class TableColumns:
    """A long table has a column of t and one of values. A wide one has a column for each seed, or for each t."""

    def __init__(self, rows: list[tuple[str, Record]], options: TableOptions) -> None:
        self._names = {
            plain_name(name): name for _, record in rows for name in record if not name.startswith("Unnamed:")
        }
        self.tokens = self._choose(options.tokens, _TOKENS, "tokens")
        categorical = "trial_id" in self._names and any(number_in(row, "baseline_loss") is not None for _, row in rows)
        self._value = self._choose(options.value, ["test_loss"] if categorical else _VALUES, "value")
        self._seeds = [self.named(name, "seed") for name in options.seed] or self._usual(_SEEDS) or self._usual(["run"])
        self.curvature = next(iter(self._usual(_CURVATURES)), None)
        self.tuned = tuned_columns(rows)
        untuned = self._usual(sorted(SETTING_COLUMNS.keys() - self.tuned))
        ours = [name for name in untuned if len({str(row.get(name)) for _, row in rows}) > 1]
        groups = [self.named(name, "group") for name in options.group] or (ours if "trial_id" in self._names else [])
        self.groups = list(dict.fromkeys(name for name in groups if name != self.curvature))
        self.groups += [self.curvature] if self.curvature else []
        self.value_name = self._value or "rmse"
        self._complement = options.complement
        self._wide: list[str] = []
        if self.tokens is None:
            self._wide = [name for name in self.free() if parse_number(name) or parse_number(name, ",")]
            if len(self._wide) < 2:
                raise InputError(f"cannot tell which column holds the amount of data{self.unused()}", "tokens")
        elif self._value is None:
            numbered = rf"(({'|'.join(_VALUES)})_)?(seed|run|rep|repeat|trial|fold|s|r)?_?\d+(_({'|'.join(_VALUES)}))?"
            self._wide = [name for name in self.free() if re.fullmatch(numbered, plain_name(name))]
            if not self._wide:
                raise InputError(f"cannot tell which column holds the error{self.unused()}", "value")
            if odd := [name for name in self.free() if parse_number(name) is not None]:
                raise InputError(f"a column for each seed would not be named {odd[0]!r}; make the table long", "value")

    def metric(self) -> Metric:
        """Describe the column of values. Its unit is known only in a table that a sweep wrote."""
        name = f"1 − {self.value_name}" if self._complement else self.value_name
        ours = all_metrics().get(name)
        if ours and ("trial_id" in self._names or ours.noun == RMSE.noun):
            return ours
        return Metric(name=name, label=name, noun=RMSE.noun if name.lower() == RMSE.name else name)

    def amount(self) -> str:
        """Say what t counts: tokens, or whatever its column is named."""
        if self.tokens is None:
            return "amount of data"
        return "tokens" if "token" in plain_name(self.tokens) or plain_name(self.tokens) == "t" else self.tokens

    def named(self, name: str, option: str) -> str:
        if plain_name(name) not in self._names:
            raise InputError(f"the table has no column {quoted(name)}; {suggest(name, self._names.values())}", option)
        return self._names[plain_name(name)]

    def unused(self) -> str:
        return f", among {', '.join(map(repr, free[:15]))}" if (free := self.free()) else ""

    def is_summary(self, record: Record) -> bool:
        """Tell whether a row is a spreadsheet's row of means or deviations."""
        names = self._seeds or (self.free() if self.tokens is None else [])
        return any(_SUMMARIES.fullmatch(plain_name(str(record.get(name))[:20])) for name in names)

    def entries(self, where: str, record: Record) -> list[Entry]:
        group, seed = (tuple(label_of(record.get(name)) for name in names) for names in (self.groups, self._seeds))
        found: list[tuple[tuple[Any, ...], object, object]]
        if self.tokens is None:
            found = [(seed or (where.split()[-1],), name, record.get(name)) for name in self._wide]
        elif self._value is None:
            found = [((*seed, name), record.get(self.tokens), record.get(name)) for name in self._wide]
        else:
            found = [(seed, record.get(self.tokens), record.get(self._value))]
        return [Entry(where, group, *parts, record) for parts in found]

    def _usual(self, names: Sequence[str]) -> list[str]:
        return [self._names[name] for name in names if name in self._names]

    def _choose(self, name: str | None, usual: Sequence[str], option: str) -> str | None:
        return self.named(name, option) if name else next(iter(self._usual(usual)), None)

    def free(self) -> list[str]:
        used = {self.tokens, self._value, *self._seeds, *self.groups, *self._wide}
        return [name for name in self._names.values() if name not in used]


def label_of(cell: object) -> object:
    """Normalise a group's or seed's name, so that 1, 1.0 and " 1" agree."""
    text = "" if cell is None else unicodedata.normalize("NFKC", str(cell)).strip()
    number = parse_number(text, "," if "," in text else ".") if re.fullmatch(r"[\d.,eE+-]+", text) else None
    if number is None or not math.isfinite(number):
        return text
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
