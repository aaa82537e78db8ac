"""The sim node's process."""

import time
from contextlib import ExitStack

from atlas_bringup.nodes.context import NodeContext
from atlas_core.realtime import PriorityBackoff
from atlas_core.robot import Robot
from atlas_core.timing import Ticker
from atlas_sim.node import SimNode
from atlas_sim.viewer import viewing
from atlas_stack.world import plant_for


def run(context: NodeContext) -> None:
    """Step the plant in real time, and publish its sensors.

    On a computer that is too slow or too busy, simulated time slows down and no node is starved.
    """
    options = context.options
    plant = plant_for(Robot(options.robot_source), options)
    node = SimNode(plant, context.bus, context.identity)
    with ExitStack() as windows:
        show = windows.enter_context(viewing(plant)) if options.viewer else lambda _: None
        context.begin(plant.robot.period)
        ticker = Ticker(plant.robot.period / options.real_time_factor)
        backoff = PriorityBackoff()
        while context.running():
            ticker.sleep()
            now = time.monotonic()
            context.meter.tick(now)
            context.bus.serve_urgent()
            node.step()
            context.bus.serve()
            context.report(now, plant.time, node.status)
            show(now)
            backoff.step(now)
