"""`atlas eval`."""

import argparse
from dataclasses import replace
from pathlib import Path

from atlas_bringup.commands.common import (
    Commands,
    add_command,
    add_options,
    at_least,
    finite,
    progress,
    report,
)
from atlas_bringup.options import Options
from atlas_core.errors import AtlasError

UNITS = {"velocity_error": "m/s", "turn_error": "rad/s", "forward_speed": "m/s"}


def register(commands: Commands) -> None:
    parser = add_command(commands, "eval", evaluate, reports=True)
    parser.add_argument(
        "behavior", metavar="NAME|FILE", help="a shipped behavior, or a policy file"
    )
    add_options(parser, "robot", "standby", "provider", "scene")
    parser.add_argument("--trials", type=at_least(1), default=10, metavar="N", help="default: 10")
    parser.add_argument("--seed", type=at_least(0), default=0, metavar="S")
    parser.add_argument(
        "--velocity",
        type=finite,
        nargs=3,
        metavar=("VX", "VY", "WZ"),
        help="one steady command, undisturbed unless --set says otherwise",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="duration, payload, shove, arms, lean, twist or crouch",
    )
    parser.add_argument("--video", type=Path, metavar="FILE", help="film the first trial, as .mp4")


def evaluate(arguments: argparse.Namespace) -> None:
    """Run judged trials of the whole stack in lockstep."""
    if arguments.video:
        from atlas_sim.gl import choose_backend

        choose_backend()
    from atlas_bringup.evaluation import Evaluation, summary
    from atlas_bringup.preflight import preflight
    from atlas_bringup.trial_pool import run_trials
    from atlas_core.files import parse
    from atlas_sim.walk_trial import UNDISTURBED, WalkSettings

    changes = (UNDISTURBED if arguments.velocity else {}) | dict(map(_pair, arguments.set))
    settings = parse(WalkSettings, changes, "--set")
    stack = preflight(replace(Options.from_values(vars(arguments)), policy=(arguments.behavior,)))
    evaluation = Evaluation(stack, stack.given[0], settings, arguments.velocity)

    outcomes = []
    if arguments.video:
        from atlas_sim.video import filming

        progress("filming the first trial")
        with filming(arguments.video) as film:
            outcomes.append(evaluation.trial(arguments.seed, 0, film.watch))
    for outcome in run_trials(evaluation, arguments.seed, range(len(outcomes), arguments.trials)):
        outcomes.append(outcome)
        progress(f"trial {len(outcomes)} of {arguments.trials}: {outcome.failure or 'stayed up'}")
    result = summary(outcomes)
    lines = [f"{result['successes']} of {result['trials']} trials succeeded"]
    lines += [f"{name:15} {value:6.3f} {UNITS[name]}" for name, value in result["metrics"].items()]
    report(arguments, result, "\n".join(lines))


def _pair(assignment: str) -> tuple[str, str]:
    name, equals, value = assignment.partition("=")
    if not equals:
        raise AtlasError(f"--set takes NAME=VALUE, not '{assignment}'")
    return name.strip(), value.strip()
