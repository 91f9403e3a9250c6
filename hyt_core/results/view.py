"""`View`: some results, with the choices that say what to make of them. Every output is made from one."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hyt_core.analysis.comparisons import default_axis, varying_axes
from hyt_core.analysis.curves import Selection, Series, variant_label
from hyt_core.analysis.diagnostics import curve_warnings
from hyt_core.analysis.formatting import listed
from hyt_core.analysis.laws.documents import LawQuestions, LawRuns, Laws, law_answer, laws_document
from hyt_core.analysis.laws.of_sweeps import SizeColumn, size_axes, sweep_laws
from hyt_core.analysis.sweep_metrics import SweepMetrics
from hyt_core.analysis.tuning import Choice, choices
from hyt_core.analysis.units import Unit
from hyt_core.results.documents import CurveForecast, Fits, TableFits, fits_document, forecasts_document
from hyt_core.results.imported.table import ImportedTable
from hyt_core.results.stored import StoredSweep
from hyt_core.settings import InputError
from hyt_core.settings.variant import ARM, SHARED_BY_ARMS, SWEEP_AXIS, Variant
from hyt_core.store.tables import TableName
from hyt_core.tasks.metrics import Metric


@dataclass(frozen=True, eq=False)
class Member:
    """A curve of a view, and where it comes from."""

    sweep: StoredSweep
    variant: int
    series: Series  # among several sweeps, it has the axes of all of them

    @property
    def token_counts(self) -> list[int]:
        return self.sweep.variants[self.variant].token_counts


@dataclass(frozen=True, eq=False)
class View:
    """One or more sweeps, or else a table. Nothing is fitted until it is asked for."""

    sweeps: tuple[StoredSweep, ...] = ()
    selection: Selection = field(default_factory=Selection)
    table: ImportedTable | None = None
    is_for_reading: bool = False  # then its default metric is the headline one, as in figures and printed tables
    hidden: Collection[str] = ()  # curves' labels, and `axis=value` for all the curves with that value
    compare_by: str | None = None  # by default the arm, or without arms the curvature
    reference: str | None = None  # a curve's label or an arm's name: compare every curve with that one instead
    at: Sequence[float] = ()  # amounts of data to forecast
    target: float | None = None  # a value of the metric, for which to forecast the data
    size: SizeColumn = "parameters"  # what a joint law takes as a sweep's size
    at_size: Sequence[float] = ()  # sizes for a joint law to forecast
    flops: Sequence[float] = ()  # budgets for it to allocate

    # Its curves

    @cached_property
    def metrics(self) -> SweepMetrics:
        """The metrics that all its sweeps have. A table has one."""
        if self.table:
            return SweepMetrics(metrics=[self.metric], default=self.metric.name, headline=self.metric.name)
        first, *others = (sweep.metrics for sweep in self.sweeps)
        scales = [{(metric.name, metric.ceiling) for metric in other.metrics} for other in others]
        shared = [metric for metric in first.metrics if all((metric.name, metric.ceiling) in found for found in scales)]
        if not shared:
            raise InputError("these sweeps have no metric in common", "sweep")
        default = first.default if all(other.default == first.default for other in others) else shared[0].name
        headline = first.headline if all(other.headline == first.headline for other in others) else default
        return SweepMetrics(metrics=shared, default=default, headline=headline)

    @property
    def resolved(self) -> Selection:
        """The selection, with its metric named. An epoch has no headline metric, which is measured at the end."""
        has_a_headline = self.is_for_reading and self.selection.epoch is None
        usual = self.metrics.headline if has_a_headline else self.metrics.default
        return replace(self.selection, metric=self.selection.metric or usual)

    @property
    def every(self) -> list[Member]:
        return [] if self.table else _members(self.sweeps, self.resolved)

    @cached_property
    def shown(self) -> list[Member]:
        shown = set(self.series)
        return [member for member in self.every if member.series in shown]

    @cached_property
    def all_series(self) -> list[Series]:
        """Its curves, with the hidden ones."""
        return self.table.series if self.table else [member.series for member in self.every]

    @cached_property
    def series(self) -> list[Series]:
        hidden = set(self.hidden)
        return [one for one in self.all_series if not hidden or hidden.isdisjoint(_names_of(one))]

    @property
    def metric(self) -> Metric:
        return self.all_series[0].metric

    @property
    def unit(self) -> Unit:
        return self.all_series[0].unit

    @property
    def most_sizes(self) -> int:
        """The number of sizes that the longest shown curve has in the range, or will have."""
        if self.table:
            return max((len(one.tokens) for one in self.series), default=0)
        return max((sum(map(self.selection.in_range, member.token_counts)) for member in self.shown), default=0)

    @property
    def varying_axes(self) -> list[str]:
        """The axes in which the shown curves differ."""
        return varying_axes(self.series)

    @property
    def with_baseline(self) -> list[Series]:
        """The same curves on a metric that has a baseline, if this one is an excess error."""
        if self.table or not self.metric.is_excess:
            return []
        return replace(self, selection=replace(self.selection, metric=self.metrics.default)).series

    # What is found in them

    @property
    def document(self) -> Fits:
        """The answer, the fits and the comparisons."""
        axis = self.compare_by or default_axis(self.series)
        return _document(tuple(self.series), axis, tuple(self.with_baseline), self.reference)

    @property
    def answer(self) -> list[str]:
        """The answer. A table that was read for a joint law is answered by that."""
        return law_answer(self.laws.laws) if self.table and self.has_laws else self.document.answer

    @property
    def forecasts(self) -> list[CurveForecast]:
        """Each curve's forecast, if a t or a target was named."""
        at = self._curves_at
        return forecasts_document(self.series, at, self.target).forecasts if at or self.target is not None else []

    @property
    def target_answer(self) -> list[str]:
        """Which curve reaches the target with the least data, if there is a target."""
        return [] if self.target is None else forecasts_document(self.series, self._curves_at, self.target).answer

    @property
    def _curves_at(self) -> Sequence[float]:
        """With a table's joint law, `at` is for that."""
        return () if self.table and self.table.laws else self.at

    @property
    def has_laws(self) -> bool:
        if self.table:
            return bool(self.table.laws)
        return any(size_axes(sweep.trials, sweep.variants) for sweep in self.sweeps)

    @cached_property
    def law_runs(self) -> list[LawRuns]:
        """The runs of each joint law. Raises `InputError` if no sweep varies the model's size."""
        if self.table:
            shown = (self.table.law_of_curves(runs, self.series) if self.hidden else runs for runs in self.table.laws)
            return [runs for runs in shown if len(runs.values)]
        found = []
        for sweep in self.sweeps:
            if self.has_laws and not size_axes(sweep.trials, sweep.variants):
                continue
            named = {SWEEP_AXIS: self.name(sweep)} if len(self.sweeps) > 1 else {}
            metric = sweep.metrics.named(self.resolved.metric)
            for runs in sweep_laws(self._trials(sweep), sweep.variants, self.resolved, metric, self.size):
                if len(runs.values) or not (self.hidden or named):
                    found.append(replace(runs, vary=named | runs.vary))
        return found

    @cached_property
    def laws(self) -> Laws:
        return laws_document(
            self.law_runs, LawQuestions(sizes=self.at_size, tokens=self.at, flops=self.flops), self.unit
        )

    def table_document(self) -> TableFits:
        """Return all that is found in a table, with how it was read."""
        assert self.table
        for name, given in (("at_size", self.at_size), ("flops", self.flops)):
            if given and not self.has_laws:
                raise InputError("is a question for a joint law; name the column of the model's size with --size", name)
        fits = self.document
        all_have_values = not any(one.diverged_throughout or one.is_blank for one in self.series)
        if self.compare_by not in (None, "curvature") and all_have_values and not fits.comparisons:
            reason = " ".join(fits.comparison_notes[:3]) or f"Every curve has the same {self.compare_by}."
            if self.compare_by in self.varying_axes:
                reason = f"comparisons are paired, and no two of these curves share a seed and a t. {reason}"
            raise InputError(reason, "compare_by")
        return TableFits(
            **vars(replace(fits, answer=self.answer)),
            law=self.laws.law,
            laws=self.laws.laws,
            curves=[one.curve for one in self.series],
            forecasts=self.forecasts,
            columns=self.table.columns,
            skipped=self.table.skipped,
            reading=self.table.reading,
        )

    # What only sweeps have

    def name(self, sweep: StoredSweep) -> str:
        return _sweep_names(self.sweeps)[sweep]

    @property
    def title(self) -> str:
        return self.table.name if self.table else " and ".join(map(self.name, self.sweeps))

    def about(self, sweep: StoredSweep, text: str) -> str:
        """Say which sweep a text is about, if there are several."""
        return f"{self.name(sweep)}: {text}" if len(self.sweeps) > 1 else text

    def warnings(self, sweep: StoredSweep) -> list[str]:
        """List a sweep's warnings. Those about its curves are for the shown ones, in the chosen range of t."""
        warnings = sweep.status.warnings
        in_range = Selection(min_tokens=self.selection.min_tokens, max_tokens=self.selection.max_tokens)
        if (in_range != Selection() or self.hidden) and len(sweep.trials):
            of_the_whole = curve_warnings(sweep.series(Selection()), sweep.trials, sweep.variants, Selection())
            warnings = [warning for warning in warnings if warning not in of_the_whole]
            if self._of(sweep):
                warnings += curve_warnings(sweep.series(in_range), self._trials(sweep), sweep.variants, in_range)
        hidden = (member for member in self.every if member.sweep is sweep and member not in self.shown)
        starts = tuple(f"{variant_label(sweep.variants[one.variant], one.series.curvature)}: " for one in hidden)
        return [warning for warning in warnings if not warning.startswith(starts)]

    def choices(self) -> list[Choice]:
        """Return the candidates of `tune`, for each shown curve and t."""
        found = []
        for sweep in self.sweeps:
            variants = sweep.variants
            labels = {(m.series.curvature, repr(variants[m.variant].vary)): m.series.label for m in self._of(sweep)}
            for choice in choices(self._trials(sweep), variants):
                found.append(replace(choice, label=labels[choice.curvature, repr(choice.vary)]))
        return found

    def histories(self) -> dict[int, pd.DataFrame]:
        """Return the history of each shown curve at its largest t, by the curve's place."""
        if not self.metric.per_epoch:
            raise InputError(f"{self.metric.name} is measured only at the end of a trial", "metric")
        of_sweeps = {sweep: _histories(sweep, self.resolved) for sweep in self.sweeps}
        found = (of_sweeps[member.sweep].get((member.variant, member.series.curvature or 0)) for member in self.shown)
        return {number: rows for number, rows in enumerate(found) if rows is not None}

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

    def _of(self, sweep: StoredSweep) -> list[Member]:
        return [member for member in self.shown if member.sweep is sweep]

    def _trials(self, sweep: StoredSweep) -> pd.DataFrame:
        trials = sweep.trials
        curves = [(member.variant, member.series.curvature) for member in self._of(sweep)]
        is_shown = pd.MultiIndex.from_frame(trials[["variant", "curvature"]]).isin(curves) if curves else False
        return trials[self.selection.in_range(trials.tokens) & is_shown]


def _names_of(one: Series) -> list[str]:
    """List the names by which a curve can be hidden."""
    return [one.label, *(f"{name}={value}" for name, value in one.place.items())]


def _sweep_names(sweeps: Sequence[StoredSweep]) -> dict[StoredSweep, str]:
    names = {sweep: sweep.status.name or sweep.id for sweep in sweeps}
    uses = Counter(names.values())
    return {sweep: f"{name} ({sweep.id[:6]})" if uses[name] > 1 else name for sweep, name in names.items()}


@lru_cache(8)
def _members(sweeps: tuple[StoredSweep, ...], selection: Selection) -> list[Member]:
    """Cached, since a series keeps its fit. The service's `StoredSweep` is one object until its results change."""
    units = list(dict.fromkeys(Unit(sweep.definition.unit) for sweep in sweeps))
    if len(units) > 1:
        raise InputError(
            f"these sweeps count {listed([unit.plural for unit in units])}, so they share no axis", "sweep"
        )
    axes = list(dict.fromkeys(name for sweep in sweeps for variant in sweep.variants for name in variant.vary))
    members = []
    for sweep, name in _sweep_names(sweeps).items():
        variants = sweep.variants
        counts = [t for variant in variants for t in variant.token_counts]
        if len(sweeps) > 1 and not any(map(selection.in_range, counts)):
            continue
        numbers = [number for number, variant in enumerate(variants) for _ in variant.curvatures]
        for number, one in zip(numbers, sweep.series(selection), strict=True):
            if len(sweeps) > 1:
                vary = {SWEEP_AXIS: name} | _on_the_axes(variants[number], axes)
                one = replace(one, vary=vary, axes=[SWEEP_AXIS, *axes])
            members.append(Member(sweep, number, one))
    if not members:
        raise InputError(f"the range holds none of the sweeps' {units[0].sizes}", "min_tokens")
    return members


def _on_the_axes(variant: Variant, axes: Sequence[str]) -> dict[str, Any]:
    """Place a variant on other sweeps' axes too. An arm's name stands for its model and its training."""
    place = {}
    for name in axes:
        if name in variant.vary:
            place[name] = variant.vary[name]
        elif name != ARM and (name.startswith(SHARED_BY_ARMS) or not variant.arm):
            is_tuned = variant.candidates and name in variant.candidates[0]
            place[name] = "tuned" if is_tuned else variant.settings.value(name)
    return place


_document = lru_cache(4)(fits_document)
_histories = lru_cache(2)(StoredSweep.histories)
