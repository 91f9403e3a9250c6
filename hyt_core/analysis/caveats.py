"""What a reader must know before believing a comparison of two curves. Each caveat goes into its very sentence."""

from collections.abc import Collection, Sequence

from hyt_core.analysis.curves import Series
from hyt_core.analysis.formatting import counted, listed
from hyt_core.analysis.stats.multiplier import DataSaved
from hyt_core.analysis.stats.sample import Sample
from hyt_core.analysis.stats.verdicts import FLAT
from hyt_core.tasks.registry import task_kind

_OF_THE_ROWS = ("data.source", "data.test_source", "data.columns.", "data.passages", "data.closure")
_OF_THE_TEST_SET = ("task.", "data.test_fraction", "data.split_seed", "data.resplit")
_OF_PREDICTED_TOKENS = ("data.tokenizer", "data.vocabulary", "data.max_length")


def unlike_data(one: Series, other: Series) -> list[str]:
    """List the settings by which two curves have different data or test sets."""
    if not (one.settings and other.settings):
        return []
    telling: tuple[str, ...] = _OF_THE_TEST_SET
    if one.fingerprint != other.fingerprint:
        telling += _OF_THE_ROWS
    if task_kind(one.settings.task.kind).has_windows:
        telling += _OF_PREDICTED_TOKENS
    theirs = other.settings.flat()
    return [name for name, value in one.settings.flat().items() if name.startswith(telling) and value != theirs[name]]


def unless_trivial(saved: DataSaved, curves: dict[Series, Sample], barely_learned: Collection[Series]) -> DataSaved:
    """Withhold a multiplier that a small change of level would overturn: of nearly flat curves, or ones at baseline.

    A bound stands if the better curve has learned, since the curves are then far apart. A withheld test still
    counts in Holm's adjustment, so that no other gains by it.
    """
    if saved.overall is None:
        return saved
    is_a_bound = saved.overall.estimate is None
    unlearned = [one.label for one in curves if one in barely_learned]
    if len(unlearned) > int(is_a_bound):
        who = "neither curve clearly beats" if len(unlearned) > 1 else f"{unlearned[0]} never clearly beats"
        return DataSaved(log_ratio=saved.log_ratio, why_none=f"{who} its baseline")
    flat = [one.label for one, sample in curves.items() if sample.slopes().mean() < FLAT]
    if flat and not is_a_bound:
        who = "both curves fall" if len(flat) > 1 else f"{flat[0]} falls"
        why = f"{who} too little for one to mean anything, with an exponent under {FLAT}"
        return DataSaved(log_ratio=saved.log_ratio, why_none=why)
    return saved


def on_shared_runs(one: Series, reference: Series, paired: Sample) -> str:
    """Say that only the seeds and sizes which both curves have count, as a phrase. It is empty if those are all."""
    shared = []
    if len(paired.seeds) < max(len(curve.sample.seeds) for curve in (one, reference)):
        shared.append(counted(len(paired.seeds), "seed"))
    if len(paired.tokens) < max(len(curve.sample.tokens) for curve in (one, reference)):
        shared.append(counted(len(paired.tokens), "size"))
    return f"on only the {' and '.join(shared)} that they share" if shared else ""


def tuning_doubts(curves: Sequence[Series]) -> list[str]:
    """Say how tuning may have decided the result, as clauses."""
    doubts = []
    tuned = [one.label for one in curves if one.tuned]
    if len(curves) == 2 and len(tuned) == 1 and all(one.tuned is not None for one in curves):
        doubts.append(f"only {tuned[0]} was tuned")
    pilots = [one.pilots for one in curves if one.pilots]
    if pilots:
        doubts.append(f"the interval leaves out the luck of the {counted(min(pilots), 'pilot seed')} that tuned")
    at_ends = list(dict.fromkeys(name for one in curves for name in one.at_range_ends))
    if at_ends:
        doubts.append(f"winners sit at an end of the range of {listed(at_ends, 3)}")
    return doubts
