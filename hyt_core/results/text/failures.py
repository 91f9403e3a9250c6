"""Show why trials failed: their tracebacks, and the end of what they printed."""

import itertools
import re

import pandas as pd

from hyt_core.analysis.formatting import counted

_MOST_SHOWN = 3


def failure_details(traceback: str | None, output: str | None) -> list[str]:
    """Return indented lines, without the control characters of a user's output."""
    printed = ["The end of what it printed:", *(f"  {line}" for line in output.splitlines())] if output else []
    lines = [*(traceback or "").splitlines(), *printed]
    return ["    " + re.sub(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", line) for line in lines]


def failure_lines(trials: pd.DataFrame) -> list[str]:
    """Describe the first failed trial of each kind of failure."""
    failed = trials[trials.status == "failed"].fillna({"error": "", "traceback": "", "output": "", "arm": ""})
    kinds = failed.groupby([failed.arm, failed.error.str.replace(r"\d+", "", regex=True)], sort=False)
    lines = []
    for _, alike in itertools.islice(kinds, _MOST_SHOWN):
        first = alike.iloc[0]
        others = f", like {counted(len(alike) - 1, 'other')}" if len(alike) > 1 else ""
        lines.append(f"Trial {first.trial_id}{f' of {first.arm}' if first.arm else ''} failed{others}:")
        lines += failure_details(first.error, None) + failure_details(first.traceback, first.output)
    if kinds.ngroups > _MOST_SHOWN:
        lines.append("The columns error, traceback and output of trials.parquet have the other failures.")
    return lines
