"""A view: one sweep or several, with a metric, a range of t and some curves chosen. The dashboard shows these."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hyt_core.analysis.charts.encoding import place_of
from hyt_core.analysis.curves import Selection, Series, curve_label
from hyt_core.analysis.documents import Fits, fits_document
from hyt_core.analysis.laws.documents import LawRuns
from hyt_core.analysis.laws.of_sweeps import size_axes, sweep_laws
from hyt_core.analysis.tuning import Choice, choices
from hyt_core.settings import InputError
from hyt_core.settings.trial import OPTION
from hyt_core.settings.variant import Variant
from hyt_core.store.tables import TableName
from hyt_core.sweep.snapshot import Snapshot
from hyt_core.tasks.metrics import Metric

SWEEP_AXIS = "sweep"


@dataclass(frozen=True, eq=False)
class Member:
    """A curve of a view, and where it comes from."""

    sweep: Snapshot
    variant: int
    series: Series  # among several sweeps, it has the axes of all of them

    @property
    def token_counts(self) -> list[int]:
        return self.sweep.variants[self.variant].token_counts


class View:
    def __init__(self, sweeps: Sequence[Snapshot], selection: Selection, hidden: Collection[str] = ()) -> None:
        """`hidden` holds curves' labels, and `axis=value` for all the curves with that value."""
        self.sweeps, self.metrics = tuple(sweeps), _shared_metrics(sweeps)
        names, headlines = [metric.name for metric in self.metrics], {sweep.metrics.headline for sweep in sweeps}
        default = headlines.pop() if len(headlines) == 1 else names[0]
        self.selection = replace(selection, metric=selection.metric or default)
        self.every = _members(self.sweeps, self.selection)
        self._hidden = set(hidden)
        self.shown = [member for member in self.every if self._is_shown(member.series)]
        self.series = [member.series for member in self.shown]
        self.metric = self.every[0].series.metric

    @property
    def title(self) -> str:
        return " and ".join(sweep_names(self.sweeps))

    @cached_property
    def varying_axes(self) -> list[str]:
        """The axes in which the shown curves differ."""
        places = [place_of(one) for one in self.series]
        return [name for name in (places[0] if places else ()) if len({place[name] for place in places}) > 1]

    def warnings(self, sweep: Snapshot) -> list[str]:
        """List a sweep's warnings, without those that are about one hidden curve."""
        hidden = (member for member in self.every if member.sweep is sweep and member not in self.shown)
        variants = sweep.variants
        starts = tuple(f"{curve_label(one.series.curvature, variants[one.variant].vary)}: " for one in hidden)
        return [warning for warning in sweep.status.warnings if not warning.startswith(starts)]

    @cached_property
    def with_baseline(self) -> list[Series]:
        """The same curves on a metric that has a baseline, if this one is an excess error."""
        if not self.metric.is_excess:
            return []
        on_the_test_set = _members(self.sweeps, replace(self.selection, metric=self.metrics[0].name))
        return [member.series for member in on_the_test_set if self._is_shown(member.series)]

    def document(self, compare_by: str) -> Fits:
        return _document(tuple(self.series), compare_by, tuple(self.with_baseline))

    def choices(self) -> list[Choice]:
        found = []
        for sweep in self.sweeps:
            variants = sweep.variants
            labels = {(m.series.curvature, repr(variants[m.variant].vary)): m.series.label for m in self._of(sweep)}
            for choice in choices(self._trials(sweep), variants):
                found.append(replace(choice, label=labels[choice.curvature, repr(choice.vary)]))
        return found

    def law_runs(self) -> list[LawRuns]:
        """Return the runs of each joint law, which are none unless a sweep varies the model's size."""
        found = []
        for sweep, name in zip(self.sweeps, sweep_names(self.sweeps), strict=True):
            if size_axes(trials := self._trials(sweep), sweep.variants):
                laws = sweep_laws(trials, sweep.variants, self.selection, "parameters")
                more = {SWEEP_AXIS: name} if len(self.sweeps) > 1 else {}
                found += [replace(runs, vary=more | runs.vary) for runs in laws if len(runs.values)]
        return found

    def histories(self) -> dict[int, pd.DataFrame]:
        """Return the history of each shown curve at its largest t, by the curve's place."""
        places = {(m.sweep, m.variant, m.series.curvature): number for number, m in enumerate(self.shown)}
        every = ((sweep, rows) for sweep in self.sweeps for _, rows in _histories(sweep, self.selection))
        keyed = {(sweep, rows.variant.iloc[0], rows.curvature.iloc[0]): rows for sweep, rows in every}
        return {number: keyed[key] for key, number in places.items() if key in keyed}

    def rows(self, name: TableName) -> Iterator[pa.Table]:
        """Yield the shown curves' rows of a table, in pieces, and with a column that names the sweep."""
        for sweep in self.sweeps:
            ids = pa.array(self._trials(sweep).trial_id.tolist(), pa.string())
            variants = pa.array({member.variant for member in self._of(sweep)}, pa.int64())
            with sweep.store.open_table(sweep.id, name) as file:
                for piece in (file.empty(),) if not file.rows else file.pieces(size=2000):
                    piece = piece.filter(pc.field("trial_id").isin(ids) & pc.field("variant").isin(variants))
                    yield piece.append_column("sweep_id", pa.repeat(sweep.id, len(piece)))

    def schema(self, name: TableName) -> pa.Schema:
        schemas = []
        for sweep in self.sweeps:
            with sweep.store.open_table(sweep.id, name) as file:
                schemas.append(file.schema.append(pa.field("sweep_id", pa.string())))
        try:
            return pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"these sweeps' tables cannot be joined, so download each by itself ({error})") from error

    def _is_shown(self, one: Series) -> bool:
        return self._hidden.isdisjoint([one.label, *(f"{name}={value}" for name, value in place_of(one).items())])

    def _of(self, sweep: Snapshot) -> list[Member]:
        return [member for member in self.shown if member.sweep is sweep]

    def _trials(self, sweep: Snapshot) -> pd.DataFrame:
        trials, curves = sweep.trials, [(member.variant, member.series.curvature) for member in self._of(sweep)]
        is_shown = pd.MultiIndex.from_frame(trials[["variant", "curvature"]]).isin(curves) if curves else False
        in_range = self.selection.in_range(trials.tokens)
        return trials[in_range & is_shown]


def sweep_names(sweeps: Sequence[Snapshot]) -> list[str]:
    names = [sweep.status.name or sweep.id for sweep in sweeps]
    repeated = {name for name, count in Counter(names).items() if count > 1}
    return [f"{name} ({sweep.id[:6]})" if name in repeated else name for name, sweep in zip(names, sweeps, strict=True)]


def _shared_metrics(sweeps: Sequence[Snapshot]) -> list[Metric]:
    offered = [{metric.name for metric in sweep.metrics.metrics} for sweep in sweeps]
    if not (shared := [metric for metric in sweeps[0].metrics.metrics if all(metric.name in one for one in offered)]):
        raise InputError("these sweeps have no metric in common", "sweep")
    return shared


@lru_cache(8)
def _members(sweeps: tuple[Snapshot, ...], selection: Selection) -> list[Member]:
    """Cached, since a series keeps its fit. The service's `Snapshot` is one object until its results change."""
    axes, members = list(dict.fromkeys(name for sweep in sweeps for name in sweep.spec["vary"])), []
    for sweep, name in zip(sweeps, sweep_names(sweeps), strict=True):
        variants = sweep.variants
        counts = [t for variant in variants for t in variant.token_counts]
        if len(sweeps) > 1 and not any(map(selection.in_range, counts)):
            continue
        numbers = [number for number, variant in enumerate(variants) for _ in variant.curvatures]
        for number, one in zip(numbers, sweep.series(selection), strict=True):
            vary = {SWEEP_AXIS: name} | {axis: _setting(variants[number], axis) for axis in axes}
            members.append(Member(sweep, number, replace(one, vary=vary) if len(sweeps) > 1 else one))
    if not members:
        raise InputError("the range holds none of the sweeps' token counts", "min_tokens")
    return members


def _setting(variant: Variant, name: str) -> Any:
    if name in variant.vary:
        return variant.vary[name]
    if variant.candidates and name in variant.candidates[0]:
        return "tuned"
    settings = variant.settings
    return settings.model.options.get(name.removeprefix(OPTION)) if name.startswith(OPTION) else settings.flat()[name]


@lru_cache(4)
def _document(series: tuple[Series, ...], compare_by: str, with_baseline: tuple[Series, ...]) -> Fits:
    return fits_document(series, compare_by, with_baseline)


@lru_cache(2)
def _histories(sweep: Snapshot, selection: Selection) -> list[tuple[str, pd.DataFrame]]:
    return sweep.histories(selection, selection.metric or sweep.metrics.headline)
