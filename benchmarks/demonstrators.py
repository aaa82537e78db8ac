"""How often a task's script succeeds, and how fast its scene runs in lockstep without cameras."""

import argparse
import itertools
import time
from collections import Counter

import numpy as np

from atlas_core.msgs.task_command import CommandSender, Proprioception, command_columns
from atlas_core.msgs.topics import FRAME_RATE
from atlas_core.timing import Every
from atlas_sim.tasks import load_task
from atlas_sim.tasks.demonstrator import Demonstrator
from atlas_sim.tasks.judge import SETTLING_TIME, VERDICT_DELAY, TaskJudge
from atlas_sim.tasks.script import load_script
from atlas_stack.lbm import behavior_following
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack
from atlas_stack.task_stack import stack_for_task


def attempt(stack: Stack, rng: np.random.Generator, disturbance: str) -> tuple[TaskJudge, Lockstep]:
    """Runs the script of the stack's task once, as `atlas collect` does."""
    task, run = (
        load_task(stack.options.task),
        Lockstep(stack, int(rng.integers(2**31)), mapping=False),
    )
    columns = command_columns(stack.robot, walking=False, joints=task.joints)
    state, send = Proprioception(stack.robot, columns, run.bus), CommandSender(columns, run.bus)
    run.start(behavior_following(stack, columns.names))
    run.run(SETTLING_TIME)
    judge, due = TaskJudge(task, run.truth, [task]), Every(1 / FRAME_RATE)
    if disturbance:
        run.disturb(task.disturbances[disturbance], task.thing)
    script = load_script(task)(Demonstrator(columns, state, run.truth, rng))
    for command in itertools.chain(script, [None] * round(VERDICT_DELAY * FRAME_RATE)):
        while not due(run.time):
            run.step()
        if command is not None:
            send(run.time, command)
        judge.watch()
    return judge, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", help="a name or a file; the robot is the test stand")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--disturbance", default="")
    args = parser.parse_args()
    stack, counts = stack_for_task(args.task, Options()), Counter[str]()
    simulated, began = 0.0, time.process_time()
    for index in range(args.trials):
        judge, run = attempt(stack, np.random.default_rng([args.seed, index]), args.disturbance)
        counts.update(judge.reached | {"succeeded": judge.failure() is None})
        simulated += run.time
        reached = ", ".join(name for name, holds in judge.reached.items() if holds)
        print(
            f"{index}: {judge.failure() or 'success'} in {run.time:.1f} s ({reached})", flush=True
        )
    print(", ".join(f"{name} {count:d}" for name, count in counts.items()), f"of {args.trials}")
    print(f"{simulated / (time.process_time() - began):.2f} times real time, on one core")


if __name__ == "__main__":
    main()
