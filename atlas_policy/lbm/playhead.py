"""Plays chunks, one into the next. It never runs past the steps that the next will begin with."""

import math

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs.command_columns import Columns
from atlas_policy.lbm.contract import EXECUTED, Chunk


def blended(columns: Columns, first: Floats, second: Floats, share: float) -> Floats:
    row = first + share * (second - first)
    for span in columns.poses.values():
        a, b = first[span][3:], second[span][3:]
        mixed = a + share * (math.copysign(1, a @ b) * b - a)
        row[span][3:] = mixed / max(math.hypot(*mixed), 1e-9)
    return row


class Playhead:
    def __init__(self, columns: Columns, command: Floats) -> None:
        """It stands at `command` until the first chunk."""
        self._columns, self._chunk = columns, Chunk(command[None], np.zeros(1, bool))
        self._position = 0.0  # in steps of the chunk
        self._promised: range | None = None  # the steps that the chunk to come begins with

    @property
    def wants_chunk(self) -> bool:
        return self._position >= min(EXECUTED, (len(self._chunk.commands) - 1) / 2)

    @property
    def finished(self) -> bool:
        """For good: a lone step may be a flicker."""
        return bool(self._chunk.finished[math.floor(self._position) :].all())

    def promise(self, steps: int) -> Floats:
        """The prefix for the next chunk."""
        first, commands = math.floor(self._position), self._chunk.commands
        self._promised = range(first, min(first + steps, len(commands)))
        return commands[first : self._promised.stop]

    def take(self, chunk: Chunk) -> None:
        assert self._promised, "promise() comes first"
        self._chunk, self._position = chunk, self._position - self._promised.start
        self._promised = None

    def advance(self, steps: float) -> tuple[Floats, bool]:
        """The command, and whether it got on. Its base velocity is that of the progress made."""
        commands, before = self._chunk.commands, self._position
        last = (self._promised.stop if self._promised else len(commands)) - 1
        self._position = position = max(min(before + steps, last), before)
        earlier, later = commands[math.floor(position)], commands[math.ceil(position)]
        command = blended(self._columns, earlier, later, position % 1)
        command[self._columns.base[:3]] *= position - before
        return command, position > before
