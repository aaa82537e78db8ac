"""The console's web server, on a thread of its own, and the rules by which it admits a request."""

import asyncio
import errno
import hmac
import ipaddress
import os
import re
import secrets
import socket
import ssl
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from aiohttp import web

from atlas_core.errors import AtlasError
from atlas_core.files import read_bytes

TOKEN_PATTERN = r"[A-Za-z0-9_-]{16,200}"  # safe in an address and in a cookie

FILES = Path(__file__).with_name("web")
KINDS = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
MAX_REQUEST = 16 * 1024  # bytes
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def is_loopback(host: str) -> bool:
    """Whether a host name or address means this machine alone."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def read_token(path: Path) -> str:
    """Read the access token. A missing file is made, with a token that only its owner can read."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        new = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with suppress(FileExistsError), open(os.open(path, new, 0o600), "w") as file:
            file.write(secrets.token_urlsafe(24) + "\n")
    except OSError as error:
        raise AtlasError(f"cannot write the token to {path}: {error.strerror}") from None
    token = read_bytes(path, 1024).decode("utf-8-sig", errors="replace").strip()
    if not re.fullmatch(TOKEN_PATTERN, token):
        raise AtlasError(f"{path}: a token is 16 to 200 letters, digits, '-' and '_'")
    return token


def refusal(headers: Mapping[str, str], shown: list[str], token: str | None) -> str | None:
    """Why a request that shows these tokens is not admitted, if it is not."""
    host, origin = headers.get("Host", "").lower(), headers.get("Origin")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        return "a page of another origin may not use the console"
    # An image or a script that another page embeds comes without an Origin. A link may be followed.
    foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if foreign and headers.get("Sec-Fetch-Dest") != "document":
        return "a page of another origin may not use the console"
    if token is not None:
        known = (hmac.compare_digest(t.encode(errors="replace"), token.encode()) for t in shown)
        return None if any(known) else "open the address that Atlas printed, with its token"
    with suppress(ValueError):  # another name for this address may be a stranger's, by DNS
        if is_loopback(urlsplit(f"//{host}").hostname or "") and "@" not in host:
            return None
    return "without a token, the console answers only to 127.0.0.1 and localhost"


def listening(host: str, port: int, *, or_any_port: bool = False) -> socket.socket:
    """Open a listening socket. With `or_any_port`, a free port stands in for a busy one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if or_any_port and error.errno == errno.EADDRINUSE:
            return listening(host, 0)
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise AtlasError(f"the console cannot listen on {host}:{port}: {cause}") from None


def tls_from(path: Path) -> ssl.SSLContext:
    """Return the TLS context for a PEM file that holds a certificate and its key."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(path, password="")
    except OSError as error:
        cause = "" if isinstance(error, ssl.SSLError) else f"{error.strerror}; "
        raise AtlasError(
            f"{path}: {cause}expected a certificate and its key, as PEM without a passphrase"
        ) from None
    return context


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)


class WebServer:
    """Serves the console's files and `routes` within a `with` block, checking origin and token."""

    def __init__(
        self,
        listener: socket.socket,
        routes: Iterable[web.RouteDef],
        token: str | None = None,
        tls: ssl.SSLContext | None = None,
        front: str = "console",
    ) -> None:
        host, port = listener.getsockname()[:2]
        if token is None and not is_loopback(host):
            raise AtlasError(f"a console on {host} needs a token")
        self._listener, self._token, self._tls, self._front = listener, token, tls, front
        self._cookie = f"atlas_{port}"  # a browser shares cookies between ports
        name = socket.gethostname() if host in ("0.0.0.0", "::") else host
        self.origin = f"http{'s' if tls else ''}://{f'[{name}]' if ':' in name else name}:{port}"
        self.address = f"{self.origin}/" + (f"?token={token}" if token else "")
        self._files = {path.name: path for path in FILES.iterdir() if path.suffix in KINDS}
        self._app = web.Application(middlewares=[self._guard], client_max_size=MAX_REQUEST)
        self._app.on_response_prepare.append(_add_headers)
        self._app.add_routes([*routes, web.get("/{name:[^/]*}", self._file)])
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self) -> None:
        self._runner = web.AppRunner(self._app, access_log=None, shutdown_timeout=0.2)
        await self._runner.setup()
        await web.SockSite(self._runner, self._listener, ssl_context=self._tls).start()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.query.get("token", "")
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        shown = [given, bearer, request.cookies.get(self._cookie, "")]
        if why := refusal(request.headers, shown, self._token):
            return web.Response(status=403, text=why)
        try:
            response = await handler(request)
        except AtlasError as error:
            response = web.Response(status=400, text=str(error).encode(errors="replace").decode())
        if given and self._token and not response.prepared:
            secure = self._tls is not None
            response.set_cookie(
                self._cookie, self._token, httponly=True, samesite="Strict", secure=secure
            )
        return response

    async def _file(self, request: web.Request) -> web.Response:
        name = request.match_info["name"] or self._front
        if (path := self._files.get(name) or self._files.get(f"{name}.html")) is None:
            raise web.HTTPNotFound
        return web.Response(
            body=path.read_bytes(), content_type=KINDS[path.suffix], charset="utf-8"
        )
