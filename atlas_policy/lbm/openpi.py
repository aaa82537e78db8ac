"""A client of an openpi policy server: msgpack over a WebSocket, where the server speaks first."""

import time
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, missing_extra
from atlas_core.msgs.command_columns import Columns
from atlas_policy.lbm.action_queue import interpolate
from atlas_policy.lbm.contract import HORIZON, Chunk, Embodiment, Query
from atlas_policy.lbm.prompts import PromptMatcher

try:
    import msgpack
    from websockets.exceptions import WebSocketException
    from websockets.sync.client import ClientConnection, connect
    from websockets.uri import parse_uri
except ModuleNotFoundError:
    raise missing_extra("an openpi server", "lbm") from None

TIMEOUT = 2.0  # s, to connect and for each answer
MAX_ANSWER = 4 * 1024 * 1024  # bytes
FADE = 8  # steps from the prefix to a chunk, since the server knows nothing of prefixes


class OpenPiServer:
    """A remote `ChunkSource`, which takes a state and returns actions as in our datasets."""

    image_size, latency = (224, 224), 0.15

    def __init__(self, address: str, embodiment: Embodiment) -> None:
        try:
            parse_uri(address)
        except (ValueError, WebSocketException) as error:
            raise AtlasError(f"{address}: {error}") from None
        self._address, self.embodiment, self.prompts = address, embodiment, PromptMatcher()
        self._connection: ClientConnection | None = None
        self._exits = ExitStack()

    def chunk(self, query: Query) -> Chunk:
        request = {f"observation/images/{name}": _packed(x) for name, x in query.images.items()}
        request["observation/state"] = _packed(query.state.astype(np.float32))
        try:
            commands = self._commands(
                self._request(msgpack.packb(request | {"prompt": query.prompt}))
            )
        except (OSError, WebSocketException, AtlasError) as error:
            self.close()  # or a late answer would be taken for the next
            why = f"no answer within {TIMEOUT:g} s" if isinstance(error, TimeoutError) else error
            raise AtlasError(f"{self._address}: {why}") from None
        if count := len(query.prefix):
            if len(commands) <= count:
                raise AtlasError(f"{self._address}: {len(commands)} steps are too few for a chunk")
            columns, last = Columns(self.embodiment.action), query.prefix[-1]
            for i in range(count, min(count + FADE, len(commands))):
                commands[i] = interpolate(columns, last, commands[i], (i + 1 - count) / FADE)
            commands[:count] = query.prefix
        return Chunk(commands, np.zeros(len(commands), bool))

    def close(self) -> None:
        self._connection = None
        with suppress(OSError):
            self._exits.close()

    def _request(self, request: bytes) -> bytes:
        deadline = time.monotonic() + TIMEOUT
        if self._connection is None:
            opening = connect(
                self._address,
                compression=None,
                proxy=None,
                open_timeout=TIMEOUT,
                close_timeout=0.1,
                max_size=MAX_ANSWER,
            )
            self._connection = self._exits.enter_context(opening)
            self._connection.recv(TIMEOUT)  # its metadata
        self._connection.send(request)
        if isinstance(answer := self._connection.recv(max(deadline - time.monotonic(), 0)), str):
            raise AtlasError(f"the server failed: {answer.strip().rpartition(chr(10))[2]:.300}")
        return answer

    def _commands(self, answer: bytes) -> Floats:
        width = len(self.embodiment.action)
        try:
            array = msgpack.unpackb(answer)["actions"]
            if (kind := np.dtype(array[b"dtype"])).kind != "f":
                raise ValueError
            rows = np.frombuffer(array[b"data"], kind).reshape(array[b"shape"])
        except (KeyError, TypeError, ValueError, msgpack.UnpackException):
            raise AtlasError("its answer has no array of floats named 'actions'") from None
        if rows.ndim != 2 or rows.shape[1] != width or not len(rows):
            raise AtlasError(f"its actions have the shape {rows.shape}, not (steps, {width})")
        return rows[:HORIZON].astype(float)


def _packed(array: np.ndarray) -> Any:
    layout = {b"dtype": array.dtype.str, b"shape": array.shape}
    return {b"__ndarray__": True, b"data": array.tobytes(), **layout}
