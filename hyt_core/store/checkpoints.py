"""Keep the latest checkpoint of each unfinished work item, in `checkpoints/<its first trial's id>`.

A file is a line with a SHA-256 of the rest, a line of JSON that names the trials, and the state.
"""

import hashlib
import io
import json
from collections.abc import Sequence

from hyt_core.store.store import Store
from hyt_core.training.checkpoints import Checkpoint

TrialIds = tuple[str, ...]  # of a work item, in the order of its cells


def write_checkpoint(store: Store, trial_ids: Sequence[str], checkpoint: Checkpoint) -> None:
    about = {name: value for name, value in vars(checkpoint).items() if name != "content"}
    header = json.dumps(about | {"trials": list(trial_ids)}).encode() + b"\n"
    content = b"".join([_checksum(header, checkpoint.content), header, checkpoint.content])
    store.write_file(f"checkpoints/{trial_ids[0]}", content)


def read_checkpoint(store: Store, first_id: str) -> tuple[TrialIds, Checkpoint] | None:
    """Return None if there is none. Raises `ValueError` if it is damaged."""
    stored = store.files.read(f"checkpoints/{first_id}")
    if stored is None:
        return None
    file = io.BytesIO(stored)
    checksum, header, content = file.readline(100), file.readline(2**16), file.read()
    if checksum != _checksum(header, content):
        raise ValueError("its checksum does not match")
    try:
        about = json.loads(header)
        return tuple(about.pop("trials")), Checkpoint(**about, content=content)
    except (TypeError, KeyError) as error:
        raise ValueError("another release wrote it") from error


def delete_checkpoint(store: Store, first_id: str) -> None:
    store.remove(f"checkpoints/{first_id}")


def _checksum(header: bytes, content: bytes) -> bytes:
    digest = hashlib.sha256(header)
    digest.update(content)
    return digest.hexdigest().encode() + b"\n"
