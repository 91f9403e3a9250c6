"""What the routes share, and how they get it."""

import threading
from dataclasses import dataclass, field
from typing import Annotated, Any

from cachetools import LRUCache
from fastapi import Depends, Path, Request, Response
from pydantic import BeforeValidator, Field

from hyt_core.readers.numbers import parse_number
from hyt_core.results.stored import StoredSweep
from hyt_core.store import Store
from hyt_core.sweep.planning.plan import Access
from hyt_service.api.upkeep import Upkeep
from hyt_service.serialise import json_bytes

_SWEEPS_KEPT = 8


@dataclass
class Context:
    store: Store
    upkeep: Upkeep
    access: Access
    _sweeps: LRUCache[str, tuple[object, StoredSweep]] = field(default_factory=lambda: LRUCache(_SWEEPS_KEPT))
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def sweep(self, sweep_id: str) -> StoredSweep:
        """Open a sweep. While its results stay the same, so does the object, with the fits that it has made."""
        current = StoredSweep(self.store, sweep_id)
        version = (
            current.status.state,
            current.status.created,
            current.status.warnings,
            self.store.table_version(sweep_id),
        )
        with self._lock:
            if sweep_id not in self._sweeps or self._sweeps[sweep_id][0] != version:
                self._sweeps[sweep_id] = version, current
            return self._sweeps[sweep_id][1]


def json_response(document: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json_bytes(document), status, headers, "application/json")


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


def _sweep(context: "Service", sweep_id: "SweepId") -> StoredSweep:
    return context.sweep(sweep_id)


def _as_in_a_spec(value: Any) -> Any:
    return parse_number(value) or value if isinstance(value, str) and "," not in value else value


Service = Annotated[Context, Depends(_context)]
SweepId = Annotated[str, Path(description="From POST /sweeps.", examples=["9b782dbb4ca50c1d"])]
Results = Annotated[StoredSweep, Depends(_sweep)]
Positive = Annotated[float, Field(gt=0, le=1e30), BeforeValidator(_as_in_a_spec)]  # 20k is a number too
