"""The store's layout.

format.json
service.json               the heartbeat of a service that is working through the queue
trials/<trial id>.json     one finished trial, with a checksum: the record that all tables are made from
weights/<trial id>/model.safetensors
inputs/<digest>            corpora and custom models' source, so that a driver needs nothing but the store
uploads/<id>/<file>
sweeps/<id>/               the record files of `records`, spec.json, driver.log and the Parquet tables
"""

import dataclasses
import hashlib
import json
import os
import re
import time
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted
from hyt_core.store.files import Stamp, StoreError, open_files
from hyt_core.store.records import Definition, Heartbeat, Progress, RunRequest, SweepRecord, parse_part
from hyt_core.training.result import Epoch, Result

FORMAT = 1

_ID = re.compile(r"[0-9a-f]{16}")
_PARTS = ("sweep.json", "request.json", "cancel.json", "progress.json")
_DAMAGED = (ValueError, KeyError, TypeError, AttributeError)


class NoSuchSweep(InputError):
    pass


class Store:
    def __init__(self, location: str | os.PathLike[str] | None = None) -> None:
        self.files = open_files(location)
        self.uri = self.files.uri
        self._parsed: dict[str, tuple[Stamp, Any]] = {}
        try:
            version = json.loads(self.files.read("format.json") or b"{}").get("format", FORMAT)
        except _DAMAGED:
            raise StoreError(
                f'{self.files.locate("format.json")} is damaged; it should hold {{"format": {FORMAT}}}'
            ) from None
        if version != FORMAT:
            raise StoreError(
                f"{self.uri} has format {quoted(version)}, and this release reads {FORMAT}; upgrade hyt-sweeps"
            )

    def check(self) -> None:
        """Raises `StoreError` unless the store takes a write."""
        self.files.write("format.json", json.dumps({"format": FORMAT}).encode())

    def write_service(self, service: Heartbeat) -> None:
        self.files.write("service.json", json.dumps(vars(service)).encode())

    def service_is_alive(self) -> bool:
        try:
            return Heartbeat(**json.loads(self.files.read("service.json") or b"")).is_alive()
        except _DAMAGED:
            return False

    # Trials

    def write_trial(self, trial_id: str, result: Result, origin: str) -> None:
        """`origin` marks the sweep that trained it. The weights go first, so a trial's file vouches for them."""
        if result.weights is not None:
            self.files.write(f"weights/{trial_id}/model.safetensors", result.weights)
        trial = {"id": trial_id, "origin": origin, "result": vars(result) | {"weights": None}}
        self.files.write(f"trials/{trial_id}.json", json.dumps({"sha256": _checksum(trial), "trial": trial}).encode())

    def read_trial(self, trial_id: str) -> tuple[Result, str] | None:
        """The result and its origin; None if it is missing. Raises `ValueError` if its file is damaged."""
        name = f"trials/{trial_id}.json"
        if (content := self.files.read(name)) is None:
            return None
        try:
            stored = json.loads(content)
            trial = stored["trial"]
            if stored["sha256"] != _checksum(trial) or trial["id"] != trial_id:
                raise ValueError("its checksum does not match")
            history = [Epoch(*epoch) for epoch in trial["result"]["history"]]
            return Result(**trial["result"] | {"history": history}), trial["origin"]
        except _DAMAGED as error:
            raise ValueError(f"{name} is damaged ({error})") from error

    # Sweeps

    def create(self, definition: Definition) -> None:
        """Makes the sweep visible, so write its tables and its request first."""
        self.check()
        self.write(definition.id, "spec.json", json.dumps(definition.spec, indent=2).encode())
        self._write_part(definition.id, "sweep.json", definition)

    def write_request(self, sweep_id: str, request: RunRequest) -> None:
        self._write_part(sweep_id, "request.json", request)

    def write_progress(self, sweep_id: str, progress: Progress) -> None:
        self._write_part(sweep_id, "progress.json", progress)

    def write_cancel(self, sweep_id: str, token: str) -> None:
        self.write(sweep_id, "cancel.json", json.dumps({"token": token}).encode())

    def record(self, sweep_id: str) -> SweepRecord:
        stamps = self.stamps(sweep_id)
        if "sweep.json" not in stamps:
            raise NoSuchSweep(f"there is no sweep {quoted(sweep_id)} in the store")
        return self._record(sweep_id, stamps)

    def records(self) -> list[SweepRecord]:
        """Every sweep, newest first."""
        sweeps: dict[str, dict[str, Stamp]] = {}
        for path, stamp in self.files.stamps("sweeps").items():
            sweep_id, _, name = path.partition("/")
            sweeps.setdefault(sweep_id, {})[name] = stamp
        whole = [(key, stamps) for key, stamps in sweeps.items() if "sweep.json" in stamps and _ID.fullmatch(key)]
        records = self.files.map(lambda item: self._listed(*item), whole)
        return sorted(records, key=lambda record: -record.definition.created if record.definition else 0)

    def delete(self, sweep_id: str) -> None:
        """Trials stay: other sweeps may share them."""
        if _ID.fullmatch(sweep_id):
            self.files.delete(f"sweeps/{sweep_id}/sweep.json")
            self.files.delete(f"sweeps/{sweep_id}")

    def stamps(self, sweep_id: str) -> dict[str, Stamp]:
        return self.files.stamps(f"sweeps/{sweep_id}") if _ID.fullmatch(sweep_id) else {}

    def read(self, sweep_id: str, name: str) -> bytes | None:
        return self.files.read(f"sweeps/{sweep_id}/{name}") if _ID.fullmatch(sweep_id) else None

    def write(self, sweep_id: str, name: str, content: bytes) -> None:
        self.files.write(f"sweeps/{sweep_id}/{name}", content)

    def write_table(self, sweep_id: str, name: str, table: pa.Table) -> None:
        pq.write_table(table, sink := pa.BufferOutputStream())
        self.write(sweep_id, f"{name}.parquet", sink.getvalue().to_pybytes())

    def read_table(self, sweep_id: str, name: str) -> pa.Table:
        try:
            return pq.ParquetFile(pa.BufferReader(self.read(sweep_id, f"{name}.parquet") or b"")).read(
                use_threads=False
            )
        except (pa.ArrowException, OSError) as error:
            raise StoreError(
                f"{name}.parquet of sweep {sweep_id} is missing or damaged. Resume the sweep to rebuild it"
            ) from error

    def _write_part(self, sweep_id: str, name: str, part: Definition | RunRequest | Progress) -> None:
        self.write(sweep_id, name, json.dumps(dataclasses.asdict(part)).encode())

    def _listed(self, sweep_id: str, stamps: dict[str, Stamp]) -> SweepRecord:
        """One file that cannot be read must not stop the listing, and with it the queue."""
        try:
            return self._record(sweep_id, stamps)
        except StoreError as error:
            if error.errno is None:
                raise
            return dataclasses.replace(self._record(sweep_id, {}), unreadable=str(error))

    def _record(self, sweep_id: str, stamps: dict[str, Stamp]) -> SweepRecord:
        parts = [self._part(sweep_id, name, stamps[name]) if name in stamps else None for name in _PARTS]
        results = self.files.locate(f"sweeps/{sweep_id}/trials.parquet")
        definition, request, cancelled, progress = parts
        return SweepRecord(
            id=sweep_id,
            definition=definition,
            request=request,
            cancelled_token=cancelled,
            progress=progress,
            results=results,
        )

    def _part(self, sweep_id: str, name: str, stamp: Stamp) -> Any:
        key = f"{sweep_id}/{name}"
        if (known := self._parsed.get(key)) and known[0] == stamp:
            return known[1]
        try:
            part = parse_part(name, json.loads(self.read(sweep_id, name) or b""))
        except _DAMAGED:
            return None
        if is_settled(stamp):
            self._parsed[key] = stamp, part
        return part


def is_settled(stamp: Stamp) -> bool:
    """Whether a further write would surely get another stamp. S3 keeps times to the second."""
    return time.time() - stamp[0] > 3


def _checksum(trial: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(trial, sort_keys=True).encode()).hexdigest()
