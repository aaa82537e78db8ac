"""The messages of Unitree's humanoids (`unitree_hg`), as little-endian CDR bytes.

The fixed-size ones are numpy records laid out like Unitree's C structs, which is what the CRC
covers. Cyclone's own serialiser would take a fifth of a 2 ms tick for each.
"""

import struct
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from atlas_core.errors import AtlasError
from atlas_core.msgs.codecs import Codec
from atlas_core.msgs.topics import Topic

SLOTS = 35
PITCH_ROLL = 0  # mode_pr: ankles and waist are commanded as joints, not as their paired motors
CHECK_MODE, RELEASE_MODE = 1001, 1003  # calls to the motion switcher
BUTTONS = (  # in the order of their bits
    *("R1", "L1", "start", "select", "R2", "L2", "F1", "F2"),
    *("A", "B", "X", "Y", "up", "right", "down", "left"),
)
REMOTE = struct.Struct("<2xH3f4xf16x")  # buttons, left x, right x, right y, left y
CASING, WINDING = 0, 1  # the order of a motor's two temperatures


def _struct(**fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


MOTOR_COMMAND = _struct(mode="u1", q="f4", dq="f4", tau="f4", kp="f4", kd="f4", reserve="u4")
LOW_COMMAND = _struct(
    mode_pr="u1", mode_machine="u1", motor_cmd=(MOTOR_COMMAND, SLOTS), reserve="4u4", crc="u4"
)
IMU_STATE = _struct(
    quaternion="4f4", gyroscope="3f4", accelerometer="3f4", rpy="3f4", temperature="i2"
)
MOTOR_STATE = _struct(
    mode="u1",
    q="f4",
    dq="f4",
    ddq="f4",
    tau_est="f4",
    temperature="2i2",
    vol="f4",
    sensor="2u4",
    motorstate="u4",
    reserve="4u4",
)
LOW_STATE = _struct(
    version="2u4",
    mode_pr="u1",
    mode_machine="u1",
    tick="u4",
    imu_state=IMU_STATE,
    motor_state=(MOTOR_STATE, SLOTS),
    wireless_remote="40u1",
    reserve="4u4",
    crc="u4",
)
BATTERY_STATE = _struct(  # C and CDR agree on this one, and it has no CRC
    version_high="u1",
    version_low="u1",
    fn="u1",
    cell_vol="40u2",
    bmsvoltage="3u4",
    current="i4",
    soc="u1",
    soh="u1",
    temperature="12i2",
    cycle="u2",
    manufacturer_date="u2",
    bmsstate="5u4",
    reserve="3u4",
)

_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def crc(words: bytes) -> int:
    """Polynomial 0x04C11DB7 over little-endian words, top bit first: zlib's CRC in a mirror."""
    mirrored = np.frombuffer(words, "<u4").byteswap().tobytes().translate(_MIRRORED)
    remainder = zlib.crc32(mirrored) ^ 0xFFFFFFFF
    return int.from_bytes(remainder.to_bytes(4, "little").translate(_MIRRORED), "big")


def _used_bytes(layout: np.dtype[Any]) -> bytes:
    """0xFF for each byte of a field, and 0 for padding."""
    if layout.subdtype:
        return _used_bytes(layout.base) * layout.shape[0]
    if not layout.fields:
        return b"\xff" * layout.itemsize
    used = b""
    for field, offset, *_ in layout.fields.values():
        used = used.ljust(offset, b"\0") + _used_bytes(field)
    return used.ljust(layout.itemsize, b"\0")


class Frame:
    """A message with motors and a CRC.

    CDR aligns fields, and C aligns structs too. So on the wire the first motor's mode byte comes
    two bytes sooner, and all that follows it four.
    """

    def __init__(self, layout: np.dtype[np.void], motors: str) -> None:
        assert layout.fields is not None
        self._layout, self._motors_at = layout, layout.fields[motors][1]
        self._used = np.frombuffer(_used_bytes(layout), np.uint8)

    def blank(self) -> Any:
        return np.zeros((), self._layout)

    def encode(self, record: Any) -> bytes:
        raw, at = self._without_padding(record.tobytes())[:-4], self._motors_at
        checksum = crc(raw).to_bytes(4, "little")
        return raw[: at - 2] + raw[at : at + 2] + raw[at + 4 :] + checksum

    def decode(self, data: bytes, *, check_crc: bool = True) -> Any:
        at, size = self._motors_at, self._layout.itemsize - 4
        if len(data) != size:
            raise AtlasError(f"a message has {len(data)} bytes of little-endian CDR, not {size}")
        raw = self._without_padding(data[:at] + data[at - 2 : at] + b"\0\0" + data[at:])
        if check_crc and crc(raw[:-4]).to_bytes(4, "little") != raw[-4:]:
            raise AtlasError("a message fails its CRC")
        return np.frombuffer(raw, self._layout)[0]

    def _without_padding(self, raw: bytes) -> bytes:
        return (np.frombuffer(raw, np.uint8) & self._used).tobytes()


COMMAND_FRAME, STATE_FRAME = Frame(LOW_COMMAND, "motor_cmd"), Frame(LOW_STATE, "motor_state")
_REQUEST = struct.Struct("<2q16x")  # id and API; no lease, no priority, and a reply is wanted
_RESPONSE = struct.Struct("<2qiI")  # id, API, status, and the length of the text that follows


@dataclass(frozen=True)
class Request:
    """A call to one of the robot's RPC servers, such as the motion switcher."""

    id: int
    api: int

    def encode(self) -> bytes:
        return _REQUEST.pack(self.id, self.api) + struct.pack("<I4sI", 3, b"{}", 0)

    @classmethod
    def decode(cls, data: bytes) -> "Request":
        return cls(*_REQUEST.unpack_from(data.ljust(_REQUEST.size, b"\0")))


@dataclass(frozen=True)
class Response:
    """An RPC server's answer to the request with the same `id`."""

    id: int
    api: int
    code: int  # 0 is success
    text: str

    def encode(self) -> bytes:
        text = self.text.encode() + b"\0"
        header = _RESPONSE.pack(self.id, self.api, self.code, len(text))
        return header + text + bytes(-len(text) % 4 + 4)  # padding, and no binary part

    @classmethod
    def decode(cls, data: bytes) -> "Response":
        id_, api, code, length = _RESPONSE.unpack_from(data.ljust(_RESPONSE.size, b"\0"))
        text = data[_RESPONSE.size :][:length].rstrip(b"\0")
        return cls(id_, api, code, text.decode(errors="replace"))


def _topic(name: str, dds_type: str, depth: int = 1) -> Topic[bytes]:
    def write(payload: bytes, sample: Any, _: object) -> None:
        sample.payload = payload

    return Topic(name, Codec(dds_type, write, lambda sample: sample.payload), depth)


STATES = _topic("rt/lowstate", "LowState_")
COMMANDS = _topic("rt/lowcmd", "LowCmd_")
BATTERY = _topic("rt/lf/bmsstate", "BmsState_")
REQUESTS = _topic("rt/api/motion_switcher/request", "Request_", depth=8)
RESPONSES = _topic("rt/api/motion_switcher/response", "Response_", depth=8)
