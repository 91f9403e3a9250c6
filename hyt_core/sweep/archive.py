"""`hyt export` and `hyt import`: a sweep with its trials and inputs, as one zip file.

    archive.json           {"format": 1, "sweep": id}
    sweep.json  driver.log  trials.parquet  history.parquet  fits.parquet
    trials/<id>.json  weights/<id>.safetensors  inputs/<digest>

No name in an archive becomes a path: the definition says which members may exist, and the store says where they go.
"""

import io
import json
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hyt_core.data.corpus import Corpus
from hyt_core.settings import InputError
from hyt_core.settings.digest import source_digest
from hyt_core.settings.errors import NeedsNewerRelease, quoted
from hyt_core.settings.sweep import MAX_CELLS
from hyt_core.store import NoSuchSweep, Store, claims
from hyt_core.store.files import Content, copy
from hyt_core.store.records import Definition, Status, definition_of
from hyt_core.store.store import ID
from hyt_core.store.table_files import DamagedTable, TableFile
from hyt_core.store.tables import TableName
from hyt_core.store.trials import decode_trial
from hyt_core.sweep.planning.grid import trials_of
from hyt_core.sweep.scheduling import lifecycle

FORMAT = 1
MAX_MEMBER_BYTES = 2**31
MAX_INPUT_BYTES = 2**34  # of a corpus, which is never held in memory
MAX_RECORD_BYTES = 2**26  # of a member that is JSON or a log
MAX_BYTES = 2**38  # of all members, unpacked

_MOST_CODE_BYTES = 2**29  # of a user's function, with all that it closes over
_TABLES: tuple[TableName, ...] = ("trials", "history", "fits")
_FILES = ("driver.log", *(f"{name}.parquet" for name in _TABLES))
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError, AttributeError, RuntimeError)


@dataclass(frozen=True, kw_only=True)
class Imported:
    status: Status
    added: int  # trials
    present: int  # trials that the store had already, and keeps as they were


def export_sweep(store: Store, sweep_id: str, path: Path) -> int:
    """Write a sweep's archive, and return the number of trials in it. A running sweep is written as far as it is."""
    definition = definition_of(store.record(sweep_id))
    trials = 0
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".hyt-") as folder:
            scratch = Path(folder, "archive")
            with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
                for name, content in _members(store, definition):
                    if content is not None:
                        with archive.open(name, "w", force_zip64=name.startswith("inputs/")) as member:
                            copy(content, member)
                        trials += name.startswith("trials/")
            scratch.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}", "--output") from error
    return trials


def import_sweep(store: Store, path: Path) -> Imported:
    """Add an archive's sweep to a store. All is checked before anything is written, and nothing is run or queued."""
    with _reading(path):
        archive = zipfile.ZipFile(path)
    with archive:
        with _reading(path):
            definition = _checked(archive)
        with lifecycle.changing(definition.id), claims.adding(store):
            is_known = _is_known(store, definition)
            _add_inputs(store, archive, definition)
            added, present = _add_trials(store, archive, definition)
            for name in () if is_known else set(_FILES).intersection(archive.namelist()):
                with archive.open(name) as content:
                    store.write(definition.id, name, content)
            return Imported(status=lifecycle.register(store, definition).status(), added=added, present=present)


def _members(store: Store, definition: Definition) -> Iterator[tuple[str, Content | None]]:
    """Yield each member. The tables go first, so that a running sweep's have no row without its trial."""
    yield "archive.json", json.dumps({"format": FORMAT, "sweep": definition.id}).encode()
    yield "sweep.json", store.read(definition.id, "sweep.json")
    yield "driver.log", store.read(definition.id, "driver.log")
    for table in _TABLES:
        with suppress(DamagedTable):  # the import rebuilds it
            content = store.read(definition.id, f"{table}.parquet") or b""
            _check_table(definition, table, content)
            yield f"{table}.parquet", content
    for name in definition.inputs:
        with store.open_input(name) or io.BytesIO() as file:
            yield f"inputs/{name}", file if _is_sound_input(name, file) else None
    for trial_id, keeps_weights in _trial_ids(definition).items():
        if _has_trial(store, trial_id):
            yield f"trials/{trial_id}.json", store.read_trial_file(trial_id)
            yield f"weights/{trial_id}.safetensors", store.read_weights(trial_id) if keeps_weights else None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, NeedsNewerRelease) as error:
        raise InputError(f"{path.name} was not imported: {error}") from error
    except DamagedTable as error:
        raise InputError(f"{path.name} holds a damaged table") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from error
    except _DAMAGED as error:
        raise InputError(f"{path.name} is damaged, or was not written by `hyt export` ({error})") from error


def _checked(archive: zipfile.ZipFile) -> Definition:
    """Read every member once, and return the definition."""
    _check_sizes(archive.infolist())
    about = json.loads(archive.read("archive.json"))
    if about["format"] != FORMAT:
        raise NeedsNewerRelease(f"the archive format {quoted(about['format'])}")
    definition = Definition.from_dict(json.loads(archive.read("sweep.json")))
    if not all(map(ID.fullmatch, [definition.id, *definition.inputs])) or about["sweep"] != definition.id:
        raise ValueError("its sweep.json has a malformed id")
    if not 0 <= definition.created < 1e11 or not isinstance(definition.spec["name"], str | None):
        raise ValueError("its sweep.json has a malformed date or name")  # which would break the list of sweeps
    if sum(variant.trial_count(len(definition.possible_seeds)) for variant in definition.variants) > MAX_CELLS:
        raise InputError(f"its sweep is over the limit of {MAX_CELLS:,} trials")
    trials = {f"trials/{name}.json": name for name in _trial_ids(definition)}
    inputs = {f"inputs/{name}": name for name in definition.inputs}
    tables = {f"{name}.parquet": name for name in _TABLES}
    others = {"archive.json", "sweep.json", "driver.log", *(f"weights/{name}.safetensors" for name in trials.values())}
    for member in archive.namelist():
        if member in trials:
            decode_trial(trials[member], archive.read(member))
        elif member in tables:
            _check_table(definition, tables[member], archive.read(member))
        elif member in inputs:
            with archive.open(member) as packed, tempfile.TemporaryFile() as unpacked:
                copy(packed, unpacked)
                if not _is_sound_input(inputs[member], unpacked):
                    raise ValueError(f"{member} does not match its digest")
        elif member in others:
            archive.read(member)  # which checks its CRC
        else:
            raise InputError(f"it holds {quoted(member)}, which is no part of its sweep")
    return definition


def _check_sizes(members: list[zipfile.ZipInfo]) -> None:
    """`zipfile` never unpacks more than a member's stated size."""
    for member in members:
        limit = MAX_RECORD_BYTES if member.filename.endswith((".json", ".log")) else MAX_MEMBER_BYTES
        if member.filename.startswith("inputs/"):
            limit = MAX_INPUT_BYTES
        if member.file_size > limit:
            raise InputError(f"{quoted(member.filename)} is over the limit of {limit:,} bytes")
    if sum(member.file_size for member in members) > MAX_BYTES:
        raise InputError(f"it unpacks to more than the limit of {MAX_BYTES:,} bytes")


def _check_table(definition: Definition, name: TableName, content: bytes) -> None:
    with TableFile(definition.id, name, io.BytesIO(content)) as file:
        for piece in file.pieces():
            piece.validate()


def _is_known(store: Store, definition: Definition) -> bool:
    """Tell whether the store has this sweep. Raises if it has another under the same id."""
    try:
        record = lifecycle.changeable(store.record(definition.id))
    except NoSuchSweep:
        return False
    if record.definition and _trial_ids(record.definition) != _trial_ids(definition):
        raise InputError(f"the store has another sweep with the id {definition.id}")
    return record.definition is not None


def _add_inputs(store: Store, archive: zipfile.ZipFile, definition: Definition) -> None:
    for name in definition.inputs:
        with store.open_input(name) or io.BytesIO() as stored:
            is_present = _is_sound_input(name, stored)
        if f"inputs/{name}" in archive.NameToInfo and not is_present:
            with archive.open(f"inputs/{name}") as content:
                store.write_input(name, content)


def _add_trials(store: Store, archive: zipfile.ZipFile, definition: Definition) -> tuple[int, int]:
    """Add the trials that the store lacks, or has without their weights. Returns the counts of added and present."""

    def add(trial_id: str) -> bool:
        weights = f"weights/{trial_id}.safetensors"
        has_weights = weights in archive.NameToInfo
        if _has_trial(store, trial_id) and (not has_weights or store.has_weights(trial_id)):
            return False
        if has_weights:
            store.write_weights(trial_id, archive.read(weights))
        store.write_trial_file(trial_id, archive.read(f"trials/{trial_id}.json"))
        return True

    added = store.files.map(
        add, [name for name in _trial_ids(definition) if f"trials/{name}.json" in archive.NameToInfo]
    )
    return sum(added), len(added) - sum(added)


def _trial_ids(definition: Definition) -> dict[str, bool]:
    """Map each trial that the sweep could have to whether it keeps its weights."""
    return {trial.id: trial.cell.settings.train.keep_weights for trial in trials_of(definition)}


def _has_trial(store: Store, trial_id: str) -> bool:
    with suppress(ValueError):  # it is damaged
        return store.read_trial(trial_id) is not None
    return False


def _is_sound_input(name: str, file: IO[bytes]) -> bool:
    if Corpus.load(file, name):
        return True
    file.seek(0)
    return name == source_digest(file.read(_MOST_CODE_BYTES).decode(errors="replace"))
