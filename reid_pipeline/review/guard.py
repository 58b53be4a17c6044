"""Who may talk to the server, how much they may send, and what its pages may load."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_PHOTO_MB = 30
MOST_JSON_BYTES = 65_536
# Any port, so that an SSH tunnel works.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # Or pictures of an erased person would live on in the browser's cache.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The token is the first part of every path. A cookie would also be sent to the machine's other ports."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._root = app, f"/{token}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(scope)
        answer = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else self._app
        await answer({**scope, "root_path": self._root}, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers, path = Headers(scope=scope), scope["path"]
        if not _LOOPBACK.fullmatch(host := headers.get("host", "")):
            return 403, "this server answers only as 127.0.0.1 or localhost"
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "requests from other sites are refused"
        if not secrets.compare_digest("/".join(path.split("/")[:2]).encode(), self._root.encode()):
            return 403, "open the address that `reid-pipeline review` printed: it changes with every launch"
        if "transfer-encoding" in headers:
            return 411, "send a Content-Length"
        size = int(headers.get("content-length", 0))
        if path == f"{self._root}/api/photos":
            return (413, f"a photo may have up to {MOST_PHOTO_MB} MB") if size > MOST_PHOTO_MB * 10**6 else None
        return (413, f"a request may have up to {MOST_JSON_BYTES} bytes") if size > MOST_JSON_BYTES else None
