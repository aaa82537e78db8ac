"""The mapper node's process. In simulation it casts the range sensors' rays as well."""

import time
from collections.abc import Callable

from atlas_bringup.nodes.context import NodeContext
from atlas_core.msgs.types import Status
from atlas_core.robot import Robot
from atlas_core.timing import Ticker
from atlas_perception.mapper import PERIOD, MapperNode

IDLE_PERIOD = 0.25  # s


def run(context: NodeContext) -> None:
    """Map the clouds that have arrived, in batches."""
    robot = Robot(context.options.robot_source)
    mapper = MapperNode(robot, context.bus) if robot.file.range_sensors else None
    sense = _simulated_sensors(context, robot) if mapper and not context.options.driver else None
    period = PERIOD if mapper else IDLE_PERIOD
    status = mapper.status if mapper else lambda: Status("mapper", message="no range sensor")
    context.begin(period)
    ticker = Ticker(period / max(context.options.real_time_factor, 1) if mapper else period)
    while context.running():
        ticker.sleep()
        context.meter.tick(now := time.monotonic())
        if sense:
            sense()
        if mapper:
            mapper.step()
        context.bus.serve()
        context.report(now, mapper.time if mapper else 0.0, status)


def _simulated_sensors(context: NodeContext, robot: Robot) -> Callable[[], None]:
    from atlas_sim.plant import build_model
    from atlas_sim.range_sensors import RangeSensorNode
    from atlas_stack.world import scene_of

    seed = context.options.seed
    model = build_model(robot, scene_of(context.options), seed=seed)
    return RangeSensorNode(robot, model, context.bus, seed).step
