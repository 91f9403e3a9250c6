"""Check the scores that a user's function returns or reports, and make them a trial's result."""

import bisect
import math
import re
from array import array
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted
from hyt_core.settings.trial import declared
from hyt_core.training.checkpoints import State
from hyt_core.training.result import Epoch, Result, Scores, main_score

MAX_SCORES = 100
MAX_REPORTS = 1000  # that are kept of one trial

_FIELD = "model.function"
_FORM = 'Return one number, which is test_loss, or a dict such as {"test_accuracy": 0.91, "validation_accuracy": 0.9}'
_REPORT_FORM = 'Call it as report(step, {"train_loss": 0.5, "validation_loss": 0.6})'
_NAME = re.compile(r"(test|validation|train)_\w{1,60}")
_TAKEN = {"train_size", "train_seconds", *(name.replace(".", "_") for name in declared())}


class Reports:
    """The `report` that a function is given. Past `MAX_REPORTS` calls, an evenly spaced part of them is kept."""

    def __init__(self) -> None:
        self._kept: list[Epoch] = []
        self._stride = 1
        self._last: Epoch | None = None
        self._steps = array("q")  # of every call
        self._is_resumed = False
        self.latest: Scores = {}

    def __call__(self, step: Any, scores: Any) -> None:
        if not isinstance(step, Integral) or not 0 <= int(step) < 2**63 or not isinstance(scores, Mapping):
            raise InputError(f"report got {quoted(step)} and {quoted(scores)}. {_REPORT_FORM}", _FIELD)
        checked = _checked(scores, "report got", _REPORT_FORM)
        if self._is_resumed:
            self._forget_from(int(step))
        self.latest |= checked
        self._steps.append(int(step))
        self._last = Epoch(len(self._steps), int(step), _finite(checked))
        if self._last.epoch % self._stride == 0:
            self._kept.append(self._last)
        if len(self._kept) >= MAX_REPORTS:
            self._stride *= 2
            self._kept = self._kept[1::2]

    def state_dict(self) -> State:
        kept = {"kept": self._kept, "stride": self._stride, "last": self._last, "latest": self.latest}
        return kept | {"steps": np.array(self._steps)}

    def load_state_dict(self, state: State) -> None:
        self._kept = [Epoch(*epoch) for epoch in state["kept"]]
        self._stride = state["stride"]
        self._last = Epoch(*state["last"])
        self._steps = array("q", state["steps"].tolist())
        self._is_resumed = True
        self.latest = state["latest"]

    def _forget_from(self, step: int) -> None:
        """Drop the reports that a function is about to repeat, since it saved its state before it had made them all."""
        self._is_resumed = False
        if (np.diff(self._steps) >= 0).all():
            del self._steps[bisect.bisect_left(self._steps, step) :]
            self._kept = [epoch for epoch in self._kept if epoch.epoch <= len(self._steps)]

    def result(self, returned: Any) -> Result:
        """Return the trial's result. A score that was only reported keeps its last value."""
        if not isinstance(returned, Mapping) and _number(returned) is None:
            raise InputError(f"it returned {quoted(returned)}. {_FORM}", _FIELD)
        scores = _checked(returned if isinstance(returned, Mapping) else {"test_loss": returned}, "it returned", _FORM)
        main = main_score(list(scores))
        if main not in scores:
            raise InputError(f"it returned no key that starts with test_, only {quoted(list(scores))}. {_FORM}", _FIELD)
        scores |= {name: score for name, score in self.latest.items() if name not in scores}
        if len(scores) > MAX_SCORES:
            raise InputError(f"it gave {len(scores):,} different scores, and the limit is {MAX_SCORES}", _FIELD)
        result = Result(status="ok", scores=_finite(scores), score_names=" ".join(scores), history=list(self._kept))
        if self._last:
            result.steps = self._last.step
            if self._last not in self._kept[-1:]:
                result.history.append(self._last)
        if main not in result.scores:
            result.status = "diverged"
            result.error = f"{main} is {scores[main]}"
            result.scores = {}
        return result


def _checked(given: Mapping[Any, Any], what: str, form: str) -> Scores:
    scores = {}
    for name, value in given.items():
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            rule = "which must be test_, validation_ or train_ and then letters, digits or underscores"
            raise InputError(f"{what} the key {quoted(name)}, {rule}. {form}", _FIELD)
        if name in _TAKEN:
            raise InputError(f"{what} the key {name!r}, which is already the column of a setting; rename it", _FIELD)
        number = _number(value)
        if number is None:
            raise InputError(f"{what} {quoted(value)} for {name}, which is not a number. {form}", _FIELD)
        scores[name] = number
    return scores


def _number(value: Any) -> float | None:
    """Convert a number, or an array or a tensor that holds just one."""
    if hasattr(value, "item") and math.prod(getattr(value, "shape", ())) == 1:
        value = value.item()
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else None


def _finite(scores: Scores) -> Scores:
    return {name: score for name, score in scores.items() if math.isfinite(score)}
