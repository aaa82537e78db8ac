"""The console's process."""

import sys
import time
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from atlas_captain.console.node import ConsoleNode
from atlas_captain.console.review import review_routes
from atlas_captain.console.sockets import console_routes
from atlas_core.msgs.types import Status
from atlas_core.robot import Robot
from atlas_stack.console import console_settings, open_site

if TYPE_CHECKING:
    from atlas_bringup.nodes.context import Shell

BUSY_PERIOD, IDLE_PERIOD = 0.008, 0.1  # s at most between steps; a page's message wakes it sooner
SWITCH_TIME = 0.001  # s for which one thread may keep the others waiting


def run_console(shell: "Shell") -> None:
    options = shell.options
    settings = console_settings(options, Robot(options.robot_source))
    sys.setswitchinterval(SWITCH_TIME)
    with (
        closing(node := ConsoleNode(settings, shell.bus)),
        open_site(
            options, [*console_routes(node), *review_routes(settings.demonstrations)]
        ) as site,
    ):
        print(f"The console is at {site.address}", file=sys.stderr, flush=True)
        shell.begin(IDLE_PERIOD * options.real_time_factor)

        def status() -> Status:
            own = node.status()
            return replace(own, values={**own.values, "address": site.origin})

        while shell.running():
            node.woken.wait(BUSY_PERIOD if node.is_busy else IDLE_PERIOD)
            now = time.monotonic()
            shell.meter.tick(now)
            node.step(now)
            shell.bus.serve()
            shell.report(now, 0.0, status)
