"""The QP's tasks, and the goals that they serve. A task asks for an acceleration, with a weight.

A weight counts the square of an error in m/s² or rad/s², and a hand's position has weight 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from atlas_control.kernels import Matrix, OutVector, Vector, in_kernels, kernel
from atlas_control.linalg import log3, matmul, norm
from atlas_control.whole_body.dynamics import Dynamics
from atlas_control.whole_body.frames import Frame, Pose
from atlas_control.whole_body.problem import Qp, add_task, add_variable_task
from atlas_core.arrays import Floats
from atlas_core.msgs.speed_limit import speed_up
from atlas_core.robot import GRAVITY

COM_WEIGHTS = np.array([400.0, 400.0])
CONTACT_WEIGHTS = np.array([4000.0] * 3 + [400.0] * 3)
CONTACT_GAIN, CONTACT_DAMPING = 10.0, 30.0  # 1/s
# Level forces are dear, or the feet would brace against each other to spare a hip, and slip.
LOAD_WEIGHTS = np.array([0.3, 0.3, 0.01, 10.0, 5.0, 20.0])  # for N/kg and N·m/kg
STEPPING_LOAD_WEIGHTS = np.array([0.03, 0.03, 0.01, 1000.0, 100.0, 100.0])
RADIUS = 0.2  # m for which a radian of error counts
JOINT_DAMPING = 20.0  # 1/s
AT_REST = np.zeros(6)


@dataclass(frozen=True, slots=True)
class Goals:
    """What whole-body control is asked for. A frame without a pose returns gently to the posture.

    Keys are those of `Robot.target_frames`. A foot's pose is where the middle of its sole shall end
    up, so it may jump, and only its yaw counts. The others are followed as they move.
    """

    poses: Mapping[str, Pose] = field(default_factory=dict)  # in odom
    twists: Mapping[str, Floats] = field(default_factory=dict)  # m/s and rad/s, in odom's axes
    posture: Floats | None = None  # rad, for all the robot's joints; home if absent
    targets: Mapping[str, Pose] = field(default_factory=dict)  # where the hands' poses will end
    accelerations: Mapping[str, Floats] = field(default_factory=dict)  # to feed forward


def feed_forward(speed_limit: float) -> float:
    """Return how far the hands anticipate: from 0 at the default limit, to 1 at twice that."""
    return min(speed_up(speed_limit) - 1, 1.0)


class TaskGains(NamedTuple):
    """The gains and weights of a frame's task. With damping ≥ 4 gain it does not overshoot."""

    gain: float  # 1/s: the speed asked for each unit of error
    damping: float  # 1/s: the acceleration asked for each unit of missing speed
    speed: float  # m/s at most, of the correction; so a far goal pulls no harder than a near one
    spin: float  # rad/s at most, likewise
    weights: Floats  # along odom's x, y and z, then about them


Gains: TypeAlias = tuple[float, float, float, float, OutVector]  # `TaskGains` as a plain tuple


@kernel
def pose_error(frame: Frame, position: Vector, rotation: Matrix) -> Floats:
    """The shift (m) and the turn (rad) from a frame to a pose, in odom's axes."""
    error, turn = np.empty(6), log3(matmul(rotation, frame[1]))
    for axis in range(3):
        error[axis], error[3 + axis] = position[axis] - frame[0][axis], turn[axis]
    return error


def pose_errors(dynamics: Dynamics, poses: Mapping[str, Pose]) -> dict[str, Floats]:
    """The `pose_error` of each named frame."""
    frames = dynamics.frames
    return {
        name: pose_error(frames[name].arrays, p.translation, p.rotation)
        for name, p in poses.items()
    }


@kernel
def error_norm(error: Vector) -> float:
    """Return the size of a pose error in metres, with a radian counting as `RADIUS`."""
    return norm(error[:3]) + RADIUS * norm(error[3:])


@in_kernels
def tracking(frame: Frame, error: Vector, gains: Gains, twist: Vector, lead: Vector) -> Floats:
    """Return J a for J a + drift = lead + damping (twist + limited(gain · error) - velocity).

    `twist` and `lead` are the goal's own velocity and acceleration.
    """
    (_, _, _, velocity, drift), (gain, damping, speed, spin, _) = frame, gains
    shift, turn = speed / (norm(error[:3]) + 1e-9), spin / (norm(error[3:]) + 1e-9)
    wanted = np.empty(6)
    for i in range(6):
        correction = min(gain, shift if i < 3 else turn) * error[i]
        wanted[i] = lead[i] + damping * (twist[i] + correction - velocity[i]) - drift[i]
    return wanted


@kernel
def track_frame(
    qp: Qp, frame: Frame, error: Vector, gains: Gains, twist: Vector, lead: Vector
) -> None:
    """Add the task of `tracking`."""
    add_task(qp, frame[2], tracking(frame, error, gains, twist, lead), gains[4])


@in_kernels
def hold_contact(qp: Qp, foot: Frame) -> None:
    """Ask for J a + drift = -damping (velocity + gain · error), for a sole's height and tilt."""
    position, axes, jacobian, velocity, drift = foot
    error, wanted = (0.0, 0.0, position[2], -axes[2, 1], axes[2, 0], 0.0), np.empty(6)
    for i in range(6):
        wanted[i] = -CONTACT_DAMPING * (velocity[i] + CONTACT_GAIN * error[i]) - drift[i]
    add_task(qp, jacobian, wanted, CONTACT_WEIGHTS)


@kernel
def accelerate_com(qp: Qp, centroidal_map: Matrix, drift: Vector, acceleration: complex) -> None:
    """Add a task for this horizontal acceleration of the centre of mass, x + iy in m/s²."""
    wanted = np.array((acceleration.real - drift[0], acceleration.imag - drift[1]))
    add_task(qp, centroidal_map[:2], wanted, COM_WEIGHTS)


@kernel
def regularize_wrench(qp: Qp, first: int, share: float, offset: complex, settled: bool) -> None:
    """Draw a foot's wrench to its share of the weight, at `offset` (m) from the sole's middle.

    So the limbs swing no harder than the soles can take without rocking, which would let them slip.
    """
    load = share * GRAVITY
    wanted = np.array((0.0, 0.0, load, load * offset.imag, -load * offset.real, 0.0))
    add_variable_task(qp, first, wanted, LOAD_WEIGHTS if settled else STEPPING_LOAD_WEIGHTS)


@kernel
def track_joint_velocity(
    qp: Qp, first: int, velocity: Vector, wanted: Vector, weights: Vector
) -> None:
    """Add the task a = damping (wanted - velocity) for each joint."""
    add_variable_task(qp, first, JOINT_DAMPING * (wanted - velocity), weights)


@kernel
def damp_joints(qp: Qp, first: int, velocity: Vector, weights: Vector, scale: float) -> None:
    """Add the task a = -damping · velocity for each joint, which steadies a straightened limb."""
    add_variable_task(qp, first, -2 * JOINT_DAMPING * velocity, scale * weights)
