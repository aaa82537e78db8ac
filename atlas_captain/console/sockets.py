"""The console's routes: a WebSocket for each page, and an e-stop that needs none."""

import asyncio
from contextlib import suppress

from aiohttp import WSMsgType, web

from atlas_captain.console.clients import Page
from atlas_captain.console.node import ConsoleNode
from atlas_captain.console.requests import MAX_NAME
from atlas_captain.console.server import MAX_REQUEST

MAX_PAGES = 16
MAX_RATE = 1000  # messages a second from one page; a headset sends 150
MAX_UNSENT = 256  # messages to a page that does not read
PING_PERIOD = 10.0  # s; it only clears out watchers that have gone


def console_routes(node: ConsoleNode) -> list[web.RouteDef]:
    """Return the routes that connect pages to `node`, the 3D shapes, and the e-stop."""
    sockets: set[web.WebSocketResponse] = set()

    async def connect(request: web.Request) -> web.WebSocketResponse:
        if len(sockets) >= MAX_PAGES:
            raise web.HTTPServiceUnavailable(text=f"at most {MAX_PAGES} pages may be open")
        socket = web.WebSocketResponse(
            heartbeat=PING_PERIOD, max_msg_size=MAX_REQUEST, compress=False, timeout=1.0
        )
        sockets.add(socket)
        try:
            await socket.prepare(request)
            await _attend(node, socket)
        finally:
            sockets.discard(socket)
        return socket

    async def estop(request: web.Request) -> web.Response:
        node.estop(request.query.get("name", "")[:MAX_NAME])
        return web.Response(text="the e-stop was sent")

    async def has_robot(_: web.Request) -> web.Response:
        return web.Response(text="POST here to e-stop")

    async def shapes(_: web.Request) -> web.Response:
        return web.json_response(text=await asyncio.to_thread(node.clients.shapes))

    return [
        web.get("/socket", connect),
        web.get("/shapes", shapes),
        web.post("/estop", estop),
        web.get("/estop", has_robot),
    ]


async def _attend(node: ConsoleNode, socket: web.WebSocketResponse) -> None:
    loop, outbox = asyncio.get_running_loop(), asyncio.Queue[str | None]()

    def post(text: str | None) -> None:
        with suppress(RuntimeError):  # the server has ended
            loop.call_soon_threadsafe(outbox.put_nowait, text)

    async def write() -> None:
        with suppress(ConnectionError):
            while (text := await outbox.get()) is not None:
                await socket.send_str(text)
        await socket.close()

    page, writer = Page(post, lambda: post(None)), asyncio.create_task(write())
    second, count = loop.time(), 0
    node.join(page)
    try:
        async for message in socket:
            second, count = (second, count + 1) if loop.time() < second + 1 else (loop.time(), 0)
            if message.type != WSMsgType.TEXT or count > MAX_RATE or outbox.qsize() > MAX_UNSENT:
                break
            node.receive(page, message.data)
    finally:
        node.leave(page)
        writer.cancel()
