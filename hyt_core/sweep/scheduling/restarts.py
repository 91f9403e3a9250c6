"""When to stop restarting a driver that keeps dying."""

from hyt_core.store.records import SweepRecord

_ALLOWED = 12  # killed drivers in a row that finish no trial; one that exits by itself counts as four


class RestartLimit:
    def __init__(self) -> None:
        self._strikes: dict[str, tuple[int, int]] = {}  # sweep: trials finished at the last death, and strikes since

    def exhausted(self, record: SweepRecord, exit_code: int) -> bool:
        """Call it when a driver has ended and left its sweep unfinished."""
        counts = record.status().trials
        finished, strikes = self._strikes.pop(record.id, (-1, 0))
        strikes = (strikes if finished == counts.ok + counts.diverged else 0) + (4 if 0 < exit_code < 128 else 1)
        if strikes < _ALLOWED:
            self._strikes[record.id] = counts.ok + counts.diverged, strikes
        return strikes >= _ALLOWED
