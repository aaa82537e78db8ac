"""A short cut past rclpy's message objects, for the streams that run at the control rate.

From one message of such a stream to the next, only the stamp and the numbers change. So its bytes
are laid out once, and after that the numbers are copied in or out. The bytes are ordinary
little-endian CDR, and a message that does not fit the layout is read the usual way.
"""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

import numpy as np

from atlas_core.arrays import Floats, Indices

LITTLE_ENDIAN = b"\0\1\0\0"  # fields are aligned from the end of this
STAMP = struct.Struct("<iI")

T = TypeVar("T")


def split_stamp(seconds: float) -> tuple[int, int]:
    """Whole seconds and nanoseconds, as in a ROS time."""
    whole, fraction = divmod(seconds, 1)  # apart, since a float has too few digits for both
    carry, nanoseconds = divmod(round(fraction * 1e9), 1_000_000_000)
    return int(whole) + carry, nanoseconds


class Layout:
    """The bytes of a message that begins with a Header. Add its other fields in their order."""

    def __init__(self, frame_id: str) -> None:
        self._body = bytearray(STAMP.size)
        self._spans: list[tuple[int, int]] = []  # of the numbers, in the body
        self.text(frame_id)

    def integers(self, *values: int) -> Self:
        self._align(4)
        self._body += struct.pack(f"<{len(values)}I", *values)
        return self

    def text(self, text: str) -> Self:
        encoded = text.encode() + b"\0"
        self.integers(len(encoded))._body += encoded
        return self

    def texts(self, texts: tuple[str, ...]) -> Self:
        self.integers(len(texts))
        for text in texts:
            self.text(text)
        return self

    def zeros(self, count: int) -> Self:
        """Doubles that we never fill, such as a covariance."""
        self._align(8)
        self._body += bytes(8 * count)
        return self

    def numbers(self, count: int) -> Self:
        self.zeros(count)._spans.append((len(self._body) - 8 * count, len(self._body)))
        return self

    def sequences(self, *lengths: int) -> Self:
        for length in lengths:
            self.integers(length)
            if length:
                self.numbers(length)
        return self

    def finish(self) -> Self:
        starts = [STAMP.size, *(end for _, end in self._spans)]
        ends = [*(start for start, _ in self._spans), len(self._body)]
        body = bytes(self._body)
        self._fixed = [(4 + a, body[a:b]) for a, b in zip(starts, ends, strict=True)]
        self._slots = np.array([i for a, b in self._spans for i in range(a // 8, b // 8)], np.intp)
        self._buffer = bytearray(LITTLE_ENDIAN + body)
        self._words = np.frombuffer(self._buffer, "<f8", len(body) // 8, offset=4)
        return self

    def pack(self, stamp: float, numbers: Floats) -> bytes:
        STAMP.pack_into(self._buffer, 4, *split_stamp(stamp))
        self._words[self._slots] = numbers
        return bytes(self._buffer)

    def unpack(self, data: bytes) -> tuple[float, Floats] | None:
        if len(data) < len(self._buffer) or not data.startswith(LITTLE_ENDIAN[:2]):
            return None
        for offset, expected in self._fixed:
            if not data.startswith(expected, offset):
                return None
        seconds, nanoseconds = STAMP.unpack_from(data, 4)
        numbers = np.frombuffer(data, "<f8", len(self._words), 4)[self._slots]
        return seconds + nanoseconds / 1e9, numbers

    def unpack_all(self, messages: Sequence[bytes]) -> tuple[Indices, Floats]:
        """Which of these messages fit, and their numbers, with a column for each."""
        size, fixed = len(self._buffer), [(0, LITTLE_ENDIAN[:2]), *self._fixed]
        long = np.flatnonzero([len(data) >= size for data in messages])
        joined = b"".join(data[:size] for data in messages if len(data) >= size)
        rows, fits = np.frombuffer(joined, np.uint8).reshape(-1, size), np.ones(len(long), bool)
        for offset, expected in fixed:
            fits &= (rows[:, offset:][:, : len(expected)] == bytearray(expected)).all(axis=1)
        words = rows[fits, 4 : 4 + self._words.nbytes].view("<f8")
        return long[fits], words[:, self._slots].T

    def _align(self, size: int) -> None:
        self._body += bytes(-len(self._body) % size)


@dataclass(frozen=True)
class Packing(Generic[T]):
    """Divides a message into its stamp, its numbers, and the labels that seldom change."""

    split: Callable[[T], tuple[float, tuple[Any, ...], Floats]]
    join: Callable[[float, tuple[Any, ...], Floats], T]
    layout: Callable[..., Layout]  # takes the labels


class Packer(Generic[T]):
    """Remembers the layout of one stream."""

    def __init__(self, packing: Packing[T]) -> None:
        self._packing = packing
        self._labels: tuple[Any, ...] = ()
        self._layout: Layout | None = None

    def pack(self, message: T) -> bytes:
        stamp, labels, numbers = self._packing.split(message)
        return self._layout_for(labels).pack(stamp, numbers)

    def unpack(self, data: bytes, read_slowly: Callable[[bytes], T]) -> T:
        if self._layout and (found := self._layout.unpack(data)):
            return self._packing.join(found[0], self._labels, found[1])
        message = read_slowly(data)
        self._layout_for(self._packing.split(message)[1])  # the next one is probably like it
        return message

    def unpack_all(
        self, messages: Sequence[bytes], read_slowly: Callable[[bytes], T]
    ) -> Iterator[tuple[Indices, T]]:
        """Yields groups of messages: their indices, and one message without a stamp for them all.

        Its arrays have a last axis more, along which those messages lie.
        """
        self.unpack(messages[0], read_slowly)
        assert self._layout
        fitting, numbers = self._layout.unpack_all(messages)
        yield fitting, self._packing.join(math.nan, self._labels, numbers)
        for index in np.setdiff1d(range(len(messages)), fitting):
            _, labels, numbers = self._packing.split(self.unpack(messages[index], read_slowly))
            yield np.array([index]), self._packing.join(math.nan, labels, numbers[:, None])

    def _layout_for(self, labels: tuple[Any, ...]) -> Layout:
        if self._layout is None or labels != self._labels:
            self._labels, self._layout = labels, self._packing.layout(*labels).finish()
        return self._layout
