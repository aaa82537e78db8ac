"""MuJoCo's interactive viewer on a plant."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import mujoco

from atlas_core.errors import AtlasError
from atlas_core.timing import Every
from atlas_sim.plant import Plant

FRAME_PERIOD = 1 / 30  # s of the monotonic clock


def following_camera(camera: mujoco.MjvCamera, plant: Plant) -> None:
    """Sets a camera to track the robot's base, from a distance that suits its size."""
    base = plant.model.body(plant.robot.urdf.base)
    camera.type, camera.trackbodyid = mujoco.mjtCamera.mjCAMERA_TRACKING, base.id
    camera.distance, camera.azimuth, camera.elevation = 3.3 * max(base.pos[2], 0.8), 125, -12


def check_display() -> None:
    """Raises an error that names the alternative, if there is no display for the viewer."""
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise AtlasError(
            "the viewer needs a display; without one, use `atlas eval walk --video FILE`"
        )


@contextmanager
def viewing(plant: Plant) -> Iterator[Callable[[float], None]]:
    """Yields a function to call after each step. The robot runs on if the window is closed."""
    import mujoco.viewer  # it loads GLFW, which a machine without a display may lack

    due = Every(FRAME_PERIOD)
    with mujoco.viewer.launch_passive(
        plant.model, plant.data, show_left_ui=False, show_right_ui=False
    ) as window:
        with window.lock():
            following_camera(window.cam, plant)

        def show(now: float) -> None:
            if due(now) and window.is_running():
                window.sync(state_only=True)

        yield show
