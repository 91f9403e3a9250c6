"""Child processes that end with their parent, even if it is killed, unless it has let them go.

The child runs in a process group of its own, under this file run as a script. The script's standard input is a pipe
from the parent, and when that closes it ends the group and removes the child's scratch folder. Nothing is ever killed
by name. The script needs the standard library only.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_GRACE_SECONDS = 20


class ChildProcess:
    """Runs a command. `prepare` gets a scratch folder, and returns the command and its environment."""

    def __init__(self, prepare: Callable[[Path], tuple[Sequence[str], Mapping[str, str]]]) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="hyt-", dir=_short_temporary_folder()))
        command, environment = prepare(self.scratch)
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._guard = subprocess.Popen(
            [sys.executable, "-I", __file__, str(self.scratch), *command],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self.pid = self._guard.pid

    def exit_code(self) -> int | None:
        """Return None while it runs, and 128 + n if signal n ended it."""
        code = self._guard.poll()
        return 128 - code if code is not None and code < 0 else code

    def last_output(self, most_bytes: int = 2000) -> str:
        size = os.fstat(self._output.fileno()).st_size
        return os.pread(self._output.fileno(), most_bytes, max(size - most_bytes, 0)).decode(errors="replace").strip()

    def clear_output(self) -> None:
        os.ftruncate(self._output.fileno(), 0)
        os.lseek(self._output.fileno(), 0, os.SEEK_SET)

    def stop(self) -> None:
        if self._guard.stdin:
            self._guard.stdin.close()
        self._guard.wait()
        self._output.close()

    def let_go(self) -> None:
        """Let the child run to its own end. Its scratch folder is still removed then."""
        assert self._guard.stdin
        with suppress(BrokenPipeError), self._guard.stdin as pipe:
            pipe.write(b"go")
        self._output.close()


def _short_temporary_folder() -> str:
    """Return a temporary folder short enough for Ray's sockets, whose paths may not exceed 107 bytes."""
    return tempfile.gettempdir() if len(tempfile.gettempdir()) <= 20 else "/tmp"


def _guard(scratch: str, command: list[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)

    def stop_when_orphaned() -> None:
        if os.read(0, 1):
            return
        child.terminate()
        threading.Event().wait(_GRACE_SECONDS)
        child.kill()

    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    threading.Thread(target=stop_when_orphaned, daemon=True).start()
    code = child.wait()
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    shutil.rmtree(scratch, ignore_errors=True)
    return 128 - code if code < 0 else code


if __name__ == "__main__":
    sys.exit(_guard(sys.argv[1], sys.argv[2:]))
