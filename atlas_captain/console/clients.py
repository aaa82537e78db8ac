"""The console's clients: the open pages, and the frames that they are sent."""

import json
import math
from collections import deque
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from atlas_captain.console.cameras import CameraStreams
from atlas_captain.console.event_log import EventLog
from atlas_captain.console.joint_readings import JointReadings
from atlas_captain.console.settings import ConsoleSettings
from atlas_captain.link import ScopedBus, StackLink
from atlas_core.msgs.topics import FRAME_RATE
from atlas_core.timing import Every

LINK_TIMEOUT = 1.0  # s for which a frame may go unanswered
IN_FLIGHT = 3  # frames; a slow link gets fewer, and never old ones

if TYPE_CHECKING:
    import mujoco

    from atlas_captain.console.map_view import MapView
    from atlas_captain.console.scene import SceneView

View = dict[str, Any]


class Page:
    """One browser's connection. It tracks which frames were answered, to detect a lost link."""

    def __init__(self, send: Callable[[str], None], close: Callable[[], None]) -> None:
        self.send, self._close = send, close
        self.name, self.wants_cameras, self.wants_scene = "", False, True
        self.joint = ""  # that it plots
        self.logged = 0  # the number of the log's last line that it was sent
        self.map: View | None = None  # the last one that it was sent
        self.is_open, self._seen = True, -math.inf
        self._excused = 0.0  # s
        self._unanswered: deque[float] = deque()

    @property
    def has_answered(self) -> bool:
        return not self._unanswered

    def offer(self, now: float, frame: Callable[[], str]) -> None:
        """Send a frame, unless too many are still unanswered."""
        if len(self._unanswered) < IN_FLIGHT:
            self._unanswered.append(now)
            self.send(frame())

    def answered(self, seen: float) -> None:
        self._seen, self._excused = seen, 0.0
        while self._unanswered and self._unanswered[0] <= seen:
            self._unanswered.popleft()

    def excuse(self, seconds: float) -> None:
        """Extend the link's timeout by the time for which the console itself has stalled."""
        self._excused += seconds

    def is_lost(self, now: float) -> bool:
        return now - next(iter(self._unanswered), math.inf) > LINK_TIMEOUT + self._excused

    def is_behind(self, now: float) -> bool:
        """Whether what it sends now was decided on an old view, or held up on its way."""
        return now - self._seen > LINK_TIMEOUT

    def close(self) -> None:
        """Close the connection. Requests that are still on their way no longer count."""
        self.is_open = False
        self._close()


class WebClients:
    """Sends each open page its frames. It subscribes only to what some page wants to see."""

    def __init__(self, settings: ConsoleSettings, link: StackLink, log: EventLog) -> None:
        self._settings, self._log, self.pages = settings, log, list[Page]()
        self._scene_bus, self._camera_bus = ScopedBus(link), ScopedBus(link)
        self._scene: SceneView | None = None
        self._map: MapView | None = None
        self._cameras: CameraStreams | None = None
        self._joint_bus = ScopedBus(link)
        self._joints: JointReadings | None = None
        self._due = Every(1 / FRAME_RATE)

    def add(self, page: Page) -> None:
        _ = self._model  # it is built for the first page, while no operator can be kept waiting
        page.send(self._greeting)
        self.pages.append(page)

    def shapes(self) -> str:
        """Return what the 3D view draws, as JSON. Any thread may ask."""
        from atlas_captain.console.scene import shapes_of

        return json.dumps(shapes_of(self._model))

    def show(self, now: float, operator: Page | None, status: Callable[[], View]) -> None:
        """Send a frame to every page, if one is due."""
        if not self._due(now):
            return
        self._subscribe()
        if not self.pages:
            return
        common = {"type": "frame", "time": now, **status()}
        common["operator"] = operator and (operator.name or "somebody")
        scene = self._scene and self._scene.view()
        mapped = self._map.view(now) if self._map else None
        pictures = self._cameras and self._cameras.view(now)
        if self._joints:
            self._joints.listen()

        def frame(page: Page) -> str:
            own = {
                "in_control": page is operator,
                "scene": scene if page.wants_scene else None,
                "pictures": pictures if page.wants_cameras else None,
                "joint": self._joints and self._joints.view(page.joint),
                "events": self._log.after(page.logged),
            }
            if page.wants_scene and mapped is not page.map:
                own["map"] = page.map = mapped
            page.logged = self._log.count
            return json.dumps(common | own)

        for page in self.pages:
            page.offer(now, partial(frame, page))

    def _subscribe(self) -> None:
        settings = self._settings
        if not any(page.wants_scene for page in self.pages):
            self._scene = self._map = None
            self._scene_bus.close()
        elif self._scene is None:
            from atlas_captain.console.map_view import MapView
            from atlas_captain.console.scene import SceneView

            simulated, self._map = settings.simulated, MapView(self._scene_bus)
            self._scene = SceneView(
                settings.robot, self._model, self._scene_bus, simulated=simulated
            )
        if not any(page.wants_cameras for page in self.pages):
            self._cameras = None
            self._camera_bus.close()
        elif self._cameras is None:
            names = settings.robot.file.cameras
            self._cameras = CameraStreams(names, settings.camera_topics, self._camera_bus)
        if not any(page.joint for page in self.pages):
            self._joints = None
            self._joint_bus.close()
        elif self._joints is None:
            self._joints = JointReadings(settings.robot.joints, self._joint_bus)

    @cached_property
    def _model(self) -> "mujoco.MjModel":
        return self._settings.model()

    @cached_property
    def _greeting(self) -> str:
        file = self._settings.robot.file
        return json.dumps(
            {
                "type": "hello",
                "robot": file.name,
                "configuration": file.configuration,
                "floating": file.floating,
                "simulated": self._settings.simulated,
                "cameras": {name: camera.vertical_fov for name, camera in file.cameras.items()},
                "joints": self._settings.robot.joints,
            }
        )
