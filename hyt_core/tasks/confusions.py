"""Scores of a classifier that follow from its confusions: macro-F1, and the classes that it gets wrong most.

They are plain numpy, since a bare GPU image has no scikit-learn.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

WORST_KEPT = 20  # classes of one trial

Classes = NDArray[np.int64]


@dataclass(frozen=True, kw_only=True)
class WorstClass:
    label: str
    rows: int  # of this class, in the test set
    wrong: int  # of those
    error: float  # their share, which is 1 − recall
    mistaken_for: str  # the most frequent wrong prediction
    mistaken_rows: int


def macro_f1(true: Classes, predicted: Classes) -> float:
    """Average F1 over the classes that occur or are predicted, as scikit-learn does."""
    occurrences = np.bincount(np.concatenate([true, predicted]))
    hits = np.bincount(true[true == predicted], minlength=len(occurrences))
    present = occurrences > 0
    return float(np.mean(2 * hits[present] / occurrences[present]))


def worst_classes(true: Classes, predicted: Classes, names: Sequence[str]) -> list[WorstClass]:
    """List the classes with the highest error rates. Among equals, the one with more rows goes first."""
    is_wrong = true != predicted
    rows = np.bincount(true, minlength=len(names))
    wrong = np.bincount(true[is_wrong], minlength=len(names))
    errors = wrong / np.maximum(rows, 1)
    found = []
    for number in np.lexsort((-rows, -errors))[: min(WORST_KEPT, np.count_nonzero(wrong))]:
        mistakes = np.bincount(predicted[is_wrong & (true == number)])
        worst = WorstClass(
            label=names[int(number)],
            rows=int(rows[number]),
            wrong=int(wrong[number]),
            error=float(errors[number]),
            mistaken_for=names[int(mistakes.argmax())],
            mistaken_rows=int(mistakes.max()),
        )
        found.append(worst)
    return found
