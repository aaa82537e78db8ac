"""`atlas train lbm`."""

import argparse
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from atlas_bringup.cli.common import at_least, positive, progress, report
from atlas_core.errors import AtlasError, missing_extra

if TYPE_CHECKING:
    import torch

LBM = "lbm"
SETTINGS = ("size", "batch", "text_encoder", "half")
OWN = ("data", "mapping", "lbm_task", "recipe", *SETTINGS)
FOR_SIMULATION = ("standby", "simulations", "trials")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that only `atlas train lbm` takes."""
    add = parser.add_argument_group("for lbm").add_argument
    add(
        "--data",
        action="append",
        type=_weighted,
        metavar="DIR[:WEIGHT]",
        help="a dataset; repeat it for a weighted mix",
    )
    add(
        "--recipe",
        type=Path,
        metavar="FILE",
        help="collect the datasets of this file, or of 'shipped', and train its stages",
    )
    add(
        "--mapping",
        action="append",
        metavar="FILE",
        help="ties a dataset to --robot; give one for all, or one or 'none' for each --data",
    )
    add(
        "--task",
        dest="lbm_task",
        metavar="TASK",
        help="the task that it will be judged on; the data must have that task's first prompt",
    )
    add("--size", metavar="NAME", help="tiny (the default), mini, small, base or 450m")
    add(
        "--batch",
        type=at_least(1),
        metavar="N",
        help="the batch size in each process; default: 192",
    )
    add("--text-encoder", metavar="NAME", help="a name on Hugging Face's hub, or a folder")
    add("--half", action="store_true", default=None, help="export in float16, for a GPU")


def refuse_stray(arguments: argparse.Namespace) -> None:
    """Refuse a flag that does not apply to the task being trained."""
    for name in FOR_SIMULATION if arguments.task == LBM else OWN:
        if getattr(arguments, name, None) is not None:
            flag = name.removeprefix("lbm_").replace("_", "-")
            raise AtlasError(f"--{flag} is not for training {arguments.task}")


def train_lbm(arguments: argparse.Namespace) -> None:
    """Train an LBM on datasets, and export it."""
    if arguments.steps == 0:
        raise AtlasError("--steps must be at least 1 for lbm")
    if arguments.recipe:
        _follow_recipe(arguments)
        return
    if not arguments.data:
        raise AtlasError("name a dataset with --data DIR; `atlas collect` makes one")
    if arguments.warm_start and (arguments.size or arguments.text_encoder):
        raise AtlasError("--warm-start decides the size and the text encoder; leave them out")
    folders, weights = zip(*arguments.data, strict=True)
    mappings = [None if name == "none" else Path(name) for name in arguments.mapping or ["none"]]
    if len(mappings) not in (1, len(folders)):
        raise AtlasError("give --mapping once, or once for each --data")
    try:
        from atlas_learn.lbm.runnable import BUILT_IN, check_taught, open_datasets
        from atlas_learn.lbm.train import LbmRun, train
    except ModuleNotFoundError:
        raise missing_extra("training", "train") from None

    device, robot = _set_up_torch(arguments), getattr(arguments, "robot", "")
    sources = open_datasets(folders, mappings * (len(folders) // len(mappings)), robot, progress)
    if task := arguments.lbm_task:
        check_taught(task, sources)
    data = list(zip(sources, weights, strict=True))
    names = *SETTINGS, "steps", "minutes", "seed", "warm_start"
    given = {name: x for name in names if (x := getattr(arguments, name))}
    folder = arguments.output or Path("runs") / LBM
    if path := train(LbmRun(folder, data, device, **given), progress):
        robot = robot or BUILT_IN.get(sources[0].embodiment.robot_type, "ROBOT.yaml")
        judge = shlex.join(["atlas", "eval", "lbm", "--robot", robot, f"--set=policy={path}"])
        run = shlex.join(["atlas", "up", "--robot", robot, "--lbm", str(path)])
        task = shlex.quote(task or "TASK")
        judge, run = f"{judge} --set=task={task}", f"{run} --task {task}"
        report(arguments, {"policy": str(path)}, f"Judge it: {judge}\nRun it:   {run}")


def _follow_recipe(arguments: argparse.Namespace) -> None:
    for name in ("data", "mapping", "lbm_task", "size", "batch", "steps", "robot"):
        if getattr(arguments, name, None):
            flag = name.removeprefix("lbm_")
            raise AtlasError(f"--{flag} does not go with --recipe, which decides that")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise AtlasError("--recipe starts its own processes, so run it without torchrun")
    try:
        import torch

        from atlas_learn.lbm.recipe import LbmRecipe
        from atlas_learn.lbm.stages import follow
        from atlas_learn.lbm.train import LbmRun
    except ModuleNotFoundError:
        raise missing_extra("training", "train") from None

    names = "text_encoder", "half", "minutes", "seed", "warm_start"
    given = {name: x for name in names if (x := getattr(arguments, name))}
    run = LbmRun(arguments.output or Path("runs") / LBM, (), _set_up_torch(arguments), **given)
    path = follow(LbmRecipe.read(arguments.recipe), run, torch.get_num_threads(), progress)
    judge = shlex.join(["atlas", "eval", "lbm", f"--set=policy={path}", "--set=task=TASK"])
    report(arguments, {"policy": str(path)}, f"Judge it: {judge}")


def _set_up_torch(arguments: argparse.Namespace) -> "torch.device":
    import torch

    from atlas_learn.rl import distributed

    if arguments.backend not in ("auto", "cpu"):
        raise AtlasError("--backend: lbm has no physics; give cpu to keep it off a GPU, or nothing")
    on_gpu = torch.cuda.is_available() and arguments.backend == "auto"
    torch.set_num_threads(arguments.threads or distributed.cores_per_process())
    return torch.device("cuda", distributed.local_rank()) if on_gpu else torch.device("cpu")


def _weighted(text: str) -> tuple[Path, float]:
    folder, colon, weight = text.rpartition(":")
    if not colon or Path(text).exists():
        return Path(text), 1.0
    return Path(folder), positive(weight)
