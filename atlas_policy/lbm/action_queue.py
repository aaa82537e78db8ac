"""The action queue, which plays one action chunk into the next without a jump."""

import math

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs.command_columns import Columns
from atlas_policy.lbm.contract import Chunk, Embodiment


def interpolate(columns: Columns, first: Floats, second: Floats, fraction: float) -> Floats:
    """Interpolate between two commands: linearly, and by normalised lerp for quaternions."""
    row = first + fraction * (second - first)
    for span in columns.poses.values():
        a, b = first[span][3:], second[span][3:]
        mixed = a + fraction * (math.copysign(1, a @ b) * b - a)
        row[span][3:] = mixed / max(math.hypot(*mixed), 1e-9)
    return row


class ActionQueue:
    """Holds the current chunk and the position in it, which may lie between two steps.

    While the next chunk is computed, the queue never runs past the prefix that the chunk was told
    to begin with. This is real-time chunking (Black et al., 2025).
    """

    def __init__(self, embodiment: Embodiment, command: Floats) -> None:
        """The queue holds `command` until the first chunk arrives."""
        self._columns, self._executed = Columns(embodiment.action), embodiment.executed
        self._chunk, self.has_begun = Chunk(command[None], np.zeros(1, bool)), False
        self._position = 0.0  # in steps of the chunk
        self._prefix: range | None = None  # the steps that the chunk to come begins with

    @property
    def needs_chunk(self) -> bool:
        return self._position >= min(self._executed, (len(self._chunk.commands) - 1) / 2)

    @property
    def finished(self) -> bool:
        """Whether all remaining steps say that the task is done. A single one may be noise."""
        return bool(self._chunk.finished[math.floor(self._position) :].all())

    def commit_prefix(self, steps: int) -> Floats:
        """Commit to the next `steps` commands, and return them as the next chunk's prefix."""
        first, commands = math.floor(self._position), self._chunk.commands
        self._prefix = range(first, min(first + steps, len(commands)))
        return commands[first : self._prefix.stop]

    def switch_to(self, chunk: Chunk) -> None:
        """Carry on in a chunk that begins with the committed prefix."""
        assert self._prefix, "commit_prefix() comes first"
        self._chunk, self._position = chunk, self._position - self._prefix.start
        self._prefix, self.has_begun = None, True

    def advance(self, steps: float, usual: float = 1.0) -> tuple[Floats, bool]:
        """Move on by up to `steps`, and return the command and whether the queue moved.

        The command's base velocity is scaled by the progress made, as a share of the `usual` steps.
        """
        commands, before = self._chunk.commands, self._position
        last = (self._prefix.stop if self._prefix else len(commands)) - 1
        self._position = position = max(min(before + steps, last), before)
        earlier, later = commands[math.floor(position)], commands[math.ceil(position)]
        command = interpolate(self._columns, earlier, later, position % 1)
        command[self._columns.base[:3]] *= (position - before) / usual
        return command, position > before
