"""The process in which a worker runs a user's code.

The worker outlives a crash there, so it can say which signal it was, and what had been printed. The process is reused
from trial to trial. It ends with its worker, and takes along any processes that the user's code has started.
"""

import os
import re
import select
import shutil
import signal
import socket
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

from hyt_core.data.cache import read_cached
from hyt_core.data.corpus import Corpus
from hyt_core.models.code.folder import SCRATCH
from hyt_core.models.code.sources import child_environment
from hyt_core.models.kind import Runtime, unwatched
from hyt_core.settings.trial import Cell
from hyt_core.sweep.cluster.attempt import MAX_TRACEBACK, attempt, warm_up
from hyt_core.sweep.cluster.child_process import ChildProcess
from hyt_core.sweep.cluster.work_item import Outcome

MAX_OUTPUT = 2000  # characters, of what a failed trial printed
_FATAL = "Fatal Python error: "  # with which faulthandler starts its traceback


class UserProcess:
    def __init__(self, first: Cell) -> None:
        """Start the process, and wait until it has imported what a cell like `first` needs."""
        self._corpus: Corpus | Path | None = None
        self._source: str | None = None
        self.has_ended = False
        with socket.socket(socket.AF_UNIX) as listener:

            def prepare(scratch: Path) -> tuple[list[str], dict[str, str]]:
                listener.bind(str(scratch / "socket"))
                listener.listen()
                command = [sys.executable, "-u", "-P", "-X", "faulthandler", "-m", __name__, str(scratch / "socket")]
                return command, child_environment() | {SCRATCH: str(scratch)}

            self._process = ChildProcess(prepare)
            while not select.select([listener], [], [], 0.5)[0]:
                if self._process.exit_code() is not None:
                    raise RuntimeError(f"its process did not start: {self._process.last_output()}")
            self._connection = Connection(listener.accept()[0].detach())
        (self._process.scratch / "socket").unlink()
        self._connection.send(first)
        self._connection.recv()

    def attempt(self, cells: Sequence[Cell], corpus: Corpus | Path | None, runtime: Runtime) -> Outcome:
        """Train cells there. The corpus and the source are sent only when they change; a large corpus as its path."""
        is_new = corpus is not self._corpus or runtime.factory_source is not self._source
        self._corpus = corpus
        self._source = runtime.factory_source
        self._process.clear_output()
        send, runtime.monitor.send = runtime.monitor.send, None  # the child's goes through the connection
        try:
            inputs = (corpus, runtime.factory_source) if is_new else None
            self._connection.send((cells, replace(runtime, factory_source=None, show=unwatched), inputs))
            outcome = self._connection.recv()
            while not isinstance(outcome, Outcome):
                assert send
                send(outcome)
                outcome = self._connection.recv()
        except (EOFError, OSError):
            return self._death()
        for result in outcome.results:
            if result.status == "failed":
                result.output = self._process.last_output(MAX_OUTPUT) or None
        return outcome

    def _death(self) -> Outcome:
        self.has_ended = True
        deadline = time.monotonic() + 5
        while self._process.exit_code() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        code = self._process.exit_code()
        output, marker, dump = self._process.last_output(2**16).partition(_FATAL)
        self._process.stop()
        self._connection.close()
        cause = f"the process exited with code {code}, without an exception, as after os._exit"
        with suppress(ValueError):
            number = signal.Signals((code or 0) - 128)
            cause = f"the process got {number.name} ({signal.strsignal(number)})"
            if number is signal.SIGKILL:
                cause += ", as when memory runs out"
        stack = re.sub(r"\n+Extension modules: .*", "", marker + dump)
        return Outcome(
            death=cause, traceback=stack[:MAX_TRACEBACK] or None, output=output[-MAX_OUTPUT:].strip() or None
        )


def _end_with_the_parent(parent: int) -> None:
    """Ray kills a worker's own children when it stops, which leaves this process without its guard."""
    while os.getppid() == parent:
        time.sleep(0.5)
    _end()


def _end() -> None:
    shutil.rmtree(os.environ[SCRATCH], ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def _serve(address: str) -> None:
    threading.Thread(target=_end_with_the_parent, args=(os.getppid(),), daemon=True).start()
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(address)
        connection = Connection(client.detach())
    warm_up(connection.recv())
    connection.send(None)
    corpus, source = None, None
    with suppress(EOFError):
        while True:
            cells, runtime, inputs = connection.recv()
            corpus, source = inputs or (corpus, source)
            if isinstance(corpus, Path):
                corpus = read_cached(corpus)
            runtime.monitor.send = connection.send
            connection.send(attempt(cells, corpus, replace(runtime, factory_source=source)))
    _end()


if __name__ == "__main__":
    _serve(sys.argv.pop())
