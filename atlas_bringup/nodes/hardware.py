"""The hardware node's real-time loop, and its ROS lifecycle."""

import logging
import time
from collections.abc import Callable
from typing import Any

from rclpy.lifecycle import ManagedEntity, TransitionCallbackReturn

from atlas_bringup.nodes.context import NodeContext
from atlas_control.hardware.node import HardwareNode
from atlas_control.hardware.registry import load_driver
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.robot import Robot
from atlas_core.timing import Ticker

ANSWER_TIME = 0.75  # of a period, for which a state's command is awaited

logger = logging.getLogger(__name__)


class Lifecycle(ManagedEntity):
    """Maps ROS lifecycle transitions to the node. It keeps their errors, which rclpy swallows."""

    def __init__(self, node: HardwareNode) -> None:
        self._node = node
        self.error: Exception | None = None

    def on_configure(self, state: Any) -> Any:
        return self._attempt(self._node.configure)

    def on_activate(self, state: Any) -> Any:
        return self._attempt(self._node.activate)

    def on_deactivate(self, state: Any) -> Any:
        return self._attempt(self._node.deactivate)

    def on_cleanup(self, state: Any) -> Any:
        return self._attempt(self._node.clean_up)

    on_shutdown = on_error = on_cleanup

    def check(self, *, fatal: bool) -> None:
        """A bug is always raised; a refusal only if it is `fatal`."""
        error, self.error = self.error, None
        if isinstance(error, AtlasError) and not fatal:
            logger.error("%s", error)
        elif error:
            raise error

    def _attempt(self, transition: Callable[[], None]) -> Any:
        try:
            transition()
        except Exception as error:
            self.error = error
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS


def run(context: NodeContext) -> None:
    """Connect the driver, take control, and relay states and commands until told to end."""
    options, bus = context.options, context.bus
    robot = Robot(options.robot_source)
    driver = load_driver(options.driver, robot, options.interface)
    driver.connect(bus)
    # Plant time is the monotonic clock: NTP never steps it, and it runs on through a restart.
    node = HardwareNode(driver, bus, context.identity, time.monotonic, dry_run=options.dry_run)
    lifecycle = Lifecycle(node)
    bus.node.add_managed_entity(lifecycle)
    bus.node.trigger_configure()
    lifecycle.check(fatal=True)
    context.begin(robot.period)
    try:
        if not options.dry_run:
            bus.node.trigger_activate()
            lifecycle.check(fatal=True)
        logger.info("dry run: listening only" if options.dry_run else "in control, passive")
        ticker = Ticker(robot.period)  # a robot that reports faster is read at the file's rate
        while context.running():
            ticker.sleep()
            if node.sense():
                context.meter.tick(node.time)
                if node.active and not node.watchdog.has_robot:
                    bus.wait(topics.JOINT_COMMAND, ANSWER_TIME * robot.period)
            bus.serve_urgent()
            node.act()
            bus.serve()
            lifecycle.check(fatal=False)
            context.report(node.time, node.time, node.status)
    finally:
        node.deactivate()
