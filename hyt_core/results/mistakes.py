"""The classes that one trial of a classifier gets wrong most."""

import json
from dataclasses import dataclass

from hyt_core.analysis.curves import variant_label
from hyt_core.analysis.units import Unit
from hyt_core.results.stored import StoredSweep
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted
from hyt_core.tasks.confusions import WorstClass


@dataclass(frozen=True, kw_only=True)
class Mistakes:
    trial_id: str
    cell: str  # in words
    classes: list[WorstClass]  # the highest error rate first

    def rows(self) -> list[list[str]]:
        """Lay the classes out as a table, under a header."""
        rows = [["Class", "Wrong", "Of", "Error", "Most often taken for"]]
        for one in self.classes:
            taken_for = f"{one.mistaken_for} ({one.mistaken_rows:,})"
            rows.append([one.label, f"{one.wrong:,}", f"{one.rows:,}", f"{one.error:.0%}", taken_for])
        return rows


def mistakes(sweep: StoredSweep, trial_id: str | None) -> Mistakes:
    """Return a trial's worst classes. By default it is the first seed of the most accurate curve's largest size."""
    trials = sweep.trials
    known = trials[trials.worst_classes.notna()]
    if trial_id is not None and trial_id not in set(trials.trial_id):
        raise InputError(f"this sweep has no trial {quoted(trial_id)}", "trial_id")
    if trial_id is None and known.selected.any():
        largest = known[known.selected & (known.tokens == known.tokens[known.selected].max())]
        curve_errors = largest.groupby(["variant", "curvature"]).test_error.transform("mean")
        trial_id = largest[curve_errors == curve_errors.min()].sort_values("seed").trial_id.iloc[0]
    found = known[known.trial_id == trial_id]
    if not len(found):
        whose = "a finished trial of a built-in or custom model on the classify task, trained by this release"
        raise InputError(f"no mistakes were recorded; they are for {whose}", "trial_id")
    row = next(found.itertuples())
    place = [variant_label(sweep.variants[row.variant], row.curvature), f"t = {Unit(row.unit).of(row.tokens)}"]
    return Mistakes(
        trial_id=row.trial_id,
        cell=", ".join([*filter(None, place), f"seed {row.seed}"]),
        classes=[WorstClass(**one) for one in json.loads(row.worst_classes)],
    )
