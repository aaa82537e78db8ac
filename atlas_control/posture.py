"""The source of last resort: holds a pose, and moves it at a limited speed and clear of itself."""

import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from atlas_core.arrays import Floats, Indices, Mask, clip
from atlas_core.errors import AtlasError
from atlas_core.msgs.plant_port import damping
from atlas_core.msgs.types import KP, POSITION, TORQUE, JointState, JointValues
from atlas_core.robot import Robot
from atlas_core.robot.end_stops import MARGIN
from atlas_core.rotations import wrap_where

if TYPE_CHECKING:
    from atlas_control.collision_guard import CollisionGuard

TARGET_SPEED = 1.5  # rad/s at which joint targets are approached
MAX_LEAD = 0.5  # rad by which a target that it takes over may be ahead of its joint
GUARD_PERIOD = 0.02  # s between checks for collisions, while a joint is on its way
DETOUR_SPEED = 0.5  # rad/s that a joint may always take to get round an obstacle
STALLED = 0.03  # rad/s; a movement that the guard slows to this has ended
NEARLY = 0.05  # rad from a goal, which counts as being there


class Posture:
    """A position controller for the joints that no policy or whole-body control drives.

    A joint either follows a target, and stops short of a collision, or it is *returning* to a safe
    pose. Then it may also go round an obstacle, and can outlast a `freeze`.
    """

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._setpoint = damping(robot, robot.home)
        self._target = self._setpoint[POSITION]
        self._goal = robot.home.copy()
        self._speed = np.full(len(robot.joints), TARGET_SPEED)
        self._fastest = np.maximum(robot.corner_speed, TARGET_SPEED)
        self._compliance = 1 / np.maximum(robot.kp, 1.0)
        self._lag = robot.kd * self._compliance * (robot.kp > 0)  # s behind a moving target
        self._route: list[Floats] = []  # the poses after the goal
        self._leg_time = 1.0
        self._stiffness = 0.0
        self._guard = cache(lambda: _collision_guard(robot))
        self._guarded, self._returning, self._short = np.zeros((3, len(robot.joints)), bool)
        self._guarded_velocity: Floats | None = None  # in place of the straight way to the goal
        self._unchecked = math.inf  # s
        self.arrived = True

    def prepare(self) -> None:
        """Build the guard now, since that takes many ticks."""
        self._guard()

    def stopped_short(self) -> list[str]:
        """The joints that the guard has kept from their last targets."""
        return [self._robot.joints[joint] for joint in np.flatnonzero(self._short)]

    def rest_at(self, position: Floats) -> None:
        """Put targets and goals at `position`, and end any movement."""
        self._target[:] = self._goal[:] = position
        self._guarded[:] = self._returning[:] = self._short[:] = False
        self._route, self._guarded_velocity, self.arrived = [], None, True

    def follow(self, setpoint: Floats, position: Floats, joints: Indices) -> None:
        """Keep up with joints that others drive, so that taking over keeps their torque."""
        spring = setpoint[KP] * (setpoint[POSITION] - position) + setpoint[TORQUE]
        lead = clip(spring * self._compliance, -MAX_LEAD, MAX_LEAD)
        self._target[joints] = self._goal[joints] = (position + lead)[joints]

    def freeze(self, *, returns_too: bool) -> None:
        """End the movements where the targets are now."""
        self._returning &= not returns_too
        self._goal[~self._returning] = self._target[~self._returning]
        self._short[:] = False
        self._route, self._unchecked = [], math.inf

    def travel_to(self, pose: Floats) -> Floats:
        """From the present targets to a pose, a continuous joint by the nearer way round (rad)."""
        return wrap_where(self._robot.continuous, pose - self._target)

    def away_from_home(self) -> Mask:
        return np.abs(self.travel_to(self._robot.home)) > NEARLY

    def move_through(self, poses: Sequence[Floats], duration: float, *, guarded: bool) -> None:
        """Move through `poses` in equal shares of `duration`, with all joints arriving together."""
        self.rest_at(self._target)
        self._route, self._leg_time = list(poses), duration / len(poses)
        self._next_leg()
        if guarded and np.abs(self._goal - self._target).max() > NEARLY:
            self._guarded[:], self._returning[:] = self._robot.limbs, True
            self._unchecked = math.inf

    def return_home(self, joints: Mask) -> None:
        """Send these joints to the home pose."""
        if (joints & self.away_from_home()).any():
            self._set_off(joints, (self._target + self.travel_to(self._robot.home))[joints])
            self._returning |= joints

    def retreat(self, joints: Mask) -> None:
        """Move these joints no more than it takes to get every part out of the guard's margins."""
        if (joints := joints & ~self._guarded).any():  # the others are on their way already
            self._set_off(joints, self._goal[joints])
            self._returning |= joints

    def aim(self, targets: JointValues, finger_speed_up: float = 1.0) -> None:
        """New goals for some joints, kept off the end stops. Bad targets change nothing."""
        robot = self._robot
        joints = robot.indices(targets.names)
        if not np.isfinite(targets.values).all():
            raise AtlasError("each name needs one finite position")
        lowest, highest = robot.lower[joints] + MARGIN, robot.upper[joints] - MARGIN
        goals = np.clip(targets.values, lowest, highest)
        short = self._short[joints] & (np.abs(goals - self._target[joints]) > NEARLY)
        self._set_off(joints, goals)
        fingers = joints[~self._robot.limbs[joints]]
        self._speed[fingers] = np.minimum(TARGET_SPEED * finger_speed_up, self._fastest[fingers])
        self._returning[joints], self._short[joints] = False, short  # a stream stays reported

    def avoid_collisions(
        self,
        elapsed: float,
        state: JointState,
        claimed: Indices,
        *,
        balancing: bool,
        stepping: bool,
    ) -> None:
        """Have the guard check the movement, if that is due. Call it before each `step`."""
        self._unchecked += elapsed
        if self.arrived or self._unchecked < GUARD_PERIOD:
            return
        self._unchecked, self._guarded_velocity = 0.0, None
        self._guarded[claimed] = self._returning[claimed] = self._short[claimed] = False
        robot, guarded, way = self._robot, self._guarded, self._goal - self._target
        wanted = clip(way / GUARD_PERIOD, -self._speed, self._speed)
        free = guarded & self._returning
        if not (free.any() or wanted[guarded].any()):
            return
        speed = free * np.maximum(self._speed, DETOUR_SPEED)
        down = np.minimum(speed, (self._target - robot.lower - MARGIN) / GUARD_PERIOD)
        up = np.minimum(speed, (robot.upper - MARGIN - self._target) / GUARD_PERIOD)
        lowest = np.minimum(np.minimum(wanted, 0), -down) * guarded
        highest = np.maximum(np.maximum(wanted, 0), up) * guarded
        at_rest = state.position + self._lag * state.velocity * guarded  # if the targets stopped
        velocity = self._guard().safe_velocity(
            at_rest, wanted, (lowest, highest), free, balancing=balancing, stepping=stepping
        )
        if velocity is None:
            self._short[np.abs(wanted) > STALLED] = False
        elif np.abs(velocity).max() > STALLED:
            self._guarded_velocity = np.where(guarded, velocity, wanted)
        else:
            self._short |= guarded & ~self._returning & (np.abs(way) > NEARLY)
            self._goal[guarded] = self._target[guarded]

    def step(self, elapsed: float, stiffness: float) -> Floats:
        """The setpoint after `elapsed` seconds, with this share of the robot file's kp."""
        if self._guarded_velocity is not None:
            self._target += self._guarded_velocity * elapsed
        elif not self.arrived:
            reach = self._speed * elapsed
            self._target += clip(self._goal - self._target, -reach, reach)
            if np.abs(self._goal - self._target).max() < 1e-9:
                self._next_leg()
        if stiffness != self._stiffness:
            self._stiffness, self._setpoint[KP] = stiffness, stiffness * self._robot.kp
        return self._setpoint

    def _set_off(self, joints: Indices | Mask, goals: Floats) -> None:
        self._goal[joints], self._speed[joints] = goals, TARGET_SPEED
        self._guarded[joints], self._short[joints] = self._robot.limbs[joints], False
        self._unchecked, self.arrived = math.inf, False

    def _next_leg(self) -> None:
        self.arrived = not self._route
        if self.arrived:
            self._guarded[:] = self._returning[:] = False
            return
        travel = self.travel_to(self._route.pop(0))
        self._goal, self._speed = self._target + travel, np.abs(travel) / self._leg_time + 1e-6


def _collision_guard(robot: Robot) -> "CollisionGuard":
    from atlas_control.collision_guard import CollisionGuard  # the plant has no use for its kernels

    return CollisionGuard(robot)
