"""A client of an openpi policy server: msgpack over a WebSocket, where the server speaks first.

openpi's own client needs numpy 1, and pinocchio needs numpy 2. It also has no timeouts.
"""

import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, missing_extra
from atlas_core.msgs.command_columns import Columns
from atlas_policy.lbm.action_queue import interpolate
from atlas_policy.lbm.contract import HORIZON, Chunk, Embodiment, Query
from atlas_policy.lbm.mapping import ColumnMap, MappingFile
from atlas_policy.lbm.prompts import PromptMatcher

try:
    import msgpack
    from websockets.exceptions import WebSocketException
    from websockets.sync.client import ClientConnection, connect
    from websockets.uri import parse_uri
except ModuleNotFoundError:
    raise missing_extra("a policy server", "lbm") from None

FIRST_TIMEOUT = 300.0  # s for a connection's first answer, in which a server compiles its model
MAX_ANSWER = 4 * 1024 * 1024  # bytes
FADE = 0.27  # s from the prefix to a chunk, since the server knows nothing of prefixes


class ServerAbsent(AtlasError):
    """Nothing accepts a connection at the server's address."""


def plain_mapping(address: str, embodiment: Embodiment) -> MappingFile:
    """The mapping of a server that was trained on one of our datasets, as it is."""
    return MappingFile.model_validate(
        {
            "version": 1,
            "server": address,
            "rate": embodiment.rate,
            "state": {"observation/state": list(embodiment.state)},
            "action": {"actions": list(embodiment.action)},
            "cameras": {f"observation/images/{name}": name for name in embodiment.cameras},
        }
    )


class OpenPiServer:
    """A remote `ChunkSource`, whose keys, columns and units a mapping gives."""

    latency = 0.15

    def __init__(self, mapping: MappingFile, robot_type: str) -> None:
        if not (mapping.server and mapping.rate):
            raise AtlasError(f"{mapping.path}: it names no 'server', such as ws://127.0.0.1:8000")
        try:
            parse_uri(mapping.server)
        except (ValueError, WebSocketException) as error:
            raise AtlasError(f"{mapping.server}: {error}") from None
        self._mapping, self.image_size = mapping, mapping.image_size
        self._state, self._action = ColumnMap(mapping.state), ColumnMap(mapping.action)
        self.prompts = PromptMatcher(mapping.prompts)
        self.embodiment = Embodiment(
            robot_type=robot_type,
            cameras=tuple(dict.fromkeys(mapping.camera_keys.values())),
            state=self._state.names,
            action=self._action.names,
            rate=mapping.rate,
        )
        self.other_embodiments: Mapping[str, Embodiment] = {}
        self._connection: ClientConnection | None = None
        self._exits = ExitStack()

    def chunk(self, query: Query) -> Chunk:
        try:
            commands = self._commands(self._request(msgpack.packb(self._observation(query))))
        except (OSError, WebSocketException, AtlasError) as error:
            kind = AtlasError if self._connection else ServerAbsent
            self.close()  # or a late answer would be taken for the next
            raise kind(f"{self._mapping.server}: {error}") from None
        if count := len(query.prefix):
            if len(commands) <= count:
                raise AtlasError(
                    f"{self._mapping.server}: {len(commands)} steps are too few for a chunk"
                )
            columns, last = Columns(self.embodiment.action), query.prefix[-1]
            fade = max(round(FADE * self.embodiment.rate), 1)
            for i in range(count, min(count + fade, len(commands))):
                commands[i] = interpolate(columns, last, commands[i], (i + 1 - count) / fade)
            commands[:count] = query.prefix
        return Chunk(commands, np.zeros(len(commands), bool))

    def close(self) -> None:
        self._connection = None
        with suppress(OSError):
            self._exits.close()

    def _observation(self, query: Query) -> dict[str, Any]:
        state = self._state.to_theirs(query.state)
        observation = {key: _packed(vector.astype(np.float32)) for key, vector in state.items()}
        for (*outer, key), camera in self._mapping.camera_keys.items():
            image = query.images[camera]
            image = image.transpose(2, 0, 1) if self._mapping.channels_first else image
            (observation.setdefault(outer[0], {}) if outer else observation)[key] = _packed(image)
        return observation | {"prompt": query.prompt}

    def _request(self, request: bytes) -> bytes:
        timeout = self._mapping.timeout if self._connection else FIRST_TIMEOUT
        deadline = time.monotonic() + timeout
        try:
            if self._connection is None:
                self._connection = self._connect()
                self._connection.recv(timeout)  # its metadata
            self._connection.send(request)
            answer = self._connection.recv(max(deadline - time.monotonic(), 0))
        except TimeoutError:
            waited = timeout if self._connection else self._mapping.timeout
            raise AtlasError(f"no answer within {waited:g} s") from None
        if isinstance(answer, str):
            sent = ", ".join(
                f"{width} columns as '{key}'" for key, width in self._state.widths.items()
            )
            cause = answer.strip().rpartition("\n")[2]
            raise AtlasError(f"the server failed: {cause:.300}. It was sent {sent}")
        return answer

    def _connect(self) -> ClientConnection:
        opening = connect(
            self._mapping.server,
            compression=None,
            proxy=None,
            open_timeout=self._mapping.timeout,
            ping_interval=None,  # a server answers no ping while it computes
            close_timeout=0.1,
            max_size=MAX_ANSWER,
        )
        return self._exits.enter_context(opening)

    def _commands(self, answer: bytes) -> Floats:
        vectors = {key: _unpacked(answer, key) for key in self._action.widths}
        steps = len(next(iter(vectors.values())))
        for key, width in self._action.widths.items():
            if (shape := vectors[key].shape) != (steps, width):
                raise AtlasError(
                    f"its '{key}' has {shape[0]} steps of {shape[1]} columns, "
                    f"and {self._mapping.path or 'the robot'} has {width} columns"
                )
        return self._action.to_ours(vectors)[:HORIZON]


def _packed(array: np.ndarray) -> Any:
    layout = {b"dtype": array.dtype.str, b"shape": array.shape}
    return {b"__ndarray__": True, b"data": array.tobytes(), **layout}


def _unpacked(answer: bytes, key: str) -> Floats:
    with suppress(KeyError, TypeError, ValueError, msgpack.UnpackException):
        array = msgpack.unpackb(answer)[key]
        if (kind := np.dtype(array[b"dtype"])).kind == "f":
            rows = np.frombuffer(array[b"data"], kind).reshape(array[b"shape"])
            if rows.ndim == 2 and len(rows):
                return rows.astype(float)
    raise AtlasError(f"its answer has no array of floats named '{key}', with a row for each step")
