"""`atlas train`."""

import argparse
import importlib.util
import math
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from atlas_bringup.cli import train_lbm
from atlas_bringup.cli.common import Commands, add_command, at_least, positive, progress, report
from atlas_bringup.cli.evaluate import run_evaluation
from atlas_core.errors import AtlasError, missing_extra
from atlas_core.files import read_yaml
from atlas_stack.options import NO_STANDBY, Options

if TYPE_CHECKING:
    from atlas_core.robot import Robot


def register(commands: Commands) -> None:
    """Add `atlas train` to the parser."""
    parser = add_command(commands, "train", train, ["robot", "standby"])
    add = parser.add_argument
    add("task", metavar="TASK|FILE", help="walk, drive, fridge, …, lbm, a recipe, or a motion")
    add("-o", "--output", type=Path, metavar="DIR", help="default: runs/NAME")
    add(
        "--steps",
        type=at_least(0),
        help="the total, including steps before a resume; default: the task's",
    )
    add(
        "--minutes",
        type=positive,
        default=math.inf,
        metavar="M",
        help="stop after this long; without --steps, pace the run to be finished by then",
    )
    add("--backend", default="auto", metavar="NAME", help="cpu or warp; default: warp with a GPU")
    add(
        "--simulations", type=at_least(2), metavar="N", help="parallel environments in each process"
    )
    add("--threads", type=at_least(1), metavar="N", help="default: all cores")
    add(
        "--warm-start",
        type=Path,
        metavar="FILE",
        help="an exported policy whose weights a new run starts with",
    )
    add("--seed", type=at_least(0), default=0, metavar="S", help="the random seed")
    add(
        "--trials",
        type=at_least(0),
        metavar="N",
        help="trials at the end, of which the first is filmed; default: 20 for tracking, else 0",
    )
    train_lbm.add_arguments(parser)


def train(arguments: argparse.Namespace) -> None:
    """Train a policy, export it and judge it. Run it again to resume."""
    train_lbm.refuse_stray(arguments)
    if arguments.task == train_lbm.LBM:
        train_lbm.train_lbm(arguments)
        return
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # torch would spin on MuJoCo's cores
    cannot_film = None if arguments.trials == 0 else _cannot_film()
    try:
        from atlas_learn.envs.physics.backend import Backend
        from atlas_learn.rl import distributed
        from atlas_learn.rl import train as training
        from atlas_learn.tasks import registry
        from atlas_policy.library import read_record
    except ModuleNotFoundError:
        raise missing_extra("training", "train") from None

    options = Options.from_values(vars(arguments))
    spec = registry.find_task(arguments.task, options.robot, arguments.warm_start)
    folder = arguments.output or Path("runs") / spec.name
    for name in spec.records:
        _check_replaceable(folder / f"{name}.yaml")
    trials = spec.trials if arguments.trials is None else arguments.trials
    has_standby = _has_standby(options.standby, spec.robot)
    if trials and not (has_standby or spec.balances):
        raise AtlasError(
            "the trials at the end need a policy that balances this robot: give one with "
            "--standby (`atlas train walk` trains one), or give --trials 0"
        )
    threads = arguments.threads or distributed.cores_per_process()
    backend = Backend.choose(arguments.backend, threads, distributed.local_rank())
    amounts = arguments.simulations, arguments.steps, arguments.minutes
    run = training.RlRun(folder, backend, options.seed, *amounts, arguments.warm_start)
    if (behavior := training.train(spec, run, progress)) is None:
        return
    result: dict[str, object] = {"policy": str(behavior.with_suffix(".onnx"))}
    result["behavior"], lines = str(behavior), []
    tracks = (record := read_record(str(behavior))) is not None and record.tracks
    if trials and tracks:
        progress("no evaluation: a general tracker is judged on a motion of your choice")
    elif trials and importlib.util.find_spec("pinocchio") is None:
        progress("no evaluation: judging needs pinocchio")
    elif trials:
        from atlas_eval.trial import EvalRequest

        if cannot_film:
            progress(f"no video: {cannot_film}")
        video = None if cannot_film else behavior.with_suffix(".mp4")
        setting = Options(robot=str(spec.robot.path), standby=options.standby)
        result["evaluation"], text = run_evaluation(
            EvalRequest(str(behavior), setting), trials, 0, video
        )
        result["video"] = video and str(video)
        lines += [text, *[f"Video:    {video}"] * bool(video)]
    standby = options.standby if has_standby else str(behavior) if spec.balances else "GAIT.onnx"
    lines += _next_steps(behavior, spec.robot, standby, ["--set", "motion=FILE"] * tracks)
    report(arguments, result, "\n".join(lines))


def _has_standby(source: str, robot: "Robot") -> bool:
    """Load the standby now, so that a wrong file does not show only after the training."""
    from atlas_policy.library import load_behavior, shipped_for

    sources = [] if source == NO_STANDBY else [source] if source else shipped_for(robot)[:1]
    return any(load_behavior(each, robot).behavior.balances for each in sources)


def _next_steps(behavior: Path, robot: "Robot", standby: str, settings: list[str]) -> list[str]:
    """Return the commands that judge and run what was trained, on its robot."""
    from atlas_core.robot.file import parent_name

    source = parent_name(robot.path)
    flags = ["--robot", source] * (source != "biped") + ["--standby", standby] * bool(standby)
    return [
        "Judge it: " + shlex.join(["atlas", "eval", str(behavior), *flags, *settings]),
        "Run it:   " + shlex.join(["atlas", "up", "--policy", str(behavior), *flags]),
        "Curves:   " + shlex.join(["tensorboard", "--logdir", str(behavior.parent)]),
    ]


def _check_replaceable(record: Path) -> None:
    """A recipe, its keyframes and its robot file are YAML too, and often have the same name."""
    if os.path.exists(record) and read_yaml(record).get("policy") != f"{record.stem}.onnx":
        raise AtlasError(f"the behavior's record would overwrite {record}; change -o")


def _cannot_film() -> AtlasError | None:
    """Asked first: MuJoCo chooses its renderer as it is imported."""
    try:
        from atlas_sim.gl import choose_backend

        choose_backend()
        import atlas_sim.video  # noqa: F401
    except AtlasError as error:
        return error
    return None
