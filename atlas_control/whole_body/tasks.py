"""What the QP strives for. Each task asks for an acceleration, and has a weight.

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
    """Keys are those of `Robot.target_frames`. What has no pose returns gently to the posture.

    A foot's pose is where the middle of its sole shall end up, so it may jump, and only its yaw
    counts of its orientation. The others are followed as they move.
    """

    poses: Mapping[str, Pose] = field(default_factory=dict)  # in odom
    twists: Mapping[str, Floats] = field(default_factory=dict)  # m/s and rad/s, in odom's axes
    posture: Floats | None = None  # rad, for all the robot's joints; home if absent
    final_poses: Mapping[str, Pose] = field(
        default_factory=dict
    )  # where the hands' poses are bound for


@dataclass(frozen=True, slots=True)
class TaskGains:
    """How a frame follows its goal. With damping ≥ 4 gain it does not overshoot."""

    gain: float  # 1/s: the speed asked for each unit of error
    damping: float  # 1/s: the acceleration asked for each unit of missing speed
    speed: float  # m/s at most, of the correction; so a far goal pulls no harder than a near one
    spin: float  # rad/s at most, likewise
    weights: Floats  # along odom's x, y and z, then about them


def pose_error(frame: FrameMotion, position: Floats, rotation: Floats) -> Floats:
    """The shift (m) and the turn (rad) from a frame to a pose, in odom's axes."""
    turn = pinocchio.log3(rotation.dot(frame.rotation.T))
    return np.concatenate((position - frame.position, turn))


def error_norm(error: Floats) -> float:
    """Of an error of pose, in metres."""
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
    """J a + drift = lead + damping (twist + limited(gain · error) - velocity).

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
    """J a + drift = -damping (velocity + gain · error), for the sole's height and tilt alone."""
    x, y, _ = foot.rotation[:, 2].tolist()
    error = np.array([0.0, 0.0, foot.position[2], -y, x, 0.0])
    wanted = -CONTACT_DAMPING * (foot.velocity + CONTACT_GAIN * error)
    qp.add_task(foot.jacobian, wanted - foot.drift, CONTACT_WEIGHTS)


def accelerate_com(qp: QpBuilder, dynamics: Dynamics, acceleration: complex) -> None:
    """The centre of mass has this level acceleration, x + iy in m/s²."""
    wanted = np.array([acceleration.real, acceleration.imag]) - dynamics.com_drift[:2]
    qp.add_task(dynamics.centroidal_map[:2], wanted, COM_WEIGHTS)


def regularize_wrench(
    qp: QpBuilder, wrench: slice, share: float, offset: complex, *, settled: bool
) -> None:
    """A foot bears its share of the weight, at this offset (m) from the middle of its sole.

    So the limbs swing no harder than the soles can take without rocking, which would let them slip.
    """
    load = share * GRAVITY
    wanted = np.array([0, 0, load, load * offset.imag, -load * offset.real, 0])
    qp.add_variable_task(wrench, wanted, LOAD_WEIGHTS if settled else STEPPING_LOAD_WEIGHTS)


def track_joint_velocity(
    qp: QpBuilder, dynamics: Dynamics, velocity: Floats, weights: Floats
) -> None:
    """a = damping (wanted velocity - velocity) for each joint."""
    qp.add_variable_task(
        dynamics.driven, JOINT_DAMPING * (velocity - dynamics.joint_velocity), weights
    )


def damp_joints(qp: QpBuilder, dynamics: Dynamics, weights: Floats | float) -> None:
    """a = -damping · velocity for each joint, which calms a limb that is stretched straight."""
    qp.add_variable_task(dynamics.driven, -2 * JOINT_DAMPING * dynamics.joint_velocity, weights)
