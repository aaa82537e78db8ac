"""Records a running stack's camera images, state and commands as episodes of a dataset."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.camera_feed import CameraFeed
from atlas_core.msgs.task_command import (
    CommandListener,
    Proprioception,
    command_columns,
    robot_type,
)
from atlas_core.msgs.topics import FRAME_RATE
from atlas_core.robot import Robot
from atlas_core.timing import Every
from atlas_data.dataset.layout import ACTION, STATE
from atlas_data.dataset.writer import DatasetWriter, EpisodeWriter

SIZE = (128, 128)  # pixels, as stored
MAX_GAP = 0.2  # s of plant time without a sample, which would make the episode's clock a lie


class EpisodeRecorder(AbstractContextManager["EpisodeRecorder"]):
    """Samples the bus into episodes. Call `step` at least once a frame.

    It subscribes to the cameras for as long as it lives.
    """

    def __init__(
        self,
        folder: Path,
        robot: Robot,
        bus: Bus,
        *,
        walking: bool = False,
        cameras: Mapping[str, str] | None = None,
        only: Sequence[str] = (),
    ) -> None:
        """`walking` is as for `command_columns`.

        It records the cameras that are named in `only`, or else all. `cameras` binds names to other
        topics than ours.
        """
        for name in set(only) - robot.file.cameras.keys():
            raise AtlasError(unknown("camera", name, robot.file.cameras))
        names = [name for name in robot.file.cameras if name in only or not only]
        columns = command_columns(robot, walking=walking)
        self._proprioception = Proprioception(robot, columns, bus)
        self._commands = CommandListener(columns, bus)
        self._feed = CameraFeed(bus, names, cameras or {})
        self.writer = DatasetWriter(
            folder,
            fps=FRAME_RATE,
            robot_type=robot_type(robot),
            vectors={STATE: self._proprioception.names, ACTION: columns.names},
            cameras=dict.fromkeys(names, SIZE),
        )
        self._episode: EpisodeWriter | None = None
        self._due, self._sampled = Every(1 / FRAME_RATE), 0.0
        self.frames = 0

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.discard()
        self.writer.close()

    @property
    def is_recording(self) -> bool:
        return self._episode is not None and self._episode.is_open

    def begin(self, prompt: str) -> None:
        self.discard()
        self._episode, self.frames = self.writer.begin(prompt), 0

    def step(self) -> None:
        """If a camera or the recorder itself has stalled, it raises, and the episode must end."""
        if (time := self._proprioception.listen()) is None:
            return
        self._feed.listen(time)
        if not self._due(time) or (state := self._proprioception.row()) is None:
            return
        action, gap, self._sampled = self._commands.row(time, state), time - self._sampled, time
        stale = self._feed.stale(time)
        if not (self._episode and self._episode.is_open) or (stale and not self.frames):
            return
        if stale or (self.frames and gap > MAX_GAP):
            raise AtlasError(stale or f"{gap:.2f} s went unrecorded")
        self._episode.add({STATE: state, ACTION: action}, self._feed.snapshot(SIZE)())
        self.frames += 1

    def keep(self, source: str, outcome: str, **labels: str) -> int:
        """Returns the episode's index."""
        if self._episode is None:
            raise AtlasError("no episode is being recorded")
        episode, self._episode = self._episode, None
        try:
            return episode.keep(source, outcome, **labels)
        finally:
            episode.discard()  # one that is refused, such as an empty one, would block the next

    def discard(self) -> None:
        if self._episode is not None:
            episode, self._episode = self._episode, None
            episode.discard()
