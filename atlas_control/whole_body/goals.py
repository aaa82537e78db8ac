"""What whole-body control is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from atlas_core.arrays import Floats
from atlas_core.msgs import topics

Pose: TypeAlias = Any  # a pinocchio.SE3

HANDS, FEET, TORSO = topics.HANDS, topics.FEET, topics.TORSO


@dataclass(frozen=True, slots=True)
class Goals:
    """Keys are those of `Robot.target_frames`. What has no pose returns gently to the posture.

    A foot's pose is where the middle of its sole shall end up, so it may jump, and only its yaw
    counts of its orientation. The others are followed as they move.
    """

    poses: Mapping[str, Pose] = field(default_factory=dict)  # in odom
    twists: Mapping[str, Floats] = field(default_factory=dict)  # m/s and rad/s, in odom's axes
    posture: Floats | None = None  # rad, for all the robot's joints; home if absent
    aims: Mapping[str, Pose] = field(default_factory=dict)  # where the hands' poses are bound for
