"""A store on a small file system that really fills."""

import errno
import os
import shlex
from pathlib import Path

import pytest

from tests.programs import Service, with_mounts
from tests.support import wait_for

pytestmark = pytest.mark.ray

NO_SPACE = os.strerror(errno.ENOSPC)


def test_a_full_disk_is_named_and_costs_the_trial_in_hand(strings, puppet_environment, tmp_path):
    small = with_mounts(f"mount -t tmpfs -o size=4m tmpfs {shlex.quote(str(tmp_path))}")
    with Service(tmp_path, env=puppet_environment, prefix=small) as service:
        filler = Path(f"/proc/{service.process.pid}/root{tmp_path}/filler")

        def is_full():
            """A write that was under way frees its old file, so it may take several goes."""
            with pytest.raises(OSError, match=NO_SPACE), filler.open("ab") as file:
                file.write(bytes(2**23))
            return NO_SPACE in service.http.get("/healthz").json()["store"]

        gate, running = strings.tell("wait", 2), service.submit(strings.spec(3, resources={"max_concurrent": 1}))
        wait_for(lambda: service.status(running)["trials"]["ok"] == 2 and strings.starts()[2])
        wait_for(lambda: service.http.get(f"/sweeps/{running}/trials").json()["total"] == 2)  # the table lags a little
        unwanted = service.submit(strings.spec(4))
        wait_for(is_full)
        assert service.http.delete(f"/sweeps/{unwanted}").status_code == 204
        wait_for(is_full)
        refused = service.http.post("/sweeps", json=strings.spec(4))
        assert (refused.status_code, NO_SPACE in refused.json()["detail"]) == (503, True)

        status = service.finish(running)
        assert (status["state"], status["trials"]["ok"], NO_SPACE in status["error"]) == ("failed", 2, True)
        assert service.http.get(f"/sweeps/{running}/curves").json()["curves"][0]["points"][0]["n"] == 2

        gate.unlink()
        filler.unlink()
        service.http.post(f"/sweeps/{running}/resume")
        assert service.finish(running)["state"] == "succeeded"
        assert strings.starts() == {0: 1, 1: 1, 2: 2}
