"""The console's process."""

import sys
import time
from contextlib import closing
from dataclasses import replace

from atlas_bringup.nodes.context import NodeContext
from atlas_bringup.rehearsal_process import rehearse_apart
from atlas_captain.console.node import ConsoleNode
from atlas_captain.console.routes import all_routes
from atlas_core.msgs.types import Status
from atlas_core.robot import Robot
from atlas_stack.console import console_settings, open_site

BUSY_PERIOD, IDLE_PERIOD = 0.008, 0.1  # s at most between steps; a page's message wakes it sooner
SWITCH_TIME = 0.001  # s for which one thread may keep the others waiting


def run(context: NodeContext) -> None:
    """Serve the web page, and pass its requests on to the stack."""
    options = context.options
    settings = console_settings(options, Robot(options.robot_source))
    settings = replace(settings, rehearser=rehearse_apart)
    sys.setswitchinterval(SWITCH_TIME)
    with (
        closing(node := ConsoleNode(settings, context.bus)),
        open_site(options, all_routes(node, settings)) as site,
    ):
        print(f"The console is at {site.address}", file=sys.stderr, flush=True)
        context.begin(IDLE_PERIOD * options.real_time_factor)

        def status() -> Status:
            own = node.status()
            return replace(own, values={**own.values, "address": site.origin})

        while context.running():
            node.woken.wait(BUSY_PERIOD if node.is_busy else IDLE_PERIOD)
            now = time.monotonic()
            context.meter.tick(now)
            node.step(now)
            context.bus.serve()
            context.report(now, 0.0, status)
