"""Filming a plant with a camera that follows it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from atlas_core.errors import AtlasError, missing_extra
from atlas_core.files import replacing
from atlas_core.timing import Every
from atlas_sim.model import COLLISION_GROUP
from atlas_sim.plant import Plant
from atlas_sim.viewer import following_camera

WIDTH, HEIGHT, FRAME_RATE = 640, 480, 25
SUFFIXES = (".mp4", ".mkv", ".mov")

try:
    import av
except ModuleNotFoundError:
    raise missing_extra("video", "video") from None


class VideoWriter:
    """Renders a plant from a camera that follows the robot, and encodes the frames as H.264."""

    def __init__(self, container: Any) -> None:
        self._container = container
        self._stream = container.add_stream("libx264", rate=FRAME_RATE)
        self._stream.width, self._stream.height, self._stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        self._due, self._camera = Every(1 / FRAME_RATE), mujoco.MjvCamera()
        self._options = mujoco.MjvOption()
        self._renderer: mujoco.Renderer | None = None

    def watch(self, plant: Plant) -> None:
        """Takes a frame if one is due. Call it after every step."""
        if not self._due(plant.time):
            return
        if self._renderer is None or self._renderer.model is not plant.model:
            if self._renderer:
                self._renderer.close()
            view = plant.model.vis
            view.global_.offwidth, view.global_.offheight = WIDTH, HEIGHT
            view.quality.shadowsize = 1024  # shadows are most of a software renderer's time
            self._renderer = mujoco.Renderer(plant.model, HEIGHT, WIDTH)
            following_camera(self._camera, plant)
            self._options.flags[mujoco.mjtVisFlag.mjVIS_INERTIA] = _lacks_shapes(plant)
        self._renderer.update_scene(plant.data, self._camera, self._options)
        frame = av.VideoFrame.from_ndarray(self._renderer.render(), format="rgb24")
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        self._container.mux(self._stream.encode())
        if self._renderer:
            self._renderer.close()


def _lacks_shapes(plant: Plant) -> bool:
    """Whether most of the robot would be invisible, as when its mesh files are missing."""
    model = plant.model
    ours = model.body_rootid == model.body(plant.robot.urdf.base).id
    drawn = model.body_weldid[model.geom_bodyid[model.geom_group < COLLISION_GROUP]]
    hidden = ours & ~np.isin(model.body_weldid, drawn)
    return bool(model.body_mass[hidden].sum() > model.body_mass[ours].sum() / 2)


@contextmanager
def open_video(path: Path) -> Iterator[VideoWriter]:
    """Yields a writer for a video file, which appears only once it is complete."""
    if path.suffix.lower() not in SUFFIXES:
        raise AtlasError(f"{path}: a video's name must end in {', '.join(SUFFIXES)}")
    with replacing(path) as scratch:
        scratch.touch()  # so that an unwritable folder shows before the first trial
        with (
            av.open(str(scratch.absolute()), "w") as container,
            closing(VideoWriter(container)) as writer,
        ):
            yield writer
