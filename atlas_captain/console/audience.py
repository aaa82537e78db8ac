"""The open pages, and the frames that they are sent. Without a page, nothing is loaded or read."""

import json
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from atlas_captain.console.page import Page
from atlas_captain.console.pictures import Pictures
from atlas_captain.console.settings import Settings
from atlas_captain.link import Lease, Link
from atlas_core.msgs.topics import FRAME_RATE
from atlas_core.timing import Every

if TYPE_CHECKING:
    import mujoco

    from atlas_captain.console.scene import Scene

View = dict[str, Any]


class Audience:
    def __init__(self, settings: Settings, link: Link) -> None:
        self._settings, self.pages = settings, list[Page]()
        self._scene_lease, self._camera_lease = Lease(link), Lease(link)
        self._scene: Scene | None = None
        self._pictures: Pictures | None = None
        self._due = Every(1 / FRAME_RATE)

    def add(self, page: Page) -> None:
        page.send(self._greeting)
        self.pages.append(page)

    def show(self, now: float, operator: Page | None, status: Callable[[], View]) -> None:
        if not self._due(now):
            return
        self._subscribe()
        if not self.pages:
            return
        common = {"type": "frame", "time": now, "pages": len(self.pages), **status()}
        common["operator"] = operator and (operator.name or "somebody")
        scene = self._scene and self._scene.view()
        pictures = self._pictures and self._pictures.view(now)
        for page in self.pages:
            own = {
                "in_control": page is operator,
                "scene": scene if page.wants_scene else None,
                "pictures": pictures if page.wants_cameras else None,
            }
            page.offer(now, partial(json.dumps, common | own))

    def _subscribe(self) -> None:
        settings = self._settings
        if not any(page.wants_scene for page in self.pages):
            self._scene = None
            self._scene_lease.close()
        elif self._scene is None:
            from atlas_captain.console.scene import Scene

            simulated = settings.simulated
            self._scene = Scene(settings.robot, self._model, self._scene_lease, simulated=simulated)
        if not any(page.wants_cameras for page in self.pages):
            self._pictures = None
            self._camera_lease.close()
        elif self._pictures is None:
            names = settings.robot.file.cameras
            self._pictures = Pictures(names, settings.camera_topics, self._camera_lease)

    @cached_property
    def _model(self) -> "mujoco.MjModel":
        return self._settings.model()

    @cached_property
    def _greeting(self) -> str:
        from atlas_captain.console.scene import shapes_of

        file = self._settings.robot.file
        return json.dumps(
            {
                "type": "hello",
                "robot": file.name,
                "configuration": file.configuration,
                "floating": file.floating,
                "simulated": self._settings.simulated,
                "cameras": {name: camera.vertical_fov for name, camera in file.cameras.items()},
                **shapes_of(self._model),
            }
        )
