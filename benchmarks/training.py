"""The trainer's speed on `walk`, beside bare physics on the same model and beside a peer."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # as `atlas train` does

import torch
from rig import show

from atlas_bringup.cli.common import progress
from atlas_bringup.cli.evaluate import run_evaluation
from atlas_core.robot import Robot
from atlas_eval.trial import EvalRequest
from atlas_learn.envs.batch_plant import SUBSTEPS
from atlas_learn.envs.physics.backend import Backend
from atlas_learn.envs.physics.cpu import CpuPhysics
from atlas_learn.rl.distributed import ProcessGroup, cores_per_process
from atlas_learn.rl.ppo_config import GPU_SIMULATIONS, HORIZON
from atlas_learn.rl.runner import PpoRunner
from atlas_learn.rl.train import RlRun, train
from atlas_learn.tasks.registry import find_task
from atlas_learn.tasks.velocity.task import VelocityTask
from atlas_learn.tasks.velocity.walk import WALK
from atlas_stack.options import Options

PEER_NETWORK, CPU_SIMULATIONS = (192, 96), 512
ROUNDS = 12  # in which the rivals take turns, since a machine's speed varies


def seconds(work: Callable[[], object], backend: Backend) -> float:
    started = time.perf_counter()
    work()
    if backend.on_gpu:
        torch.cuda.synchronize()
    return time.perf_counter() - started


def bare_physics(task: VelocityTask) -> Callable[[], None]:
    """As many steps as a rollout, each from the state in which a rollout left the robots."""
    physics, plant = task.plant.physics, task.plant
    if isinstance(physics, CpuPhysics):
        batch, state = physics.batch, physics.batch.state.copy()

        def period() -> None:
            batch.step(nstep=SUBSTEPS)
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
    task = VelocityTask(WALK, Robot("biped"), count, backend, seed=0)
    if not backend.on_gpu:
        task.ppo_config = replace(task.ppo_config, hidden=PEER_NETWORK, critic_hidden=PEER_NETWORK)
    runner = PpoRunner(task, ProcessGroup())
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


def on_the_gpu(backend: Backend) -> None:
    with tempfile.TemporaryDirectory() as folder:
        policy = train(find_task("walk"), RlRun(Path(folder), backend, minutes=5), progress)
        result, _ = run_evaluation(EvalRequest(str(policy), Options()), 100, 0, None)
    ours = rates(backend, GPU_SIMULATIONS)
    print(f"{torch.cuda.get_device_name()}; bare Warp stepping: {ours['bare']:.0f} steps/s")
    show("trainer", ours["trainer"], "/s", 400_000, at_least=True)
    show("after 5 minutes: stayed up", result["successes"], "of 100", 95, at_least=True)
    show("after 5 minutes: velocity error", result["metrics"]["velocity_error"], "m/s", 0.15)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer",
        type=Path,
        help="a trainer that takes MINUTES THREADS SIMULATIONS FOLDER, and prints 'M min ... N/s'",
    )
    on_the_cpu(parser.parse_args().peer)
    if torch.cuda.is_available():
        on_the_gpu(Backend.choose("warp", cores_per_process()))
    else:
        print("no GPU here, so its figures are not measured")
