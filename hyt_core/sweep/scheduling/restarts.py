"""Decide when to stop restarting a driver that keeps dying."""

from hyt_core.store.records import SweepRecord

_ALLOWED = 12  # killed drivers in a row that finish no trial; one that exits by itself counts as four


class RestartLimit:
    def __init__(self) -> None:
        self._strikes: dict[str, tuple[int, int]] = {}  # sweep: trials finished at the last death, and strikes since

    def exhausted(self, record: SweepRecord, exit_code: int) -> bool:
        """Count a driver that ended and left its sweep unfinished. Returns whether to stop starting more."""
        counts = record.status().trials
        finished = counts.ok + counts.diverged
        finished_before, strikes = self._strikes.pop(record.id, (-1, 0))
        if finished != finished_before:
            strikes = 0
        exited_by_itself = 0 < exit_code < 128
        strikes += 4 if exited_by_itself else 1
        if strikes < _ALLOWED:
            self._strikes[record.id] = finished, strikes
        return strikes >= _ALLOWED
