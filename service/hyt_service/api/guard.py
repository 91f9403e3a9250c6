"""Who may call, and with how large a body. This runs before any route.

With a token, the token decides. Without one the service listens on loopback, where the danger is another site's page
in the user's own browser: it gives itself away by its Origin, or after DNS rebinding by its Host.
"""

import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hyt_core.sweep.planning.spec.files import MAX_SPEC_BYTES
from hyt_service.api.problems import problem

BODY_LIMITS = {"/datasets": 2**28, "/fits": 2**25}  # bytes; any other route takes at most a spec

_PUBLIC = ("/", "/docs", "/openapi.json", "/healthz", "/readyz")
_POLICY = "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        path = scope["path"]
        limit = BODY_LIMITS.get(path, MAX_SPEC_BYTES)
        received = 0
        too_large = f"the body is over this route's limit of {limit:,} bytes"

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, too_large)
            return message

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = MutableHeaders(scope=message)
                added.update({"X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"})
                if path != "/docs":  # Swagger UI starts from an inline script
                    added["Content-Security-Policy"] = _POLICY
            await send(message)

        trusted = scope.setdefault("state", {})["trusted"] = self._has_token(headers)
        refusal = None if self._token else _from_another_site(scope, headers)
        if not trusted and path not in _PUBLIC and not path.startswith("/static"):
            detail = "send the service's token as Authorization: Bearer <token>"
            refusal = problem(401, detail, headers={"WWW-Authenticate": "Bearer"})
        length = headers.get("content-length", "")
        if not refusal and length.isdecimal() and float(length) > limit:
            refusal = problem(413, too_large)
        return await (refusal or self._app)(scope, counted, hardened)

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        matches = hmac.compare_digest(given.strip().encode("latin-1"), (self._token or "").encode())
        return not self._token or (scheme.lower() == "bearer" and matches)


def _from_another_site(scope: Scope, headers: Headers) -> Response | None:
    host = headers.get("host", "")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        local = False
    if not local:
        return problem(403, "without HYT_TOKEN, this service answers only to localhost and loopback addresses")
    followed_a_link = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
    foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not followed_a_link
    if foreign or headers.get("origin", f"http://{host}") != f"http://{host}":
        return problem(403, "requests from other sites' pages are refused")
    return None
