"""Episodes that an operator records, and the notes that a reviewer leaves on them."""

import importlib
import threading
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atlas_captain.console.event_log import EventLog
from atlas_captain.console.settings import ConsoleSettings
from atlas_captain.link import ScopedBus, StackLink
from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError
from atlas_core.msgs.topics import FRAME_RATE
from atlas_core.timing import Every

if TYPE_CHECKING:
    from atlas_data.dataset.recording import EpisodeRecorder

SOURCE = "teleoperation"
NOTES, NOTES_PERIOD = 3, 1.0  # the latest so many, looked for every so many seconds


class Demonstrations:
    """Records teleoperated episodes. Each behavior has its own dataset, as their columns differ."""

    def __init__(self, settings: ConsoleSettings, link: StackLink, log: EventLog) -> None:
        self._settings, self._link = settings, link
        self._held = ExitStack()
        self._recorder: EpisodeRecorder | None = None
        self._behavior: Behavior | None = None
        self._prompt, self._notes, self._notes_due = "", list[Any](), Every(NOTES_PERIOD)
        self._reviewed: object = None
        self._log, self._operator = log, ""
        self._notice = ""  # of an episode that was cut short, until the next begins
        self._judge = settings.judge(link) if settings.judge else None
        if self._judge:
            self._prompt = self._judge.usual_prompt

    @property
    def is_recording(self) -> bool:
        return self._recorder is not None and self._recorder.is_recording

    def follow(self, behavior: Behavior | None) -> None:
        """Switch to the dataset of the behavior that now runs."""
        self.close("the behavior ended")
        self._behavior = behavior if behavior and behavior.whole_body_groups else None

    def begin(self, prompt: str, operator: str) -> str:
        if self._behavior is None:
            raise AtlasError("an episode needs a behavior that follows targets; start whole_body")
        if self.is_recording:
            raise AtlasError("an episode is open; keep or discard it first")
        if not (prompt := prompt.strip() or self._prompt):
            raise AtlasError("an episode needs a prompt that says what is done")
        if self._judge:
            self._judge.begin(prompt)
        self._recorder = self._recorder or self._new_recorder(self._behavior)
        self._recorder.begin(prompt)
        self._prompt, self._operator, self._notice = prompt, operator, ""
        return f"recording: {prompt}"

    def keep(self, outcome: str) -> str:
        """With a task, an episode is a success only if its judge agrees with the operator."""
        recorder, failure = self._open(), self._judge.failure() if self._judge else None
        index = recorder.keep(SOURCE, "failure" if failure else outcome, **self._labels())
        return f"kept as episode {index}" + (f", a failure: {failure}" if failure else "")

    def discard(self) -> str:
        self._open().discard()
        return "episode discarded"

    def step(self) -> None:
        try:
            if self._recorder:
                self._recorder.step()
            if self._judge and self.is_recording:
                self._judge.watch()
        except AtlasError as error:
            self._cut_short(str(error))

    def close(self, why: str) -> None:
        """Let go of the dataset and of the cameras. An open episode is cut short by `why`."""
        if self.is_recording:
            self._cut_short(why)
        self._recorder = None
        self._held.close()

    def view(self, now: float) -> dict[str, Any]:
        if self._behavior and self._notes_due(now):
            with suppress(AtlasError, OSError):
                self._read_notes(self._folder(self._behavior))
        recorder = self._recorder
        return {
            "possible": self._behavior is not None,
            "seconds": recorder.frames / FRAME_RATE if recorder and self.is_recording else None,
            "kept": recorder.writer.episodes if recorder else None,
            "prompt": self._prompt,
            "notes": self._notes,
            "notice": self._notice,
        }

    def _labels(self) -> dict[str, str]:
        return {"operator": self._operator} | ({"chore": self._judge.task} if self._judge else {})

    def _cut_short(self, why: str) -> None:
        """Keep what there is. As a failure, it is trained on only once a reviewer accepts it."""
        recorder, fate = self._recorder, "It could not be kept"
        if recorder and recorder.is_recording:
            try:
                index = recorder.keep(SOURCE, "failure", **self._labels(), cut_short=why)
                fate = f"It is kept for review, as episode {index}"
            except AtlasError as error:
                fate += f": {error}"
        self._notice = f"The recording was cut short: {why}. {fate}"
        self._log.tell(self._notice, ok=False)

    def _new_recorder(self, behavior: Behavior) -> "EpisodeRecorder":
        from atlas_data.dataset.recording import EpisodeRecorder

        settings, folder = self._settings, self._folder(behavior)
        walking, cameras = bool(behavior.policy_groups), settings.camera_topics
        with ExitStack() as held:  # if the dataset is refused, the cameras must not go on drawing
            bus = held.enter_context(closing(ScopedBus(self._link)))
            recorder = held.enter_context(
                EpisodeRecorder(folder, settings.robot, bus, walking=walking, cameras=cameras)
            )
            self._held = held.pop_all()
        return recorder

    def _read_notes(self, folder: Path) -> None:
        meta = folder / "meta"
        if (version := (folder, meta.exists() and meta.stat().st_mtime_ns)) != self._reviewed:
            self._reviewed, self._notes = version, []
            if meta.exists():
                from atlas_data.dataset.reviews import read_reviews

                reviews = sorted(read_reviews(folder).items())
                self._notes = [[index, each.note] for index, each in reviews if each.note][-NOTES:]

    def _folder(self, behavior: Behavior) -> Path:
        file = self._settings.robot.file
        name = f"{file.name}_{file.configuration}_{behavior.name}"
        return self._settings.demonstrations / name.replace("/", "_")

    def _open(self) -> "EpisodeRecorder":
        if self._recorder is None or not self.is_recording:
            raise AtlasError("no episode is being recorded")
        return self._recorder


@cache
def prepare_recording() -> None:
    """Import the recorder in the background, since that takes a second that would stall teleop."""
    threading.Thread(target=_load, daemon=True).start()


def _load() -> None:
    with suppress(AtlasError):  # `begin` says what is not installed
        importlib.import_module("atlas_data.dataset.recording")
