"""The cameras node. Until somebody subscribes to an image, it loads nothing and draws nothing."""

import logging
import time
from collections.abc import Callable

from atlas_bringup.nodes.context import Shell
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import Level, Status
from atlas_core.robot import Robot

IDLE_PERIOD = 0.25  # s between looks for subscribers

logger = logging.getLogger(__name__)


def run_cameras(shell: Shell) -> None:
    options, bus = shell.options, shell.bus
    robot = Robot(options.robot_source)
    step: Callable[[Callable[[str], bool]], bool] | None = None
    problem = ""
    shell.begin(1 / topics.FRAME_RATE)
    while shell.running():
        wanted = [name for name in robot.file.cameras if bus.has_readers(topics.camera(name))]
        if problem or not wanted:
            time.sleep(IDLE_PERIOD)
        else:
            try:
                step = step or _load(shell, robot)
                bus.wait(topics.SCENE_STATE, IDLE_PERIOD)
                if step(wanted.__contains__):
                    shell.meter.tick(time.monotonic())
            except AtlasError as error:
                logger.error("%s", problem := str(error))
        bus.serve()
        doing = problem or (f"drawing {', '.join(wanted)}" if wanted else "no subscriber")
        status = Status("cameras", Level.ERROR if problem else Level.OK, doing)
        shell.report(time.monotonic(), 0.0, lambda status=status: status)  # type: ignore[misc]


def _load(shell: Shell, robot: Robot) -> Callable[[Callable[[str], bool]], bool]:
    from atlas_sim.cameras import CameraNode
    from atlas_sim.plant import build_model

    return CameraNode(robot, build_model(robot, shell.options.scene), shell.bus).step
