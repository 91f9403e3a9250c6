"""`Store`: every path and record of the store.

format.json
scheduler.json             the `Presence` of the scheduler, while one runs
service.json               and of a service, while it has unfinished sweeps
doorbell                   changes with every request, so that the scheduler need not list the sweeps to notice one
pace-<device>.json         how long trials really took, for estimates
trials/<trial id>.json     one finished trial, with a checksum: the record that the tables are made from
weights/<trial id>/model.safetensors
checkpoints/<trial id>     the latest state of an unfinished trial, or of the cohort that it leads
inputs/<digest>            corpora and custom models' source, so that the scheduler needs nothing but the store
uploads/<id>/<file>         an uploaded file, and in uploads/<id>.json the name that it came with
specs/<sweep id>.yaml      a spec that `hyt compare` wrote, for its user to change
claims/                    who is adding a sweep, or pruning, at this moment
sweeps/<id>/               the record files of `records`, spec.json, driver.log and the Parquet tables
"""

import dataclasses
import hashlib
import io
import json
import os
import re
import time
import uuid
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO, Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from hyt_core.data.cache import node_copy
from hyt_core.data.corpus import Corpus
from hyt_core.settings import InputError
from hyt_core.settings.errors import NeedsNewerRelease, quoted
from hyt_core.store.bucket import Bucket
from hyt_core.store.files import Content, Files, Folder, Stamp, StoreError, explained
from hyt_core.store.records import Definition, Presence, Progress, RunRequest, SweepRecord, parse_part
from hyt_core.store.table_files import (
    PIECE_ROWS,
    DamagedTable,
    RowsOf,
    TableFile,
    merged_history,
    write_pieces,
)
from hyt_core.store.tables import TableName, history_schema, trial_keys, with_own_scores
from hyt_core.store.trials import decode_trial, encode_trial
from hyt_core.training.result import Result

_LEAST_ROOM = 2**20  # bytes. A disk with less may take a small write, and then refuse a sweep's first table
FORMAT = 1

Role = Literal["scheduler", "service"]

ID = re.compile(r"[0-9a-f]{16}")
_PARTS = ("sweep.json", "request.json", "cancel.json", "progress.json")
_DAMAGED = (ValueError, KeyError, TypeError, AttributeError, IndexError)


class NoSuchSweep(InputError):
    pass


class Store:
    """A folder or an S3 prefix. Every change first checks the format, since another release may have migrated it."""

    def __init__(self, location: str | os.PathLike[str] | None = None) -> None:
        self.files = _open_files(location)
        self.uri = self.files.uri
        self._parsed: dict[str, tuple[Stamp, Any]] = {}
        self._own_service: Presence | None = None  # which this process knows of even if the store takes no write
        self._check_format()

    def check(self) -> None:
        """Raise `StoreError` unless the store has this release's format, takes a write, and has room for a sweep."""
        self._check_writing()
        if isinstance(self.files, Folder):
            self.files.check_room(_LEAST_ROOM)

    def _check_writing(self) -> None:
        if self._check_format():
            self.files.write("write-check", b"ok")
            self.files.delete("write-check")
        else:
            self.files.write("format.json", json.dumps({"format": FORMAT}).encode())

    @property
    def lock_path(self) -> Path | None:
        """The file that schedulers lock to keep out of each other's way. A bucket has none."""
        return self.files.root / ".turn" if isinstance(self.files, Folder) else None

    def write_file(self, name: str, content: Content) -> None:
        """Write to a path in the store. This and `remove` are for the modules of this package."""
        self._check_format()
        self.files.write(name, content)

    def remove(self, name: str) -> None:
        self._check_format()
        self.files.delete(name)

    def write_presence(self, role: Role, presence: Presence | None) -> None:
        if role == "service":
            self._own_service = presence
        if presence:
            self.write_file(f"{role}.json", json.dumps(dataclasses.asdict(presence)).encode())
        else:
            self.files.delete(f"{role}.json")

    def read_presence(self, role: Role) -> Presence | None:
        """Return what the store's scheduler or service last said, if it is alive."""
        if role == "service" and self._own_service and self._own_service.writer.is_alive():
            return self._own_service
        presence = self._last_presence(role)
        return presence if presence and presence.writer.is_alive() else None

    def silent_scheduler(self) -> str | None:
        """Describe a scheduler that has stopped answering, and is not known to be dead."""
        presence = self._last_presence("scheduler")
        if presence is None or presence.writer.is_alive() or presence.writer.is_gone():
            return None
        writer = presence.writer
        return f"the scheduler, which has stopped answering (process {writer.pid} on {writer.host.split()[0]})"

    def _last_presence(self, role: Role) -> Presence | None:
        with suppress(*_DAMAGED):
            return Presence.from_dict(json.loads(self.files.read(f"{role}.json") or b""))
        return None

    def notify_scheduler(self) -> None:
        """Tell the scheduler of a new request. If this fails, it finds the request a little later."""
        with suppress(StoreError):
            self.write_file("doorbell", uuid.uuid4().hex.encode())

    def last_notification(self) -> bytes | None:
        return self.files.read("doorbell")

    def read_pace(self, device: str) -> float:
        """Return the seconds that trials really took for each estimated second."""
        with suppress(*_DAMAGED):
            return float(json.loads(self.files.read(f"pace-{device}.json") or b"")["pace"])
        return 1.0

    def write_pace(self, device: str, pace: float) -> None:
        self.write_file(f"pace-{device}.json", json.dumps({"pace": pace}).encode())

    # Trials and their inputs

    def write_trial(self, trial_id: str, result: Result, origin: str) -> None:
        """Store a finished trial. The weights go first, so the trial's file vouches for them."""
        if result.weights is not None:
            self.write_weights(trial_id, result.weights)
        self.write_trial_file(trial_id, encode_trial(trial_id, result, origin))

    def read_trial(self, trial_id: str) -> tuple[Result, str] | None:
        """Return the result and its origin, or None if it is missing. Raises `ValueError` if its file is damaged."""
        content = self.read_trial_file(trial_id)
        try:
            return None if content is None else decode_trial(trial_id, content)
        except _DAMAGED as error:
            raise ValueError(f"trials/{trial_id}.json is damaged ({error})") from error

    def read_trial_file(self, trial_id: str) -> bytes | None:
        return self.files.read(f"trials/{trial_id}.json")

    def write_trial_file(self, trial_id: str, content: bytes) -> None:
        self.write_file(f"trials/{trial_id}.json", content)

    def write_weights(self, trial_id: str, content: Content) -> None:
        self.write_file(f"weights/{trial_id}/model.safetensors", content)

    def has_weights(self, trial_id: str) -> bool:
        return bool(self.files.stamps(f"weights/{trial_id}"))

    def read_weights(self, trial_id: str) -> bytes | None:
        return self.files.read(f"weights/{trial_id}/model.safetensors")

    def read_input(self, name: str) -> bytes | None:
        return self.files.read(f"inputs/{name}")

    def open_input(self, name: str) -> IO[bytes] | None:
        return self.files.open(f"inputs/{name}")

    def read_corpus(self, fingerprint: str) -> Corpus | None:
        """Return a corpus, which is mapped if it is large, or None if it is missing or damaged."""
        with self.open_input(fingerprint) or io.BytesIO() as file:
            return Corpus.load(file, fingerprint)

    def write_corpus(self, corpus: Corpus) -> None:
        with explained("copy", "the corpus into the cache"):
            file = node_copy(corpus.fingerprint, corpus.save)[0].open("rb") if corpus.is_large else io.BytesIO()
        with file:
            if not corpus.is_large:
                corpus.save(file)
            self.write_input(corpus.fingerprint, file)

    def write_input(self, name: str, content: Content) -> None:
        self.write_file(f"inputs/{name}", content)

    # Sweeps

    def create(self, definition: Definition) -> None:
        """Make the sweep visible. Write its tables and its request first."""
        self.check()
        self.write(definition.id, "spec.json", json.dumps(definition.spec, indent=2).encode())
        self._write_part(definition.id, "sweep.json", definition)

    def write_spec(self, sweep_id: str, text: str) -> str:
        """Keep a spec for its user, whether or not it is run. Returns where it is."""
        self.check()
        self.write_file(f"specs/{sweep_id}.yaml", text.encode())
        return self.files.locate(f"specs/{sweep_id}.yaml")

    def write_request(self, sweep_id: str, request: RunRequest) -> None:
        self._write_part(sweep_id, "request.json", request)

    def write_progress(self, sweep_id: str, progress: Progress) -> None:
        self._write_part(sweep_id, "progress.json", progress)

    def write_cancel(self, sweep_id: str, token: str) -> None:
        self.write(sweep_id, "cancel.json", json.dumps({"token": token}).encode())

    def record(self, sweep_id: str) -> SweepRecord:
        stamps = self.files.stamps(f"sweeps/{sweep_id}") if ID.fullmatch(sweep_id) else {}
        if "sweep.json" not in stamps:
            raise NoSuchSweep(f"there is no sweep {quoted(sweep_id)} in the store")
        return self._with_reasons([self._record(sweep_id, stamps)])[0]

    def records(self) -> list[SweepRecord]:
        """List every sweep, newest first."""
        sweeps: dict[str, dict[str, Stamp]] = {}
        for path, stamp in self.files.stamps("sweeps").items():
            sweep_id, _, name = path.partition("/")
            sweeps.setdefault(sweep_id, {})[name] = stamp
        whole = [(key, stamps) for key, stamps in sweeps.items() if "sweep.json" in stamps and ID.fullmatch(key)]
        records = self._with_reasons(self.files.map(lambda item: self._listed(*item), whole))
        return sorted(records, key=lambda record: -record.definition.created if record.definition else 0)

    def delete(self, sweep_id: str) -> None:
        """Remove a sweep's folder. Its trials stay, since other sweeps may share them."""
        if ID.fullmatch(sweep_id):
            self.delete_file(sweep_id, "sweep.json")
            self.files.delete(f"sweeps/{sweep_id}")

    def delete_remains(self, sweep_id: str, token: str) -> None:
        """If a sweep has been deleted, remove what a run wrote afterwards, unless it is being submitted again."""
        if self.read(sweep_id, "sweep.json") is not None:
            return
        request = self.read(sweep_id, "request.json")
        if request is None or token.encode() in request:
            self.delete(sweep_id)

    def locate(self, sweep_id: str, name: str) -> str:
        """Return the path or URI of a file in a sweep's folder."""
        return self.files.locate(f"sweeps/{sweep_id}/{name}")

    def read(self, sweep_id: str, name: str) -> bytes | None:
        return self.files.read(f"sweeps/{sweep_id}/{name}") if ID.fullmatch(sweep_id) else None

    def write(self, sweep_id: str, name: str, content: Content) -> None:
        self.write_file(f"sweeps/{sweep_id}/{name}", content)

    def add_file(self, sweep_id: str, name: str, content: Content) -> None:
        """Write a file into a sweep that exists. Raises `NoSuchSweep`, and leaves nothing, if it has been deleted."""
        request = self.record(sweep_id).request
        self.write(sweep_id, name, content)
        self.delete_remains(sweep_id, request.token if request else "")

    def delete_file(self, sweep_id: str, name: str) -> None:
        self.remove(f"sweeps/{sweep_id}/{name}")

    # Tables

    def open_table(self, sweep_id: str, name: TableName) -> TableFile:
        file = self.files.open(f"sweeps/{sweep_id}/{name}.parquet") if ID.fullmatch(sweep_id) else None
        return TableFile(sweep_id, name, file)

    def read_table(self, sweep_id: str, name: TableName) -> pa.Table:
        with self.open_table(sweep_id, name) as file:
            return file.read()

    def table_version(self, sweep_id: str) -> object:
        """Return a value that changes whenever the sweep's trials or history do."""
        stamps = self.files.stamps(f"sweeps/{sweep_id}")
        trials = self.read(sweep_id, "trials.parquet") or b""
        return hashlib.sha256(trials).digest(), stamps.get("history.parquet")

    def stored_trials(self, sweep_id: str) -> pa.Table | None:
        """Return None if the table is missing or damaged. A failure to read it raises, for it may be whole."""
        with suppress(DamagedTable):
            return self.read_table(sweep_id, "trials")
        return None

    def trials_with_history(self, sweep_id: str) -> set[str]:
        """Return the `trial_keys` in the stored history, which are none if it is missing or damaged."""
        with suppress(DamagedTable), self.open_table(sweep_id, "history") as file:
            pieces = file.pieces(["variant", "trial_id"])
            return {key for piece in pieces for key in trial_keys(piece).unique().to_pylist()}
        return set()

    def add_history(
        self, definition: Definition, trials: pa.Table, due: Sequence[str], rows_of: RowsOf, *, afresh: bool = False
    ) -> None:
        """Merge the history of the `due` among the sorted `trials` into the stored one. Raises if that is damaged."""
        epochs = max(one.train.epochs for variant in definition.variants for one in variant.candidate_settings())
        order = trial_keys(trials).combine_chunks()
        trials_a_piece = max(PIECE_ROWS // max(epochs, 50), 1)
        with nullcontext() if afresh else self.open_table(definition.id, "history") as held, io.BytesIO() as merged:
            pieces = merged_history(held.pieces() if held else (), order, due, rows_of, trials_a_piece)
            schema = with_own_scores(held.schema if held else history_schema(), trials["score_names"].to_pylist())
            write_pieces(pieces, schema, merged)
            self.write(definition.id, "history.parquet", merged)

    def write_table(self, sweep_id: str, name: TableName, table: pa.Table) -> None:
        self.write(sweep_id, f"{name}.parquet", parquet_bytes(table))

    def _check_format(self) -> bool:
        """Raise `StoreError` for another release's format. Returns whether the store states its format yet."""
        content = self.files.read("format.json")
        if content is None:
            return False
        try:
            version = json.loads(content or b"{}").get("format", FORMAT)
        except _DAMAGED:
            where = self.files.locate("format.json")
            raise StoreError(f'{where} is damaged; it should hold {{"format": {FORMAT}}}') from None
        if version != FORMAT:
            raise StoreError(
                f"{self.uri} has format {quoted(version)}, and this release reads {FORMAT}. "
                "It needs a newer release: upgrade hyt-sweeps"
            )
        return True

    def _write_part(self, sweep_id: str, name: str, part: Definition | RunRequest | Progress) -> None:
        self.write(sweep_id, name, json.dumps(dataclasses.asdict(part)).encode())

    def _with_reasons(self, records: list[SweepRecord]) -> list[SweepRecord]:
        """Let each waiting sweep say what it waits for."""
        waiting = {record.id for record in records if record.awaits_its_owner or record.awaits_the_service}
        if not waiting:
            return records
        scheduler = self.read_presence("scheduler")
        present = scheduler, self.read_presence("service"), None if scheduler else self.silent_scheduler()
        return [record.with_reason_for_waiting(*present) if record.id in waiting else record for record in records]

    def _listed(self, sweep_id: str, stamps: dict[str, Stamp]) -> SweepRecord:
        """Read a sweep for the listing. One file that cannot be read must not stop the listing, and the queue."""
        try:
            return self._record(sweep_id, stamps)
        except StoreError as error:
            if error.errno is None:
                raise
            return SweepRecord(id=sweep_id, unreadable=str(error))

    def _record(self, sweep_id: str, stamps: dict[str, Stamp]) -> SweepRecord:
        try:
            parts = [self._part(sweep_id, name, stamps[name]) if name in stamps else None for name in _PARTS]
        except NeedsNewerRelease as error:
            request = None
            with suppress(NeedsNewerRelease, KeyError):
                request = self._part(sweep_id, "request.json", stamps["request.json"])
            return SweepRecord(id=sweep_id, too_new=error, request=request)
        definition, request, cancelled, progress = parts
        return SweepRecord(
            id=sweep_id,
            definition=definition,
            request=request,
            cancelled_token=cancelled,
            progress=progress,
            results=self.locate(sweep_id, "trials.parquet"),
        )

    def _part(self, sweep_id: str, name: str, stamp: Stamp) -> Any:
        """Parse one record file, or return None if it is damaged. A file is parsed again only when it has changed."""
        key = f"{sweep_id}/{name}"
        known = self._parsed.get(key)
        if known and known[0] == stamp:
            return known[1]
        try:
            part = parse_part(name, json.loads(self.read(sweep_id, name) or b""))
        except NeedsNewerRelease:
            raise
        except _DAMAGED:
            return None
        if _is_settled(stamp):
            self._parsed[key] = stamp, part
        return part


def _open_files(location: str | os.PathLike[str] | None) -> Files:
    """By default `$HYT_STORE`, else `~/hyt-results`."""
    text = os.fspath(location or os.environ.get("HYT_STORE") or "~/hyt-results")
    if text.startswith("s3://"):
        return Bucket(text)
    if "://" in text:
        raise InputError(f"must be a folder or an s3:// URI, got {quoted(text)}", "store")
    return Folder(Path(text).expanduser().resolve())


def parquet_bytes(table: pa.Table) -> bytes:
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


def _is_settled(stamp: Stamp) -> bool:
    """Tell whether a further write would surely get another stamp. S3 keeps times to the second."""
    return time.time() - stamp[0] > 3
