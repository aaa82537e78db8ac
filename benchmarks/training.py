"""How quickly `walk` is learned: its steps beside bare physics and a peer, and its minutes."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # as `atlas train` does

import torch
from rig import show

from atlas_bringup.cli.common import progress
from atlas_bringup.cli.evaluate import run_evaluation
from atlas_eval.trial import EvalRequest
from atlas_learn import RATE
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.envs.physics.cpu import CpuPhysics
from atlas_learn.rl.distributed import ProcessGroup, cores_per_process
from atlas_learn.rl.ppo_config import GPU_SIMULATIONS, HORIZON
from atlas_learn.rl.runner import PpoRunner
from atlas_learn.rl.task import RlTask
from atlas_learn.rl.train import RlRun, train
from atlas_learn.tasks.registry import find_task
from atlas_stack.options import Options

PEER_NETWORK, CPU_SIMULATIONS = (192, 96), 512
ROUNDS = 12  # in which the rivals take turns, since a machine's speed varies


def seconds(work: Callable[[], object], backend: Backend) -> float:
    started = time.perf_counter()
    work()
    if backend.on_gpu:
        torch.cuda.synchronize()
    return time.perf_counter() - started


def bare_physics(task: RlTask[Any]) -> Callable[[], None]:
    """As many steps as a rollout, each from the state in which a rollout left the robots."""
    physics, plant = task.plant.physics, task.plant
    if isinstance(physics, CpuPhysics):
        batch, state = physics.batch, physics.batch.state.copy()

        def period() -> None:
            batch.step(nstep=round(1 / (RATE * plant.model.opt.timestep)))
            batch.state[:] = state
    else:
        qpos, qvel = plant.qpos.clone(), plant.qvel.clone()

        def period() -> None:
            physics.advance()  # type: ignore[attr-defined]
            plant.qpos[:], plant.qvel[:] = qpos, qvel

    def rollout() -> None:
        for _ in range(HORIZON):
            period()

    return rollout


def rates(backend: Backend, count: int) -> dict[str, float]:
    """In policy steps a second."""
    task = find_task("walk").task(count, backend, 0)
    if not backend.on_gpu:
        widths = {"hidden": PEER_NETWORK, "critic_hidden": PEER_NETWORK}
        task.ppo_config = task.ppo_config.model_copy(update=widths)
    runner = PpoRunner(task, ProcessGroup())
    runner.begin()
    spent = dict.fromkeys(["bare", "rollouts", "trainer"], 0.0)
    for _ in range(4):  # until the robots are no longer all at their start
        runner.iterate(0)
    for _ in range(ROUNDS):
        spent["trainer"] += seconds(lambda: runner.iterate(0), backend)
        spent["rollouts"] += seconds(runner.collect, backend)
        spent["bare"] += seconds(bare_physics(task), backend)
    return {name: ROUNDS * HORIZON * count / total for name, total in spent.items()}


def peer_rate(script: Path, threads: int) -> float:
    """The peer is stopped at its last report of the rate, before it goes on to evaluate."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, str(script), "0.6", str(threads), str(CPU_SIMULATIONS), folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as peer:
            assert peer.stdout
            reports = (re.match(r" *([\d.]+) min .* (\d+)/s", line) for line in peer.stdout)
            rate = next(float(found[2]) for found in reports if found and float(found[1]) >= 0.5)
            peer.kill()
    return rate


def on_the_cpu(peer: Path | None) -> None:
    backend = Backend.choose("cpu", cores_per_process())
    torch.set_num_threads(backend.threads)
    ours = rates(backend, CPU_SIMULATIONS)
    print(f"bare Batch.step: {ours['bare']:.0f} steps/s; whole trainer: {ours['trainer']:.0f}")
    show("rollouts, beside 75% of bare", ours["rollouts"], "/s", 0.75 * ours["bare"], at_least=True)
    if peer:
        theirs = peer_rate(peer, backend.threads)
        show("trainer, beside the peer", ours["trainer"], "/s", theirs, at_least=True)


def learn(backend: Backend, minutes: float, successes: int) -> None:
    """Train `walk` from nothing, paced to these minutes, and judge it on a level floor."""
    with tempfile.TemporaryDirectory() as folder:
        policy = train(find_task("walk"), RlRun(Path(folder), backend, minutes=minutes), progress)
        result, _ = run_evaluation(EvalRequest(str(policy), Options()), 100, 0, None)
    after = f"after {minutes:g} minutes:"
    show(f"{after} successes", result["successes"], "of 100", successes, at_least=True)
    show(f"{after} velocity error", result["metrics"]["velocity_error"], "m/s", 0.15)


def on_the_gpu(backend: Backend) -> None:
    ours = rates(backend, GPU_SIMULATIONS)
    print(f"{torch.cuda.get_device_name()}; bare Warp stepping: {ours['bare']:.0f} steps/s")
    show("trainer", ours["trainer"], "/s", 400_000, at_least=True)
    learn(backend, minutes=5, successes=95)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer",
        type=Path,
        help="a trainer that takes MINUTES THREADS SIMULATIONS FOLDER, and prints 'M min ... N/s'",
    )
    parser.add_argument("--minutes", type=float, help="also learn to walk in this time, such as 20")
    arguments = parser.parse_args()
    on_the_cpu(arguments.peer)
    if arguments.minutes:
        learn(Backend.choose("cpu", cores_per_process()), arguments.minutes, successes=90)
    if torch.cuda.is_available():
        on_the_gpu(Backend.choose("warp", cores_per_process()))
    else:
        print("no GPU here, so its figures are not measured")
