"""Decides from an LBM's verdicts when its task is over, and how it ended."""

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_policy.lbm.contract import Chunk, TaskVerdict
from atlas_policy.lbm.grip import GraspMonitor

NOT_THERE = "it looked, and the thing is not there"
DROPPED = "the thing slipped from its hand, and it has not found it again"
CONFIRMATIONS, SECOND_LOOK = 3, 0.25  # verdicts in a row for a thing to be absent, and s apart
ATTEMPTS = 3


class OutcomeMonitor:
    """Follows one task. A model that gives no verdict is believed when its chunk is finished.

    One that does must also have seen the task done. Until then its chunks are played on, and it has
    learned to start again from an attempt that failed. A thing that has fallen out of sight looks
    like one that was put away, so its fingers must not have lost the thing either.
    """

    def __init__(self, grip: GraspMonitor) -> None:
        self._grip = grip
        self._verdict: TaskVerdict | None = None
        self._absences = self._misses = 0
        self._is_checking = False  # the last image was taken after an attempt's end
        self._played = self._asked_at = 0.0  # s of chunks, at their own rate

    def is_done(self, *, finished: bool) -> bool:
        return finished and self._verdict in (None, TaskVerdict.DONE)

    def needs_look(self, *, finished: bool) -> bool:
        """Whether the thing seemed absent, or an attempt has ended that it has not looked at."""
        if self._absences and self._played - self._asked_at >= SECOND_LOOK:
            return True
        return finished and not (self._is_checking or self.is_done(finished=finished))

    def ask(self, *, finished: bool) -> None:
        """Note that a chunk is asked for, and whether the one before it has finished."""
        self._is_checking, self._asked_at = finished, self._played

    def play(self, command: Floats, state: Floats, seconds: float) -> None:
        self._played += seconds
        self._grip.update(command, state, seconds)

    def hear(self, chunk: Chunk) -> None:
        """Take a new chunk's verdict, and raise the reason if the task has failed."""
        verdict, has_dropped = chunk.verdict, self._grip.has_dropped
        if has_dropped and verdict is TaskVerdict.DONE:
            verdict = TaskVerdict.FAILED
        self._verdict = verdict
        self._absences = self._absences + 1 if verdict is TaskVerdict.ABSENT else 0
        if self._absences >= CONFIRMATIONS:
            raise AtlasError(DROPPED if has_dropped else NOT_THERE)
        if verdict in (None, TaskVerdict.DONE):
            return
        self._misses += self._is_checking and verdict is not TaskVerdict.ABSENT
        if self._misses >= ATTEMPTS:
            undone = f"it looked {ATTEMPTS} times, and the task is not done"
            raise AtlasError(DROPPED if has_dropped else undone)
        if self._played > ATTEMPTS * chunk.longest:
            raise AtlasError(f"it tried for {self._played:.0f} s, and the task is not done")
