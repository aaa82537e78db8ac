"""The command `atlas eval`, which runs a scenario's trials and prints their summary."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atlas_bringup.cli.common import (
    Commands,
    add_command,
    assignments,
    at_least,
    finite,
    progress,
    report,
)
from atlas_core.timing import Every
from atlas_stack.options import Options

if TYPE_CHECKING:
    from atlas_eval.trial import EvalRequest
    from atlas_sim.plant import Plant

FILMING_NEWS = 15.0  # s between lines, since rendering without a GPU takes minutes


def register(commands: Commands) -> None:
    """Adds `atlas eval` and its flags to the command line."""
    parser = add_command(commands, "eval", evaluate, ["robot", "standby", "provider", "scene"])
    parser.add_argument(
        "behavior", metavar="NAME|FILE", help="a scenario, a shipped behavior, or a policy file"
    )
    parser.add_argument("--trials", type=at_least(1), default=10, metavar="N", help="default: 10")
    parser.add_argument(
        "--seed", type=at_least(0), default=0, metavar="S", help="the seed of the trials"
    )
    parser.add_argument(
        "--velocity",
        type=finite,
        nargs=3,
        metavar=("VX", "VY", "WZ"),
        help="hold one command in m/s and rad/s, undisturbed unless --set says otherwise",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a setting of the trial, such as payload=5",
    )
    parser.add_argument("--video", type=Path, metavar="FILE", help="film the first trial, as .mp4")


def evaluate(arguments: argparse.Namespace) -> None:
    """Run judged trials of the whole stack in lockstep."""
    from atlas_eval.trial import EvalRequest

    request = EvalRequest(
        arguments.behavior,
        Options.from_values(vars(arguments)),
        assignments("--set", arguments.set),
        arguments.velocity and tuple(arguments.velocity),
    )
    report(arguments, *run_evaluation(request, arguments.trials, arguments.seed, arguments.video))


def run_evaluation(
    request: "EvalRequest", trials: int, seed: int, video: Path | None
) -> tuple[dict[str, Any], str]:
    """Runs the trials, and returns their summary as data and as text."""
    from atlas_eval.evaluation import summary, trial_for
    from atlas_eval.runner import run_trials

    trial, outcomes = trial_for(request), []
    if video:
        from atlas_sim.video import open_video

        due = Every(FILMING_NEWS)
        with open_video(video) as film:

            def watch(plant: "Plant") -> None:
                if due(time.monotonic()):
                    progress(f"filming the first trial, at {plant.time:.0f} s")
                film.watch(plant)

            outcomes.append(trial.run(seed, 0, watch))
    for outcome in run_trials(request, trial, seed, range(len(outcomes), trials)):
        outcomes.append(outcome)
        progress(f"trial {len(outcomes)} of {trials}: {outcome.failure or 'succeeded'}")
    result = summary(outcomes)
    lines = [_score(result)]
    if rival := result.get("against"):
        verdict = "significant" if rival["significant"] else "not significant"
        lines.append(
            f"the other: {_score(rival)}; the difference is {verdict}, p = {rival['p']:.2g}"
        )
    lines += [f"{n:18} {value:7.4f} {trial.units[n]}" for n, value in result["metrics"].items()]
    return result, "\n".join(lines)


def _score(result: dict[str, Any]) -> str:
    lowest, highest = result["interval"]
    counts = f"{result['successes']} of {result['trials']} trials succeeded"
    return f"{counts} ({lowest:.0%} to {highest:.0%}, at 95% confidence)"
