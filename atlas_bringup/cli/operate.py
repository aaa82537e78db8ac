"""The commands that operate a running stack."""

import argparse
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from atlas_bringup.cli.common import Commands, add_command, connected, positive, report
from atlas_core.errors import AtlasError
from atlas_core.ros.dds_profile import force_our_middleware
from atlas_stack.options import Options

if TYPE_CHECKING:
    from atlas_captain.client import Client


def register(commands: Commands) -> None:
    """Add the commands that operate a running stack to the parser."""
    for handler in (behaviors, start, prompt, stop, estop, reset, status):
        parser = add_command(commands, handler.__name__, handler, ["namespace", "discovery"])
        if handler is start:
            parser.add_argument("behavior", help="a name that `atlas behaviors` lists")
            parser.add_argument(
                "--wait", action="store_true", help="wait until it succeeds or fails"
            )
        if handler is prompt:
            parser.add_argument("text", help='the task; an empty one, "", ends the task')
            parser.add_argument(
                "--speed",
                type=positive,
                default=1.0,
                help="the speed relative to the demonstrations, from 1 (the default) to 2",
            )
            parser.add_argument("--wait", action="store_true", help="wait until it is finished")
        if handler in (start, prompt):
            parser.add_argument(
                "--timeout",
                type=positive,
                metavar="S",
                help="how long --wait waits; default: 120 s more than a behavior's own duration",
            )


def behaviors(arguments: argparse.Namespace) -> None:
    """List the behaviors that the running stack offers."""
    with _client(arguments) as client:
        offered = client.behaviors()
    width = max(map(len, offered))
    lines = [f"{name:{width}}  {description}" for name, description in offered.items()]
    report(arguments, {"behaviors": offered}, "\n".join(lines))


def start(arguments: argparse.Namespace) -> None:
    """Start a behavior."""
    with _client(arguments) as client:
        message = client.start(arguments.behavior)
        if arguments.wait:
            outcome = client.wait(arguments.timeout)
            message = f"{outcome.name} {outcome.message}"
            if outcome.values["state"] == "failed":
                raise AtlasError(message)
    report(arguments, {"message": message}, message)


def prompt(arguments: argparse.Namespace) -> None:
    """Tell the LBM what to do. It replaces the prompt before, even in mid-task."""
    with _client(arguments) as client:
        status = client.prompt(arguments.text, arguments.speed)
        if arguments.wait:
            status = client.wait_for_prompt(arguments.timeout)
    report(arguments, {"prompt": status.name, **status.values}, status.message)


def stop(arguments: argparse.Namespace) -> None:
    """End the behavior and return to balancing."""
    _call(arguments, "stop")


def estop(arguments: argparse.Namespace) -> None:
    """Damp every joint at once, until reset. A standing robot falls."""
    if Options.from_values(vars(arguments)).discovery == "localhost":
        force_our_middleware()  # an e-stop must not be refused for a line in someone's .bashrc
    _call(arguments, "estop")


def reset(arguments: argparse.Namespace) -> None:
    """Clear the e-stop and latched faults. Nothing moves."""
    _call(arguments, "reset")


def status(arguments: argparse.Namespace) -> None:
    """Show the mode, the behavior, faults with their causes, and each node's rate."""
    with _client(arguments) as client:
        data, behavior = client.status(), client.behavior_status()
    nodes, faults = data["nodes"], data["faults"]
    values = nodes["controller"]
    lines = [f"mode        {values['mode']}", f"behavior    {behavior.name} {behavior.message}"]
    lines += [f"FAULT       {name}: {cause}" for name, cause in faults.items()]
    notes = ["battery", "hottest", "waiting", "derated", "limited", "joint_targets", "out_of_reach"]
    notes += ["speed_limit", *(key for key in values if key.startswith("targets/"))]
    lines += [f"{key:11} {values[key]}" for key in notes if key in values]
    warnings = [node.get("warning") for node in nodes.values()]
    lines += [f"warning     {warning}" for warning in warnings if warning]
    lines += [
        f"{name:11} {node['rate']:>5} Hz, {node['late_ticks']} late: {node['message']}"
        for name, node in sorted(nodes.items())
    ]
    report(arguments, data, "\n".join(lines))


def _call(arguments: argparse.Namespace, service: str) -> None:
    with _client(arguments) as client:
        message = client.call(service)
    report(arguments, {"message": message}, message)


def _client(arguments: argparse.Namespace) -> AbstractContextManager["Client"]:
    return connected(Options.from_values(vars(arguments)))
