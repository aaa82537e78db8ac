"""`atlas up`."""

import argparse
import importlib
import signal
import time
from dataclasses import fields

from atlas_bringup.cli.common import Commands, add_command, progress, report
from atlas_bringup.exclusive import check_vacant
from atlas_bringup.runner import Runner
from atlas_core import CONFIGURATIONS
from atlas_core.ros.dds_profile import check_discovery
from atlas_stack.options import NO_CONSOLE, Options


def register(commands: Commands) -> None:
    """Add `atlas up` to the parser."""
    parser = add_command(commands, "up", up, [option.name for option in fields(Options)[1:]])
    parser.add_argument("configuration", nargs="?", choices=CONFIGURATIONS, default="biped")
    parser.add_argument("--check", action="store_true", help="check the files, and start nothing")


def up(arguments: argparse.Namespace) -> None:
    """Bring the stack up, in simulation unless a driver is named."""
    from atlas_stack.preflight import preflight

    options = Options.from_values(vars(arguments))
    check_discovery(options.discovery)
    stack = preflight(options)
    if not arguments.check:
        check_vacant(options)
    if options.console != NO_CONSOLE:
        from atlas_stack.console import check_console

        check_console(options)
    if arguments.check:
        found = {"behaviors": list(stack.behaviors), "robot_description": stack.robot.urdf.text}
        report(arguments, found, f"{stack.robot.file.name} is ready: {', '.join(stack.behaviors)}")
        return
    importlib.import_module("atlas_core.ros.transport")  # one error if ROS is missing
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` has it ignored
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Runner(options) as runner:
        progress(f"{stack.robot.file.name} is coming up with: {', '.join(stack.behaviors)}")
        progress("In another terminal: atlas status, atlas start BEHAVIOR. Ctrl-C ends it.")
        try:
            while True:
                runner.tend()
                time.sleep(0.1)
        except KeyboardInterrupt:
            if options.driver:
                progress("parking; Ctrl-C again damps at once")
                runner.park()
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
