"""The cameras node. Until somebody subscribes to an image, it loads nothing and draws nothing."""

import logging
import time
from collections.abc import Callable

from atlas_bringup.nodes.context import NodeContext
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import Level, Status
from atlas_core.robot import Robot

IDLE_PERIOD = 0.25  # s between looks for subscribers

logger = logging.getLogger(__name__)


def run(context: NodeContext) -> None:
    """Render the cameras that have a subscriber, at each new state of the scene."""
    options, bus = context.options, context.bus
    robot = Robot(options.robot_source)
    step: Callable[[Callable[[str], bool]], bool] | None = None
    problem = ""
    context.begin(1 / topics.FRAME_RATE)
    while context.running():
        wanted = [name for name in robot.file.cameras if bus.has_readers(topics.camera(name))]
        if problem or not wanted:
            time.sleep(IDLE_PERIOD)
        else:
            try:
                step = step or _load(context, robot)
                bus.wait(topics.SCENE_STATE, IDLE_PERIOD)
                if step(wanted.__contains__):
                    context.meter.tick(time.monotonic())
            except AtlasError as error:
                logger.error("%s", problem := str(error))
        bus.serve()
        doing = problem or (f"drawing {', '.join(wanted)}" if wanted else "no subscriber")
        status = Status("cameras", Level.ERROR if problem else Level.OK, doing)
        context.report(time.monotonic(), 0.0, lambda status=status: status)  # type: ignore[misc]


def _load(context: NodeContext, robot: Robot) -> Callable[[Callable[[str], bool]], bool]:
    from atlas_sim.cameras import CameraNode
    from atlas_sim.plant import build_model
    from atlas_stack.world import scene_of

    model = build_model(robot, scene_of(context.options), seed=context.options.seed)
    return CameraNode(robot, model, context.bus).step
