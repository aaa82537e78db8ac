"""`atlas demo`."""

import argparse
import os
import sys
import time
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from atlas_bringup.cli.common import Commands, add_command, connected, progress, report
from atlas_bringup.cli.run import tell_step
from atlas_bringup.runner import Runner
from atlas_core import CONFIGURATIONS
from atlas_core.errors import AtlasError
from atlas_stack.options import NO_CONSOLE, Options

if TYPE_CHECKING:
    from atlas_bringup.demos.tour import Operators, TourStep
    from atlas_captain.client import Client

START_UP_TIMEOUT = 60.0  # s; a fresh install compiles its Python first
FRIDGE = "fridge"  # a demo of the biped, and its scene


def register(commands: Commands) -> None:
    """Add `atlas demo` to the parser."""
    parser = add_command(commands, "demo", demo, ["viewer", "logs", "scene", "console", "lbm"])
    parser.add_argument("name", nargs="?", choices=(*CONFIGURATIONS, FRIDGE), default="biped")
    parser.add_argument("--stay", action="store_true", help="stay up after the tour, until Ctrl-C")
    parser.add_argument("--prompt", metavar="TEXT", help="a task for the LBM, in place of the tour")


def demo(arguments: argparse.Namespace) -> None:
    """Bring the simulated stack up, take a short tour, and sum it up.

    The test stand's tour is a prompt for the LBM, and in a terminal you can type more.
    That of `fridge` is a mission that fetches the fridge and delivers it.
    In a terminal it then stays up for the console, until Ctrl-C. Otherwise it shuts down as soon
    as no page of the console is open.
    """
    from atlas_bringup.demos.fridge import deliver
    from atlas_bringup.demos.lbm import prompted_options, prompted_tour
    from atlas_bringup.demos.tour import TOURS, Operators, TourStep
    from atlas_stack.preflight import preflight

    values = vars(arguments) | {"configuration": arguments.name}
    if arguments.name == FRIDGE:
        if values.get("scene", FRIDGE) != FRIDGE or arguments.prompt:
            raise AtlasError("the fridge's demo has its own scene, and takes no prompt")
        values |= {"configuration": "biped", "scene": FRIDGE}
    # A namespace of its own keeps the tour's commands away from any other robot.
    options = replace(Options.from_values(values), namespace=f"demo_{os.getpid()}")
    options, prompt = prompted_options(options, arguments.prompt)
    stack = preflight(options)
    steps = next(
        (TOURS[name] for name in TOURS if name in stack.behaviors), (TourStep("hold", 3.0),)
    )
    attended = sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
    stays = arguments.stay or (attended and not arguments.json and options.console != NO_CONSOLE)
    progress("Starting the nodes...")
    with (
        Runner(options, quiet=True) as runner,
        connected(options, timeout=START_UP_TIMEOUT) as client,
    ):
        operators, deadline = Operators(client), time.monotonic() + START_UP_TIMEOUT
        while client.behavior_status().values["state"] != "succeeded":  # of the first `hold`
            if operators.have_control():
                break
            if time.monotonic() > deadline:
                raise AtlasError("the controller did not take hold of the robot")
            runner.tend()
            time.sleep(0.1)
        try:
            if prompt:
                typing = attended and not arguments.json
                tour = prompted_tour(stack, client, operators, prompt, progress, typing=typing)
                _summarize(arguments, client, {"prompts": tour}, "")
            elif arguments.name == FRIDGE:
                moved = deliver(stack, client, tell_step)
                text = f"\nThe fridge stands upright, {moved:.1f} m from where it was"
                _summarize(arguments, client, {"distance": moved}, text)
            else:
                _tour(arguments, client, steps, operators)
        except AtlasError as error:
            if not operators.are_connected():  # else it was their e-stop, or their push
                raise
            progress(f"The tour ends: {error}")
        console = client.nodes().get("console") if stays or operators.are_connected() else None
        if console:
            progress(f"The robot is yours, at {console.values['address']}/   Ctrl-C ends it.")
        with suppress(KeyboardInterrupt):
            while stays or operators.are_connected():
                runner.tend()
                time.sleep(0.1)


def _tour(
    arguments: argparse.Namespace,
    client: "Client",
    steps: tuple["TourStep", ...],
    operators: "Operators",
) -> None:
    from atlas_bringup.demos.tour import tour

    results = []
    progress(f"{'':9}{'asked: m/s':>12}{'rad/s':>13}{'measured: m/s':>16}{'rad/s':>8}{'height':>8}")
    for result in tour(client, steps, operators):
        asked, got = (
            "{:6.2f} {:5.2f} {:7.2f}".format(*v) for v in (result.step.velocity, result.velocity)
        )
        progress(f"{result.step.name:9}     {asked}    {got} {result.height:5.2f} m")
        results.append(result)
    if len(results) < len(steps):
        raise AtlasError("somebody has taken control")
    moving = [result.velocity_error for result in results if any(result.step.velocity)]
    error = sum(moving) / len(moving) if moving else results[0].velocity_error
    measured = {r.step.name: {"velocity": r.velocity, "height": r.height} for r in results}
    text = f"\nMean velocity tracking error: {error:.2f} m/s"
    _summarize(arguments, client, {"velocity_error": error, "tour": measured}, text)


def _summarize(
    arguments: argparse.Namespace, client: "Client", data: dict[str, object], text: str
) -> None:
    nodes = {name: node for name, node in sorted(client.nodes().items()) if name != "console"}
    rates = {name: float(node.values["rate"]) for name, node in nodes.items()}
    listed = ", ".join(f"{name} {rate:.0f} Hz" for name, rate in rates.items() if rate)
    report(arguments, {"rates": rates, **data}, f"Rates: {listed}{text}")
    sys.stdout.flush()
