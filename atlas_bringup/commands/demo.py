"""`atlas demo`."""

import argparse
import os
import time
from dataclasses import replace

from atlas_bringup.commands.common import (
    Commands,
    add_command,
    add_options,
    connected,
    progress,
    report,
)
from atlas_bringup.options import Options
from atlas_bringup.runner import Runner
from atlas_core import CONFIGURATIONS
from atlas_core.errors import AtlasError

START_UP_TIMEOUT = 60.0  # s; a fresh install compiles its Python first
HOW_TO_WATCH = """To watch it, with a display:  atlas demo --viewer   (or: make demo ARGS=--viewer)
               without one:   atlas eval walk --trials 1 --video walk.mp4"""


def register(commands: Commands) -> None:
    parser = add_command(commands, "demo", demo, reports=True)
    parser.add_argument("configuration", nargs="?", choices=CONFIGURATIONS, default="biped")
    add_options(parser, "viewer", "logs")


def demo(arguments: argparse.Namespace) -> None:
    """Bring the simulated stack up, take a short tour, sum it up, and shut down."""
    from atlas_bringup.preflight import preflight
    from atlas_captain.tour import TOURS, Leg, tour

    # A namespace of its own keeps the tour's commands away from any other robot.
    options = replace(Options.from_values(vars(arguments)), namespace=f"demo_{os.getpid()}")
    behaviors = preflight(options).behaviors
    legs = next((TOURS[name] for name in TOURS if name in behaviors), (Leg("hold", 3.0),))
    progress("Starting the sim, controller, policy and standby nodes...")
    results = []
    with Runner(options, quiet=True), connected(options, timeout=START_UP_TIMEOUT) as client:
        deadline = time.monotonic() + START_UP_TIMEOUT
        while client.behavior_status().values["state"] != "succeeded":  # of the first `hold`
            if time.monotonic() > deadline:
                raise AtlasError("the controller did not take hold of the robot")
            time.sleep(0.1)
        progress(
            f"{'':9}{'asked: m/s':>12}{'rad/s':>13}{'measured: m/s':>16}{'rad/s':>8}{'height':>8}"
        )
        for result in tour(client, legs):
            asked, got = (
                "{:6.2f} {:5.2f} {:7.2f}".format(*v) for v in (result.leg.velocity, result.velocity)
            )
            progress(f"{result.leg.name:9}     {asked}    {got} {result.height:5.2f} m")
            results.append(result)
        nodes = client.nodes()
    rates = {name: float(node.values["rate"]) for name, node in sorted(nodes.items())}
    moving = [result.velocity_error for result in results if any(result.leg.velocity)]
    error = sum(moving) / len(moving) if moving else results[0].velocity_error
    measured = {r.leg.name: {"velocity": r.velocity, "height": r.height} for r in results}
    text = "Rates: " + ", ".join(f"{name} {rate:.0f} Hz" for name, rate in rates.items() if rate)
    text += f"\nMean velocity tracking error: {error:.2f} m/s\n{HOW_TO_WATCH}"
    report(arguments, {"rates": rates, "velocity_error": error, "tour": measured}, text)
