"""Running the service: the socket, a Ray if none is given, and uvicorn."""

import logging
import os
import socket
import sys

import uvicorn

from hyt_core.settings import InputError
from hyt_core.store import Store
from hyt_core.sweep.cluster.jobs import Jobs
from hyt_core.sweep.cluster.node import Node, listen
from hyt_service.api.app import create_app
from hyt_service.api.guard import is_loopback
from hyt_service.api.upkeep import Upkeep

log = logging.getLogger(__name__)


def serve(store: Store, host: str, port: int, ray_address: str | None) -> None:
    """Until SIGINT or SIGTERM. Whatever can be refused is refused before Ray starts."""
    token = os.environ.get("HYT_TOKEN", "").strip() or None
    if not token and not is_loopback(host):
        raise InputError(f"listening on {host!r} needs a token; set HYT_TOKEN, or use 127.0.0.1", "--host")
    store.check()
    listener = listen(host, port, "--port")
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    head = None if ray_address else Node()
    jobs = Jobs(head.jobs_url if head else str(ray_address))
    factories = os.environ.get("HYT_FACTORIES", "").replace(",", " ").split()
    app = create_app(store, Upkeep(store, jobs, head), token=token, factories=factories)
    if head:
        head.wait_until_ready()
        log.info("started a Ray head. For `ray job submit`: %s", head.client_settings())
    log.info("serving %s at http://%s:%d", store.uri, f"[{host}]" if ":" in host else host, listener.getsockname()[1])
    sys.setswitchinterval(0.001)  # so that a thread at slow work holds up each step of the others for less long
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])
