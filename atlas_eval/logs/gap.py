"""Measures the sim-to-real gap, by replaying a log's commands from its states in short windows."""

from dataclasses import dataclass

import mujoco
import numpy as np
from transforms3d.quaternions import mat2quat, quat2mat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_data.flight_log.trace import Trace
from atlas_sim.model import lowest_point
from atlas_sim.plant import Plant

SINKING = 0.002  # m by which a loaded foot presses into the simulated floor
MAX_TICKS = 20_000  # simulated in all; a longer log is sampled evenly


@dataclass(frozen=True)
class JointGap:
    """A joint's RMS error between simulation and log, over all windows."""

    joint: str
    position: float  # rad
    velocity: float  # rad/s
    torque: float | None  # N·m, if the drives report it
    worst_at: float  # s into the log: the window in which its position strays most


def joint_gaps(trace: Trace, plant: Plant, window: float) -> tuple[list[JointGap], int]:
    """Returns each joint's gap, the worst first, and the number of windows.

    A floating robot is replayed only where it was balancing.
    """
    robot = plant.robot
    length, lag = max(round(window / robot.period), 1), round(robot.file.latency / robot.period)
    usable = trace.whole
    if robot.file.floating:
        base = np.hstack([trace.orientation, trace.angular_velocity, trace.base_velocity])
        usable = usable & trace.balancing & np.isfinite(base).all(axis=1)
    starts = range(lag, len(usable) - length, length)
    chosen = [first for first in starts if usable[first - lag : first + length + 1].all()]
    if not chosen:
        hint = " while the robot balances; if it hung, give --hoisted" * robot.file.floating
        raise AtlasError(f"the log has no {window:g} s of states and commands{hint}")
    chosen = chosen[:: 1 + len(chosen) * length // (MAX_TICKS + length)]
    squares = np.array([_replay(trace, plant, first, length, lag) for first in chosen])
    if not np.isfinite(squares[:, :2]).all():
        raise AtlasError(f"the simulation diverged; is the log of {robot.path}?")
    worst = trace.time[chosen][squares[:, 0].argmax(axis=0)].round(3).tolist()
    rows = zip(robot.joints, np.sqrt(squares.mean(axis=0)).T.tolist(), worst, strict=True)
    gaps = [
        JointGap(joint, position, velocity, torque if np.isfinite(torque) else None, at)
        for joint, (position, velocity, torque), at in rows
    ]
    return sorted(gaps, key=lambda gap: -gap.position), len(chosen)


def _replay(trace: Trace, plant: Plant, first: int, length: int, lag: int) -> Floats:
    """Simulates one window. Returns rows of mean squared position, velocity and torque error."""
    plant.reset()
    plant.release()
    plant.resume(trace.position[first], trace.velocity[first], trace.setpoint[first - lag : first])
    if plant.robot.file.floating:
        _place_base(trace, plant, first)
    simulated = []
    for setpoint in trace.setpoint[first : first + length]:
        plant.step(setpoint)
        simulated.append(np.array([plant.position, plant.velocity, plant.torque]))
    after = slice(first + 1, first + 1 + length)
    logged = np.stack([trace.position[after], trace.velocity[after], trace.torque[after]], axis=1)
    return np.mean((simulated - logged) ** 2, axis=0)


def _place_base(trace: Trace, plant: Plant, tick: int) -> None:
    """Sets the base as the IMU and the estimator had it, with its lowest foot on the floor."""
    robot, model, data = plant.robot, plant.model, plant.data
    free = data.joint(model.body(robot.urdf.base).jntadr[0])
    world_from_base = quat2mat(trace.orientation[tick]) @ robot.imu_rotation.T
    free.qpos[3:] = mat2quat(world_from_base)
    free.qvel[:3] = world_from_base @ trace.base_velocity[tick]
    free.qvel[3:] = robot.imu_rotation @ trace.angular_velocity[tick]
    mujoco.mj_kinematics(model, data)
    free.qpos[2] -= min(lowest_point(data, robot, foot) for foot in robot.file.feet) + SINKING
    mujoco.mj_forward(model, data)
