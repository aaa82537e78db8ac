"""The QP's tasks, and the goals that they serve. A task asks for an acceleration, with a weight.

A weight counts the square of an error in m/s² or rad/s², and a hand's position has weight 1.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pinocchio

from atlas_control.whole_body.dynamics import Dynamics, FrameMotion, Pose
from atlas_control.whole_body.problem import QpBuilder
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


@dataclass(frozen=True, slots=True)
class TaskGains:
    """The gains and weights of a frame's task. With damping ≥ 4 gain it does not overshoot."""

    gain: float  # 1/s: the speed asked for each unit of error
    damping: float  # 1/s: the acceleration asked for each unit of missing speed
    speed: float  # m/s at most, of the correction; so a far goal pulls no harder than a near one
    spin: float  # rad/s at most, likewise
    weights: Floats  # along odom's x, y and z, then about them


def pose_error(frame: FrameMotion, position: Floats, rotation: Floats) -> Floats:
    """The shift (m) and the turn (rad) from a frame to a pose, in odom's axes."""
    turn = pinocchio.log3(rotation.dot(frame.rotation.T))
    return np.concatenate((position - frame.position, turn))


def pose_errors(dynamics: Dynamics, poses: Mapping[str, Pose]) -> dict[str, Floats]:
    """The `pose_error` of each named frame."""
    frames = dynamics.frames
    return {name: pose_error(frames[name], p.translation, p.rotation) for name, p in poses.items()}


def error_norm(error: Floats) -> float:
    """Return the size of a pose error in metres, with a radian counting as `RADIUS`."""
    x, y, z, *turn = error.tolist()
    return math.hypot(x, y, z) + RADIUS * math.hypot(*turn)


def track_frame(
    qp: QpBuilder,
    frame: FrameMotion,
    error: Floats,
    gains: TaskGains,
    twist: Floats | None,
    *,
    lead: Floats | None = None,
    axes: Floats | None = None,
) -> None:
    """Add the task J a + drift = lead + damping (twist + limited(gain · error) - velocity).

    `twist` and `lead` are the goal's own velocity and acceleration. The rows of `axes` (6 by 6)
    are the directions that the weights are for, in place of odom's.
    """
    x, y, z, roll, pitch, yaw = error.tolist()
    shift = min(gains.gain, gains.speed / (math.hypot(x, y, z) + 1e-9))
    turn = min(gains.gain, gains.spin / (math.hypot(roll, pitch, yaw) + 1e-9))
    wanted = np.array([shift * x, shift * y, shift * z, turn * roll, turn * pitch, turn * yaw])
    wanted -= frame.velocity
    if twist is not None:
        wanted += twist
    wanted *= gains.damping
    if lead is not None:
        wanted += lead
    if axes is None:
        qp.add_task(frame.jacobian, wanted - frame.drift, gains.weights)
    else:
        qp.add_task(axes.dot(frame.jacobian), axes.dot(wanted - frame.drift), gains.weights)


def hold_contact(qp: QpBuilder, foot: FrameMotion) -> None:
    """Ask for J a + drift = -damping (velocity + gain · error), for a sole's height and tilt."""
    x, y, _ = foot.rotation[:, 2].tolist()
    error = np.array([0.0, 0.0, foot.position[2], -y, x, 0.0])
    wanted = -CONTACT_DAMPING * (foot.velocity + CONTACT_GAIN * error)
    qp.add_task(foot.jacobian, wanted - foot.drift, CONTACT_WEIGHTS)


def accelerate_com(qp: QpBuilder, dynamics: Dynamics, acceleration: complex) -> None:
    """Add a task for this horizontal acceleration of the centre of mass, x + iy in m/s²."""
    wanted = np.array([acceleration.real, acceleration.imag]) - dynamics.com_drift[:2]
    qp.add_task(dynamics.centroidal_map[:2], wanted, COM_WEIGHTS)


def regularize_wrench(
    qp: QpBuilder, wrench: slice, share: float, offset: complex, *, settled: bool
) -> None:
    """Draw a foot's wrench to its share of the weight, at `offset` (m) from the sole's middle.

    So the limbs swing no harder than the soles can take without rocking, which would let them slip.
    """
    load = share * GRAVITY
    wanted = np.array([0, 0, load, load * offset.imag, -load * offset.real, 0])
    qp.add_variable_task(wrench, wanted, LOAD_WEIGHTS if settled else STEPPING_LOAD_WEIGHTS)


def track_joint_velocity(
    qp: QpBuilder, dynamics: Dynamics, velocity: Floats, weights: Floats
) -> None:
    """Add the task a = damping (wanted velocity - velocity) for each joint."""
    qp.add_variable_task(
        dynamics.driven, JOINT_DAMPING * (velocity - dynamics.joint_velocity), weights
    )


def damp_joints(qp: QpBuilder, dynamics: Dynamics, weights: Floats | float) -> None:
    """Add the task a = -damping · velocity for each joint, which steadies a straightened limb."""
    qp.add_variable_task(dynamics.driven, -2 * JOINT_DAMPING * dynamics.joint_velocity, weights)
