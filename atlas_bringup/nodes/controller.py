"""The controller node's process."""

import math
import time

from atlas_bringup.nodes.context import WAIT_TIMEOUT, NodeContext
from atlas_control.catalogue import PARK
from atlas_control.sensor_monitor import STATE_TIMEOUT
from atlas_core.msgs import topics
from atlas_stack.options import has_obstacles
from atlas_stack.stack import Stack

START_UP_TIME = 5.0  # s for which requests wait for the other nodes, and are not refused
SIM_STATE_TIMEOUT = 1.0  # s; a stalled simulator endangers nothing, since its time stands still


def run(context: NodeContext) -> None:
    """Answer each joint state with a command, and serve requests between ticks."""
    stack, bus = Stack(context.options), context.bus
    timeout = STATE_TIMEOUT if context.options.driver else SIM_STATE_TIMEOUT
    node = stack.controller_node(bus, context.identity, timeout)
    node.controller.prepare()
    awaits_map = bool(stack.robot.file.range_sensors) and has_obstacles(context.options)

    def is_up() -> bool:
        return node.controller.is_up() and not (awaits_map and node.controller.map.newest() is None)

    context.begin(stack.robot.period)
    started, serving = time.monotonic(), False
    while context.running():
        bus.wait(topics.JOINT_STATES, WAIT_TIMEOUT)
        now = time.monotonic()
        bus.serve_urgent()
        estops = node.estops
        if node.step(now):
            context.meter.tick(now)
        if node.estops > estops:  # by the robot's remote, which is no request
            bus.overtake()
        serving = serving or now - started > START_UP_TIME or is_up()
        if serving:
            bus.serve()
        if context.interrupted_at < math.inf and not node.controller.supervisor.parking:
            # Again and again, since it may be refused for a while.
            node.controller.start(PARK, on_steps_too=True)
        context.report(now, node.time, node.status)
