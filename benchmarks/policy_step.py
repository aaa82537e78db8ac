"""One policy step (observe, infer, act) beside a bare `session.run`, and beside holosoma-inference.

For the peer, install that package: with a G1's file, its policy is then the default source.
"""

import argparse
import gc
import importlib.util
import itertools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from rig import show
from transforms3d.euler import euler2quat

from atlas_core.arrays import Floats
from atlas_core.msgs.types import POSITION, ImuSample, JointState
from atlas_core.robot import Robot
from atlas_policy.graph import open_session
from atlas_policy.importing.convert import convert
from atlas_policy.importing.draft import ImportRequest
from atlas_policy.policy import Policy

ROUNDS, CALLS = 200, 50  # the contestants take turns, so that they meet the same machine
COMMAND = np.array([0.5, 0.1, -0.2])
WALK = Path(__file__).parents[1] / "atlas_policy/behaviors/walk.onnx"
PEERS_POLICY = "models/loco/g1_29dof/ppo_g1_29dof.onnx"


def messages(robot: Robot) -> tuple[JointState, ImuSample]:
    rng, count = np.random.default_rng(0), len(robot.joints)
    position, velocity = robot.home + rng.normal(0, 0.05, count), rng.normal(0, 0.5, count)
    state = JointState(0.0, robot.joints, position, velocity, np.zeros(count))
    return state, ImuSample(0.0, "", euler2quat(0.03, -0.05, 2), rng.normal(0, 0.2, 3), np.zeros(3))


def ours(policy: Policy, state: JointState, imu: ImuSample) -> Callable[[], Floats]:
    steps, still, command = itertools.count(1), np.zeros(3), (COMMAND, 0.0)

    def step() -> Floats:
        state.stamp = next(steps) * policy.period
        return policy.step(state, imu, still, command, reset=False)

    policy.step(state, imu, still, command, reset=True)
    return step


def bare(path: Path) -> Callable[[], object]:
    """The exported graph, on one thread like ours."""
    session = open_session(path, "cpu", None)
    feed = {t.name: np.full(t.shape, 0.1, np.float32) for t in session.get_inputs()}
    outputs = [session.get_outputs()[0].name]
    return lambda: session.run(outputs, feed)


def peer(path: Path, state: JointState, imu: ImuSample) -> Callable[[], Floats]:
    """Its own code from state to targets, without its SDK, keyboard or latency tracker."""
    from holosoma_inference.config.config_values.inference import g1_29dof_loco as config
    from holosoma_inference.policies.locomotion import LocomotionPolicy

    policy: Any = LocomotionPolicy.__new__(LocomotionPolicy)
    policy.config, policy.is_standing = config, False
    policy._init_robot_config(config.robot)
    policy._init_obs_config()
    policy.setup_policy(str(path))
    policy.onnx_policy_session = open_session(path, "cpu", None)  # its own has spinning threads
    policy.policy_action_scale, policy.rl_rate = config.task.policy_action_scale, 50
    policy._init_command_components()
    policy._init_phase_components()
    policy.last_policy_action = np.zeros((1, policy.num_dofs))
    policy.lin_vel_command[0], policy.ang_vel_command[0] = COMMAND[:2], COMMAND[2]
    pose, still = [np.zeros(3), imu.orientation, state.position], np.zeros(3)
    row = np.concatenate([*pose, still, imu.angular_velocity, state.velocity])[None]

    def step() -> Floats:
        policy.update_phase_time()
        return policy.rl_inference(row) + policy.default_dof_angles

    policy.rl_inference(row)
    return step


def median_times(calls: dict[str, Callable[[], object]]) -> dict[str, float]:
    """µs of CPU for a call."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    gc.disable()
    for _, (name, call) in itertools.product(range(ROUNDS), calls.items()):
        call()
        started = time.thread_time()
        for _ in range(CALLS):
            call()
        times[name].append(1e6 * (time.thread_time() - started) / CALLS)
    return {name: statistics.median(values) for name, values in times.items()}


def main() -> None:
    package = importlib.util.find_spec("holosoma_inference")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, nargs="?", default=WALK)
    parser.add_argument("--robot", default="biped", metavar="FILE")
    parser.add_argument("--from", dest="format")
    arguments = parser.parse_args()
    if package and arguments.source == WALK and arguments.robot != "biped":
        arguments.source = Path(str(package.origin)).parent / PEERS_POLICY
    robot = Robot(arguments.robot)
    imported = convert(
        ImportRequest(arguments.source, arguments.format), robot, Path("unwritten.onnx")
    )
    graph, (state, imu) = imported.files[0], messages(robot)
    our_step = ours(imported.policy, state, imu)
    calls: dict[str, Callable[[], object]] = {"ours": our_step, "bare": bare(graph)}
    if package and imported.format == "holosoma":
        calls["peer"] = their_step = peer(graph, state, imu)
        gap = max(np.abs(our_step()[POSITION] - their_step()).max() for _ in range(100))
        show("gap from the peer's targets", gap, "rad", 1e-4)
    times = median_times(calls)
    print(", ".join(f"{name} {value:.1f} µs" for name, value in times.items()))
    show("a step over a bare session.run", times["ours"] / times["bare"], "", 2)
    if "peer" in times:
        show("speed over holosoma-inference", times["peer"] / times["ours"], "", 2, at_least=True)


if __name__ == "__main__":
    main()
